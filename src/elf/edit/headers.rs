//! The headers of a file that is being edited: the ELF header, the program headers and the section headers.
//!
//! The loader reads only the program headers, which describe segments. `strip` goes by the section headers,
//! so whatever moves must be followed in both.

use std::ops::Range;

use anyhow::{Result, ensure};
use object::LittleEndian;
use object::elf::{self, SectionHeader64};
use object::write::elf::{ProgramHeader, SectionHeader};

use crate::elf::memory::Segment;
use crate::elf::source::Source;
use crate::elf::{Header, LE, record, records};

type RawSection = SectionHeader64<LittleEndian>;

pub const PROGRAM_HEADER_BYTES: u64 = size_of::<Segment>() as u64;
const SECTION_HEADER_BYTES: u64 = size_of::<RawSection>() as u64;
/// This is far above any real address, and far enough below 2^64 that no sum of a header's numbers overflows.
const MAX_ADDRESS: u64 = 1 << 48;
const MIN_PAGE_BYTES: u64 = 4096;

#[derive(Clone)]
pub struct Headers {
    pub file_header: Header,
    pub segments: Vec<ProgramHeader>,
    pub sections: Vec<SectionHeader>,
}

/// Where some bytes lie, in the file and in memory.
#[derive(Clone, Copy)]
pub struct Extent {
    pub offset: u64,
    pub address: u64,
    pub size: u64,
}

impl Extent {
    /// The part of a segment that comes from the file.
    pub fn of_segment(segment: &ProgramHeader) -> Self {
        Self { offset: segment.p_offset, address: segment.p_vaddr, size: segment.p_filesz }
    }

    pub fn of_section(section: &SectionHeader) -> Self {
        let size = if section.sh_type == elf::SHT_NOBITS { 0 } else { section.sh_size };
        Self { offset: section.sh_offset, address: section.sh_addr, size }
    }

    pub fn end(self) -> u64 {
        self.offset + self.size
    }

    pub fn in_file(self) -> Range<u64> {
        self.offset..self.end()
    }

    pub fn in_memory(self) -> Range<u64> {
        self.address..self.address + self.size
    }

    /// The part of this extent that lies at a range of the file, if that whole range is inside this extent.
    pub fn part(self, range: &Range<u64>) -> Option<Self> {
        let is_inside = self.offset <= range.start && range.end <= self.end();
        is_inside.then(|| Self {
            offset: range.start,
            address: self.address + (range.start - self.offset),
            size: range.end - range.start,
        })
    }

    /// How much higher the addresses are than the offsets.
    pub fn base_address(self) -> u64 {
        self.address.wrapping_sub(self.offset)
    }

    pub fn apply_to_section(self, section: &mut SectionHeader) {
        section.sh_offset = self.offset;
        section.sh_addr = self.address;
        section.sh_size = self.size;
    }

    pub fn apply_to_segment(self, segment: &mut ProgramHeader) {
        segment.p_offset = self.offset;
        segment.p_vaddr = self.address;
        segment.p_paddr = self.address;
        segment.p_filesz = self.size;
        segment.p_memsz = self.size;
    }
}

impl Headers {
    pub fn read(source: &mut dyn Source) -> Result<Self> {
        let start = source.table(0, size_of::<Header>() as u64)?;
        let file_header: Header = *record(&start, 0)?;
        let segments_size = u64::from(file_header.e_phnum.get(LE)) * PROGRAM_HEADER_BYTES;
        let raw_segments = source.table(file_header.e_phoff.get(LE), segments_size)?;
        let raw_sections = read_section_table(&file_header, source)?;

        let mut headers = Self { file_header, segments: Vec::new(), sections: Vec::new() };
        for raw in records::<Segment>(&raw_segments) {
            let segment = ProgramHeader::from_raw(LE, raw);
            check_sizes(&[segment.p_offset, segment.p_vaddr, segment.p_filesz, segment.p_memsz, segment.p_align])?;
            headers.segments.push(segment);
        }
        for raw in records::<RawSection>(&raw_sections) {
            let section = SectionHeader::from_raw(LE, raw);
            check_sizes(&[section.sh_offset, section.sh_addr, section.sh_size])?;
            headers.sections.push(section);
        }
        ensure!(headers.loads().next().is_some(), "it has nothing to load");
        Ok(headers)
    }

    pub fn segments_of(&self, kind: elf::ProgramType) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    pub fn segments_of_mut(&mut self, kind: elf::ProgramType) -> impl Iterator<Item = &mut ProgramHeader> {
        self.segments.iter_mut().filter(move |segment| segment.p_type == kind)
    }

    /// What the loaded segments take from the file.
    pub fn loads(&self) -> impl Iterator<Item = Extent> {
        self.segments_of(elf::PT_LOAD).map(Extent::of_segment)
    }

    /// Where a range of the file is loaded, if one segment loads all of it.
    pub fn loaded_at(&self, range: &Range<u64>) -> Option<Extent> {
        self.loads().find_map(|load| load.part(range))
    }

    /// Where the bytes at an address come from, if one segment loads all of them from the file.
    pub fn loaded_from(&self, address: u64, size: u64) -> Option<Extent> {
        let load = self.loads().find(|load| load.in_memory().contains(&address))?;
        let offset = load.offset + (address - load.address);
        load.part(&(offset..offset.checked_add(size)?))
    }

    /// Whether the byte at an offset is loaded into writable memory.
    pub fn is_writable(&self, offset: u64) -> bool {
        let mut writable = self.segments_of(elf::PT_LOAD).filter(|load| load.p_flags.0 & elf::PF_W.0 != 0);
        writable.any(|load| Extent::of_segment(load).in_file().contains(&offset))
    }

    /// How much higher the first segment's addresses are than its offsets. Old kernels and old versions of `ldconfig`
    /// take this to be true of the whole file.
    pub fn base_address(&self) -> u64 {
        self.loads().next().map_or(0, Extent::base_address)
    }

    /// The largest page size that the file is laid out for.
    pub fn page_bytes(&self) -> u64 {
        self.segments_of(elf::PT_LOAD).map(|segment| segment.p_align).fold(MIN_PAGE_BYTES, u64::max)
    }

    pub fn is_program(&self) -> bool {
        self.segments_of(elf::PT_INTERP).next().is_some()
    }

    pub fn program_table(&self) -> Range<u64> {
        let start = self.file_header.e_phoff.get(LE);
        start..start + self.segments.len() as u64 * PROGRAM_HEADER_BYTES
    }

    pub fn section_table(&self) -> Range<u64> {
        if self.sections.is_empty() {
            return 0..0;
        }
        let start = self.file_header.e_shoff.get(LE);
        start..start + self.sections.len() as u64 * SECTION_HEADER_BYTES
    }

    /// The index of the section that holds the names of the sections, unless that section has another use as well.
    pub fn section_of_names(&self) -> Option<usize> {
        let index = match self.file_header.e_shstrndx.get(LE) {
            elf::SHN_XINDEX => self.sections.first()?.sh_link as usize,
            index => usize::from(index.0),
        };
        let section = self.sections.get(index)?;
        (section.sh_type == elf::SHT_STRTAB && !is_loaded(section)).then_some(index)
    }

    /// The index of the section of a type that starts at an address.
    pub fn section_at(&self, section_type: elf::SectionType, address: u64) -> Option<usize> {
        let is_wanted = |section: &SectionHeader| section.sh_type == section_type && section.sh_addr == address;
        self.sections.iter().position(|section| is_wanted(section) && is_loaded(section))
    }

    /// Adds a section of plain data at the dynamic section's present place, because `strip` clears whatever no section
    /// describes. The new section's name is the old name without its dot, and so needs no new string.
    pub fn keep_dynamic_section_as_data(&mut self) {
        let Some(dynamic) = self.sections.iter().find(|section| section.sh_type == elf::SHT_DYNAMIC) else { return };
        let sh_name = dynamic.sh_name.saturating_add(1);
        self.sections.push(SectionHeader {
            sh_name,
            sh_type: elf::SHT_PROGBITS,
            sh_link: 0,
            sh_entsize: 0,
            ..*dynamic
        });

        let count = self.sections.len();
        let fits_in_file_header = count < usize::from(elf::SHN_LORESERVE);
        self.file_header.e_shnum.set(LE, if fits_in_file_header { count as u16 } else { 0 });
        self.sections[0].sh_size = if fits_in_file_header { 0 } else { count as u64 };
    }

    /// Points the headers of all that lay in `old` at its copy.
    pub fn follow(&mut self, old: Extent, copy: Extent) {
        let in_copy = |extent: Extent| {
            let part = old.part(&extent.in_file()).filter(|part| part.size > 0)?;
            let within = part.offset - old.offset;
            Some(Extent { offset: copy.offset + within, address: copy.address + within, size: part.size })
        };
        for section in &mut self.sections {
            if let Some(extent) = in_copy(Extent::of_section(section)) {
                extent.apply_to_section(section);
            }
        }
        for segment in &mut self.segments {
            let describes_pages = segment.p_type == elf::PT_LOAD || segment.p_type == elf::PT_GNU_RELRO;
            if !describes_pages && let Some(extent) = in_copy(Extent::of_segment(segment)) {
                extent.apply_to_segment(segment);
            }
        }
    }
}

pub fn is_loaded(section: &SectionHeader) -> bool {
    section.sh_flags.0 & elf::SHF_ALLOC.0 != 0
}

pub fn overlap(one: &Range<u64>, other: &Range<u64>) -> bool {
    one.start.max(other.start) < one.end.min(other.end)
}

fn read_section_table(file_header: &Header, source: &mut dyn Source) -> Result<Vec<u8>> {
    let offset = file_header.e_shoff.get(LE);
    if offset == 0 {
        return Ok(Vec::new());
    }
    let mut count = u64::from(file_header.e_shnum.get(LE));
    // A number that is too large for the ELF header is kept in the first section header.
    if count == 0
        && let Ok(first) = record::<RawSection>(&source.peek(offset, SECTION_HEADER_BYTES)?, 0)
        && first.sh_type.get(LE) == elf::SHT_NULL
    {
        count = first.sh_size.get(LE);
    }
    source.table(offset, count.saturating_mul(SECTION_HEADER_BYTES))
}

fn check_sizes(numbers: &[u64]) -> Result<()> {
    ensure!(numbers.iter().all(|number| *number < MAX_ADDRESS), "its headers are damaged");
    Ok(())
}
