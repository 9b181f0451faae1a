//! `sysroots/pythons.toml`: the builds of CPython that `venv` and `wheel` use.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::{Catalog, Target};
use crate::base::error::refuse;
use crate::base::names::{Arch, Name};
use crate::base::text;
use crate::base::version::Version;
use crate::fetch::{Archive, Role};

const FILE_TEXT: &str = include_str!("../../sysroots/pythons.toml");

/// What users call a Python: `3.12`, or `3.14t` for a free-threaded build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PythonName {
    pub series: Version,
    pub is_free_threaded: bool,
}

crate::base::serde_as_text!(PythonName);

impl PythonName {
    /// The name in a wheel's tags, such as `cp314t`.
    pub fn tag(self) -> String {
        format!("cp{self}").replace('.', "")
    }
}

impl FromStr for PythonName {
    type Err = anyhow::Error;

    /// Also reads `python3.12`, and the `cp312` of wheels' tags.
    fn from_str(typed: &str) -> Result<Self> {
        let mut text = typed.trim().to_lowercase().trim_start_matches("python").to_owned();
        if let Some(minor) = text.strip_prefix("cp3") {
            text = format!("3.{minor}");
        }
        let number = text.strip_suffix('t').unwrap_or(&text);
        let series = number.parse().ok().filter(|_| number.matches('.').count() == 1);
        let series = series.with_context(|| format!("`{typed}` is not a Python such as 3.12 or 3.14t"))?;
        Ok(Self { series, is_free_threaded: text.ends_with('t') })
    }
}

impl fmt::Display for PythonName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.series, if self.is_free_threaded { "t" } else { "" })
    }
}

/// One Python for one architecture, with all its archives.
pub struct PinnedPython {
    pub name: PythonName,
    pub version: Version,
    pub archives: Vec<Archive>,
    /// Patterns of files that only this Python needs.
    pub also_keep: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pythons {
    pub contents: PythonContents,
    #[serde(rename = "set")]
    pub sets: Vec<PythonSet>,
}

/// What an installed Python takes from its archives. The file explains each field.
#[derive(Deserialize, serde::Serialize)]
#[serde(deny_unknown_fields)]
pub struct PythonContents {
    pub keep: Vec<String>,
    pub drop: Vec<String>,
    pub build_settings: BTreeMap<String, String>,
}

/// The Pythons that load on one glibc and on all later ones.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PythonSet {
    pub arch: Arch,
    pub glibc: Version,
    libraries: Vec<Name>,
    #[serde(rename = "python")]
    rows: Vec<PythonRow>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PythonRow {
    name: PythonName,
    version: Version,
    archives: Vec<Name>,
    #[serde(default)]
    also_keep: Vec<String>,
}

impl Pythons {
    pub fn load() -> Result<Self> {
        toml::from_str(FILE_TEXT).context("the built-in table of Pythons is invalid")
    }

    /// The newest set that loads on the target's glibc. A cross build asks for another `arch` than the target's.
    pub fn set_for(&self, target: &Target, arch: Arch) -> Result<&PythonSet> {
        let loading = self.sets.iter().filter(|set| set.arch == arch && set.glibc <= target.glibc);
        match loading.max_by_key(|set| set.glibc) {
            Some(set) => Ok(set),
            None => refuse!("no pinned Python loads on {} for {arch}", target.name; "choose a newer target"),
        }
    }
}

impl PythonSet {
    pub fn names(&self) -> Vec<PythonName> {
        self.rows.iter().map(|row| row.name).collect()
    }

    pub fn python(&self, name: PythonName, catalog: &Catalog) -> Result<PinnedPython> {
        let Some(row) = self.rows.iter().find(|row| row.name == name) else {
            refuse!(
                "Python {name} is not pinned for glibc {} on {}", self.glibc, self.arch;
                "choose one of {}", text::list(self.names())
            );
        };
        let mut archives = Vec::new();
        for archive in row.archives.iter().chain(&self.libraries) {
            archives.push(catalog.archive(archive, Role::named("python"))?);
        }
        Ok(PinnedPython { name, version: row.version, archives, also_keep: row.also_keep.clone() })
    }
}

#[test]
fn a_name_is_read_as_people_write_it() {
    for (typed, meant) in [("3.10", "3.10"), ("3.14T", "3.14t"), ("cp313t", "3.13t"), (" python3.9", "3.9")] {
        assert_eq!(typed.parse::<PythonName>().unwrap().to_string(), meant);
    }
    for typed in ["3", "3.12.1", "pypy3.10", "", "t", "3.x"] {
        assert!(typed.parse::<PythonName>().is_err(), "{typed}");
    }
}

#[test]
fn every_python_is_pinned() {
    let catalog = Catalog::load(&[]).unwrap();
    for set in Pythons::load().unwrap().sets {
        for name in set.names() {
            let python = set.python(name, &catalog).unwrap();
            assert!(python.archives[0].name.starts_with(&format!("python-{}-", python.version)));
            assert_eq!(python.version.series(), name.series);
        }
    }
}
