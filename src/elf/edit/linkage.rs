//! What a file is to ask of the loader once it has been edited. This is only a description, and touches no file.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::base::version::Version;
use crate::elf::versions::{INDEX_BITS, VersionEntry};

/// The version index of a symbol that has no version. Real versions have higher indexes.
pub(super) const UNVERSIONED: u16 = 1;

#[derive(Clone, Default, PartialEq)]
pub struct Linkage {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub search_path: Vec<String>,
    /// By their indexes. A symbol whose version is no longer here is left with no version.
    pub versions: BTreeMap<u16, VersionEntry>,
    /// Each key is a symbol of the file, and its value is the import that the symbol becomes.
    pub rebound: BTreeMap<Symbol, Symbol>,
    pub private_exports: Option<PrivateExports>,
    /// Whether to turn packed relocations into ordinary ones.
    pub unpack_relocations: bool,
    /// Whether to put the relocations that run the resolver of an indirect function behind all others.
    pub run_resolvers_last: bool,
    /// The oldest Linux that the file's note is to ask for.
    pub oldest_kernel: Option<Version>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub name: String,
    /// The index of the symbol's version.
    pub version: Option<u16>,
}

/// Keeps a library's exports apart from those of another copy of the library in the same process.
#[derive(Clone, PartialEq)]
pub struct PrivateExports {
    /// The index of the version to give to the exports that have none.
    pub version: u16,
    /// The loader merges unique symbols by name alone, so all unique symbols but these become weak.
    pub stay_unique: Vec<String>,
}

impl Symbol {
    pub fn new(name: &str, version: Option<u16>) -> Self {
        Self { name: name.into(), version }
    }
}

impl Linkage {
    /// Changes a needed name, also in the versions that are needed from that library.
    pub fn rename_needed(&mut self, old_name: &str, new_name: &str) {
        for name in &mut self.needed {
            if name == old_name {
                *name = new_name.into();
            }
        }
        for version in self.versions.values_mut() {
            if version.is_needed_from(old_name) {
                version.needed_from = Some(new_name.into());
            }
        }
    }

    /// The index of a version that `library` must define. The version is added if it is new.
    pub fn need_version(&mut self, library: &str, name: &str) -> Result<u16> {
        self.version_index(Some(library), name)
    }

    /// The index of a version that the file defines. The version is added if it is new.
    pub fn define_version(&mut self, name: &str) -> Result<u16> {
        self.version_index(None, name)
    }

    fn version_index(&mut self, library: Option<&str>, name: &str) -> Result<u16> {
        let is_wanted = |version: &&VersionEntry| version.name == name && version.needed_from.as_deref() == library;
        if let Some(known) = self.versions.values().find(is_wanted) {
            return Ok(known.index);
        }
        let highest_index = self.versions.keys().last().copied().unwrap_or(UNVERSIONED);
        let index = highest_index.checked_add(1).context("its symbol versions are damaged")?;
        ensure!(index <= INDEX_BITS, "it has no room for another symbol version");
        let needed_from = library.map(String::from);
        self.versions.insert(index, VersionEntry { index, name: name.into(), needed_from, weak: false });
        Ok(index)
    }
}
