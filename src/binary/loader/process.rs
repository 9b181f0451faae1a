//! Finds the files of a process, in the loader's order: breadth first, each through its search paths.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::files::{FileId, Files, Layout, Place};
use super::image::{Exports, Image};
use super::system::System;

pub struct Loader<'a> {
    pub files: &'a Files,
    pub system: &'a System<'a>,
    /// As in `LD_LIBRARY_PATH`.
    library_path: &'a [PathBuf],
    placeholder: Arc<Image>,
    /// For an image and its libraries, the imports that those do not define.
    pub(super) unsettled: RefCell<HashMap<Vec<*const Image>, Rc<[usize]>>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Provenance {
    Shipped(FileId),
    LibraryPath,
    Server,
    /// The program that opens a library, or a file that it finds on this machine.
    Host,
    /// No search finds it. A shipped file of that name stands in, if there is one.
    NotFound(Option<FileId>),
}

pub struct Object {
    pub image: Arc<Image>,
    pub provenance: Provenance,
    /// The path by which it was found, which gives its `$ORIGIN`.
    pub place: Option<Place>,
    /// An object for each name in the image's `needed`.
    pub libraries: Vec<usize>,
    first_needed_by: Option<usize>,
}

#[derive(Default)]
pub struct Process {
    /// In the order in which they are searched for symbols. The first is the program.
    pub objects: Vec<Object>,
    /// The objects from this one on come by `dlopen`.
    pub opened_from: Option<usize>,
    pub(super) by_name: HashMap<String, usize>,
    by_image: HashMap<*const Image, usize>,
}

impl Object {
    pub fn new(image: &Arc<Image>, provenance: Provenance, place: Option<Place>) -> Self {
        Self { image: image.clone(), provenance, place, libraries: Vec::new(), first_needed_by: None }
    }
}

impl Process {
    /// Whether it has a library whose names are not known.
    pub fn has_unknown_library(&self) -> bool {
        self.objects.iter().any(|object| matches!(object.image.exports, Exports::Unknown))
    }

    /// One file is loaded once, by however many names.
    fn add(&mut self, object: Object) -> usize {
        let (key, next) = (Arc::as_ptr(&object.image), self.objects.len());
        let is_placeholder = object.provenance == Provenance::NotFound(None);
        let index = if is_placeholder { next } else { *self.by_image.entry(key).or_insert(next) };
        if index == next {
            if let Some(soname) = &object.image.soname {
                self.by_name.entry(soname.clone()).or_insert(index);
            }
            self.objects.push(object);
        }
        index
    }
}

impl<'a> Loader<'a> {
    pub fn new(files: &'a Files, system: &'a System<'a>, library_path: &'a [PathBuf]) -> Self {
        let placeholder = Arc::new(Image::with(Exports::Unknown));
        Self { files, system, library_path, placeholder, unsettled: RefCell::default() }
    }

    pub fn start(&self, program: Object) -> Process {
        let mut process = Process::default();
        self.load(&mut process, program);
        process
    }

    pub fn open(&self, host: Object, library: Object) -> Process {
        let mut process = self.start(host);
        process.opened_from = Some(process.objects.len());
        self.load(&mut process, Object { first_needed_by: Some(0), ..library });
        process
    }

    /// What one file finds for a needed name, with no help from those that load it.
    pub fn library_for(&self, image: &Arc<Image>, place: &Place, name: &str) -> Object {
        let mut process = Process::default();
        process.add(Object::new(image, Provenance::NotFound(None), Some(place.clone())));
        self.search(&process, 0, name).unwrap_or_else(|| self.stand_in(&process, 0, name))
    }

    fn load(&self, process: &mut Process, object: Object) {
        let mut index = process.objects.len();
        process.add(object);
        while let Some(image) = process.objects.get(index).map(|object| object.image.clone()) {
            for name in &image.needed {
                let library = process.by_name.get(name).copied().unwrap_or_else(|| {
                    let found =
                        self.search(process, index, name).unwrap_or_else(|| self.stand_in(process, index, name));
                    let library = process.add(Object { first_needed_by: Some(index), ..found });
                    // A name with $ORIGIN means another file to each object.
                    process.by_name.extend((!name.contains('$')).then(|| (name.clone(), library)));
                    library
                });
                process.objects[index].libraries.push(library);
            }
            index += 1;
        }
    }

    fn search(&self, process: &Process, needer: usize, name: &str) -> Option<Object> {
        let object = &process.objects[needer];
        let from_server = || Some(Object::new(&self.system.library(name)?, Provenance::Server, None));
        if name.contains('/') {
            return self.at(object, name).or_else(from_server);
        }
        let along = |owner: &Object, folders: &Option<String>| {
            folders.as_ref()?.split(':').find_map(|folder| self.at(owner, &format!("{folder}/{name}")))
        };
        let by_rpath = || {
            let chain = std::iter::successors(Some(object), |link| Some(&process.objects[link.first_needed_by?]));
            chain.filter(|_| object.image.runpath.is_none()).find_map(|owner| along(owner, &owner.image.rpath))
        };
        let by_library_path = || {
            let mut places = self.library_path.iter().map(|folder| Place::on_disk(folder.join(name)));
            places.find_map(|place| self.shipped_at(&place).or_else(|| self.other_at(place, Provenance::LibraryPath)))
        };
        let by_default = || {
            let installed = || self.installed_on_server(object, name);
            (!object.image.skips_system_folders).then(|| from_server().or_else(installed))?
        };
        by_rpath().or_else(by_library_path).or_else(|| along(object, &object.image.runpath)).or_else(by_default)
    }

    /// The file at a path that `owner` gives. One that starts at the working folder leads nowhere.
    fn at(&self, owner: &Object, written: &str) -> Option<Object> {
        let written = written.replace("${ORIGIN}", "$ORIGIN").replace("${LIB}", "lib64").replace("$LIB", "lib64");
        let place = owner.place.as_ref();
        let place = match written.strip_prefix("$ORIGIN/") {
            Some(rest) => place?.with_path(place?.path.parent()?.join(rest.trim_start_matches('/'))),
            None if written.starts_with('/') => {
                if let Some(image) = self.system.library_at(Path::new(&written)) {
                    return Some(Object::new(&image, Provenance::Server, None));
                }
                place.filter(|place| matches!(place.layout(), None | Some(Layout::System)))?.with_path(written.into())
            }
            None => return None,
        };
        let may_leave = matches!(owner.provenance, Provenance::Host | Provenance::LibraryPath);
        self.shipped_at(&place).or_else(|| may_leave.then(|| self.other_at(place, owner.provenance))?)
    }

    /// A library that an RPM or a Debian package puts where the loader looks anyway.
    fn installed_on_server(&self, needer: &Object, name: &str) -> Option<Object> {
        let place = needer.place.as_ref().filter(|place| place.layout() == Some(Layout::System))?;
        let multiarch = format!("lib/{}-linux-gnu", self.system.target.arch);
        let mut paths =
            ["lib64", &multiarch].into_iter().flat_map(|dir| [format!("/{dir}/{name}"), format!("/usr/{dir}/{name}")]);
        paths.find_map(|path| self.shipped_at(&place.with_path(path.into())))
    }

    fn shipped_at(&self, place: &Place) -> Option<Object> {
        let id = self.files.at(place).filter(|_| !self.is_glibc(place))?;
        let (own_place, image) = self.files.get(id);
        let place = Place { package: own_place.package.clone(), path: place.path.clone() };
        Some(Object::new(image, Provenance::Shipped(id), Some(place)))
    }

    fn other_at(&self, place: Place, provenance: Provenance) -> Option<Object> {
        let image = self.files.other_at(&place.path).filter(|_| !self.is_glibc(&place))?;
        Some(Object::new(&image, provenance, Some(place)))
    }

    /// A copy of a part of glibc fits only its own loader, so it never counts.
    fn is_glibc(&self, place: &Place) -> bool {
        place.path.file_name().is_some_and(|name| self.system.tables.is_part_of_glibc(&name.to_string_lossy()))
    }

    fn stand_in(&self, process: &Process, needer: usize, name: &str) -> Object {
        let name = name.rsplit('/').next().unwrap_or(name);
        let near = process.objects[needer].place.as_ref().filter(|_| !self.system.tables.is_part_of_glibc(name));
        match near.and_then(|near| self.files.named(name, near)) {
            Some(id) => {
                let (place, image) = self.files.get(id);
                Object::new(image, Provenance::NotFound(Some(id)), Some(place.clone()))
            }
            None => Object::new(&self.placeholder, Provenance::NotFound(None), None),
        }
    }
}
