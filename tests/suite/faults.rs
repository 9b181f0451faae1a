//! Faults of the machine. Each ends with the right toolchain or a clear error, and leaves no litter.

use std::process::{Command, Stdio};
use std::time::Instant;

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Place, Run, el7_mirror, is_nightly};

fn forge(place: &Place, arguments: &str) -> Command {
    place.forge_alone(&format!("{arguments} --offline --mirror {}", el7_mirror()))
}

#[track_caller]
fn assert_no_litter(place: &Place) {
    let litter = place.command("find . -name *.part -o -name *staging* -o -name conflict-*").ok();
    assert_eq!(litter.out, "");
}

/// Stops `command` at points spread over the time that it takes, and calls `check` after each.
fn interrupt(mut command: Command, prepare: impl Fn(), check: impl Fn()) {
    let points = if is_nightly() { 12 } else { 5 };
    prepare();
    let start = Instant::now();
    command.ok();
    let (whole, mut stopped) = (start.elapsed(), 0);
    for point in 0..points {
        prepare();
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(whole * point / points);
        kill_process(Pid::from_child(&child), if point % 2 == 0 { Signal::KILL } else { Signal::INT }).unwrap();
        stopped += u32::from(!child.wait().unwrap().success());
        check();
    }
    assert!(stopped > 0);
}

#[test]
#[ignore = "takes a minute"]
fn make_can_be_stopped_at_any_point() {
    let place = Place::new();
    let make = |bazel: u32| forge(&place, &format!("make el7 --out toolchain --bazel {bazel}"));
    make(7).ok();
    place.write("toolchain/mine.txt", "mine");
    let new = place.tree("toolchain");
    make(6).ok();
    let old = place.tree("toolchain");
    let prepare = || drop(place.forge_alone("cache clean").ok());
    interrupt(make(7), prepare, || {
        assert!([&old, &new].contains(&&place.tree("toolchain")));
        make(6).ok().never_says("warning");
        assert_no_litter(&place);
    });
}

#[test]
#[ignore = "takes a minute"]
fn nightly_sync_can_be_stopped_at_any_point() {
    let place = Place::with_toolchain("el7");
    let whole = place.tree("toolchain");
    let prepare = || drop(place.shell("rm -rf cache toolchain/payload").ok());
    interrupt(forge(&place, "sync toolchain"), prepare, || {
        assert!(!place.path("toolchain/payload").exists() || place.forge("verify toolchain").ran().code == Some(0));
        forge(&place, "sync toolchain").ok();
        assert!(place.tree("toolchain") == whole);
        assert_no_litter(&place);
    });
}

#[test]
fn eight_runs_share_one_cache_and_two_share_one_folder() {
    let place = Place::new();
    let outs = ["a", "b", "c", "d", "e", "f", "shared", "shared"];
    std::thread::scope(|scope| {
        for out in outs {
            let mut make = forge(&place, &format!("make el7 --out {out} --bazel-package //toolchain"));
            scope.spawn(move || make.ok().never_says("warning"));
        }
    });
    let first = place.tree("a");
    assert!(outs[1..7].iter().all(|out| place.tree(out) == first));
    assert_no_litter(&place);
}

#[test]
fn a_corrupted_cache_is_mended() {
    let place = Place::new();
    forge(&place, "make el7 --out toolchain").ok();
    let whole = place.tree("toolchain");
    let damage = "for file in cache/v1/*/*; do printf damage | dd of=$file bs=1 seek=900000 conv=notrunc; done";
    place.shell(damage).ok();
    place.command("rm -r toolchain/payload").ok();
    place.forge_alone("sync toolchain --offline").refuses(&["is damaged", "cannot get"]);
    forge(&place, "sync toolchain").ok().says(&["unusable"]);
    assert!(place.tree("toolchain") == whole);
}

/// Runs a script that may mount things, in a mount namespace of its own.
fn with_mounts(place: &Place, script: &str) -> Command {
    let mut command = place.command("unshare -rm bash -euc");
    command.arg(script).env("SYSROOT_FORGE_CACHE_DIR", "cache");
    command.env("SYSROOT_FORGE_MIRROR", el7_mirror()).env("SYSROOT_FORGE_OFFLINE", "1");
    command
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_is_named_and_the_previous_toolchain_stays() {
    let place = Place::new();
    let full_output = "mkdir small; mount -t tmpfs -o size=350m none small
        sysroot-forge make el7 --out small/toolchain
        sysroot-forge make el7 --out small/toolchain --bazel 6 || echo \"exit $?, left: $(ls -A small).\"
        sysroot-forge verify small/toolchain";
    with_mounts(&place, full_output).ok().says(&["exit 2, left: toolchain.", "No space left", "hint: free some space"]);
    let full_cache = "mount -t tmpfs -o size=20m none cache; sysroot-forge make el7 --out toolchain";
    with_mounts(&place, full_cache).refuses(&["free some space"]);
    assert_eq!(place.names(""), ["cache", "small"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_cache_may_be_read_only_or_on_another_filesystem() {
    let place = Place::new();
    // It has room for the archives, but not for the assembled payload, which only saves time.
    let script = "mkdir cache; mount -t tmpfs -o size=200m none cache
        sysroot-forge make el7 --out first
        mount -o remount,ro cache
        sysroot-forge make el7 --out second --mirror nowhere
        sysroot-forge verify second
        sysroot-forge make el6 --out third";
    with_mounts(&place, script).refuses(&["second matches its lock", "cannot write to the cache", "--cache-dir"]);
    assert_eq!(place.names(""), ["cache", "first", "second"]);
}
