//! Entries of a tar stream.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use tar::EntryType;

use super::sparse::Sparse;
use super::{Content, ExactLength, SparseFiles, Totals, Visitor, entry_path};

pub fn read(stream: impl Read, sparse_files: SparseFiles, visit: &mut Visitor) -> Result<()> {
    let mut totals = Totals::default();
    for entry in tar::Archive::new(stream).entries()? {
        // The parser's own words would quote the bytes that it took for a header.
        let mut entry =
            entry.ok().context("it is cut short, or is not a tar archive (a .zip, .deb or .rpm needs that ending)")?;
        let mut sparse = if sparse_files == SparseFiles::Expanded { Sparse::of(&mut entry)? } else { None };
        totals.admit(sparse.as_ref().map_or(entry.size(), |sparse| sparse.size))?;
        let real_name = sparse.as_mut().and_then(|sparse| sparse.name.take());
        let path = real_name.unwrap_or_else(|| String::from_utf8_lossy(&entry.path_bytes()).into_owned());
        let link = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        let kind = entry.header().entry_type();
        let executable = entry.header().mode().is_ok_and(|mode| mode & 0o100 != 0);
        let stored = ExactLength { left: entry.size(), inner: entry };
        let mut data: Box<dyn Read> = match sparse {
            Some(sparse) => Box::new(sparse.expand(stored)?),
            None => Box::new(stored),
        };
        let content = match kind {
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                Content::File { data: &mut data, executable }
            }
            EntryType::Symlink => Content::Symlink(link),
            EntryType::Link => Content::HardLink(entry_path(&link)?),
            // Folders appear with their files, and a sysroot has no use for devices or pipes.
            _ => {
                ensure!(!path.split('/').any(|part| part == ".."), "the path `{path}` escapes its folder");
                continue;
            }
        };
        visit(entry_path(&path)?, content)?;
    }
    Ok(())
}
