//! `audit`: whatever holds code is read, or is reported as unread.

mod hidden;

use crate::audit::{PLAIN, POW, build, findings, modern, zip};
use crate::support::{Place, Run};

fn files(place: &Place, path: &str) -> Vec<String> {
    let report = place.forge(&format!("audit --target el7 --format json {path}")).ran().json();
    report["files"].as_array().unwrap().iter().map(|file| file["file"].as_str().unwrap().to_owned()).collect()
}

fn tar(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in members {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, *bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

#[test]
fn packages_in_a_folder_and_in_each_other_are_read() {
    let place = modern();
    build(&place, "pow.so", POW, "-shared");
    let code = place.bytes("pow.so");
    let packed = zstd::encode_all(&tar(&[("lib/pow.so", &code)])[..], 1).unwrap();
    place.write("all/a.tar.zst", &packed);
    place.write("all/b-1-0.conda", zip(&[("pkg-b.tar.zst", &packed)]));
    place.write(
        "all/c.zip",
        zip(&[("lib/inner.jar", &zip(&[("pow.so", &code)])), ("data.zst", b"\x28\xb5\x2f\xfd damaged")]),
    );
    place.write("all/d.so.zst", zstd::encode_all(&code[..], 1).unwrap());
    place.write("debian-binary", "2.0\n");
    place.write("data.tar.zst", &packed);
    place.command("modern/bin/ar rc all/e_1_amd64.deb debian-binary data.tar.zst").ok();
    let expected = [
        "a.tar.zst!lib/pow.so",
        "b-1-0.conda!lib/pow.so",
        "c.zip!lib/inner.jar!pow.so",
        "d.so.zst",
        "e_1_amd64.deb!lib/pow.so",
    ];
    assert_eq!(files(&place, "all"), expected.map(|name| format!("all/{name}")));
    place.forge("audit --target el7 all").exits(1).says(&["5 of 5"]);

    let mut for_arm = code.clone();
    for_arm[18] = 183;
    place.write("natives.jar", zip(&[("aarch64/pow.so", &for_arm)]));
    assert_eq!(findings(&place, "--target el7 natives.jar"), ["wrong-architecture - aarch64"]);
    place.write("natives.jar", zip(&[("a/arm.so", &for_arm), ("b/pow.so", &code)]));
    assert_eq!(findings(&place, "--target el9 natives.jar"), ["other-platform - aarch64"]);
}

#[test]
#[ignore = "needs rpmbuild"]
fn an_rpms_library_is_found_where_it_is_installed() {
    let place = modern();
    build(&place, "libf.so.1.0", PLAIN, "-shared -Wl,-soname,libf.so.1");
    build(&place, "m", "extern \"C\" int f(); extern \"C\" void _start() { f(); }", "-nostdlib libf.so.1.0");
    for (folder, expected) in [("usr/lib64", ""), ("opt", "unreachable-library - libf.so.1")] {
        let spec = format!(
            "Name: m\nVersion: 1\nRelease: 1\nSummary: m\nLicense: MIT\n%description\n%install\n\
             install -D %_topdir/m %buildroot/usr/bin/m\ninstall -Dt %buildroot/{folder} %_topdir/libf.so.1.0\n\
             ln -s libf.so.1.0 %buildroot/{folder}/libf.so.1\n%files\n/usr/bin/m\n/{folder}/*\n"
        );
        place.write("m.spec", spec);
        place.shell("rpmbuild -bb -D \"_topdir $PWD\" m.spec").ok();
        assert_eq!(files(&place, "RPMS").len(), 2);
        assert_eq!(findings(&place, "--target el7 RPMS").join("; "), expected);
    }
}

#[test]
fn what_cannot_be_read_makes_the_audit_incomplete() {
    let place = modern();
    build(&place, "lto.o", PLAIN, "-c -flto");
    let deep = (0..5).fold(b"text".to_vec(), |inner, _| zip(&[("inner.zip", &inner)]));
    for (name, bytes, reason) in [
        ("gcc.o", &place.bytes("lto.o")[..], "LTO object"),
        ("clang.o", b"BC\xc0\xde and so on", "LTO object"),
        ("a.7z", b"7z\xbc\xaf\x27\x1c and so on", "7-Zip"),
        ("cut.tar.gz", b"\x1f\x8b\x08 and so on", "cut short"),
        ("deep.zip", &deep, "limit of 4 archives"),
    ] {
        place.shell("rm -rf built; mkdir built").ok();
        build(&place, "built/plain.so", PLAIN, "-shared");
        place.write(&format!("built/{name}"), bytes);
        place.forge("audit --target el7 built").refuses(&["INCOMPLETE", name, reason]);
    }
}

#[test]
#[ignore = "needs zip and GNU time"]
fn a_wheels_member_costs_little_memory() {
    const MEMBERS: usize = 3000;
    let place = Place::with_toolchain("el7");
    place.write("f.c", "int puts(const char*); int f(void) { return puts(\"x\"); }");
    place.command("toolchain/bin/cc -shared -fPIC -s f.c -o f.so").ok();
    let kilobytes = |members: usize| {
        (0..members).for_each(|number| place.write(&format!("w/p/{number}.so"), place.bytes("f.so")));
        let wheel = crate::support::wheels::pack(&place, "w", "p", "manylinux2014_x86_64");
        let audited = place.command(&format!("time -f %M sysroot-forge audit --target el7 {wheel}")).ok();
        audited.err.trim().parse::<usize>().unwrap()
    };
    let (few, many) = (kilobytes(1), kilobytes(MEMBERS));
    assert!(many - few < 12 * MEMBERS, "{few} kB, then {many} kB");
}
