//! Adds the segment that holds the new tables. Section headers follow them, because `strip` goes by those.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::elf::{self, DynamicTag, SectionHeader64};
use object::write::elf::{ProgramHeader, SectionHeader};
use object::{LittleEndian, bytes_of};

use super::tables::Entries;
use super::{Editor, Table};
use crate::elf::dynamic::Segment;
use crate::elf::source::Source;
use crate::elf::{Header, LE, record, records};

const SEGMENT_BYTES: u64 = size_of::<Segment>() as u64;
const SECTION_BYTES: u64 = size_of::<SectionHeader64<LittleEndian>>() as u64;
const TABLE_ALIGNMENT: u64 = 16;
/// Far above any real address, and far enough below 2^64 that no sum here overflows.
const MAX_ADDRESS: u64 = 1 << 48;
const MAX_PADDING_BYTES: u64 = 1 << 30;
/// No code refers to these sections, only the headers and these tags.
const MOVABLE: [elf::SectionType; 10] = [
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
const POINTERS: [DynamicTag; 7] =
    [elf::DT_HASH, elf::DT_GNU_HASH, elf::DT_SYMTAB, elf::DT_VERSYM, elf::DT_VERDEF, elf::DT_RELA, elf::DT_JMPREL];

pub struct Layout {
    header: Header,
    segments: Vec<ProgramHeader>,
    sections: Vec<SectionHeader>,
}

/// The new segment, as it fills.
struct Tail {
    offset: u64,
    address: u64,
    size: u64,
}

#[derive(Clone, Copy)]
struct Spot {
    offset: u64,
    address: u64,
    size: u64,
}

impl Tail {
    /// Writes at the next offset that is as aligned as `like`.
    fn add(&mut self, editor: &Editor, bytes: &[u8], like: u64) -> Result<Spot> {
        let start = self.size + like.wrapping_sub(self.size) % TABLE_ALIGNMENT;
        editor.write(self.offset + start, bytes)?;
        self.size = start + bytes.len() as u64;
        Ok(Spot { offset: self.offset + start, address: self.address + start, size: bytes.len() as u64 })
    }
}

impl Layout {
    pub(super) fn read(editor: &mut Editor) -> Result<Self> {
        let source = &mut editor.source;
        let header: Header = *record(&source.table(0, size_of::<Header>() as u64)?, 0)?;
        let segments = source.table(header.e_phoff.get(LE), u64::from(header.e_phnum.get(LE)) * SEGMENT_BYTES)?;
        let sections = source.table(header.e_shoff.get(LE), u64::from(header.e_shnum.get(LE)) * SECTION_BYTES)?;
        let segments: Vec<_> =
            records::<Segment>(&segments).iter().map(|raw| ProgramHeader::from_raw(LE, raw)).collect();
        let sections = records::<SectionHeader64<LittleEndian>>(&sections).iter();
        let sections: Vec<_> = sections.map(|raw| SectionHeader::from_raw(LE, raw)).collect();
        let of_segments = segments.iter().flat_map(|s| [s.p_offset, s.p_vaddr, s.p_filesz, s.p_memsz, s.p_align]);
        let mut numbers = of_segments.chain(sections.iter().flat_map(|s| [s.sh_offset, s.sh_addr, s.sh_size]));
        ensure!(numbers.all(|number| number < MAX_ADDRESS), "its headers are damaged");
        Ok(Self { header, segments, sections })
    }

    pub(super) fn append(mut self, editor: &mut Editor, tables: Vec<Table>, mut entries: Entries) -> Result<()> {
        let in_the_way = self.in_the_way();
        let mut tail = self.start_tail(editor.source.size(), in_the_way.is_none())?;
        let old_sections = self.sections.clone();
        if let Some(block) = &in_the_way {
            let bytes = editor.source.table(block.start, block.end - block.start)?;
            self.follow_block(block, tail.add(editor, &bytes, block.start)?, &mut entries);
        }
        let old_section_at = |kind, tag| {
            let address = editor.old.tags.get(&tag)?;
            old_sections.iter().position(|section| section.sh_type == kind && section.sh_addr == *address)
        };
        for table in tables {
            let spot = tail.add(editor, &table.bytes, 0)?;
            table.enter(spot.address, &mut entries);
            let packed = old_section_at(elf::SHT_RELR, elf::DT_RELR).filter(|_| table.tag == elf::DT_RELA);
            if let Some(unused) = packed {
                self.sections[unused].sh_type = elf::SHT_PROGBITS;
            }
            if let Some(index) = old_section_at(table.kind, table.tag).or(packed) {
                let section = &mut self.sections[index];
                section.sh_info = table.count.unwrap_or(section.sh_info);
                spot.move_section(section);
            }
        }
        let mut dynamic = Vec::new();
        for (tag, value) in entries.into_iter().chain([(elf::DT_NULL, 0)]) {
            editor.encoder.dynamic(&mut dynamic, tag, value)?;
        }
        let spot = tail.add(editor, &dynamic, 0)?;
        self.segments_mut(elf::PT_DYNAMIC).for_each(|segment| spot.move_segment(segment));
        self.sections.iter_mut().filter(|s| s.sh_type == elf::SHT_DYNAMIC).for_each(|s| spot.move_section(s));

        let table_size = (self.segments.len() as u64 + 1) * SEGMENT_BYTES;
        if in_the_way.is_none() {
            let spot = tail.add(editor, &vec![0; table_size as usize], 0)?;
            self.header.e_phoff.set(LE, spot.offset);
            self.segments_mut(elf::PT_PHDR).for_each(|segment| spot.move_segment(segment));
        }
        self.segments_mut(elf::PT_PHDR).for_each(|table| (table.p_filesz, table.p_memsz) = (table_size, table_size));
        self.add_segment(&tail);
        self.write_headers(editor)
    }

    fn loads(&self) -> impl Iterator<Item = &ProgramHeader> {
        self.segments.iter().filter(|segment| segment.p_type == elf::PT_LOAD)
    }

    fn segments_mut(&mut self, kind: elf::ProgramType) -> impl Iterator<Item = &mut ProgramHeader> {
        self.segments.iter_mut().filter(move |segment| segment.p_type == kind)
    }

    fn alignment(&self) -> u64 {
        self.loads().map(|segment| segment.p_align).fold(4096, u64::max)
    }

    /// The bytes that must move for the program headers to grow where they are. `None` if those cannot move.
    fn in_the_way(&self) -> Option<Range<u64>> {
        let start = self.header.e_phoff.get(LE) + self.segments.len() as u64 * SEGMENT_BYTES;
        let mut block = start..start + SEGMENT_BYTES;
        self.loads().find(|load| load.p_offset <= start && block.end <= load.p_offset + load.p_filesz)?;
        let is_loader_path =
            |offset| self.segments.iter().any(|segment| segment.p_type == elf::PT_INTERP && segment.p_offset == offset);
        let sections = self.sections.iter().filter(|section| section.sh_type != elf::SHT_NOBITS).map(|section| {
            let may_move = MOVABLE.contains(&section.sh_type) || is_loader_path(section.sh_offset);
            (section.sh_offset, section.sh_size, may_move)
        });
        let notes = self.segments.iter().filter(|segment| segment.p_type == elf::PT_NOTE);
        let mut parts: Vec<_> = sections.chain(notes.map(|note| (note.p_offset, note.p_filesz, true))).collect();
        parts.sort_unstable();
        for (offset, size, may_move) in parts {
            if size > 0 && offset < block.end && offset + size > start {
                block.end = (may_move && offset >= start).then_some(block.end.max(offset + size))?;
            }
        }
        (!self.sections.is_empty()).then_some(block)
    }

    fn start_tail(&self, file_size: u64, holds_headers: bool) -> Result<Tail> {
        let (offset, alignment) = (file_size.next_multiple_of(TABLE_ALIGNMENT), self.alignment());
        let end = self.loads().map(|load| load.p_vaddr + load.p_memsz).max().context("it has nothing to load")?;
        let address = end.next_multiple_of(alignment) + offset % alignment;
        if !holds_headers || !self.segments.iter().any(|segment| segment.p_type == elf::PT_INTERP) {
            return Ok(Tail { offset, address, size: 0 });
        }
        // Linux before 5.18 takes a program's headers to be as far into memory as they are into the file.
        let base = self.loads().next().map_or(0, |first| first.p_vaddr.saturating_sub(first.p_offset));
        let offset = offset.max(address - base);
        ensure!(offset - file_size <= MAX_PADDING_BYTES, "its program headers cannot grow without 1 GiB of padding");
        Ok(Tail { offset, address: base + offset, size: 0 })
    }

    fn follow_block(&mut self, block: &Range<u64>, to: Spot, entries: &mut Entries) {
        let moved = |offset: u64, size| {
            let within = offset - block.start;
            Spot { offset: to.offset + within, address: to.address + within, size }
        };
        let is_in_block = |offset, size| size > 0 && block.contains(&offset);
        let mut addresses = Vec::new();
        for section in self.sections.iter_mut().filter(|section| is_in_block(section.sh_offset, section.sh_size)) {
            let spot = moved(section.sh_offset, section.sh_size);
            addresses.push((section.sh_addr, spot.address));
            spot.move_section(section);
        }
        for segment in &mut self.segments {
            if segment.p_type != elf::PT_LOAD && is_in_block(segment.p_offset, segment.p_filesz) {
                moved(segment.p_offset, segment.p_filesz).move_segment(segment);
            }
        }
        for (_, value) in entries.iter_mut().filter(|(tag, _)| POINTERS.contains(tag)) {
            *value = addresses.iter().find(|(old, _)| old == value).map_or(*value, |(_, new)| *new);
        }
    }

    fn add_segment(&mut self, tail: &Tail) {
        // The loader writes to the dynamic section.
        let segment = ProgramHeader {
            p_type: elf::PT_LOAD,
            p_flags: elf::PF_R | elf::PF_W,
            p_offset: tail.offset,
            p_vaddr: tail.address,
            p_paddr: tail.address,
            p_filesz: tail.size,
            p_memsz: tail.size,
            p_align: self.alignment(),
        };
        let last_load = self.segments.iter().rposition(|segment| segment.p_type == elf::PT_LOAD).unwrap_or(0);
        self.segments.insert(last_load + 1, segment);
        self.header.e_phnum.set(LE, self.segments.len() as u16);
    }

    fn write_headers(&self, editor: &Editor) -> Result<()> {
        let (mut segments, mut sections) = (Vec::new(), Vec::new());
        self.segments.iter().for_each(|segment| editor.encoder.program_header(&mut segments, segment));
        self.sections.iter().for_each(|section| editor.encoder.section_header(&mut sections, section));
        editor.write(self.header.e_phoff.get(LE), &segments)?;
        editor.write(self.header.e_shoff.get(LE), &sections)?;
        editor.write(0, bytes_of(&self.header))
    }
}

impl Spot {
    fn move_section(self, section: &mut SectionHeader) {
        (section.sh_offset, section.sh_addr, section.sh_size) = (self.offset, self.address, self.size);
    }

    fn move_segment(self, segment: &mut ProgramHeader) {
        (segment.p_offset, segment.p_vaddr, segment.p_paddr) = (self.offset, self.address, self.address);
        (segment.p_filesz, segment.p_memsz) = (self.size, self.size);
    }
}
