//! A process as the loader builds it: a list of objects, each of which is a loaded program or library.
//! Objects refer to each other by their indexes in that list.

use std::collections::HashMap;
use std::mem::discriminant;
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
    /// The objects whose RPATHs this object inherits, nearest first. Of those that lead to the same folders, only
    /// the nearest is listed, so that a long chain of libraries in one folder costs one search for each name.
    pub(super) inherits_from: Vec<usize>,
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
        Self { image: image.clone(), provenance, place, libraries: Vec::new(), inherits_from: Vec::new() }
    }

    fn has_same_rpath_as(&self, other: &Self) -> bool {
        let (Some(place), Some(other_place)) = (&self.place, &other.place) else { return false };
        let Some(rpath) = &self.image.rpath else { return false };
        let has_same_origin = !rpath.contains("ORIGIN") || place.path.parent() == other_place.path.parent();
        // The provenance decides whether a search may find a library that is not shipped.
        let has_same_provenance = discriminant(&self.provenance) == discriminant(&other.provenance);
        self.image.rpath == other.image.rpath
            && place.package == other_place.package
            && has_same_origin
            && has_same_provenance
    }
}

impl Process {
    /// Whether the process has a library that might define any symbol, because its exports are not known.
    pub fn has_unknown_library(&self) -> bool {
        self.objects.iter().any(|object| matches!(object.image.exports, Exports::Unknown))
    }

    pub fn namesakes(&self) -> impl Iterator<Item = FileId> {
        self.objects.iter().filter_map(|object| match object.provenance {
            Provenance::Namesake(id) => Some(id),
            _ => None,
        })
    }

    /// The objects whose RPATHs serve this object and the libraries that it brings in, nearest first.
    pub(super) fn rpath_owners(&self, index: usize) -> Vec<usize> {
        let object = &self.objects[index];
        let mut owners = object.inherits_from.clone();
        if object.image.rpath.is_some() {
            owners.retain(|owner| !object.has_same_rpath_as(&self.objects[*owner]));
            owners.insert(0, index);
        }
        owners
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
