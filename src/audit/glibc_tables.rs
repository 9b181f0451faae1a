//! Generates `sysroots/symbols/` from the real sysroots, and checks that it is current.
//! `docs/maintaining.md` has the command.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::Path;

use anyhow::Result;

use super::glibc::NEWEST;
use crate::archive::{self, Content};
use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::catalog::Catalog;
use crate::elf::dynamic::Loadable;
use crate::elf::relocatable::Object;
use crate::elf::static_library;
use crate::spec::{Role, SymbolVersion};
use crate::store::Store;

const HEADING: &str = "\
# Generated from the sysroots' own libraries; docs/maintaining.md has the command. Do not edit.
# NAME VERSION... lists a symbol's versions. After `>` comes the oldest sysroot that has it, where
# the version alone does not tell. `static` is in libc_nonshared.a, and `library` marks a soname.
";
const LIBRARIES: [&str; 12] = [
    "ld-linux",
    "libBrokenLocale",
    "libanl",
    "libc",
    "libdl",
    "libm",
    "libmvec",
    "libnsl",
    "libpthread",
    "libresolv",
    "librt",
    "libutil",
];

/// For each name: each version or marker, with the oldest sysroot that has it.
type SymbolHistory = BTreeMap<String, BTreeMap<String, Version>>;

#[test]
#[ignore = "downloads every sysroot"]
fn tables_match_the_sysroots() -> Result<()> {
    let catalog = Catalog::load(&[])?;
    let store = Store::for_tests()?;
    for (arch, tools) in &catalog.tools {
        let of_targets =
            catalog.targets.iter().filter_map(|target| Some((target.glibc, &target.arch.get(arch)?.sysroot[0])));
        let sysroots: BTreeMap<Version, &Name> = of_targets.chain([(NEWEST, &tools.newest_sysroot)]).collect();
        let mut table = SymbolHistory::new();
        for (glibc, name) in &sysroots {
            let file = store.archives(&[catalog.archive(name, Role::SYSROOT)?])?.remove(0);
            read_sysroot(&file, name, *glibc, &mut table)?;
        }
        check_or_update(*arch, &format_table(&table, &sysroots.into_keys().collect::<Vec<_>>())?)?;
    }
    Ok(())
}

fn read_sysroot(file: &std::fs::File, name: &str, glibc: Version, table: &mut SymbolHistory) -> Result<()> {
    let mut note = |name: &[u8], word: &str| {
        table.entry(String::from_utf8_lossy(name).into()).or_default().entry(word.into()).or_insert(glibc);
    };
    archive::read(file, name, &mut |path, content| {
        let Content::File { data, .. } = content else { return Ok(()) };
        let is_nonshared = matches!(path.file_name(), "libc_nonshared.a" | "libpthread_nonshared.a");
        if !path.folder().ends_with("lib64") && !path.folder().ends_with("/lib")
            || !is_nonshared && !path.contains(".so")
        {
            return Ok(());
        }
        let mut bytes = Vec::new();
        data.read_to_end(&mut bytes)?;
        if is_nonshared {
            for member in static_library::members(&mut bytes.as_slice())? {
                let object = Object::read(&mut member.bytes.as_slice())?;
                object
                    .symbols()
                    .flatten()
                    .filter(|symbol| symbol.defined)
                    .for_each(|symbol| note(symbol.name, "static"));
            }
        }
        let Ok(library) = Loadable::read(&mut bytes.as_slice()) else { return Ok(()) };
        let is_glibc = |soname: &&String| {
            LIBRARIES.iter().any(|name| soname.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', '-'])))
        };
        let Some(soname) = library.soname.as_ref().filter(is_glibc) else { return Ok(()) };
        note(soname.as_bytes(), "library");
        for symbol in library.symbols().flatten().filter(|symbol| !symbol.is_import()) {
            let version = symbol.version.filter(|version| version.name.as_bytes() != symbol.name);
            if let Some(number) = version.and_then(|version| SymbolVersion::parse(&version.name)?.number) {
                note(symbol.name, &number.to_string());
            }
        }
        Ok(())
    })
}

fn format_table(table: &SymbolHistory, sysroots: &[Version]) -> Result<String> {
    let mut text = HEADING.to_owned();
    for (name, words) in table {
        text += name;
        for (word, first_seen) in words {
            let expected =
                word.parse::<Version>().ok().and_then(|version| sysroots.iter().find(|glibc| **glibc >= version));
            // A backport, which shows before its version, does not count: not every such system has it.
            if expected.is_some_and(|expected| expected >= first_seen) {
                write!(text, " {word}")?;
            } else {
                write!(text, " {word}>{first_seen}")?;
            }
        }
        text += "\n";
    }
    Ok(text)
}

fn check_or_update(arch: Arch, table: &str) -> Result<()> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("sysroots/symbols/{arch}.txt"));
    if std::env::var_os("UPDATE_SYMBOL_TABLES").is_some() {
        fs_err::write(&path, table)?;
    }
    assert!(
        fs_err::read_to_string(&path)? == table,
        "{} is stale: run this test with UPDATE_SYMBOL_TABLES=1",
        path.display()
    );
    Ok(())
}
