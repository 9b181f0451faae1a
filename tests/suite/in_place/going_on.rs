//! What `repair --out` says when an input fails, and how `--exclude` and `--keep-going` get past that input.

use super::{add_hopeless_program, repair, with_tree};
use crate::support::{Run, wheels};

#[test]
fn a_refusal_names_the_input_and_an_excluded_file_is_copied_as_it_is() {
    let place = with_tree();
    add_hopeless_program(&place, "tree/plugins/optional");
    place.shell("ln -s plugins tree/alias").ok();
    repair(&place, "tree --out result").exits(1).says(&["tree/plugins/optional"]).never_says("result/");
    place.write("tree/plugins/cut", &place.bytes("tree/bin/app")[..3000]);
    repair(&place, "tree --out result").refuses(&["cannot read tree/plugins/cut"]).never_says("result/");

    repair(&place, "tree --out result --exclude tree/plugins --exclude absent").ok().says(&["'absent' matches no"]);
    assert_eq!(place.tree("result/plugins"), place.tree("tree/plugins"));
    assert_eq!(place.command("result/bin/app").ok().out, "42\n");

    // Only the bundled library needs what is missing.
    let build = "cp deps/libanswer.so libgone.so; rm -r tree/plugins
        toolchain/bin/cc -shared -fPIC answer.c -L. -Wl,--no-as-needed -lgone -o deps/libanswer.so; rm libgone.so";
    place.shell(build).ok();
    repair(&place, "tree --out other").exits(1).says(&["libgone.so", "deps/libanswer.so"]).never_says("other/");
    place.shell("toolchain/bin/cc main.c answer.c -o sound").ok();
    repair(&place, "tree sound --out other --keep-going").exits(1).says(&["left out 1 input: tree"]);
    assert_eq!(place.names("other"), ["sound"]);
}

#[test]
#[ignore = "needs zip"]
fn keep_going_writes_the_inputs_that_pass_and_the_report_is_in_order() {
    let place = with_tree();
    add_hopeless_program(&place, "bad/app");
    wheels::pack(&place, "bad", "bad", "linux_x86_64");
    for name in ["a", "b", "c", "d", "e"] {
        place.shell(&format!("install -D tree/bin/app {name}/{name}/app")).ok();
        wheels::pack(&place, name, name, "linux_x86_64");
    }
    repair(&place, "dist tree --out out").exits(1);
    assert!(!place.path("out").exists());

    let report = repair(&place, "dist tree --out out --keep-going --format json").exits(1).json();
    assert_eq!(report["left_out"], serde_json::json!(["dist/bad-1.0-py3-none-linux_x86_64.whl"]));
    assert_eq!((report["outputs"].as_array().unwrap().len(), &report["audit"]["verdict"]), (6, &"fail".into()));
    let files = report["audit"]["files"].as_array().unwrap();
    assert!(files.len() == 13 && files.is_sorted_by_key(|file| file["file"].as_str()), "{report:#}");
    assert_eq!(place.names("out").iter().filter(|name| name.contains("manylinux")).count(), 5);
    assert_eq!(place.command("out/bin/app").ok().out, "42\n");

    place.write("dist/damaged-1-py3-none-any.whl", "no zip");
    repair(&place, "dist tree absent --out more --keep-going").refuses(&["not a zip", "absent", "left out 3 inputs"]);
    assert_eq!(place.names("more"), place.names("out"));
}

#[test]
fn a_copy_of_an_environment_comes_with_a_warning() {
    let place = with_tree();
    repair(&place, "tree --out plain").ok().never_says("--in-place");
    place.write("tree/conda-meta/history", "");
    repair(&place, "tree --out out").ok().says(&["tree is a conda environment", "still name tree", "--in-place tree"]);
}
