//! Each way to get sysroot-forge ends with a binary that does the main job from another folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{FORGE, Place, Run, downloads, el7_mirror, project, tool};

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
fn nightly_from_a_path_from_git_and_from_the_packaged_crate() {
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

/// Runs `scripts/release` in a copy of the source, with `dist` as its folder.
fn released(target_dir: PathBuf) -> Place {
    let place = with_source();
    cargo(&place, "source/scripts/release dist; rm -rf source", target_dir).env("SYSROOT_FORGE", FORGE).ok();
    place
}

#[test]
#[ignore = "compiles the crate, and needs uv, man and user namespaces"]
fn nightly_the_release_files_install_without_rust_and_work_on_el7() {
    let place = released(downloads("release-target"));
    let version = env!("CARGO_PKG_VERSION");
    let wheel = format!("sysroot_forge-{version}-py3-none-manylinux2014_x86_64.manylinux_2_17_x86_64.whl");
    let [module, tarball] = ["bazel", "x86_64-linux"].map(|kind| format!("sysroot-forge-{version}-{kind}.tar.gz"));
    assert_eq!(place.names("dist"), ["SHA256SUMS", "registry", &module, &tarball, &wheel]);
    place.shell("cd dist; sha256sum -c SHA256SUMS").ok();
    place.forge("audit --strict --target el7 dist").ok().says(&["3 ELF files will load"]);

    place.shell("/usr/bin/python3 -m venv installed; installed/bin/pip install --no-index dist/*.whl").ok();
    does_the_main_job(&place);
    let mut uvx =
        place.shell("\"$0\" --offline --no-cache --python /usr/bin/python3 --from dist/*.whl sysroot-forge list");
    uvx.arg(tool("checkers/bin/uvx")).ok().says(&["el7"]);

    place.shell("mkdir unpacked; tar xf dist/*-linux.tar.gz -C unpacked --strip-components=1").ok();
    assert_eq!(place.bytes("unpacked/bin/sysroot-forge"), place.bytes("installed/bin/sysroot-forge"));
    place.command("man -M unpacked/share/man sysroot-forge-make").ok().says(&["--gpu-arch"]);
    let completions = ". unpacked/share/bash-completion/completions/sysroot-forge; complete -p sysroot-forge";
    place.shell(completions).ok();
    assert!(place.bytes("unpacked/bin/sysroot-forge").len() <= 20_000_000);
    let binary = place.read("unpacked/bin/sysroot-forge");
    for folder in [place.path(""), downloads(""), "/registry/src".into()] {
        assert!(!binary.contains(folder.to_str().unwrap()), "the binary names {}", folder.display());
    }

    let mut on_el7 = place.on_target("--bind");
    on_el7.args([el7_mirror(), "--", "unpacked/bin/sysroot-forge"]);
    on_el7.args(["make", "el7", "--out", "made", "--cache-dir", "cache", "--offline", "--mirror", el7_mirror()]).ok();
    place.forge("verify made").ok();
}

#[test]
#[ignore = "compiles the crate twice"]
fn by_hand_release_files_are_the_same_wherever_they_are_built() {
    let elsewhere = Place::new();
    let [first, second] = [downloads("release-target"), elsewhere.path("another-target")].map(released);
    assert_eq!(first.read("dist/SHA256SUMS"), second.read("dist/SHA256SUMS"));
}
