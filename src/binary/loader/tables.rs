//! What the system's libraries export, release by release. `sysroots/symbols/` comes from the real ones.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result};

use super::image::{Export, Exports, Image, NameHash};
use crate::base::names::Arch;
use crate::base::version::Version;
use crate::catalog::{SymbolVersion, Target, Vendor};
use crate::elf::dynamic::VersionEntry;

/// These come from other projects than glibc, so a system may be given its own copy.
pub(super) const BESIDES_GLIBC: [&str; 5] =
    ["libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "libcrypt.so.1", "libcrypt.so.2"];

#[derive(Default)]
pub struct Tables {
    libraries: HashMap<&'static str, Vec<Row>>,
    /// For each name of glibc's, the oldest release in which the linker finds it, and the loader.
    glibc_names: HashMap<NameHash, (Version, Option<Version>)>,
    /// The newest version of each family that the tables know.
    newest: HashMap<&'static str, Version>,
}

/// One word of a table, which explains their form.
struct Row {
    name: &'static str,
    hash: NameHash,
    what: What,
    since: Version,
    until: Option<Version>,
}

enum What {
    Library,
    Needed,
    Static,
    Indirect,
    Symbol { version: Option<&'static str>, by_name_alone: bool },
}

impl Row {
    fn parse(name: &'static str, word: &'static str) -> Result<Self> {
        let (word, until) = word.split_once('<').map_or((word, None), |(word, until)| (word, Some(until)));
        let (word, since) = word.split_once('>').unwrap_or((word, "0"));
        let what = match word {
            "library" => What::Library,
            "needed" => What::Needed,
            "indirect" => What::Indirect,
            "static" => What::Static,
            "-" => What::Symbol { version: None, by_name_alone: true },
            _ => What::Symbol { version: Some(word.trim_start_matches('@')), by_name_alone: !word.starts_with('@') },
        };
        let of_version = word.trim_start_matches('@').strip_prefix("GLIBC_").and_then(|number| number.parse().ok());
        let since = since.parse::<Version>()?.max(of_version.unwrap_or(Version::new(0, 0)));
        Ok(Self { name, hash: NameHash::of(name.as_bytes()), what, since, until: until.map(str::parse).transpose()? })
    }

    fn version(&self) -> Option<&'static str> {
        if let What::Symbol { version, .. } = self.what { version } else { None }
    }

    fn is_in(&self, glibc: Version) -> bool {
        self.since <= glibc && self.until.is_none_or(|until| glibc < until)
    }
}

impl Tables {
    pub fn load(arch: Arch) -> Result<Self> {
        let table = match arch {
            Arch::X86_64 => include_str!("../../../sysroots/symbols/x86_64.txt"),
            Arch::Aarch64 => include_str!("../../../sysroots/symbols/aarch64.txt"),
        };
        let mut tables = Self::default();
        for section in table.split("\n[").skip(1) {
            let (library, lines) = section.split_once("]\n").context("the built-in symbol table is invalid")?;
            let mut rows = Vec::new();
            for (name, words) in lines.lines().filter_map(|line| line.split_once(' ')) {
                for word in words.split(' ') {
                    rows.push(Row::parse(name, word)?);
                }
            }
            rows.iter().for_each(|row| tables.note(row, !BESIDES_GLIBC.contains(&library)));
            tables.libraries.insert(library, rows);
        }
        Ok(tables)
    }

    fn note(&mut self, row: &Row, is_glibc: bool) {
        let version = row.version().filter(|version| *version == row.name).and_then(SymbolVersion::parse);
        if let Some(SymbolVersion { family, number: Some(number) }) = version {
            let newest = self.newest.entry(family).or_insert(number);
            *newest = number.max(*newest);
        }
        if is_glibc && matches!(row.what, What::Static | What::Symbol { .. }) && row.version() != Some("GLIBC_PRIVATE")
        {
            let (linked, loaded) = self.glibc_names.entry(row.hash).or_insert((row.since, None));
            *linked = row.since.min(*linked);
            if matches!(row.what, What::Symbol { .. }) {
                *loaded = Some(loaded.map_or(row.since, |known| known.min(row.since)));
            }
        }
    }

    pub fn is_part_of_glibc(&self, library: &str) -> bool {
        self.libraries.contains_key(library) && !BESIDES_GLIBC.contains(&library)
    }

    /// The oldest glibc in which the linker finds this name.
    pub fn linkable_since(&self, name: NameHash) -> Option<Version> {
        Some(self.glibc_names.get(&name)?.0)
    }

    /// The oldest glibc in which the loader finds this name.
    pub fn loadable_since(&self, name: NameHash) -> Option<Version> {
        self.glibc_names.get(&name)?.1
    }

    /// The oldest glibc that has this name at this version in this library.
    pub fn versioned_since(&self, library: &str, name: NameHash, version: &str) -> Option<Version> {
        let rows = self.libraries.get(library)?.iter().filter(|row| row.hash == name && row.version() == Some(version));
        rows.map(|row| row.since).min()
    }

    /// The part of the target's glibc that has this name, and its newest version there.
    pub fn newest_in_glibc(&self, name: &str, target: &Target) -> Option<(&'static str, &'static str)> {
        let hash = NameHash::of(name.as_bytes());
        let parts = self.libraries.iter().filter(|(library, _)| self.is_part_of_glibc(library));
        let rows = parts.flat_map(|(library, rows)| rows.iter().map(move |row| (*library, row)));
        let found = rows.filter(|(_, row)| row.hash == hash && row.is_in(target.glibc)).filter_map(|(library, row)| {
            let version = row.version()?;
            // Where both have it, libc's is a stub and libpthread's is real.
            Some((SymbolVersion::parse(version)?.number?, library != "libc.so.6", library, version))
        });
        found.max().map(|(.., library, version)| (library, version))
    }

    /// The versions at which the C++ library has ever exported this name.
    pub fn cxx_versions(&self, name: NameHash) -> impl Iterator<Item = &'static str> {
        let rows = self.libraries.get("libstdc++.so.6").into_iter().flatten();
        rows.filter(move |row| row.hash == name).filter_map(Row::version)
    }

    pub(super) fn is_newer_than_all(&self, version: &str) -> bool {
        let Some(SymbolVersion { family, number: Some(number) }) = SymbolVersion::parse(version) else { return false };
        self.newest.get(family).is_some_and(|newest| number > *newest)
    }

    /// The library as the target has it.
    pub(super) fn image(&self, library: &str, target: &Target) -> Option<Image> {
        let release = if library.starts_with("libcrypt") { release_with_same_crypt(target) } else { target.glibc };
        let is_there = |row: &&Row| match target.vendor {
            // These mark features of the loader, which vendors backport.
            Vendor::Other if row.name.starts_with("GLIBC_ABI_") => target.provides(row.name),
            _ => row.is_in(release),
        };
        let rows = || self.libraries.get(library).into_iter().flatten().filter(is_there);
        // libmvec came between two of the sysroots that the tables are made from. Its versions tell when.
        rows().find(|row| matches!(row.what, What::Library) || library == "libmvec.so.1" && row.version().is_some())?;
        // glibc's own rows say which release has them. The others' go by the target's ceilings.
        let has = |version: &str| {
            let family = SymbolVersion::parse(version).map(|version| version.family);
            family.is_none_or(|family| family == "GLIBC" || target.ceiling(family).is_none())
                || target.provides(version)
        };
        let (mut indexes, mut versions, mut exports, mut needed) =
            (HashMap::new(), BTreeMap::new(), Vec::new(), Vec::new());
        let mut indirect_maths = Vec::new();
        let mut index_of = |name: &'static str| {
            *indexes.entry(name).or_insert_with(|| {
                let index = has(name).then_some(versions.len() as u16)?;
                versions.insert(index, VersionEntry { index, name: name.into(), needed_from: None, weak: false });
                Some(index)
            })
        };
        for row in rows() {
            match row.what {
                What::Needed => needed.push(row.name.to_owned()),
                What::Symbol { version, by_name_alone } => match version.map(&mut index_of) {
                    Some(None) => {}
                    index => exports.push(Export { name: row.hash, version: index.flatten(), by_name_alone }),
                },
                What::Indirect => indirect_maths.push(row.hash),
                What::Library | What::Static => {}
            }
        }
        Some(Image {
            soname: Some(library.into()),
            needed,
            versions,
            indirect_maths,
            ..Image::with(Exports::listed(exports))
        })
    }
}

/// Red Hat took libxcrypt with glibc 2.28, and the others with 2.31.
fn release_with_same_crypt(target: &Target) -> Version {
    match (target.vendor, target.glibc.minor()) {
        (Vendor::Other, 28..=30) => Version::new(2, 17),
        (Vendor::Other, 31..=33) => Version::new(2, 39),
        _ => target.glibc,
    }
}
