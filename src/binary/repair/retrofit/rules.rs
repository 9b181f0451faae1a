//! The rules of a retrofit, read from `sysroots/retrofit/symbols.toml`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::base::version::Version;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// The first glibc whose loader reads packed relocations.
    pub packed_relocations_from: Version,
    pub private: Vec<PrivateRule>,
    /// The rule for the imports at each symbol version, such as `GLIBC_2.14`.
    version: BTreeMap<String, VersionRule>,
}

/// A library of which a newer build is bundled under a private name, if the target's build is too old.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PrivateRule {
    /// The library's SONAME.
    pub library: String,
    /// The pinned package that has the newer build.
    pub package: String,
    /// Whether the library keeps state that all its users in a process must share.
    #[serde(default)]
    pub has_state: bool,
    /// The symbols that are still taken from the target's build, so that a process has only one of each.
    #[serde(default)]
    pub from_system: Vec<String>,
    /// The unique symbols that the loader is still to merge with those of the target's build.
    #[serde(default)]
    pub stay_unique: Vec<String>,
}

/// What to do with the names that are imported at one symbol version.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VersionRule {
    /// The names whose older version does the same.
    older: Vec<String>,
    /// The names for which an older symbol of another name does the same.
    renamed: BTreeMap<String, String>,
    /// The names that have a polyfill.
    polyfill: Vec<String>,
    /// The older symbols write to this variable, so they are not used if the shipment defines a variable of this name.
    pub older_unless_it_defines: Option<String>,
}

impl Rules {
    pub fn load() -> Result<Self> {
        let text = include_str!("../../../../sysroots/retrofit/symbols.toml");
        toml::from_str(text).context("the built-in table for --retrofit is invalid")
    }

    /// The rule for an import. An import with no version gets the first rule that supplies or renames its name.
    /// The `older` lists are no help to such an import, because it is lacking only if the target has no such name.
    pub fn for_import(&self, name: &str, version: Option<&str>) -> Option<&VersionRule> {
        match version {
            Some(version) => self.version.get(version),
            None => self.version.values().find(|rule| rule.has_polyfill(name) || rule.renamed.contains_key(name)),
        }
    }
}

impl VersionRule {
    /// The name of the older symbol that does the same.
    pub fn equivalent<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        if let Some(other_name) = self.renamed.get(name) {
            return Some(other_name);
        }
        self.older.iter().any(|older| older == name).then_some(name)
    }

    pub fn has_polyfill(&self, name: &str) -> bool {
        self.polyfill.iter().any(|listed| listed == name)
    }
}

#[test]
fn a_polyfill_also_serves_each_later_version_that_does_the_same() {
    let versions = Rules::load().unwrap().version;
    for (version, symbols) in &versions {
        for name in symbols.older.iter().filter(|name| versions.values().any(|other| other.has_polyfill(name))) {
            assert!(symbols.has_polyfill(name), "{name}@{version} is refused where the target has no {name}");
        }
    }
}

#[test]
fn every_row_names_a_real_symbol_and_every_equivalent_an_older_one() {
    use crate::binary::loader::{NameHash, SymbolHistory};
    let (history, catalog) =
        (SymbolHistory::load(Default::default()).unwrap(), crate::catalog::Catalog::load(&[]).unwrap());
    let el9 = catalog.target("el9").unwrap().describe(Default::default(), &catalog).unwrap();
    for (version, symbols) in Rules::load().unwrap().version {
        for name in symbols.older.iter().chain(symbols.renamed.keys()).chain(&symbols.polyfill) {
            let libraries = ["libc.so.6", "libm.so.6", "libpthread.so.0", "libgcc_s.so.1"];
            let since =
                libraries.map(|library| history.versioned_since(library, NameHash::of(name.as_bytes()), &version));
            let since = since.into_iter().flatten().min().unwrap_or_else(|| panic!("there is no {name}@{version}"));
            let Some(older) = symbols.equivalent(name) else { continue };
            let before = crate::catalog::Target { glibc: Version::new(2, since.minor() - 1), ..el9.clone() };
            assert!(history.newest_in_glibc(older, &before).is_some(), "nothing is older than {name}@{version}");
        }
    }
}
