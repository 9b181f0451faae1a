//! Replaces glibc's archive of all locales by folders for a few. Its format is glibc's `locarchive.h`.

use std::collections::HashMap;

use anyhow::Result;

use crate::elf::source::{FileSource, Source};
use crate::toolchain::assemble::tree::Tree;

/// In the order of a locale's record. `LC_ALL` has no data of its own.
const CATEGORIES: [&str; 13] = [
    "CTYPE",
    "NUMERIC",
    "TIME",
    "COLLATE",
    "MONETARY",
    "MESSAGES",
    "ALL",
    "PAPER",
    "NAME",
    "ADDRESS",
    "TELEPHONE",
    "MEASUREMENT",
    "IDENTIFICATION",
];

pub fn unpack(tree: &mut Tree, wanted: &[String]) -> Result<()> {
    // Locales share most of their data, and links keep that so.
    let mut written: HashMap<u64, String> = HashMap::new();
    for path in tree.paths_where(|path| path.starts_with("locale/locale-archive")) {
        let mut archive = FileSource::open(&tree.on_disk(&path)?)?;
        let head = words(&mut archive, 0, 5)?;
        let (names_at, slots) = (head[2], head[4]);
        for [_hash, name_at, record_at] in words(&mut archive, names_at, slots * 3)?.as_chunks().0 {
            let name = archive.peek(*name_at, 64)?;
            let name = name.split(|byte| *byte == 0).next();
            let Some(locale) = wanted.iter().find(|locale| Some(locale.as_bytes()) == name) else { continue };
            let record = words(&mut archive, record_at + 4, 2 * CATEGORIES.len() as u64)?;
            for (category, [start, length]) in CATEGORIES.into_iter().zip(record.as_chunks().0) {
                let file = format!("locale/{locale}/LC_{category}");
                match written.get(start) {
                    _ if category == "ALL" => {}
                    Some(same) => tree.link(&file, same)?,
                    None => {
                        tree.put(&file, &archive.table(*start, *length)?, false)?;
                        written.insert(*start, file);
                    }
                }
            }
        }
        tree.remove(&path)?;
    }
    Ok(())
}

fn words(archive: &mut FileSource, offset: u64, count: u64) -> Result<Vec<u64>> {
    Ok(archive.table(offset, count * 4)?.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word).into()).collect())
}
