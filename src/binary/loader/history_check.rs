//! Generates `sysroots/symbols/` from the real libraries, and checks that it is current.
//! It gathers the facts of each release of glibc, and writes down for each fact the releases of which it is true.
//! `docs/maintainers/maintaining.md` has the command.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::history::BESIDES_GLIBC;
use super::image::{binds_by_name_alone, indirect_maths};
use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::catalog::{Catalog, Tools};
use crate::elf::dynamic::Loadable;
use crate::elf::relocatable::Object;
use crate::elf::{architecture, static_library};
use crate::fetch::Role;
use crate::fetch::archive::{self, Content};
use crate::fetch::store::Store;

const HEADING: &str = "\
# Generated from the real libraries; docs/maintainers/maintaining.md has the command. Do not edit.
# Under each [LIBRARY], NAME WORD... gives a symbol's versions. `-` is no version, and one that starts
# with @ serves only imports that name it. `static` is in libc_nonshared.a, `library` says that the
# library exists, and `needed` that it loads another. `indirect` marks an IFUNC of libm. After `>` comes
# the first glibc that has it, where its version does not tell, and after `<` the first that does not.
";
const LATER_HEADING: &str = "\
# The symbols that glibc has added since the newest pinned sysroot, in the form of the table beside this one.
# Generated from the real libraries; docs/maintainers/maintaining.md has the command. Do not edit.
";
const GLIBC_LIBRARIES: [&str; 11] = [
    "ld-linux",
    "libBrokenLocale",
    "libanl",
    "libc",
    "libdl",
    "libm",
    "libmvec",
    "libpthread",
    "libresolv",
    "librt",
    "libutil",
];
const NEWEST_GLIBC: Version = Version::new(2, 39);
const EL8: Version = Version::new(2, 28);
const EL9: Version = Version::new(2, 34);

/// A library, a name and a word of the table.
type Fact = (String, String, String);
/// The facts of each release of glibc, together with those of the other libraries that such a server has.
type Releases = BTreeMap<Version, BTreeSet<Fact>>;

#[test]
#[ignore = "downloads every sysroot"]
fn tables_match_the_real_libraries() -> Result<()> {
    let catalog = Catalog::load(&[])?;
    for (arch, tools) in &catalog.tools {
        let table = format_table(HEADING, &releases(&catalog, *arch, tools)?)?;
        check_table(&format!("{arch}.txt"), &table)?;
    }
    Ok(())
}

#[test]
#[ignore = "needs LATEST_GLIBC: a folder into which the newest glibc is unpacked, for both architectures"]
fn by_hand_the_later_symbols_are_those_of_the_latest_glibc() -> Result<()> {
    let folder = std::env::var_os("LATEST_GLIBC").context("set LATEST_GLIBC")?;
    for arch in [Arch::X86_64, Arch::Aarch64] {
        let mut facts = BTreeSet::new();
        for entry in walkdir::WalkDir::new(&folder) {
            let entry = entry?;
            if !entry.file_type().is_file() || !is_in_history(&entry.file_name().to_string_lossy()) {
                continue;
            }
            let bytes = fs_err::read(entry.path())?;
            if architecture(&bytes) == Some(arch) {
                facts.extend(facts_of_library(&Loadable::read(&mut bytes.as_slice())?));
            }
        }
        facts.retain(|(_, _, word)| release_in(word) > Some(NEWEST_GLIBC));
        let table = format_table(LATER_HEADING, &Releases::from([(NEWEST_GLIBC, facts)]))?;
        check_table(&format!("{arch}-later.txt"), &table)?;
    }
    Ok(())
}

fn check_table(file_name: &str, table: &str) -> Result<()> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("sysroots/symbols").join(file_name);
    if std::env::var_os("UPDATE_SYMBOL_TABLES").is_some() {
        fs_err::write(&path, table)?;
    }
    assert!(fs_err::read_to_string(&path)? == table, "{file_name} is stale: run this test with UPDATE_SYMBOL_TABLES=1");
    Ok(())
}

/// The release of glibc that a word's symbol version names.
fn release_in(word: &str) -> Option<Version> {
    word.trim_start_matches('@').strip_prefix("GLIBC_")?.parse().ok()
}

fn releases(catalog: &Catalog, arch: Arch, tools: &Tools) -> Result<Releases> {
    let mut releases = Releases::new();
    for target in &catalog.targets {
        if let Some(archives) = target.arch.get(&arch) {
            releases.insert(target.glibc, read_archive(catalog, &archives.sysroot[0])?);
        }
    }
    releases.insert(NEWEST_GLIBC, read_archive(catalog, &tools.newest_sysroot)?);
    // The systems just after el9 differ from el9 in their libcrypt, so they count as a release of their own.
    releases.insert("2.34.1".parse()?, releases[&EL9].clone());

    let mut besides_glibc = BTreeSet::new();
    for name in &tools.newest_libraries {
        besides_glibc.extend(read_archive(catalog, name)?);
    }
    let (xcrypt, others): (Vec<_>, Vec<_>) =
        besides_glibc.into_iter().partition(|(library, ..)| library == "libcrypt.so.2");
    let mut glibcs_crypt = releases[&Version::new(2, 17)].clone();
    glibcs_crypt.retain(|(library, _, word)| library == "libcrypt.so.1" && word != "needed");
    for (glibc, facts) in &mut releases {
        facts.extend(others.clone());
        // From el8 on, libxcrypt takes the place of glibc's libcrypt. el9 installs it only under its new SONAME.
        if *glibc == EL9 {
            facts.extend(xcrypt.clone());
        } else if *glibc >= EL8 {
            facts.extend(xcrypt_under_old_soname(&xcrypt, *glibc));
            facts.extend(glibcs_crypt.clone());
        }
    }
    Ok(releases)
}

fn xcrypt_under_old_soname(xcrypt: &[Fact], glibc: Version) -> Vec<Fact> {
    let mut facts = Vec::new();
    for (_, name, word) in xcrypt {
        // el8 has libxcrypt 4.1, which is older than all of the versions XCRYPT_4.
        let is_too_new = glibc == EL8 && word.contains("XCRYPT_4");
        if word != "library" && !is_too_new {
            facts.push(("libcrypt.so.1".into(), name.clone(), word.clone()));
        }
    }
    facts
}

fn is_in_history(soname: &str) -> bool {
    let is_named = |name: &&str| soname.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', '-']));
    BESIDES_GLIBC.contains(&soname) || GLIBC_LIBRARIES.iter().any(is_named)
}

fn read_archive(catalog: &Catalog, name: &Name) -> Result<BTreeSet<Fact>> {
    let file = Store::for_tests()?.archives(&[catalog.archive(name, Role::SYSROOT)?])?.remove(0);
    let mut facts = BTreeSet::new();
    archive::read(&file, name, &mut |path, content| {
        let Content::File { data, .. } = content else { return Ok(()) };
        let is_in_library_dir = matches!(path.folder().rsplit('/').next(), Some("lib" | "lib64"));
        let is_nonshared = matches!(path.file_name(), "libc_nonshared.a" | "libpthread_nonshared.a");
        if !is_in_library_dir || !(is_nonshared || path.contains(".so")) {
            return Ok(());
        }
        let mut bytes = Vec::new();
        data.read_to_end(&mut bytes)?;
        if is_nonshared {
            facts.extend(facts_of_static_part(&bytes)?);
        } else if let Ok(library) = Loadable::read(&mut bytes.as_slice()) {
            facts.extend(facts_of_library(&library));
        }
        Ok(())
    })?;
    Ok(facts)
}

fn fact(library: &str, name: &[u8], word: &str) -> Fact {
    (library.into(), String::from_utf8_lossy(name).into(), word.into())
}

/// The names in a static library that the linker adds to every use of libc.
fn facts_of_static_part(mut bytes: &[u8]) -> Result<Vec<Fact>> {
    let mut facts = Vec::new();
    for member in static_library::members(&mut bytes)? {
        let object = Object::read(&mut member.bytes.as_slice())?;
        for symbol in object.symbols().flatten().filter(|symbol| symbol.defined) {
            facts.push(fact("libc.so.6", symbol.name, "static"));
        }
    }
    Ok(facts)
}

fn facts_of_library(library: &Loadable) -> Vec<Fact> {
    let Some(soname) = library.soname.as_deref().filter(|soname| is_in_history(soname)) else { return Vec::new() };
    let mut facts = vec![fact(soname, soname.as_bytes(), "library")];
    for needed in &library.needed {
        // The channel's build of the C++ library loads more than a server's build does.
        let is_only_channels = soname == "libstdc++.so.6" && (needed == "libdl.so.2" || needed == "librt.so.1");
        if is_in_history(needed) && !is_only_channels {
            facts.push(fact(soname, needed.as_bytes(), "needed"));
        }
    }
    for name in indirect_maths(library) {
        facts.push(fact(soname, name, "indirect"));
    }
    for symbol in library.symbols().flatten().filter(|symbol| !symbol.is_import()) {
        // Of the other libraries only the newest build is read. What that build hides was an old build's default.
        let mark = if binds_by_name_alone(&symbol) || BESIDES_GLIBC.contains(&soname) { "" } else { "@" };
        let version = symbol.version.map_or("-", |version| &version.name);
        facts.push(fact(soname, symbol.name, &format!("{mark}{version}")));
    }
    facts
}

fn format_table(heading: &str, releases: &Releases) -> Result<String> {
    let all_facts: BTreeSet<_> = releases.values().flatten().collect();
    let mut text = heading.to_owned();
    let mut previous = ("", "");
    for fact @ (library, name, _) in all_facts {
        if previous.0 != library {
            write!(text, "\n\n[{library}]")?;
        }
        if previous != (library, name) {
            write!(text, "\n{name}")?;
        }
        previous = (library, name);
        write_word(&mut text, fact, releases)?;
    }
    // Only one empty line goes between the heading and the first section.
    Ok(text.replacen("\n\n", "\n", 1) + "\n")
}

/// Writes a fact's word once for each run of releases of which the fact is true.
fn write_word(text: &mut String, fact: &Fact, releases: &Releases) -> Result<()> {
    let (_, _, word) = fact;
    let release_in_word = release_in(word);
    let mut previous_release = None;
    let mut was_true = false;
    for (glibc, facts) in releases {
        let is_true = facts.contains(fact);
        if is_true && !was_true {
            write!(text, " {word}")?;
            // If the word's own version tells when the fact came, that release counts. So a backport, which shows
            // before its version and which not every system with that glibc has, is left out.
            let is_told = previous_release.is_none() || release_in_word > previous_release;
            if !is_told {
                write!(text, ">{glibc}")?;
            }
        } else if was_true && !is_true {
            write!(text, "<{glibc}")?;
        }
        previous_release = Some(*glibc);
        was_true = is_true;
    }
    Ok(())
}
