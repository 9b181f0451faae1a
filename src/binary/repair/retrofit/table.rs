//! `sysroots/retrofit/symbols.toml`, whose head explains the fields.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::base::version::Version;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub packed_relocations_from: Version,
    pub private: Vec<Private>,
    pub version: BTreeMap<String, Symbols>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Private {
    pub library: String,
    pub package: String,
    #[serde(default)]
    pub has_state: bool,
    #[serde(default)]
    pub from_system: Vec<String>,
    #[serde(default)]
    pub stay_unique: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Symbols {
    pub older: Vec<String>,
    pub renamed: BTreeMap<String, String>,
    pub stand_in: Vec<String>,
    pub older_unless_it_defines: Option<String>,
}

impl Table {
    pub fn load() -> Result<Self> {
        let text = include_str!("../../../../sysroots/retrofit/symbols.toml");
        toml::from_str(text).context("the built-in table for --retrofit is invalid")
    }

    /// An import with no version gets the oldest that the name has.
    pub fn symbols_with(&self, name: &str, version: Option<&str>) -> Option<&Symbols> {
        match version {
            Some(version) => self.version.get(version),
            None => {
                self.version.values().find(|symbols| symbols.has_stand_in(name) || symbols.renamed.contains_key(name))
            }
        }
    }
}

impl Symbols {
    /// The name of the older symbol that does the same.
    pub fn equivalent<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        self.renamed.get(name).map(String::as_str).or(self.older.iter().any(|older| older == name).then_some(name))
    }

    pub fn has_stand_in(&self, name: &str) -> bool {
        self.stand_in.iter().any(|listed| listed == name)
    }
}

#[test]
fn a_stand_in_also_serves_each_later_version_that_does_the_same() {
    let versions = Table::load().unwrap().version;
    for (version, symbols) in &versions {
        for name in symbols.older.iter().filter(|name| versions.values().any(|other| other.has_stand_in(name))) {
            assert!(symbols.has_stand_in(name), "{name}@{version} is refused where the target has no {name}");
        }
    }
}

#[test]
fn every_row_names_a_real_symbol_and_every_equivalent_an_older_one() {
    use crate::binary::loader::{NameHash, Tables};
    let (tables, catalog) = (Tables::load(Default::default()).unwrap(), crate::catalog::Catalog::load(&[]).unwrap());
    let el9 = catalog.target("el9").unwrap().describe(Default::default(), &catalog).unwrap();
    for (version, symbols) in Table::load().unwrap().version {
        for name in symbols.older.iter().chain(symbols.renamed.keys()).chain(&symbols.stand_in) {
            let libraries = ["libc.so.6", "libm.so.6", "libpthread.so.0", "libgcc_s.so.1"];
            let since =
                libraries.map(|library| tables.versioned_since(library, NameHash::of(name.as_bytes()), &version));
            let since = since.into_iter().flatten().min().unwrap_or_else(|| panic!("there is no {name}@{version}"));
            let Some(older) = symbols.equivalent(name) else { continue };
            let before = crate::catalog::Target { glibc: Version::new(2, since.minor() - 1), ..el9.clone() };
            assert!(tables.newest_in_glibc(older, &before).is_some(), "nothing is older than {name}@{version}");
        }
    }
}
