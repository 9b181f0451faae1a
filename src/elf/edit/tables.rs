//! Builds the tables that an edit replaces. Where they will lie is decided later.

use anyhow::Result;
use object::elf::{self, DynamicTag, VersionFlags, VersionIndex};
use object::write::elf::{Verdef, Vernaux, Verneed};

use super::editor::Editor;
use super::headers::Extent;
use super::linkage::{Linkage, UNVERSIONED};
use super::old_dynamic::{self, OldDynamic};
use super::relocations;
use super::strings::Strings;

/// The size of a record for a library, and of a record for a version that is needed from it.
const NEED_BYTES: u64 = 16;
/// The size of the two records that define a version.
const DEFINITION_BYTES: u64 = 28;

/// The size of an entry of the dynamic section.
pub const ENTRY_BYTES: u64 = 16;

/// The entries of a dynamic section, without the entry that ends it.
pub type Entries = Vec<(DynamicTag, u64)>;

pub struct Tables {
    pub version_needs: NewTable,
    pub version_definitions: Option<NewTable>,
    /// Empty, or the main table of relocations and then the PLT's.
    pub relocations: Vec<NewTable>,
    pub strings: NewTable,
    /// The dynamic section. Its entries for tables still have the old addresses.
    pub entries: Entries,
    pub old_dynamic: Option<OldDynamic>,
}

/// The new contents of a table that the dynamic section points to.
pub struct NewTable {
    /// The tag that gives the table's address.
    pub address_tag: DynamicTag,
    /// The tag that gives `record_count`, or else the table's size in bytes. No tag gives the number of symbols.
    pub extent_tag: Option<DynamicTag>,
    pub section_type: elf::SectionType,
    pub bytes: Vec<u8>,
    /// For a table of versions, how many libraries or versions it lists.
    pub record_count: Option<u32>,
    /// The size in bytes of the table that this table replaces.
    pub old_size: u64,
}

impl Tables {
    /// `old_dynamic` is the place of an old copy of the dynamic section that is to be kept true.
    pub fn build(
        editor: &mut Editor,
        linkage: &Linkage,
        mut strings: Strings,
        old_dynamic: Option<Extent>,
    ) -> Result<Self> {
        // This may add a symbol, and so comes first. The next edit keeps every string up to the last symbol's name.
        let old_dynamic = old_dynamic.map(|place| OldDynamic::new(editor, place, linkage, &mut strings)).transpose()?;
        let version_needs = version_needs(editor, linkage, &mut strings);
        let version_definitions =
            linkage.private_exports.as_ref().map(|_| version_definitions(editor, linkage, &mut strings));
        let mut entries = dynamic_entries(editor, linkage, &mut strings);
        let reserved_bytes = if old_dynamic.is_some() { old_dynamic::RESERVED_BYTES } else { 0 };
        let relocations = relocations::rebuild(editor, linkage, &mut entries, reserved_bytes)?;
        Ok(Self {
            version_needs,
            version_definitions,
            relocations,
            strings: strings.finish(editor)?,
            entries,
            old_dynamic,
        })
    }

    pub fn symbols(&self) -> impl Iterator<Item = &NewTable> {
        self.old_dynamic.iter().flat_map(|old| &old.symbol_tables)
    }

    pub fn all(&self) -> impl Iterator<Item = &NewTable> {
        let always_new = [&self.version_needs, &self.strings];
        always_new.into_iter().chain(&self.version_definitions).chain(self.symbols()).chain(&self.relocations)
    }
}

impl NewTable {
    /// Points the dynamic section at this table. An empty table is not named at all.
    pub fn enter(&self, place: Extent, entries: &mut Entries) {
        entries.retain(|(tag, _)| *tag != self.address_tag && Some(*tag) != self.extent_tag);
        let extent = self.record_count.map_or(place.size, u64::from);
        if extent > 0 {
            entries.push((self.address_tag, place.address));
            entries.extend(self.extent_tag.map(|tag| (tag, extent)));
        }
    }
}

/// The table of needed versions: a record for each library, followed by a record for each of that library's versions.
fn version_needs(editor: &Editor, linkage: &Linkage, strings: &mut Strings) -> NewTable {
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
    let old_libraries = editor.old.tag(elf::DT_VERNEEDNUM).unwrap_or(0);
    let old_versions = editor.old.versions.values().filter(|version| version.needed_from.is_some()).count() as u64;
    NewTable {
        address_tag: elf::DT_VERNEED,
        extent_tag: Some(elf::DT_VERNEEDNUM),
        section_type: elf::SHT_GNU_VERNEED,
        bytes,
        record_count: Some(by_library.len() as u32),
        old_size: old_libraries.saturating_add(old_versions).saturating_mul(NEED_BYTES),
    }
}

/// The table of the file's own versions. Its first record, the base, names the file itself.
fn version_definitions(editor: &Editor, linkage: &Linkage, strings: &mut Strings) -> NewTable {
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
        extent_tag: Some(elf::DT_VERDEFNUM),
        section_type: elf::SHT_GNU_VERDEF,
        bytes,
        record_count: Some(definitions.len() as u32),
        old_size: editor.old.tag(elf::DT_VERDEFNUM).unwrap_or(0).saturating_mul(DEFINITION_BYTES),
    }
}

/// The dynamic section with the new names and search path.
fn dynamic_entries(editor: &Editor, linkage: &Linkage, strings: &mut Strings) -> Entries {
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
