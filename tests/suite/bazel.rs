//! `examples/hello` under each real Bazel, in its sandbox.

use crate::support::bazel::Workspace;
use crate::support::{FORGE, Place, Run, matrix};

fn hello(version: &str, bzlmod: bool) -> Workspace {
    let workspace = Workspace::new("hello", version);
    std::fs::remove_file(workspace.place.path(if bzlmod { "WORKSPACE" } else { "MODULE.bazel" })).unwrap();
    workspace
}

macro_rules! versions {
    ($($name:ident: $version:literal, $bzlmod:literal, $target:literal, $glibc:literal;)*) => {$(
        #[test]
        #[ignore = "needs Bazel"]
        fn $name() {
            // third_party/ has rules of its own in old releases.
            let workspace = hello($version, $bzlmod);
            workspace.place.edit("BUILD", "//toolchain:", "//third_party/old:");
            workspace.make($target, "third_party/old");
            workspace.passes($target, "12.3.0", $glibc);
        }
    )*};
}

versions! {
    nightly_bazel_0_19: "0.19.1", false, "el6", "2.12";
    bazel_0_24: "0.24.1", false, "el7", "2.17";
    nightly_bazel_2: "2.0.0", false, "el6", "2.12";
    nightly_bazel_4: "4.2.2", false, "el7", "2.17";
    bazel_6: "6.5.0", false, "el7", "2.17";
    nightly_bazel_7_workspace: "7.7.1", false, "el6", "2.12";
    bazel_7_bzlmod: "7.7.1", true, "el7", "2.17";
    bazel_8: "8.7.0", true, "el7", "2.17";
}

#[test]
#[ignore = "needs Bazel"]
fn each_mode_has_its_flags_in_both_dialects() {
    for version in matrix(["7.7.1", "0.24.1"]) {
        let workspace = hello(version, false);
        let place = &workspace.place;
        workspace.make("el7", "toolchain");
        let sections = || place.command("toolchain/bin/readelf -SdlW bazel-bin/hello").ok();
        workspace.bazel("build --config=el7 -c opt //:hello //:libplugin.so -s").ok().says(&[
            "-O2",
            "-DNDEBUG",
            "-fstack-protector",
        ]);
        sections().says(&["BIND_NOW", "GNU_RELRO", ".note.gnu.build-id"]).never_says("RWE");
        workspace.bazel("build --config=el7-debug //:hello //:hello.dwp").ok();
        sections().says(&[".debug_addr"]);
        place.command("toolchain/bin/readelf -S bazel-bin/hello.dwp").ok().says(&[".debug_info.dwo"]);
        place.command("bazel-bin/hello").ok().says(&["glibc 2.17"]);
    }
}

#[test]
#[ignore = "needs Bazel"]
fn a_moved_workspace_behind_links_builds_and_runs_its_tests_on_the_target() {
    let mut workspace = hello("7.7.1", true);
    workspace.make("el6", "toolchain");
    let moved = Place::new();
    workspace.place.command("mv -T").args([workspace.place.path(""), moved.path("")]).ok();
    workspace.place = moved;
    workspace
        .output
        .shell("mkdir real && mv \"$PLACE/toolchain\" real/ && ln -s \"$PWD/real/toolchain\" \"$PLACE/\"")
        .env("PLACE", workspace.place.path(""))
        .ok();
    workspace
        .bazel("test --config=el6-run --features=compiler_param_file //...")
        .ok()
        .says(&["running on glibc 2.12", "2 tests pass"]);
}

#[test]
#[ignore = "needs Bazel"]
fn a_program_with_shared_libraries_starts_on_the_target_from_bazel_and_from_run() {
    let workspace = hello("6.5.0", false);
    let place = &workspace.place;
    workspace.make("el6", "toolchain");
    place.write(
        "shared/glibc.c",
        "#include <gnu/libc-version.h>\nconst char* glibc() { return gnu_get_libc_version(); }",
    );
    place
        .write("shared/main.c", "#include <stdio.h>\nconst char* glibc();\nint main() { printf(\"on %s\", glibc()); }");
    place.write(
        "shared/BUILD",
        "cc_binary(name = 'libglibc.so', srcs = ['glibc.c'], linkshared = True)\n\
         cc_binary(name = 'main', srcs = ['main.c', 'libglibc.so'])\n",
    );
    let mut run = workspace.bazel("run --config=el6-run //shared:main");
    run.env("OFFLINE_BAZEL_PATH", std::path::Path::new(FORGE).parent().unwrap()).ok().says(&["on 2.12"]);
    place.on_target("bazel-bin/shared/main").ok().says(&["on 2.12"]);
}

#[test]
#[ignore = "needs Bazel"]
fn works_from_an_external_repository() {
    let declare = "local_repository(name = \"old\", path = \"PATH\")\n";
    let in_module =
        "local_repository = use_repo_rule(\"@bazel_tools//tools/build_defs/repo:local.bzl\", \"local_repository\")\n";
    for (version, file, preamble) in matrix([("0.24.1", "WORKSPACE", ""), ("8.7.0", "MODULE.bazel", in_module)]) {
        let workspace = hello(version, !preamble.is_empty());
        let (place, out) = (&workspace.place, workspace.output.path("elsewhere"));
        place.write(file, place.read(file) + preamble + &declare.replace("PATH", out.to_str().unwrap()));
        place.edit("BUILD", "//toolchain:", "@old//:");
        workspace.make(&format!("el7 --bazel {version} --bazel-package @old//"), out.to_str().unwrap());
        workspace.passes("el7", "12.3.0", "2.17");
    }
}

#[test]
#[ignore = "needs Bazel and the host's g++"]
fn another_toolchain_under_the_config_fails_and_says_so() {
    for (version, rendered_for, flag) in [
        ("7.7.1", "6", "--extra_toolchains=@local_config_cc_toolchains//:all"),
        ("6.5.0", "7", "--noincompatible_enable_cc_toolchain_resolution"),
    ] {
        let workspace = hello(version, false);
        workspace.make(&format!("el7 --bazel {rendered_for}"), "toolchain");
        workspace
            .bazel(&format!("build --config=el7 {flag} //:hello"))
            .fails()
            .says(&["Bazel-did-not-select-a-sysroot-forge-toolchain"]);
    }
}

#[test]
#[ignore = "needs Bazel"]
fn a_missing_or_stale_payload_gives_the_sync_command() {
    for version in matrix(["8.7.0", "0.19.1"]) {
        let workspace = hello(version, version == "8.7.0");
        let place = &workspace.place;
        workspace.make("el7", "toolchain");
        place.shell("mv toolchain/payload/sha256-* toolchain/payload/sha256-older").ok();
        workspace.bazel("build --config=el7 //:hello").fails().says(&["Run: sysroot-forge sync toolchain"]);
        place.command("rm -r toolchain/payload").ok();
        workspace.bazel("build --config=el7 //:hello").fails().says(&["Run: sysroot-forge sync toolchain"]);
    }
}

#[test]
#[ignore = "needs Bazel and the host's g++"]
fn the_audit_rule_fails_for_the_hosts_build_and_advises_without_the_tool() {
    let workspace = hello("7.7.1", false);
    workspace.make("el7", "toolchain");
    workspace.bazel("test //:loads_on_target").exits(3).says(&["FAIL", "el7 has up to GLIBC_2.17"]);
    workspace
        .bazel("test //:loads_on_target")
        .arg("--test_env=SYSROOT_FORGE=")
        .exits(3)
        .says(&["Put sysroot-forge on PATH"]);
    let mut strict = workspace.bazel("test --config=el7 --incompatible_strict_action_env //:loads_on_target");
    strict.env("OFFLINE_BAZEL_PATH", std::path::Path::new(FORGE).parent().unwrap());
    strict.arg("--test_env=SYSROOT_FORGE=").ok();
}

#[test]
#[ignore = "needs Bazel"]
fn clang_builds_the_example() {
    let workspace = hello("7.7.1", true);
    workspace.make("el7 --clang 18", "toolchain");
    workspace.passes("el7", "Clang 18", "2.17");
}

#[test]
#[ignore = "needs Bazel and qemu-user-static"]
fn registered_toolchains_are_chosen_by_platform_and_host_tools_still_run() {
    let workspace = hello("7.7.1", true);
    let place = &workspace.place;
    workspace.make("el7", "toolchain");
    workspace.make("el6", "el6");
    workspace.make("el8 --arch aarch64", "arm");
    place.write(
        "MODULE.bazel",
        "register_toolchains(\"//arm:platform_toolchain\", \"//el6:platform_toolchain\", \"//toolchain:toolchain\")\n",
    );
    for (flag, folder, built_by) in [
        ("--platforms=//el6:platform", "el6", "12.3.0, glibc 2.12"),
        ("--config=el8-aarch64", "arm", "14.3.0, glibc 2.28"),
    ] {
        workspace.bazel(&format!("build {flag} //:hello //:tool_greeting")).ok();
        place.forge(&format!("run --toolchain {folder} bazel-bin/hello")).ok().says(&[built_by]);
        assert!(place.read("bazel-bin/tool_greeting.txt").contains("glibc 2.17"));
    }
}

/// The glibc whose headers build `//:hello` under these flags.
fn built_for(workspace: &Workspace, flags: &str) -> String {
    workspace.bazel(&format!("build {flags} //:hello")).ok().never_says("deprecated");
    let greeting = workspace.place.command("bazel-bin/hello").ok().out;
    greeting.trim().rsplit(' ').next().unwrap().into()
}

const FOR_ARM: &str = "
load('//arm:defs.bzl', 'audit_test', 'built_for_target')
load('//el6:defs.bzl', 'on_target_test')
built_for_target(name = 'built', targets = ['//:hello', '//:tool_greeting'])
audit_test(name = 'loads', targets = [':built'])
on_target_test(name = 'runs', test = ':echo')
cc_test(name = 'echo', srcs = ['echo.c'], data = ['echo.c'], args = [\"'a b'\", '$(location echo.c)'], env = {'WORD': \"it's\"})
platform(name = 'like_el6', parents = ['//el6:platform'])
";

const ECHO: &str = r#"#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
int main(int count, char** words) {
  printf("[%s] [%s] on %s\n", words[1], getenv("WORD"), gnu_get_libc_version());
  return !fopen(words[2], "r");
}"#;

#[test]
#[ignore = "needs Bazel, the host's g++ and user namespaces"]
fn a_platforms_toolchain_wins_under_any_config_or_the_build_fails() {
    for version in matrix(["7.7.1", "8.7.0"]) {
        let workspace = hello(version, true);
        let place = &workspace.place;
        place.copy_in("tests/fixtures/checks");
        place.edit("BUILD", "\ncc_library(", "\npackage(default_visibility = ['//visibility:public'])\ncc_library(");
        place.write("cross/BUILD", FOR_ARM);
        place.write("cross/echo.c", ECHO);
        workspace.make("el6", "el6");
        workspace.make("el7 --arch aarch64", "arm");
        workspace.make("el7", "toolchain");

        assert_eq!(built_for(&workspace, "--config=el7 --platforms=//el6:platform"), "2.12");
        assert_eq!(built_for(&workspace, "--config=el7 --platforms=//cross:like_el6"), "2.12");
        // With no config, nothing sets --dynamic_mode=off.
        workspace.bazel("test --platforms=//el6:platform //checks:good").ok();
        workspace
            .bazel("test --config=el7 //cross:loads //cross:runs //checks:low")
            .ok()
            .says(&["[a b] [it's] on 2.12"]);
        assert!(place.path("bazel-bin/checks/liblow.so").exists());
        assert!(place.read("bazel-bin/cross/built/tool_greeting.txt").contains("glibc 2.17"));
        workspace.bazel("build --config=el7 --config=el7-aarch64 //:hello //:tool_greeting").ok();
        place.forge("audit --toolchain arm bazel-bin/hello").ok();
        assert!(place.read("bazel-bin/tool_greeting.txt").contains("glibc 2.17"));

        // Nothing registers el6 now.
        place.edit("el6/toolchain.bazelrc", "build --extra_toolchains=//el6:platform_toolchain\n", "");
        let for_el6 = "build --platforms=//el6:platform //:hello";
        let registered = format!("{for_el6} --extra_toolchains=//toolchain:toolchain");
        workspace.bazel(&registered).fails().says(&["belongs to another sysroot-forge toolchain"]);
        let under_config = workspace.bazel(&format!("{for_el6} --config=el7")).fails();
        // Bazel 8 would get the host's compiler from rules_cc, whose stand-in has none.
        if version == "7.7.1" {
            under_config.says(&["Bazel-did-not-select"]);
            workspace.bazel("build //cross:runs").fails().says(&["Bazel chose another compiler than el6"]);
        }
    }
}

#[test]
#[ignore = "needs Bazel"]
fn two_toolchains_of_one_target_need_two_names() {
    for version in matrix(["7.7.1", "6.5.0", "2.0.0"]) {
        let workspace = hello(version, false);
        let place = &workspace.place;
        workspace.make("el7", "toolchain");
        place.forge("make el7 --gcc 13 --out newer").ok().says(&["toolchain defines --config=el7 too", "--name"]);
        place.write(".bazelrc", place.read(".bazelrc") + "import %workspace%/newer/toolchain.bazelrc\n");
        workspace.bazel("build --config=el7 //:hello").fails().says(&["//toolchain", "each define --config=el7"]);

        place.forge("make el7 --gcc 13 --name newer --out newer").ok().never_says("warning");
        for (config, compiler) in [("el7", "12.3.0"), ("newer", "13.2.0")] {
            workspace.bazel(&format!("run --config={config} //:hello")).ok().says(&[compiler]);
        }
    }
}
