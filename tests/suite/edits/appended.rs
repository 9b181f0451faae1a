//! Programs that carry data at their end.

use std::fs;

use super::{repair, with_fixtures};
use crate::support::{Place, Run};

/// Makes `built/app`, whose absolute search path makes `repair` edit it.
fn with_program() -> Place {
    let place = with_fixtures("el7");
    place.write("main.c", "int main(void) { return 0; }");
    place.shell("mkdir built; toolchain/bin/cc main.c -Wl,-rpath,/gone -o built/app").ok();
    place
}

fn size(place: &Place, path: &str) -> u64 {
    fs::metadata(place.path(path)).unwrap().len()
}

/// Checks that `edited/app` is edited, and holds its data only once.
fn assert_moved(place: &Place) {
    assert!(place.bytes("edited/app") != place.bytes("built/app"));
    assert!(size(place, "edited/app") <= size(place, "built/app") + (128 << 10));
}

#[test]
#[ignore = "needs zip and unzip"]
fn an_appended_zip_stays_sound_wherever_its_offsets_count_from() {
    let joined = "cat data.zip >>built/app";
    let adjusted = "cat built/app data.zip >both.zip; zip -qA both.zip; install both.zip built/app";
    // Python writes offsets from the file's start, and a low limit makes it write every offset as a wide number.
    let wide = "python3 -c \"import zipfile; zipfile.ZIP64_LIMIT = 10
with zipfile.ZipFile('built/app', 'a') as z: z.write('data'); z.write('main.c')\"";
    for (append, counts_from_file_start) in [(joined, false), (adjusted, true), (wide, true)] {
        let place = with_program();
        place.shell("seq 100000 >data; echo comment | zip -q0z data.zip data main.c").ok();
        place.shell(append).ok();
        repair(&place, "built --out edited").ok();
        assert_moved(&place);
        place.command("edited/app").ok();
        // unzip warns, and exits with 1, if the offsets do not count from the file's start.
        let ran = place.command("unzip -p edited/app data").exits(i32::from(!counts_from_file_start));
        assert!(ran.out == place.read("data"));
    }
}

#[test]
fn a_signed_program_is_refused() {
    let place = with_program();
    place.shell("echo 'bytes of a signature~Module signature appended~' >>built/app").ok();
    repair(&place, "built --out edited").refuses(&["app", "a signature is appended", "sign the result"]);
    assert!(!place.path("edited").exists());
}

#[test]
#[ignore = "needs user namespaces, SBCL and OCaml"]
fn nightly_programs_of_sbcl_and_ocaml_find_their_images() {
    let sbcl = "sbcl --non-interactive --eval '(save-lisp-and-die \"built/app\" :executable t
        :toplevel (lambda () (print (expt 2 70)) (exit)))'";
    let ocaml = "echo 'print_string \"1180591620717411303424\"' >app.ml; ocamlc -custom app.ml -o built/app";
    for build in [sbcl, ocaml] {
        let place = with_fixtures("el7");
        place.shell(&format!("mkdir built; {build}")).ok();
        repair(&place, "--retrofit built --library-path /usr/lib/x86_64-linux-gnu --out edited").ok();
        assert_moved(&place);
        place.on_target("edited/app").ok().says(&["1180591620717411303424"]);
    }
}
