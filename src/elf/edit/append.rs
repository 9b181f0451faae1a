//! Appends a segment to a file, and writes the new tables and the new dynamic section into it.
//!
//! The new segment needs one more program header. If what lies behind the program headers can move, it moves into the
//! new segment, and the program headers grow where they are. Otherwise the program headers move there themselves.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::elf::{self, DynamicTag};
use object::write::elf::SectionHeader;

use super::editor::Editor;
use super::headers::{Extent, Headers, PROGRAM_HEADER_BYTES};
use super::tables::{Entries, NewTable};
use crate::elf::LE;
use crate::elf::source::Source;

const TABLE_ALIGNMENT: u64 = 16;
const MAX_PADDING_BYTES: u64 = 1 << 30;
/// The tags whose tables `move_block` may move along with the block, so that their addresses must follow.
const POINTER_TAGS: [DynamicTag; 7] =
    [elf::DT_HASH, elf::DT_GNU_HASH, elf::DT_SYMTAB, elf::DT_VERSYM, elf::DT_VERDEF, elf::DT_RELA, elf::DT_JMPREL];

struct Appender<'a> {
    editor: &'a mut Editor,
    headers: Headers,
    /// The section headers as they were before anything moved.
    old_sections: Vec<SectionHeader>,
    /// The new dynamic section, which is written after all tables.
    entries: Entries,
    /// The new segment. Its size grows as it fills.
    segment: Extent,
}

pub fn append(editor: &mut Editor, tables: &[NewTable], entries: Entries) -> Result<()> {
    let headers = Headers::read(&mut editor.source)?;
    let block_in_the_way = headers.block_in_the_way();
    let moves_program_headers = block_in_the_way.is_none();
    let segment = place_new_segment(&headers, editor.source.size(), moves_program_headers)?;
    let mut appender = Appender { editor, old_sections: headers.sections.clone(), headers, entries, segment };
    if let Some(block) = &block_in_the_way {
        appender.move_block(block)?;
    }
    for table in tables {
        appender.add_table(table)?;
    }
    appender.add_dynamic_section()?;
    appender.grow_program_headers(moves_program_headers)?;
    appender.headers.add_loaded_segment(appender.segment);
    appender.headers.write(appender.editor)
}

/// Where the new segment starts: behind the end of the file, and in memory on a page behind all other segments.
fn place_new_segment(headers: &Headers, file_size: u64, holds_program_headers: bool) -> Result<Extent> {
    let page_bytes = headers.page_bytes();
    let ends_in_memory = headers.segments_of(elf::PT_LOAD).map(|load| load.p_vaddr + load.p_memsz);
    let end_in_memory = ends_in_memory.max().context("it has nothing to load")?;
    let offset = file_size.next_multiple_of(TABLE_ALIGNMENT);
    // A segment must start as far into its page in memory as it does in the file.
    let address = end_in_memory.next_multiple_of(page_bytes) + offset % page_bytes;
    let is_program = headers.segments_of(elf::PT_INTERP).next().is_some();
    if !(holds_program_headers && is_program) {
        return Ok(Extent { offset, address, size: 0 });
    }
    // Linux before 5.18 takes a program's headers to be as far into memory as they are into the file.
    // So the file is padded, or addresses are left out, until the two distances are equal.
    let first_load = headers.segments_of(elf::PT_LOAD).next();
    let base_address = first_load.map_or(0, |first| first.p_vaddr.saturating_sub(first.p_offset));
    let distance = offset.max(address - base_address);
    ensure!(distance - file_size <= MAX_PADDING_BYTES, "its program headers cannot grow without 1 GiB of padding");
    Ok(Extent { offset: distance, address: base_address + distance, size: 0 })
}

impl Appender<'_> {
    /// Writes bytes into the new segment, at the next offset that is aligned for any table.
    fn push(&mut self, bytes: &[u8]) -> Result<Extent> {
        self.push_aligned_like(0, bytes)
    }

    /// Writes bytes into the new segment, as far past an aligned offset as `model_offset` is.
    fn push_aligned_like(&mut self, model_offset: u64, bytes: &[u8]) -> Result<Extent> {
        // The segment starts at an aligned offset. The subtraction may wrap, because the alignment divides 2^64.
        let padding = model_offset.wrapping_sub(self.segment.size) % TABLE_ALIGNMENT;
        let start = self.segment.size + padding;
        let extent = Extent {
            offset: self.segment.offset + start,
            address: self.segment.address + start,
            size: bytes.len() as u64,
        };
        self.editor.write(extent.offset, bytes)?;
        self.segment.size = start + extent.size;
        Ok(extent)
    }

    /// Copies a range of the file into the new segment, and points the headers and the dynamic section at the copy.
    fn move_block(&mut self, block: &Range<u64>) -> Result<()> {
        let bytes = self.editor.source.table(block.start, block.end - block.start)?;
        // Each section in the block must keep its alignment.
        let copy = self.push_aligned_like(block.start, &bytes)?;
        let moved_addresses = self.headers.follow_block(block, copy);
        for (tag, address) in &mut self.entries {
            if POINTER_TAGS.contains(tag)
                && let Some((_, new_address)) = moved_addresses.iter().find(|(old_address, _)| old_address == address)
            {
                *address = *new_address;
            }
        }
        Ok(())
    }

    /// Writes a table, and points the dynamic section and the old table's section header at it.
    fn add_table(&mut self, table: &NewTable) -> Result<()> {
        let extent = self.push(&table.bytes)?;
        table.enter(extent.address, &mut self.entries);
        let mut section_index = self.old_section(table.section_type, table.address_tag);
        // A new table of relocations also holds the file's packed (RELR) relocations, unpacked. So the packed section
        // becomes plain data. If the file had no RELA section, the packed section's header describes the new table.
        if table.address_tag == elf::DT_RELA
            && let Some(packed_index) = self.old_section(elf::SHT_RELR, elf::DT_RELR)
        {
            self.headers.sections[packed_index].sh_type = elf::SHT_PROGBITS;
            section_index = section_index.or(Some(packed_index));
        }
        if let Some(index) = section_index {
            let section = &mut self.headers.sections[index];
            extent.apply_to_section(section);
            if let Some(record_count) = table.record_count {
                section.sh_info = record_count;
            }
        }
        Ok(())
    }

    /// The index of the section that held the table which a tag pointed to before the edit.
    fn old_section(&self, section_type: elf::SectionType, address_tag: DynamicTag) -> Option<usize> {
        let address = self.editor.old.tag(address_tag)?;
        self.old_sections.iter().position(|section| section.sh_type == section_type && section.sh_addr == address)
    }

    fn add_dynamic_section(&mut self) -> Result<()> {
        let mut bytes = Vec::new();
        for &(tag, value) in &self.entries {
            self.editor.encoder.dynamic(&mut bytes, tag, value)?;
        }
        self.editor.encoder.dynamic(&mut bytes, elf::DT_NULL, 0)?;
        let extent = self.push(&bytes)?;
        for segment in self.headers.segments_of_mut(elf::PT_DYNAMIC) {
            extent.apply_to_segment(segment);
        }
        for section in &mut self.headers.sections {
            if section.sh_type == elf::SHT_DYNAMIC {
                extent.apply_to_section(section);
            }
        }
        Ok(())
    }

    /// Makes room for one more program header. `PT_PHDR` is the program header that describes the headers themselves.
    fn grow_program_headers(&mut self, into_new_segment: bool) -> Result<()> {
        let size = (self.headers.segments.len() as u64 + 1) * PROGRAM_HEADER_BYTES;
        if into_new_segment {
            let extent = self.push(&vec![0; size as usize])?;
            self.headers.file_header.e_phoff.set(LE, extent.offset);
            for segment in self.headers.segments_of_mut(elf::PT_PHDR) {
                extent.apply_to_segment(segment);
            }
        }
        for segment in self.headers.segments_of_mut(elf::PT_PHDR) {
            segment.p_filesz = size;
            segment.p_memsz = size;
        }
        Ok(())
    }
}
