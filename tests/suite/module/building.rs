//! Builds with the module's toolchains.

use super::{declare_only, example, fetched, file_url, mirror_of, release, use_only_mirror};
use crate::farm::build_remotely;
use crate::support::bazel::Workspace;
use crate::support::{Place, Run, matrix, project};

const PLATFORMS: &str = "
platform(name = 'like_el6', parents = ['@el6//:platform'])
[platform(name = glibc, parents = ['@bazel_tools//tools:host_platform'], constraint_values = ['@sysroot_forge//glibc:' + glibc])
 for glibc in ['2.12', '2.28']]
genrule(name = 'selected', outs = ['selected.txt'], cmd = select({'@sysroot_forge//glibc:2.12': 'echo old >$@'}))
";

fn builds_for_three_targets_in_one_command(version: &str) {
    let mut workspace = example(version);
    use_only_mirror(&mut workspace, &mirror_of(&["el6", "el7", "el7 --arch aarch64"]));
    let place = &workspace.place;
    let unused = "forge.toolchain(name = 'unused', target = 'el9', cuda = '12.4')
use_repo(forge, 'unused')
register_toolchains('@unused//:toolchain')";
    place.write("MODULE.bazel", place.read("MODULE.bazel") + unused);
    let tested = workspace.bazel("test //...").ok().never_says("WARNING").never_says("DEBUG");
    tested.says(&[
        "4 tests pass",
        "will load on el6 (x86_64)",
        "will load on el7 (x86_64)",
        "will load on el7 (aarch64)",
        "built for glibc 2.17, running on 2.17",
    ]);
    place.command("bazel-bin/for_el6/hello").ok().says(&["built for glibc 2.12"]);
    place.command("nm bazel-bin/hello").ok().says(&["getauxval"]);
    let mut with_downloads = fetched(&workspace);
    with_downloads.retain(|name| name.ends_with("_files") || name.ends_with("_install"));
    with_downloads.sort();
    assert_eq!(with_downloads, ["el6_files", "el7_arm_files", "el7_files", "el7_install"]);

    // Only el7 is registered for x86_64 before the unused el9.
    place.write("platforms/BUILD", PLATFORMS);
    for platform in ["@el6//:platform", "//platforms:like_el6", "//platforms:2.12"] {
        workspace.bazel(&format!("build --platforms={platform} //:hello //platforms:selected")).ok();
        place.command("bazel-bin/hello").ok().says(&["built for glibc 2.12"]);
    }
    workspace
        .bazel("build --platforms=//platforms:2.28 //:hello")
        .fails()
        .says(&["asks for another toolchain or glibc"]);
    workspace.bazel("run --run_under=@el7//:run //:hello").ok().says(&["running on 2.17"]);
}

#[test]
#[ignore = "needs Bazel, jq and user namespaces"]
fn bazel_7_builds_for_three_targets_in_one_command() {
    builds_for_three_targets_in_one_command("7.7.1");
}

#[test]
#[ignore = "needs Bazel, jq and user namespaces"]
fn bazel_8_builds_for_three_targets_in_one_command() {
    builds_for_three_targets_in_one_command("8.7.0");
}

#[test]
#[ignore = "needs Bazel, jq and buildbox"]
fn two_folders_share_their_actions_and_a_bare_remote_worker_gives_the_same_bytes() {
    let (mirror, shared) = (mirror_of(&["el7"]), Place::new());
    let [first, second] = ["8.7.0"; 2].map(|version| {
        let mut workspace = example(version);
        use_only_mirror(&mut workspace, &mirror);
        declare_only(&workspace, "target = 'el7'");
        workspace
    });
    let with_cache = format!("build --disk_cache={} //:hello", shared.path("disk").display());
    first.bazel(&with_cache).ok().says(&["2 linux-sandbox"]);
    second.bazel(&with_cache).ok().says(&["2 disk cache hit"]).never_says("linux-sandbox");

    second.bazel("clean").ok();
    second.bazel("shutdown").ok();
    build_remotely(&second, "//:hello");
    assert!(first.place.bytes("bazel-bin/hello") == second.place.bytes("bazel-bin/hello"));
}

#[test]
#[ignore = "needs Bazel, jq and user namespaces"]
fn nightly_cuda_and_clangs_checks_work_through_the_module() {
    let mut workspace = example("8.7.0");
    use_only_mirror(&mut workspace, &mirror_of(&["el7 --clang 18 --cuda 12.4"]));
    let place = &workspace.place;
    place.copy_in("examples/cuda");
    place.copy_in("tests/fixtures/checks");
    let build_file = place.read("BUILD").replace("//toolchain:", "@el7//:");
    declare_only(&workspace, "target = 'el7', clang = '18', cuda = '12.4', gpu_arch = ['sm_80']");
    place.write("BUILD", build_file);
    place.write(".bazelversion", "8.7.0");
    let checked = "--features=layering_check --features=thin_lto";
    workspace
        .bazel(&format!("test {checked} //checks:good //:sum_squares //:driver_version"))
        .ok()
        .says(&["NVIDIA's licence"]);
    workspace.bazel("run --run_under=@el7//:run //:sum_squares").ran().says(&["built for glibc 2.17, running on 2.17"]);
    workspace.bazel(&format!("build {checked} //checks:bad_layers")).fails().says(&["does not depend on a module"]);
}

#[test]
#[ignore = "needs Bazel, jq and user namespaces"]
fn a_workspace_file_gets_the_same_from_a_macro() {
    let mirror = mirror_of(&["el6", "el7", "el7 --arch aarch64"]);
    let name = format!("sysroot-forge-{}-bazel", env!("CARGO_PKG_VERSION"));
    let url = file_url(&release().join(format!("{name}.tar.gz")));
    let declarations = format!(
        "load('@bazel_tools//tools/build_defs/repo:http.bzl', 'http_archive')
http_archive(name = 'sysroot_forge', strip_prefix = '{name}', urls = ['{url}'])
load('@sysroot_forge//:workspace.bzl', 'forge_toolchain')
forge_toolchain(name = 'el7', target = 'el7')
forge_toolchain(name = 'el6', target = 'el6')
forge_toolchain(name = 'el7_arm', target = 'el7', arch = 'aarch64')
register_toolchains('@el7//:toolchain')
"
    );
    for (version, needs_flag) in matrix([("5.4.1", true), ("6.5.0", true), ("7.7.1", false)]) {
        let mut workspace = Workspace::new("module", version);
        workspace.flags.push("--repository_cache=".into());
        use_only_mirror(&mut workspace, &mirror);
        let place = &workspace.place;
        place.command("rm MODULE.bazel").ok();
        place.write("WORKSPACE", &declarations);
        if needs_flag {
            let line = "build --incompatible_enable_cc_toolchain_resolution";
            workspace.bazel("build //:hello").fails().says(&[line]);
            place.write(".bazelrc", line);
        }
        workspace.bazel("test //...").ok().says(&["4 tests pass", "built for glibc 2.17, running on 2.17"]);
        place.command("bazel-bin/for_el6/hello").ok().says(&["built for glibc 2.12"]);
    }
}

#[test]
#[ignore = "needs Bazel, jq and user namespaces"]
fn nightly_the_walk_through_prints_what_it_shows() {
    let page = std::fs::read_to_string(project("docs/guides/first-project.md")).unwrap();
    let blocks: Vec<_> = page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap()).collect();
    let [module, run, ran, tests, test, tested] = blocks.iter().map(|(_, text)| *text).collect::<Vec<_>>()[..] else {
        panic!("the page has other blocks: {blocks:?}");
    };
    let mut workspace = example("8.7.0");
    use_only_mirror(&mut workspace, &mirror_of(&["el7"]));
    workspace.place.write("MODULE.bazel", module);
    workspace.place.write("BUILD", format!("{tests}cc_binary(name = 'hello', srcs = ['hello.cc'])"));
    for (command, shown) in [(run, ran), (test, tested)] {
        workspace.bazel(command.strip_prefix("bazel ").unwrap()).ok().says(&shown.lines().collect::<Vec<_>>());
    }
}
