//! Finds the offsets in a zip that is appended to a program.
//!
//! A zip that was merely joined to a program counts from the zip's own start, and its readers allow for that. A zip
//! that `zip -A` has adjusted, such as Bazel's, counts from the start of the file.

use anyhow::Result;

use super::appended::{Encoding, StoredOffset};
use crate::elf::source::Source;

const END_MARK: &[u8] = b"PK\x05\x06";
const END_BYTES: usize = 22;
const MAX_COMMENT_BYTES: usize = u16::MAX as usize;
/// A large zip has two more records before its end: one with wider numbers, and one that says where that record is.
const WIDE_END_MARK: &[u8] = b"PK\x06\x06";
const WIDE_END_BYTES: usize = 56;
const LOCATOR_MARK: &[u8] = b"PK\x06\x07";
const LOCATOR_BYTES: usize = 20;
const ENTRY_MARK: &[u8] = b"PK\x01\x02";
const ENTRY_BYTES: usize = 46;
/// A narrow number with this value stands for a wide number elsewhere.
const SEE_WIDE_NUMBER: u64 = u32::MAX as u64;
/// The type of the extra field that holds an entry's wide numbers.
const WIDE_NUMBERS_FIELD: u64 = 1;

/// Some bytes of the file, from an offset on.
#[derive(Clone, Copy)]
struct Record<'a> {
    position: u64,
    bytes: &'a [u8],
}

/// What the records at a zip's end say of its directory.
struct Directory {
    position: u64,
    size: u64,
    counts_from_file_start: bool,
    stored_offsets: Vec<StoredOffset>,
}

/// The offsets from the file's start in the zip that ends the file. `None` if the data from `start` on has no sound zip.
pub fn stored_offsets(source: &mut dyn Source, start: u64) -> Result<Option<Vec<StoredOffset>>> {
    let longest_end = (WIDE_END_BYTES + LOCATOR_BYTES + END_BYTES + MAX_COMMENT_BYTES) as u64;
    let position = source.size().saturating_sub(longest_end).max(start);
    let end = source.peek(position, longest_end)?;
    let directory = find_directory(Record { position, bytes: &end }).filter(|directory| directory.position >= start);
    let Some(mut directory) = directory else { return Ok(None) };
    let entries = source.table(directory.position, directory.size)?;
    let Some(offsets) = member_offsets(Record { position: directory.position, bytes: &entries }) else {
        return Ok(None);
    };
    if !directory.counts_from_file_start {
        return Ok(Some(Vec::new()));
    }
    directory.stored_offsets.extend(offsets);
    Ok(Some(directory.stored_offsets))
}

fn find_directory(file_end: Record) -> Option<Directory> {
    let record_at = |start: usize, mark| file_end.skip(start).filter(|record| record.bytes.starts_with(mark));
    let ends_file = |start: &usize| {
        let comment_size = record_at(*start, END_MARK).and_then(|end| end.number(20, 2));
        comment_size.is_some_and(|size| start + END_BYTES + size as usize == file_end.bytes.len())
    };
    let end_start = (0..file_end.bytes.len()).rev().find(ends_file)?;
    let end = file_end.skip(end_start)?;

    let narrow_offset = end.narrow_offset(16)?;
    let (mut stated_position, mut size, mut directory_end) = (narrow_offset.value, end.number(12, 4)?, end.position);
    let mut stored_offsets = Vec::new();
    if narrow_offset.value != SEE_WIDE_NUMBER {
        stored_offsets.push(narrow_offset);
    }
    if let Some(locator) = end_start.checked_sub(LOCATOR_BYTES).and_then(|start| record_at(start, LOCATOR_MARK)) {
        let wide_end = record_at(end_start.checked_sub(LOCATOR_BYTES + WIDE_END_BYTES)?, WIDE_END_MARK)?;
        let wide_offset = wide_end.wide_offset(48)?;
        (stated_position, size, directory_end) = (wide_offset.value, wide_end.number(40, 8)?, wide_end.position);
        stored_offsets.extend([wide_offset, locator.wide_offset(8)?]);
    }
    let position = directory_end.checked_sub(size)?;
    Some(Directory { position, size, counts_from_file_start: stated_position == position, stored_offsets })
}

/// Where each entry of the directory says that its member is.
fn member_offsets(directory: Record) -> Option<Vec<StoredOffset>> {
    let mut offsets = Vec::new();
    let mut entry = directory;
    while !entry.bytes.is_empty() {
        if !entry.bytes.starts_with(ENTRY_MARK) {
            return None;
        }
        let extra_start = ENTRY_BYTES + entry.number(28, 2)? as usize;
        let extra_end = extra_start + entry.number(30, 2)? as usize;
        let mut offset = entry.narrow_offset(42)?;
        if offset.value == SEE_WIDE_NUMBER {
            // The wide offset follows those of the member's two sizes that are wide as well.
            let sizes = [entry.number(20, 4)?, entry.number(24, 4)?];
            let wide_sizes = sizes.iter().filter(|size| **size == SEE_WIDE_NUMBER).count();
            let extra = Record { bytes: entry.bytes.get(..extra_end)?, ..entry }.skip(extra_start)?;
            offset = wide_numbers(extra)?.wide_offset(8 * wide_sizes)?;
        }
        offsets.push(offset);
        entry = entry.skip(extra_end + entry.number(32, 2)? as usize)?;
    }
    Some(offsets)
}

/// Each of an entry's extra fields starts with its type and its size.
fn wide_numbers(mut field: Record) -> Option<Record> {
    while field.number(0, 2)? != WIDE_NUMBERS_FIELD {
        field = field.skip(4 + field.number(2, 2)? as usize)?;
    }
    field.skip(4)
}

impl Record<'_> {
    fn skip(self, count: usize) -> Option<Self> {
        Some(Self { position: self.position + count as u64, bytes: self.bytes.get(count..)? })
    }

    fn number(self, start: usize, width: usize) -> Option<u64> {
        let mut bytes = [0; 8];
        bytes[..width].copy_from_slice(self.bytes.get(start..start + width)?);
        Some(u64::from_le_bytes(bytes))
    }

    fn narrow_offset(self, start: usize) -> Option<StoredOffset> {
        let value = self.number(start, 4)?;
        Some(StoredOffset { position: self.position + start as u64, value, encoding: Encoding::Little32 })
    }

    fn wide_offset(self, start: usize) -> Option<StoredOffset> {
        let value = self.number(start, 8)?;
        Some(StoredOffset { position: self.position + start as u64, value, encoding: Encoding::Little64 })
    }
}
