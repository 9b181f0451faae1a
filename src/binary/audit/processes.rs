//! Builds the process in which a shipped file is judged. A program is started, and a library is opened by the
//! program that is most likely to open it.
//!
//! A namesake is a shipped file that has a needed name, but that no search finds. The model loads it anyway, and the
//! audit then judges it in a process of its own. In a chain of libraries with no search path, each library so has a
//! process, in which the rest of the chain comes in as namesakes. To load the whole rest each time would take quadratic
//! time. So a process is cut short at its namesakes, if the libraries that they need cannot change a finding.

use std::collections::{HashMap, HashSet};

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
    /// The dead ends, each with its own namesakes. A dead end is a file whose searches find only the server's
    /// libraries, and whose namesakes are dead ends too. A process does not judge server libraries or namesakes, so
    /// it can leave out the needs of a dead end and lose no finding.
    dead_ends: HashMap<FileId, Vec<FileId>>,
    /// The dead ends that `new_namesakes` has returned.
    returned: HashSet<FileId>,
}

impl<'a> Processes<'a> {
    pub fn new(loader: &'a Loader<'a>, given_opener: Option<&'a Opener>) -> Self {
        Self {
            loader,
            binder: Binder::new(loader.system),
            given_opener,
            python: Opener::assumed(Image::python()),
            any_program: Opener::assumed(Image::any_program()),
            dead_ends: find_dead_ends(loader),
            returned: HashSet::new(),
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

    /// The namesakes of a process, which need processes of their own. This includes the namesakes behind dead ends,
    /// which a process that was cut short has not loaded. Over all calls, each dead end is returned only once.
    pub fn new_namesakes(&mut self, process: &Process) -> Vec<FileId> {
        let mut namesakes = Vec::new();
        for object in &process.objects {
            let Provenance::Namesake(id) = object.provenance else { continue };
            let mut pending = vec![id];
            while let Some(next) = pending.pop() {
                if let Some(its_namesakes) = self.dead_ends.get(&next) {
                    let is_new = self.returned.insert(next);
                    if !is_new {
                        continue;
                    }
                    pending.extend(its_namesakes);
                }
                namesakes.push(next);
            }
        }
        namesakes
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
        let is_whole = !short.objects.iter().any(|object| matches!(object.provenance, Provenance::Namesake(_)));
        if is_whole || self.gives_same_findings_as_whole(&short, id) { short } else { open_to(Depth::Whole) }
    }

    /// Whether a process that ends at its namesakes is enough to judge the opened file.
    fn gives_same_findings_as_whole(&self, short: &Process, opened: FileId) -> bool {
        short.objects.iter().enumerate().all(|(index, object)| {
            // The namesakes would inherit an RPATH, and might find files through it.
            if object.image.rpath.is_some() {
                return false;
            }
            match object.provenance {
                Provenance::Shipped(id) => id == opened && self.binder.depends_only_on_own_libraries(short, index),
                Provenance::Namesake(id) => self.dead_ends.contains_key(&id),
                Provenance::LibraryPath => false,
                Provenance::Server | Provenance::Opener | Provenance::Missing => true,
            }
        })
    }
}

fn find_dead_ends(loader: &Loader) -> HashMap<FileId, Vec<FileId>> {
    let mut dead_ends = HashMap::new();
    // With LD_LIBRARY_PATH, even the server's libraries can find files that are then judged.
    if !loader.library_path.is_empty() {
        return dead_ends;
    }
    let mut ruled_out = Vec::new();
    let mut needers_of: HashMap<FileId, Vec<FileId>> = HashMap::new();
    for id in loader.files.ids() {
        let Some(namesakes) = namesakes_if_nothing_is_found(loader, id) else {
            ruled_out.push(id);
            continue;
        };
        for namesake in &namesakes {
            needers_of.entry(*namesake).or_default().push(id);
        }
        dead_ends.insert(id, namesakes);
    }
    // A file whose namesake is no dead end is no dead end either.
    while let Some(id) = ruled_out.pop() {
        for needer in needers_of.remove(&id).unwrap_or_default() {
            dead_ends.remove(&needer);
            ruled_out.push(needer);
        }
    }
    dead_ends
}

/// The namesakes of a file's needs. `None` if the file finds a shipped library, or has an RPATH to hand on.
fn namesakes_if_nothing_is_found(loader: &Loader, id: FileId) -> Option<Vec<FileId>> {
    let (image, place) = (loader.files.image(id), loader.files.place(id));
    if image.rpath.is_some() {
        return None;
    }
    let mut namesakes = Vec::new();
    for name in &image.needed {
        match loader.library_for(image, place, name).provenance {
            Provenance::Namesake(namesake) => namesakes.push(namesake),
            Provenance::Server | Provenance::Missing => {}
            Provenance::Shipped(_) | Provenance::LibraryPath | Provenance::Opener => return None,
        }
    }
    Some(namesakes)
}

#[cfg(test)]
mod tests {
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

    /// For the process of each library, how many objects it has and how many namesakes it gives.
    fn sizes(images: Vec<Image>) -> Vec<(usize, usize)> {
        let count = images.len();
        let files = shipped(images);
        on_target("el7", |system| {
            let loader = Loader::new(&files, system, &[]);
            let mut processes = Processes::new(&loader, None);
            let measure = |number| {
                let (process, _) = processes.of(FileId(number), FileKind::Library);
                (process.objects.len(), processes.new_namesakes(&process).len())
            };
            (0..count).map(measure).collect()
        })
    }

    #[test]
    fn the_work_for_a_chain_with_no_search_path_grows_with_its_length() {
        let sizes = sizes(chain(300));
        assert!(sizes.iter().all(|(objects, _)| *objects <= 6));
        assert_eq!(sizes.iter().map(|(_, namesakes)| namesakes).sum::<usize>(), 299);
    }

    #[test]
    fn a_chain_is_loaded_whole_if_its_far_end_can_change_a_finding() {
        let mut with_far_import = chain(20);
        with_far_import[0] = Image::sample("lib0.so", &["lib1.so"]).with_import("f19", None);
        assert!(sizes(with_far_import)[0].0 > 20);

        let mut with_far_search_path = chain(20);
        with_far_search_path[18] = Image::sample("lib18.so", &["lib19.so"]).searching_beside_itself();
        assert!(sizes(with_far_search_path)[0].0 > 20);
    }
}
