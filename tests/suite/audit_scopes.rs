//! `audit`: where a file finds its libraries, and what the process around it supplies.

mod selection;

use crate::audit::{PLAIN, POW, build, findings, modern, zip};
use crate::support::{Place, Run};

const MAIN: &str = "extern \"C\" int f(); extern \"C\" void _start() { f(); }";
const CALLS_F: &str = "extern \"C\" int f(); extern \"C\" int g() { return f(); }";
const MODULE: &str =
    "extern \"C\" { int PyLong_FromLong(), openpty(); int PyInit_m() { return PyLong_FromLong() + openpty(); } }";
const WHEEL: &str = "m-1-cp311-cp311-manylinux2014_x86_64.whl";

fn wheel(place: &Place, name: &str, members: &[(&str, &str)]) {
    let bytes: Vec<_> = members.iter().map(|(_, file)| place.bytes(file)).collect();
    place.write(
        name,
        zip(&members.iter().zip(&bytes).map(|((path, _), bytes)| (*path, &bytes[..])).collect::<Vec<_>>()),
    );
}

#[test]
fn a_program_needs_a_path_to_its_library_and_every_symbol_of_it() {
    let place = modern();
    place.command("mkdir -p app/bin app/lib").ok();
    build(&place, "app/lib/libf.so", PLAIN, "-shared");
    build(&place, "app/bin/m", MAIN, "-nostdlib -Lapp/lib -lf");
    assert_eq!(findings(&place, "--target el7 app"), ["unreachable-library - libf.so"]);
    place.forge("audit --target el7 --library-path app/lib app/bin").ok().says(&["will load"]);
    place.forge("audit --target el7 --library-path absent app").refuses(&["absent is not a folder"]);
    build(&place, "app/bin/m", MAIN, "-nostdlib -Lapp/lib -lf -Wl,-rpath,$ORIGIN/../lib");
    place.command("ln -s app/bin/m link").ok();
    place.forge("audit --target el7 --strict link app/lib").ok().says(&["will load"]);
    build(&place, "app/lib/libf.so", "int other;", "-shared");
    assert_eq!(findings(&place, "--target el7 app"), ["undefined-symbol f -"]);

    for version in ["NEW", "OLD"] {
        place.write("versions", format!("{version} {{ *; }};"));
        build(&place, "app/lib/libf.so", PLAIN, "-shared -Wl,--version-script=versions");
        if version == "NEW" {
            build(&place, "app/bin/m", MAIN, "-nostdlib -Lapp/lib -lf -Wl,-rpath,$ORIGIN/../lib");
        }
    }
    assert_eq!(findings(&place, "--target el7 app"), ["missing-version f NEW"]);
}

#[test]
fn a_librarys_host_is_named_or_the_summary_makes_no_promise() {
    let place = modern();
    build(&place, "plugin.so", CALLS_F, "-shared");
    place.forge("audit --target el7 plugin.so").ok().says(&["depends on the program"]).never_says("will load");
    place.forge("audit --target el7 --strict plugin.so").exits(1).says(&["FAIL: --strict"]);
    build(&place, "supplies", &format!("{PLAIN} int main() {{}}"), "-rdynamic");
    build(&place, "hides", &format!("{PLAIN} int main() {{}}"), "");
    place.forge("audit --target el7 --loaded-by supplies plugin.so").ok().says(&["will load"]);
    assert_eq!(findings(&place, "--target el7 --loaded-by hides plugin.so"), ["undefined-symbol f -"]);
    place.forge("audit --target el7 --loaded-by source.cc plugin.so").refuses(&["not a script"]);
}

#[test]
fn a_wheel_is_judged_as_python_imports_it_once_installed() {
    let place = modern();
    let judged = |members: &[(&str, &str)], more: &str| {
        wheel(&place, WHEEL, members);
        findings(&place, &format!("--target el7 {WHEEL} {more}")).join("; ")
    };
    for (more, flags, expected) in [
        ("", "", ""),
        (
            "extern \"C\" int GOMP_parallel(); int p() { return GOMP_parallel(); }",
            "",
            "undefined-symbol GOMP_parallel -",
        ),
        ("", "-Wl,-z,nodlopen", "not-openable - it was linked with -z nodlopen"),
        (
            "__thread char big[4096]; char* p() { return big; }",
            "-ftls-model=initial-exec",
            "not-openable - 4096 bytes of static thread-local storage do not fit in the spare 1664; static-tls - -",
        ),
    ] {
        build(&place, "m.so", &format!("{MODULE} {more}"), &format!("-shared -nostdlib {flags}"));
        assert_eq!(judged(&[("m/m.so", "m.so")], ""), expected);
    }

    build(&place, "libf.so", PLAIN, "-shared");
    build(&place, "lost.so", &format!("{MODULE} {CALLS_F}"), "-shared -nostdlib -L. -lf");
    build(&place, "m.so", &format!("{MODULE} {CALLS_F}"), "-shared -nostdlib -L. -lf -Wl,-rpath,$ORIGIN/../m.libs");
    let library = ("m.libs/libf.so", "libf.so");
    assert_eq!(judged(&[("m/lost.so", "lost.so"), library], ""), "unreachable-library - libf.so");
    assert_eq!(judged(&[("m/lost.so", "lost.so"), ("m/m.so", "m.so"), library], ""), "load-order - libf.so");
    assert_eq!(judged(&[("m-1.data/platlib/m/m.so", "m.so"), library], ""), "");
    wheel(&place, "other-1-py3-none-manylinux2014_x86_64.whl", &[library]);
    assert_eq!(judged(&[("m/m.so", "m.so")], "other-1-py3-none-manylinux2014_x86_64.whl"), "");
    wheel(&place, "m-2-py3-none-manylinux2014_x86_64.whl", &[library]);
    assert_eq!(judged(&[("m/m.so", "m.so")], "m-2-py3-none-manylinux2014_x86_64.whl"), "load-order - libf.so");

    // The bundled libz is reached through the search path of the module above its user.
    place.write("versions", "ZLIB_1.2.9 { *; };");
    build(&place, "libz.so.1", PLAIN, "-shared -Wl,-soname,libz.so.1,--version-script=versions");
    build(&place, "libg.so", CALLS_F, "-shared libz.so.1");
    for (tag, expected) in [("disable", ""), ("enable", "version-too-new f ZLIB_1.2.9; wheel-tag-untrue - ZLIB_1.2.9")]
    {
        build(&place, "m.so", MODULE, &format!("-shared -nostdlib -L. -lg -Wl,--{tag}-new-dtags,-rpath,$ORIGIN"));
        assert_eq!(judged(&[("m.so", "m.so"), ("libg.so", "libg.so"), ("libz.so.1", "libz.so.1")], ""), expected);
    }
}

#[test]
fn a_wheels_name_gets_advice_only_where_it_matters() {
    let place = modern();
    build(&place, "plain.so", PLAIN, "-shared");
    for (tag, flags, expected) in [
        ("manylinux2014_x86_64 (1)", "", ""),
        ("linux_x86_64", "", "wheel-tag-unportable"),
        ("musllinux_1_2_x86_64", "", "wheel-tag-unportable"),
        ("manylinux_2_28_x86_64", "--arch aarch64", "wrong-architecture"),
    ] {
        let name = format!("m-1-py3-none-{tag}.whl");
        wheel(&place, &name, &[("a.so", "plain.so"), ("b.so", "plain.so")]);
        let report = place.forge(&format!("audit --target el7 --format json {flags}")).arg(&name).ran().json();
        let kinds: Vec<_> =
            report["findings"].as_array().unwrap().iter().map(|finding| finding["kind"].as_str().unwrap()).collect();
        assert_eq!(kinds.join("; "), expected, "{name}");
    }
}

#[test]
fn segments_must_fit_the_targets_pages() {
    let place = modern();
    build(&place, "plain.so", PLAIN, "-shared");
    let mut bytes = place.bytes("plain.so");
    // The second program header is the code's. This moves its offset in the file, and not its address.
    bytes[64 + 56 + 8] += 16;
    place.write("shifted.so", bytes);
    assert_eq!(findings(&place, "--target el7 shifted.so"), ["misaligned-segment - -"]);

    // Nothing in an empty library is particular to a processor but the number in its header.
    for (page, target, expected) in
        [(4096, "el8", "misaligned-segment - -"), (4096, "el9", "small-pages - -"), (65536, "el8", "")]
    {
        build(&place, "arm.so", "", &format!("-shared -nostdlib -Wl,-z,max-page-size={page}"));
        let mut bytes = place.bytes("arm.so");
        bytes[18] = 183;
        place.write("arm.so", bytes);
        assert_eq!(findings(&place, &format!("--target {target} --arch aarch64 arm.so")).join("; "), expected);
    }
}

#[test]
fn a_copy_of_the_server_stands_in_for_the_tables() {
    let place = modern();
    place.make("el7").ok();
    place.shell("mkdir -p server/{opt/real,etc/ld.so.conf.d}; cp -RL toolchain/payload/sysroot/lib64 server; cp toolchain/payload/stand-ins/libgcc_s.so.1 server/lib64").ok();
    build(&place, "server/opt/real/libf.so.1.0", PLAIN, "-shared -Wl,-soname,libf.so.1");
    build(&place, "user.so", CALLS_F, "-shared server/opt/real/libf.so.1.0");
    place.command("ln -s /opt/real/libf.so.1.0 server/opt/libf.so.1").ok();
    assert_eq!(findings(&place, "--root server user.so"), ["missing-library - libf.so.1"]);
    place.write("server/etc/ld.so.conf", "include ld.so.conf.d/*.conf\r\n");
    place.write("server/etc/ld.so.conf.d/site.conf", "/opt # ours\n");
    place.forge("audit --root server user.so").ok().says(&["will load on the server"]);
    build(&place, "pow.so", POW, "-shared");
    place.forge("audit --root server pow.so").exits(1).says(&["the server has up to GLIBC_2.17", "make el7"]);
    place.forge("audit --root server/opt pow.so").refuses(&["has no libc.so.6"]);
}

#[test]
fn a_modules_name_must_fit_its_code_and_its_wheel() {
    let place = modern();
    build(&place, "m.so", MODULE, "-shared -nostdlib");
    for (tags, suffixes, expected) in [
        ("cp312-cp312", "cpython-312-x86_64-linux-gnu", ""),
        ("cp312-cp312", "cpython-312-aarch64-linux-gnu", "misnamed-module"),
        ("cp312-cp312", "cpython-312-x86_64-linux-musl", "misnamed-module"),
        ("cp312-cp312", "cpython-311-x86_64-linux-gnu", "misnamed-module"),
        ("cp313-cp313t", "cpython-313-x86_64-linux-gnu", "misnamed-module"),
        ("cp39-abi3", "cpython-312-x86_64-linux-gnu", "misnamed-module"),
        ("cp39-abi3", "abi3", ""),
        ("cp37-cp37m", "cpython-37m-x86_64-linux-gnu", ""),
        ("cp312-cp312", "cpython-311-x86_64-linux-gnu cpython-312-x86_64-linux-gnu", ""),
        ("pp310-pypy310_pp73", "pypy310-pp73-x86_64-linux-gnu", ""),
        ("py3-none", "cpython-312-x86_64-linux-gnu", "module-for-one-python"),
    ] {
        let name = format!("m-1-{tags}-manylinux2014_x86_64.whl");
        let paths: Vec<_> = suffixes.split(' ').map(|suffix| format!("p/m.{suffix}.so")).collect();
        wheel(&place, &name, &paths.iter().map(|path| (path.as_str(), "m.so")).collect::<Vec<_>>());
        let found = findings(&place, &format!("--target el7 {name}")).join("; ");
        assert_eq!(found.split(' ').next(), Some(expected), "{name} with {suffixes}");
    }
    let without_code = "m-1-py3-none-manylinux2014_aarch64.whl";
    wheel(&place, without_code, &[("m.py", "source.cc")]);
    place
        .forge("audit --target el7")
        .arg(without_code)
        .exits(1)
        .says(&["FAIL: 1 file", "is tagged manylinux2014_aarch64"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn a_weak_import_at_a_fixed_address_fails_the_audit_just_where_it_crashes() {
    let place = Place::with_toolchain("el7");
    place.write("newer.c", "int getentropy() { return 0; }");
    place.write(
        "weak.c",
        "int getentropy() __attribute__((weak)); int main() { return getentropy ? getentropy() : 0; }",
    );
    place.command("toolchain/bin/cc -shared -fPIC newer.c -o libnewer.so").ok();
    for flags in ["-fno-pic -no-pie -o fixed", "-fPIE -pie -o movable"] {
        place
            .command(&format!("toolchain/bin/cc weak.c -L. -Wl,--no-as-needed -lnewer -Wl,-rpath,$ORIGIN {flags}"))
            .ok();
    }
    place.on_target("./fixed").ok();
    place.forge("audit --target el7 fixed libnewer.so").ok();

    place.write("newer.c", "int other;");
    place.command("toolchain/bin/cc -shared -fPIC newer.c -o libnewer.so").ok();
    assert_eq!(place.on_target("./fixed").fails().code, None);
    assert_eq!(findings(&place, "--target el7 fixed libnewer.so"), ["unbound-weak-import getentropy -"]);
    place.on_target("./movable").ok();
    place.forge("audit --target el7 movable libnewer.so").ok();
}

#[test]
fn a_missing_part_of_glibc_is_not_said_to_be_shippable() {
    let place = modern();
    build(&place, "vector.so", PLAIN, "-shared -Wl,--no-as-needed -lmvec");
    let ran = place.forge("audit --target el7 vector.so").exits(1);
    ran.says(&["libmvec.so.1, a part of glibc that el7 lacks", "--retrofit"]).never_says("ship the library");
}
