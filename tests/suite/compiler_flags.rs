//! What the compiler scripts do with a flag, in each of its spellings and inside a response file.

use std::process::Command;

use crate::support::{Place, Run};

/// The arguments as they are, and inside a response file.
fn both_ways(place: &Place, compiler: &str, arguments: &str) -> [Command; 2] {
    place.write("arguments", arguments);
    [arguments, "@arguments"].map(|given| place.command(&format!("toolchain/bin/{compiler} {given}")))
}

#[test]
#[ignore = "needs the host's zlib"]
fn no_spelling_reaches_the_hosts_headers_or_libraries() {
    assert!(std::path::Path::new("/usr/include/zlib.h").exists());
    let libraries = "/usr/lib/x86_64-linux-gnu";
    for (flags, is_gcc) in [("el7", true), ("el7 --clang 18", false)] {
        let place = Place::with_toolchain(flags);
        place.write("probe.c", "#if __has_include(\"zlib.h\")\n#error from the host\n#endif\nint main(void) {}\n");
        place.write("for-ld", format!("-O1 -L {libraries}"));
        place.shell("ln -s /usr/include link; toolchain/bin/cc -c probe.c").ok();
        let through_link = format!("-I{}", place.path("link").display());
        let mut header_flags = vec![
            "-I /usr/include",
            "-isystem//usr/include/",
            "-idirafter /usr/include",
            "-iquote /usr/include",
            "--include-directory=/usr/include",
            "-iprefix /usr/ -iwithprefixbefore include",
            "-Wp,-MD,probe.d,-I,/usr/include",
            "-Xpreprocessor -isystem -Xpreprocessor /usr/include",
            "-I../../../../../../../../usr/include",
            &through_link,
        ];
        if is_gcc {
            header_flags.push("--include-directory-a /usr/include");
        }
        for flag in header_flags {
            for mut command in both_ways(&place, "cc", &format!("{flag} -c probe.c")) {
                command.ok().says(&["warning: ignoring", "--package or --prefix"]);
            }
        }
        assert!(place.read("probe.d").contains("probe.c"));
        for flag in [
            "-L{}",
            "-B{}",
            "--library-directory {}",
            "-Wl,-O1,-L{},-z,now",
            "-Wl,-L -Wl,{}",
            "-Wl,-L {}",
            "-Xlinker -L{}",
            "-Xlinker --library-p={}",
            "-Wl,@for-ld",
        ] {
            let link = format!("probe.o {} -o probe", flag.replace("{}", libraries));
            for mut command in both_ways(&place, "cc", &link) {
                place.command("rm -f probe").ok();
                command.ok().says(&["warning: ignoring"]);
                place.command("./probe").ok();
                command.arg("-lz").fails().says(&["-lz"]);
            }
        }
    }
}

#[test]
fn every_spelling_that_allows_undefined_symbols_lets_a_library_call_a_newer_function() {
    let place = Place::with_toolchain("el7");
    place.write("tid.c", "int gettid(void); int tid(void) { return gettid(); }");
    place.command("toolchain/bin/cc -fPIC -c tid.c").ok();
    for flag in [
        "-z undefs",
        "-zundefs",
        "-Wl,-O1,-z,undefs",
        "-Wl,-z -Wl,undefs",
        "-Xlinker -z --for-linker=undefs",
        "-Wl,-z,defs,-zundefs",
        "-Wl,--unresolved-symbols,ignore-all",
        "-Wl,-unresolved=ignore-in-object-files",
    ] {
        for mut command in both_ways(&place, "cc", &format!("-shared tid.o {flag}")) {
            command.ok();
        }
    }
    for flag in ["-z undefs -z defs", "-Wl,-soname,undefs", "-o undefs"] {
        place.command(&format!("toolchain/bin/cc -shared tid.o {flag}")).fails().says(&["needs glibc 2.30"]);
    }
}

#[test]
fn one_unwinder_serves_the_process_whatever_is_linked_statically() {
    for flags in ["el7", "el7 --clang 18", "el7 --mold"] {
        let place = Place::with_toolchain(flags);
        place.copy_in("tests/fixtures/host_compiler");
        place.command("toolchain/bin/c++ -fPIC -c library.cc program.cc").ok();
        for static_flags in ["-static-libgcc -static-libstdc++", "-static-libgcc", "-lgcc_eh"] {
            for (library_flags, program_flags) in [(static_flags, ""), ("", static_flags)] {
                place.write("link", format!("-shared library.o {library_flags} -o libprobe.so"));
                assert_eq!(place.command("toolchain/bin/c++ @link").ok().err, "");
                place.command(&format!("toolchain/bin/c++ program.o ./libprobe.so {program_flags}")).ok();
                place.command("./a.out").ok().says(&["unwound\ncaught std::bad_exception"]);
            }
        }
        place.command("toolchain/bin/c++ -static -static-libgcc program.o library.o").ok();
        place.command("./a.out").ok().says(&["unwound\ncaught std::bad_exception"]);
        place.write("plain.c", "int main(void) {}");
        place.command("toolchain/bin/cc -static-libgcc plain.c").ok();
        place.command("toolchain/bin/readelf -d a.out").ok().never_says("libgcc_s");
    }
}

#[test]
fn programs_and_libraries_get_a_build_id_unless_the_user_declines() {
    for flags in ["el7", "el7 --clang 18", "el7 --mold"] {
        let place = Place::with_toolchain(flags);
        place.write("main.c", "int main(void) {}");
        for (flag, has_id) in [
            ("", true),
            ("-shared", true),
            ("-static", true),
            ("-Wl,--build-id=none", false),
            ("-r", false),
            ("-nostdlib -no-pie -Wl,-r", false),
        ] {
            place.command(&format!("toolchain/bin/cc main.c {flag}")).ok();
            let notes = place.command("toolchain/bin/readelf --notes a.out").ok().out;
            assert_eq!(notes.contains("Build ID"), has_id, "{flags}: {flag}");
        }
    }
}

#[test]
fn split_debug_info_is_dwarf_4_at_the_level_that_was_asked_for() {
    let place = Place::with_toolchain("el7");
    place.write("main.c", "#define MACRO 1\nint main(void) { int local = 0; return local; }");
    let assembly = |flags: &str| {
        let line = format!("toolchain/bin/cc -S -dA -gno-record-gcc-switches main.c -o - {flags}");
        place.command(&line).ok().out
    };
    for (flags, same_as) in [
        ("-g", "-gdwarf-4"),
        ("--debug=1", "-gdwarf-4 -g1"),
        ("-ggdb3", "-gdwarf-4 -ggdb3"),
        ("-g -g0", "-g0"),
        ("", "-g0"),
    ] {
        assert!(
            assembly(&format!("{flags} -gsplit-dwarf")) == assembly(&format!("{same_as} -gsplit-dwarf")),
            "{flags}"
        );
    }
    assert!(!assembly("-g1 -gsplit-dwarf").contains("local") && !assembly("-gsplit-dwarf").contains(".debug_info"));
    for flags in ["-g", "-gdwarf-5 -g -gsplit-dwarf", "-g -gsplit-dwarf -gno-split-dwarf"] {
        assert!(assembly(flags).contains("0x5\t# DWARF version number"), "{flags}");
    }
    place.shell("toolchain/bin/cc -g -gsplit-dwarf -c main.c; toolchain/bin/dwp main.dwo -o main.dwp").ok();
    place.command("toolchain/bin/readelf -p .debug_str.dwo main.dwp").ok().says(&["local"]);
}
