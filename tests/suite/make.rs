//! `make`: the main job, its refusals, and what it does to an earlier toolchain.

use crate::support::{FORGE, Place, Run, WRAPPER, el7_mirror};

#[test]
fn makes_a_toolchain_that_builds_after_it_is_moved() {
    let place = Place::new();
    place.make("CentOS7").ok().says(&[
        "GCC 12",
        "echo 'import %workspace%/toolchain/toolchain.bazelrc' >> .bazelrc",
        "bazel test --config=el7 //...",
    ]);
    assert_eq!(place.names(""), ["toolchain"]);
    place.command("mv toolchain").arg("a b'c $d \"é").ok();
    place.copy_in("examples/hello");
    let compile = "\"$0\"/bin/c++ hello.cc greeting.cc motto.S -o hello";
    place.shell(compile).arg("a b'c $d \"é").ok();
    place.command("./hello").ok().says(&["compiler 12.3.0, glibc 2.17"]);
    place.forge("audit --target el7 hello").ok().never_says("warning");
    place.shell("mv a* 100% && 100%/bin/c++ hello.cc").exits(1).says(&["misread the % in 100%/bin"]);
    place.shell(r"mv 100% 'a\b' && 'a\b/bin/c++' hello.cc").exits(1).says(&["misread the backslash"]);
}

#[test]
fn the_folder_is_small_relocatable_and_keeps_its_licences() {
    let place = Place::with_toolchain("el7");
    let mut size = 0;
    for entry in walkdir::WalkDir::new(place.path("toolchain")).into_iter().map(Result::unwrap) {
        size += entry.metadata().unwrap().len();
        if let Ok(target) = std::fs::read_link(entry.path()) {
            assert!(target.is_relative() && entry.path().is_file(), "{}", entry.path().display());
        }
    }
    assert!(size < 250_000_000, "{size}");
    place.command("grep -rlF").arg(place.path("")).arg("toolchain").exits(1);
    place.command("grep -rE --exclude-dir=payload").args(["[ =\"']/(home|root|tmp|opt)/", "toolchain"]).exits(1);
    let licences = place.names("toolchain/payload/licenses").join(" ");
    assert!(["binutils", "gcc", "sysroot"].iter().all(|package| licences.contains(package)), "{licences}");
}

#[test]
fn the_dialect_follows_the_flag_then_the_workspace_then_tensorflow() {
    let place = Place::new();
    let renders = |flags: &str, said: &str, file: &str| {
        place.make(&format!("el7 --force {flags}")).ok().says(&[said]);
        let names = place.names("toolchain");
        let dialects: Vec<_> = names.iter().filter(|name| *name == "CROSSTOOL" || name.starts_with("cc_")).collect();
        assert_eq!(dialects, [file]);
    };
    renders("", "the newest", "cc_toolchain_config.bzl");
    assert!(place.read("toolchain/BUILD").contains("@rules_cc//"));
    renders("--tensorflow 2.16", "Bazel 6.5.0", "cc_toolchain_config.bzl");
    assert!(!place.read("toolchain/BUILD").contains("@rules_cc//"));
    place.write("WORKSPACE", "");
    place.write(".bazelversion", "\u{feff}# pinned\r\n0.24.1\r\n");
    renders("--tensorflow 2.16", "Bazel 0.24.1 (from .bazelversion)", "CROSSTOOL");
    renders("--bazel 0.25", "from --bazel", "cc_toolchain_config.bzl");
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let place = Place::new();
    for (flags, cause) in [
        ("centso7", "did you mean `el7`"),
        ("ubunto18.04", "did you mean `ubuntu18.04`"),
        ("fedora30", "glibc2.N stands for any"),
        ("manylinux1", "no sysroot is that old"),
        ("glibc2.14 --arch aarch64", "nothing is known of glibc 2.14 on aarch64"),
        ("el7 --mold --clang 18", "--mold is not offered"),
        ("el7 --gcc 4", "choose one of 7, 8"),
        ("el7 --devtoolset 7 --cxx-abi new", "only the old string ABI"),
        ("el7 --cuda 12.4 --gcc 15", "accepts GCC up to 13"),
        ("el7 --cuda /nowhere", "/nowhere"),
        ("el7 --catalog nowhere.toml", "nowhere.toml"),
        ("el7 --offline", "drop --offline"),
    ] {
        place.forge_alone(&format!("make {flags} --out toolchain")).refuses(&[cause]);
        assert!(place.names("").iter().all(|name| name == "cache"), "{flags}");
    }
    for out in ["a\\b/toolchain", "a\nb/toolchain"] {
        place.forge_alone("make el7 --out").arg(out).refuses(&["backslash or a line break"]);
    }
    place.forge_alone("make el7 --offline --out deep/er/toolchain").refuses(&["cannot get"]);
    place.forge_alone("make el7 --out new --cache-dir new/cache").refuses(&["lies inside"]).never_says("Fetching");
    assert_eq!(place.names(""), ["cache"]);
    place.forge_alone("make el7").exits(2).says(&["--out <DIR>"]).never_says("--cache-dir");
    place.write("WORKSPACE", "");
    for out in ["a b", "a$b", "a%b", "é", "a\"b"] {
        place.forge_alone("make el7 --out").arg(out).refuses(&["cannot be a Bazel package"]);
    }
}

#[test]
fn without_a_network_the_error_names_each_place_tried() {
    let place = Place::new();
    place.forge_alone("make el7 --out toolchain --mirror empty").refuses(&["empty/", "127.0.0.1:9", "network"]);
    assert_eq!(place.names(""), ["cache"]);
}

#[test]
fn a_folder_that_it_did_not_make_is_left_alone() {
    let place = Place::new();
    place.write("toolchain/thesis.txt", "mine");
    place.write("file", "mine");
    let before = place.tree("");
    place.make("el7 --force").refuses(&["did not make it"]);
    place.forge("make el7 --out file").refuses(&["not a folder"]);
    place.forge("make el7 --out file/below").refuses(&["cannot write beside"]);
    place.forge("make el7 --out /proc/toolchain").refuses(&["cannot write beside"]);
    assert_eq!(place.tree(""), before);
}

#[test]
fn a_failure_leaves_the_previous_toolchain_whole() {
    let place = Place::with_toolchain("el7");
    let before = place.tree("toolchain");
    place.forge_alone("make el6 --out toolchain --offline --mirror").arg(el7_mirror()).refuses(&["cannot get"]);
    assert_eq!(place.tree("toolchain"), before);
    assert_eq!(place.names(""), ["cache", "toolchain"]);
}

#[test]
fn edits_and_added_files_are_never_lost() {
    let place = Place::with_toolchain("el7");
    place.write("toolchain/notes/mine.txt", "mine");
    place.write("toolchain/payload/sysroot/usr/include/mine.h", "my header");
    place.edit("toolchain/BUILD", "package(", "# my edit\npackage(");
    place.make("el7").refuses(&["by hand", "BUILD", "--force"]);
    assert!(place.read("toolchain/BUILD").contains("my edit"));

    place.make("el7 --force").ok().says(&["set-aside/1"]);
    assert!(!place.read("toolchain/BUILD").contains("my edit"));
    assert!(place.read("toolchain/set-aside/1/BUILD.edited").contains("my edit"));
    assert_eq!(place.read("toolchain/set-aside/1/payload/sysroot/usr/include/mine.h"), "my header");
    assert_eq!(place.read("toolchain/notes/mine.txt"), "mine");
}

#[test]
fn an_earlier_choice_is_not_dropped_silently() {
    let place = Place::with_toolchain("el7 --bazel 6.5 --host-python");
    place.make("el7").refuses(&["would drop --bazel 6.5 --host-python", "make el7 --bazel 6.5 --host-python --out"]);
    place.make("el8").refuses(&["make el8 --bazel 6.5 --host-python --out"]);
    place.make("el7 --bazel 7").ok().says(&["warning: dropping --host-python"]);
}

#[test]
fn check_compares_without_a_payload_or_a_network() {
    let place = Place::with_toolchain("el7 --bazel 7");
    place.command("rm -r toolchain/payload").ok();
    let check = |flags: &str| place.forge_alone(&format!("make {flags} --out toolchain --check --offline"));
    check("el7 --bazel 7").ok();
    check("el7").ok();
    check("el7 --bazel 0.24").exits(1).says(&["missing  CROSSTOOL", "extra    cc_toolchain_config.bzl"]);
    check("el7 --bazel 7 --gcc 13").exits(1).says(&["changed  forge.lock"]);
    place.edit("toolchain/bin/forge.sh", "unset", "true");
    let before = place.tree("");
    check("el7").exits(1).says(&["changed  bin/forge.sh"]);
    assert_eq!(place.tree(""), before);
}

#[test]
fn verbose_gives_reasons_sources_cache_hits_and_timings() {
    let place = Place::new();
    let make = |flags: &str| {
        place.forge_alone(&format!("make el7 --out toolchain --mirror empty --mirror {} {flags}", el7_mirror())).ok()
    };
    let first = ["GCC 12.3.0: the catalog's default", ".conda: not found", ".conda: fetched", "unpacking took "];
    assert!(!make("--verbose").says(&first).out.contains("detail:"));
    make("-v").says(&["copied from the cache"]);
    place.command("rm -r cache/v1/payloads").ok();
    make("-v").says(&[".conda is in the cache"]);
    make("").never_says("detail:");
}

#[test]
fn readelf_reads_the_generated_static_libraries() {
    let place = Place::with_toolchain("el7");
    for library in ["libstdc++-private.a", "libstdc++-state.a", "libstdc++fs.a"] {
        let read = place.command(&format!("toolchain/bin/readelf -h toolchain/payload/runtime/lib/{library}")).ok();
        assert!(read.err.is_empty() && read.out.contains("REL (Relocatable file)"), "{library}: {}", read.err);
    }
}

#[test]
fn the_wrapper_says_how_to_get_cuda() {
    let place = Place::with_toolchain("el7");
    place.command(&format!("{WRAPPER} -x cuda -c kernel.cu.cc")).exits(1).says(&["no CUDA", "--cuda"]);
}

#[test]
fn a_conda_channel_can_be_a_folder() {
    let place = Place::new();
    place.shell("mkdir channel && ln -s \"$0\" channel/noarch && ln -s \"$0\" channel/linux-64").arg(el7_mirror()).ok();
    place.forge_alone("make el7 --out toolchain --conda-channel channel --offline").ok();
    assert!(place.read("toolchain/forge.lock").contains("channel = \"conda-forge\""));
}

#[test]
fn the_cache_is_found_and_cleaned_without_touching_other_files() {
    let place = Place::new();
    let mut dir = place.forge("cache dir");
    let dir = dir.env_remove("SYSROOT_FORGE_CACHE_DIR").env("XDG_CACHE_HOME", "/xdg").ok();
    assert_eq!(dir.out, "/xdg/sysroot-forge\n");

    place.write("cache/mine.txt", "mine");
    place.forge_alone("make el7 --out toolchain --mirror").arg(el7_mirror()).ok();
    place.forge_alone("make el7 --out again --offline --quiet").ok().never_says("Making");
    place.forge_alone("cache clean").ok().says(&["Freed"]);
    assert!(place.names("cache/v1/archives").is_empty() && place.names("cache/v1/payloads").is_empty());
    assert_eq!(place.read("cache/mine.txt"), "mine");
    place.forge("verify toolchain").ok();
}

#[test]
fn list_help_and_completions_work_and_a_closed_pipe_is_no_error() {
    let place = Place::new();
    let listing = place.forge("list --format json").ok().json();
    assert_eq!(listing["targets"][0]["name"], "el6");
    assert_eq!(listing["targets"][0]["gcc"], serde_json::json!([7, 8, 9, 10, 11, 12, 13, 14, 15]));
    assert_eq!(listing["targets"][0]["devtoolset"], serde_json::json!([7, 8, 9]));
    place.forge("list").ok().says(&["el9", "aarch64", "12.4", "2.22"]);
    for command in ["", "make", "sync", "verify", "audit", "run", "pack", "mirror", "completions"] {
        place.forge(&format!("{command} --help")).ok().says(&["Example"]);
    }
    place.shell("source <(sysroot-forge completions bash) && complete -p sysroot-forge").ok();

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(std::process::Command::new(FORGE).arg("list").stdout(writer).ok().err, "");
}

#[test]
fn the_cache_drops_the_payload_that_has_gone_unused_the_longest() {
    let place = Place::new();
    let make = |flags: &str| {
        let mut command = place.forge_alone(&format!("make el7 --mirror {} {flags}", el7_mirror()));
        command.env_remove("SYSROOT_FORGE_KEPT_PAYLOADS").ok()
    };
    make("--out first");
    let older = "cd cache/v1/payloads; touch -d '9 days ago' *; for n in 1 2 3; do touch -d \"$n days ago\" $(printf %064d $n); done";
    place.shell(older).ok();
    make("--out second");
    make("--cxx-runtime shared --out third");
    make("--verbose --out fourth").says(&["copied from the cache"]);
    assert!(!place.names("cache/v1/payloads").contains(&format!("{:064}", 3)));
}
