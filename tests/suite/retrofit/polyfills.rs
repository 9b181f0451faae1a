//! Each polyfill gives what glibc's own function gives. A program is run untouched on the newest pinned glibc, and
//! retrofitted on the old ones.

use super::{coverage, with_fixtures};
use crate::support::{Place, Run, data_named_by, is_nightly};

const FLAGS: &str = "-w -fno-builtin -fPIE -pie";

fn output(place: &Place, runner: &str, program: &str) -> String {
    place.shell(&format!("rm -rf work; {runner} {program}")).ok().out
}

#[track_caller]
fn assert_same(found: &str, expected: &str, what: &str) {
    let differing: Vec<_> = found.lines().zip(expected.lines()).filter(|(a, b)| a != b).take(10).collect();
    assert!(found == expected && !expected.is_empty(), "{what}, found and expected: {differing:#?}");
}

/// Retrofits `new/PROGRAM`, and runs the result on each target, with and without its old kernel, and on the host.
fn check_on(targets: &[&str], place: &Place, program: &str, expected: &str) {
    for target in targets {
        place.forge(&format!("repair --toolchain {target} new/{program} --out for-{target} --retrofit")).ok();
        let (run, result) = (format!("sysroot-forge run --toolchain {target}"), format!("for-{target}/{program}"));
        for runner in [run.clone(), format!("{run} --old-kernel"), format!("strip {result}; {run}"), String::new()] {
            assert_same(&output(place, &runner, &result), expected, &format!("{runner} {result}"));
        }
    }
}

#[test]
#[ignore = "needs user namespaces and seccomp"]
fn every_polyfill_gives_what_glibcs_own_function_does() {
    let place = with_fixtures(&["newest", "el6", "el7", "el8"]);
    let mut targets = vec!["el6", "el7", "el8"];
    if is_nightly() {
        for (name, flags) in
            [("oldest-gcc", "el6 --gcc 7"), ("clang", "el7 --clang 18"), ("newest-gcc", "el9 --gcc 15")]
        {
            place.forge(&format!("make {flags} --out {name}")).ok();
            targets.push(name);
        }
    }
    place.command("mkdir new").ok();
    for (program, flags) in [
        ("calls", format!("{FLAGS} -Wl,-z,pack-relative-relocs")),
        ("own_signgam", "-fno-builtin -no-pie -std=c11".into()),
        ("changed", FLAGS.into()),
        ("library", FLAGS.into()),
        ("maths", FLAGS.into()),
        ("spawn", FLAGS.into()),
        ("vectors", "-O1 -ftree-vectorize -ffast-math -fopenmp-simd".into()),
    ] {
        place.command(&format!("newest/bin/cc {flags} {program}.c -o new/{program} -lm")).ok();
        place.forge(&format!("repair --toolchain el7 new/{program} --out for-el7")).exits(1).says(&["--retrofit"]);
        let expected = output(&place, "sysroot-forge run --toolchain newest", &format!("new/{program}"));
        check_on(&targets, &place, program, &expected);
    }
    place.command("newest/bin/nm -D new/vectors").ok().says(&[
        "_ZGVbN2v_sin@",
        "_ZGVcN8vvv_sincosf@",
        "_ZGVeN16vv_hypotf@",
    ]);
}

#[test]
#[ignore = "needs gcc, libxcrypt, user namespaces and seccomp"]
fn unicode_crypt_and_the_processors_model_are_as_on_the_host() {
    let place = with_fixtures(&["el6", "el7"]);
    // Without -fPIC, the program gets its own copy of libgcc's variable.
    place.shell("mkdir new; gcc -w unicode.c -o new/unicode; gcc lent.c -lcrypt -lgcc_s -o new/lent").ok();
    for program in ["unicode", "lent"] {
        check_on(&["el6", "el7"], &place, program, &output(&place, "", &format!("new/{program}")));
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_file_that_replaces_calloc_may_call_dlsym_from_there() {
    let place = with_fixtures(&["newest", "el6", "el7", "el8"]);
    let compile = format!("newest/bin/cc {FLAGS} own_calloc.c");
    let library = "newest/bin/cc -w -fno-builtin -shared -fPIC own_calloc.c";
    let program = "-DPROGRAM -Lnew -Wl,-rpath,'$ORIGIN'";
    for command in [
        format!("mkdir new; {library} -DWRAPPER=first -o new/libfirst.so"),
        format!("{library} -DWRAPPER=second -Wl,--hash-style=sysv -o new/libsecond.so"),
        format!("{library} -DWRAPPER=in_plugin -DPLUGIN -o new/libplugin.so"),
        format!("{compile} {program} -lfirst -lsecond -o new/linked"),
        format!("{compile} {program} -DWRAPPER=first -lsecond -o new/built-in"),
    ] {
        place.shell(&command).ok();
    }
    for target in ["el6", "el7", "el8"] {
        place.shell(&format!("cp -r new for-{target}")).ok();
        place.forge(&format!("repair --toolchain {target} --retrofit --in-place for-{target}")).ok();
        place.command(&format!("newest/bin/nm -D for-{target}/linked")).ok().never_says("retrofit_dlsym");
        for program in ["linked", "built-in"] {
            let expected = output(&place, "sysroot-forge run --toolchain newest", &format!("new/{program}"));
            for runner in [format!("sysroot-forge run --toolchain {target}"), String::new()] {
                let result = format!("for-{target}/{program}");
                assert_same(&output(&place, &runner, &result), &expected, &format!("{runner} {result}"));
            }
        }
    }
}

fn build_latest(place: &Place) {
    coverage::write_stubs(place, "newest", "x86_64");
    place.shell("mkdir new; newest/bin/cc -w -fno-builtin -fPIC -pie latest.c -o new/latest stubs/libm.so.6 stubs/libc.so.6").ok();
}

#[test]
#[ignore = "needs user namespaces and seccomp"]
fn the_functions_of_the_latest_glibc_give_what_it_has_recorded() {
    let place = with_fixtures(&["newest", "el6", "el7"]);
    build_latest(&place);
    check_on(&["el6", "el7"], &place, "latest", &place.read("latest.txt"));
}

#[test]
#[ignore = "needs LATEST_GLIBC: a folder into which the newest glibc is unpacked"]
fn by_hand_the_record_is_what_the_latest_glibc_gives() {
    let place = with_fixtures(&["newest"]);
    build_latest(&place);
    let libraries = data_named_by("LATEST_GLIBC").join("lib/x86_64-linux-gnu");
    let mut run = place.shell("$0/ld-linux-x86-64.so.2 --library-path $0 new/latest");
    assert_same(&run.arg(libraries).ok().out, &place.read("latest.txt"), "latest.txt");
}

#[test]
#[ignore = "needs qemu-aarch64 and user namespaces"]
fn nightly_the_polyfills_give_what_glibc_does_on_aarch64_too() {
    let place = with_fixtures(&[]);
    for target in ["newest", "el7"] {
        place.forge(&format!("make {target} --arch aarch64 --catalog catalog.toml --out {target}")).ok();
    }
    for program in ["library", "maths"] {
        place.command(&format!("newest/bin/cc {FLAGS} {program}.c -o {program} -lm")).ok();
        place.forge(&format!("repair --toolchain el7 --retrofit {program} --out old")).ok();
        let expected = output(&place, "sysroot-forge run --toolchain newest", &format!("./{program}"));
        assert_same(
            &output(&place, "sysroot-forge run --toolchain el7", &format!("old/{program}")),
            &expected,
            program,
        );
    }
}
