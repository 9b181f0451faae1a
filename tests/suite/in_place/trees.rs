//! The promises of `--in-place`, on small trees.

use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use super::{REPAIR, add_hopeless_program, repair, stat, with_tree};
use crate::support::{Place, Run, sha256};

/// Adds the records that uv and conda would have for the tree's program.
fn add_records(place: &Place) {
    let package = "tree/lib/site-packages/app-1.dist-info";
    place.write(&format!("{package}/WHEEL"), "Wheel-Version: 1.0\nTag: py3-none-manylinux_2_28_x86_64\n");
    place.write(&format!("{package}/RECORD"), "../../bin/app,sha256=old,1\r\napp-1.dist-info/WHEEL,sha256=old,1\r\n");
    let files = r#"[{"_path": "bin/app", "sha256": "packed"}, {"_path": "lib/site-packages/app-1.dist-info/RECORD"}]"#;
    place.write("tree/conda-meta/app-1-0.json", format!(r#"{{"name": "app", "paths_data": {{"paths": {files}}}}}"#));
}

#[test]
fn a_tree_is_repaired_without_harm_to_caches_or_running_programs_and_can_be_brought_back() {
    let place = with_tree();
    add_records(&place);
    place
        .shell(
            "ln tree/bin/app tree/bin/twin; ln -s app tree/bin/alias; chmod 550 tree/bin/app; cp -al tree cache-of-uv",
        )
        .ok();
    let (before, dates) = (place.tree("tree"), stat(&place, "%i %y", "tree/bin/app"));
    let mut running = place.command("tree/bin/app");
    let running = running.env("LD_LIBRARY_PATH", "deps").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();

    repair(&place, "--in-place tree").ok().says(&["bundled libanswer-", "tagged 1 installed package", "PASS"]);
    assert_eq!(running.wait_with_output().unwrap().stdout, b"42\n");
    assert_eq!(place.command("tree/bin/alias").ok().out, "42\n");
    assert_eq!(place.tree("cache-of-uv"), before);
    assert_eq!(stat(&place, "%i %a %y", "tree/bin/twin"), stat(&place, "%i 550 %y", "tree/bin/app"));
    assert_eq!(stat(&place, "%y", "tree/bin/app"), stat(&place, "%y", "cache-of-uv/bin/app"));
    assert_eq!(place.names("tree"), [".sysroot-forge", "bin", "conda-meta", "lib", "notes"]);
    place.forge("audit --strict --target el7 tree").ok();

    let record = place.read("tree/lib/site-packages/app-1.dist-info/RECORD");
    assert!(!record.contains("=old") && record.contains(&format!(",{}\r\n", place.bytes("tree/bin/app").len())));
    let conda: serde_json::Value = serde_json::from_str(&place.read("tree/conda-meta/app-1-0.json")).unwrap();
    let files = &conda["paths_data"]["paths"];
    assert_eq!(files[0]["sha256_in_prefix"], sha256(place.bytes("tree/bin/app")));
    assert_eq!((&files[0]["sha256"], &files[1]["sha256_in_prefix"]), (&"packed".into(), &sha256(record).into()));

    let inodes = || place.shell("find tree -type f -printf '%p %i %T@\n' | sort").ok().out;
    let (repaired, repaired_inodes) = (place.tree("tree"), inodes());
    repair(&place, "--in-place tree").ok().says(&["tree: unchanged since its last repair"]);
    repair(&place, "--in-place tree --allow other").ok().says(&["tree: unchanged\nPASS"]);
    assert_eq!((place.tree("tree"), inodes()), (repaired, repaired_inodes));

    // Whatever bears on the outcome ends the shortcut.
    for (change, back) in [
        ("mv tree/.sysroot-forge/lib lost", "mv lost tree/.sysroot-forge/lib"),
        ("head -c 3000 tree/bin/app >tree/cut", "rm tree/cut"),
    ] {
        repair(&place, "--in-place tree").ok();
        place.shell(change).ok();
        repair(&place, "--in-place tree").fails();
        place.shell(back).ok();
    }

    place.shell("install -D cache-of-uv/bin/app tree/more/app").ok();
    let report = repair(&place, "--in-place tree --format json").ok().json();
    let changes = report["outputs"][0]["changes"].as_array().unwrap();
    assert!(!changes.is_empty() && changes.iter().all(|change| change["file"] == "more/app"), "{report:#}");
    assert_eq!(place.command("tree/more/app").ok().out, "42\n");

    place.forge("repair --undo tree").ok().says(&["brought back 6 original files"]);
    place.shell("cmp tree/more/app tree/bin/app; rm -r tree/more").ok();
    assert_eq!((place.tree("tree"), stat(&place, "%i %y", "tree/bin/app")), (before, dates));
    place.forge("repair --undo tree").ok().says(&["nothing to undo"]);
}

#[test]
fn nothing_changes_unless_every_tree_passes() {
    let place = with_tree();
    add_hopeless_program(&place, "other/plugins/optional");
    place.shell("cp tree/bin/app other").ok();
    let before = [place.tree("tree"), place.tree("other")];
    let ran = repair(&place, "--in-place tree other").exits(1);
    ran.says(&["other/plugins/optional", "libgone.so", "nothing was written"]).never_says("staging");
    assert_eq!([place.tree("tree"), place.tree("other")], before);

    repair(&place, "--in-place --keep-going tree other").exits(1).says(&["left out 1 input: other"]);
    assert_eq!((place.command("tree/bin/app").ok().out, &place.tree("other")), ("42\n".into(), &before[1]));
    let excluded = place.tree("other/plugins");
    repair(&place, "--in-place other --exclude plugins").ok();
    assert_eq!((place.command("other/app").ok().out, place.tree("other/plugins")), ("42\n".into(), excluded));

    repair(&place, "--in-place tree tree/bin").refuses(&["lies inside"]);
    repair(&place, "--in-place tree/bin/app").refuses(&["only a folder"]);
    repair(&place, "--in-place toolchain/bin").ok().says(&["unchanged"]);
    place.forge("repair --in-place tree").refuses(&["--target"]);
}

#[test]
fn whichever_rename_a_kill_or_a_full_disk_stops_the_next_run_finishes_the_job() {
    let place = with_tree();
    add_records(&place);
    place.shell("toolchain/bin/cc -shared -fPIC fail_rename.c -o fail_rename.so; cp -a tree fresh").ok();
    let before = place.tree("tree");
    repair(&place, "--in-place tree").ok();
    let repaired = place.tree("tree");
    let stopped = |way: &str, number: u32| {
        place.shell("rm -r tree; cp -a fresh tree").ok();
        let mut command = repair(&place, "--in-place tree");
        command.env("LD_PRELOAD", place.path("fail_rename.so")).env("FAIL_BY", way).env("FAIL_AT", number.to_string());
        command
    };
    let mut renames = 0;
    while stopped("kill", renames + 1).output().unwrap().status.signal().is_some() {
        renames += 1;
        // The audit must read neither the hidden folder nor the originals.
        place.forge("audit --target el7 tree --format json").ran().never_says("staging").never_says("originals");
        if renames % 2 == 0 {
            place.forge("repair --undo tree").ok();
            assert_eq!(place.tree("tree"), before, "rename {renames}");
        }
        repair(&place, "--in-place tree").ok();
        assert_eq!(place.tree("tree"), repaired, "rename {renames}");
    }
    assert!(renames >= 8, "{renames}");

    stopped("full-disk", renames - 1).refuses(&["nothing was changed", "free some space"]).never_says("damaged");
    assert_eq!(place.tree("tree"), before);
    assert_eq!(stopped("term", renames - 1).output().unwrap().status.signal(), Some(libc::SIGTERM));
    assert_eq!(place.tree("tree"), repaired);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_changes_nothing_and_is_not_called_damage() {
    let place = with_tree();
    place
        .shell("head -c 600000 /dev/urandom >large; toolchain/bin/objcopy --add-section large=large tree/bin/app")
        .ok();
    let script = format!(
        "mkdir small; mount -t tmpfs -o size=1m none small; cp -a tree small
        {REPAIR} --in-place small/tree && exit 9; {REPAIR} tree --out small/out && exit 9
        diff -r tree small/tree; test $(ls -A small) = tree
        mount -o remount,size=4m small; {REPAIR} --in-place small/tree; small/tree/bin/app
        cat /dev/zero >small/filler || sysroot-forge repair --undo small/tree; diff -r tree small/tree"
    );
    let ran = place.command("unshare -rm bash -euc").arg(script).ok().says(&["42\n"]).never_says("damage");
    assert_eq!(ran.err.matches("free some space").count(), 2, "{ran}");
}

#[test]
fn an_undo_leaves_alone_what_was_installed_or_edited_since() {
    let place = with_tree();
    place.shell("cp tree/bin/app tree/bin/removed; cp tree/bin/app tree/bin/upgraded").ok();
    repair(&place, "--in-place tree").ok();
    place.shell("rm tree/bin/removed tree/bin/upgraded; echo newer >tree/bin/upgraded; cp tree/bin/app kept").ok();
    place.shell("toolchain/bin/strip tree/bin/app").ok();
    place.forge("repair --undo tree").refuses(&["bin/app was changed after the repair"]);
    assert_eq!(place.command("tree/bin/app").ok().out, "42\n");
    place.shell("mv kept tree/bin/app").ok();
    place.forge("repair --undo tree").ok().says(&["1 original file"]);
    assert_eq!(
        (place.names("tree/bin"), place.read("tree/bin/upgraded")),
        (vec!["app".into(), "upgraded".into()], "newer\n".into())
    );
}

#[test]
fn an_undo_sees_an_edit_between_two_repairs() {
    let place = with_tree();
    repair(&place, "--in-place tree").ok();
    place.command("toolchain/bin/objcopy --remove-section .comment tree/bin/app").ok();
    repair(&place, "--in-place --strip tree").ok().says(&["stripped"]);
    place.forge("repair --undo tree").refuses(&["bin/app was changed after the repair"]);
    assert_eq!(place.command("tree/bin/app").ok().out, "42\n");
}

#[test]
fn nothing_outside_the_tree_is_changed_and_its_search_paths_keep_this_machines_folders() {
    let place = with_tree();
    let layout = "mkdir -p outside/folder; cp tree/bin/app outside/folder
        toolchain/bin/cc -shared -fPIC main.c -Ldeps -lanswer -Wl,-rpath,/opt/site -o outside/linked.so
        toolchain/bin/cc -shared -fPIC answer.c -Wl,-rpath,/opt/site -o tree/sound.so
        ln -s $PWD/outside/linked.so $PWD/outside/folder tree; ln -s /bin/true tree/bin/python";
    place.shell(layout).ok();
    let (before, outside, sound) = (place.tree("tree"), place.tree("outside"), place.bytes("tree/sound.so"));
    repair(&place, "--in-place tree").ok().says(&[
        "tree/folder leads out",
        "tree/bin/python leads out",
        "will not start",
    ]);
    assert!(place.tree("outside") == outside && place.bytes("tree/sound.so") == sound);
    place.command("toolchain/bin/readelf -d tree/linked.so").ok().says(&["[$ORIGIN/.sysroot-forge/lib:/opt/site"]);
    repair(&place, "--in-place tree").ok().says(&["unchanged"]);
    place.forge("repair --undo tree").ok();
    assert_eq!(place.tree("tree"), before);

    place.shell("ln -s ../outside tree/.sysroot-forge").ok();
    repair(&place, "--in-place tree").refuses(&["lies behind a link"]);
    assert_eq!(place.tree("outside"), outside);
}

#[test]
#[ignore = "needs zip"]
fn a_zipped_application_is_audited_too() {
    let place = with_tree();
    add_hopeless_program(&place, "packed/app");
    place.shell("zip -q app.zip packed/app; (echo '#!/usr/bin/python3'; cat app.zip) >tree/bin/tool; chmod +x tree/bin/tool").ok();
    repair(&place, "--in-place tree").exits(1).says(&["tree/bin/tool!packed/app"]);
}
