//! A process as the loader builds it: a list of objects, each of which is a loaded program or library.
//! Objects refer to each other by their indexes in that list.

use std::collections::HashMap;
use std::sync::Arc;

use super::files::FileId;
use super::image::{Exports, Image};
use super::place::Place;

/// How an object came into the process.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provenance {
    /// A shipped file that is started or opened, or that a search has found.
    Shipped(FileId),
    /// A file that is not shipped, in a folder that `LD_LIBRARY_PATH` names.
    LibraryPath,
    /// One of the target's own libraries.
    Server,
    /// The program that opens a library with `dlopen`, or a library that this program finds on the host.
    Opener,
    /// No search finds the needed name, but this shipped file has that name. The model loads the file anyway,
    /// so that one missing search path does not also show as many missing symbols.
    Namesake(FileId),
    /// No search finds the needed name, and no shipped file has it. The object's exports are unknown.
    Missing,
}

pub struct Object {
    pub image: Arc<Image>,
    pub provenance: Provenance,
    /// The path by which the file was found, which gives its `$ORIGIN`.
    pub place: Option<Place>,
    /// The object that serves each name in the image's `needed`.
    pub libraries: Vec<usize>,
    /// The object whose need brought this object in.
    pub(super) loaded_for: Option<usize>,
}

#[derive(Default)]
pub struct Process {
    /// In the order in which the loader searches them for symbols. The first object is the program.
    pub objects: Vec<Object>,
    /// The index of the library that `dlopen` was called for. All later objects came in with that library.
    pub first_opened: Option<usize>,
    /// The object that answers to each SONAME, and to each name that has been searched for.
    by_name: HashMap<String, usize>,
    /// The object of each image. One file has one image, so the image's address identifies the file.
    by_image: HashMap<*const Image, usize>,
}

impl Provenance {
    pub fn is_found(self) -> bool {
        !matches!(self, Self::Namesake(_) | Self::Missing)
    }
}

impl Object {
    pub fn new(image: &Arc<Image>, provenance: Provenance, place: Option<Place>) -> Self {
        Self { image: image.clone(), provenance, place, libraries: Vec::new(), loaded_for: None }
    }
}

impl Process {
    /// Whether the process has a library that might define any symbol, because its exports are not known.
    pub fn has_unknown_library(&self) -> bool {
        self.objects.iter().any(|object| matches!(object.image.exports, Exports::Unknown))
    }

    /// The index of the loaded object that answers to a needed name.
    pub(super) fn named(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    pub(super) fn give_name(&mut self, index: usize, name: &str) {
        self.by_name.insert(name.to_owned(), index);
    }

    /// Adds an object and returns its index. A file is loaded once, by however many names it is needed.
    pub(super) fn add(&mut self, object: Object) -> usize {
        let index = self.objects.len();
        // All missing libraries share one image, and yet each is a library of its own.
        if object.provenance != Provenance::Missing {
            let address = Arc::as_ptr(&object.image);
            if let Some(loaded) = self.by_image.get(&address) {
                return *loaded;
            }
            self.by_image.insert(address, index);
        }
        if let Some(soname) = &object.image.soname {
            self.by_name.entry(soname.clone()).or_insert(index);
        }
        self.objects.push(object);
        index
    }
}
