//! The rules of `binding`, each on a few made-up files. The first file is the one that is started or opened.

use std::sync::Arc;

use super::samples::{on_target, shipped};
use super::{Binder, Depth, Fault, FileId, Image, Loader, Object, Provenance};

#[derive(Clone, Copy)]
enum Load {
    Start,
    Dlopen,
}

/// The faults of every shipped file in the process.
fn faults(target: &str, load: Load, images: impl IntoIterator<Item = Image>) -> Vec<String> {
    let files = shipped(images.into_iter().map(Image::searching_beside_itself));
    on_target(target, |system| {
        let loader = Loader::new(&files, system, &[]);
        let id = FileId(0);
        let first = Object::new(files.image(id), Provenance::Shipped(id), Some(files.place(id).clone()));
        let opener = Object::new(&Arc::new(Image::any_program()), Provenance::Opener, None);
        let process = match load {
            Load::Start => loader.start(first),
            Load::Dlopen => loader.open(opener, first, Depth::Whole),
        };
        let mut found = Vec::new();
        for (index, object) in process.objects.iter().enumerate() {
            if matches!(object.provenance, Provenance::Shipped(_)) {
                found.extend(Binder::new(system).faults(&process, index).iter().map(describe));
            }
        }
        found
    })
}

fn describe(fault: &Fault) -> String {
    match fault {
        Fault::NoVersion { version, .. } => format!("no version {}", version.name),
        Fault::Undefined { import, .. } => format!("undefined {}", import.name),
        Fault::EarlyMaths(import) => format!("early {}", import.name),
        Fault::UnboundWeak(import) => format!("unbound {}", import.name),
        Fault::RefusesDlopen => "refuses dlopen".into(),
        Fault::NoStaticTls(bytes) => format!("{bytes} bytes"),
    }
}

fn user_of_f_at_v1(needed: &[&str]) -> Image {
    Image::sample("app", needed).with_import("f", Some(("liba.so", "V1")))
}

#[test]
fn an_import_with_no_version_binds_to_any_library_in_the_process() {
    let app = Image::sample("app", &["liba.so"]).with_import("deep", None).with_import("nowhere", None);
    let images = [app, Image::sample("liba.so", &["libb.so"]), Image::sample("libb.so", &[]).with_export("deep", None)];
    assert_eq!(faults("el7", Load::Start, images), ["undefined nowhere"]);
}

#[test]
fn a_lacking_version_is_one_fault_and_covers_its_imports() {
    let app = || Image::sample("app", &["libc.so.6"]).with_import("getrandom", Some(("libc.so.6", "GLIBC_2.25")));
    assert_eq!(faults("el7", Load::Start, [app()]), ["no version GLIBC_2.25"]);
    assert!(faults("el8", Load::Start, [app()]).is_empty());
}

#[test]
fn only_a_newer_loader_follows_a_symbol_that_moved_to_a_later_library() {
    let images = || {
        let old_home = Image::sample("liba.so", &[]).with_export("other", Some("V1"));
        let new_home = Image::sample("libb.so", &[]).with_export("f", Some("V1"));
        [user_of_f_at_v1(&["liba.so", "libb.so"]), old_home, new_home]
    };
    assert_eq!(faults("el7", Load::Start, images()), ["undefined f"]);
    assert!(faults("el8", Load::Start, images()).is_empty());
}

#[test]
fn only_a_loader_with_assertions_refuses_a_library_that_lost_its_versions() {
    let images = || [user_of_f_at_v1(&["liba.so"]), Image::sample("liba.so", &[]).with_export("f", None)];
    assert!(faults("el7", Load::Start, images()).is_empty());
    assert_eq!(faults("el8", Load::Start, images()), ["undefined f"]);
}

#[test]
fn a_program_does_not_serve_its_own_copy_of_a_variable() {
    let app = Image::sample("app", &[]).with_import("variable", None).with_export("variable", None);
    assert_eq!(faults("el7", Load::Start, [app]), ["undefined variable"]);
}

#[test]
fn unlinked_maths_is_a_fault_only_if_libm_is_relocated_later() {
    let images = |needed| [Image::sample("app", needed), Image::sample("liba.so", &[]).with_import("sin", None)];
    assert_eq!(faults("el7", Load::Start, images(&["libm.so.6", "liba.so"])), ["early sin"]);
    assert!(faults("el7", Load::Start, images(&["liba.so", "libm.so.6"])).is_empty());
}

#[test]
fn the_limits_of_dlopen_count_all_opened_libraries_and_spare_a_program() {
    let images = |bytes| {
        let first = Image { static_tls_bytes: 1000, ..Image::sample("liba.so", &["libb.so"]) };
        [first, Image { static_tls_bytes: bytes, refuses_dlopen: true, ..Image::sample("libb.so", &[]) }]
    };
    assert_eq!(faults("el7", Load::Dlopen, images(728)), ["refuses dlopen"]);
    assert_eq!(faults("el7", Load::Dlopen, images(729)), ["1729 bytes", "refuses dlopen", "1729 bytes"]);
    assert!(faults("el7", Load::Start, images(729)).is_empty());
}
