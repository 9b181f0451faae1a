//! The segment at the end of an edited file, which takes the tables that have no room elsewhere.
//! A file gets this segment once. A later edit goes on filling it.

use anyhow::Result;
use object::elf;
use object::write::elf::ProgramHeader;

use super::headers::{Extent, Headers, overlap};
use crate::base::error::refuse;
use crate::elf::LE;

pub const TABLE_ALIGNMENT: u64 = 16;
const MAX_PADDING_BYTES: u64 = 1 << 30;
/// No supported processor has larger pages, though older linkers lay files out for pages of 2 MiB.
const MAX_REAL_PAGE_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub struct AddedSegment {
    /// What the segment holds already.
    kept: Extent,
    /// The index of the segment's program header, once the segment has a header.
    index: Option<usize>,
    /// The bytes that follow `kept`.
    pub new_bytes: Vec<u8>,
}

impl AddedSegment {
    /// A segment that starts at the offset `free_from`, and in memory behind all other segments.
    pub fn new(headers: &Headers, free_from: u64) -> Self {
        let page_bytes = headers.page_bytes();
        let offset = free_from.next_multiple_of(TABLE_ALIGNMENT);
        // A segment must start as far into its page in memory as it does in the file.
        let address = end_in_memory(headers).next_multiple_of(page_bytes) + offset % page_bytes;
        Self::empty_at(offset, address)
    }

    /// Like `new`, with the same base address as the first segment. For that the file is padded, or addresses are left
    /// out, until the segment is as far into the file as it is into memory.
    pub fn with_first_base_address(headers: &Headers, free_from: u64) -> Result<Self> {
        let page_bytes = headers.page_bytes().min(MAX_REAL_PAGE_BYTES);
        let first_free_address = end_in_memory(headers).next_multiple_of(page_bytes);
        let distance_in_memory = first_free_address.wrapping_sub(headers.base_address());
        if distance_in_memory.saturating_sub(free_from) > MAX_PADDING_BYTES {
            refuse!(
                "its tables cannot grow without more than the limit of 1 GiB of padding";
                "link it with its final search path and libraries, so that it needs no edit"
            );
        }
        let offset = free_from.max(distance_in_memory).next_multiple_of(TABLE_ALIGNMENT);
        Ok(Self::empty_at(offset, headers.base_address().wrapping_add(offset)))
    }

    /// The segment that an earlier edit, or patchelf, has added, if it still is the last thing before `free_from`.
    /// `table_addresses` are those of all tables. The `replaced` tables that end the segment are taken off it.
    pub fn earlier(headers: &Headers, free_from: u64, table_addresses: &[u64], replaced: &[Extent]) -> Option<Self> {
        let index = headers.segments.iter().rposition(|segment| segment.p_type == elf::PT_LOAD)?;
        let header = &headers.segments[index];
        let mut kept = Extent::of_segment(header);
        let is_last = kept.end() == free_from && kept.in_memory().end == end_in_memory(headers);
        let is_protected = |relro: &ProgramHeader| overlap(&Extent::of_segment(relro).in_memory(), &kept.in_memory());
        let is_plain = header.p_flags.0 & elf::PF_X.0 == 0 && !headers.segments_of(elf::PT_GNU_RELRO).any(is_protected);
        let holds_tables = table_addresses.iter().any(|address| kept.in_memory().contains(address));
        if !is_last || !is_plain || !holds_tables || kept.offset == 0 {
            return None;
        }
        let ends = |kept: Extent, table: &Extent| {
            let rest = table.in_memory().end..kept.in_memory().end;
            let is_padding = rest.end.wrapping_sub(rest.start) < TABLE_ALIGNMENT
                && !table_addresses.iter().any(|address| rest.contains(address));
            table.size > 0 && kept.part(&table.in_file()).is_some() && is_padding
        };
        while let Some(last_table) = replaced.iter().find(|table| ends(kept, table)) {
            kept.size = last_table.offset - kept.offset;
        }
        Some(Self { kept, index: Some(index), new_bytes: Vec::new() })
    }

    fn empty_at(offset: u64, address: u64) -> Self {
        Self { kept: Extent { offset, address, size: 0 }, index: None, new_bytes: Vec::new() }
    }

    pub fn extent(&self) -> Extent {
        Extent { size: self.kept.size + self.new_bytes.len() as u64, ..self.kept }
    }

    /// The offset of `new_bytes`.
    pub fn new_offset(&self) -> u64 {
        self.kept.end()
    }

    pub fn needs_program_header(&self) -> bool {
        self.index.is_none() && !self.new_bytes.is_empty()
    }

    /// Adds a table, at the next address that is aligned for any table.
    pub fn push(&mut self, bytes: &[u8]) -> Extent {
        self.push_aligned_like(0, bytes)
    }

    /// Adds bytes, as far past an aligned address as `model_address` is.
    pub fn push_aligned_like(&mut self, model_address: u64, bytes: &[u8]) -> Extent {
        // The subtraction may wrap, because the alignment divides 2^64.
        let padding = model_address.wrapping_sub(self.extent().in_memory().end) % TABLE_ALIGNMENT;
        self.new_bytes.resize(self.new_bytes.len() + padding as usize, 0);
        let before = self.extent();
        self.new_bytes.extend_from_slice(bytes);
        Extent { offset: before.end(), address: before.in_memory().end, size: bytes.len() as u64 }
    }

    /// Pads an empty segment. This must precede a table that has a program header of its own. `llvm-strip` takes such
    /// a header for the segment's parent if both start at the same offset, and then misaligns the segment.
    pub fn occupy_start(&mut self) {
        if self.extent().size == 0 {
            self.push(&[0; TABLE_ALIGNMENT as usize]);
        }
    }

    /// Adds or updates the segment's program header.
    pub fn enter(&mut self, headers: &mut Headers) {
        let index = match self.index {
            Some(index) => index,
            None if self.needs_program_header() => add_program_header(headers),
            None => return,
        };
        self.index = Some(index);
        let extent = self.extent();
        let holds_dynamic_section =
            headers.segments_of(elf::PT_DYNAMIC).any(|dynamic| extent.in_file().contains(&dynamic.p_offset));
        let header = &mut headers.segments[index];
        extent.apply_to_segment(header);
        // The loader writes to the dynamic section.
        if holds_dynamic_section {
            header.p_flags.0 |= elf::PF_W.0;
        }
    }
}

/// Adds the header of an empty segment that is loaded after all others. Returns the header's index.
fn add_program_header(headers: &mut Headers) -> usize {
    let header = ProgramHeader {
        p_type: elf::PT_LOAD,
        p_flags: elf::PF_R,
        p_offset: 0,
        p_vaddr: 0,
        p_paddr: 0,
        p_filesz: 0,
        p_memsz: 0,
        p_align: headers.page_bytes(),
    };
    let index = headers.segments.iter().rposition(|segment| segment.p_type == elf::PT_LOAD).map_or(0, |last| last + 1);
    headers.segments.insert(index, header);
    headers.file_header.e_phnum.set(LE, headers.segments.len() as u16);
    index
}

fn end_in_memory(headers: &Headers) -> u64 {
    headers.segments_of(elf::PT_LOAD).map(|load| load.p_vaddr + load.p_memsz).max().unwrap_or(0)
}
