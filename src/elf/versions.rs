//! Reads the symbol versions of a program or library.
//!
//! One table lists the versions that the file needs, library by library. Another lists the versions that the file
//! defines. Both give each version an index, by which the file's symbols refer to it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use object::elf::{self, Verdaux, Verdef, Vernaux, Verneed};
use object::{LittleEndian, U32};

use super::{LE, record, short_text_at};

/// In a symbol's version number, the bits that hold the index.
pub(super) const INDEX_BITS: u16 = 0x7fff;
/// In a symbol's version number, the bit that hides the symbol from new links.
pub(super) const HIDDEN_BIT: u16 = 0x8000;
const MAX_RECORDS: usize = 4096;

#[derive(Clone, PartialEq)]
pub struct VersionEntry {
    pub index: u16,
    pub name: String,
    /// The library that must define the version. `None` for the file's own versions.
    pub needed_from: Option<String>,
    /// The loader only warns if a weak version is missing.
    pub weak: bool,
}

impl VersionEntry {
    pub fn is_needed_from(&self, library: &str) -> bool {
        self.needed_from.as_deref() == Some(library)
    }
}

struct Reader<'a> {
    strings: &'a [u8],
    /// How many records have been read. The limit ends a crafted table.
    record_count: usize,
    versions: BTreeMap<u16, VersionEntry>,
}

/// The versions of both tables, by their indexes. A table that the file lacks is empty.
pub(super) fn read(needs: &[u8], definitions: &[u8], strings: &[u8]) -> Result<BTreeMap<u16, VersionEntry>> {
    let mut reader = Reader { strings, record_count: 0, versions: BTreeMap::new() };
    reader.read_needs(needs)?;
    reader.read_definitions(definitions)?;
    Ok(reader.versions)
}

/// For each defined version, the highest offset in the string table among its name and its parents' names.
pub(super) fn defined_name_offsets(table: &[u8]) -> Result<Vec<u32>> {
    let mut reader = Reader { strings: &[], record_count: 0, versions: BTreeMap::new() };
    let mut offsets = Vec::new();
    for (offset, version) in reader.chain::<Verdef<LittleEndian>>(table, 0, |version| version.vd_next)? {
        // The limit is for each version's names apart, so that every table which `read` accepts is accepted here.
        reader.record_count = 0;
        let first_name = offset + u64::from(version.vd_aux.get(LE));
        let names = reader.chain::<Verdaux<LittleEndian>>(table, first_name, |name| name.vda_next)?;
        offsets.extend(names.iter().map(|(_, name)| name.vda_name.get(LE)).max());
    }
    Ok(offsets)
}

impl Reader<'_> {
    fn read_needs(&mut self, table: &[u8]) -> Result<()> {
        for (offset, library) in self.chain::<Verneed<LittleEndian>>(table, 0, |library| library.vn_next)? {
            let first_version = offset + u64::from(library.vn_aux.get(LE));
            for (_, version) in self.chain::<Vernaux<LittleEndian>>(table, first_version, |version| version.vna_next)? {
                let entry = VersionEntry {
                    index: version.vna_other.get(LE).0 & INDEX_BITS,
                    name: short_text_at(self.strings, version.vna_name.get(LE))?,
                    needed_from: Some(short_text_at(self.strings, library.vn_file.get(LE))?),
                    weak: version.vna_flags.get(LE).0 & elf::VER_FLG_WEAK.0 != 0,
                };
                self.versions.insert(entry.index, entry);
            }
        }
        Ok(())
    }

    fn read_definitions(&mut self, table: &[u8]) -> Result<()> {
        for (offset, version) in self.chain::<Verdef<LittleEndian>>(table, 0, |version| version.vd_next)? {
            // The base record only repeats the file's SONAME.
            let is_base = version.vd_flags.get(LE).0 & elf::VER_FLG_BASE.0 != 0;
            if is_base {
                continue;
            }
            let name_record: &Verdaux<LittleEndian> = record(table, offset + u64::from(version.vd_aux.get(LE)))?;
            let name = short_text_at(self.strings, name_record.vda_name.get(LE))?;
            let index = version.vd_ndx.get(LE).0;
            self.versions.insert(index, VersionEntry { index, name, needed_from: None, weak: false });
        }
        Ok(())
    }

    /// Follows records that each give the distance to the next record. Returns each with its offset in the table.
    fn chain<'t, T: object::Pod>(
        &mut self,
        table: &'t [u8],
        mut offset: u64,
        distance_to_next: fn(&T) -> U32<LittleEndian>,
    ) -> Result<Vec<(u64, &'t T)>> {
        let mut found = Vec::new();
        if table.is_empty() {
            return Ok(found);
        }
        loop {
            self.record_count += 1;
            ensure!(self.record_count <= MAX_RECORDS, "it has more than the limit of {MAX_RECORDS} symbol versions");
            let entry = record(table, offset)?;
            found.push((offset, entry));
            match distance_to_next(entry).get(LE) {
                0 => return Ok(found),
                distance => offset += u64::from(distance),
            }
        }
    }
}
