//! Builds for aarch64: modules have the right names and code, and tests run in an emulator.

use super::{wheel, wheels_in, with_project, without_index};
use crate::support::{Place, Run, matrix, tool};

#[test]
#[ignore = "needs user namespaces, QEMU and sdists"]
fn an_sdist_is_built_for_aarch64_and_computes_there() {
    let place = Place::new();
    let mut command = wheel(&place, "--target el7 --arch aarch64 --python 3.10 --test-command");
    command.arg(
        "python -c 'import platform, markupsafe._speedups as c; print(platform.machine(), c._escape_inner(\"<\"))'",
    );
    command.arg(tool("wheel_projects/markupsafe-3.0.2.tar.gz")).ok().says(&["passed"]);
    assert!(wheels_in(&place, "wheelhouse")[0].ends_with("manylinux_2_17_aarch64.whl"));
    assert!(place.read("wheelhouse/.logs/cp310-manylinux_aarch64.log").contains("aarch64 &lt;"));
}

#[test]
#[ignore = "needs CMake and wheels"]
fn each_backend_builds_for_aarch64_through_env_sh() {
    let place = Place::with_toolchain("el7 --arch aarch64");
    place.forge("venv --target el7 --python 3.10 env").ok();
    let meson = crate::support::project("tests/fixtures/wheel/meson");
    place.command("cp -r").arg(meson).arg("meson").ok();
    let sdists = [tool("wheel_projects/markupsafe-3.0.2.tar.gz"), tool("projects/mapbox_earcut-1.0.3.tar.gz")];
    for project in matrix([place.path("meson")].into_iter().chain(sdists)) {
        let build = "rm -rf dist; . toolchain/env.sh; env/bin/pip wheel --no-cache-dir --no-deps -w dist \"$0\"";
        without_index(place.shell(build)).arg(project).ok();
        let listing = place.shell("unzip -l dist/*-cp310-cp310-linux_aarch64.whl").ok();
        listing.says(&[".cpython-310-aarch64-linux-gnu.so"]).never_says("x86_64");
        place.forge("audit --target el7 --arch aarch64 dist").ok();
    }
}

#[test]
fn only_a_backend_is_told_that_it_runs_on_aarch64() {
    let place = Place::with_toolchain("el7 --arch aarch64");
    place.forge("venv --target el7 --python 3.10 env").ok();
    let asks = "import platform, sys, sysconfig; print(platform.machine(), sysconfig.get_platform(), sys.executable)";
    let answers = |script: &str| {
        place.write(script, asks);
        place.shell(&format!(". toolchain/env.sh; env/bin/python {script}")).ok()
    };
    answers("setup.py").says(&["aarch64 linux-aarch64", "bin/python3.10"]);
    answers("installer.py").says(&["x86_64 linux-x86_64"]);
}

#[test]
#[ignore = "needs CMake, Meson and QEMU"]
fn ctest_and_meson_run_aarch64_tests() {
    let place = Place::with_toolchain("el7 --arch aarch64");
    place.write(
        "thrown.cc",
        "#include <cstdio>\nint main() { try { throw 7; } catch (int n) { printf(\"caught %d\", n); } }",
    );
    let cmake = "cmake_minimum_required(VERSION 3.20)\nproject(p CXX)\nenable_testing()\n\
                 add_executable(thrown thrown.cc)\nadd_test(NAME thrown COMMAND thrown)\n";
    place.write("CMakeLists.txt", cmake);
    place.shell(". toolchain/env.sh; cmake -B b && cmake --build b && ctest --test-dir b -V").ok().says(&["caught 7"]);

    place.write("meson.build", "project('p', 'cpp')\ntest('thrown', executable('thrown', 'thrown.cc'))\n");
    let mut meson = place.shell("PATH=$0:$PATH; meson setup m --cross-file toolchain/meson.ini && meson test -C m -v");
    meson.arg(tool("builders/bin")).ok().says(&["caught 7"]);
}

#[test]
#[ignore = "needs user namespaces, QEMU and wheels"]
fn nightly_wheel_builds_for_aarch64_with_meson() {
    let place = with_project("meson");
    wheel(&place, "--target el7 --arch aarch64 --python 3.13").ok().says(&["manylinux_2_17_aarch64.whl", "passed"]);
}
