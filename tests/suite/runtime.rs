//! What the toolchains build runs on the target's real glibc, and on the host.

use crate::support::{Place, Run, check_each};

/// Builds the programs of `fixtures/runtime` with the place's toolchain, and runs them.
pub fn check_programs(place: &Place) {
    place.copy_in("tests/fixtures/runtime");
    let lock: toml::Table = place.read("toolchain/forge.lock").parse().unwrap();
    let (glibc, is_native) =
        (lock["target"]["glibc"].as_str().unwrap(), lock["target"]["arch"].as_str() == Some("x86_64"));
    let gcc: u32 = lock["compiler"]["gcc"].as_str().unwrap().split('.').next().unwrap().parse().unwrap();
    let has = |name: &str| lock["compiler"].get(name).is_some();
    let (standard, extra, prints): (_, _, &[&str]) = match gcc {
        ..=8 => ("c++17", "-lstdc++fs", &[]),
        9..=12 => ("c++17", "", &[]),
        13 => ("c++20", "", &["format   3.14"]),
        _ => ("c++23", "", &["format   3.14", "print 23"]),
    };
    let build = |arguments: &str| {
        let ran = place.command(&format!("toolchain/bin/g++ -std={standard} {arguments}")).env_clear().ok();
        assert_eq!(ran.err, "", "{ran}");
    };
    build(&format!("features.cc -o features -Wl,--as-needed {extra}"));
    for library in ["first", "second"] {
        build(&format!("-O2 -fPIC -shared {library}.cc -o lib{library}.so -Wl,--version-script=exports.map,-z,defs"));
    }
    build("across.cc -o linked -L. -lfirst -lsecond");
    build("across.cc -o loaded -DLOADED");

    let string_size = if has("devtoolset") || has("old_strings") { 8 } else { 32 };
    place.on_target("./features").ok().says(&[&format!("string {string_size}, glibc {glibc}\n")]).says(prints);
    for program in ["./linked", "./loaded"] {
        place.on_target(program).env("LD_LIBRARY_PATH", ".").ok().says(&["across ok"]);
    }
    for program in ["./features", "./linked", "./loaded"].iter().filter(|_| is_native) {
        place.command(program).env("LD_LIBRARY_PATH", ".").ok();
    }
    if has("shared_runtime") {
        let programs = "features linked loaded libfirst.so libsecond.so toolchain/payload/runtime/shared";
        place.forge(&format!("audit --toolchain toolchain {programs}")).ok();
        return;
    }
    if !has("devtoolset") {
        build("-shared -o whole.so -Wl,-z,defs,--whole-archive -l:libstdc++-private.a -Wl,--no-whole-archive");
        place.forge("audit --toolchain toolchain whole.so").ok().never_says("warning");
    }
    // No warning means no RPATH and no exported runtime.
    place
        .forge("audit --toolchain toolchain --library-path . features linked loaded libfirst.so libsecond.so")
        .ok()
        .never_says("warning");
}

macro_rules! corners {
    ($($name:ident: $flags:literal,)*) => {$(
        #[test]
        #[ignore = "needs user namespaces, and qemu-user-static for aarch64"]
        fn $name() {
            check_programs(&Place::with_toolchain($flags));
        }
    )*};
}

corners! {
    el7_default: "el7",
    el6_default: "el6",
    el6_oldest_gcc: "el6 --gcc 7",
    el6_newest_gcc: "el6 --gcc 15",
    nightly_el9_oldest_gcc: "el9 --gcc 7",
    nightly_el8_gcc_14: "el8 --gcc 14",
    el6_newest_clang: "el6 --clang 21",
    el7_oldest_clang: "el7 --clang 18",
    el6_mold: "el6 --mold",
    nightly_el7_mold_shared_runtime: "el7 --mold --cxx-runtime shared",
    el7_aarch64: "el7 --arch aarch64",
    nightly_el9_aarch64_newest_gcc: "el9 --arch aarch64 --gcc 15",
}

pub fn every_pair() -> Vec<String> {
    let listing = Place::new().forge("list --format json").ok().json();
    let mut all = Vec::new();
    for target in listing["targets"].as_array().unwrap() {
        let (name, arch) = (target["name"].as_str().unwrap(), target["arch"].as_str().unwrap());
        for compiler in ["gcc", "clang"] {
            let majors = target[compiler].as_array().unwrap();
            all.extend(majors.iter().map(|major| format!("{name} --arch {arch} --{compiler} {major}")));
        }
    }
    all
}

#[test]
#[ignore = "takes a quarter of an hour and downloads every compiler"]
fn by_hand_every_pair_that_list_offers() {
    check_each(&every_pair(), check_programs);
}

#[test]
#[ignore = "needs user namespaces and the host's g++"]
fn the_hosts_compiler_fails_the_same_check() {
    let place = Place::with_toolchain("el7");
    place.copy_in("tests/fixtures/runtime");
    place.command("g++ -std=c++17 -pthread features.cc -o features").ok();
    place.command("./features").ok();
    place.on_target("./features").fails().says(&["version `GLIBC_2.", "not found"]);
    place.forge("audit --target el7 features").exits(1).says(&["pow", "GLIBC_2.29"]);
}

#[test]
fn what_the_target_lacks_fails_at_build_time() {
    let place = Place::with_toolchain("el7");
    place.write("tid.c", "#define _GNU_SOURCE\n#include <unistd.h>\nint tid(void) { return gettid(); }\n");
    for compiler in ["gcc", "g++"] {
        place.command(&format!("toolchain/bin/{compiler} -shared -fPIC tid.c")).fails().says(&["error", "gettid"]);
    }
    place.write("old.cc", "#include <string>\n");
    place.command("toolchain/bin/g++ -c old.cc -D_GLIBCXX_USE_CXX11_ABI=0").fails().says(&["--cxx-abi old"]);
}

/// libffi 3.4.4 does this, and builds in a manylinux container.
#[test]
fn old_c_may_call_its_own_function_without_declaring_it() {
    let place = Place::with_toolchain("el7");
    place.write("main.c", "int main(void) { return answer(); }\n");
    place.write("answer.c", "int answer(void) { return 42; }\n");
    place.command("toolchain/bin/cc main.c answer.c -o main").ok().says(&["warning: implicit declaration"]);
    place.command("./main").exits(42);
}

#[test]
fn the_tools_ignore_a_hostile_environment() {
    let place = Place::with_toolchain("el7");
    place.write("poison/stdio.h", "#error the environment's header was used\n");
    for file in ["libc.so", "libstdc++.so", "crt1.o", "libc.so.6", "specs"] {
        place.write(&format!("poison/{file}"), "%poison");
    }
    for tool in ["as", "ld", "cc1", "cc1plus", "collect2", "readlink", "grep", "dirname"] {
        place.write_script(&format!("poison/{tool}"), "echo the environment\\'s tool ran >&2; exit 1");
    }
    place.write("main.c", "#include <stdio.h>\nint main(void) { printf(\"glibc 2.%d\", __GLIBC_MINOR__); }\n");
    place.write("flags", "main.c -o main");
    place.command("ln -s toolchain/bin/gcc linked-gcc").ok();
    let variables = "PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH COMPILER_PATH GCC_EXEC_PREFIX LD_RUN_PATH \
                     GCC_ROOT BINUTILS_ROOT GNUTARGET LDEMULATION";
    for compiler in ["toolchain/bin/gcc", "toolchain/bin/c++", "./linked-gcc", crate::support::WRAPPER] {
        let mut command = place.command(&format!("{compiler} @flags"));
        command.env_clear().envs(variables.split_whitespace().map(|name| (name, place.path("poison/")))).ok();
        assert_eq!(place.command("./main").ok().out, "glibc 2.17");
        place.forge("audit --target el7 main").ok().never_says("warning");
    }
}

#[test]
#[ignore = "needs strace"]
fn a_build_opens_nothing_of_the_hosts_but_its_runtime_libraries() {
    for flags in ["el7", "el7 --clang 18"] {
        let place = Place::with_toolchain(flags);
        place.copy_in("tests/fixtures/runtime");
        place.command("strace -f -z -o trace -e trace=openat,open,execve toolchain/bin/g++ -std=c++17 -flto across.cc first.cc second.cc").ok();
        let trace = place.read("trace");
        let opened =
            trace.lines().filter(|line| !line.contains("O_DIRECTORY")).filter_map(|line| line.split('"').nth(1));
        let is_runtime = |path: &str| {
            ["libc", "libm", "libdl", "librt", "libpthread"]
                .iter()
                .any(|name| path.contains(&format!("-gnu/{name}.so.")))
        };
        let hosts: Vec<_> =
            opened.filter(|path| ["/usr", "/lib", "/bin"].iter().any(|folder| path.starts_with(folder))).collect();
        let others: Vec<_> = hosts
            .iter()
            .filter(|path| {
                !is_runtime(path)
                    && !path.contains("/locale")
                    && !path.contains("/gconv")
                    && !path.ends_with("os-release")
            })
            .collect();
        assert!(!hosts.is_empty() && others.is_empty(), "{flags}: {others:?}");
    }
}

#[test]
fn the_runtime_adds_no_debug_info_to_a_program() {
    let place = Place::with_toolchain("el7");
    place.write("main.cc", "#include <iostream>\nint main() { std::cout << 1.5; }\n");
    for linker in ["bfd", "gold"] {
        place.command(&format!("toolchain/bin/c++ main.cc -o main -fuse-ld={linker}")).ok();
        assert_eq!(place.command("./main").ok().out, "1.5");
        place.command("toolchain/bin/readelf --debug-dump=info main").ok().never_says("libstdc++");
    }
    let size = place.command("du -sb toolchain").ok().out;
    assert!(size.split('\t').next().unwrap().parse::<u64>().unwrap() < 220_000_000, "{size}");
}
