//! Which files are judged: not those that `--exclude` names, and not those that are meant for other platforms.

use super::{CALLS_F, MAIN};
use crate::audit::{PLAIN, POW, build, findings, modern};
use crate::support::Run;

#[test]
fn a_failing_plug_in_gets_its_flag_and_a_loaded_library_cannot_hide_behind_one() {
    let place = modern();
    place.command("mkdir -p app/plugins").ok();
    build(&place, "app/libf.so", PLAIN, "-shared");
    build(&place, "app/m", MAIN, "-nostdlib -Lapp -lf -Wl,-rpath,$ORIGIN");
    build(&place, "app/plugins/libpow[1].so", POW, "-shared");
    build(&place, "app/plugins/user.so", CALLS_F, "-shared -Lapp/plugins -lpow[1] -Wl,-rpath,$ORIGIN");
    let report = place.forge("audit --target el7 app").exits(1).out;
    let flags = report.lines().last().unwrap();
    assert_eq!(flags, "  --exclude 'app/plugins/libpow[[]1[]].so' --exclude app/plugins/user.so");
    place.shell(&format!("sysroot-forge audit --target el7 app {flags}")).ok().says(&["PASS: 2 ELF", "left out 2"]);

    place.write("app/plugins/cut.so", b"\x7fELF");
    let json = place.forge("audit --target el7 --format json --exclude plugins --exclude typo app").ok();
    assert_eq!(json.says(&["'typo' matches no binary"]).json()["excluded"].as_array().unwrap().len(), 2);
    assert_eq!(
        findings(&place, "--target el7 --exclude libpow* --exclude cut.so app"),
        ["version-too-new pow GLIBC_2.29", "needs-excluded-library - app/plugins/libpow[1].so"]
    );
    place.forge("audit --target el7 --exclude libf.so --exclude plugins app").ok();
    place.forge("audit --target el7 --exclude * app").refuses(&["names every ELF file"]).never_says("PASS");
    place.forge("audit --target el7 --exclude [ app").refuses(&["bad pattern"]);

    build(&place, "app/libf.so", POW, "-shared");
    place.forge("audit --target el7 --exclude plugins app").exits(1).never_says("optional plug-in");
}

#[test]
fn builds_for_other_platforms_are_passed_over_but_mistakes_are_not() {
    let place = modern();
    build(&place, "own", PLAIN, "-shared");
    for (name, c_library) in [("alpine", "libc.musl-x86_64.so.1"), ("bionic", "libc.so"), ("bsd", "libc.so.97.0")] {
        build(&place, "stub", "", &format!("-shared -nostdlib -Wl,-soname,{c_library}"));
        build(&place, name, "", "-shared -nostdlib -Wl,--no-as-needed stub");
    }
    for (name, machine) in [("arm", 183), ("power", 21)] {
        let mut bytes = place.bytes("own");
        bytes[18] = machine;
        place.write(name, bytes);
    }
    for (file, path, expected) in [
        ("arm", "prebuilds/linux-arm64/other.node", "other-platform - aarch64"),
        ("arm", "twin/addon.node", "other-platform - aarch64"),
        ("alpine", "rollup-linux-x64-musl/other.node", "other-platform - musl on x86_64"),
        ("bionic", "android-x64/other.node", "other-platform - another operating system on x86_64"),
        ("bsd", "other.node", "other-platform - another operating system on x86_64"),
        ("power", "other.node", "other-platform - 64-bit POWER"),
        ("arm", "other.node", "wrong-architecture - aarch64"),
        ("arm", "linux-x64/other.node", "wrong-architecture - aarch64"),
        ("alpine", "other.node", "wrong-architecture - musl on x86_64"),
    ] {
        // The name of the input itself declares nothing.
        place.shell(&format!("rm -rf arm64-musl; install -D {file} arm64-musl/{path}")).ok();
        place.forge("audit --target el7 own arm64-musl").exits(1);
        place.command("cp own arm64-musl/addon.node").ok();
        assert_eq!(findings(&place, "--target el7 arm64-musl"), [expected], "{path}");
    }
    place.shell("rm arm64-musl/other.node; install -D arm arm64-musl/arm64/other.node").ok();
    place.forge("audit --target el7 arm64-musl").ok().says(&["PASS: 1 ELF file"]);
}

#[test]
fn libraries_that_repair_leaves_to_the_server_get_their_flags() {
    let place = modern();
    for name in ["libGL.so.1", "libother.so"] {
        build(&place, name, PLAIN, &format!("-shared -Wl,-soname,{name}"));
    }
    build(&place, "user.so", CALLS_F, "-shared -Wl,--no-as-needed libGL.so.1 libother.so");
    let report = place.forge("audit --target el7 user.so").exits(1).says(&["graphics driver", "ship the library"]).out;
    assert_eq!(report.lines().last(), Some("  --allow libGL.so.1"));
}
