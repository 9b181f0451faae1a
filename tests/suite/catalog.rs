//! `--catalog`: a site's own sysroot, and archives that must be refused.

use std::io::Write;

use crate::support::{Place, Run, sha256};

fn write_catalog(place: &Place, archive: &str, bytes: &[u8]) {
    place.write(&format!("site/{archive}"), bytes);
    let (size, digest) = (bytes.len(), sha256(bytes).to_uppercase());
    let catalog = format!(
        "\u{feff}format = 1\n[pins]\n'{archive}' = {{ size = {size}, sha256 = '{digest}', root = 'top' }}\n\
         [[target]]\nname = 'plant'\ntitle = 'Our \"plant\" $(id) %s é'\nglibc = '2.17'\n\
         arch.x86_64.sysroot = ['{archive}']\n"
    );
    place.write("site/catalog.toml", catalog.replace('\n', "\r\n"));
}

fn compress(name: &str, tar: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder: Box<dyn Write> = match name.rsplit('.').next() {
        Some("gz") => Box::new(flate2::write::GzEncoder::new(&mut bytes, flate2::Compression::fast())),
        Some("xz") => Box::new(xz2::write::XzEncoder::new(&mut bytes, 0)),
        _ => Box::new(zstd::Encoder::new(&mut bytes, 1).unwrap().auto_finish()),
    };
    encoder.write_all(tar).unwrap();
    drop(encoder);
    bytes
}

/// An entry as no careful tool would write it.
fn entry(path: &str, kind: tar::EntryType, link: &str, size: u64) -> Vec<u8> {
    let mut header = tar::Header::new_gnu();
    header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
    header.set_link_name_literal(link).unwrap();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_cksum();
    header.as_bytes().to_vec()
}

#[test]
fn a_sysroot_in_debians_layout_with_absolute_paths_is_repaired() {
    let place = Place::with_toolchain("el7");
    let arrange = "lib=usr/lib/x86_64-linux-gnu; from=toolchain/payload/sysroot
        mkdir -p top/$lib; cp -R $from/usr/include top/usr; cp -L $from/lib64/*.so.? $from/usr/lib64/{*.o,*nonshared.a} top/$lib
        ln -s /usr/lib top/lib; ln -s loop top/$lib/loop.so; ln -s /etc/passwd top/$lib/libleak.so
        for name in m.so.6 dl.so.2 rt.so.1 pthread.so.0; do ln -s /lib/x86_64-linux-gnu/lib$name top/$lib/lib${name%.*}; done
        echo \"GROUP ( /$lib/libc.so.6 /$lib/libc_nonshared.a AS_NEEDED ( /$lib/ld-linux-x86-64.so.2 ) )\" >top/$lib/libc.so
        tar cf site.tar ./top";
    place.shell(arrange).ok();
    place.copy_in("examples/hello");
    for archive in ["plant.tar.gz", "plant.tar.xz", "plant.tar.zst"] {
        write_catalog(&place, archive, &compress(archive, &place.bytes("site.tar")));
        let made = place.forge("make PLANT --catalog site/catalog.toml --out plant").ok();
        made.says(&["--config=plant", "libleak.so -> /etc/passwd", "loop.so -> loop"]);
    }
    place.command("plant/bin/c++ hello.cc greeting.cc motto.S -o hello").ok();
    place.command("./hello").ok().says(&["glibc 2.17"]);
    place.forge("audit --catalog site/catalog.toml --target plant hello").ok();
    assert!(!place.names("plant/payload/sysroot/usr/lib/x86_64-linux-gnu").contains(&"libleak.so".into()));

    // The lock needs no catalog.
    place.command("rm -r plant/payload site/catalog.toml").ok();
    place.forge("sync plant --mirror site").ok();
    place.forge("verify plant").ok();
}

#[test]
fn escaping_cut_and_oversized_archives_are_refused_and_write_nothing() {
    use tar::EntryType::{Link, Regular, Symlink};
    let place = Place::new();
    let outside = place.path("outside").display().to_string();
    let through_link = [
        entry("top/usr/include", Symlink, &place.path("").display().to_string(), 0),
        entry("top/usr/include/outside", Regular, "", 0),
    ];
    for (tar, cause) in [
        (entry("top/../../../outside", Regular, "", 0), "escapes its folder"),
        (entry(&outside, Regular, "", 0), "has no folder `top`"),
        (entry("other/usr/include/a.h", Regular, "", 0), "its first entry is other/usr/include/a.h"),
        (entry("top/usr/include/a.h", Link, "../../outside", 0), "escapes its folder"),
        (through_link.concat(), "glibc's headers"),
        (entry("top/usr/include/a.h", Regular, "", 5000), "cut short"),
        (entry("top/huge", Regular, "", 17 << 30), "limit of 16 GiB"),
        (entry("other", Regular, "", 0).repeat(500_001), "limit of 500000 entries"),
        (b"<html>".repeat(200), "not a tar archive"),
    ] {
        write_catalog(&place, "bad.tar.zst", &compress("bad.tar.zst", &tar));
        place.make("plant --catalog site/catalog.toml").refuses(&[cause]);
        assert_eq!(place.names(""), ["site"], "{cause}");
    }
    for (name, cause) in [("bad.zip", "not a zip"), ("bad.deb", "not a Debian package"), ("bad.tar", "not a tar")] {
        write_catalog(&place, name, &b"\x01\x02JUNK".repeat(200));
        place.make("plant --catalog site/catalog.toml").refuses(&[cause]).never_says("JUNK");
    }
}

#[test]
fn a_newer_or_wrong_catalog_is_refused_with_advice() {
    let place = Place::new();
    for (old, new, cause) in [
        ("format = 1", "format = 2\nnovelty = 1", "install a newer sysroot-forge"),
        ("format = 1", "", "format = 1"),
        ("glibc =", "glibk =", "glibk"),
        ("name = 'plant'", "name = 'a\"b'", "not a usable name"),
        ("['plant", "['other", "does not pin"),
        ("size = 5", "size = 5000000000", "limit of 4 GiB"),
        ("root = 'top'", "url = 'https://me:sesame@127.0.0.1/a'", ".netrc"),
    ] {
        write_catalog(&place, "plant.tar.gz", b"bytes");
        place.edit("site/catalog.toml", old, new);
        place.make("plant --catalog site/catalog.toml").refuses(&[cause]).never_says("sesame");
    }
    write_catalog(&place, "plant.tar.gz", b"bytes");
    place.write("site/plant.tar.gz", "other");
    place.make("plant --catalog site/catalog.toml").refuses(&["checksum mismatch", "its new size and sha256"]);
}
