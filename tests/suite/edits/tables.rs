//! Edits that move particular tables.

use super::{repair, unpack_ldconfig, with_fixtures};
use crate::support::Run;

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
#[ignore = "needs gcc and lld"]
fn a_program_that_reads_a_dynamic_section_which_had_to_move_gets_a_warning() {
    let place = with_fixtures("el7");
    place.write("reads.c", "extern long _DYNAMIC[];\nint main(void) { return _DYNAMIC[0] == 0; }");
    place.write("plain.c", "int main(void) { return 0; }");
    let repaired = |source: &str, linker: &str| {
        place.command(&format!("gcc -pie -fpie -B/usr/lib/llvm-14/bin -fuse-ld={linker} {source} -o app")).ok();
        repair(&place, "--retrofit app --out edited").ok()
    };
    repaired("reads.c", "lld").says(&["the code of app uses _DYNAMIC"]);
    repaired("reads.c", "bfd").never_says("_DYNAMIC");
    repaired("plain.c", "lld").never_says("_DYNAMIC");
}
