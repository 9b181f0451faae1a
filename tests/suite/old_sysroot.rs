//! Ways in which an old sysroot, taken as it is, would surprise code that builds elsewhere.

use crate::support::{Place, Run, check_each};

fn corners() -> Vec<String> {
    let flags = ["el7", "el6 --gcc 7", "el6 --gcc 15", "el6 --clang 18", "el9 --gcc 14", "el7 --arch aarch64"];
    flags.map(String::from).into()
}

fn check_standard_programs(place: &Place) {
    place.copy_in("tests/fixtures/standard");
    place.command("toolchain/bin/c++ -std=c++17 meaning.cc -o meaning").ok();
    assert_eq!(place.on_target("./meaning").ok().out, "9223372036854775807 2 1");
    for arguments in ["wide_atomic.cc -latomic", "threads.cc -static", "threads.cc -static-libstdc++ -static-libgcc"] {
        place.command(&format!("toolchain/bin/c++ -std=c++17 {arguments} -o program")).ok();
        place.on_target("./program").ok();
    }
    place.write("c11.c", "#include <assert.h>\nstatic_assert(1, \"\");\n");
    place.command("toolchain/bin/cc -std=c11 -c c11.c").ok();

    place.copy_in("tests/fixtures/process_state");
    place.write("halve.c", "float halve(float x) { return x / 2; }");
    place.command("toolchain/bin/cc subnormals.c -o subnormals").ok();
    for flag in ["-ffast-math", "-Ofast", "-funsafe-math-optimizations"] {
        place.command(&format!("toolchain/bin/cc {flag} -shared -fPIC halve.c -o halve.so")).ok();
        place.on_target("./subnormals ./halve.so").ok();
    }

    place.command("toolchain/bin/cc -fopenmp -shared -fPIC threads.c -o libthreads.so").ok();
    place.command("toolchain/bin/cc -fopenmp one_pool.c -L. -lthreads -o one_pool").ok();
    assert_eq!(place.on_target("./one_pool").ok().out, "4950 by 5");
    place.forge("audit --toolchain toolchain meaning libthreads.so one_pool toolchain/payload/runtime/shared").ok();
}

#[test]
#[ignore = "needs user namespaces, and qemu-user-static for aarch64"]
fn standard_code_keeps_its_meaning_and_a_library_leaves_its_process_alone() {
    check_each(&corners(), check_standard_programs);
}

#[test]
#[ignore = "takes a quarter of an hour and downloads every compiler"]
fn by_hand_every_pair_builds_the_standard_programs() {
    let has_openmp = |flags: &String| !(flags.starts_with("el6") && flags.ends_with("--clang 21"));
    check_each(
        &crate::runtime::every_pair().into_iter().filter(has_openmp).collect::<Vec<_>>(),
        check_standard_programs,
    );
}

#[test]
fn a_program_may_still_change_its_own_arithmetic_and_use_device_macros() {
    let place = Place::with_toolchain("el7");
    place.copy_in("tests/fixtures/process_state");
    place.copy_in("tests/fixtures/standard");
    place.write("empty.c", "");
    place.command("toolchain/bin/cc -mpc32 -shared empty.c -o empty.so").ok();
    for (flag, is_changed) in [("", 0), ("-ffast-math", 1), ("-mpc32", 1)] {
        place.command(&format!("toolchain/bin/cc {flag} subnormals.c -o subnormals")).ok();
        place.command("./subnormals ./empty.so").exits(is_changed);
    }
    place.shell("toolchain/bin/c++ devices.cc -o devices; ./devices").ok();
}

fn check_refusal_by_name(place: &Place, linker: &str, allow_undefined: &str) {
    let link = |source: &str, flags: &str| {
        place.write("library.c", source);
        place.command(&format!("toolchain/bin/cc -w -fPIC library.c -o library.so {linker} {flags}"))
    };
    let calls = "long getrandom(void*, long, int);\nint main(void) { char byte; return getrandom(&byte, 1, 0); }";
    for flags in ["-shared", "-shared -O2 -flto", ""] {
        link(calls, flags).fails().says(&["getrandom, which needs glibc 2.25 and is not on el7"]);
    }
    link(calls, &format!("-shared {allow_undefined}")).ok();
    link(&format!("{calls}\nlong getrandom(void* a, long b, int c) {{ return 0; }}"), "-shared").ok();
    link("int of_the_program(void);\nint call(void) { return of_the_program(); }", "-shared").ok();
    link("__attribute__((weak)) long getrandom();\nint main(void) { return !getrandom; }", "-pie").ok();
    place.command("./library.so").exits(0);
}

#[test]
fn a_library_that_calls_a_newer_function_fails_at_its_link() {
    check_refusal_by_name(&Place::with_toolchain("el7"), "", "-Wl,-z,undefs");
}

#[test]
#[ignore = "downloads Clang"]
fn gold_and_lld_refuse_a_newer_function_too() {
    check_refusal_by_name(&Place::with_toolchain("el7"), "-fuse-ld=gold", "-Wl,--unresolved-symbols=ignore-all");
    check_refusal_by_name(&Place::with_toolchain("el7 --clang 18"), "", "-Wl,--unresolved-symbols=ignore-all");
}

#[test]
#[ignore = "needs user namespaces"]
fn crypt_and_nsl_link_and_crypt_hashes() {
    check_each(&["el6".into(), "el7".into()], |place| {
        let program = "#define _GNU_SOURCE\n#include <crypt.h>\n#include <stdio.h>\n\
                       int main(void) { static struct crypt_data data; puts(crypt_r(\"password\", \"$1$salt\", &data)); }";
        place.write("hash.c", program);
        place.command("toolchain/bin/cc hash.c -lcrypt -lnsl -o hash").ok();
        assert_eq!(place.on_target("./hash").ok().out, "$1$salt$qJH7.N4xYta3aEG/dfqo/0\n");
        place.write(
            "nis.c",
            "int yp_get_default_domain(char**);\nint main(int n, char** a) { return yp_get_default_domain(a); }",
        );
        place.command("toolchain/bin/cc nis.c -lnsl -o nis").ok();
        place.command("toolchain/bin/readelf -d nis").ok().says(&["libnsl.so.1"]);
    });
}

#[test]
fn a_folder_of_the_hosts_gets_one_message_and_is_not_searched() {
    let place = Place::with_toolchain("el7");
    place.write(
        "main.cc",
        "#include <cmath>\n#include <cstdio>\nint main() { std::printf(\"2.%d\", __GLIBC_MINOR__); }",
    );
    place.write("flags", "-I/usr/include");
    for (flag, named) in [
        ("-I/usr/include", "-I /usr/include"),
        ("-isystem /usr/include/", "-isystem /usr/include/"),
        ("-L /usr/lib/x86_64-linux-gnu", "-L /usr/lib/x86_64-linux-gnu"),
        ("@flags", "-I /usr/include"),
    ] {
        let ran = place.command(&format!("toolchain/bin/c++ {flag} main.cc -o main")).ok();
        assert_eq!(ran.err.lines().count(), 1, "{ran}");
        ran.says(&[named, "--package or --prefix"]);
        assert_eq!(place.command("./main").ok().out, "2.17");
    }
}
