//! Systems that are named as people know them, and have no sysroot of their own.

use crate::support::{Place, Run, tool};

#[test]
fn make_says_which_sysroot_it_takes() {
    let place = Place::new();
    place.make("ubuntu18.04").ok().says(&["Ubuntu 18.04 has glibc 2.27, so the sysroot is el7's", "--config=el7"]);
    place.make("ubuntu18.04 --check").ok();
    place.make("el7 --check").ok();
    let listing = place.forge("list --format json").ok().json();
    let debian = listing["servers"].as_array().unwrap().iter().find(|server| server["name"] == "debian10");
    assert_eq!(debian.unwrap()["target"], "el8");
}

#[test]
fn audit_judges_by_the_servers_own_libraries() {
    let place = Place::with_toolchain("el7");
    for (library, symbol, version, lacks, has) in [
        ("libc.so.6", "getrandom", "GLIBC_2.25", "debian9 ubuntu16.04 glibc2.24", "amazon2 sles15 manylinux_2_25"),
        ("libm.so.6", "pow", "GLIBC_2.29", "debian10 ubuntu18.04", "debian11 ubuntu20.04 sles15sp3"),
        ("libmvec.so.1", "_ZGVbN2v_cos", "GLIBC_2.22", "debian8", "ubuntu16.04 sles12sp5"),
        ("libcrypt.so.1", "crypt", "XCRYPT_2.0", "debian10 amazon2023", "el8 debian11 ubuntu22.04"),
        ("libstdc++.so.6", "_ZSt24__throw_out_of_range_fmtPKcz", "GLIBCXX_3.4.20", "ubuntu14.04 sles12", "debian8"),
    ] {
        place.write("stub.c", format!("void {symbol}(void) {{}}"));
        place.write("stub.map", format!("{version} {{ *; }};"));
        place.write("user.c", format!("void {symbol}(void); void use(void) {{ {symbol}(); }}"));
        let link = "toolchain/bin/cc -w -fno-builtin -shared -fPIC -nostdlib";
        place.command(&format!("{link} stub.c -o stub.so -Wl,-soname,{library},--version-script=stub.map")).ok();
        place.command(&format!("{link} user.c stub.so -o user.so")).ok();
        for server in lacks.split(' ') {
            place.forge(&format!("audit --target {server} user.so")).exits(1);
        }
        for server in has.split(' ') {
            place.forge(&format!("audit --target {server} user.so")).ok().says(&["will load"]);
        }
    }
}

#[test]
#[ignore = "needs Debian 11's packages, and Debian 12's programs"]
fn debian_11_by_name_is_judged_like_its_real_libraries() {
    let (place, root) = (Place::new(), tool("debian_11"));
    let failing = |how: &str| {
        let files = "/usr/bin/[a-d]* /usr/lib/x86_64-linux-gnu/lib[a-e]*.so.*";
        let report = place.shell(&format!("sysroot-forge audit {how} --format json {files}")).arg(&root).fails().json();
        let findings = report["findings"].as_array().unwrap().iter();
        let of_versions =
            findings.filter(|finding| finding["kind"] == "version-too-new" || finding["kind"] == "unknown-version");
        of_versions
            .map(|finding| format!("{} {}", finding["file"], finding["needs"]))
            .collect::<std::collections::BTreeSet<_>>()
    };
    let (by_name, by_files) = (failing("--target debian11"), failing("--root \"$0\""));
    assert!(by_name.len() > 50);
    assert_eq!(Vec::from_iter(by_name.symmetric_difference(&by_files)), [""; 0]);
}
