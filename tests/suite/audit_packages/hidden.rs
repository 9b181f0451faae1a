//! Code that a first look does not show: behind a launcher, in a packed program, or in an archive's rarer forms.

use std::io::Write;

use super::files;
use crate::audit::{PLAIN, POW, build, findings, modern, zip};
use crate::support::{Place, Run, tool};

const START: &str = "extern \"C\" void _start() {}";
const TOO_NEW: [&str; 1] = ["version-too-new pow GLIBC_2.29"];

/// With a library that does not load on el7, and a program that does.
fn with_code() -> Place {
    let place = modern();
    build(&place, "pow.so", POW, "-shared");
    build(&place, "launcher", START, "-nostdlib -pie");
    place
}

#[test]
fn what_a_launcher_carries_is_judged_or_called_incomplete() {
    let place = with_code();
    let (launcher, code) = (place.bytes("launcher"), place.bytes("pow.so"));
    let archive = zip(&[("pow.so", &code)]);
    let script = b"#!/bin/sh\nexec java -jar \"$0\"\n".as_slice();
    for (name, start, rest) in [
        ("program", &launcher[..], &archive),
        ("zipapp", script, &archive),
        ("app.jar", b"any stub", &archive),
        ("unpacker", &launcher, &zstd::encode_all(&code[..], 1).unwrap()),
    ] {
        let bytes = [start, rest].concat();
        place.write(name, &bytes);
        place.write("outer.zip", zip(&[(name, &bytes)]));
        assert_eq!(findings(&place, &format!("--target el7 {name}")), TOO_NEW, "{name}");
        assert_eq!(findings(&place, "--target el7 outer.zip"), TOO_NEW, "{name}");
    }
    place.write("image", [&launcher[..], b"hsqs and so on"].concat());
    place.forge("audit --target el7 image").refuses(&["INCOMPLETE", "carries a SquashFS image"]).never_says("damaged");
    place.write("installer", [script, &code].concat());
    place.forge("audit --target el7 launcher installer").refuses(&["INCOMPLETE", "script with an archive"]);
    place.write("with-data", [&launcher[..], b"any other data"].concat());
    place.write("plain-script", script);
    place.forge("audit --target el7 with-data plain-script").ok().says(&["plain-script is not ELF"]);
}

#[test]
#[ignore = "needs GNU tar, cpio and pzstd"]
fn archives_are_known_by_their_content_and_text_is_not_taken_for_one() {
    let place = with_code();
    // A hole between the library's tables would shift them, if holes were left out.
    build(&place, "holes.so", &format!("{POW}\nextern const char hole[1 << 20] = {{1}};"), "-shared");
    place.shell("cp --sparse=always holes.so pow.so").ok();
    for pack in [
        "tar --format=v7 -c pow.so",
        "tar --format=gnu -Sc pow.so",
        "tar --format=posix -Sc pow.so",
        "tar --format=posix --sparse-version=0.0 -Sc pow.so",
        "tar --format=posix --sparse-version=0.1 -Sc pow.so",
        "tar -c pow.so | pzstd -c",
        "echo pow.so | cpio -o -H crc",
        "echo $PWD/pow.so | cpio -o -H newc | gzip",
    ] {
        place.shell(&format!("{pack} >archive")).ok();
        assert_eq!(findings(&place, "--target el7 archive"), TOO_NEW, "{pack}");
        let name = files(&place, "archive").remove(0);
        assert!(name.ends_with("pow.so") && !name.contains("Sparse"), "{name}");
    }
    for pack in ["cpio -o -H odc", "cpio -o -H bin", "cpio -o -H newc | cat - pow.so"] {
        place.shell(&format!("echo launcher | {pack} >archive")).ok();
        place.forge("audit --target el7 launcher archive").refuses(&["INCOMPLETE", "cpio"]);
    }
    place.write("app/index.js", format!("{}ustar{}", "/".repeat(257), "\n".repeat(600)));
    place.write("app/numbers", "0707010".repeat(100));
    place.shell("cp launcher app").ok();
    place.forge("audit --target el7 app").ok();
}

#[test]
fn a_sound_zip_is_never_called_damaged() {
    use zip::CompressionMethod::{Bzip2, Xz, Zstd};
    let place = with_code();
    for method in [Bzip2, Xz, Zstd] {
        let mut zip = zip::ZipWriter::new_stream(Vec::new());
        zip.start_file("pow.so", zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(&place.bytes("pow.so")).unwrap();
        place.write("a.zip", zip.finish().unwrap().into_inner());
        assert_eq!(findings(&place, "--target el7 a.zip"), TOO_NEW, "{method}");
    }
    const PPMD: u8 = 98;
    let mut bytes = zip(&[("pow.so", b"text")]);
    let directory = bytes.windows(4).position(|mark| mark == b"PK\x01\x02").unwrap();
    (bytes[8], bytes[directory + 10]) = (PPMD, PPMD);
    place.write("rare.zip", bytes);
    place
        .forge("audit --target el7 rare.zip")
        .refuses(&["its compression is none of", "unpack it"])
        .never_says("damaged");
}

#[test]
#[ignore = "needs user namespaces, and Python for a zip with LZMA"]
fn a_full_disk_is_not_called_damage() {
    let place = with_code();
    let pack = "import zipfile; z = zipfile.ZipFile('a.zip', 'w', zipfile.ZIP_LZMA); z.write('pow.so'); z.close()";
    place.command("python3 -c").arg(pack).ok();
    assert_eq!(findings(&place, "--target el7 a.zip"), TOO_NEW);
    place.shell("tar czf a.tar.gz pow.so; mkdir full").ok();
    for archive in ["a.zip", "a.tar.gz"] {
        let script =
            format!("mount -t tmpfs -o size=4k none full; TMPDIR=full sysroot-forge audit --target el7 {archive}");
        place.command("unshare -rm sh -euc").arg(script).refuses(&["free some space in full"]).never_says("damaged");
    }
}

#[test]
#[ignore = "needs UPX"]
fn a_packed_program_never_passes() {
    let place = modern();
    place.make("el7").ok();
    let upx = tool("upx").display().to_string();
    let pack = format!("LD_LIBRARY_PATH={upx}/usr/lib/x86_64-linux-gnu {upx}/usr/bin/upx-ucl -q -1 app/packed");
    place.command("mkdir app").ok();
    build(&place, "app/plain.so", PLAIN, "-shared");
    for kind in ["-pie", "-no-pie"] {
        build(&place, "app/packed", "asm(\".text; .fill 1 << 17\"); int main() {}", kind);
        place.shell(&pack).ok();
        place.forge("audit --target el7 app").refuses(&["INCOMPLETE", "packed with UPX", "upx -d"]);
        place.forge("repair --toolchain toolchain --retrofit app --out out").refuses(&["packed with UPX"]);
    }
    place.forge("audit --target el7 --exclude packed app").ok();
}

#[test]
#[ignore = "needs PyInstaller and user namespaces"]
fn the_libraries_in_a_frozen_program_are_judged() {
    let place = Place::with_toolchain("el7");
    place.write("hello.py", "print('hello')");
    let mut freeze = place.command("env PYINSTALLER_CONFIG_DIR=settings");
    freeze.arg(tool("pyinstaller/bin/pyinstaller")).args(["--onefile", "hello.py"]).ok();
    place.on_target("dist/hello").fails().says(&["GLIBC_2."]);
    place.forge("audit --target el7 --all dist/hello").exits(1).says(&["dist/hello!libpython3"]);
    let on_newest = findings(&place, "--target ubuntu24.04 dist/hello");
    assert!(
        !on_newest.iter().any(|finding| finding.contains("-library") || finding.contains("load-order")),
        "{on_newest:?}"
    );
}

#[test]
fn a_damaged_archive_of_data_leaves_the_audit_incomplete_but_does_not_stop_a_repair() {
    let place = modern();
    place.write("app/test/cut.tar.gz", b"\x1f\x8b\x08 and so on");
    place.write("app/test/cut.zip", b"PK\x03\x04 and so on");
    build(&place, "app/plain.so", PLAIN, "-shared");
    place.forge("audit --target el9 app").refuses(&["INCOMPLETE", "cut.tar.gz", "cut.zip"]);
    place.forge("repair --toolchain modern app --out out").ok();
    place.write("app/cut.jar", b"PK\x03\x04 and so on");
    place.forge("repair --toolchain modern app --out out").refuses(&["cut.jar"]);
}
