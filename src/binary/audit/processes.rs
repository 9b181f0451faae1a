//! Builds the process in which a shipped file is judged. A program is started, and a library is opened by the
//! program that is most likely to open it.
//!
//! A namesake is a shipped file that has a needed name, but that no search finds. The model loads it anyway, and the
//! audit then judges it in a process of its own. In a chain of libraries with no search path, each library so has a
//! process, in which the rest of the chain comes in as namesakes. To load the whole rest each time would take quadratic
//! time. So a process is cut short at its namesakes, if the libraries that they need cannot change a finding.

use super::facts::FileKind;
use super::policy::Opener;
use crate::binary::loader::{Binder, Depth, FileId, Image, Loader, Object, PackageKind, Place, Process, Provenance};

/// How much is known of the process that a file is loaded into.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// The file is a program, so all is known.
    Program,
    /// The program that opens the file is known, but not what else that program has opened.
    KnownOpener,
    UnknownOpener,
}

pub struct Processes<'a> {
    loader: &'a Loader<'a>,
    pub binder: Binder<'a>,
    given_opener: Option<&'a Opener>,
    python: Opener,
    any_program: Opener,
}

impl<'a> Processes<'a> {
    pub fn new(loader: &'a Loader<'a>, given_opener: Option<&'a Opener>) -> Self {
        Self {
            loader,
            binder: Binder::new(loader.system),
            given_opener,
            python: Opener::assumed(Image::python()),
            any_program: Opener::assumed(Image::any_program()),
        }
    }

    pub fn of(&self, id: FileId, kind: FileKind) -> (Process, Scope) {
        let place = self.loader.files.place(id);
        if kind == FileKind::Program {
            // A program's $ORIGIN is the folder of the file itself, by whichever link it is started.
            let process = self.loader.start(self.object(id, place.real()));
            return (process, Scope::Program);
        }
        let is_for_python =
            self.loader.files.image(id).is_python_module || place.package_kind() == Some(PackageKind::Wheel);
        let (opener, scope) = match self.given_opener {
            Some(given) => (given, Scope::KnownOpener),
            None if is_for_python => (&self.python, Scope::KnownOpener),
            None => (&self.any_program, Scope::UnknownOpener),
        };
        // A library's $ORIGIN is the folder of the path that opens it, which may be a link's path or the file's own.
        let mut process = self.open(opener, id, place);
        let lacks_a_library = process.objects.iter().any(|object| !object.provenance.is_found());
        if lacks_a_library && place.path.is_symlink() {
            process = self.open(opener, id, &place.real());
        }
        (process, scope)
    }

    fn object(&self, id: FileId, place: Place) -> Object {
        Object::new(self.loader.files.image(id), Provenance::Shipped(id), Some(place))
    }

    fn open(&self, opener: &Opener, id: FileId, place: &Place) -> Process {
        let open_to = |depth| {
            let opener = Object::new(&opener.image, Provenance::Opener, opener.place.clone());
            self.loader.open(opener, self.object(id, place.clone()), depth)
        };
        let short = open_to(Depth::UpToNamesakes);
        let is_whole = short.namesakes().next().is_none();
        if is_whole || self.is_enough_to_judge(&short) { short } else { open_to(Depth::Whole) }
    }

    /// Whether nothing behind the namesakes of a process can change a finding for the files before them.
    fn is_enough_to_judge(&self, short: &Process) -> bool {
        short.objects.iter().enumerate().all(|(index, object)| match object.provenance {
            Provenance::Shipped(_) | Provenance::LibraryPath => self.binder.depends_only_on_own_libraries(short, index),
            Provenance::Namesake(_) | Provenance::Server | Provenance::Opener | Provenance::Missing => true,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::binary::loader::samples::{on_target, shipped};

    /// Each library calls a function of the next library, and has no search path.
    fn chain(length: usize) -> Vec<Image> {
        let link = |number: usize| {
            let library = Image::sample(&format!("lib{number}.so"), &[&format!("lib{}.so", number + 1), "libc.so.6"]);
            library.with_export(&format!("f{number}"), None).with_import(&format!("f{}", number + 1), None)
        };
        (0..length).map(link).collect()
    }

    /// How many objects the process of each library has.
    fn sizes(images: Vec<Image>, library_path: &[PathBuf]) -> Vec<usize> {
        let count = images.len();
        let files = shipped(images);
        on_target("el7", |system| {
            let loader = Loader::new(&files, system, library_path);
            let processes = Processes::new(&loader, None);
            (0..count).map(|number| processes.of(FileId(number), FileKind::Library).0.objects.len()).collect()
        })
    }

    #[test]
    fn the_work_for_a_chain_that_no_search_finds_grows_with_its_length() {
        let mut with_rpaths = chain(300);
        with_rpaths.iter_mut().for_each(|image| image.rpath = Some("$ORIGIN/elsewhere".into()));
        for sizes in [sizes(chain(300), &[]), sizes(with_rpaths, &[]), sizes(chain(300), &["/elsewhere".into()])] {
            assert!(sizes.iter().all(|objects| *objects <= 6));
        }
    }

    #[test]
    fn a_chain_is_loaded_whole_if_its_far_end_can_change_a_finding() {
        let mut with_far_import = chain(20);
        with_far_import[0] = Image::sample("lib0.so", &["lib1.so"]).with_import("f19", None);
        assert!(sizes(with_far_import, &[])[0] > 20);
    }
}
