//! Real environments on el7, and the toolchain that `--target` stands for.

use std::path::PathBuf;
use std::process::Stdio;

use crate::support::{FORGE, Place, Run, el7_mirror, sha256, tool};

/// Copies a wheel of TensorFlow's dependencies into `wheels/`, and returns its line for a `requirements.txt`.
fn pin(place: &Place, project: &str) -> String {
    let mut wheels = std::fs::read_dir(tool("newest_tensorflow/wheels")).unwrap().map(|entry| entry.unwrap());
    let wheel = wheels.find(|wheel| wheel.file_name().to_string_lossy().starts_with(&format!("{project}-"))).unwrap();
    let (name, bytes) = (wheel.file_name().into_string().unwrap(), std::fs::read(wheel.path()).unwrap());
    place.write(&format!("wheels/{name}"), &bytes);
    format!("{project}=={} --hash=sha256:{}\n", name.split('-').nth(1).unwrap(), sha256(bytes))
}

#[test]
#[ignore = "needs uv, Python, numpy's wheel and user namespaces"]
fn on_el7_itself_two_commands_turn_requirements_into_a_working_environment() {
    let place = Place::with_toolchain("el7");
    place.copy_in("tests/fixtures/in_place");
    place.write("requirements.txt", pin(&place, "numpy"));
    place.write("more.txt", pin(&place, "optree") + &pin(&place, "typing_extensions"));
    // The release is built for el7. This build needs the host's glibc, so it retrofits itself.
    place.forge("repair --toolchain toolchain --retrofit --out tools").arg(FORGE).ok();
    place.command("cp").arg(tool("checkers/bin/uv")).arg("tools").ok();
    let (python, mirror) = (tool("builders"), el7_mirror());
    let on_el7 = |script: &str| {
        let mut command = place.on_target("--old-kernel");
        command.arg("--bind").arg(&python).args(["--bind", mirror, "/bin/sh", "-euc"]);
        command.arg(format!(
            "export PATH=$PWD/tools:$PATH UV_CACHE_DIR=uv-cache UV_OFFLINE=1 UV_FIND_LINKS=wheels UV_NO_CONFIG=1
            export SYSROOT_FORGE_CACHE_DIR=cache SYSROOT_FORGE_OFFLINE=1 SYSROOT_FORGE_MIRROR={mirror}
            export VIRTUAL_ENV=$PWD/.venv; {script}"
        ));
        command
    };
    let install = "uv pip install --no-index --require-hashes --python-platform x86_64-manylinux_2_34 -r";
    let repair = "sysroot-forge repair --retrofit --in-place --target el7 .venv";
    let pip = format!("{}/bin/python -m pip --python .venv/bin/python", python.display());

    on_el7(&format!("uv venv -p {}/bin/python; {install} requirements.txt", python.display())).ok();
    on_el7(".venv/bin/python work.py").fails().says(&["GLIBC_2."]);
    on_el7(&format!("{pip} check")).fails().says(&["not supported on this platform"]);
    let caches_files = place.tree("uv-cache/archive-v0");
    on_el7(repair).ok().says(&["Making a toolchain", "tagged 1 installed package manylinux_2_17_x86_64"]);
    assert_eq!(on_el7(".venv/bin/python -B work.py").ok().out, "glibc 2.17 [2.0, 3.0] [0.0, 2.0, 0.0]\n");
    assert!(place.tree("uv-cache/archive-v0") == caches_files);

    let report = on_el7(&format!("{install} more.txt; {repair} --format json")).ok().never_says("Making").json();
    let changes = report["outputs"][0]["changes"].as_array().unwrap();
    assert!(!changes.is_empty() && changes.iter().all(|change| change["file"].as_str().unwrap().contains("/optree")));
    on_el7(".venv/bin/python -c 'import optree; assert optree.tree_leaves([1, (2,)]) == [1, 2]'").ok();
    on_el7(".venv/bin/python check_records.py .venv/lib/python3.11/site-packages").ok().says(&["files match"]);
    // Without --python-platform, uv could not install these wheels, so it must count them as installed.
    on_el7(&format!("uv pip install --no-index -r requirements.txt -r more.txt; uv pip check; {pip} check")).ok();
    on_el7(&format!("uv pip uninstall numpy; {pip} uninstall -y optree")).ok();
    let left = place.names(".venv/lib/python3.11/site-packages");
    assert!(!left.iter().any(|name| name.starts_with("numpy") || name.starts_with("optree")), "{left:?}");
}

#[test]
#[ignore = "needs g++, Node and user namespaces"]
fn node_with_a_native_add_on_runs_a_script_on_el7() {
    let (place, node) = (Place::with_toolchain("el7"), tool("node"));
    place.copy_in("tests/fixtures/in_place");
    let build = "install -D $0/bin/node app/bin/node; mkdir -p app/node_modules/addon
        g++ -std=c++17 -shared -fPIC -I$0/include/node addon.cc -o app/node_modules/addon/addon.node";
    place.shell(build).arg(node).ok();
    place.on_target("app/bin/node script.js").fails().says(&["not found"]);
    place.forge("repair --retrofit --in-place --toolchain toolchain app").ok();
    let described = "glibc 2.17, 8 random bytes, no /absent";
    let ran = place.on_target("--old-kernel app/bin/node script.js").ok();
    assert_eq!(ran.out, format!("{described}\n42\nworker: {described}\n"));
}

#[test]
fn the_toolchain_of_a_target_is_made_once_from_a_mirror_and_mends_itself_until_the_cache_is_cleaned() {
    let place = Place::new();
    place.forge("mirror --target el7 --out mirror").ok().says(&["--target el7"]);
    place.forge_alone("repair --offline --target el7 /bin/true --out out").refuses(&["cannot get a toolchain for el7"]);
    let repair = |out: &str| {
        let mut command =
            place.shell(&format!("umask 077; sysroot-forge repair --target centos7 --retrofit /bin/true --out {out}"));
        command.env("SYSROOT_FORGE_CACHE_DIR", place.path("cache"));
        command.env("SYSROOT_FORGE_MIRROR", "mirror").env("SYSROOT_FORGE_OFFLINE", "1");
        command
    };
    let start = |out| repair(out).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let outputs = ["one", "two"].map(start).map(|child| child.wait_with_output().unwrap());
    let makers = outputs.iter().filter(|output| String::from_utf8_lossy(&output.stderr).contains("Making a toolchain"));
    assert!(makers.count() == 1 && outputs.iter().all(|output| output.status.success()), "{outputs:?}");
    assert_eq!(super::stat(&place, "%a", "one cache/v1/toolchains/*/bin/cc"), "700 755");

    let whole = || -> Vec<PathBuf> { place.tree("cache/v1/toolchains").into_keys().collect() };
    let before = whole();
    for purged in ["payload/gcc/bin", "bin/cc"] {
        place.shell(&format!("rm -r cache/v1/toolchains/*/{purged}")).ok();
        repair("one").ok();
        assert!(whole() == before, "{purged}");
    }
    place.shell("flock -s cache/v1/toolchains/* sysroot-forge --cache-dir cache cache clean; ls cache/v1/toolchains/*/bin/cc").ok();
    place.forge_alone("cache clean").ok();
    assert!(place.names("cache/v1/toolchains").is_empty());
}
