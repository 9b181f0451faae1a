//! Replaces glibc's archive of all locales, which is very large, by a folder for each of a few locales.
//!
//! glibc's `locarchive.h` defines the format. A header points at a hash table of names, and each slot of that table
//! points at a name and at a locale's record. A record gives the start and the length of each category's data.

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

const MAX_NAME_BYTES: u64 = 64;

pub fn unpack(tree: &mut Tree, wanted: &[String]) -> Result<()> {
    // Locales share most of their data. The file that was written for each start lets later locales link to it.
    let mut file_by_start: HashMap<u64, String> = HashMap::new();
    for path in tree.paths_where(|path| path.starts_with("locale/locale-archive")) {
        let mut archive = FileSource::open(&tree.on_disk(&path)?)?;
        let header = words(&mut archive, 0, 5)?;
        let hash_table_at = header[2];
        let slot_count = header[4];
        let hash_table = words(&mut archive, hash_table_at, slot_count * 3)?;
        let (slots, _) = hash_table.as_chunks();
        for [_hash, name_at, record_at] in slots {
            let from_name_on = archive.peek(*name_at, MAX_NAME_BYTES)?;
            let name = from_name_on.split(|byte| *byte == 0).next();
            let Some(locale) = wanted.iter().find(|locale| Some(locale.as_bytes()) == name) else { continue };

            // A record's first word counts the names that refer to the record.
            let record = words(&mut archive, record_at + 4, 2 * CATEGORIES.len() as u64)?;
            let (extents, _) = record.as_chunks();
            for (category, [start, length]) in CATEGORIES.into_iter().zip(extents) {
                if category == "ALL" {
                    continue;
                }
                let file = format!("locale/{locale}/LC_{category}");
                if let Some(same_data) = file_by_start.get(start) {
                    tree.link(&file, same_data)?;
                } else {
                    tree.put(&file, &archive.table(*start, *length)?, false)?;
                    file_by_start.insert(*start, file);
                }
            }
        }
        tree.remove(&path)?;
    }
    Ok(())
}

/// Reads `count` little-endian numbers of four bytes each.
fn words(archive: &mut FileSource, offset: u64, count: u64) -> Result<Vec<u64>> {
    let bytes = archive.table(offset, count * 4)?;
    let (words, _) = bytes.as_chunks();
    Ok(words.iter().map(|word| u32::from_le_bytes(*word).into()).collect())
}
