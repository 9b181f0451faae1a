//! A retrofitted program does not only load: it behaves as the untouched program does on the host.

use super::with_fixtures;
use crate::support::Run;

#[test]
#[ignore = "needs gcc and user namespaces"]
fn a_weak_import_that_can_never_be_null_is_bound() {
    let place = with_fixtures(&["el7"]);
    place.command("gcc -w -no-pie -fno-pie -DFUNCTION=getentropy weak.c -o weak").ok();
    place.forge("repair --toolchain el7 --retrofit weak --out out").ok();
    place.forge("run --toolchain el7 out/weak call").ok();
}

#[test]
#[ignore = "needs g++ and user namespaces"]
fn thread_local_objects_are_destroyed_in_the_hosts_order_and_outlive_dlclose() {
    let place = with_fixtures(&["el6", "el7"]);
    // The plugin takes its runtime from the target, from the private libstdc++, or from a static copy of its own.
    for (runtime, flags) in [("targets", ""), ("private", "-DNEWER_RUNTIME"), ("static", "-static-libstdc++")] {
        let plugin = format!("g++ -std=c++17 -DPLUGIN {flags} -shared -fPIC lifetimes.cc -o {runtime}/libplugin.so");
        place
            .shell(&format!("mkdir {runtime}; {plugin}; g++ lifetimes.cc -Wl,-rpath,'$ORIGIN' -o {runtime}/program"))
            .ok();
        for target in ["el6", "el7"] {
            let out = format!("{runtime}-{target}");
            place
                .forge(&format!(
                    "repair --toolchain {target} --retrofit {runtime}/program {runtime}/libplugin.so --out {out}"
                ))
                .ok();
            for ending in ["return", "exit", "inside-glibc", "thread"] {
                let expected = place.command(&format!("{runtime}/program {ending}")).ok().out;
                assert!(expected.ends_with("thread_local\natexit\nstatic\n"), "{expected}");
                let found = place.forge(&format!("run --toolchain {target} {out}/program {ending}")).ok().out;
                assert_eq!(found, expected, "{out} {ending}");
                assert_eq!(place.command(&format!("{out}/program {ending}")).ok().out, expected, "{out} {ending}");
            }
        }
    }
}

#[test]
#[ignore = "needs gcc and user namespaces"]
fn a_library_that_needs_no_newer_symbol_is_mended_beside_a_newer_program_and_left_alone_otherwise() {
    let place = with_fixtures(&["el7"]);
    place.write("size.c", "#define _GNU_SOURCE\n#include <signal.h>\nlong size(void) { return SIGSTKSZ; }");
    place.write("main.c", "long size(void);\nint main(void) { return size() < 8192; }");
    place.shell("mkdir new; gcc -shared -fPIC size.c -o new/libsize.so; gcc main.c -Lnew -lsize -Wl,-rpath,'$ORIGIN' -o new/main").ok();
    place.forge("repair --toolchain el7 --retrofit new/main new/libsize.so --out out").ok();
    place.forge("run --toolchain el7 out/main").ok();

    place
        .command(
            "el7/bin/cc -x c -include unistd.h -DSIGSTKSZ=sysconf(0) -D_SIGNAL_H -shared -fPIC size.c -o libold.so",
        )
        .ok();
    place.forge("repair --toolchain el7 --retrofit libold.so --out old").ok();
    assert!(place.bytes("old/libold.so") == place.bytes("libold.so"));
}

#[test]
#[ignore = "needs g++, zlib and user namespaces"]
fn files_that_join_a_retrofitted_folder_share_its_libraries() {
    let place = with_fixtures(&["el7"]);
    place.shell("mkdir app; g++ -std=c++20 modern.cc -lz -o app/modern").ok();
    place.forge("repair --toolchain el7 --retrofit app/modern --out first").ok();
    place.shell("g++ -DPLUGIN -shared -fPIC lifetimes.cc -o first/libplugin.so").ok();
    place.shell("g++ lifetimes.cc -Wl,-rpath,'$ORIGIN' -o first/program").ok();
    place.forge("repair --toolchain el7 --retrofit first --out second").ok().never_says("bundled");
    let program = place.shell("find second -name program").ok().out;
    place.command(&format!("readelf -d {program}")).ok().says(&["[libstdc++-", "[libretrofit-"]);
    place.forge(&format!("run --toolchain el7 {} return", program.trim())).ok().says(&["the plugin's thread_local"]);
}
