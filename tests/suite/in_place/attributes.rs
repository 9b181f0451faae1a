//! A result never grants more than its input, loses nothing of it, and never takes its place.

use rustix::fs::{XattrFlags, getxattr, setxattr};

use super::{REPAIR, repair, stat, with_tree};
use crate::support::{FORGE, Place, Run};

const ACCESS_ACL: &str = "system.posix_acl_access";
const CAPABILITIES: &str = "security.capability";

/// The kernel's form of an ACL that lets the owner do all, user 4321 read and enter, and nobody else anything.
fn acl_for_one_user() -> Vec<u8> {
    let (version, no_id) = (2_u32, u32::MAX);
    let [owner, named_user, group, mask, others] = [0x01_u16, 0x02, 0x04, 0x10, 0x20];
    let entries =
        [(owner, 7_u16, no_id), (named_user, 5, 4321), (group, 0, no_id), (mask, 5, no_id), (others, 0, no_id)];
    let mut acl = version.to_le_bytes().to_vec();
    for (tag, permissions, id) in entries {
        acl.extend([&tag.to_le_bytes()[..], &permissions.to_le_bytes(), &id.to_le_bytes()].concat());
    }
    acl
}

fn set_attribute(place: &Place, path: &str, name: &str, value: &[u8]) {
    setxattr(place.path(path), name, value, XattrFlags::empty()).unwrap();
}

fn attribute(place: &Place, path: &str, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    getxattr(place.path(path), name, &mut value).ok().map(|length| value[..length].to_vec())
}

#[test]
fn modes_dates_hard_links_and_holes_are_kept() {
    let place = with_tree();
    let layout = "cd tree; mkdir private deep; echo secret >private/key; ln notes private/same; ln -s notes link
        ln bin/app bin/twin; ln bin/app far; echo end | dd of=sparse bs=1M seek=200 status=none; truncate -s 400M sparse
        chmod 700 private; chmod 510 bin/app; chmod 750 .; touch -h -d 2001-02-03 . * */*";
    place.shell(layout).ok();
    repair(&place, "tree --out out").ok();
    let described =
        |top: &str| stat(&place, "%a %y", &format!("{top}/{{.,private,private/key,bin,bin/app,link,deep,sparse}}"));
    assert_eq!(described("out"), described("tree"));
    assert_eq!(stat(&place, "%i", "out/notes out/bin/app"), stat(&place, "%i", "out/private/same out/bin/twin"));
    assert_eq!([place.command("out/far").ok().out, place.command("out/bin/twin").ok().out], ["42\n"; 2]);
    place.shell("cmp tree/sparse out/sparse; test $(stat -c %b out/sparse) -lt 1000").ok();

    // The folders of an existing --out keep their modes, so the files have to keep others out.
    place.shell("mkdir -m 755 open open/private").ok();
    repair(&place, "tree --out open").ok();
    assert_eq!(stat(&place, "%a", "open open/private open/private/key open/notes open/deep"), "755 755 600 640 750");
}

#[test]
#[ignore = "needs root, and a file system with ACLs"]
fn owners_setuid_bits_acls_and_capabilities_never_grant_more() {
    let place = with_tree();
    let layout = "toolchain/bin/cc main.c answer.c -o tree/sound; cp tree/sound tree/capable; echo text >tree/listed
        chown -R 1234:1235 tree; chmod 6755 tree/sound tree/bin/app; mkdir shared";
    place.shell(layout).ok();
    let net_raw: Vec<u8> = [0x0200_0001_u32, 1 << 13, 0, 0, 0].into_iter().flat_map(u32::to_le_bytes).collect();
    set_attribute(&place, "tree/capable", CAPABILITIES, &net_raw);
    set_attribute(&place, "tree/bin/app", CAPABILITIES, &net_raw);
    set_attribute(&place, "tree/listed", ACCESS_ACL, &acl_for_one_user());
    set_attribute(&place, "shared", "system.posix_acl_default", &acl_for_one_user());

    place.shell("cp -a tree again").ok();
    for (arguments, result) in [("tree --out shared/out", "shared/out"), ("--in-place again", "again")] {
        repair(&place, arguments).ok().says(&["bin/app loses its setuid"]).never_says("sound loses");
        let described = stat(&place, "%u:%g:%a", &format!("{result}/{{sound,bin/app,bin,listed}}"));
        assert_eq!(described, "1234:1235:6755 1234:1235:755 1234:1235:755 1234:1235:750");
        let of = |file: &str, name| attribute(&place, &format!("{result}/{file}"), name);
        assert_eq!([of("capable", CAPABILITIES), of("bin/app", CAPABILITIES)], [Some(net_raw.clone()), None]);
        assert_eq!([of("listed", ACCESS_ACL), of("notes", ACCESS_ACL)], [Some(acl_for_one_user()), None]);
    }
    assert_eq!(place.shell("find again ! -user 1234").ok().out, "");

    // User 4321 may read the input, but cannot give files away.
    place.shell("install -d -o 4321 home; chmod 775 tree/capable; install \"$0\" forge").arg(FORGE).ok();
    let as_user =
        "setpriv --reuid 4321 --regid 4321 --clear-groups ./forge repair --toolchain toolchain --library-path deps";
    place
        .command(&format!("{as_user} tree --out home/out"))
        .ok()
        .says(&["sound loses its setuid", "loses its capabilities"]);
    assert_eq!(stat(&place, "%u:%a", "home/out/{sound,capable,listed}"), "4321:755 4321:755 4321:700");
    place.shell("chown 4321 tree").ok();
    let before = place.tree("tree");
    place.command(&format!("{as_user} --in-place tree")).refuses(&["may not write in its folder"]);
    assert_eq!(place.tree("tree"), before);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_bind_mount_neither_stops_publishing_halfway_nor_leads_back_into_the_input() {
    let place = with_tree();
    place.shell("mkdir -p out/bin elsewhere").ok();
    let before = place.tree("");
    for (mount, arguments, cause) in [
        ("elsewhere out/bin", "tree --out out", "out/bin is a mount point"),
        ("tree/bin out/bin", "tree --out out", "would replace the input"),
        ("tree/bin out", "tree/bin/app --out out", "would replace the input"),
        ("tree out", "tree --out out", "which is an input"),
        ("tree/bin out", "tree --out out/new", "which is an input"),
        ("tree/bin tree/bin", "--in-place tree", "tree/bin is a mount point"),
    ] {
        let script = format!("mount --bind {mount}; {REPAIR} {arguments}");
        place.command("unshare -rm bash -euc").arg(script).refuses(&[cause]);
    }
    assert!(place.tree("") == before);
}

#[test]
fn the_hidden_folder_of_a_killed_run_is_neither_copied_nor_audited() {
    let place = with_tree();
    let leftovers = "install -D tree/bin/app tree/.sysroot-forge-staging/new/app
        install -D tree/bin/app tree/bin/.out.sysroot-forge-staging/new/app";
    place.shell(leftovers).ok();
    place.forge("audit --target el7 --library-path deps tree").ok().says(&["1 ELF file "]);
    repair(&place, "tree --out out").ok();
    assert_eq!(place.shell("find out -name '*staging'").ok().out, "");
}
