//! Debug info stays sound through every compiler, linker and sanitizer.

use crate::runtime::every_pair;
use crate::support::{Place, Run, check_each, project};

/// Padding to a multiple of 8 bytes cannot go unnoticed in all of these.
const NAMES: [&str; 3] = ["a", "ab", "abc"];

fn compile(place: &Place, name: &str, flags: &str) {
    place.copy_in("tests/fixtures/debugging");
    place.command(&format!("toolchain/bin/c++ -std=c++11 -g -DNAME={name} {flags} -c overrun.cc")).ok();
}

#[track_caller]
fn readelf_reads_it_whole(place: &Place) {
    let read = place.command("toolchain/bin/readelf --debug-dump=info --dwarf-depth=1 overrun").ok();
    assert_eq!(read.err, "");
    read.says(&["overrun.cc"]);
}

#[track_caller]
fn gdb_shows_the_variable(place: &Place, name: &str) {
    let debug = format!("gdb -nx -batch -ex 'break overrun.cc:9' -ex run -ex 'print {name}' overrun");
    place.shell(&debug).ok().says(&["at overrun.cc:9", "$1 = 7"]).never_says("Error");
}

fn check_plain_and_fast_maths_links(place: &Place) {
    for name in NAMES {
        compile(place, name, "");
        for flags in ["-ffast-math", "-static", ""] {
            place.command(&format!("toolchain/bin/c++ {flags} overrun.o -o overrun")).ok();
            readelf_reads_it_whole(place);
        }
        if place.command("toolchain/bin/cc -dumpmachine").ok().out.starts_with("x86_64") {
            gdb_shows_the_variable(place, name);
        }
    }
    place.forge("verify toolchain").ok().never_says("warning");
}

fn check_sanitizers(place: &Place) {
    let is_gcc_11 = place.command("toolchain/bin/cc -dumpversion").ok().out.starts_with("11");
    for sanitizer in ["undefined", "thread", "leak", "address"] {
        let flag = format!("-fsanitize={sanitizer}");
        if is_gcc_11 && sanitizer == "leak" {
            let link = "toolchain/bin/c++ -DNAME=a overrun.cc -o overrun -fsanitize=leak";
            place.command(link).fails().says(&["does not work with GCC 11. Use -fsanitize=address"]);
            place.command(&format!("{link},address")).ok();
            continue;
        }
        for name in NAMES {
            compile(place, name, &flag);
            place.command(&format!("toolchain/bin/c++ {flag} overrun.o -o overrun")).ok();
            readelf_reads_it_whole(place);
        }
        let on_target = |arguments: &str| {
            place.command(&format!("setarch -R sysroot-forge run --toolchain toolchain ./overrun {arguments}"))
        };
        on_target("").ok().says(&["7"]);
        match sanitizer {
            "leak" => drop(on_target("2 3").fails().says(&["detected memory leaks", "overrun.cc:10"])),
            "address" => drop(on_target("2 3 4").fails().says(&["heap-buffer-overflow", "overrun.cc:8"])),
            _ => {}
        }
    }
}

#[test]
#[ignore = "needs gdb"]
fn gdb_reads_what_each_linker_writes() {
    check_each(&["el7".into(), "el7 --mold".into(), "el7 --clang 18".into()], check_plain_and_fast_maths_links);
    let place = Place::with_toolchain("el7");
    for name in NAMES {
        compile(&place, name, "");
        place.command("toolchain/bin/c++ -fuse-ld=gold overrun.o -o overrun").ok();
        readelf_reads_it_whole(&place);
        gdb_shows_the_variable(&place, name);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn each_sanitizer_links_with_sound_debug_info_and_names_the_line() {
    check_each(&["el7".into(), "el7 --clang 18".into()], check_sanitizers);
}

#[test]
#[ignore = "needs gdb and user namespaces, and downloads every compiler"]
fn nightly_every_compiler_keeps_debug_info_sound() {
    let mut toolchains = every_pair();
    toolchains.retain(|flags| flags.starts_with("el7"));
    check_each(&toolchains, check_plain_and_fast_maths_links);
    let with_sanitizers = ["--gcc 11", "--gcc 13", "--gcc 14", "--gcc 15", "--clang 21", "--mold"];
    check_each(&with_sanitizers.map(|flags| format!("el7 {flags}")), check_sanitizers);
}

#[test]
#[ignore = "needs gdb"]
fn dwp_packs_split_debug_info_that_gdb_then_reads() {
    check_each(&["el7".into(), "el7 --clang 18".into()], |place| {
        compile(place, "a", "-gsplit-dwarf");
        place
            .shell("toolchain/bin/c++ overrun.o -o overrun; toolchain/bin/dwp -e overrun -o overrun.dwp; rm *.dwo")
            .ok();
        gdb_shows_the_variable(place, "a");
    });
}

#[test]
fn debug_info_is_compressed_only_when_that_is_asked_for() {
    let place = Place::with_toolchain("el7");
    for (flags, is_compressed) in [("", false), ("-gz", true), ("-Wa,--compress-debug-sections", true)] {
        compile(&place, "a", flags);
        let sections = place.command("toolchain/bin/readelf --section-details overrun.o").ok();
        assert_eq!(sections.out.contains("COMPRESSED"), is_compressed, "{flags}");
    }
}

#[test]
fn gnu_dwp_refuses_dwarf_5_with_the_way_out() {
    let place = Place::with_toolchain("el7");
    compile(&place, "a", "-gdwarf-5 -gsplit-dwarf");
    place.command("toolchain/bin/c++ overrun.o -o overrun").ok();
    for arguments in ["-e overrun", "--exec=overrun", "-o overrun.dwp overrun.dwo"] {
        place.command(&format!("toolchain/bin/dwp {arguments}")).exits(1).says(&["has DWARF 5", "-gdwarf-4"]);
        assert!(!place.path("overrun.dwp").exists());
    }
}

#[test]
fn the_owner_of_a_lock_that_corrupts_debug_info_is_told_the_fix() {
    let place = Place::new();
    place.write("toolchain/forge.lock", std::fs::read(project("tests/fixtures/locks/format-2-el7.lock")).unwrap());
    place.forge("sync toolchain").ok().says(&["corrupt the debug info", "`sysroot-forge make el7 --out toolchain`"]);
    place.make("el7").ok();
    place.forge("sync toolchain").ok().never_says("warning");
}

#[test]
fn verify_finds_a_library_that_pads_debug_info() {
    let place = Place::with_toolchain("el7");
    // A prefix is the one way for a library to join the link without differing from the lock.
    place.write("padding.s", ".section .debug_info\n.balign 8\n.section .note.GNU-stack\n");
    place.shell("mkdir -p prefix/lib prefix/include; toolchain/bin/cc -c padding.s").ok();
    let libm = place.path("toolchain/payload/sysroot/usr/lib64/libm.so");
    let script = format!("INPUT({} {})", place.path("padding.o").display(), libm.display());
    place.write("prefix/lib/libm.so", script);
    place.make("el7 --prefix prefix").ok();
    place.forge("verify toolchain").exits(1).says(&["corrupt debug info"]);
}
