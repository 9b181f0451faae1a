//! Finds the libraries of a process in the real loader's order: breadth first, and each through the search paths
//! of the file that needs it. That file is called the needer here.
//!
//! The server is the target's machine, where the files will run. The host is the machine on which this program runs.
//! A shipped file is a file that goes to the server, and an unshipped file lies only on the host.

use std::path::PathBuf;
use std::sync::Arc;

use super::files::Files;
use super::image::{Exports, Image};
use super::place::{PackageKind, Place};
use super::process::{Object, Process, Provenance};
use super::search_path::{self, Entry};
use super::system::System;

/// The index of the program in a process.
const PROGRAM: usize = 0;

pub struct Loader<'a> {
    pub files: &'a Files,
    pub system: &'a System<'a>,
    /// The folders that `LD_LIBRARY_PATH` names.
    pub library_path: &'a [PathBuf],
    /// The image of every library that is missing.
    missing: Arc<Image>,
}

/// How much of a process to load.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Whole,
    /// Leaves out the libraries that namesakes need. See `Provenance::Namesake`.
    UpToNamesakes,
}

impl<'a> Loader<'a> {
    pub fn new(files: &'a Files, system: &'a System<'a>, library_path: &'a [PathBuf]) -> Self {
        Self { files, system, library_path, missing: Arc::new(Image::exporting(Exports::Unknown)) }
    }

    /// The process of a program that has just started.
    pub fn start(&self, program: Object) -> Process {
        let mut process = Process::default();
        self.load(&mut process, program, Depth::Whole);
        process
    }

    /// The process of the program `opener`, after it has called `dlopen` for `library`.
    pub fn open(&self, opener: Object, library: Object, depth: Depth) -> Process {
        let mut process = self.start(opener);
        process.first_opened = Some(process.objects.len());
        let inherits_from = process.rpath_owners(PROGRAM);
        self.load(&mut process, Object { inherits_from, ..library }, depth);
        process
    }

    /// What one file finds for a needed name by itself, with no help from the files that load it.
    pub fn library_for(&self, image: &Arc<Image>, place: &Place, name: &str) -> Object {
        let mut process = Process::default();
        // The file is not really missing. `at_written_path` lets some provenances find unshipped libraries, and any
        // other provenance will do here.
        let needer = process.add(Object::new(image, Provenance::Missing, Some(place.clone())));
        self.find(&process, needer, name)
    }

    /// Adds an object, then the libraries that it needs, then the needs of these libraries, and so on.
    fn load(&self, process: &mut Process, object: Object, depth: Depth) {
        let mut next = process.objects.len();
        process.add(object);
        while let Some(needer) = process.objects.get(next) {
            let is_left_out = depth == Depth::UpToNamesakes && matches!(needer.provenance, Provenance::Namesake(_));
            if !is_left_out {
                let image = needer.image.clone();
                for name in &image.needed {
                    let library = self.load_library(process, next, name);
                    process.objects[next].libraries.push(library);
                }
            }
            next += 1;
        }
    }

    /// The index of the object that serves a needed name. A library that is loaded already is not searched for.
    fn load_library(&self, process: &mut Process, needer: usize, name: &str) -> usize {
        if let Some(loaded) = process.named(name) {
            return loaded;
        }
        let found = self.find(process, needer, name);
        // If a namesake is loaded at all, the program has opened it earlier, so it inherits nothing from the needer.
        let loaded_for = if matches!(found.provenance, Provenance::Namesake(_)) { PROGRAM } else { needer };
        let inherits_from = process.rpath_owners(loaded_for);
        let index = process.add(Object { inherits_from, ..found });
        // A name with a variable in it, such as $ORIGIN, may mean another file to the next needer.
        if !name.contains('$') {
            process.give_name(index, name);
        }
        index
    }

    fn find(&self, process: &Process, needer: usize, name: &str) -> Object {
        let found = self.search(process, needer, name);
        found.unwrap_or_else(|| self.substitute(&process.objects[needer], name))
    }

    /// Looks in each place where the real loader looks, in the order that `man ld.so` gives.
    fn search(&self, process: &Process, needer_index: usize, name: &str) -> Option<Object> {
        let needer = &process.objects[needer_index];
        if name.contains('/') {
            return self.at_written_path(needer, name).or_else(|| self.on_server(name));
        }
        if needer.image.runpath.is_none()
            && let Some(found) = self.along_inherited_rpaths(process, needer_index, name)
        {
            return Some(found);
        }
        if let Some(found) = self.along_library_path(name).or_else(|| self.in_frozen_folder(needer, name)) {
            return Some(found);
        }
        if let Some(runpath) = &needer.image.runpath
            && let Some(found) = self.along(runpath, needer, name)
        {
            return Some(found);
        }
        if needer.image.skips_system_folders {
            return None;
        }
        self.on_server(name).or_else(|| self.installed_on_server(needer, name))
    }

    /// Searches the needer's RPATH, then the RPATH of the object that brought the needer in, and so on up to
    /// the program.
    fn along_inherited_rpaths(&self, process: &Process, needer: usize, name: &str) -> Option<Object> {
        process.rpath_owners(needer).into_iter().find_map(|index| {
            let owner = &process.objects[index];
            self.along(owner.image.rpath.as_ref()?, owner, name)
        })
    }

    /// Searches the folders of a search path that `owner` has.
    fn along(&self, search_path: &str, owner: &Object, name: &str) -> Option<Object> {
        search_path.split(':').find_map(|folder| self.at_written_path(owner, &format!("{folder}/{name}")))
    }

    fn along_library_path(&self, name: &str) -> Option<Object> {
        self.library_path.iter().find_map(|folder| {
            let place = Place::on_disk(folder.join(name));
            self.shipped_at(&place).or_else(|| self.unshipped_at(place, Provenance::LibraryPath))
        })
    }

    fn in_frozen_folder(&self, needer: &Object, name: &str) -> Option<Object> {
        let place = needer.place.as_ref().filter(|place| place.package_kind() == Some(PackageKind::Frozen))?;
        self.shipped_at(&place.with_path(format!("/{name}").into()))
    }

    /// The library at a path that is written in `owner`, as a needed name or through a search path.
    fn at_written_path(&self, owner: &Object, written: &str) -> Option<Object> {
        let written = search_path::expand_lib(written);
        let entry = Entry::parse(&written);
        if let Entry::Absolute(path) = entry
            && let Some(image) = self.system.library_at(path)
        {
            return Some(Object::new(&image, Provenance::Server, None));
        }
        let owners_place = owner.place.as_ref()?;
        // A wheel, say, can be installed anywhere, so no absolute path leads to its members.
        let has_fixed_place = matches!(owners_place.package_kind(), None | Some(PackageKind::System));
        if matches!(entry, Entry::Absolute(_)) && !has_fixed_place {
            return None;
        }
        let place = owners_place.with_path(entry.resolve(Some(&owners_place.path))?);
        if let Some(shipped) = self.shipped_at(&place) {
            return Some(shipped);
        }
        // Only an owner that is itself unshipped may find an unshipped library. What a shipped file finds only on the
        // host will not be there on the server.
        match owner.provenance {
            Provenance::Opener | Provenance::LibraryPath => self.unshipped_at(place, owner.provenance),
            _ => None,
        }
    }

    fn on_server(&self, name: &str) -> Option<Object> {
        let image = self.system.library(name)?;
        Some(Object::new(&image, Provenance::Server, None))
    }

    /// A library that an RPM or a Debian package puts into a folder where the loader looks anyway.
    fn installed_on_server(&self, needer: &Object, name: &str) -> Option<Object> {
        let needers_place = needer.place.as_ref()?;
        if needers_place.package_kind() != Some(PackageKind::System) {
            return None;
        }
        let multiarch = format!("lib/{}-linux-gnu", self.system.target.arch);
        let folders = ["/lib64", "/usr/lib64", &format!("/{multiarch}"), &format!("/usr/{multiarch}")];
        folders.iter().find_map(|folder| self.shipped_at(&needers_place.with_path(format!("{folder}/{name}").into())))
    }

    fn shipped_at(&self, place: &Place) -> Option<Object> {
        let id = self.files.at(place)?;
        if self.is_part_of_glibc(place) {
            return None;
        }
        // The file may lie in another package than the needer, and it keeps the path by which it was found.
        let found_at = self.files.place(id).with_path(place.path.clone());
        Some(Object::new(self.files.image(id), Provenance::Shipped(id), Some(found_at)))
    }

    fn unshipped_at(&self, place: Place, provenance: Provenance) -> Option<Object> {
        if self.is_part_of_glibc(&place) {
            return None;
        }
        let image = self.files.unshipped_at(&place.path)?;
        Some(Object::new(&image, provenance, Some(place)))
    }

    /// A copy of a part of glibc works only with that glibc's own loader, so the model never loads such a copy.
    fn is_part_of_glibc(&self, place: &Place) -> bool {
        let name = place.path.file_name().unwrap_or_default();
        self.system.history.is_part_of_glibc(&name.to_string_lossy())
    }

    /// The object that takes the place of a library that no search finds.
    fn substitute(&self, needer: &Object, name: &str) -> Object {
        let file_name = name.rsplit('/').next().unwrap_or(name);
        if !self.system.history.is_part_of_glibc(file_name)
            && let Some(needers_place) = &needer.place
            && let Some(id) = self.files.namesake(file_name, needers_place)
        {
            return Object::new(self.files.image(id), Provenance::Namesake(id), Some(self.files.place(id).clone()));
        }
        Object::new(&self.missing, Provenance::Missing, None)
    }
}

#[test]
fn a_chain_in_one_folder_searches_its_rpath_once_for_each_name() {
    use super::samples::{on_target, shipped};
    let link = |number: usize| Image {
        rpath: Some("$ORIGIN".into()),
        ..Image::sample(&format!("lib{number}.so"), &[&format!("lib{}.so", number + 1)])
    };
    let files = shipped((0..300).map(link));
    let first = super::FileId(0);
    let program = Object::new(files.image(first), Provenance::Shipped(first), Some(files.place(first).clone()));
    let process = on_target("el7", |system| Loader::new(&files, system, &[]).start(program));
    assert_eq!(process.objects.iter().filter(|object| object.provenance.is_found()).count(), 300);
    assert!((0..300).all(|index| process.rpath_owners(index) == [index]));
}
