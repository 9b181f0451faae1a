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

#[test]
#[ignore = "needs g++, gold and user namespaces"]
fn a_programs_copy_of_the_old_empty_string_is_the_one_that_both_runtimes_use() {
    let place = with_fixtures(&["el6"]);
    for linker in ["bfd", "gold"] {
        let flags = format!("-O2 -D_GLIBCXX_USE_CXX11_ABI=0 -no-pie -fno-pie -fuse-ld={linker}");
        place.command(&format!("g++ {flags} old_strings.cc -o {linker}")).ok();
        place.shell(&format!("readelf -rW {linker} | grep COPY")).ok().says(&["_S_empty_rep_storage"]);
        place.forge(&format!("repair --toolchain el6 --retrofit {linker} --out out")).ok().says(&["libstdc++-"]);
        assert_eq!(place.forge(&format!("run --toolchain el6 out/{linker}")).ok().out, "0\n");
        assert_eq!(place.command(&format!("out/{linker}")).ok().out, "0\n");
    }
}

#[test]
#[ignore = "needs gcc, libxcrypt and user namespaces"]
fn a_shipped_libgcc_that_a_file_does_not_find_is_no_reason_to_refuse_it() {
    let place = with_fixtures(&["el6"]);
    place.shell("mkdir -p app/elsewhere; gcc lent.c -lcrypt -lgcc_s -o app/lent").ok();
    place.shell("cp -L $(gcc -print-file-name=libgcc_s.so.1) app/elsewhere").ok();
    place.forge("repair --toolchain el6 --retrofit --in-place app").ok();
    place.forge("run --toolchain el6 app/lent").ok();
    place.command("readelf -V app/lent").ok().says(&["File: libgcc_s-", "_GCC_4.8.0"]);
}
