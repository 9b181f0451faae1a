//! `repair`: what it bundles and from where, that the results load, and what it refuses.

mod jars;
mod libraries;
mod strip;
mod wheel_members;

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::support::{Place, Run, check_each, wheels};

const MAIN: &str = "#include <stdio.h>\nint outer(void);\nint main(void) { printf(\"%d\\n\", outer()); }";

/// `build/app` needs `deps/lib/libouter.so.1`, which needs `elsewhere/libinner.so` at a version.
fn build(place: &Place, flags: &str) {
    place.write("main.c", MAIN);
    place.write("outer.c", "int inner(void); int outer(void) { return inner() + 1; }");
    place.write("inner.c", "int inner(void) { return 41; }");
    place.write("versions", "INNER_1 { *; };");
    place.write("deps/share/licenses/outer/COPYING", "outer's licence");
    let cc = format!("toolchain/bin/cc {flags}");
    place
        .shell(&format!(
            "mkdir -p build deps/lib elsewhere
            {cc} -shared -fPIC inner.c -Wl,--version-script=versions -o elsewhere/libinner.so
            {cc} -shared -fPIC outer.c -Lelsewhere -linner -Wl,-soname,libouter.so.1,-rpath,'$ORIGIN/../../elsewhere' -o deps/lib/libouter.so.1
            {cc} main.c deps/lib/libouter.so.1 -Wl,-rpath,$PWD/deps/lib,-rpath-link,elsewhere -o build/app"
        ))
        .ok();
}

fn built() -> Place {
    let place = Place::with_toolchain("el7");
    build(&place, "");
    place
}

fn repair(place: &Place, arguments: &str) -> std::process::Command {
    place.forge(&format!("repair --toolchain toolchain {arguments}"))
}

#[test]
fn a_program_gets_its_libraries_and_their_licences_the_same_each_time() {
    let place = built();
    let before = [place.tree("build"), place.tree("deps")];
    let ran = repair(&place, "build/app --out one").ok().says(&["bundled libouter-", "bundled libinner-", "PASS"]);
    ran.says(&["no licence was found for", "libinner.so"]).never_says("libouter.so.1, which");
    assert_eq!(before, [place.tree("build"), place.tree("deps")]);
    assert!(place.shell("cat one/licenses/libouter-*/COPYING").ok().out == "outer's licence");
    let report = repair(&place, "build --out two --format json").ok().json();
    let changes = report["outputs"][0]["changes"].as_array().unwrap();
    assert!(changes.iter().any(|change| change["kind"] == "search-path" && change["to"] == "$ORIGIN/lib"));
    repair(&place, "one --out three").ok().says(&["three: unchanged"]);
    repair(&place, "build --out two").ok();
    assert!(place.tree("one") == place.tree("two") && place.tree("one") == place.tree("three"));
    place.shell("rm -r deps elsewhere; mv one moved").ok();
    place.forge("audit --strict --target el7 moved").ok();
    assert_eq!(place.command("moved/app").ok().out, "42\n");
}

#[test]
#[ignore = "needs user namespaces and qemu"]
fn results_load_on_old_loaders_whatever_linked_them_and_survive_strip() {
    check_each(&["el6".into(), "el6 --clang 18".into(), "el7 --arch aarch64".into()], |place| {
        let is_native = !place.read("toolchain/forge.lock").contains("aarch64");
        let gold = if is_native { "-fuse-ld=gold" } else { "" };
        for flags in ["-g", "-no-pie -Wl,--hash-style=sysv,--enable-new-dtags", gold, "-s -Wl,--build-id=none"] {
            build(place, &flags.replace("-no-pie", "-fPIC"));
            place.shell("rm -rf out").ok();
            repair(place, "build --out out").ok();
            place.shell("rm -r deps elsewhere").ok();
            assert_eq!(place.on_target("out/app").ok().out, "42\n");
            for strip in ["toolchain/bin/strip", "strip"].into_iter().take(1 + usize::from(is_native)) {
                let stripped = place
                    .shell(&format!("{strip} out/app out/lib/*; toolchain/bin/readelf -aW out/app out/lib/*"))
                    .ok();
                assert_eq!((&*stripped.err, &*place.on_target("out/app").ok().out), ("", "42\n"), "{flags}");
            }
        }
    });
}

#[test]
fn a_file_with_no_section_headers_is_edited_too() {
    let place = built();
    for file in ["build/app", "deps/lib/libouter.so.1"] {
        let mut bytes = place.bytes(file);
        bytes[40..48].fill(0);
        bytes[60..64].fill(0);
        place.write("cut", bytes);
        place.command("install cut").arg(file).ok();
    }
    repair(&place, "build --out out").ok();
    place.shell("rm -r deps elsewhere").ok();
    assert_eq!(place.command("out/app").ok().out, "42\n");
}

#[test]
fn a_folder_keeps_its_layout_and_its_own_libraries_and_loses_no_linked_file() {
    let place = built();
    let layout = "mkdir -p product/{bin,lib64,empty}; ln -s $PWD/build/app product/bin/app; ln -s ../main.c product/notes
        cp deps/lib/libouter.so.1 product/lib64/libouter.so.1.5; ln -s libouter.so.1.5 product/lib64/libouter.so.1
        cp elsewhere/libinner.so product; ln -s $PWD/product/libinner.so product/lib64/alias; ln -s nowhere product/dangling";
    place.shell(layout).ok();
    repair(&place, "product --out out").ok().never_says("bundled");
    place
        .shell("rm -r deps elsewhere build product main.c; test -d out/empty -a -L out/dangling -a -f out/lib64/alias")
        .ok();
    assert_eq!((place.read("out/notes"), place.command("out/bin/app").ok().out), (MAIN.into(), "42\n".into()));
    place.command("toolchain/bin/readelf -d out/bin/app").ok().says(&["[libouter.so.1]", "[$ORIGIN/../lib64]"]);
}

#[test]
fn what_would_not_load_is_not_written_and_the_hosts_libraries_are_not_taken() {
    let place = built();
    place.shell("mv elsewhere hidden").ok();
    repair(&place, "build --out new/out").exits(1).says(&[
        "needs libinner.so",
        "nothing was written",
        "--library-path",
    ]);
    assert!(!place.names("").iter().any(|name| name == "new" || name.starts_with(".sysroot-forge")));
    assert_eq!(repair(&place, "build --out out --format json").exits(1).json()["audit"]["verdict"], "fail");
    repair(&place, "build --out left --allow libinner.so").ok().never_says("bundled libinner");
    repair(&place, "build --out out --library-path hidden").ok().says(&["from hidden/libinner.so"]);

    // Every host has a libselinux or a libtinfo in one of these.
    let needs = "for name in libtinfo.so.6 libcuda.so.1; do toolchain/bin/cc -shared inner.c -Wl,-soname,$name -o $name; done
        toolchain/bin/cc -shared inner.c -Wl,--no-as-needed ./libtinfo.so.6 ./libcuda.so.1 -Wl,-rpath,/usr/lib/x86_64-linux-gnu:/usr/lib64 -o user.so";
    place.shell(needs).ok();
    repair(&place, "user.so --out user").exits(1).says(&["needs libtinfo.so.6"]);
    repair(&place, "user.so --out user --library-path .").ok().says(&["bundled libtinfo-"]).never_says("libcuda");
}

#[test]
fn no_input_and_no_other_file_is_lost() {
    let place = built();
    repair(&place, "build --out build/out").refuses(&["which is an input"]);
    repair(&place, "build/app --out build").refuses(&["would replace the input"]);
    assert_eq!(place.names("build"), ["app"]);
    repair(&place, "build/app --out main.c").refuses(&["not a folder"]);
    repair(&place, "main.c --out out").refuses(&["is not a wheel"]);
    repair(&place, "gone --out out").refuses(&["gone"]);
    repair(&place, "deps/share --out out").refuses(&["no program"]);
    place
        .shell("mkdir other; cp build/app other; ln -s . other/loop; ln -s .. deps/up; head -c 3000 build/app >cut")
        .ok();
    repair(&place, "build other --out out").refuses(&["also has a file named"]);
    repair(&place, "deps --out out").refuses(&["deps/up"]);
    repair(&place, "cut --out out").refuses(&["cut short"]);
    place.write("a-1-py3-none-any.whl", "no zip");
    repair(&place, "a-1-py3-none-any.whl --out out").refuses(&["not a zip"]);
    place.write("out/lib", "mine");
    repair(&place, "build --out out").refuses(&["out/lib is in the way"]);
    place.shell("mv out/lib out/notes").ok();
    repair(&place, "build --out out").ok();
    assert_eq!(place.read("out/notes"), "mine");
}

#[test]
#[ignore = "needs zip, pip, uv, auditwheel and user namespaces"]
fn a_wheel_with_openmp_a_program_and_a_shared_runtime_installs_and_works_on_the_target() {
    let place = Place::with_toolchain("el7 --cxx-runtime shared");
    place.copy_in("tests/fixtures/process_state");
    place.write("threads.c", "#include <omp.h>\nint count(void) { int n = 0;\n#pragma omp parallel num_threads(3) reduction(+:n)\nn++;\nreturn n; }");
    place.write("w/pkg/a, \"b\" é.txt", "text");
    place.write("w/pkg/__init__.py", "");
    let script = "mkdir -p w/pkg-1.0.data/scripts; cxx='toolchain/bin/c++ -std=c++17'
        toolchain/bin/cc -shared -fPIC -fopenmp threads.c -o w/pkg/threads.so
        $cxx -shared -fPIC state_library.cc -Wl,-soname,libstate.so -o libstate.so
        $cxx -shared -fPIC state.cc libstate.so -o w/pkg/state.so; $cxx state.cc libstate.so -o w/pkg-1.0.data/scripts/state";
    place.shell(script).ok();
    wheels::pack(&place, "w", "pkg", "linux_x86_64");
    repair(&place, "dist --library-path . --out one")
        .ok()
        .says(&["bundled libgomp-", "bundled libstdc++-gcc12"])
        .never_says("for /");
    wheels::check_with_other_tools(&place, "one/*.whl", "manylinux_2_17_x86_64");
    repair(&place, "dist --library-path . --out two").ok();
    repair(&place, "one --out three").ok().says(&["unchanged"]);
    assert!(place.tree("one") == place.tree("two") && place.tree("one") == place.tree("three"));

    wheels::install(&place, "one/*.whl");
    place.shell("rm -r toolchain libstate.so; ls site/pkg-1.0.dist-info/licenses/{libgomp,libstdc++}-*/*").ok();
    let code =
        "from ctypes import CDLL; print(CDLL(\"site/pkg/threads.so\").count(), CDLL(\"site/pkg/state.so\").main())";
    wheels::python_on_target(&place, &format!("-c '{code}'")).says(&["3 0\n"]);
    place.forge("run --toolchain server site/bin/state").ok();
    let history = place.read("site/pkg-1.0.dist-info/repair-el7.json");
    assert!(history.contains("libgomp.so.1") && !history.contains("forge-test-"), "{history}");
}

#[test]
#[ignore = "needs zip and auditwheel"]
fn a_wheel_gets_the_oldest_true_tag() {
    let place = Place::with_toolchain("el8");
    for (call, tag) in [("puts", "manylinux_2_5"), ("accept4", "manylinux_2_12"), ("getrandom", "manylinux_2_26")] {
        place.write("f.c", format!("int {call}(); int f(void) {{ return {call}(); }}"));
        place.shell("rm -rf w dist out; mkdir w; toolchain/bin/cc -w -fno-builtin -shared -fPIC f.c -o w/f.so").ok();
        wheels::pack(&place, "w", "f", "manylinux_2_34_x86_64");
        repair(&place, "dist --out out").ok();
        wheels::check_with_other_tools(&place, "out/*.whl", &format!("{tag}_x86_64"));
    }
}

#[test]
#[ignore = "writes 10 GB"]
fn by_hand_a_wheel_over_4_gib_with_a_library_over_4_gib_is_repaired_in_little_memory() {
    let place = built();
    place.shell("mkdir w; toolchain/bin/cc -shared -fPIC main.c deps/lib/libouter.so.1 -o w/big.so; truncate -s 4200M w/big.so").ok();
    let wheel = wheels::pack(&place, "w", "big", "linux_x86_64");
    place.shell(&format!("truncate -s 4200M stored; zip -0q {wheel} stored")).ok();
    let timed =
        "/usr/bin/time -f %M -o peak sysroot-forge repair --toolchain toolchain --library-path deps/lib dist --out out";
    place
        .shell(&format!(
            "{timed}; unzip -tq out/*.whl; test $(stat -c %s out/*.whl) -gt 4294967296; test $(cat peak) -lt 300000"
        ))
        .ok();
    place
        .shell("unzip -qd site out/*.whl -x stored; toolchain/bin/readelf -d site/big.so")
        .ok()
        .says(&["$ORIGIN/big.libs"]);
}

/// Starts a retrofit whose compiler never ends, and sends it a signal once the compiler runs.
fn interrupt(place: &Place, out: &str, signal: Signal) {
    let mut command = repair(place, &format!("--retrofit newer.so --out {out}"));
    // A test that a script starts in the background ignores Ctrl-C, and the repair would inherit that.
    let heed_ctrl_c = || {
        // SAFETY: this only restores the signal's default action.
        unsafe { libc::signal(libc::SIGINT, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: `signal` may be called between fork and exec.
    unsafe { command.pre_exec(heed_ctrl_c) };
    let mut child = command.process_group(0).spawn().unwrap();
    while !place.path("compiling").exists() {
        assert!(child.try_wait().unwrap().is_none(), "the repair ended before it compiled anything");
        std::thread::sleep(Duration::from_millis(10));
    }
    kill_process_group(Pid::from_child(&child), signal).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
    std::fs::remove_file(place.path("compiling")).unwrap();
}

#[test]
fn an_interrupted_repair_leaves_nothing_and_the_next_one_clears_up_after_a_kill() {
    let place = Place::with_toolchain("el7");
    place.write("newer.c", "int getrandom(); int f(void) { return getrandom(); }");
    place.shell("toolchain/bin/cc -shared -fPIC newer.c -Wl,-z,undefs -o newer.so; mv toolchain/bin/cc real-cc").ok();
    place.write("toolchain/bin/cc", format!(": >{}; exec /bin/sleep 60", place.path("compiling").display()));
    place.write("kept/notes", "mine");
    let before = place.names("");

    interrupt(&place, "new/out", Signal::INT);
    interrupt(&place, "kept", Signal::TERM);
    assert_eq!((place.names(""), place.names("kept")), (before, vec!["notes".to_owned()]));

    interrupt(&place, "kept", Signal::KILL);
    assert_eq!(place.names("kept").len(), 2);
    place.shell("mv real-cc toolchain/bin/cc").ok();
    repair(&place, "--retrofit newer.so --out kept").ok();
    assert_eq!(place.names("kept"), ["lib", "licenses", "newer.so", "notes"]);
}
