//! Entries of a cpio archive in the formats `newc` and `crc`, as an RPM holds one.

use std::collections::HashMap;
use std::io::{BufReader, Read};

use anyhow::{Context, Result};

use super::{Content, ExactLength, Totals, Visitor, entry_path};
use crate::base::error::refuse;
use crate::base::names::InnerPath;

const TYPE_MASK: u32 = 0o170_000;
const REGULAR: u32 = 0o100_000;
const SYMLINK: u32 = 0o120_000;

/// Reads an archive that is a file of its own. An initramfs has a second archive behind the first.
pub fn read_whole(file: impl Read, visit: &mut Visitor) -> Result<()> {
    for byte in BufReader::new(read(file, visit)?).bytes() {
        if byte? != 0 {
            refuse!("more data follows the end of its cpio archive"; "unpack it and name the files");
        }
    }
    Ok(())
}

/// Returns the stream, just behind the archive's last record.
pub fn read<R: Read>(mut payload: R, visit: &mut Visitor) -> Result<R> {
    let mut totals = Totals::default();
    // Of the names that share an inode, only the last carries the data.
    let mut earlier_names: HashMap<u32, Vec<InnerPath>> = HashMap::new();
    loop {
        let mut member =
            cpio::NewcReader::new(payload).context("its payload is cut short, or is not a cpio archive")?;
        let entry = member.entry().clone();
        if entry.is_trailer() {
            return Ok(member.finish()?);
        }
        totals.admit(entry.file_size().into())?;
        let mut data = ExactLength { inner: &mut member, left: entry.file_size().into() };
        match entry.mode() & TYPE_MASK {
            REGULAR => {
                let path = entry_path(entry.name())?;
                let names = earlier_names.entry(entry.ino()).or_default();
                let is_last_name = names.len() + 1 >= entry.nlink() as usize;
                if entry.file_size() == 0 && !is_last_name {
                    names.push(path);
                } else {
                    let executable = entry.mode() & 0o100 != 0;
                    visit(path.clone(), Content::File { data: &mut data, executable })?;
                    for name in names.drain(..) {
                        visit(name, Content::HardLink(path.clone()))?;
                    }
                }
            }
            SYMLINK => {
                let mut target = Vec::new();
                data.take(4096).read_to_end(&mut target)?;
                visit(entry_path(entry.name())?, Content::Symlink(String::from_utf8_lossy(&target).into_owned()))?;
            }
            _ => {}
        }
        payload = member.finish()?;
    }
}
