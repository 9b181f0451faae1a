//! `--strip` and `--debug-out`.

use super::{build, repair};
use crate::support::{Place, Run, wheels};

#[test]
#[ignore = "needs zip and gdb"]
fn a_stripped_result_works_and_a_debugger_finds_what_was_taken_out() {
    let place = Place::with_toolchain("el7");
    build(&place, "-g -Wl,--build-id");
    place
        .shell("cp build/app build/with-data; echo the end >>build/with-data; mkdir w; cp deps/lib/libouter.so.1 w")
        .ok();
    wheels::pack(&place, "w", "pkg", "linux_x86_64");
    let ran = repair(&place, "build dist --library-path elsewhere --debug-out out/debug --out out").ok();
    ran.says(&["stripped the symbols of 3 files", "build/with-data is not stripped"]);
    place.shell("rm -r deps elsewhere; unzip -qd site out/*.whl; tail -c 8 out/with-data").ok().says(&["the end"]);
    let sections = place.shell("toolchain/bin/readelf -SW out/app out/lib/* site/libouter.so.1 site/pkg.libs/*").ok();
    sections.never_says(".symtab").never_says(".debug_info");
    assert_eq!(place.command("out/app").ok().out, "42\n");

    let gdb = "gdb -batch -nx -iex \"set debug-file-directory $PWD/out/debug\"";
    let mut lookups =
        place.shell(&format!("{gdb} -ex 'info line main' out/app; {gdb} -ex 'info line inner' site/pkg.libs/*"));
    lookups.ok().says(&["of \"main.c\"", "of \"inner.c\""]);
    repair(&place, "out/app out/lib --strip --out again").ok().never_says("stripped");
}
