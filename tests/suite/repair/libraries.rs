//! Bundling leaves a program's behaviour as it was: which libraries are bundled, under which names, and for whom.

use super::{MAIN, built, repair};
use crate::support::{Place, Run, wheels};

const OPENER: &str = "#include <dlfcn.h>
#include <stdio.h>
int main(int count, char **arguments) {
    void *library = dlopen(arguments[1], RTLD_NOW);
    if (!library) return puts(dlerror()), 1;
    printf(\"%d\\n\", ((int (*)(void))dlsym(library, \"outer\"))());
}";

/// Makes an empty library of each name in `host/`, and the library `user` that needs them all.
fn needing(place: &Place, user: &str, names: &str) {
    place.write("empty.c", "int nothing;");
    let script = format!(
        "mkdir -p host $(dirname {user}); libraries=
        for name in {names}; do
            toolchain/bin/cc -shared empty.c -Wl,-soname,$name -o host/$name; libraries=\"$libraries host/$name\"
        done
        toolchain/bin/cc -shared empty.c -Wl,--no-as-needed,-soname,$(basename {user}) $libraries -o {user}"
    );
    place.shell(&script).ok();
}

#[test]
fn a_library_finds_what_it_needs_by_every_link_that_leads_to_it() {
    let place = built();
    place.write("opener.c", OPENER);
    let layout = "toolchain/bin/cc opener.c -ldl -o opener; mkdir -p product/{real,plugins/enabled,hard/er/still}
        toolchain/bin/cc -shared -fPIC outer.c -Lelsewhere -linner -Wl,-rpath,$PWD/elsewhere -o product/real/plugin.so
        ln -s ../../real/plugin.so product/plugins/enabled; ln -s real/plugin.so product/top.so
        ln product/real/plugin.so product/hard/er/still";
    place.shell(layout).ok();
    repair(&place, "product --out out").ok();
    place.shell("rm -r elsewhere product").ok();
    for path in ["real/plugin.so", "plugins/enabled/plugin.so", "top.so", "hard/er/still/plugin.so"] {
        assert_eq!(place.command("./opener").arg(format!("out/{path}")).ok().out, "42\n", "{path}");
    }
    repair(&place, "out --out again").ok().says(&["unchanged"]);
}

#[test]
fn a_second_repair_into_one_folder_leaves_the_first_ones_program_as_it_was() {
    let place = built();
    repair(&place, "build/app --out out").ok();
    // The same libouter is bundled again, but it now leads to another libinner.
    place.write("inner.c", "int inner(void) { return 6; }");
    let rebuild = "toolchain/bin/cc -shared -fPIC inner.c -Wl,--version-script=versions -o elsewhere/libinner.so";
    place.shell(&format!("{rebuild}; cp build/app build/other")).ok();
    repair(&place, "build/other --out out").ok();
    assert_eq!((place.command("out/app").ok().out, place.command("out/other").ok().out), ("42\n".into(), "7\n".into()));
}

#[test]
fn an_openmp_extension_shares_the_runtime_of_its_framework_in_either_order() {
    let place = Place::with_toolchain("el7");
    // The framework shares a loop among the threads of whichever team calls it.
    place.write(
        "framework.c",
        "void add(int *sum) {\n#pragma omp for\nfor (int i = 1; i <= 100; i++) __sync_fetch_and_add(sum, i);\n}",
    );
    place.write("extension.c", "void add(int *); int outer(void) { int sum = 0;\n#pragma omp parallel num_threads(4)\nadd(&sum);\nreturn sum; }");
    place.write(
        "opener.c",
        OPENER.replace("    void *library", "    if (count > 2) dlopen(arguments[2], RTLD_NOW);\n    void *library"),
    );
    let script = "cc='toolchain/bin/cc -std=gnu99 -shared -fPIC -fopenmp'; mkdir framework
        cp toolchain/payload/runtime/shared/libgomp.so.1 framework; toolchain/bin/cc opener.c -ldl -o opener
        $cc framework.c -Wl,-soname,libframework.so,-rpath,'$ORIGIN' -o framework/libframework.so
        $cc extension.c -Lframework -lframework -Wl,-rpath,'$ORIGIN/../framework' -o extension.so";
    place.shell(script).ok();
    // Without the framework's folder at hand, libgomp comes from the toolchain.
    repair(&place, "extension.so --allow libframework.so --out out").ok().says(&["bundled libgomp-", "/libgomp.so.1"]);
    place.shell("rm -r toolchain").ok();
    for arguments in ["out/extension.so", "out/extension.so framework/libframework.so"] {
        assert_eq!(place.command(&format!("./opener {arguments}")).ok().out, "5050\n", "{arguments}");
    }
}

#[test]
#[ignore = "needs gcc with libasan"]
fn a_program_with_a_bundled_address_sanitizer_starts_and_finds_its_bug() {
    let place = Place::with_toolchain("el7");
    place
        .write("bug.c", "#include <stdlib.h>\nint main(int count, char **_) { return ((char *)calloc(2, 1))[count]; }");
    let script = "gcc -fsanitize=address bug.c -o bug; mkdir host; cp $(gcc -print-file-name=libasan.so) host/$(
        toolchain/bin/readelf -d bug | grep -o 'libasan.so[.0-9]*')";
    place.shell(script).ok();
    repair(&place, "--retrofit bug --library-path host --out out").ok().says(&["bundled libasan-"]);
    place.shell("ldd out/bug").ok().says(&["out/lib/libasan-"]);
    place.shell("ASAN_OPTIONS=detect_leaks=0 setarch -R out/bug").ok();
    place.shell("setarch -R out/bug one").fails().says(&["heap-buffer-overflow"]);
}

#[test]
#[ignore = "needs g++ and user namespaces"]
fn a_file_gets_a_search_path_to_a_shipped_library_if_the_servers_build_is_too_old() {
    let place = Place::with_toolchain("el7");
    place.write("main.cc", "#include <iostream>\nint main() { std::cout << std::string(30, 'a').size(); }");
    place
        .shell("mkdir -p app/runtime; g++ main.cc -o app/main; cp $(g++ -print-file-name=libstdc++.so.6) app/runtime")
        .ok();
    repair(&place, "--retrofit app --out out").ok().never_says("bundled libstdc++");
    place.command("toolchain/bin/readelf -d out/main").ok().says(&["$ORIGIN/runtime"]);
    assert_eq!(place.on_target("out/main").ok().out, "30");
}

#[test]
fn manylinuxs_libraries_are_left_to_the_server_and_the_report_says_so() {
    let place = Place::with_toolchain("el7");
    needing(&place, "user.so", "libGL.so.1 libX11.so.6 libglib-2.0.so.0");
    for flags in ["", "--library-path host"] {
        let ran = repair(&place, &format!("user.so {flags} --out out")).ok().never_says("bundled");
        ran.says(&["if the server has", "libGL.so.1, for 1 file", "libX11.so.6", "libglib-2.0.so.0"]);
    }
    let report = repair(&place, "user.so --out out --format json").ok().json();
    assert_eq!(report["left_to_server"][0]["names"][0], "libGL.so.1");

    // A file from a newer system takes along the copies that it was built with, but never the graphics driver's.
    let ran = repair(&place, "--retrofit user.so --library-path host --out newer").ok().never_says("bundled libGL");
    ran.says(&["bundled libX11-", "bundled libglib-2.0-"]);

    // A library that comes with its own GLib may need more than the server's has.
    needing(&place, "given/libgio-2.0.so.0", "libglib-2.0.so.0");
    let link = "toolchain/bin/cc -shared empty.c -Wl,--no-as-needed host/libglib* host/libGL* given/libgio* -o user.so";
    place.shell(link).ok();
    let ran = repair(&place, "user.so --library-path host --library-path given --out both").ok();
    ran.says(&["bundled libglib-2.0-"]).never_says("expects GLib").never_says("bundled libGL");
}

#[test]
fn a_bundled_library_that_names_its_prefix_gets_a_warning() {
    let place = built();
    repair(&place, "build --out out").ok().never_says("names paths");
    place.write("outer.c", "const char *settings = PREFIX \"/etc/outer.conf\", *source = PREFIX \"/include/a.h\"; int outer(void) { return 1; }");
    let flags = "-DPREFIX=\\\"$(pwd -P)/deps\\\" -Wl,-soname,libouter.so.1,-rpath,$(pwd -P)/deps/lib";
    place.shell(&format!("toolchain/bin/cc -g -shared -fPIC outer.c {flags} -o deps/lib/libouter.so.1")).ok();
    repair(&place, "build --out out").ok().says(&["names paths of this machine", "/deps/etc/outer.conf\n"]);
}

#[test]
fn a_refusal_names_the_input_and_the_chain_of_libraries() {
    let place = built();
    place.write("inner.c", "int absent(void); int inner(void) { return absent(); }");
    let flags = "-Wl,--version-script=versions,-z,undefs";
    place.shell(&format!("toolchain/bin/cc -shared -fPIC inner.c {flags} -o elsewhere/libinner.so")).ok();
    let ran = repair(&place, "build --out result").exits(1).never_says("result/").never_says("--exclude");
    ran.says(&["build/app needs deps/lib/libouter.so.1, which needs elsewhere/libinner.so"]);
}

#[test]
fn the_flag_that_a_refusal_gives_for_an_optional_plug_in_works() {
    let place = Place::with_toolchain("el7");
    place.write("main.c", MAIN.replace("outer());", "1);"));
    needing(&place, "product/drivers/libclient.so", "libdatabase.so.5");
    let link = "toolchain/bin/cc main.c -o product/app
        toolchain/bin/cc -shared empty.c -Wl,--no-as-needed,-rpath,'$ORIGIN' product/drivers/libclient.so -o 'product/drivers/sql [1].so'";
    place.shell(link).ok();
    let refusal = repair(&place, "product --out out").exits(1).err;
    let (_, flags) = refusal.lines().find_map(|line| line.split_once("optional plug-in, add: ")).unwrap();
    assert_eq!(flags.matches("--exclude").count(), 2, "{flags}");
    place.shell(&format!("sysroot-forge repair --toolchain toolchain product --out out {flags}")).ok();
}

#[test]
#[ignore = "needs zip"]
fn the_optional_libraries_of_known_packages_need_no_flag_and_the_others_are_still_missed() {
    let place = Place::with_toolchain("el7");
    needing(&place, "w/nvidia/nvshmem/lib/nvshmem_bootstrap_mpi.so", "libmpi.so.40");
    needing(&place, "w/PySide6/Qt/plugins/sqldrivers/libqsqlpsql.so", "libpq.so.5");
    wheels::pack(&place, "w", "known", "manylinux_2_28_x86_64");
    repair(&place, "dist --out out").ok().says(&["Left to the server", "libmpi.so.40", "libpq.so.5", "manylinux_2_5"]);
    needing(&place, "w/known/core.so", "libpq.so.5");
    wheels::pack(&place, "w", "known", "manylinux_2_28_x86_64");
    repair(&place, "dist --out other")
        .exits(1)
        .says(&["!known/core.so", "remedy: name a folder that has the library"])
        .never_says("libqsqlpsql");
}

#[test]
fn a_program_finds_an_input_that_its_note_says_it_opens() {
    let place = Place::with_toolchain("el7");
    let note = r#"
        __attribute__((section(".note.dlopen"), aligned(4), used)) static const struct {
            unsigned name_size, json_size, type;
            char name[4], json[64];
        } note = {4, 64, 0x407c0c0a, "FDO", "[{\"soname\":[\"libplug.so.2\",\"libplug.so.1\"]}]"};"#;
    place.write("opener.c", format!("{OPENER}{note}"));
    place.write("plug.c", "int outer(void) { return 42; }");
    let script = "mkdir -p tree/bin tree/usr/lib64
        toolchain/bin/cc opener.c -ldl -o tree/bin/opener
        toolchain/bin/cc -shared -fPIC plug.c -Wl,-soname,libplug.so.1 -o tree/usr/lib64/libplug.so.1.0
        ln -s libplug.so.1.0 tree/usr/lib64/libplug.so.1";
    place.shell(script).ok();
    place.command("tree/bin/opener libplug.so.1").exits(1).says(&["cannot open"]);

    repair(&place, "tree --out out").ok();
    assert_eq!(place.command("out/bin/opener libplug.so.1").ok().out, "42\n");
    repair(&place, "--in-place tree").ok();
    assert_eq!(place.command("tree/bin/opener libplug.so.1").ok().out, "42\n");
}

#[test]
#[ignore = "needs gcc, zlib and user namespaces"]
fn all_files_use_the_copy_of_a_servers_library_that_one_of_them_needs() {
    let place = Place::with_toolchain("el7");
    place.write("opener.c", OPENER);
    place.write("x11.c", "int display(void) { return 40; }");
    place.write(
        "image.c",
        "#include <zlib.h>\nint display(void); int image(void) { return display() + !!inflateValidate(0, 0); }",
    );
    place.write(
        "module.c",
        "#include <zlib.h>\nint display(void), image(void); int outer(void) { return image() + (display() && zlibVersion()); }",
    );
    let script = "mkdir -p host env/lib env/site-packages
        toolchain/bin/cc opener.c -ldl -o opener
        cp /usr/lib/x86_64-linux-gnu/libz.so.1 env/lib
        gcc -shared -fPIC x11.c -Wl,-soname,libX11.so.6 -o host/libX11.so.6
        gcc -shared -fPIC image.c host/libX11.so.6 -lz -Wl,-soname,libimage.so -o host/libimage.so
        gcc -shared -fPIC module.c -lz host/libX11.so.6 host/libimage.so -o env/site-packages/module.so";
    place.shell(script).ok();
    repair(&place, "--retrofit --in-place env --library-path host").ok().never_says("Left to the server");
    place.shell("rm -r host").ok();
    assert_eq!(place.on_target("./opener env/site-packages/module.so").ok().out, "42\n");
}
