//! Builds the tables that an edit replaces: the strings, the two tables of versions, and the dynamic section.
//! Where they will lie is decided later.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use object::elf::{self, DynamicTag, VersionFlags, VersionIndex};
use object::write::elf::{Verdef, Vernaux, Verneed};

use super::editor::Editor;
use super::linkage::{Linkage, UNVERSIONED};

/// The entries of a dynamic section, without the entry that ends it.
pub type Entries = Vec<(DynamicTag, u64)>;

/// The new contents of a table that the dynamic section points to.
pub struct NewTable {
    /// The tag that gives the table's address.
    pub address_tag: DynamicTag,
    /// The tag that gives `record_count`, or else the table's size in bytes.
    pub extent_tag: DynamicTag,
    pub section_type: elf::SectionType,
    pub bytes: Vec<u8>,
    /// For a table of versions, how many libraries or versions it lists.
    pub record_count: Option<u32>,
}

/// A string table that grows. The old strings keep their offsets, because every symbol refers to them.
pub struct Strings {
    bytes: Vec<u8>,
    added: HashMap<String, u32>,
}

impl NewTable {
    /// Points the dynamic section at this table. An empty table is not named at all.
    pub fn enter(&self, address: u64, entries: &mut Entries) {
        entries.retain(|(tag, _)| *tag != self.address_tag && *tag != self.extent_tag);
        let extent = self.record_count.map_or(self.bytes.len() as u64, u64::from);
        if extent > 0 {
            entries.push((self.address_tag, address));
            entries.push((self.extent_tag, extent));
        }
    }
}

impl Strings {
    /// The added zero ends the old table's last string, in case a damaged file has left that string open.
    pub fn after(old_table: &[u8]) -> Self {
        Self { bytes: [old_table, b"\0"].concat(), added: HashMap::new() }
    }

    /// Returns the string's offset.
    pub fn add(&mut self, text: &str) -> u32 {
        if let Some(offset) = self.added.get(text) {
            return *offset;
        }
        let offset = self.bytes.len() as u32;
        self.bytes.extend_from_slice(text.as_bytes());
        self.bytes.push(0);
        self.added.insert(text.into(), offset);
        offset
    }

    pub fn finish(self) -> Result<NewTable> {
        // Reading has replaced any byte that is not UTF-8, so to write such a name back would change it.
        let has_lost_bytes = self.added.keys().any(|text| text.contains(char::REPLACEMENT_CHARACTER));
        ensure!(!has_lost_bytes, "a name or search path in it is not UTF-8");
        Ok(NewTable {
            address_tag: elf::DT_STRTAB,
            extent_tag: elf::DT_STRSZ,
            section_type: elf::SHT_STRTAB,
            bytes: self.bytes,
            record_count: None,
        })
    }
}

/// The table of needed versions: a record for each library, followed by a record for each of that library's versions.
pub fn version_needs(editor: &Editor, linkage: &Linkage, strings: &mut Strings) -> NewTable {
    let mut needed: Vec<_> = linkage.versions.values().filter(|version| version.needed_from.is_some()).collect();
    needed.sort_by_key(|version| &version.needed_from);
    let by_library: Vec<_> = needed.chunk_by(|a, b| a.needed_from == b.needed_from).collect();
    let mut bytes = Vec::new();
    for (position, versions) in by_library.iter().enumerate() {
        let file = strings.add(versions[0].needed_from.as_deref().unwrap_or_default());
        let library = Verneed { version: elf::VER_NEED_CURRENT, aux_count: versions.len() as u16, file };
        let has_next_library = position + 1 < by_library.len();
        editor.encoder.gnu_verneed(&mut bytes, has_next_library, &library);
        for (position, version) in versions.iter().enumerate() {
            let record = Vernaux {
                flags: if version.weak { elf::VER_FLG_WEAK } else { VersionFlags(0) },
                index: VersionIndex(version.index),
                name: strings.add(&version.name),
                hash: elf::hash(version.name.as_bytes()),
            };
            let has_next_version = position + 1 < versions.len();
            editor.encoder.gnu_vernaux(&mut bytes, has_next_version, &record);
        }
    }
    NewTable {
        address_tag: elf::DT_VERNEED,
        extent_tag: elf::DT_VERNEEDNUM,
        section_type: elf::SHT_GNU_VERNEED,
        bytes,
        record_count: Some(by_library.len() as u32),
    }
}

/// The table of the file's own versions. Its first record, the base, names the file itself.
pub fn version_definitions(editor: &Editor, linkage: &Linkage, strings: &mut Strings) -> NewTable {
    let mut definitions = vec![(UNVERSIONED, linkage.soname.as_deref().unwrap_or_default())];
    for version in linkage.versions.values().filter(|version| version.needed_from.is_none()) {
        definitions.push((version.index, &version.name));
    }
    let mut bytes = Vec::new();
    for (position, &(index, name)) in definitions.iter().enumerate() {
        let record = Verdef {
            version: elf::VER_DEF_CURRENT,
            flags: if position == 0 { elf::VER_FLG_BASE } else { VersionFlags(0) },
            index: VersionIndex(index),
            aux_count: 1,
            name: strings.add(name),
            hash: elf::hash(name.as_bytes()),
        };
        let has_next = position + 1 < definitions.len();
        editor.encoder.gnu_verdef(&mut bytes, has_next, &record);
    }
    NewTable {
        address_tag: elf::DT_VERDEF,
        extent_tag: elf::DT_VERDEFNUM,
        section_type: elf::SHT_GNU_VERDEF,
        bytes,
        record_count: Some(definitions.len() as u32),
    }
}

/// The dynamic section with the new names and search path. Its entries for tables still have the old addresses.
pub fn dynamic_entries(editor: &Editor, linkage: &Linkage, strings: &mut Strings) -> Entries {
    let mut entries = Entries::new();
    for name in &linkage.needed {
        entries.push((elf::DT_NEEDED, strings.add(name).into()));
    }
    if let Some(soname) = &linkage.soname {
        entries.push((elf::DT_SONAME, strings.add(soname).into()));
    }
    let search_path = linkage.search_path.join(":");
    if !search_path.is_empty() {
        // A new RUNPATH would cut the file off from the RPATH of the files that load it.
        let tag = if editor.old.runpath.is_some() { elf::DT_RUNPATH } else { elf::DT_RPATH };
        entries.push((tag, strings.add(&search_path).into()));
    }
    for &(tag, value) in &editor.old.entries {
        let is_kept = match tag {
            elf::DT_NEEDED | elf::DT_SONAME | elf::DT_RPATH | elf::DT_RUNPATH => false,
            // The loader crashes on a file that has version numbers and no versions.
            elf::DT_VERSYM => !linkage.versions.is_empty(),
            _ => true,
        };
        if is_kept {
            entries.push((tag, value));
        }
    }
    entries
}
