//! Edits that move particular tables.

use super::{dynamic_address, repair, unpack_ldconfig, with_fixtures};
use crate::support::{Run, matrix};

#[test]
#[ignore = "needs user namespaces, gcc, lld and mold"]
fn a_resolver_can_still_call_through_the_plt() {
    let linkers = [
        ("packed", "-Wl,-z,pack-relative-relocs"),
        ("bfd", ""),
        ("lld", "-B/usr/lib/llvm-14/bin -fuse-ld=lld"),
        ("mold", "-fuse-ld=mold"),
    ];
    for target in ["el7", "el6"] {
        let place = with_fixtures(target);
        for (name, flags) in linkers {
            place.shell(&format!("mkdir -p built; gcc early_resolver.c -Wl,-z,now {flags} -o built/{name}")).ok();
        }
        repair(&place, "--retrofit built --out edited").ok();
        place.command("toolchain/bin/readelf -d edited/packed").ok().never_says("(RELR)");
        for (name, _) in linkers {
            for strip in ["true", "strip", "llvm-strip-14", "eu-strip"] {
                let script = format!("cp edited/{name} edited/app; {strip} edited/app; edited/app");
                assert_eq!(place.shell(&script).ok().err, "");
                place.on_target("--bare edited/app").ok();
            }
        }
    }
}

#[test]
#[ignore = "needs unzip and zstd"]
fn an_old_ldconfig_reads_a_library_whose_strings_have_no_room_to_grow() {
    for target in ["el7", "el6"] {
        let place = with_fixtures(target);
        unpack_ldconfig(&place);
        place.write("inner.c", "int inner(void) { return 1; }");
        place.write("outer.c", "char zeros[3000000]; int inner(void); int outer(void) { return inner(); }");
        // The search path to this folder is longer than all of the library's tables.
        let far = format!("built/{}", vec!["long".repeat(50); 10].join("/"));
        let script = format!(
            "mkdir -p {far}
            toolchain/bin/cc -shared -fPIC inner.c -o {far}/libinner.so
            toolchain/bin/cc -shared -fPIC outer.c -L{far} -linner -Wl,-soname,libouter.so.1 -o built/libouter.so.1.0"
        );
        place.shell(&script).ok();
        repair(&place, "built --out edited").ok();
        place.command("toolchain/bin/readelf -d edited/libouter.so.1.0").ok().says(&["$ORIGIN/longlong"]);
        assert_eq!(place.command("./ldconfig -n edited").ok().err, "");
        assert!(place.path("edited/libouter.so.1").is_symlink());
    }
}

#[test]
#[ignore = "needs user namespaces, gcc, lld and LLVM"]
fn code_that_reads_a_dynamic_section_which_had_to_move_finds_what_it_found_before() {
    for target in matrix(["el7", "el6"]) {
        let place = with_fixtures(target);
        for position in ["-pie -fPIE", "-no-pie -fno-pie"] {
            let script = format!(
                "rm -rf built edited again; mkdir -p built/lib
                link='gcc -B/usr/lib/llvm-14/bin -fuse-ld=lld reads_dynamic.c'
                $link -shared -fPIC -Wl,-soname,libreads.so -o built/lib/libreads.so
                $link -DPROGRAM {position} -Lbuilt/lib -lreads -Wl,-rpath,'$ORIGIN/lib' -o built/app"
            );
            place.shell(&script).ok();
            let found = ["program imports puts", "library imports puts", "the list has libreads.so"];
            let expected = place.command("built/app").ok().says(&found).out;

            repair(&place, "--retrofit built --out edited").ok();
            for file in ["app", "lib/libreads.so"] {
                let [before, after] = ["built", "edited"].map(|folder| place.bytes(&format!("{folder}/{file}")));
                assert_ne!(dynamic_address(&before), dynamic_address(&after), "{file}");
            }
            assert_eq!(place.command("edited/app").ok().out, expected);
            assert_eq!(place.on_target("edited/app").ok().out, expected);

            // The second edit moves the strings again, because the library lies at the end of a long path.
            let far = format!("edited/{}", vec!["long".repeat(50); 10].join("/"));
            place.shell(&format!("llvm-strip-14 edited/app; mkdir -p {far}; mv edited/lib/* {far}")).ok();
            repair(&place, "edited --out again").ok();
            assert_eq!(place.on_target("again/app").ok().out, expected);
        }
    }
}
