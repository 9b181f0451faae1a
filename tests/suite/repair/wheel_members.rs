//! What becomes of a wheel's members: their places, compression, modes and dates, and the list of what was bundled.

use super::{built, repair};
use crate::support::{Place, Run, tool, wheels};

/// Packs the wheel again with Python's own `zipfile`. Each member goes through the statement `change`.
fn repack(place: &Place, wheel: &str, change: &str) {
    let script = format!(
        "import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as old:
    members = [(member, old.read(member)) for member in reversed(old.infolist())]
with zipfile.ZipFile(sys.argv[1], 'w') as new:
    for member, data in members:
        {change}
        new.writestr(member, data)"
    );
    python(place, &script, wheel);
}

fn python(place: &Place, script: &str, arguments: &str) -> String {
    place.write("script.py", script);
    place.shell(&format!("{} script.py {arguments}", tool("builders/bin/python").display())).ok().out
}

/// A wheel whose library `module` needs `libouter`.
fn with_wheel(module: &str) -> (Place, String) {
    let place = built();
    place.write("module.c", "int outer(void); int answer(void) { return outer(); }");
    place.write("w/pkg/empty", "");
    place.write("w/pkg/é.txt", "text");
    let link = "deps/lib/libouter.so.1 -Wl,-rpath,$PWD/deps/lib";
    place
        .shell(&format!("mkdir -p $(dirname w/{module}); toolchain/bin/cc -shared -fPIC module.c {link} -o w/{module}"))
        .ok();
    let wheel = wheels::pack(&place, "w", "pkg", "linux_x86_64");
    (place, wheel)
}

#[test]
#[ignore = "needs zip and Python"]
fn a_library_in_purelib_loads_where_purelib_and_platlib_are_two_folders() {
    let (place, _) = with_wheel("pkg-1.0.data/purelib/pure/module.so");
    repair(&place, "dist --out out").ok().says(&["moved"]);
    // This is how Red Hat's Python installs a wheel outside a virtual environment.
    let install = "import ctypes, glob, os, sys, sysconfig
from pip._internal.models.scheme import Scheme
from pip._internal.operations.install.wheel import install_wheel
scheme = Scheme(platlib='usr/lib64', purelib='usr/lib', headers='usr/include', scripts='usr/bin', data='usr')
install_wheel('pkg', sys.argv[1], scheme, 'pkg')
print(ctypes.CDLL(glob.glob('usr/*/pure/module.so')[0]).answer())";
    place.shell("rm -r deps elsewhere").ok();
    assert_eq!(python(&place, install, "out/*.whl"), "42\n");
}

#[test]
#[ignore = "needs zip, Python, uv and auditwheel"]
fn comments_and_rare_compression_are_dropped_and_no_mode_grows() {
    let (place, wheel) = with_wheel("pkg/module.so");
    let describe = "import sys, zipfile
members = zipfile.ZipFile(sys.argv[1]).infolist()
print({member.compress_type for member in members} <= {0, 8}, {member.comment for member in members})
print({oct(member.external_attr >> 16 & 0o7777) for member in members if 'module' in member.filename or 'WHEEL' in member.filename or 'libs/libinner' in member.filename})";
    place.shell("chmod 600 elsewhere/libinner.so").ok();
    for method in ["BZIP2", "LZMA", "DEFLATED"] {
        let change = format!("member.compress_type, member.comment = zipfile.ZIP_{method}, b'note'");
        repack(
            &place,
            &wheel,
            &format!("{change}; member.external_attr = 0o700 << 16 if member.is_dir() else 0o100600 << 16"),
        );
        repair(&place, "dist --out out").ok();
        assert_eq!(python(&place, describe, "out/*.whl"), "True {b''}\n{'0o600'}\n", "{method}");
    }
    wheels::check_with_other_tools(&place, "out/*.whl", "manylinux_2_5_x86_64");
    // A wheel that needs nothing else loses its comments too.
    repack(&place, "out/*.whl", "member.comment = b'note'");
    repair(&place, "out --out again").ok();
    assert!(python(&place, describe, "again/*.whl").starts_with("True {b''}\n"));
}

#[test]
#[ignore = "needs zip"]
fn a_wheel_with_no_binary_is_never_tagged_for_another_platform() {
    let place = Place::with_toolchain("el7");
    for (platform, result) in [
        ("manylinux_2_28_x86_64", Some("manylinux1_x86_64.manylinux_2_5_x86_64")),
        ("musllinux_1_2_x86_64", Some("musllinux_1_2_x86_64")),
        ("manylinux_2_28_aarch64", None),
    ] {
        place.shell("rm -rf w dist out").ok();
        wheels::pack(&place, "w", "data", platform);
        let ran = repair(&place, "dist --out out").ran();
        let names = if ran.code == Some(0) { place.names("out") } else { Vec::new() };
        match result {
            Some(tags) => assert_eq!(names, [format!("data-1.0-py3-none-{tags}.whl")], "{ran}"),
            None => assert!(names.iter().all(|name| name.ends_with("_aarch64.whl")), "{names:?}"),
        }
    }
}

#[test]
#[ignore = "needs zip and Python"]
fn the_sbom_lists_what_was_bundled_and_two_builds_give_the_same_bytes() {
    let (place, wheel) = with_wheel("pkg/module.so");
    let record = r#"{"name": "outer", "version": "1.2", "files": ["lib/libouter.so.1"], "extracted_package_dir": "/"}"#;
    place.write("deps/conda-meta/outer-1.2-0.json", record);
    let dated = |out: &str, date: &str| {
        let mut command = repair(&place, &format!("dist --out {out}"));
        command.env("SOURCE_DATE_EPOCH", date);
        command
    };
    repack(&place, &wheel, "pass");
    dated("one", "1700000000").ok();
    repack(&place, &wheel, "member.date_time = (2001, 2, 3, 4, 5, 6)");
    dated("two", "1700000000").ok();
    assert!(place.tree("one") == place.tree("two"));
    let dates = "import sys, zipfile; print({member.date_time for member in zipfile.ZipFile(sys.argv[1]).infolist()})";
    assert_eq!(python(&place, dates, "one/*.whl"), "{(2023, 11, 14, 22, 13, 20)}\n");
    dated("three", "yesterday").refuses(&["SOURCE_DATE_EPOCH"]);

    let sbom = place.shell("unzip -p one/*.whl 'pkg-1.0.dist-info/sboms/*'").ok().never_says("forge-test-").json();
    assert_eq!(sbom["metadata"]["component"]["purl"], "pkg:pypi/pkg@1.0");
    let [outer, inner] = sbom["components"].as_array().unwrap().as_slice() else { panic!("{sbom}") };
    assert_eq!((&outer["purl"], &inner["name"]), (&"pkg:conda/outer@1.2".into(), &"libinner.so".into()));
    let original = crate::support::sha256(place.bytes("elsewhere/libinner.so"));
    assert_eq!(inner["pedigree"]["ancestors"][0]["hashes"][0]["content"], original);
    place.shell(&format!("unzip -tq one/*.whl {}", outer["bom-ref"])).ok();
}
