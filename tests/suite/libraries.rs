//! `--package` without a devtoolset, and `--prefix`.

use crate::support::bazel::Workspace;
use crate::support::{Place, Run, tool};

const ROUND_TRIP: &str = "#include <stdio.h>\n#include <zlib.h>
    int main(void) {
      char text[8] = \"\";
      gzFile file = gzopen(\"a.gz\", \"w\");
      gzputs(file, \"text\"), gzclose(file);
      gzread(file = gzopen(\"a.gz\", \"r\"), text, 3);
      printf(\"%s%c %s\", text, gzgetc(file), ZLIB_VERSION);
    }";

#[test]
#[ignore = "needs pkg-config, user namespaces and qemu-user-static"]
fn the_pinned_zlib_offers_only_what_the_target_has() {
    for (flags, version) in [("el6", "1.2.3"), ("el7 --clang 18", "1.2.7"), ("el9 --arch aarch64", "1.2.11")] {
        let place = Place::with_toolchain(&format!("{flags} --package zlib"));
        place.write("main.c", ROUND_TRIP);
        place
            .shell(". toolchain/env.sh; $CC -D_FILE_OFFSET_BITS=64 main.c $(pkg-config --cflags --libs zlib) -o main")
            .ok();
        assert_eq!(place.on_target("./main").ok().out, format!("text {version}"));
        place.forge("audit --toolchain toolchain main").ok().never_says("warning");
    }
}

#[test]
fn a_zlib_function_that_the_target_lacks_fails_by_name() {
    let place = Place::with_toolchain("el7 --package zlib");
    place.write("sum.c", "#include <zlib.h>\nlong sum(void) { return crc32_z(0, 0, 0); }");
    place.command("toolchain/bin/cc -shared -fPIC sum.c -lz").fails().says(&["crc32_z, which needs ZLIB_1.2.9"]);
    Place::new().make("el8 --package openssl-devel").refuses(&["no repository is known for el8", "--prefix"]);
    Place::new().make("el7 --cxx-abi old --offline").refuses(&["--cxx-abi old --cxx-runtime static", "drop --offline"]);
}

fn with_prefix(place: &Place) {
    place.write("prefix/include/answer.h", "#ifdef __cplusplus\nextern \"C\"\n#endif\nint answer(void);\n");
    let pc_file = "Name: answer\nDescription: a\nVersion: 1\nRequires: zlib\nLibs: -L${pcfiledir}/.. -lanswer\n";
    place.write("prefix/lib/pkgconfig/answer.pc", pc_file);
    place.write("answer.c", "int answer(void) { return 42; }");
    let main = "#include <answer.h>\n#include <stdio.h>\n#include <zlib.h>\n\
                int main(void) { printf(\"%d %lx\", answer(), crc32(0, (const Bytef*)\"a\", 1)); }";
    place.write("main.c", main);
}

const BUILD_ANSWER: &str =
    "toolchain/bin/cc -shared -fPIC answer.c -Wl,-soname,libanswer.so -o prefix/lib/libanswer.so";

#[test]
#[ignore = "needs CMake, Meson, pkg-config and user namespaces"]
fn every_build_system_sees_a_prefix_beside_a_package() {
    for compiler in ["", "--clang 18"] {
        let place = Place::new();
        with_prefix(&place);
        place.make(&format!("el7 {compiler} --package zlib --prefix prefix")).ok();
        place.command(BUILD_ANSWER).ok();
        place.write(
            "meson.build",
            "project('a', 'c')\nexecutable('main', 'main.c', dependencies: dependency('answer'))",
        );
        place.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.18)\nproject(a C)\nfind_package(ZLIB REQUIRED)\n\
             find_library(ANSWER answer REQUIRED)\nadd_executable(main main.c)\ntarget_link_libraries(main ${ANSWER} ZLIB::ZLIB)",
        );
        let build = "cmake -B cmake --toolchain $PWD/toolchain/toolchain.cmake; make -C cmake
            PATH=$0:$PATH; meson setup meson --native-file toolchain/meson.ini; ninja -C meson
            . toolchain/env.sh; $CC main.c -lanswer -lz -o plain; $CC main.c $(pkg-config --cflags --libs answer) -o asked";
        place.shell(build).arg(tool("builders/bin")).ok();
        for program in ["cmake/main", "meson/main", "./plain", "./asked"] {
            assert_eq!(place.command(program).ok().out, "42 e8b7be43");
            assert_eq!(place.on_target(program).ok().out, "42 e8b7be43");
        }
    }
}

#[test]
fn a_prefix_is_this_machines_setting() {
    let place = Place::new();
    with_prefix(&place);
    place.make("el7 --prefix nowhere").refuses(&["is not a folder"]);
    place.write("system/include/features.h", "");
    place.make("el7 --prefix system").refuses(&["holds a glibc"]);
    place.write("runtime/lib64/libc.so.6", "");
    place.make("el7 --prefix runtime").refuses(&["holds a glibc"]);
    place.make("el7 --package zlib --prefix prefix").ok();
    place.command(BUILD_ANSWER).ok();
    place.forge("pack toolchain --out a.tar.gz").refuses(&["uses the prefix"]);

    place.command("mv prefix").arg("else where").ok();
    place.forge("sync toolchain").refuses(&["needs a prefix", "--prefix PATH"]);
    place.forge("sync toolchain --prefix").arg("else where").ok();
    place.forge("sync toolchain").ok().says(&["up to date"]);
    place.forge("verify toolchain").ok();
    place.shell("toolchain/bin/cc main.c -lanswer -lz -o main; ./main").ok().says(&["42 "]);
    assert_eq!(place.names("else where"), ["include", "lib"]);
}

#[test]
#[ignore = "needs Bazel and user namespaces"]
fn bazel_sees_a_prefix() {
    let workspace = Workspace::new("hello", "7.7.1");
    let place = &workspace.place;
    with_prefix(place);
    workspace.make("el7 --package zlib --prefix prefix", "toolchain");
    place.command(BUILD_ANSWER).ok();
    place.write("BUILD", "cc_test(name = 'main', srcs = ['main.c'], linkopts = ['-lanswer', '-lz'])");
    for config in ["el7", "el7-run"] {
        workspace.bazel(&format!("test --config={config} //:main")).ok().says(&["42 e8b7be43"]);
    }
}

#[test]
#[ignore = "needs a conda environment with yaml-cpp, and user namespaces"]
fn a_cxx_library_from_conda_links_runs_and_ships() {
    for compiler in ["", "--clang 18", "--cxx-runtime shared"] {
        let place = Place::with_toolchain(&format!("el7 {compiler} --prefix {}", tool("yaml_cpp").display()));
        place.copy_in("tests/fixtures/yaml_cpp");
        let build = "toolchain/bin/c++ -fPIC -c main.cc settings.cc
            toolchain/bin/c++ main.o settings.o -lyaml-cpp -o direct
            toolchain/bin/c++ -shared settings.o -lyaml-cpp -Wl,-soname,libsettings.so -o libsettings.so
            toolchain/bin/c++ main.o -L. -lsettings -Wl,-rpath,'$ORIGIN' -o indirect";
        place.shell(build).ok();
        place.forge("repair --toolchain toolchain --retrofit direct indirect --out shipped").ok();
        let expected = "port: 8080\nratio: 1.5\ncaught\n";
        for program in ["./direct", "./indirect"] {
            assert_eq!(place.command(program).ok().out, expected);
            assert_eq!(place.on_target(program).ok().out, expected);
        }
        // This toolchain knows nothing of the prefix.
        place.forge("make el7 --out plain").ok();
        place.forge("audit --toolchain plain shipped").ok();
        for program in ["direct", "indirect"] {
            assert_eq!(place.forge(&format!("run --toolchain plain shipped/{program}")).ok().out, expected);
        }
    }
}

#[test]
#[ignore = "needs conda's Python with setuptools"]
fn under_setuptools_a_prefix_comes_before_the_headers_of_condas_python() {
    let (place, python) = (Place::new(), tool("builders"));
    assert!(python.join("include/sqlite3.h").exists());
    place.write("prefix/include/sqlite3.h", "#define ORIGIN prefix\n");
    place.write("vendored/sqlite3.h", "#define ORIGIN vendored\n");
    place.make("el7 --prefix prefix").ok();
    place.write("module.c", "#include <sqlite3.h>\nint prefix;\nint *origin = &ORIGIN;\n");
    place.write("setup.py", "from setuptools import *\nsetup(name='a', ext_modules=[Extension('a', ['module.c'])])");
    place.shell(". toolchain/env.sh; $0/bin/python setup.py build_ext").arg(&python).ok().says(&["-isystem"]);

    // The user's own folders still come first.
    let preprocess = "toolchain/bin/cc -E module.c -isystem vendored -isystem $0/include -I$0/include/python3.11";
    place.shell(preprocess).arg(&python).ok().says(&["vendored/sqlite3.h"]);
    place.shell("toolchain/bin/cc -E module.c -isystem $0/include").arg(&python).ok().says(&["sqlite3_open"]);
}
