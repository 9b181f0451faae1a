//! The headers of a file that is being edited: the ELF header, the program headers and the section headers.
//!
//! The loader reads only the program headers, which describe segments. `strip` goes by the section headers,
//! so whatever moves must be followed in both.

use std::ops::Range;

use anyhow::{Result, ensure};
use object::elf::{self, SectionHeader64};
use object::write::elf::{ProgramHeader, SectionHeader};
use object::{LittleEndian, bytes_of};

use super::editor::Editor;
use crate::elf::memory::Segment;
use crate::elf::source::Source;
use crate::elf::{Header, LE, record, records};

pub const PROGRAM_HEADER_BYTES: u64 = size_of::<Segment>() as u64;
const SECTION_HEADER_BYTES: u64 = size_of::<SectionHeader64<LittleEndian>>() as u64;
/// This is far above any real address, and far enough below 2^64 that no sum of a header's numbers overflows.
const MAX_ADDRESS: u64 = 1 << 48;
const MIN_PAGE_BYTES: u64 = 4096;
/// No code refers to sections of these types, only the headers and the dynamic section do. So they can move.
const MOVABLE_SECTIONS: [elf::SectionType; 10] = [
    elf::SHT_NOTE,
    elf::SHT_HASH,
    elf::SHT_GNU_HASH,
    elf::SHT_DYNSYM,
    elf::SHT_STRTAB,
    elf::SHT_GNU_VERSYM,
    elf::SHT_GNU_VERDEF,
    elf::SHT_GNU_VERNEED,
    elf::SHT_RELA,
    elf::SHT_DYNAMIC,
];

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

/// A section or a segment of notes, as a range of the file.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Part {
    offset: u64,
    size: u64,
    can_move: bool,
}

impl Extent {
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
        let sections_size = u64::from(file_header.e_shnum.get(LE)) * SECTION_HEADER_BYTES;
        let raw_segments = source.table(file_header.e_phoff.get(LE), segments_size)?;
        let raw_sections = source.table(file_header.e_shoff.get(LE), sections_size)?;

        let mut headers = Self { file_header, segments: Vec::new(), sections: Vec::new() };
        for raw in records::<Segment>(&raw_segments) {
            let segment = ProgramHeader::from_raw(LE, raw);
            check_sizes(&[segment.p_offset, segment.p_vaddr, segment.p_filesz, segment.p_memsz, segment.p_align])?;
            headers.segments.push(segment);
        }
        for raw in records::<SectionHeader64<LittleEndian>>(&raw_sections) {
            let section = SectionHeader::from_raw(LE, raw);
            check_sizes(&[section.sh_offset, section.sh_addr, section.sh_size])?;
            headers.sections.push(section);
        }
        Ok(headers)
    }

    pub fn write(&self, editor: &Editor) -> Result<()> {
        let mut segments = Vec::new();
        for segment in &self.segments {
            editor.encoder.program_header(&mut segments, segment);
        }
        let mut sections = Vec::new();
        for section in &self.sections {
            editor.encoder.section_header(&mut sections, section);
        }
        editor.write(self.file_header.e_phoff.get(LE), &segments)?;
        editor.write(self.file_header.e_shoff.get(LE), &sections)?;
        editor.write(0, bytes_of(&self.file_header))
    }

    pub fn segments_of(&self, kind: elf::ProgramType) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(move |segment| segment.p_type == kind)
    }

    pub fn segments_of_mut(&mut self, kind: elf::ProgramType) -> impl Iterator<Item = &mut ProgramHeader> {
        self.segments.iter_mut().filter(move |segment| segment.p_type == kind)
    }

    /// The largest page size that the file is laid out for.
    pub fn page_bytes(&self) -> u64 {
        self.segments_of(elf::PT_LOAD).map(|segment| segment.p_align).fold(MIN_PAGE_BYTES, u64::max)
    }

    /// Adds a segment that is loaded after all others. It is writable, because the loader writes to the dynamic section.
    pub fn add_loaded_segment(&mut self, extent: Extent) {
        let segment = ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: elf::PF_R | elf::PF_W,
            p_offset: extent.offset,
            p_vaddr: extent.address,
            p_paddr: extent.address,
            p_filesz: extent.size,
            p_memsz: extent.size,
            p_align: self.page_bytes(),
        };
        let last_loaded = self.segments.iter().rposition(|segment| segment.p_type == elf::PT_LOAD).unwrap_or(0);
        self.segments.insert(last_loaded + 1, segment);
        self.file_header.e_phnum.set(LE, self.segments.len() as u16);
    }

    /// The range of the file that must move away for one more program header to fit behind the others.
    /// `None` if something in that range cannot move.
    pub fn block_in_the_way(&self) -> Option<Range<u64>> {
        // Without section headers, nothing tells what lies there.
        if self.sections.is_empty() {
            return None;
        }
        let start = self.file_header.e_phoff.get(LE) + self.segments.len() as u64 * PROGRAM_HEADER_BYTES;
        let mut end = start + PROGRAM_HEADER_BYTES;
        let loads_new_header = |load: &ProgramHeader| load.p_offset <= start && end <= load.p_offset + load.p_filesz;
        if !self.segments_of(elf::PT_LOAD).any(loads_new_header) {
            return None;
        }
        // A part moves as a whole, which may bring the next part into the block.
        for part in self.parts_in_order() {
            let part_end = part.offset + part.size;
            let overlaps = part.size > 0 && part.offset < end && part_end > start;
            if !overlaps {
                continue;
            }
            if !part.can_move || part.offset < start {
                return None;
            }
            end = end.max(part_end);
        }
        Some(start..end)
    }

    fn parts_in_order(&self) -> Vec<Part> {
        let mut parts = Vec::new();
        for section in self.sections.iter().filter(|section| section.sh_type != elf::SHT_NOBITS) {
            let is_loaders_path = self.segments_of(elf::PT_INTERP).any(|segment| segment.p_offset == section.sh_offset);
            let can_move = is_loaders_path || MOVABLE_SECTIONS.contains(&section.sh_type);
            parts.push(Part { offset: section.sh_offset, size: section.sh_size, can_move });
        }
        for notes in self.segments_of(elf::PT_NOTE) {
            parts.push(Part { offset: notes.p_offset, size: notes.p_filesz, can_move: true });
        }
        parts.sort_unstable();
        parts
    }

    /// Points the headers of all that lay in `block` at the block's copy.
    /// Returns the old and the new address of each section that has moved.
    pub fn follow_block(&mut self, block: &Range<u64>, copy: Extent) -> Vec<(u64, u64)> {
        let in_copy = |offset: u64, size: u64| {
            if size == 0 || !block.contains(&offset) {
                return None;
            }
            let within = offset - block.start;
            Some(Extent { offset: copy.offset + within, address: copy.address + within, size })
        };
        let mut moved_addresses = Vec::new();
        for section in &mut self.sections {
            if let Some(extent) = in_copy(section.sh_offset, section.sh_size) {
                moved_addresses.push((section.sh_addr, extent.address));
                extent.apply_to_section(section);
            }
        }
        for segment in &mut self.segments {
            if segment.p_type != elf::PT_LOAD
                && let Some(extent) = in_copy(segment.p_offset, segment.p_filesz)
            {
                extent.apply_to_segment(segment);
            }
        }
        moved_addresses
    }
}

fn check_sizes(numbers: &[u64]) -> Result<()> {
    ensure!(numbers.iter().all(|number| *number < MAX_ADDRESS), "its headers are damaged");
    Ok(())
}
