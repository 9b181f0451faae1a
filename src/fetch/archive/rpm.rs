//! Entries of an RPM's cpio payload. Scriptlets are never looked at.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};

use super::{Content, Limits, Visitor, Whole, decompress};
use crate::base::names::InnerPath;

const MAX_HEADER_BYTES: u64 = 64 << 20;
const LEAD_BYTES: u64 = 96;
const RECORD_BYTES: u64 = 16;
const TYPE_MASK: u32 = 0o170_000;
const REGULAR: u32 = 0o100_000;
const SYMLINK: u32 = 0o120_000;

/// Reads the lead and both headers, and leaves `file` at the payload.
pub fn read_metadata(file: &mut impl BufRead) -> Result<rpm::PackageMetadata> {
    let mut read = || -> Result<_> {
        let lead = next_bytes(file, LEAD_BYTES)?;
        let signature = checked_header(file)?;
        let padding = next_bytes(file, (signature.len().next_multiple_of(8) - signature.len()) as u64)?;
        let bytes = [lead, signature, padding, checked_header(file)?].concat();
        Ok(rpm::PackageMetadata::parse(&mut bytes.as_slice())?)
    };
    read().context("it is cut short, or is not an RPM")
}

/// The `rpm` crate trusts a header's sizes and offsets, and panics on wrong ones. They are read before
/// the signature can be checked.
fn checked_header(file: &mut impl Read) -> Result<Vec<u8>> {
    // The intro and each index entry are four big-endian numbers, of which the last two matter here.
    let last_two = |record: &[u8]| {
        let number = |at: usize| record[at..at + 4].iter().fold(0, |sum, byte| sum << 8 | u64::from(*byte));
        (number(8), number(12))
    };
    let intro = next_bytes(file, RECORD_BYTES)?;
    let (entries, data_bytes) = last_two(&intro);
    ensure!(entries * RECORD_BYTES + data_bytes <= MAX_HEADER_BYTES, "its header is over the limit of 64 MiB");
    let index = next_bytes(file, entries * RECORD_BYTES)?;
    let mut all_items = 0;
    for (offset, items) in index.chunks_exact(RECORD_BYTES as usize).map(last_two) {
        all_items += items;
        ensure!(offset + items <= data_bytes && all_items <= data_bytes, "its header points outside itself");
    }
    Ok([intro, index, next_bytes(file, data_bytes)?].concat())
}

fn next_bytes(file: &mut impl Read, count: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    Whole { inner: file.take(count), left: count }.read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read(mut file: impl BufRead, visit: &mut Visitor) -> Result<()> {
    read_metadata(&mut file)?;
    let mut payload = decompress(file)?;
    let mut limits = Limits::default();
    // Of the names that share an inode, only the last carries the data.
    let mut earlier_names: HashMap<u32, Vec<InnerPath>> = HashMap::new();
    loop {
        let mut member =
            cpio::NewcReader::new(payload).context("its payload is cut short, or is not a cpio archive")?;
        let entry = member.entry().clone();
        if entry.is_trailer() {
            return Ok(());
        }
        limits.admit(entry.file_size().into())?;
        let mut data = Whole { inner: &mut member, left: entry.file_size().into() };
        match entry.mode() & TYPE_MASK {
            REGULAR => {
                let path: InnerPath = entry.name().parse()?;
                let names = earlier_names.entry(entry.ino()).or_default();
                if entry.file_size() == 0 && names.len() + 1 < entry.nlink() as usize {
                    names.push(path);
                } else {
                    visit(path.clone(), Content::File { data: &mut data, executable: entry.mode() & 0o100 != 0 })?;
                    for name in names.drain(..) {
                        visit(name, Content::HardLink(path.clone()))?;
                    }
                }
            }
            SYMLINK => {
                let mut target = Vec::new();
                data.take(4096).read_to_end(&mut target)?;
                visit(entry.name().parse()?, Content::Symlink(String::from_utf8_lossy(&target).into_owned()))?;
            }
            _ => {}
        }
        payload = member.finish()?;
    }
}
