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
