//! The programs and libraries that are shipped together, indexed for the loader's questions: which file lies at
//! a path, which file has a name, and whether any file exports a symbol.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::image::{Image, NameHash};
use super::place::{Package, PackageKind, Place};
use crate::base::names::Arch;
use crate::base::paths::follow_links_in_tree;

/// Identifies a shipped file. Whoever adds the file chooses the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(pub usize);

/// A device and an inode number, which identify a file on disk by whichever path it is reached.
type Inode = (u64, u64);

#[derive(Default)]
pub struct Files {
    arch: Arch,
    by_id: HashMap<FileId, (Place, Arc<Image>)>,
    /// The files that lie on the host's disk.
    by_inode: HashMap<Inode, FileId>,
    /// The files that lie in packages.
    members: HashMap<Place, FileId>,
    /// The symbolic links in packages, each with its text.
    links: HashMap<Place, PathBuf>,
    /// For each path, up to two packages of different projects that install it. With two, every package finds
    /// an installer that is not of its own project.
    installers: HashMap<(PackageKind, PathBuf), Vec<Package>>,
    /// The first file with each SONAME or file name, within each package.
    by_name_in_package: HashMap<(Option<Package>, String), FileId>,
    /// The first file with each SONAME or file name, among all files.
    by_name: HashMap<String, FileId>,
    /// The files that `unshipped_at` has read. `None` stands for a file that is no library for the target.
    unshipped: RefCell<HashMap<Inode, Option<Arc<Image>>>>,
    /// The names that any shipped file exports, sorted. They are gathered on first use.
    all_exports: OnceCell<Vec<NameHash>>,
}

impl Files {
    pub fn new(arch: Arch) -> Self {
        Self { arch, ..Self::default() }
    }

    pub fn add(&mut self, id: FileId, place: &Place, image: &Arc<Image>) {
        if place.package.is_some() {
            self.members.insert(place.clone(), id);
            self.note_installer(place);
        } else if let Some(inode) = inode(&place.path) {
            self.by_inode.insert(inode, id);
        }
        let names = [image.soname.clone(), file_name(place), file_name(&place.real())];
        for name in names.into_iter().flatten() {
            self.by_name_in_package.entry((place.package.clone(), name.clone())).or_insert(id);
            self.by_name.entry(name).or_insert(id);
        }
        self.by_id.insert(id, (place.clone(), image.clone()));
    }

    /// Adds a symbolic link that lies in a package.
    pub fn add_link(&mut self, place: &Place, text: &Path) {
        self.note_installer(place);
        self.links.insert(place.clone(), text.to_owned());
    }

    pub fn place(&self, id: FileId) -> &Place {
        &self.by_id[&id].0
    }

    pub fn image(&self, id: FileId) -> &Arc<Image> {
        &self.by_id[&id].1
    }

    /// The shipped file that a path leads to. From a package, the path may lead to a member of another package
    /// that is installed into the same tree.
    pub fn at(&self, place: &Place) -> Option<FileId> {
        let Some(package) = &place.package else {
            return self.by_inode.get(&inode(&place.path)?).copied();
        };
        let in_own_package = self.follow_links(place)?;
        if let Some(id) = self.members.get(&in_own_package) {
            return Some(*id);
        }
        let installers = self.installers.get(&(package.kind, in_own_package.path.clone()))?;
        let other_package = installers.iter().find(|other| !other.is_same_project(package))?;
        let in_other_package = Place { package: Some(other_package.clone()), path: in_own_package.path };
        self.members.get(&self.follow_links(&in_other_package)?).copied()
    }

    /// A library on the host that is not among the shipped files. Like the real loader, this passes over a
    /// library for another processor.
    pub fn unshipped_at(&self, path: &Path) -> Option<Arc<Image>> {
        let inode = inode(path)?;
        let read = || Image::open(path, self.arch).ok().map(Arc::new);
        self.unshipped.borrow_mut().entry(inode).or_insert_with(read).clone()
    }

    /// A shipped file with this file name or SONAME, wherever it lies. A file in the package of `near` comes first.
    pub fn namesake(&self, name: &str, near: &Place) -> Option<FileId> {
        let in_same_package = self.by_name_in_package.get(&(near.package.clone(), name.to_owned()));
        in_same_package.or(self.by_name.get(name)).copied()
    }

    /// Whether any shipped file exports this name.
    pub fn any_exports(&self, name: NameHash) -> bool {
        let all_exports = self.all_exports.get_or_init(|| self.gather_exports());
        all_exports.binary_search(&name).is_ok()
    }

    fn gather_exports(&self) -> Vec<NameHash> {
        let mut names = Vec::new();
        for (_, image) in self.by_id.values() {
            names.extend(image.listed_exports().iter().map(|export| export.name));
        }
        names.sort_unstable();
        names
    }

    fn note_installer(&mut self, place: &Place) {
        let Some(package) = &place.package else { return };
        if matches!(package.kind, PackageKind::Apart | PackageKind::Frozen) {
            return;
        }
        let installers = self.installers.entry((package.kind, place.path.clone())).or_default();
        if installers.len() < 2 && !installers.iter().any(|other| other.is_same_project(package)) {
            installers.push(package.clone());
        }
    }

    /// Follows the links of the package that a place lies in.
    fn follow_links(&self, place: &Place) -> Option<Place> {
        let link_text = |path: &Path| match place.package_kind() {
            Some(PackageKind::Wheel) => link_to_any_python(path),
            _ => self.links.get(&place.with_path(path.to_owned())).cloned(),
        };
        let real_path = follow_links_in_tree(&place.path, link_text)?;
        Some(place.with_path(real_path))
    }
}

/// A wheel has no links, and does not know which Python it is installed for. So that a search path through
/// `/lib/python3.11` still leads to the wheel's members, each such folder counts as a link to `/lib/python3`.
fn link_to_any_python(path: &Path) -> Option<PathBuf> {
    let names_a_version = path.to_str()?.starts_with("/lib/python3.");
    names_a_version.then(|| "python3".into())
}

fn file_name(place: &Place) -> Option<String> {
    Some(place.path.file_name()?.to_string_lossy().into_owned())
}

fn inode(path: &Path) -> Option<Inode> {
    let metadata = path.metadata().ok()?;
    Some((metadata.dev(), metadata.ino()))
}
