//! Entries of an RPM's cpio payload. Scriptlets are never looked at.

use std::collections::HashMap;
use std::io::{BufRead, Read};

use anyhow::{Context, Result};

use super::{Content, Limits, Visitor, Whole, decompress};
use crate::base::names::InnerPath;

const MAX_HEADER_BYTES: u64 = 64 << 20;
const TYPE_MASK: u32 = 0o170_000;
const REGULAR: u32 = 0o100_000;
const SYMLINK: u32 = 0o120_000;

/// Reads the lead and both headers, and leaves `file` at the payload.
pub fn read_metadata(file: &mut impl BufRead) -> Result<rpm::PackageMetadata> {
    rpm::PackageMetadata::parse(&mut file.take(MAX_HEADER_BYTES)).context("it is cut short, or is not an RPM")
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
