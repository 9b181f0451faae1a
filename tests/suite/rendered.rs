//! Rendered files read as if written by hand.

use crate::support::{Place, Run, check_each, tool};

#[test]
#[ignore = "needs shellcheck and buildifier"]
fn scripts_pass_shellcheck_and_starlark_passes_buildifier() {
    let flags = [
        "el7",
        "el6 --bazel 0.19.1",
        "el7 --bazel 6.5 --tensorflow 2.18 --cuda 12.4",
        "el7 --clang 18 --cuda 12.4 --cuda-compiler clang",
        "el7 --arch aarch64 --bazel 4.2",
    ];
    let fork = Place::new();
    fork.write("tensorflow/tensorflow.bzl", "VERSION = \"2.18.0\"");
    for flags in ["", "--cuda 12.4", "--cuda 12.4 --clang 18 --cuda-compiler clang"] {
        fork.make(&format!("el7 --tensorflow auto {flags}")).ok();
        let scripts = "toolchain/configure-tensorflow toolchain/bin/crosstool*";
        fork.shell(&format!("{} -x {scripts}", tool("checkers/bin/shellcheck").display())).ok();
    }
    check_each(&flags.map(String::from), |place: &Place| {
        let checkers = tool("checkers/bin").display().to_string();
        place
            .shell(&format!("{checkers}/shellcheck -x toolchain/env.sh $(ls -d toolchain/bin/* | grep -v specs)"))
            .ok();
        // Before Bazel 9 the C++ rules are built in, which buildifier would have loaded from rules_cc.
        let is_newest = place.read("toolchain/BUILD").contains("@rules_cc");
        let warnings = if is_newest {
            "default"
        } else {
            "-native-cc-common,-native-cc-library,-native-cc-toolchain,-native-cc-toolchain-suite"
        };
        let buildifier = format!("{checkers}/buildifier --mode=diff --diff_command='diff -u' --lint=warn");
        place.shell(&format!("{buildifier} --warnings={warnings} toolchain/BUILD toolchain/*.bzl")).ok();
    });
}

#[test]
#[ignore = "needs buildifier"]
fn the_module_and_its_repositories_pass_buildifier() {
    let place = Place::new();
    place.copy_in("module");
    place.write("labels/WORKSPACE", "");
    let write_labels =
        "bazel-repository labels --repository el7 --running-bazel 9 --target el7 --cuda 12.4 --sibling el6";
    place.forge(write_labels).arg("--out").arg(place.path("labels")).ok();
    let check = "\"$0\" --mode=diff --diff_command='diff -u' --lint=warn -r .";
    place.shell(check).arg(tool("checkers/bin/buildifier")).ok();
}
