//! `toolchain.cmake` and `env.sh`.

use crate::support::{Place, Run, check_each, tool};

#[test]
#[ignore = "needs CMake, Debian's googletest and user namespaces"]
fn cmake_builds_googletest_and_its_samples_pass_on_el6() {
    let place = Place::new();
    place.forge("make el6 --out").arg("a b/toolchain").ok();
    place.command("ln -s").args(["a b/toolchain", "toolchain"]).ok();
    let build = "cmake -S /usr/src/googletest -B build -DCMAKE_TOOLCHAIN_FILE=\"$PWD/a b/toolchain/toolchain.cmake\" \
                 -Dgtest_build_samples=ON -DBUILD_GMOCK=OFF; cmake --build build -j2";
    place.shell(build).ok();
    for sample in 1..=10 {
        place.on_target(&format!("build/googletest/sample{sample}_unittest")).ok();
    }
    place.forge("audit --target el6 build").ok();
}

#[test]
#[ignore = "needs CMake, Meson and make"]
fn env_sh_steers_cmake_meson_and_make_away_from_the_host() {
    let place = Place::with_toolchain("el7");
    place.copy_in("examples/hello");
    place.command("rm BUILD").ok();
    place.write(
        "meson.build",
        "project('hello', 'c', 'cpp')\nexecutable('hello', 'hello.cc', 'greeting.cc', 'motto.S')\n",
    );
    place.write("Makefile", "hello: hello.cc greeting.cc motto.S\n\t$(CXX) $^ -o made/$@\n");
    place.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.13)\nproject(hello CXX ASM)\nadd_executable(hello hello.cc greeting.cc motto.S)\n\
         find_library(MATHS m)\nfind_path(GTEST gtest/gtest.h)\nmessage(\"${MATHS} ${GTEST}\")\n",
    );
    let build = ". toolchain/env.sh; meson setup meson; meson compile -C meson; cmake -B cmake; cmake --build cmake; mkdir made; make";
    place.shell(build).ok().says(&["payload/sysroot/usr/lib64/libm.so GTEST-NOTFOUND"]);
    for folder in ["meson", "cmake", "made"] {
        place.command(&format!("{folder}/hello")).ok().says(&["compiler 12.3.0, glibc 2.17"]);
    }
    place.shell(". toolchain/env.sh; test -z \"${PKG_CONFIG_SYSROOT_DIR-}\"").ok();
    place.shell("mv toolchain 'a b' && . 'a b/env.sh'").fails().says(&["would misread"]);
    for name in ["a\"b", "a;b"] {
        let configure =
            "cp -a 'a b' \"$0\"; rm -rf odd; cmake -B odd -DCMAKE_TOOLCHAIN_FILE=\"$PWD/$0/toolchain.cmake\"";
        place.shell(configure).arg(name).fails().says(&["would misread"]);
    }
}

#[test]
#[ignore = "needs a Python that runs on el7, and user namespaces"]
fn setuptools_builds_a_wheel_that_passes_the_audit_and_imports_on_el7() {
    let place = Place::with_toolchain("el7");
    place.copy_in("tests/fixtures/extension");
    let python = tool("tensorflow").display().to_string();
    let build = "from setuptools.build_meta import build_wheel; build_wheel('dist')";
    place.shell(&format!(". toolchain/env.sh; {python}/bin/python -c \"{build}\"; unzip -d site dist/*.whl")).ok();
    place.forge("audit --target el7 dist").ok();
    let mut import = place.on_target(&format!("--bind {python} {python}/bin/python -c"));
    import.arg("import power; print(power.cube(1.5))").env("PYTHONPATH", "site").ok().says(&["3.375 from glibc 2.17"]);
}

#[test]
#[ignore = "needs Debian's Python headers"]
fn debians_forwarding_pyconfig_is_found_and_nothing_else_of_the_host() {
    let place = Place::with_toolchain("el7");
    let compile = "toolchain/bin/c++ -fsyntax-only -isystem /usr/include/python3.*[0-9] power.cc";
    place.copy_in("tests/fixtures/extension");
    place.shell(compile).ok();
    place.shell("toolchain/bin/cc -E -include gtest/gtest.h -xc /dev/null").fails().says(&["No such file"]);
}

#[test]
#[ignore = "needs CMake, and Debian's and conda's Python"]
fn cmake_finds_each_kind_of_python() {
    let place = Place::with_toolchain("el7");
    place.copy_in("tests/fixtures/extension");
    place.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.18)\nproject(power CXX)\n\
         find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)\nPython_add_library(power MODULE power.cc)\n",
    );
    place.shell("/usr/bin/python3 -m venv --without-pip venv").ok();
    for python in ["/usr/bin/python3".into(), place.path("venv/bin/python"), tool("builders/bin/python")] {
        let build = "rm -rf build; cmake -B build --toolchain $PWD/toolchain/toolchain.cmake -DPython_EXECUTABLE=$0
            make -C build; PYTHONPATH=build $0 -c 'import power; print(power.cube(1.5))'";
        place.shell(build).arg(python).ok().says(&["3.375 from glibc 2.17"]);
    }
}

#[test]
#[ignore = "needs CMake, Meson and the host's zlib"]
fn a_library_is_found_where_the_user_says_and_never_on_the_host() {
    assert!(std::path::Path::new("/usr/include/zlib.h").exists());
    let place = Place::with_toolchain("el7");
    place.write("CMakeLists.txt", "cmake_minimum_required(VERSION 3.18)\nproject(a C)\nfind_package(ZLIB REQUIRED)\n");
    place.write("meson.build", "project('a', 'c')\ndependency('zlib')\n");
    place.write("own/include/zlib.h", "#define ZLIB_VERSION \"1.2.99\"\n");
    place.write("own/lib/libz.a", "!<arch>\n");
    for tools in ["/usr/bin".into(), tool("builders/bin")] {
        let configure = |command: &str| {
            let mut shell = place.shell(&format!("rm -rf build; PATH=$0:$PATH; . toolchain/env.sh; {command}"));
            shell.arg(&tools);
            shell
        };
        configure("cmake -B build").fails().says(&["Could NOT find ZLIB"]);
        configure("meson setup build").fails().says(&["zlib found: NO", "cmake"]);
        for command in ["cmake -B build -DZLIB_ROOT=$PWD/own", "CMAKE_PREFIX_PATH=$PWD/own cmake -B build"] {
            configure(command).ok().says(&["own/lib/libz.a", "1.2.99"]);
        }
    }
}

#[test]
#[ignore = "needs a new CMake and Meson, user namespaces and qemu-user-static"]
fn cxx20_builds_with_clang_and_ninja_and_mesons_file_crosses_to_aarch64() {
    for (flags, build) in [
        ("el7 --clang 18", "cmake -GNinja -B build --toolchain $PWD/toolchain/toolchain.cmake -DCMAKE_CXX_STANDARD=20"),
        ("el7 --arch aarch64", "meson setup build --cross-file toolchain/meson.ini"),
    ] {
        let place = Place::with_toolchain(flags);
        place.write("main.cc", "#include <cstdio>\nint main() { std::printf(\"2.%d\", __GLIBC_MINOR__); }");
        place.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.28)\nproject(a CXX)\nadd_executable(main main.cc)",
        );
        place.write("meson.build", "project('a', 'cpp')\nexecutable('main', 'main.cc')");
        place.shell(&format!("PATH=$0:$PATH; {build}; ninja -C build")).arg(tool("builders/bin")).ok();
        assert_eq!(place.on_target("build/main").ok().out, "2.17");
    }
}

#[test]
#[ignore = "needs CMake, Meson, make and user namespaces"]
fn fortran_builds_with_cmake_and_meson_and_runs_on_the_target() {
    let flags = ["el7", "el6 --gcc 15", "el9 --gcc 11"].map(|flags| format!("{flags} --fortran"));
    check_each(&flags, |place| {
        let program =
            "use ieee_arithmetic\nreal(16) :: two = 2\nprint '(F27.25, L2)', sqrt(two), ieee_is_nan(1.0)\nend\n";
        place.write("root.F90", program);
        place.write("meson.build", "project('root', 'fortran')\nexecutable('root', 'root.F90')\n");
        place.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.13)\nproject(root Fortran)\nadd_executable(root root.F90)\n",
        );
        assert_eq!(place.command("toolchain/bin/gfortran root.F90 -o root").ok().err, "");
        place
            .shell(". toolchain/env.sh; meson setup meson; meson compile -C meson; cmake -B cmake; make -C cmake")
            .ok();
        for program in ["./root", "meson/root", "cmake/root"] {
            place.forge(&format!("audit --toolchain toolchain {program} toolchain/payload/runtime/shared")).ok();
            assert_eq!(place.on_target(program).ok().out, "1.4142135623730950488016887 F\n");
        }
        place.forge("audit --toolchain toolchain root").exits(1).says(&["libgfortran.so.5"]);
        check_fortran_libraries_share_their_units(place);
        assert!(place.read("toolchain/README.md").contains(" --fortran --out"));
    });
}

/// One library opens a unit and another writes to it. libtool links such libraries with the C++ driver.
fn check_fortran_libraries_share_their_units(place: &Place) {
    place.write("first.f90", "subroutine first()\nopen(10, file='unit.txt')\nend\n");
    place.write("second.f90", "subroutine second_one()\nwrite(10, '(A)') 'one unit'\nend\n");
    place.write("both.c", "void first_(void), second_one_(void);\nint main(void) { first_(); second_one_(); }\n");
    let build = ". toolchain/env.sh; $FC -fPIC -c first.f90 second.f90
        $FC -shared first.o -o libfirst.so; $CXX -shared second.o -lgfortran -lquadmath -o libsecond.so
        $CC both.c ./libfirst.so ./libsecond.so -o both
        $FC -static-libgfortran root.F90 -o alone";
    place.shell(build).ok();
    place.on_target("./both").ok();
    assert_eq!(place.read("unit.txt"), "one unit\n");
    place.shell("toolchain/bin/objdump -p alone").ok().never_says("libgfortran");
    place.on_target("./alone").ok().says(&["1.4142135623730950488016887"]);
}

#[test]
#[ignore = "downloads CUDA, Clang and a cross compiler"]
fn env_sh_leaves_nothing_of_an_earlier_one_and_keeps_the_users_settings() {
    let place = Place::with_toolchain("el7");
    let variables = |script: &str| place.shell(&format!("{script}; . toolchain/env.sh; env | sort")).ok().out;
    let users = "export TORCH_CUDA_ARCH_LIST=7.5 CUDA_HOME=/opt/cuda FC=flang HOST_CC=clang CARGO_BUILD_TARGET=wasm32";
    for (index, flags) in ["--arch aarch64", "--cuda 12.4", "--clang 18", "--fortran"].iter().enumerate() {
        place.forge(&format!("make el7 {flags} --out {index}")).ok();
        let bindgen = "export BINDGEN_EXTRA_CLANG_ARGS=-DMINE";
        assert_eq!(variables(&format!("{bindgen}; . {index}/env.sh")), variables(bindgen), "{flags}");
        assert_eq!(variables(&format!(". {index}/env.sh; {users}")), variables(users), "{flags}");
    }
    let kept = variables(&format!("{users} BINDGEN_EXTRA_CLANG_ARGS=-DMINE"));
    for setting in ["=7.5\n", "=/opt/cuda\n", "=flang\n", "=clang\n", "=wasm32\n", " -DMINE\n"] {
        assert!(kept.contains(setting), "{setting}");
    }
}

/// bindgen gives these flags to the host's libclang. A Clang that is started without its script stands for it.
#[test]
#[ignore = "downloads Clang and a cross compiler"]
fn env_sh_shows_bindgen_the_targets_headers() {
    let clang = Place::with_toolchain("el7 --clang 18");
    for (flags, condition) in [("el6", "__x86_64__ && __GLIBC_MINOR__ == 12"), ("el7 --arch aarch64", "__aarch64__")] {
        let place = Place::new();
        place.write("prefix/include/answer.h", "");
        place.make(&format!("{flags} --prefix prefix")).ok();
        let header = format!(
            "#include <answer.h>\n#include <stdio.h>\n#ifdef __cplusplus\n#include <string>\n#endif\n\
             #if !({condition}) || __has_include(<zlib.h>)\n#error\n#endif\n"
        );
        place.write("wrapper.h", header);
        let parse = ". toolchain/env.sh
            for language in c c++; do $0 -Werror -fsyntax-only $BINDGEN_EXTRA_CLANG_ARGS -x $language wrapper.h; done";
        place.shell(parse).arg(clang.path("toolchain/payload/clang/bin/clang-18")).ok();
    }
}
