//! Generates `sysroots/symbols/` from the real libraries, and checks that it is current.
//! `docs/maintaining.md` has the command.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use super::history::BESIDES_GLIBC;
use super::image::{binds_by_name_alone, indirect_maths};
use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::catalog::{Catalog, Tools};
use crate::elf::dynamic::Loadable;
use crate::elf::relocatable::Object;
use crate::elf::static_library;
use crate::fetch::Role;
use crate::fetch::archive::{self, Content};
use crate::fetch::store::Store;

const HEADING: &str = "\
# Generated from the real libraries; docs/maintaining.md has the command. Do not edit.
# Under each [LIBRARY], NAME WORD... gives a symbol's versions. `-` is no version, and one that starts
# with @ serves only imports that name it. `static` is in libc_nonshared.a, `library` says that the
# library exists, and `needed` that it loads another. `indirect` marks an IFUNC of libm. After `>` comes
# the first glibc that has it, where its version does not tell, and after `<` the first that does not.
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
type Releases = BTreeMap<Version, BTreeSet<Fact>>;

#[test]
#[ignore = "downloads every sysroot"]
fn tables_match_the_real_libraries() -> Result<()> {
    let catalog = Catalog::load(&[])?;
    for (arch, tools) in &catalog.tools {
        let table = format_table(&releases(&catalog, *arch, tools)?)?;
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("sysroots/symbols/{arch}.txt"));
        if std::env::var_os("UPDATE_SYMBOL_TABLES").is_some() {
            fs_err::write(&path, &table)?;
        }
        assert!(
            fs_err::read_to_string(&path)? == table,
            "{} is stale: run this test with UPDATE_SYMBOL_TABLES=1",
            path.display()
        );
    }
    Ok(())
}

fn releases(catalog: &Catalog, arch: Arch, tools: &Tools) -> Result<Releases> {
    let of_targets =
        catalog.targets.iter().filter_map(|target| Some((target.glibc, &target.arch.get(&arch)?.sysroot[0])));
    let mut releases = Releases::new();
    for (glibc, name) in of_targets.chain([(NEWEST_GLIBC, &tools.newest_sysroot)]) {
        releases.insert(glibc, read_archive(catalog, name)?);
    }
    // The systems just after el9 differ from it in their libcrypt.
    releases.insert("2.34.1".parse()?, releases[&EL9].clone());
    let mut others = BTreeSet::new();
    for name in &tools.newest_libraries {
        others.extend(read_archive(catalog, name)?);
    }
    let (xcrypt, others): (Vec<_>, Vec<_>) = others.into_iter().partition(|(library, ..)| library == "libcrypt.so.2");
    let old_crypt: Vec<_> = releases[&Version::new(2, 17)]
        .iter()
        .filter(|fact| fact.0 == "libcrypt.so.1" && fact.2 != "needed")
        .cloned()
        .collect();
    for (glibc, facts) in &mut releases {
        facts.extend(others.clone());
        // libxcrypt took over from glibc. el8 has its release 4.1, and el9 installs only the new SONAME.
        if *glibc == EL9 {
            facts.extend(xcrypt.clone());
        } else if *glibc >= EL8 {
            let in_release =
                xcrypt.iter().filter(|(.., word)| word != "library" && (*glibc > EL8 || !word.contains("XCRYPT_4")));
            facts.extend(in_release.map(|(_, name, word)| ("libcrypt.so.1".into(), name.clone(), word.clone())));
            facts.extend(old_crypt.clone());
        }
    }
    Ok(releases)
}

fn is_in_history(soname: &str) -> bool {
    let is_named = |name: &&str| soname.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', '-']));
    BESIDES_GLIBC.contains(&soname) || GLIBC_LIBRARIES.iter().any(is_named)
}

fn read_archive(catalog: &Catalog, name: &Name) -> Result<BTreeSet<Fact>> {
    let file = Store::for_tests()?.archives(&[catalog.archive(name, Role::SYSROOT)?])?.remove(0);
    let mut facts = BTreeSet::new();
    let mut note = |library: &str, name: &[u8], word: &str| {
        facts.insert((library.into(), String::from_utf8_lossy(name).into(), word.into()));
    };
    archive::read(&file, name, &mut |path, content| {
        let is_nonshared = matches!(path.file_name(), "libc_nonshared.a" | "libpthread_nonshared.a");
        let is_wanted =
            matches!(path.folder().rsplit('/').next(), Some("lib" | "lib64")) && (is_nonshared || path.contains(".so"));
        let (Content::File { data, .. }, true) = (content, is_wanted) else { return Ok(()) };
        let mut bytes = Vec::new();
        data.read_to_end(&mut bytes)?;
        if is_nonshared {
            for member in static_library::members(&mut bytes.as_slice())? {
                for symbol in
                    Object::read(&mut member.bytes.as_slice())?.symbols().flatten().filter(|symbol| symbol.defined)
                {
                    note("libc.so.6", symbol.name, "static");
                }
            }
        }
        let Ok(library) = Loadable::read(&mut bytes.as_slice()) else { return Ok(()) };
        let Some(soname) = library.soname.as_ref().filter(|soname| is_in_history(soname)) else { return Ok(()) };
        note(soname, soname.as_bytes(), "library");
        // The channel's builds of the other libraries may load more than a server's do.
        let is_extra = |needed: &str| soname == "libstdc++.so.6" && ["libdl.so.2", "librt.so.1"].contains(&needed);
        let is_on_server = |needed: &&String| is_in_history(needed) && !is_extra(needed);
        library.needed.iter().filter(is_on_server).for_each(|needed| note(soname, needed.as_bytes(), "needed"));
        indirect_maths(&library).into_iter().for_each(|name| note(soname, name, "indirect"));
        for symbol in library.symbols().flatten().filter(|symbol| !symbol.is_import()) {
            // An old system's C++ library has as its default what a new one hides.
            let mark = if binds_by_name_alone(&symbol) || BESIDES_GLIBC.contains(&&**soname) { "" } else { "@" };
            note(soname, symbol.name, &format!("{mark}{}", symbol.version.map_or("-", |version| &version.name)));
        }
        Ok(())
    })?;
    Ok(facts)
}

fn format_table(releases: &Releases) -> Result<String> {
    let (mut text, mut last) = (HEADING.to_owned(), ("", ""));
    let releases: Vec<_> = releases.iter().collect();
    for fact @ (library, name, word) in releases.iter().flat_map(|(_, facts)| *facts).collect::<BTreeSet<_>>() {
        if last.0 != library {
            write!(text, "\n\n[{library}]")?;
        }
        if last != (library, name) {
            write!(text, "\n{name}")?;
        }
        last = (library, name);
        let own_release =
            word.trim_start_matches('@').strip_prefix("GLIBC_").and_then(|number| number.parse::<Version>().ok());
        for (index, (glibc, facts)) in releases.iter().enumerate() {
            let before = index.checked_sub(1).map(|index| releases[index]);
            match (before.is_some_and(|(_, facts)| facts.contains(fact)), facts.contains(fact)) {
                // A backport, which shows before its version, does not count: not every such system has it.
                (false, true) if before.is_none_or(|(before, _)| own_release > Some(*before)) => {
                    write!(text, " {word}")?
                }
                (false, true) => write!(text, " {word}>{glibc}")?,
                (true, false) => write!(text, "<{glibc}")?,
                _ => {}
            }
        }
    }
    Ok(text.replacen("\n\n", "\n", 1) + "\n")
}
