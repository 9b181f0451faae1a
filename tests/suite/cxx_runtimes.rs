//! `--cxx-runtime`: one shared C++ library, and the old string ABI without a devtoolset.

use crate::runtime::check_programs;
use crate::support::bazel::Workspace;
use crate::support::{Place, Run, check_each, matrix, tool};

const HOSTS_LIBSTDCXX: &str = "/usr/lib/x86_64-linux-gnu/libstdc++.so.6";

fn build_state_program(place: &Place) {
    place.copy_in("tests/fixtures/process_state");
    place
        .command("toolchain/bin/c++ -std=c++17 -shared -fPIC state_library.cc -Wl,-soname,libstate.so -o libstate.so")
        .ok();
    place.command("toolchain/bin/c++ -std=c++17 state.cc libstate.so -o state").ok();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_shared_runtime_has_one_state_also_beside_the_systems() {
    let flags = ["el7", "el6 --gcc 15", "el6 --clang 18"].map(|flags| format!("{flags} --cxx-runtime shared"));
    check_each(&flags, |place| {
        build_state_program(place);
        place.command("toolchain/bin/c++ allocator.cc -o allocator").ok();
        for program in ["./state", "./allocator"] {
            place.on_target(program).ok();
            place.command(program).env_clear().ok();
            place.command(program).env("LD_PRELOAD", HOSTS_LIBSTDCXX).ok();
        }
        check_programs(place);
    });
}

#[test]
#[ignore = "needs user namespaces"]
fn the_audit_asks_for_the_shared_runtime_and_a_program_finds_it_once_shipped() {
    let place = Place::with_toolchain("el7 --cxx-runtime shared");
    build_state_program(&place);
    place.forge("verify toolchain").ok();
    place.shell("mkdir -p product/{bin,lib}; cp state product/bin; cp libstate.so product/lib").ok();
    place.forge("audit --target el7 product").exits(1).says(&["libstdc++-gcc12.3.0-glibc2.17.so", "runtime/shared"]);
    place.shell("cp toolchain/payload/runtime/shared/libstdc++-* product/lib").ok();
    place.forge("audit --target el7 product").ok();
    place.shell("rm -r toolchain; product/bin/state").ok();

    place.make("el7").ok();
    build_state_program(&place);
    place.command("./state").env("LD_LIBRARY_PATH", ".").exits(4).says(&["FAILED the global locale"]);
}

#[test]
#[ignore = "needs Bazel and user namespaces"]
fn bazel_links_tests_dynamically_against_a_shared_runtime() {
    for version in matrix(["0.24.1", "7.7.1"]) {
        let workspace = Workspace::new("hello", version);
        workspace.place.edit("BUILD", "targets = [", "targets = [\"//toolchain:shared_libraries\",");
        workspace.place.edit("BUILD", "//toolchain:", "//third_party/el6:");
        workspace.make("el6 --cxx-runtime shared", "third_party/el6");
        workspace.passes("el6", "12.3.0", "2.12");
        let needs = workspace.place.command("third_party/el6/bin/readelf -d bazel-bin/greeting_test").ok();
        needs.says(&["libgreeting.so", "libstdc++-gcc12"]).never_says("/tmp/");
        workspace.place.command("bazel-bin/hello").ok().says(&["glibc 2.12"]);
        workspace.bazel("test --config=el6-run //:greeting_test").ok().says(&["running on glibc 2.12"]);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn the_old_string_abi_works_in_programs_libraries_and_static_links() {
    let flags =
        ["el7 --cxx-runtime static", "el6 --gcc 15 --cxx-runtime static", "el7 --clang 18 --cxx-runtime shared"];
    check_each(&flags.map(|flags| format!("{flags} --cxx-abi old")), |place| {
        check_programs(place);
        // Without PIE the program holds a copy of the empty string's storage.
        for flags in ["-fno-pie -no-pie -L. -lfirst -lsecond", "-static first.cc second.cc"] {
            place.command(&format!("toolchain/bin/c++ -std=c++17 across.cc {flags} -o other")).ok();
            place.on_target("./other").env("LD_LIBRARY_PATH", ".").ok().says(&["across ok"]);
        }
    });
}

#[test]
#[ignore = "needs TensorFlow 2.2.0 and user namespaces"]
fn an_op_with_a_string_attribute_works_in_tensorflow_2_2() {
    let python = tool("tensorflow_2_2").display().to_string();
    let place = Place::with_toolchain("el7 --cxx-abi old --cxx-runtime static");
    place.copy_in("tests/fixtures/old_abi_op");
    place.write("exports.map", "{ local: *; };");
    let build = format!(
        "toolchain/bin/c++ -std=c++14 -w -O1 -shared -fPIC greet_op.cc -o greet_op.so -Wl,--version-script=exports.map \
         -I{python}/site/tensorflow/include {python}/site/tensorflow/libtensorflow_framework.so.2"
    );
    place.command(&build).ok();
    place.forge("audit --target el7 --allow libtensorflow_framework.so.2 greet_op.so").ok();
    let mut run = place.on_target(&format!("--bind {python} {python}/bin/python try_op.py"));
    run.env("PYTHONPATH", format!("{python}/site")).ok().says(&["['hello w_rld', 'w_rld']", "no name, 1 times"]);
}
