//! `--devtoolset`: a sysroot from signed RPMs.

use crate::runtime::check_programs;
use crate::support::bazel::Workspace;
use crate::support::rpms::{TOOLSET, Vault};
use crate::support::server::Server;
use crate::support::{DEAD_SERVER, Place, Run, data_named_by, matrix};

#[test]
#[ignore = "needs rpm, createrepo_c, gpg and Bazel"]
fn signed_rpms_become_a_toolchain_that_its_lock_alone_restores() {
    let vault = Vault::new();
    let place = &vault.0;
    let header = |number| format!("mkdir -p usr/include; echo '#define EXTRA {number}' >usr/include/extra.h");
    vault.add("os", "extra-devel-1.9-1", "Requires: extra", &header(9));
    vault.add("updates", "extra-devel-1.10-1", "Requires: libextra.so.1()(64bit), tools", &header(10));
    vault.add("updates", "extra-devel-1.10~rc1-1", "", &header(0));
    vault.add("os", "libextra-1-1", "Provides: libextra.so.1()(64bit)", "mkdir lib64; touch lib64/libextra.so.1");
    vault.add("os", "tools-1-1", "", "touch tool");
    vault.index();
    let server = Server::for_folder(place.path("vault"));
    let mirrors = format!("{DEAD_SERVER} --centos-mirror {}", server.url);
    vault.make("--package extra-devel", &mirrors).env_remove("SYSROOT_FORGE_OFFLINE").ok().says(&["devtoolset-11"]);

    assert_eq!(place.read("toolchain/payload/sysroot/usr/include/extra.h"), "#define EXTRA 10\n");
    assert_eq!(
        place.read("toolchain/payload/sysroot/usr/include/twin.h"),
        place.read("source/payload/sysroot/usr/include/stdio.h")
    );
    let lock = place.read("toolchain/forge.lock");
    let signer = vault.shell("gpg --with-colons -k trusted | awk -F: '/^fpr/ { printf $10 }'").ok().out;
    assert!(lock.contains(&format!("signer = \"{signer}\"")) && lock.contains("path = \"os/libextra-1-1.x86_64.rpm\""));
    assert!(!lock.contains("tools-1") && !lock.contains("127.0.0.1"));

    let whole = place.tree("toolchain");
    place.forge("mirror toolchain --out flat").ok();
    place.shell("rm -r toolchain/payload vault/*/repodata flat/*.rpm").ok();
    place.forge_alone("sync toolchain --mirror flat --centos-mirror vault --offline").ok();
    assert!(place.tree("toolchain") == whole);
    place.copy_in("examples/hello");
    place.command("toolchain/bin/c++ hello.cc greeting.cc motto.S -o hello").ok();
    place.command("./hello").ok().says(&["compiler 11.4.0, glibc 2.17"]);
    place.on_target("./hello").env("LD_LIBRARY_PATH", "/usr/lib64").ok().says(&["stand-ins for libz.so.1 ("]);
    place.forge("audit --target el7 hello").ok();

    vault.index();
    for version in matrix(["0.24.1", "7.7.1"]) {
        let workspace = Workspace::new("hello", version);
        workspace.make(
            &format!(
                "el7 --devtoolset 11 --catalog {0}/catalog.toml --centos-mirror {0}/vault",
                place.path("").display()
            ),
            "toolchain",
        );
        workspace.passes("el7", "11.4.0", "2.17");
    }
}

#[test]
#[ignore = "needs rpm, createrepo_c, gpg and pkg-config"]
fn an_rpm_joins_the_pinned_sysroot_without_a_devtoolset() {
    let vault = Vault::new();
    let place = &vault.0;
    let fill = "mkdir -p usr/include/extra usr/lib64/pkgconfig; echo '#define EXTRA 3' >usr/include/extra/extra.h
        printf 'Name: e\\nDescription: e\\nVersion: 1\\nCflags: -I/usr/include/extra\\n' >usr/lib64/pkgconfig/extra.pc";
    vault.add("os", "extra-devel-1-1", "Requires: glibc-devel", fill);
    vault.index();
    place.make("el7 --gcc 15 --package extra-devel,zlib --catalog catalog.toml --centos-mirror vault").ok();
    assert_eq!(place.read("toolchain/forge.lock").matches("signer = ").count(), 1);
    place
        .write("main.cc", "#include <extra.h>\n#include <zlib.h>\nint main() { return EXTRA + *zlibVersion() - '1'; }");
    place.shell(". toolchain/env.sh; $CXX main.cc $(pkg-config --cflags --libs extra zlib) -o main").ok();
    place.command("./main").exits(3);
}

#[test]
#[ignore = "needs rpm, createrepo_c and gpg"]
fn each_bad_rpm_or_index_is_refused_with_its_cause() {
    let vault = Vault::new();
    let place = &vault.0;
    let fill = "mkdir -p usr/include/AB/CD/EF; echo genuine >usr/include/AB/CD/EF/extra.h";
    vault.add("updates", "extra-1-1", "%define _binary_payload w0.ufdio", fill);
    vault.index();
    place.command("cp -R vault good").ok();
    let rpm = "vault/updates/extra-1-1.x86_64.rpm";
    let change = |script: &str| drop(vault.shell(&format!("rm -r vault; cp -R good vault; rpm={rpm}; {script}")).ok());
    let is_refused = |cause: &str| {
        vault.make("--package extra", "vault").refuses(&[cause]);
        assert!(!place.path("toolchain").exists(), "{cause}");
    };
    let alter = "LC_ALL=C sed -i s/genuine/altered/ $rpm";
    for (script, cause) in [
        (alter, "checksum mismatch"),
        ("truncate -s -200 $rpm", "cut short"),
        ("echo >>vault/os/repodata/repomd.xml", "the signature of repomd.xml is refused"),
    ] {
        change(script);
        is_refused(cause);
    }
    // With that bad signature still in place, the next mirror is used.
    vault.make("--package extra --centos-mirror good", "vault").ok().says(&["warning", "repomd.xml is refused"]);
    place.command("rm -r toolchain").ok();
    // Here the index agrees with the files.
    for (script, cause) in [
        ("rpmsign --delsign $rpm", "it is unsigned"),
        ("rpmsign --delsign $rpm; sign stranger $rpm", "not by a trusted one"),
        (alter, "altered after signing"),
        ("truncate -s -100 $rpm", "altered after signing"),
        (&format!("rm vault/sclo/{TOOLSET}*"), "vault/sclo (0 packages)"),
    ] {
        change(script);
        vault.index();
        is_refused(cause);
    }
    change("LC_ALL=C sed -i s,/include/AB/CD/EF/extra,/../../../../../../xtra, $rpm");
    vault.sign_as_it_is(rpm);
    vault.index();
    is_refused("escapes its folder");
}

fn genuine(flags: &str) -> String {
    format!("el7 {flags} --centos-mirror {}", data_named_by("CENTOS_VAULT_COPY").display())
}

#[test]
#[ignore = "needs CENTOS_VAULT_COPY and Bazel"]
fn by_hand_the_genuine_devtoolset_runs_on_centos_own_libraries() {
    let place = Place::with_toolchain(&genuine("--devtoolset 7 --package zlib-devel,libgomp"));
    check_programs(&place);
    place.write("zlib.c", "#include <omp.h>\n#include <stdio.h>\n#include <zlib.h>\nint main() { printf(\"%s %d\", zlibVersion(), omp_in_parallel()); }");
    place.command("toolchain/bin/cc zlib.c -lz -fopenmp -o zlib").ok();
    place.on_target("./zlib").ok().says(&["1.2.7 0"]).never_says("stand-in");
    for version in ["0.24.1", "7.7.1"] {
        let workspace = Workspace::new("hello", version);
        workspace.make(&genuine("--cxx-abi old --gcc 7"), "toolchain");
        workspace.passes("el7", "7.5.0", "2.17");
        workspace.bazel("test --config=el7-run //:greeting_test").ok().says(&["running on glibc 2.17"]);
    }
    for flags in ["--clang 18", "--cuda 12.4"] {
        let place = Place::with_toolchain(&genuine(&format!("--devtoolset 7 {flags}")));
        place.forge("verify toolchain").ok();
        check_programs(&place);
    }
}
