//! Edits that move particular tables.

use super::{repair, unpack_ldconfig, with_fixtures};
use crate::support::{Run, matrix};

#[test]
#[ignore = "needs user namespaces and gcc"]
fn a_resolver_still_calls_through_the_plt_after_its_relocations_are_unpacked() {
    for target in matrix(["el7", "el6"]) {
        let place = with_fixtures(target);
        place
            .shell("mkdir built; gcc early_resolver.c -Wl,-z,now,-z,pack-relative-relocs -o built/app; built/app")
            .ok();
        repair(&place, "--retrofit built --out edited").ok();
        place.command("toolchain/bin/readelf -d edited/app").ok().never_says("(RELR)");
        place.command("edited/app").ok();
        place.on_target("--bare edited/app").ok();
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
