//! Every symbol of glibc, libgcc and libcrypt is either covered or refused with a reason. A library that imports them
//! all is linked against stubs, which are made from the tables of the real libraries.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::with_fixtures;
use crate::support::{Place, Run, matrix, project};

/// For each library, the names at each symbol version.
type Symbols = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

fn all_symbols(arch: &str) -> Symbols {
    let mut symbols = Symbols::new();
    for table in [format!("{arch}.txt"), format!("{arch}-later.txt")] {
        let text = std::fs::read_to_string(project("sysroots/symbols").join(table)).unwrap();
        for section in text.split("\n[").skip(1) {
            let (library, lines) = section.split_once("]\n").unwrap();
            for (name, words) in lines.lines().filter_map(|line| line.split_once(' ')) {
                let versions =
                    words.split(' ').map(|word| word.trim_start_matches('@').split(['<', '>']).next().unwrap());
                for version in versions.filter(|version| !numbers(version).is_empty() && *version != name) {
                    let names = symbols.entry(library.into()).or_default().entry(version.into()).or_default();
                    names.insert(name.into());
                }
            }
        }
    }
    symbols.retain(|library, _| !library.starts_with("libstdc++") && !library.starts_with("libz"));
    symbols
}

/// The numbers of a version such as `GLIBC_2.14`.
fn numbers(version: &str) -> Vec<u32> {
    version.split(['_', '.']).filter_map(|part| part.parse().ok()).collect()
}

/// Writes `stubs/LIBRARY` for each library. A name's newest version is its default, and every symbol is a function.
pub fn write_stubs(place: &Place, toolchain: &str, arch: &str) {
    for (library, versions) in all_symbols(arch) {
        let mut newest_first: Vec<_> = versions.iter().collect();
        newest_first.sort_by_key(|(version, _)| std::cmp::Reverse(numbers(version)));
        let (mut code, mut script, mut seen) = (String::new(), String::new(), BTreeSet::new());
        for (position, (version, names)) in newest_first.into_iter().enumerate() {
            writeln!(script, "{version} {{}};").unwrap();
            for name in names {
                let (own, at) = (format!("stub{position}_{name}"), if seen.insert(name) { "@@" } else { "@" });
                writeln!(
                    code,
                    ".globl {own}; .type {own}, %function; {own}: ret; .symver {own}, {name}{at}{version}, remove"
                )
                .unwrap();
            }
        }
        place.write("stubs/code.s", code);
        place.write("stubs/script", script);
        let link = format!("-shared -nostdlib -Wl,-soname,{library},--version-script,stubs/script");
        place.command(&format!("{toolchain}/bin/cc {link} stubs/code.s -o stubs/{library}")).ok();
    }
}

/// Links `all/LIBRARY-user.so` for each library. It imports each symbol that is newer than el6, but for those refused.
fn write_users(place: &Place, toolchain: &str, symbols: &Symbols, refused: &BTreeSet<String>) {
    for (library, versions) in symbols {
        let mut code = String::from(".data\n");
        let is_new = |version: &String| match version.split('_').next() {
            Some("GLIBC") => numbers(version) > vec![2, 12],
            Some("GCC") => numbers(version) > vec![4, 3, 0],
            _ => true,
        };
        for (position, (version, names)) in versions.iter().filter(|(version, _)| is_new(version)).enumerate() {
            for name in names.iter().filter(|name| !refused.contains(&format!("{name}@{version}"))) {
                writeln!(code, ".symver use{position}_{name}, {name}@{version}; .quad use{position}_{name}").unwrap();
            }
        }
        place.write("all/code.s", code);
        place
            .command(&format!(
                "{toolchain}/bin/cc -shared -nostdlib all/code.s stubs/{library} -o all/user-of-{library}"
            ))
            .ok();
    }
}

fn check(arch: &str, target: &str) {
    let place = with_fixtures(&[]);
    place.forge(&format!("make {target} --arch {arch} --out old")).ok();
    let symbols = all_symbols(arch);
    write_stubs(&place, "old", arch);
    write_users(&place, "old", &symbols, &BTreeSet::new());
    let repair = "sysroot-forge repair --toolchain old --retrofit all/user-of-* --out out";
    let warnings = place.shell(repair).exits(1).err;
    let refusals: Vec<_> = warnings.lines().filter(|line| line.contains("cannot be retrofitted")).collect();
    let without_reason: Vec<_> = refusals.iter().filter(|line| line.contains("that this release knows")).collect();
    assert!(without_reason.is_empty(), "{target} on {arch}: {without_reason:#?}");

    // A wide pattern among the refusals must not hide a cover that has stopped working.
    let symbol_in = |line: &&str| line.trim_start_matches("warning: ").split(',').next().unwrap().to_owned();
    let refused: BTreeSet<_> = refusals.iter().map(symbol_in).collect();
    let is_ordinary = |symbol: &&String| !["f128", "_ZGVn", "_ZGVs"].iter().any(|part| symbol.contains(part));
    assert!(refused.iter().filter(is_ordinary).count() < 20 && !refused.contains("sinf128@GLIBC_2.26"), "{refused:#?}");

    // The target's own loader binds all the rest.
    write_users(&place, "old", &symbols, &refused);
    place.shell(repair).ok();
    let load_each = "#include <dlfcn.h>\n#include <stdio.h>\n\
                     int main(int n, char **files) { while (--n) if (!dlopen(files[n], RTLD_NOW)) return puts(dlerror()); }";
    place.write("load.c", load_each);
    // A real el8 has libcrypt.so.1, but the channel has no build of it for aarch64 that `run` could add.
    if (arch, target) == ("aarch64", "el8") {
        place.command("rm out/user-of-libcrypt.so.1").ok();
    }
    place.shell("old/bin/cc load.c -ldl -o load; sysroot-forge run --toolchain old ./load out/user-of-*").ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn every_newer_symbol_is_covered_or_refused_with_its_reason_on_x86_64() {
    for target in matrix(["el6", "el7", "el8", "el9"]) {
        check("x86_64", target);
    }
}

#[test]
#[ignore = "needs qemu-aarch64 and user namespaces"]
fn every_newer_symbol_is_covered_or_refused_with_its_reason_on_aarch64() {
    for target in matrix(["el7", "el8", "el9"]) {
        check("aarch64", target);
    }
}
