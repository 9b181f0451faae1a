//! Other people's projects, unpatched: built as their authors say, audited, and run on the target.

use crate::support::{Place, Ran, Run, check_each, tool, wheels};

fn unpack(place: &Place, archive: &str) {
    place.shell("mkdir source; tar xf \"$0\" -C source --strip-components=1").arg(tool(archive)).ok();
}

fn build(place: &Place, script: &str) -> Ran {
    place.shell(&format!("PATH={}:$PATH; . toolchain/env.sh; {script}", tool("builders/bin").display())).ok()
}

/// Builds an sdist's wheel, and runs `code` with it on the target.
fn try_wheel(place: &Place, sdist: &str, code: &str) -> Ran {
    let wheel =
        format!("python -m pip wheel --no-deps --no-build-isolation --no-cache-dir -w dist {}", tool(sdist).display());
    build(place, &format!("{wheel}; unzip -qd site dist/*.whl"));
    let python = tool("builders").display().to_string();
    place.on_target(&format!("--bind {python} {python}/bin/python -c")).arg(code).env("PYTHONPATH", "site").ok()
}

#[test]
#[ignore = "needs soxr's source, CMake and user namespaces"]
fn soxr_resamples_with_openmp() {
    check_each(&["el6".into(), "el7 --clang 18".into()], |place| {
        unpack(place, "projects/soxr.tar.xz");
        build(place, "cmake -GNinja -S source -B build -DBUILD_TESTS=OFF -DWITH_LSR_BINDINGS=OFF; ninja -C build");
        place.copy_in("tests/fixtures/projects");
        build(place, "$CC resample.c -Isource/src -Lbuild/src -lsoxr -o resample");
        let resampled = place.on_target("./resample").env("LD_LIBRARY_PATH", "build/src").ok();
        assert_eq!(resampled.out, "9600 frames, peaks 0.500 and 0.250\n");
        let audit = "audit --toolchain toolchain --library-path build/src resample build/src/libsoxr.so.0";
        place.forge(audit).exits(1).says(&["omp.so"]);
        place.forge(&format!("{audit} toolchain/payload/runtime/shared")).ok();
    });
}

#[test]
#[ignore = "needs minpack's source, make and user namespaces"]
fn minpack_solves_its_own_example() {
    check_each(&["el6 --fortran".into(), "el7 --fortran".into()], |place| {
        unpack(place, "projects/minpack.tar.gz");
        build(
            place,
            "(cd source; sh configure --disable-static; make); $FC source/ex/thybrd1.f -Lsource/.libs -lminpack -o solve",
        );
        let solved = place.on_target("./solve").env("LD_LIBRARY_PATH", "source/.libs").ok();
        solved.says(&["-0.5706545", "-0.4164121"]);
        let shipped = "solve source/.libs/libminpack.so.1 toolchain/payload/runtime/shared";
        place.forge(&format!("audit --toolchain toolchain --library-path source/.libs {shipped}")).ok();
    });
}

#[test]
#[ignore = "needs libyaml's and PyYAML's sources, autotools and user namespaces"]
fn pyyaml_finds_the_libyaml_that_was_built_into_a_prefix() {
    let place = Place::new();
    place.command("mkdir prefix").ok();
    place.make("el7 --prefix prefix").ok();
    unpack(&place, "projects/libyaml.tar.gz");
    build(
        &place,
        "cd source; ./bootstrap; ./configure --disable-static --prefix=$OLDPWD/prefix; make -C src install; make -C include install",
    );
    build(&place, "cd source; make; make check TESTS=");
    let checked = place.shell("cd source; sysroot-forge run --toolchain ../toolchain -- make check").ok();
    checked.says(&["# PASS:  2\n"]).never_says("libtool: compile");
    let code = "import yaml; print(yaml._yaml.get_version_string(), yaml.load('a: [1, 2.5]', yaml.CSafeLoader))";
    assert_eq!(try_wheel(&place, "projects/pyyaml-6.0.2.tar.gz", code).out, "0.2.5 {'a': [1, 2.5]}\n");
    place.forge("audit --target el7 dist").exits(1).says(&["libyaml-0.so.2"]);
    place.forge("audit --target el7 site prefix").ok();

    place.forge("repair --toolchain toolchain dist --out fixed").ok().says(&["bundled libyaml-0-"]);
    wheels::check_with_other_tools(&place, "fixed/*.whl", "manylinux_2_17_x86_64");
    place.shell("rm -r site prefix").ok();
    wheels::install(&place, "fixed/*.whl");
    wheels::python_on_target(&place, &format!("-c \"{code}\"")).says(&["0.2.5 {'a': [1, 2.5]}"]);
}

#[test]
#[ignore = "needs mapbox_earcut's source, scikit-build-core and user namespaces"]
fn a_scikit_build_core_package_triangulates() {
    let place = Place::with_toolchain("el7");
    let code = "import mapbox_earcut; print(len(mapbox_earcut.triangulate_float64([[0, 0], [2, 0], [2, 2], [1, 1], [0, 2]], [5])) // 3)";
    assert_eq!(try_wheel(&place, "projects/mapbox_earcut-1.0.3.tar.gz", code).out, "3\n");
    place.forge("audit --target el7 dist").ok();
}
