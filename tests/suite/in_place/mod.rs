//! `repair --in-place`, on installed trees, and what every repair promises about the user's files.

mod attributes;
mod environments;
mod going_on;
mod trees;

use std::process::Command;

use crate::support::{Place, Run};

const MAIN: &str = "#include <stdio.h>\nint answer(void);\nint main(void) { getchar(); printf(\"%d\\n\", answer()); }";

/// `tree/bin/app` needs `deps/libanswer.so`, so a repair has to edit the program and to bundle the library.
fn with_tree() -> Place {
    let place = Place::with_toolchain("el7");
    place.copy_in("tests/fixtures/in_place");
    place.write("main.c", MAIN);
    place.write("answer.c", "int answer(void) { return 42; }");
    place.write("deps/LICENSE", "a licence");
    place.write("tree/notes", "mine");
    let build = "mkdir tree/bin; toolchain/bin/cc -shared -fPIC answer.c -o deps/libanswer.so
        toolchain/bin/cc main.c -Ldeps -lanswer -o tree/bin/app";
    place.shell(build).ok();
    place
}

/// Writes a program that no repair can make load, because the library that it needs is gone.
fn add_hopeless_program(place: &Place, path: &str) {
    let build = "mkdir -p $(dirname \"$0\"); cp deps/libanswer.so libgone.so
        toolchain/bin/cc main.c -L. -lgone -o \"$0\"; rm libgone.so";
    place.shell(build).arg(path).ok();
}

const REPAIR: &str = "sysroot-forge repair --toolchain toolchain --library-path deps";

fn repair(place: &Place, arguments: &str) -> Command {
    place.command(&format!("{REPAIR} {arguments}"))
}

/// What `stat` prints for these paths, with blanks between them.
fn stat(place: &Place, format: &str, paths: &str) -> String {
    let lines = place.shell(&format!("stat -c '{format}' {paths}")).ok().out;
    lines.trim_end().replace('\n', " ")
}
