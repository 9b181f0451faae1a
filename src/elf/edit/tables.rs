//! The new string table, version tables and dynamic section.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use object::elf::{self, DynamicTag, VersionFlags, VersionIndex};
use object::write::elf::{Verdef, Vernaux, Verneed};

use super::{Editor, Linkage, Table, UNVERSIONED};
use crate::elf::dynamic::VersionEntry;

pub type Entries = Vec<(DynamicTag, u64)>;

/// The old strings keep their offsets, because every symbol refers to them.
pub struct Strings {
    bytes: Vec<u8>,
    added: HashMap<String, u32>,
}

impl Strings {
    pub fn after(old: &[u8]) -> Self {
        Self { bytes: [old, b"\0"].concat(), added: HashMap::new() }
    }

    pub fn add(&mut self, text: &str) -> u32 {
        *self.added.entry(text.into()).or_insert_with(|| {
            let offset = self.bytes.len() as u32;
            self.bytes.extend(text.bytes().chain([0]));
            offset
        })
    }

    pub(super) fn finish(self) -> Result<Table> {
        ensure!(!self.added.keys().any(|text| text.contains('\u{fffd}')), "a name or search path in it is not UTF-8");
        Ok(Table { tag: elf::DT_STRTAB, kind: elf::SHT_STRTAB, bytes: self.bytes, count: None })
    }
}

impl Editor {
    pub(super) fn version_tables(&self, linkage: &Linkage, strings: &mut Strings) -> Vec<Table> {
        let (mut needs, own): (Vec<_>, Vec<_>) =
            linkage.versions.values().partition(|version| version.needed_from.is_some());
        needs.sort_by_key(|version| &version.needed_from);
        let mut tables = vec![self.needs(&needs, strings)];
        if linkage.private_exports.is_some() {
            tables.push(self.definitions(linkage.soname.as_deref().unwrap_or_default(), &own, strings));
        }
        tables
    }

    fn needs(&self, versions: &[&VersionEntry], strings: &mut Strings) -> Table {
        let files: Vec<_> = versions.chunk_by(|a, b| a.needed_from == b.needed_from).collect();
        let mut bytes = Vec::new();
        for (at, versions) in files.iter().enumerate() {
            let file = strings.add(versions[0].needed_from.as_deref().unwrap_or_default());
            let need = Verneed { version: elf::VER_NEED_CURRENT, aux_count: versions.len() as u16, file };
            self.encoder.gnu_verneed(&mut bytes, at + 1 < files.len(), &need);
            for (at, version) in versions.iter().enumerate() {
                let record = Vernaux {
                    flags: if version.weak { elf::VER_FLG_WEAK } else { VersionFlags(0) },
                    index: VersionIndex(version.index),
                    name: strings.add(&version.name),
                    hash: elf::hash(version.name.as_bytes()),
                };
                self.encoder.gnu_vernaux(&mut bytes, at + 1 < versions.len(), &record);
            }
        }
        Table { tag: elf::DT_VERNEED, kind: elf::SHT_GNU_VERNEED, bytes, count: Some(files.len() as u32) }
    }

    fn definitions(&self, soname: &str, versions: &[&VersionEntry], strings: &mut Strings) -> Table {
        let named = versions.iter().map(|version| (version.index, &*version.name));
        let mut bytes = Vec::new();
        for (at, (index, name)) in [(UNVERSIONED, soname)].into_iter().chain(named).enumerate() {
            let record = Verdef {
                version: elf::VER_DEF_CURRENT,
                flags: if at == 0 { elf::VER_FLG_BASE } else { VersionFlags(0) },
                index: VersionIndex(index),
                aux_count: 1,
                name: strings.add(name),
                hash: elf::hash(name.as_bytes()),
            };
            self.encoder.gnu_verdef(&mut bytes, at < versions.len(), &record);
        }
        Table { tag: elf::DT_VERDEF, kind: elf::SHT_GNU_VERDEF, bytes, count: Some(versions.len() as u32 + 1) }
    }

    /// With the old addresses of the tables.
    pub(super) fn dynamic_entries(&self, linkage: &Linkage, strings: &mut Strings) -> Entries {
        // A RUNPATH would cut the file off from the RPATH of those that load it.
        let path_tag = if self.old.runpath.is_some() { elf::DT_RUNPATH } else { elf::DT_RPATH };
        let search_path = Some(linkage.search_path.join(":")).filter(|path| !path.is_empty());
        let needed = linkage.needed.iter().map(|name| (elf::DT_NEEDED, name));
        let texts = needed
            .chain(linkage.soname.iter().map(|name| (elf::DT_SONAME, name)))
            .chain(search_path.iter().map(|path| (path_tag, path)));
        let is_kept = |tag| match tag {
            elf::DT_NEEDED | elf::DT_SONAME | elf::DT_RPATH | elf::DT_RUNPATH => false,
            // The loader crashes on indexes with no versions.
            elf::DT_VERSYM => !linkage.versions.is_empty(),
            _ => true,
        };
        let kept = self.old.entries.iter().copied().filter(|(tag, _)| is_kept(*tag));
        texts.map(|(tag, text)| (tag, strings.add(text).into())).chain(kept).collect()
    }
}

impl Table {
    /// Points the dynamic section at this table. An empty one is not named at all.
    pub(super) fn enter(&self, address: u64, entries: &mut Entries) {
        let extent = self.count.map_or(self.bytes.len() as u64, u64::from);
        let extent_tag = match self.tag {
            elf::DT_STRTAB => elf::DT_STRSZ,
            elf::DT_VERNEED => elf::DT_VERNEEDNUM,
            elf::DT_VERDEF => elf::DT_VERDEFNUM,
            _ => elf::DT_RELASZ,
        };
        entries.retain(|(tag, _)| ![self.tag, extent_tag].contains(tag));
        if extent > 0 {
            entries.extend([(self.tag, address), (extent_tag, extent)]);
        }
    }
}
