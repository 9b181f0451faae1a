//! Each way to get sysroot-forge ends with a binary that does the main job from another folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{FORGE, Place, Run, downloads, el7_mirror, project};

/// A copy of the source, so that no test changes the checkout or depends on what is committed.
fn with_source() -> Place {
    let place = Place::new();
    let mut copy = place.shell(
        "mkdir source; tar -C \"$0\" --exclude={./target,./toolchain,./.git} -c . | tar -C source -x
        cd source; git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm source",
    );
    copy.arg(project("")).ok();
    place
}

fn cargo(place: &Place, script: &str, target_dir: PathBuf) -> Command {
    let mut command = place.shell(script);
    command.env("CARGO_TARGET_DIR", target_dir).env("CARGO_INSTALL_ROOT", place.path("installed"));
    command
}

fn does_the_main_job(place: &Place) {
    place.copy_in("examples/hello");
    place.command("installed/bin/sysroot-forge make el7 --out toolchain").ok();
    place.command("toolchain/bin/c++ hello.cc greeting.cc motto.S -o hello").ok();
    place.command("./hello").ok().says(&["glibc 2.17"]);
}

#[test]
#[ignore = "compiles the crate three times"]
fn from_a_path_from_git_and_from_the_packaged_crate() {
    // The dependencies that this test run has compiled need not be compiled again.
    let target = Place::new();
    target
        .shell("mkdir debug; cp -a \"$0\"/{.fingerprint,build,deps} debug")
        .arg(Path::new(FORGE).parent().unwrap())
        .ok();
    for install in [
        "cargo install --debug --locked --path source",
        "cargo install --debug --locked --git \"file://$PWD/source\"",
        "(cd source; cargo package --locked --no-verify); tar xf \"$CARGO_TARGET_DIR\"/package/sysroot-forge-$CARGO_PKG_VERSION.crate
        cargo install --debug --locked --path sysroot-forge-*",
    ] {
        let place = with_source();
        cargo(&place, &format!("{install}; rm -rf source sysroot-forge-*"), target.path("")).ok();
        does_the_main_job(&place);
    }
}

#[test]
#[ignore = "compiles the crate, and needs user namespaces"]
fn built_with_its_own_toolchain_it_passes_the_audit_and_works_on_el7() {
    let place = with_source();
    // Cargo compiles everything again if the linker's path changes.
    let toolchain = downloads("self-build-toolchain");
    place.forge("make el7 --force --out").arg(&toolchain).ok();
    let build = ". \"$0/env.sh\"; cargo install --debug --locked --path source";
    cargo(&place, build, downloads("self-build-target")).arg(&toolchain).ok();
    place.forge("audit --target el7 installed").ok();

    let mut on_el7 = place.forge("run --toolchain");
    on_el7.arg(&toolchain).args(["--bind", el7_mirror(), "--", "installed/bin/sysroot-forge"]);
    on_el7.args(["make", "el7", "--out", "made", "--cache-dir", "cache", "--offline", "--mirror", el7_mirror()]).ok();
    place.forge("verify made").ok();
}
