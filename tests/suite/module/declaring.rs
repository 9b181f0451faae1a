//! What a toolchain's declaration may say, and the files of a release.

use super::{declare_only, example, mirror_of, release, use_only_mirror};
use crate::support::{FORGE, Place, Run, matrix, project};

#[test]
fn each_choice_of_make_is_an_attribute() {
    let help = Place::new().forge("make --help").ok().out;
    let (own_flags, _) = help.split_once("Global options").unwrap();
    let flag_lines = own_flags.lines().filter(|line| line.trim_start().starts_with('-') && line.find('-') < Some(8));
    let mut flags: Vec<String> =
        flag_lines.map(|line| line.split("--").nth(1).unwrap().split(' ').next().unwrap().replace('-', "_")).collect();
    // The module knows the folder, the Bazel and the name by itself.
    flags.retain(|flag| !["out", "check", "force", "help", "bazel", "bazel_package", "name"].contains(&flag.as_str()));
    flags.extend(["target".into(), "lock".into()]);
    flags.sort();

    let choices = std::fs::read_to_string(project("module/private/choices.bzl")).unwrap();
    let attributes: Vec<&str> =
        choices.lines().filter(|line| line.contains(": attr.")).map(|line| line.split('"').nth(1).unwrap()).collect();
    assert_eq!(attributes, flags);
}

#[test]
#[ignore = "needs Bazel and jq"]
fn a_lock_gives_its_payload_and_a_wrong_choice_gives_the_products_message() {
    let mut workspace = example("8.7.0");
    let mirror = mirror_of(&["el6"]);
    use_only_mirror(&mut workspace, &mirror);
    let place = &workspace.place;
    for (attributes, message) in [
        ("target = 'el77'", &["error: ", "el77", "hint: "][..]),
        ("target = 'el7', gcc = 'twelve'", &["give only the major version", "is an attribute of the toolchain"]),
        ("target = 'el7', arch = 'aarch64', cuda = '12.4'", &["CUDA", "hint: "]),
        ("gcc = '12'", &["the toolchain has no target"]),
        ("lock = '//:hello.cc', gcc = '12'", &["a lock holds every choice"]),
        ("lock = '//:hello.cc'", &["cannot use", "hello.cc", "hint: "]),
    ] {
        declare_only(&workspace, attributes);
        let failed = workspace.bazel("build //:hello").fails().never_says("Usage:");
        failed.says(&["sysroot-forge cannot make the toolchain el7"]).says(message);
    }

    // This lock was made for an old Bazel, and saved on Windows.
    let lock = Place::with_toolchain("el6 --bazel 0.24").read("toolchain/forge.lock");
    place.write("el6.lock", format!("\u{feff}{}", lock.replace('\n', "\r\n")));
    declare_only(&workspace, "lock = '//:el6.lock'");
    workspace.bazel("run //:hello").ok().says(&["built for glibc 2.12"]);
    for released in matrix(["format-2-el7.lock", "format-1-el7.lock"]) {
        place.write("released/forge.lock", std::fs::read(project("tests/fixtures/locks").join(released)).unwrap());
        place.forge("mirror released --bare --out").arg(&mirror).ok();
        place.command("mv released/forge.lock el6.lock").ok();
        workspace.bazel("run //:hello").ok().says(&["built for glibc 2.17"]);
    }
    let digest = lock.lines().find(|line| line.starts_with("payload_sha256")).unwrap();
    place.write("el6.lock", lock.replace(digest, &format!("payload_sha256 = \"{}\"", "0".repeat(64))));
    workspace.bazel("build //:hello").fails().says(&["but the lock expects 0000"]);
}

#[test]
#[ignore = "needs jq"]
fn the_archive_is_the_same_for_any_address_and_the_registry_keeps_earlier_releases() {
    let (place, version) = (Place::new(), env!("CARGO_PKG_VERSION"));
    let versions = "site/registry/modules/sysroot_forge";
    place.write(&format!("{versions}/0.0.1/MODULE.bazel"), "");
    let release_to = |address: &str| {
        let mut command = place.shell("umask 077; exec \"$0\" \"$@\"");
        command.arg(project("scripts/release-module")).args([FORGE, "site", address]);
        command
    };
    release_to("files.example.com").exits(2).says(&["must start with https://"]);
    release_to("https://files.example.com/forge/").ok();
    let archive = format!("sysroot-forge-{version}-bazel.tar.gz");
    assert!(place.bytes(&format!("site/{archive}")) == std::fs::read(release().join(&archive)).unwrap());
    let field = |file: &str, name: &str| place.command(&format!("jq -cr .{name} {versions}/{file}")).ok().out;
    assert_eq!(field(&format!("{version}/source.json"), "url"), format!("https://files.example.com/forge/{archive}\n"));
    assert_eq!(field("metadata.json", "versions"), format!("[\"0.0.1\",\"{version}\"]\n"));
}

#[test]
fn the_example_and_the_docs_name_this_release() {
    let version = env!("CARGO_PKG_VERSION");
    let (dependency, archive) = (format!("\"sysroot_forge\", version = \"{version}\""), format!("-{version}-bazel"));
    for (file, naming) in [
        ("examples/module/MODULE.bazel", &dependency),
        ("docs/guides/first-project.md", &dependency),
        ("docs/guides/install.md", &archive),
        ("docs/reference/bazel-module.md", &archive),
    ] {
        assert!(std::fs::read_to_string(project(file)).unwrap().contains(naming), "{file} lacks {naming}");
    }
}
