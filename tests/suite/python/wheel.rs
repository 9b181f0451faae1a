//! `wheel`, on other people's sdists and on small projects that go wrong.

use super::{wheel, wheels_in, with_project};
use crate::support::{Place, Run, tool};

#[test]
#[ignore = "needs user namespaces and sdists"]
fn a_setuptools_sdist_passes_its_own_tests_for_two_pythons() {
    let place = Place::new();
    let mut command = wheel(&place, "--target el7 --python 3.14t,3.10 --test-requires pytest --test-command");
    command.arg("getconf GNU_LIBC_VERSION && python -c 'import markupsafe._speedups' && pytest {project}/tests");
    command.arg(tool("wheel_projects/markupsafe-3.0.2.tar.gz")).ok().says(&["Wrote 2 wheels"]).never_says("not run");
    let wheels = wheels_in(&place, "wheelhouse");
    assert!(
        wheels[0].contains("-cp310-cp310-manylinux") && wheels[1].contains("-cp314-cp314t-manylinux"),
        "{wheels:?}"
    );
    let log = place.read("wheelhouse/.logs/cp310-manylinux_x86_64.log");
    assert!(log.contains("glibc 2.17") && log.contains("78 passed"), "{log}");
}

#[test]
#[ignore = "needs user namespaces, CMake and sdists"]
fn a_cmake_sdist_is_tested_by_its_own_settings_for_two_pythons() {
    let place = Place::new();
    let mut command = wheel(&place, "--target el7 --python 3.10,3.13 -C cmake.build-type=None");
    command.arg(tool("projects/mapbox_earcut-1.0.3.tar.gz")).ok().says(&["Wrote 2 wheels"]).never_says("not run");
    let log = place.read("wheelhouse/.logs/cp313-manylinux_x86_64.log");
    assert!(log.contains("test_earcut.py ....") && log.contains(" passed"), "{log}");
}

#[test]
#[ignore = "needs user namespaces and wheels"]
fn a_wheel_for_the_stable_abi_is_built_once_and_the_project_is_left_as_it_was() {
    let place = with_project("stable_abi");
    // setuptools would ship this, had it been copied.
    place.write("build/lib.linux-x86_64-cpython-310/stale.py", "");
    place.command("sed -i -e 1s/^/\\xef\\xbb\\xbf/ -e s/$/\\r/ pyproject.toml").ok();
    let before = place.tree("");
    let cache = Place::new();
    let ran = wheel(&place, "--target el7").env("PIP_CACHE_DIR", cache.path("")).ok();
    let ran = ran.says(&["`before-all` is not honoured", "--package", "serves this Python too", "Wrote 1 wheel to"]);
    assert_eq!((ran.err.matches(": building").count(), ran.out.matches("passed").count()), (1, 2), "{ran}");
    assert!(place.read("wheelhouse/.logs/cp313-manylinux_x86_64.log").contains("answer 42 on glibc 2.17"));
    place.shell("unzip -l wheelhouse/*.whl").ok().says(&["answer.abi3.so"]).never_says("stale");

    place.command("rm -r wheelhouse").ok();
    assert_eq!(place.tree(""), before);
    assert!(cache.names("").is_empty());
}

#[test]
#[ignore = "needs user namespaces and wheels"]
fn a_failure_costs_only_the_wheels_that_it_touches() {
    let place = with_project("stable_abi");
    let fails_on_3_13 = "python -c 'import sys; assert sys.version_info.minor != 13, \"planted\"'";
    let mut command = wheel(&place, "--target el7 --python 3.10,3.13,3.14t --test-command");
    command.arg(fails_on_3_13).exits(1).says(&["AssertionError: planted", "FAILED on another Python", ".logs/cp313"]);
    let wheels = wheels_in(&place, "wheelhouse");
    assert!(wheels.len() == 1 && wheels[0].contains("cp314t"), "{wheels:?}");

    place.edit("answer.c", "ANSWER", "MISSPELT");
    wheel(&place, "--target el7 --python 3.10").exits(1).says(&["MISSPELT", "none: the build failed"]);
    place.edit("pyproject.toml", "SIX = \"6\"", "FIRST = \"$(false)\", SIX = \"6\"");
    wheel(&place, "--target el7 --python 3.10").exits(1).says(&["`environment` failed"]);
}

#[test]
#[ignore = "needs user namespaces and wheels"]
fn the_tests_see_neither_the_prefixes_nor_the_place_of_the_build() {
    let place = with_project("stable_abi");
    let site = Place::with_toolchain("el7");
    site.shell("mkdir -p prefix/{lib,include}; toolchain/bin/cc -shared -x c /dev/null -o prefix/lib/libplugin.so")
        .ok();
    site.make("el7 --prefix prefix").ok();
    let test = |command: &str| {
        let mut build = wheel(&place, "--python 3.10 --toolchain");
        build.arg(site.path("toolchain")).args(["--test-command", command]).exits(1)
    };
    test("python -c 'import ctypes; ctypes.CDLL(\"libplugin.so\")'").says(&["libplugin.so: cannot open"]);
    test("python -c 'import answer; open(answer.source)'").says(&["FileNotFoundError", "--import-mode=append"]);
}

#[test]
#[ignore = "needs user namespaces and wheels"]
fn a_build_outlives_the_removal_of_the_program_and_its_tests_see_what_is_bound() {
    let place = with_project("stable_abi");
    let elsewhere = Place::new();
    elsewhere.command("cp").arg(crate::support::FORGE).arg("copy").ok();
    place.edit("pyproject.toml", "before-build = \"", "before-build = \"rm $COPY; ");
    elsewhere.write("data", "for the tests");
    let command = "$COPY wheel -t el7 -p 3.10 -o wheelhouse --bind $DATA --test-command 'grep tests $DATA'";
    let mut build = super::without_index(place.shell(command));
    build.env("COPY", elsewhere.path("copy")).env("DATA", elsewhere.path("data")).ok().says(&["passed"]);
    assert_eq!(elsewhere.names(""), ["data"]);
}

#[test]
#[ignore = "needs uv and wheels"]
fn two_builds_give_the_same_bytes_and_debug_info_is_kept_apart() {
    let build = |installer: &str| {
        let place = with_project("meson");
        let path = format!("{}:{}", std::env::var("PATH").unwrap(), tool("checkers/bin").display());
        let mut command = place.command("env");
        command
            .arg(crate::support::FORGE)
            .args("wheel -t el7 -p 3.10 -o wheelhouse --no-test --debug-out debug".split(' '));
        let mut command = super::without_index(command);
        command.args(["--installer", installer]).env("PATH", path).env("SOURCE_DATE_EPOCH", "1700000000").ok();
        place.shell("unzip -q wheelhouse/*.whl -d unpacked; readelf -S unpacked/*.so").ok().never_says(".debug_info");
        place.shell("find debug -type f -exec readelf -wi {} +").ok().says(&["machine.c"]).never_says("/tmp/");
        place.bytes(&format!("wheelhouse/{}", wheels_in(&place, "wheelhouse")[0]))
    };
    assert!(build("pip") == build("uv"));
}

#[test]
fn a_project_that_cannot_be_built_is_refused_before_any_build() {
    let place = Place::with_toolchain("el7");
    let refused = |arguments: &str, cause: &[&str]| {
        place.forge_alone(&format!("wheel --toolchain toolchain --out wheelhouse {arguments}")).refuses(cause);
    };
    refused("absent", &["absent", "an sdist"]);
    refused(".", &["has no pyproject.toml or setup.py"]);
    place.write("cut.tar.gz", b"\x1f\x8b\x08");
    refused("cut.tar.gz", &["cannot unpack cut.tar.gz"]);
    place.write("broken/pyproject.toml", "[project\n");
    refused("broken", &["pyproject.toml of broken", "line 1"]);
    place.write("new/pyproject.toml", "[project]\nrequires-python = '>=3.11'\n[tool.cibuildwheel]\nskip = 'cp3*'\n");
    refused("new --python 3.10", &["requires Python >=3.11"]);
    refused("new --python 3.99", &["3.99 is not pinned"]);
    refused("new", &["leave no Python"]);
    place.write("old/setup.py", "setup(\n    python_requires = '<3.10',\n)\n");
    refused("old --python 3.10", &["requires Python <3.10"]);
    assert!(!place.path("wheelhouse").exists());
}
