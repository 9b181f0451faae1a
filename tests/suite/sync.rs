//! `sync` and `verify`, and the lock that they read.

use std::path::Path;

use crate::support::{Place, Run, downloads, el7_mirror, project, sha256};

#[test]
fn verify_names_each_fault_and_sync_repairs_it_from_an_unharmed_cache() {
    let place = Place::new();
    place.forge_alone("make el7 --out toolchain --mirror").arg(el7_mirror()).ok();
    let whole = place.tree("toolchain/payload");
    place.forge_alone("sync toolchain --offline").ok().says(&["up to date"]);

    // The same size and date, so only its contents give it away.
    let damage = "cd toolchain/payload/sysroot/usr/include; cp -p math.h ../../../../../dated; \
                  printf X | dd of=math.h conv=notrunc status=none; touch -r ../../../../../dated math.h";
    place.shell(damage).ok();
    place.forge_alone("sync toolchain --offline").ok().says(&["restored"]);
    place.shell(damage).ok();
    place
        .shell("cd toolchain/payload; rm sysroot/usr/include/stdio.h; echo mine >extra.h; chmod -x gcc/bin/*-g++")
        .ok();
    place.forge_alone("verify toolchain").exits(1).says(&[
        "changed  payload/sysroot/usr/include/math.h",
        "missing  payload/sysroot/usr/include/stdio.h",
        "extra    payload/extra.h",
        "changed  payload/gcc/bin/x86_64-conda-linux-gnu-g++",
        "sysroot-forge sync toolchain",
    ]);
    place.forge_alone("sync toolchain --offline").ok().never_says("damaged");
    assert_eq!(place.tree("toolchain/payload"), whole);
    assert_eq!(place.read("toolchain/set-aside/2/payload/extra.h"), "mine\n");
    place.forge_alone("verify toolchain").ok().says(&["loads on el7"]);
    place.command("chmod -x toolchain/bin/cc").ok();
    place.forge_alone("sync toolchain --offline").ok().says(&["bin/cc is not executable", "chmod +x"]);
}

#[test]
fn sync_changes_no_checked_in_file_even_an_edited_one() {
    let place = Place::with_toolchain("el7");
    place.edit("toolchain/BUILD", "package(", "# my edit\npackage(");
    let before = place.tree("toolchain");
    place.command("rm -r toolchain/payload").ok();
    place.command("toolchain/bin/gcc --version").exits(1).says(&["Run: sysroot-forge sync"]);
    place.forge("sync toolchain").ok().says(&["warning: toolchain/BUILD is changed"]);
    assert_eq!(place.tree("toolchain"), before);
    place.forge("verify toolchain").exits(1).says(&["changed  BUILD"]);
}

/// Each fixture was written by a release. If one fails, a recipe was changed instead of copied.
fn restore_fixture(name: &Path) {
    let place = Place::new();
    place.write("toolchain/forge.lock", std::fs::read(project("tests/fixtures/locks").join(name)).unwrap());
    // A cache with no assembled payload in it, so that the recipe has to do the work.
    let archives = downloads("cache/v1/archives");
    place.shell("mkdir -p \"$0\" cache/v1; ln -s \"$0\" cache/v1/archives").arg(archives).ok();
    place.forge("sync toolchain --cache-dir cache").ok().says(&["Unpacking", "restored"]).never_says("forge.lock is");
    let lock: toml::Table = place.read("toolchain/forge.lock").parse().unwrap();
    assert_eq!(Some(&*sha256(place.bytes("toolchain/payload/MANIFEST"))), lock["payload_sha256"].as_str());
}

#[test]
fn the_released_default_lock_restores_its_payload() {
    restore_fixture("format-1-el7.lock".as_ref());
}

#[test]
#[ignore = "downloads several compilers"]
fn every_released_lock_restores_its_payload() {
    for fixture in std::fs::read_dir(project("tests/fixtures/locks")).unwrap() {
        restore_fixture(&fixture.unwrap().path());
    }
}

#[test]
fn an_edited_index_of_local_files_cannot_make_sync_remove_another_file() {
    let place = Place::with_toolchain("el7");
    place.write("toolchain/locale/mine.txt", "mine");
    place.write("toolchain/local/WRITTEN", "locale/mine.txt\n");
    place.forge("sync toolchain").ok();
    assert_eq!(place.read("toolchain/locale/mine.txt"), "mine");
}

#[test]
fn a_lock_reads_the_same_as_people_save_it() {
    let place = Place::with_toolchain("el7");
    let windows = format!("\u{feff}{}", place.read("toolchain/forge.lock").replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [windows.into_bytes(), utf16] {
        place.write("toolchain/forge.lock", &saved);
        place.forge("sync toolchain").ok().never_says("warning");
        place.make("el7 --check").ok();
        assert_eq!(place.bytes("toolchain/forge.lock"), saved);
    }
}

#[test]
fn a_newer_or_damaged_lock_is_refused_with_advice() {
    let place = Place::with_toolchain("el7");
    let (lock, payload) = (place.read("toolchain/forge.lock"), place.tree("toolchain/payload"));
    for (old, new, advice) in [
        ("format = 2", "format = 3\nnovelty = true", "install a newer sysroot-forge"),
        ("recipe = 3", "recipe = 99", "install a newer sysroot-forge"),
        ("recipe = 3", "<<<<<<< HEAD\nrecipe = 3", "version control"),
        ("\nname = \"sysroot_", "\nname = \"../sysroot_", "not a usable name"),
    ] {
        place.write("toolchain/forge.lock", &lock);
        place.edit("toolchain/forge.lock", old, new);
        place.forge("sync toolchain").refuses(&[advice]);
    }
    let digest = lock.split("payload_sha256 = \"").nth(1).unwrap().split('"').next().unwrap();
    place.write("toolchain/forge.lock", lock.replace(digest, &"0".repeat(64)));
    place.forge("sync toolchain").refuses(&["the lock expects 0000"]);
    place.write("toolchain/forge.lock", lock + &"#\n".repeat(3 << 20));
    place.forge("sync toolchain").refuses(&["limit of 4 MiB"]);
    place.forge("sync elsewhere").refuses(&["not a toolchain"]);
    assert_eq!(place.tree("toolchain/payload"), payload);
}

#[test]
#[ignore = "needs git"]
fn a_checkout_with_autocrlf_holds_only_small_text_and_works() {
    let place = Place::new();
    place.forge("make el7 --tensorflow 2.18 --out first/toolchain").ok();
    place.shell("cd first && git init -q && git add . && git -c user.name=t -c user.email=t@invalid commit -qm t").ok();
    place.command("git clone -q -c core.autocrlf=true first second").ok();
    let size = place.shell("cat $(find second/toolchain -type f) | wc -c").ok();
    assert!(size.out.trim().parse::<u32>().unwrap() < 100_000, "{size}");
    place.forge("sync second/toolchain").ok();
    place.forge("verify second/toolchain").ok();
    assert_eq!(place.command("git -C second status --porcelain").ok().out, "");
}
