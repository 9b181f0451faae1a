//! `audit`, against the real loader, against auditwheel, and on files that are damaged or hostile.

use std::io::Write;

use serde_json::Value;

use crate::support::{Place, Run, tool};

/// The el9 toolchain stands for a modern host, so the results do not depend on this one.
pub fn build(place: &Place, output: &str, source: &str, flags: &str) {
    place.write("source.cc", source);
    place.command(&format!("modern/bin/c++ source.cc -fPIC -o {output} {flags}")).ok();
}

pub fn modern() -> Place {
    let place = Place::new();
    place.forge("make el9 --out modern").ok();
    place
}

pub fn findings(place: &Place, arguments: &str) -> Vec<String> {
    let report = place.forge(&format!("audit --format json {arguments}")).ran().json();
    let words = |finding: &Value| {
        ["kind", "symbol", "needs"].map(|key| finding[key].as_str().unwrap_or("-").to_owned()).join(" ")
    };
    report["findings"].as_array().unwrap().iter().map(words).collect()
}

pub fn zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub const POW: &str = "#include <math.h>\nextern \"C\" double f(double x) { return pow(x, x); }";
const GETTID: &str = "#include <unistd.h>\nextern \"C\" int f() { return gettid(); }";
const BY_NAME: &str =
    "extern \"C\" { int getrandom(), PyLong_FromLong(); int f() { return getrandom() + PyLong_FromLong(); } }";
const WEAK: &str = "extern \"C\" { __attribute__((weak)) int getrandom(); int f() { return getrandom ? 1 : 0; } }";
const NEEDS_LINUX_5: &str =
    r#"asm(".section .note.ABI-tag, \"a\", @note; .balign 4; .long 4, 16, 1; .asciz \"GNU\"; .long 0, 5, 4, 0");"#;
pub const PLAIN: &str = "#include <stdio.h>\nextern \"C\" int f() { return puts(\"f\"); }";

#[test]
fn the_report_names_verdict_oldest_target_file_symbol_limit_and_remedy() {
    let place = modern();
    build(&place, "pow.so", POW, "-shared");
    let report = place.forge("audit --target el7 pow.so").exits(1).out;
    let expected = "FAIL: 1 of 1 ELF file cannot be shipped for el7 (x86_64)\nOldest target that would do: el9\n\n\
        error: needs GLIBC_2.29; el7 has up to GLIBC_2.17\n  pow.so\n    pow\nremedy: rebuild it with";
    assert!(report.starts_with(expected), "{report}");
    let json = place.forge("audit --target el7 --format json pow.so").exits(1).json();
    assert_eq!((&json["schema"], &json["verdict"], &json["oldest_target"]), (&1.into(), &"fail".into(), &"el9".into()));
    place.forge("audit --target el9 pow.so").ok().says(&["PASS"]);

    place.shell("mkdir many; for i in $(seq 1000); do cp pow.so many/$i; done; ln -s . many/loop; ln -s gone many/dangling; ln -s many link").ok();
    let many = place.forge("audit --target el7 link").exits(1).says(&["1000 of 1000", "996 more files"]);
    assert!(many.out.lines().count() < 20);
}

#[test]
fn each_kind_of_problem_is_found() {
    let place = modern();
    build(&place, "libown.so", PLAIN, "-shared");
    place.write(
        "versions",
        "GLIBCXX_3.4.30 { _Z*; }; CXXABI_1.3.9 { sized; }; GCC_7.0.0 { wide; };
        CXXABI_NOVEL { novel; };",
    );
    build(
        &place,
        "fake.so",
        "namespace std { void newer(int) {} } extern \"C\" { void sized() {} void wide() {} void novel() {} }",
        "-shared -Wl,-soname,libstdc++.so.6,--version-script=versions",
    );
    for (soname, versions, source) in [
        ("libc.so.6", "GLIBC_PRIVATE { *; };", "void __libc_dlclose() {}"),
        ("libcrypt.so.1", "XCRYPT_2.0 { *; };", "void crypt() {}"),
        ("libz.so.1", "ZLIB_1.2.0 { absent; }; ZLIB_1.2.9 { *; };", "void inflateValidate() {} void absent() {}"),
    ] {
        place.write("versions", versions);
        let flags = format!("-shared -nostdlib -Wl,-soname,{soname},--version-script=versions");
        build(&place, &soname[..soname.len() - 2], &format!("extern \"C\" {{ {source} }}"), &flags);
    }
    let calls = |name: &str| format!("extern \"C\" void {name}(); void f() {{ {name}(); }}");
    for (source, flags, expected) in [
        (PLAIN, "", ""),
        (WEAK, "-nostdlib", ""),
        (BY_NAME, "-nostdlib", "missing-symbol getrandom glibc 2.25; left-to-host PyLong_FromLong -"),
        (GETTID, "-c", "missing-symbol gettid glibc 2.30"),
        (&calls("_ZSt5neweri"), "-nostdlib fake.so", "version-too-new std::newer(int) GLIBCXX_3.4.30"),
        (&calls("sized"), "-nostdlib fake.so", "version-too-new sized CXXABI_1.3.9"),
        (&calls("wide"), "-nostdlib fake.so", "version-too-new wide GCC_7.0.0"),
        (&calls("novel"), "-nostdlib fake.so", "unknown-version novel CXXABI_NOVEL"),
        (&calls("__libc_dlclose"), "-nostdlib libc.so", "private-version __libc_dlclose GLIBC_PRIVATE"),
        (&calls("crypt"), "-nostdlib libcrypt.so", "unknown-version crypt XCRYPT_2.0"),
        (&calls("inflateValidate"), "-nostdlib libz.so", "version-too-new inflateValidate ZLIB_1.2.9"),
        (&calls("absent"), "-nostdlib libz.so", "undefined-symbol absent ZLIB_1.2.0"),
        (&calls("openpty"), "-nostdlib", "left-to-host openpty -"),
        (
            &calls("_ZSt28__throw_bad_array_new_lengthv"),
            "-nostdlib",
            "missing-symbol std::__throw_bad_array_new_length() GLIBCXX_3.4.29",
        ),
        (PLAIN, "-Wl,-z,nodlopen", "link-only - it was linked with -z nodlopen"),
        (&calls("_ZSt5neweri"), "-nostdlib", "unlinked-runtime std::newer(int) -"),
        ("__int128 f(__int128* p) { return __atomic_load_n(p, 5); }", "", "unlinked-runtime __atomic_load_16 -"),
        (PLAIN, "-L. -lown", "missing-library - libown.so"),
        (
            "static int x; int* p = &x;",
            "-nostdlib -Wl,-z,pack-relative-relocs",
            "loader-feature - packed relocations (DT_RELR), from glibc 2.36",
        ),
        (PLAIN, "-Wl,-rpath,/home/me/lib:$ORIGIN/lib", "host-search-path - /home/me/lib"),
        ("extern \"C\" void __gxx_personality_v0() {}", "", "exported-cxx-runtime __gxx_personality_v0 -"),
        (PLAIN, "-Wl,-z,x86-64-v3", "instruction-set - x86-64-v3"),
        (PLAIN, "-Wl,-z,execstack", "executable-stack - -"),
        ("int x; asm(\".text; .quad x\");", "-Wl,-z,notext", "text-relocations - -"),
        (NEEDS_LINUX_5, "", "kernel-too-new - Linux 5.4.0"),
        ("__thread int x; int f() { return x; }", "-ftls-model=initial-exec", "static-tls - -"),
    ] {
        build(&place, "subject", source, &format!("-shared {flags}"));
        assert_eq!(findings(&place, "--target el7 subject").join("; "), expected);
    }

    build(&place, "subject", "extern \"C\" void _start() {}", "-nostdlib -pie -Wl,-I,/lib/ld-musl-x86_64.so.1");
    assert_eq!(findings(&place, "--target el7 subject"), ["wrong-loader - /lib/ld-musl-x86_64.so.1"]);
    assert_eq!(findings(&place, "--target el7 --arch aarch64 subject"), ["wrong-architecture - musl on x86_64"]);

    build(&place, "subject", PLAIN, "-shared -L. -lown");
    place.forge("audit --target el7 subject libown.so").ok();
    place.forge("audit --target el7 subject --allow libo*").ok();
    build(&place, "subject", &calls("_ZSt5neweri"), "-shared -nostdlib");
    assert_eq!(findings(&place, "--target el7 subject fake.so"), ["left-to-host std::newer(int) -"]);
    build(&place, "subject", &calls("crypt"), "-shared -nostdlib libcrypt.so");
    assert!(findings(&place, "--target el8 subject").is_empty());
    assert_eq!(findings(&place, "--target el9 subject"), ["missing-library - libcrypt.so.1"]);
    build(&place, "libown.so", PLAIN, "-shared -Wl,-soname,libown.so.1");
    build(&place, "subject", PLAIN, "-shared -L. -lown -Wl,-rpath,$ORIGIN");
    assert_eq!(findings(&place, "--target el7 subject libown.so"), ["misnamed-library - libown.so.1"]);
    place.command("ln -s libown.so libown.so.1").ok();
    assert!(findings(&place, "--target el7 subject libown.so libown.so.1").is_empty());
    place.forge("audit --target el7 --arch aarch64 libown.so").exits(1).says(&["built for x86_64"]);
    build(&place, "tid.o", GETTID, "-c");
    place.command("modern/bin/ar rc tid.a tid.o").ok();
    place.forge("audit --target el8 tid.a").exits(1).says(&["tid.a(tid.o)", "gettid"]);
}

#[test]
fn a_wheels_tag_is_compared_with_every_elf_file_in_it() {
    let place = modern();
    build(&place, "pow.so", POW, "-shared");
    build(&place, "plain.so", PLAIN, "-shared");
    place.write(
        "a-1-py3-none-manylinux2014_x86_64.whl",
        zip(&[("a/data.txt", &place.bytes("pow.so")), ("a/fake.so", b"text")]),
    );
    place.write("B-1-py3-none-MANYLINUX_2_28_x86_64.WHL", zip(&[("b.so", &place.bytes("plain.so"))]));
    assert_eq!(
        findings(&place, "--target el9 a-1-py3-none-manylinux2014_x86_64.whl"),
        ["wheel-tag-untrue - GLIBC_2.29"]
    );
    assert_eq!(
        findings(&place, "--target el7 B-1-py3-none-MANYLINUX_2_28_x86_64.WHL"),
        ["wheel-tag-too-new - manylinux_2_28_x86_64"]
    );
}

#[test]
fn a_member_that_is_inflated_in_parts_gives_the_same_findings_and_its_damage_is_noticed() {
    let place = modern();
    place.shell("cat modern/payload/gcc/libexec/gcc/*/*/{cc1*,lto1} >ballast").ok();
    build(&place, "large.so", &format!("{POW}\nasm(\".section .rodata; .incbin \\\"ballast\\\"; .text\");"), "-shared");
    let mut bytes = zip(&[("large.so", &place.bytes("large.so"))]);
    assert!(bytes.len() > 36 << 20);
    place.write("large.zip", &bytes);
    assert_eq!(findings(&place, "--target el7 large.zip"), ["version-too-new pow GLIBC_2.29"]);
    bytes[10 << 20] ^= 1;
    place.write("large.zip", &bytes);
    place.forge("audit --target el7 large.zip").refuses(&["large.so", "damaged"]);
}

#[test]
fn damaged_files_are_named_the_rest_audited_and_no_name_reaches_the_terminal_raw() {
    let place = modern();
    build(&place, "pow.so", POW, "-shared");
    let good = place.bytes("pow.so");
    let wheel = zip(&[("\x1b[2Jevil\nPASS.so", &good)]);
    place.write("files/good.zip", &wheel);
    place.write("files/cut.so", &good[..good.len() / 3]);
    place.write("files/cut.whl", &wheel[..wheel.len() / 2]);
    place.write("files/absurd.so", [&good[..56], &[0xff; 2], &good[58..]].concat());
    let ran = place.forge("audit --target el7 files absent").refuses(&[
        "cut.so: it is cut short",
        "cut.whl",
        "65535 program headers",
        "absent",
    ]);
    ran.says(&["GLIBC_2.29", "\\u001b[2Jevil\\u000aPASS.so"]).never_says("\x1b");

    place.write("text/a.so", "not ELF");
    place.forge("audit --target el7 text").refuses(&["no ELF file"]).never_says("PASS");
}

#[test]
fn a_thin_archive_is_skipped_in_a_build_folder_and_refused_by_name() {
    let place = modern();
    place.write("built/README", "");
    build(&place, "built/plain.o", PLAIN, "-c");
    place.command("modern/bin/ar rcT built/libthin.a built/plain.o").ok();
    place.forge("audit --target el7 built").ok().says(&["PASS: 1 ELF file", "libthin.a is a thin archive"]);
    place.forge("audit --target el7 built/libthin.a").refuses(&["audit its objects"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn verdicts_agree_with_the_real_loader() {
    let place = modern();
    place.make("el7").ok();
    place.write("load.c", "#include <dlfcn.h>\n#include <stdio.h>\nint main(int n, char** a) { return dlopen(a[1], RTLD_NOW) ? 0 : puts(dlerror()) > 0; }");
    place.command("toolchain/bin/cc load.c -o load").ok();
    build(&place, "libown.so", PLAIN, "-shared");
    for (source, flags, loads) in [
        (PLAIN, "", true),
        (WEAK, "-nostdlib", true),
        (POW, "", false),
        (GETTID, "", false),
        (GETTID, "-nostdlib", false),
        ("#include <string.h>\nvoid f(char* a, char* b, int n) { memcpy(a, b, n); }", "", true),
        ("#include <pthread.h>\nint f(pthread_t t) { return pthread_join(t, 0); }", "", false),
        (PLAIN, "-L. -lown", false),
    ] {
        build(&place, "subject.so", source, &format!("-shared {flags}"));
        place.on_target("./load ./subject.so").exits(i32::from(!loads));
        place.forge("audit --target el7 subject.so").exits(i32::from(!loads));
    }
}

#[test]
#[ignore = "needs auditwheel and real wheels"]
fn verdicts_agree_with_auditwheel() {
    let place = Place::new();
    let wheels = std::fs::read_dir(tool("wheels")).unwrap().map(|entry| entry.unwrap().path());
    let wheels: Vec<_> = wheels.filter(|path| path.extension().is_some_and(|ending| ending == "whl")).collect();
    assert!(wheels.len() >= 10);
    for wheel in wheels {
        let shown = std::process::Command::new(tool("checkers/bin/auditwheel")).arg("show").arg(&wheel).ran();
        let glibc = shown
            .out
            .split('"')
            .nth(1)
            .and_then(|tag| tag.strip_prefix("manylinux_2_")?.split('_').next()?.parse::<u32>().ok());
        // auditwheel counts the versions of a bundled libz as the system's.
        let glibc = if wheel.to_string_lossy().contains("Pillow-8.3.2") { Some(5) } else { glibc };
        let targets = [("el6", 12), ("el7", 17), ("el8", 28), ("el9", 34)];
        let expected = glibc.and_then(|glibc| targets.iter().find(|(_, has)| *has >= glibc)).map(|(name, _)| *name);
        let report = place.forge("audit --target el7 --format json").arg(&wheel).ran().json();
        assert_eq!(report["oldest_target"].as_str(), expected, "{shown}\n{report:#}");
    }
}
