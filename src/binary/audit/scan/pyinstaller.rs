//! Reads the archive in a program that PyInstaller has frozen.
//!
//! The archive is the members' data, a table of contents, and a closing record that PyInstaller calls the cookie.
//! All numbers are big-endian and 32 bits wide, and all offsets count from the archive's start.

use anyhow::{Context, Result};

use crate::elf::source::Source;

const COOKIE_MARK: &[u8] = b"MEI\x0c\x0b\x0a\x0b\x0e";
/// The mark, four numbers, and the name of Python's library.
const COOKIE_BYTES: u64 = 88;
/// An entry has four numbers, a flag for compression and a letter for its kind. Its name fills the rest.
const ENTRY_HEAD_BYTES: usize = 18;
const DAMAGED: &str = "the table of contents of its PyInstaller archive is damaged";

pub struct Frozen {
    pub members: Vec<FrozenMember>,
}

/// A file that the program unpacks when it starts.
pub struct FrozenMember {
    pub name: String,
    /// Where the member's data lies in the program.
    pub start: u64,
    pub stored_size: u64,
    pub size: u64,
    /// Whether the data is a zlib stream.
    pub is_compressed: bool,
    pub is_link: bool,
}

impl Frozen {
    /// `None` if no archive ends at this offset.
    pub fn ending_at(end: u64, source: &mut dyn Source) -> Result<Option<Self>> {
        if end < COOKIE_BYTES || end > source.size() {
            return Ok(None);
        }
        let cookie = source.table(end - COOKIE_BYTES, COOKIE_BYTES)?;
        let Some(numbers) = cookie.strip_prefix(COOKIE_MARK) else { return Ok(None) };
        let archive_start = end.checked_sub(number(numbers, 0)).context(DAMAGED)?;
        let table = source.table(archive_start + number(numbers, 1), number(numbers, 2))?;

        let mut members = Vec::new();
        let mut rest = table.as_slice();
        while !rest.is_empty() {
            let entry_bytes = number(rest.get(..ENTRY_HEAD_BYTES).context(DAMAGED)?, 0) as usize;
            let (entry, later_entries) = rest.split_at_checked(entry_bytes).context(DAMAGED)?;
            let (head, padded_name) = entry.split_at_checked(ENTRY_HEAD_BYTES).context(DAMAGED)?;
            rest = later_entries;
            let (compression, kind) = (head[16], head[17]);
            // These kinds are binaries, data, zips and links. The others are Python code and options.
            if !b"bxZn".contains(&kind) {
                continue;
            }
            let member = FrozenMember {
                name: String::from_utf8_lossy(padded_name).trim_end_matches('\0').to_owned(),
                start: archive_start + number(head, 1),
                stored_size: number(head, 2),
                size: number(head, 3),
                is_compressed: compression != 0,
                is_link: kind == b'n',
            };
            anyhow::ensure!(member.start + member.stored_size <= end, DAMAGED);
            members.push(member);
        }
        Ok(Some(Self { members }))
    }
}

/// The number at a position of a record. `position` counts from 0.
fn number(record: &[u8], position: usize) -> u64 {
    let (numbers, _) = record.as_chunks();
    u32::from_be_bytes(numbers[position]).into()
}
