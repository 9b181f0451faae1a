//! The tools that a developer uses beside the compiler: sanitizers, gdb, clangd and profiles.

mod debug_info;
mod profiles;

use crate::support::{Place, Run, check_each, tool};

#[test]
#[ignore = "needs a Python that runs on el7, and user namespaces"]
fn a_sanitizer_names_the_line_in_a_library_that_python_loads() {
    check_each(&["el7".into(), "el7 --clang 18".into()], |place| {
        place.write(
            "bug.c",
            "#include <stdlib.h>\nint bug(void) {\n  int* p = malloc(4);\n  free(p);\n  return *p;\n}\n",
        );
        place.command("toolchain/bin/cc -w -g -fsanitize=address -shared -fPIC bug.c -o bug.so").ok();
        let (python, code) = (tool("builders").display().to_string(), "import ctypes; ctypes.CDLL('./bug.so').bug()");
        let report = ["heap-use-after-free", "bug.c:5"];
        let here =
            ". toolchain/env.sh; LD_PRELOAD=$($CC -print-file-name=libasan.so) setarch -R $0/bin/python -c \"$1\"";
        place.shell(here).args([&python, code]).fails().says(&report);
        let there =
            "setarch -R sysroot-forge run --toolchain toolchain --preload libasan.so --bind $0 $0/bin/python -c \"$1\"";
        place.shell(there).args([&python, code]).fails().says(&report);
        place.on_target("--preload libnone.so ./bug.so").refuses(&["cannot preload"]);
    });
}

#[test]
#[ignore = "needs gdb"]
fn gdb_prints_a_containers_contents() {
    let place = Place::with_toolchain("el7");
    place.write(
        "main.cc",
        "#include <map>\n#include <string>\nint main() {\n  std::map<std::string, int> ages{{\"a\", 7}};\n  return 0;\n}\n",
    );
    place.command("toolchain/bin/c++ -g main.cc -o main").ok();
    let debug = "gdb -nx -batch -x toolchain/gdb.py -ex 'break 5' -ex run -ex 'print ages' main";
    place.shell(debug).ok().says(&["std::map with 1 element = {[\"a\"] = 7}"]);
    place.forge("verify toolchain").ok();
}

#[test]
#[ignore = "needs clangd"]
fn clangd_reads_the_targets_headers() {
    check_each(&["el7".into(), "el7 --clang 18".into()], |place| {
        place.write(
            "main.cc",
            "#include <immintrin.h>\n#include <string>\nstatic_assert(__GLIBC_MINOR__ == 17, \"\");\n",
        );
        let command = format!("{} -c main.cc", place.path("toolchain/bin/c++").display());
        let entry = serde_json::json!([{ "directory": place.path(""), "file": "main.cc", "command": command }]);
        place.write("compile_commands.json", entry.to_string());
        place.command("clangd-19 --check=main.cc").fails();
        place.shell("clangd-19 --check=main.cc --query-driver=\"$PWD/toolchain/bin/*\"").ok().says(&["0 errors"]);
    });
}
