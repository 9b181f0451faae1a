//! What the libraries that every server has export, release by release of glibc.
//!
//! The data is `sysroots/symbols/ARCH.txt`, which `history_check` generates from the real libraries. It has a section
//! `[LIBRARY]` for each library. Each line there is a name and some words, and each word becomes one `Record`.
//! `ARCH-later.txt` has the same form, and adds the symbols of the releases of which no sysroot is pinned.

use std::collections::HashMap;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::image::{Export, Exports, Image, NameHash};
use crate::base::names::Arch;
use crate::base::version::Version;
use crate::catalog::{SymbolVersion, Target, Vendor};
use crate::elf::dynamic::{GLIBC_PRIVATE, VersionEntry};

/// The recorded libraries that come from other projects than glibc. A product may ship its own copy of these.
pub(super) const BESIDES_GLIBC: [&str; 5] =
    ["libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "libcrypt.so.1", "libcrypt.so.2"];

#[derive(Default)]
pub struct SymbolHistory {
    /// The records of each library, by its SONAME.
    libraries: HashMap<&'static str, Vec<Record>>,
    /// For each of glibc's names, the oldest release in which the linker finds it.
    linkable_since: HashMap<NameHash, Version>,
    /// For each of glibc's names, the oldest release in which the loader finds it.
    loadable_since: HashMap<NameHash, Version>,
    /// For each name of the C++ library, the versions at which the library has ever exported it.
    cxx_versions: HashMap<NameHash, Vec<&'static str>>,
    /// The newest recorded version of each family, such as `GLIBCXX`.
    newest: HashMap<&'static str, Version>,
    /// For each of glibc's names, the library and the position of each of its records. Only a retrofit needs this.
    places_in_glibc: OnceLock<HashMap<NameHash, Vec<(&'static str, usize)>>>,
}

/// One fact about one name, and the releases of glibc of which it is true.
struct Record {
    name: &'static str,
    hash: NameHash,
    fact: Fact,
    since: Version,
    /// The first release of which the fact is no longer true.
    until: Option<Version>,
}

enum Fact {
    /// The library exists. The name is its SONAME.
    Exists,
    /// The library needs another library of this name.
    Needs,
    /// The name is in `libc_nonshared.a`, so the linker finds it and the loader does not.
    Static,
    /// The name is an indirect function of libm.
    Indirect,
    /// The library exports the name. `by_name_alone` says whether it serves an import with no version.
    Symbol { version: Option<&'static str>, by_name_alone: bool },
}

impl Record {
    /// A word is `FACT`, then perhaps `>SINCE`, then perhaps `<UNTIL`.
    fn parse(name: &'static str, word: &'static str) -> Result<Self> {
        let (word, until) = match word.split_once('<') {
            Some((rest, until)) => (rest, Some(until.parse()?)),
            None => (word, None),
        };
        let (word, stated_since) = word.split_once('>').unwrap_or((word, "0"));
        let version = word.trim_start_matches('@');
        let fact = match word {
            "library" => Fact::Exists,
            "needed" => Fact::Needs,
            "indirect" => Fact::Indirect,
            "static" => Fact::Static,
            "-" => Fact::Symbol { version: None, by_name_alone: true },
            _ => Fact::Symbol { version: Some(version), by_name_alone: !word.starts_with('@') },
        };
        let mut since: Version = stated_since.parse()?;
        // A symbol at GLIBC_2.14 is in no release before 2.14, so the file need not say so.
        if let Some(release) = version.strip_prefix("GLIBC_").and_then(|number| number.parse().ok()) {
            since = since.max(release);
        }
        Ok(Self { name, hash: NameHash::of(name.as_bytes()), fact, since, until })
    }

    fn version(&self) -> Option<&'static str> {
        if let Fact::Symbol { version, .. } = self.fact { version } else { None }
    }

    fn is_true_of(&self, glibc: Version) -> bool {
        self.since <= glibc && self.until.is_none_or(|until| glibc < until)
    }
}

impl SymbolHistory {
    pub fn load(arch: Arch) -> Result<Self> {
        let texts = match arch {
            Arch::X86_64 => [
                include_str!("../../../sysroots/symbols/x86_64.txt"),
                include_str!("../../../sysroots/symbols/x86_64-later.txt"),
            ],
            Arch::Aarch64 => [
                include_str!("../../../sysroots/symbols/aarch64.txt"),
                include_str!("../../../sysroots/symbols/aarch64-later.txt"),
            ],
        };
        let mut history = Self::default();
        // The text before a file's first section is a comment.
        for section in texts.into_iter().flat_map(|text| text.split("\n[").skip(1)) {
            let (library, lines) = section.split_once("]\n").context("the built-in symbol table is invalid")?;
            let records = parse_records(lines)?;
            for record in &records {
                history.note_version(record);
                if !BESIDES_GLIBC.contains(&library) {
                    history.note_glibc_name(record);
                } else if library == "libstdc++.so.6" {
                    history.cxx_versions.entry(record.hash).or_default().extend(record.version());
                }
            }
            history.libraries.entry(library).or_default().extend(records);
        }
        Ok(history)
    }

    fn note_version(&mut self, record: &Record) {
        // For each version that a library defines, it exports a symbol with the version's own name.
        if record.version() == Some(record.name)
            && let Some(SymbolVersion { family, number: Some(number) }) = SymbolVersion::parse(record.name)
        {
            let newest = self.newest.entry(family).or_insert(number);
            *newest = number.max(*newest);
        }
    }

    fn note_glibc_name(&mut self, record: &Record) {
        let keep_oldest = |releases: &mut HashMap<NameHash, Version>| {
            let oldest = releases.entry(record.hash).or_insert(record.since);
            *oldest = record.since.min(*oldest);
        };
        match record.fact {
            Fact::Static => keep_oldest(&mut self.linkable_since),
            Fact::Symbol { version, .. } if version != Some(GLIBC_PRIVATE) => {
                keep_oldest(&mut self.linkable_since);
                keep_oldest(&mut self.loadable_since);
            }
            _ => {}
        }
    }

    pub fn is_part_of_glibc(&self, library: &str) -> bool {
        self.libraries.contains_key(library) && !BESIDES_GLIBC.contains(&library)
    }

    /// The oldest glibc in which the linker finds this name.
    pub fn linkable_since(&self, name: NameHash) -> Option<Version> {
        self.linkable_since.get(&name).copied()
    }

    /// The oldest glibc in which the loader finds this name.
    pub fn loadable_since(&self, name: NameHash) -> Option<Version> {
        self.loadable_since.get(&name).copied()
    }

    /// The oldest glibc that has this name at this version in this library.
    pub fn versioned_since(&self, library: &str, name: NameHash, version: &str) -> Option<Version> {
        let at_version = self.records_named(library, name).filter(|record| record.version() == Some(version));
        at_version.map(|record| record.since).min()
    }

    /// The library of the target's glibc that has the newest version of this name, and that version.
    pub fn newest_in_glibc(&self, name: &str, target: &Target) -> Option<(&'static str, &'static str)> {
        self.definitions_in_glibc(name, target).pop()
    }

    /// The library of the target's glibc that has this name at this version, and that version.
    pub fn same_in_glibc(&self, name: &str, version: &str, target: &Target) -> Option<(&'static str, &'static str)> {
        self.definitions_in_glibc(name, target).into_iter().rfind(|(_, own_version)| *own_version == version)
    }

    /// The library and the version of each definition of a name in the target's glibc, with the best choice last.
    fn definitions_in_glibc(&self, name: &str, target: &Target) -> Vec<(&'static str, &'static str)> {
        let places = self.places_in_glibc.get_or_init(|| self.index_glibc()).get(&NameHash::of(name.as_bytes()));
        let mut candidates = Vec::new();
        for &(library, position) in places.into_iter().flatten() {
            let record = &self.libraries[library][position];
            if record.is_true_of(target.glibc)
                && let Some(version) = record.version()
                && let Some(SymbolVersion { number: Some(number), .. }) = SymbolVersion::parse(version)
            {
                // Where libc and libpthread both have a name, libc's function is an empty stub.
                let wins_a_tie = library != "libc.so.6";
                candidates.push((number, wins_a_tie, library, version));
            }
        }
        candidates.sort();
        candidates.into_iter().map(|(_, _, library, version)| (library, version)).collect()
    }

    fn index_glibc(&self) -> HashMap<NameHash, Vec<(&'static str, usize)>> {
        let mut places: HashMap<_, Vec<_>> = HashMap::new();
        for (&library, records) in self.libraries.iter().filter(|(library, _)| self.is_part_of_glibc(library)) {
            for (position, record) in records.iter().enumerate() {
                places.entry(record.hash).or_default().push((library, position));
            }
        }
        places
    }

    /// The versions at which the C++ library has ever exported this name.
    pub fn cxx_versions(&self, name: NameHash) -> &[&'static str] {
        self.cxx_versions.get(&name).map_or(&[], Vec::as_slice)
    }

    /// Whether a version is newer than every recorded version of its family.
    pub(super) fn is_newer_than_all(&self, version: &str) -> bool {
        let Some(SymbolVersion { family, number: Some(number) }) = SymbolVersion::parse(version) else { return false };
        self.newest.get(family).is_some_and(|newest| number > *newest)
    }

    fn records_named(&self, library: &str, name: NameHash) -> impl Iterator<Item = &Record> {
        let records = self.libraries.get(library).map_or(&[][..], Vec::as_slice);
        records.iter().filter(move |record| record.hash == name)
    }

    /// The library as the target has it. `None` if the target has no such library.
    pub(super) fn image(&self, library: &str, target: &Target) -> Option<Image> {
        let records = self.records_for(library, target)?;
        let mut image = Image { soname: Some(library.into()), ..Image::default() };
        let mut exports = Vec::new();
        // For each version that has come up, its index in the image, or `None` if the target lacks the version.
        let mut indexes = HashMap::new();
        for record in records {
            match record.fact {
                Fact::Needs => image.needed.push(record.name.to_owned()),
                Fact::Indirect => image.indirect_maths.push(record.hash),
                Fact::Symbol { version: None, by_name_alone } => {
                    exports.push(Export { name: record.hash, version: None, by_name_alone });
                }
                Fact::Symbol { version: Some(version), by_name_alone } => {
                    let index = *indexes.entry(version).or_insert_with(|| define_version(&mut image, version, target));
                    if index.is_some() {
                        exports.push(Export { name: record.hash, version: index, by_name_alone });
                    }
                }
                Fact::Exists | Fact::Static => {}
            }
        }
        image.exports = Exports::listed(exports);
        Some(image)
    }

    /// The records of a library that are true of the target's glibc. `None` if the library does not exist there.
    fn records_for(&self, library: &str, target: &Target) -> Option<Vec<&Record>> {
        let release = if library.starts_with("libcrypt") { release_with_same_crypt(target) } else { target.glibc };
        let is_true = |record: &&Record| {
            // These versions mark features of the loader, which vendors backport, so the release does not tell.
            if target.vendor == Vendor::Other && record.name.starts_with("GLIBC_ABI_") {
                return target.provides(record.name);
            }
            record.is_true_of(release)
        };
        let records: Vec<_> = self.libraries.get(library)?.iter().filter(is_true).collect();
        let is_recorded = records.iter().any(|record| matches!(record.fact, Fact::Exists));
        // libmvec came between two of the sysroots that the history is made from. Its symbols' versions tell when.
        let is_early_libmvec = library == "libmvec.so.1" && records.iter().any(|record| record.version().is_some());
        (is_recorded || is_early_libmvec).then_some(records)
    }
}

fn parse_records(lines: &'static str) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for line in lines.lines() {
        let Some((name, words)) = line.split_once(' ') else { continue };
        for word in words.split(' ') {
            records.push(Record::parse(name, word)?);
        }
    }
    Ok(records)
}

/// Adds a version to an image and returns its index, unless the target lacks the version.
fn define_version(image: &mut Image, name: &str, target: &Target) -> Option<u16> {
    // The records say which release has each of glibc's versions. For other libraries the target states a ceiling.
    let has_ceiling = SymbolVersion::parse(name)
        .is_some_and(|version| version.family != "GLIBC" && target.ceiling(version.family).is_some());
    if has_ceiling && !target.provides(name) {
        return None;
    }
    let index = image.versions.len() as u16;
    image.versions.insert(index, VersionEntry { index, name: name.into(), needed_from: None, weak: false });
    Some(index)
}

/// The recorded release whose libcrypt is like the target's. Red Hat changed to libxcrypt with glibc 2.28, and
/// other vendors with glibc 2.31.
fn release_with_same_crypt(target: &Target) -> Version {
    match (target.vendor, target.glibc.minor()) {
        (Vendor::Other, 28..=30) => Version::new(2, 17),
        (Vendor::Other, 31..=33) => Version::new(2, 39),
        _ => target.glibc,
    }
}
