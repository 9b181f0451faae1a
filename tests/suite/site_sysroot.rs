//! A site's own sysroot, made of Debian 11's real packages and packed as people do.

use crate::support::{Place, Run, sha256, tool};

const PROGRAM: &str = "#include <glib.h>\n#include <zlib.h>\n#include <iostream>\n#include <thread>
    extern \"C\" double ddot_(int*, double*, int*, double*, int*);
    int main() {
      int one = 1; double three = 3;
      std::thread([&] { std::cout << g_ascii_strup(zlibVersion(), -1) << ' ' << ddot_(&one, &three, &one, &three, &one); }).join();
    }";

/// `split` has its own /lib, and in `merged` that is a link. Both have the links that installing makes.
fn with_roots() -> Place {
    let place = Place::new();
    let script = "cp -a \"$0\" split; cd split; lib=usr/lib/x86_64-linux-gnu; rm -r ready usr/share/man; mkdir -p etc/alternatives
        for name in libblas.so libblas.so.3; do
          ln -s /$lib/blas/$name etc/alternatives/$name-x86_64-linux-gnu; ln -s /etc/alternatives/$name-x86_64-linux-gnu $lib/$name
        done
        cd ..; cp -a split merged; cd merged
        for folder in lib lib64; do mkdir -p usr/$folder; cp -a $folder/. usr/$folder; rm -r $folder; ln -s usr/$folder $folder; done";
    place.shell(script).arg(tool("debian_11")).ok();
    place.write("WORKSPACE", "");
    place.write("main.cc", PROGRAM);
    place
}

/// Runs `pack`, which writes one archive into `site`, and pins that.
fn write_site(place: &Place, pack: &str, root: &str) {
    place.shell(&format!("rm -rf site; mkdir site; {pack}")).ok();
    let name = place.names("site").remove(0);
    let bytes = place.bytes(&format!("site/{name}"));
    let pin = format!("'{name}' = {{ size = {}, sha256 = '{}', root = '{root}' }}", bytes.len(), sha256(&bytes));
    let target = format!("[[target]]\nname = 'plant'\nglibc = '2.31'\narch.x86_64.sysroot = ['{name}']");
    place.write("site/catalog.toml", format!("format = 1\n[pins]\n{pin}\n{target}\n"));
}

#[test]
#[ignore = "needs Debian 11's packages, pkg-config and user namespaces"]
fn every_ordinary_way_to_pack_a_root_gives_a_toolchain_with_its_libraries() {
    let place = with_roots();
    let absolute = place.path("split").display().to_string();
    for (pack, root) in [
        ("tar cf site/a.tar -C merged usr/include usr/lib", "."),
        ("tar cf site/a.tar -C merged .", "./"),
        ("tar cf site/a.tar ./split", "./split/"),
        (&*format!("tar cPf site/a.tar {absolute}"), &*absolute),
        ("cd split; zip -0qry ../site/a.zip .", "/"),
        ("tar cf data.tar -C split .; echo 2.0 >debian-binary; ar qS site/a.deb debian-binary data.tar", ""),
    ] {
        write_site(&place, pack, root);
        let made = place.make("plant --catalog site/catalog.toml").ok();
        made.says(&["libpcre16.so -> libpcre16.so.3"]).never_says("libpthread").never_says("libblas");
        place.shell(". toolchain/env.sh; $CXX main.cc $(pkg-config --cflags --libs glib-2.0 zlib) -lblas -o main").ok();
        place.forge("audit --toolchain toolchain main").ok();
        if pack.contains(" .") {
            assert_eq!(place.on_target("./main").ok().out, "1.2.11 9", "{pack}");
        }
    }
    place.copy_in("tests/fixtures/standard");
    place.shell("toolchain/bin/c++ -static threads.cc -o threads; ./threads").ok();
    place.forge("audit --catalog site/catalog.toml --target plant main").exits(1).says(&["libglib-2.0.so.0"]);
}

#[test]
#[ignore = "needs Debian 11's packages"]
fn sync_looks_beside_the_catalog_and_a_broken_sysroot_fails_in_make() {
    let place = with_roots();
    write_site(&place, "tar cf site/a.tar -C merged usr", ".");
    place.make("plant --catalog site/catalog.toml").ok();
    assert!(
        place.read("toolchain/README.md").contains("make plant --catalog <this folder>/../site/catalog.toml --out")
    );
    place.make("plant --check").ok();
    place.make("plant").refuses(&["run `sysroot-forge make plant --catalog toolchain/../site/catalog.toml"]);
    assert!(place.read("toolchain/BUILD").contains("payload/sysroot/usr/lib/x86_64-linux-gnu/pkgconfig/*.pc"));
    place.make("el7").refuses(&["would drop --catalog", "make el7 --catalog toolchain/../site/catalog.toml"]);

    let sync = || {
        place.shell("rm -rf cache toolchain/payload").ok();
        place.forge_alone(&format!("sync toolchain --offline --mirror {}", crate::support::el7_mirror()))
    };
    sync().ok();
    place.command("mv site elsewhere").ok();
    sync().refuses(&["cannot get a.tar", "--mirror with the folder that holds it"]);
    sync().args(["--mirror", "elsewhere"]).ok();

    let before = place.tree("toolchain");
    write_site(&place, "tar cf site/a.tar -C split usr", ".");
    let broken = ["libpthread.so -> /lib/x86_64-linux-gnu/libpthread.so.0", "sysroot of plant does not work"];
    place.make("plant --catalog site/catalog.toml").refuses(&broken);
    assert!(place.tree("toolchain") == before);
}

#[test]
fn a_sparse_file_is_expanded_but_a_released_lock_keeps_its_payload() {
    let place = Place::new();
    place.copy_in("tests/fixtures/sparse_site");
    place.make("site --catalog catalog.toml").ok();
    let header = place.bytes("toolchain/payload/sysroot/usr/include/holes.h");
    assert!(header.starts_with(b"start") && header.len() == 1 << 20);

    // `sync` fails unless the payload has the digest that the lock names.
    place.write("released/forge.lock", place.bytes("format-2.lock"));
    place.forge("sync released --mirror .").ok();
    assert!(!place.path("released/payload/sysroot/usr/include/holes.h").exists());
}
