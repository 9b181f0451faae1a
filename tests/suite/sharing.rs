//! A toolchain or a cache that is shared: with mounts, with other users, and through compiler caches.

use std::process::Command;

use crate::support::server::Server;
use crate::support::{FORGE, Place, Run, el7_mirror};

#[test]
#[ignore = "needs user namespaces"]
fn nothing_is_removed_or_moved_across_a_mount_point() {
    let place = Place::with_toolchain("el7");
    place.write("volume/a", "mine");
    let digest_named = format!("volume/{}", "0".repeat(64));
    place.write(&digest_named, "mine too");
    place.command("mkdir -p toolchain/sdk cache/v1/archives").ok();
    let (volume, toolchain) = (place.tree("volume"), place.tree("toolchain"));
    let mounted = |source: &str, point: &str, command: &str| {
        let mut unshare = place.command("unshare -rm bash -euc");
        unshare.arg(format!("mount --bind {source} {point}; sysroot-forge {command}"));
        unshare
    };
    for (source, point, command) in [
        ("volume", "toolchain/sdk", "make el7 --out toolchain"),
        ("volume", "toolchain/payload", "make el7 --out toolchain --force"),
        ("toolchain", "toolchain", "make el7 --out toolchain"),
        ("volume/a", "toolchain/payload/MANIFEST", "sync toolchain"),
        ("volume", "toolchain/payload", "sync toolchain"),
        ("volume", "toolchain/payload/licenses", "sync toolchain"),
        ("volume", "cache/v1/archives", "cache clean --cache-dir cache"),
    ] {
        mounted(source, point, command).refuses(&[point, "mount"]);
        assert!(place.tree("volume") == volume && place.tree("toolchain") == toolchain, "{command}");
    }
    mounted("volume", "toolchain/sdk", "sync toolchain").ok();
    place.write("pack.tar.zst", "");
    mounted("volume/a", "pack.tar.zst", "pack toolchain --out pack.tar.zst").refuses(&["cannot write"]);
    assert!(place.tree("volume") == volume);
}

/// With copies of the program and the archives, which lie where only root can read them.
fn place_for_users() -> Place {
    let place = Place::new();
    let script = "cp \"$0\" forge; cp -R \"$1\" mirror; chmod -R a+rX .; install -d -o 1001 -g 1001 first; install -d -o 1002 second";
    place.shell(script).args([FORGE, el7_mirror()]).ok();
    place
}

fn as_user(place: &Place, user: u32, arguments: &str) -> Command {
    let forge = format!("./forge {arguments} --offline --mirror mirror --cache-dir cache");
    place.command(&format!("setpriv --reuid {user} --regid {user} --groups 2000 {forge}"))
}

#[test]
#[ignore = "needs root"]
fn a_cache_that_a_group_may_write_serves_each_of_its_users() {
    for mode in ["2775", "770"] {
        let place = place_for_users();
        place.command(&format!("install -d -g 2000 -m {mode} cache")).ok();
        as_user(&place, 1001, "make el7 --out first/toolchain").ok();
        as_user(&place, 1002, "cache clean").ok();
        assert!(place.names("cache/v1/archives").is_empty());
        as_user(&place, 1002, "make el7 --out second/toolchain").ok();
        assert!(place.tree("first/toolchain") == place.tree("second/toolchain"));
    }
}

#[test]
#[ignore = "needs root"]
fn a_run_as_root_leaves_the_toolchain_with_its_owner() {
    let place = place_for_users();
    place.command("install -d -o 1001 -g 1001 cache").ok();
    as_user(&place, 1001, "make el7 --out first/toolchain").ok();
    place.command("install -d -o 1002 -g 1002 -m 777 first/toolchain/notes").ok();
    let not_the_users = || place.command("find first cache ! -user 1001").ok().out;
    as_user(&place, 0, "make el7 --out first/toolchain --host-python").ok();
    assert_eq!(not_the_users(), "first/toolchain/notes\n");
    place.shell("rm -r first/toolchain/local; echo >>first/toolchain/payload/sysroot/usr/include/math.h").ok();
    as_user(&place, 0, "sync first/toolchain").ok().says(&["set-aside/1"]);
    assert_eq!(not_the_users(), "first/toolchain/notes\n");

    place.shell("chown -R 0 first/toolchain/payload; echo >>first/toolchain/payload/sysroot/usr/include/math.h").ok();
    as_user(&place, 1001, "sync first/toolchain").refuses(&["another user", "chown -R"]).never_says("mount");
    assert_eq!(place.names("first/toolchain/set-aside"), ["1"]);
}

#[test]
fn cleaning_the_cache_does_not_disturb_a_running_make() {
    let place = Place::new();
    let cache = place.path("cache");
    let server = Server::start(move |request, _| {
        Command::new(FORGE).args(["cache", "clean", "--cache-dir"]).arg(&cache).ok();
        request.answer(&std::fs::read(format!("{}{}", el7_mirror(), request.path)).unwrap())
    });
    place.forge_alone("make el7 --out toolchain --mirror").arg(&server.url).ok().never_says("warning");
    assert!(place.names("cache/v1/archives").len() < server.requests().len());
}

#[test]
#[ignore = "needs ccache and sccache"]
fn compiler_caches_tell_toolchains_apart_and_share_between_equal_ones() {
    let place = Place::new();
    let packs = "for name in el7 el9; do
          sysroot-forge make $name --out made-$name --bazel-package //t; sysroot-forge pack made-$name --out $name.tar.zst; tar xf $name.tar.zst
        done
        cp -R made-el7 cloned; sysroot-forge sync cloned";
    place.shell(packs).ok();
    place.write(
        "a.c",
        "#include <features.h>\n#define S(x) #x\n#define T(x) S(x)\nchar glibc[] = \"is-\" T(__GLIBC_MINOR__);\n",
    );
    let compile_with_each = "for each in el9:34 el7:17 made-el7:17 cloned:17; do
          $0 ./${each%:*}/bin/cc -c a.c -o a.o; grep -q is-${each#*:} a.o
        done";
    for check in ["mtime", "content"] {
        let mut ccache = place.shell(&format!("{compile_with_each}; ccache --print-stats"));
        ccache.arg("ccache").env("CCACHE_DIR", place.path(check)).env("CCACHE_COMPILERCHECK", check);
        ccache.ok().says(&["\ndirect_cache_hit\t2\n", "\ncache_miss\t2\n"]);
    }

    // This source is the same to every preprocessor, so only the compiler can tell the two apart.
    place.write("b.c", "int b;\n");
    let script = "ip link set lo up; sccache --start-server; trap 'sccache --stop-server' EXIT
        for name in el9 el7 made-el7; do sccache ./$name/bin/cc -c b.c -o b.o; done
        sccache --show-stats --stats-format json >stats";
    place.command("unshare -rn bash -euc").arg(script).env("SCCACHE_DIR", place.path("sccache")).ok();
    let stats: serde_json::Value = serde_json::from_str(&place.read("stats")).unwrap();
    assert_eq!(
        ["cache_misses", "cache_hits"].map(|kind| stats["stats"][kind]["counts"]["C/C++"].as_u64()),
        [Some(2), Some(1)]
    );
}

#[test]
#[ignore = "needs ccache"]
fn ccache_tells_toolchains_apart_by_their_prefixes() {
    let place = Place::new();
    for name in ["first", "second"] {
        place.write(&format!("{name}-prefix/include/name.h"), format!("char name[] = \"is-{name}\";\n"));
        place.forge(&format!("make el7 --prefix {name}-prefix --out {name} --bazel-package //t")).ok();
    }
    place.write("a.c", "#include <name.h>\n");
    // ccache does not remember a header that was written just now.
    let clone =
        "touch -d yesterday */include/name.h a.c; cp -a first cloned; sysroot-forge sync cloned --prefix second-prefix";
    place.shell(clone).ok();
    for (check, other) in [("mtime", "second"), ("content", "second"), ("mtime", "cloned")] {
        let script = format!(
            "for name in first first {other}; do ccache ./$name/bin/cc -c a.c -o a.o; done
            grep -q is-second a.o; ccache --print-stats"
        );
        let mut ccache = place.shell(&script);
        ccache.env("CCACHE_DIR", place.path(&format!("{check}-{other}"))).env("CCACHE_COMPILERCHECK", check);
        ccache.env("CCACHE_SLOPPINESS", "include_file_ctime").ok().says(&["\ndirect_cache_hit\t1\n"]);
    }
}

#[test]
fn the_number_of_kept_payloads_can_be_raised_and_lowered() {
    let place = Place::new();
    for number in 1..=6 {
        place.write(&format!("cache/v1/payloads/{number:064}"), "an earlier payload");
    }
    let make = |flags: &str| {
        let mut command = place.forge_alone(&format!("make el7 --out toolchain --mirror {} {flags}", el7_mirror()));
        command.env("SYSROOT_FORGE_KEPT_PAYLOADS", "6");
        command
    };
    make("").ok();
    assert_eq!(place.names("cache/v1/payloads").len(), 6);

    // Only a run that assembles a payload drops others, so the real payload has to go first.
    place.shell("find cache/v1/payloads -type f -size +1M -delete").ok();
    make("--kept-payloads 1").ok();
    assert_eq!(place.names("cache/v1/payloads").len(), 1);
    make("--verbose").ok().says(&["copied from the cache"]);
    make("--kept-payloads many").exits(2).says(&["whole number"]);
}

#[test]
fn a_mirror_is_filled_from_a_lock_file_of_any_name() {
    let place = Place::with_toolchain("el7");
    place.forge("mirror toolchain --bare --out from-folder").ok();
    place.write("el7.lock", place.bytes("toolchain/forge.lock"));
    place.forge("mirror el7.lock --bare --out from-file").ok().says(&["SYSROOT_FORGE_MIRROR"]);
    assert_eq!(place.names("from-file"), place.names("from-folder"));
}
