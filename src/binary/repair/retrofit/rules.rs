//! The rules of a retrofit, read from `sysroots/retrofit/symbols.toml`. That file explains each kind of rule.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::names;
use crate::base::names::Arch;
use crate::base::version::Version;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rules {
    /// The first glibc whose loader reads packed relocations.
    pub packed_relocations_from: Version,
    /// The functions whose older versions write to the variable `signgam`.
    pub sets_signgam: Names,
    pub private: Vec<PrivateRule>,
    /// The libraries from whose private copies single symbols are borrowed.
    pub lender: Vec<PrivateRule>,
    pub changed: Vec<ChangedRule>,
    refused: Vec<Refusal>,
    /// The rows as they are written, by patterns of symbol versions such as `GLIBC_2.14`.
    version: BTreeMap<String, Row>,
    /// The rows expanded: for each symbol version, what becomes of each name.
    #[serde(skip)]
    covers: BTreeMap<String, HashMap<String, Cover>>,
}

/// A list of names, written with patterns.
#[derive(Default, Deserialize)]
#[serde(from = "Vec<String>")]
pub struct Names(Vec<String>);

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
    /// A name that a file exports, with no version, if the library is linked into it and not hidden.
    pub shows_static_copy: Option<String>,
    /// The symbols that are still taken from the target's build, so that a process has only one of each.
    #[serde(default)]
    pub from_system: Vec<String>,
    /// The unique symbols that the loader is still to merge with those of the target's build.
    #[serde(default)]
    pub stay_unique: Vec<String>,
    /// For a lender, the libraries whose lacking symbols it has under the same names.
    #[serde(default)]
    pub lends_for: Names,
    /// For a lender, the functions such as `sin` for which it has glibc's `sinf128` under the name `sinq`.
    #[serde(default)]
    lends_float128: Names,
}

/// Functions that glibc changed without giving them a new version.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChangedRule {
    /// The first glibc that behaves as the polyfills do.
    pub since: Version,
    pub names: Names,
    /// Whether the change is reason enough to give a file the library of polyfills.
    #[serde(default)]
    pub is_vital: bool,
    /// The symbols, written as `NAME@VERSION`, that keep their old meaning in every glibc.
    #[serde(default)]
    pub except: Vec<String>,
    /// If this is set, the change matters only to a file that exports this name.
    pub only_if_file_defines: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Refusal {
    names: Names,
    reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Row {
    older: Names,
    renamed: BTreeMap<String, String>,
    polyfill: Names,
}

/// What does the job of a symbol that the target lacks.
#[derive(Clone)]
pub enum Cover {
    /// The target's newest symbol of this name, or else the polyfill of this name.
    Older(String),
    Polyfill(String),
}

impl From<Vec<String>> for Names {
    fn from(patterns: Vec<String>) -> Self {
        Self(patterns.iter().flat_map(|pattern| names::expand(pattern)).collect())
    }
}

impl Names {
    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|listed| names::fits(name, listed))
    }
}

impl Rules {
    pub fn load() -> Result<Self> {
        let text = include_str!("../../../../sysroots/retrofit/symbols.toml");
        let mut rules: Self = toml::from_str(text).context("the built-in table for --retrofit is invalid")?;
        for (versions, row) in &rules.version {
            let covers = row.covers()?;
            for version in names::expand(versions) {
                rules.covers.entry(version).or_default().extend(covers.clone());
            }
        }
        Ok(rules)
    }

    /// The cover for an import from glibc or libgcc. An import with no version gets the cover of its name's first version.
    pub fn cover(&self, name: &str, version: Option<&str>, arch: Arch) -> Option<Cover> {
        let rows: Vec<_> = match version {
            Some(version) => vec![self.covers.get(version)?],
            None => self.covers.values().collect(),
        };
        let listed = |name: &str| rows.iter().find_map(|row| row.get(name)).cloned();
        listed(name).or_else(|| {
            let usual = names::usual_spelling(name, arch)?;
            Some(listed(&usual).unwrap_or(Cover::Older(usual)))
        })
    }

    /// The lender of a symbol that was linked from `library`, and the name that the symbol has there.
    pub fn lender_of(&self, name: &str, library: &str, arch: Arch) -> Option<(&PrivateRule, String)> {
        if let Some(lender) = self.lender.iter().find(|lender| lender.lends_for.has(library)) {
            return Some((lender, name.to_owned()));
        }
        let usual = names::usual_spelling(name, arch);
        let function = usual.as_deref().unwrap_or(name).strip_suffix("f128")?;
        let lender = self.lender.iter().find(|lender| lender.lends_float128.has(function))?;
        Some((lender, format!("{function}q")))
    }

    /// Why nothing covers a symbol, or a symbol version that marks a feature of the loader.
    pub fn reason_to_refuse(&self, name: &str) -> Option<&str> {
        let refusal = self.refused.iter().find(|refusal| refusal.names.has(name))?;
        Some(&refusal.reason)
    }
}

impl Row {
    fn covers(&self) -> Result<Vec<(String, Cover)>> {
        let mut covers = Vec::new();
        covers.extend(self.older.0.iter().map(|name| (name.clone(), Cover::Older(name.clone()))));
        covers.extend(self.polyfill.0.iter().map(|name| (name.clone(), Cover::Polyfill(name.clone()))));
        for (from, to) in &self.renamed {
            let (new_names, old_names) = (names::expand(from), names::expand(to));
            ensure!(
                new_names.len() == old_names.len(),
                "the built-in table for --retrofit cannot pair {from} with {to}"
            );
            covers.extend(new_names.into_iter().zip(old_names.into_iter().map(Cover::Older)));
        }
        Ok(covers)
    }
}

#[test]
fn every_row_names_real_symbols() {
    use crate::binary::loader::{NameHash, SymbolHistory};
    let histories = [Arch::X86_64, Arch::Aarch64].map(|arch| SymbolHistory::load(arch).unwrap());
    let libraries =
        ["libc.so.6", "libm.so.6", "libmvec.so.1", "libpthread.so.0", "libgcc_s.so.1", "ld-linux-x86-64.so.2"];
    for (version, covers) in Rules::load().unwrap().covers {
        for name in covers.keys() {
            // A row may list the usual spelling of a name that glibc has only with a type's ending.
            let endings = [("", ""), ("", "f64"), ("f", "f32"), ("l", "f64x"), ("l", "f128")];
            let spellings =
                endings.iter().filter_map(|(usual, typed)| Some(format!("{}{typed}", name.strip_suffix(usual)?)));
            let mut hashes = spellings.map(|spelling| NameHash::of(spelling.as_bytes()));
            let is_in = |history: &SymbolHistory, hash| {
                libraries.iter().any(|library| history.versioned_since(library, hash, &version).is_some())
            };
            assert!(
                hashes.any(|hash| histories.iter().any(|history| is_in(history, hash))),
                "there is no {name}@{version}"
            );
        }
    }
}
