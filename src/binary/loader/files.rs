//! The files that are shipped together, by the paths that they have once they are installed.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::image::{Image, NameHash};
use crate::base::names::Arch;
use crate::base::paths::follow_links_in_tree;

/// Packages of one layout are installed into one tree, so they can serve each other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Layout {
    Wheel,
    Conda,
    /// An RPM or a Debian package, whose paths are the server's own.
    System,
    /// An archive that is unpacked on its own.
    Apart,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Package {
    /// Its path, as the report shows it.
    pub name: Arc<str>,
    pub layout: Layout,
}

/// A path on this machine, or an absolute one in the tree of a package.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub package: Option<Package>,
    pub path: PathBuf,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId(pub usize);

type Inode = (u64, u64);

#[derive(Default)]
pub struct Files {
    arch: Arch,
    images: HashMap<FileId, (Place, Arc<Image>)>,
    on_disk: HashMap<Inode, FileId>,
    members: HashMap<Place, FileId>,
    links: HashMap<Place, PathBuf>,
    /// For each path, up to two packages of different projects that install it.
    installers: HashMap<(Layout, PathBuf), Vec<Package>>,
    /// By SONAME and by file name: within each package, and among all.
    named_in: HashMap<(Option<Package>, String), FileId>,
    named: HashMap<String, FileId>,
    others: RefCell<HashMap<Inode, Option<Arc<Image>>>>,
    all_exports: OnceCell<Vec<NameHash>>,
}

impl Package {
    pub fn file_name(&self) -> &str {
        self.name.rsplit(['/', '!']).next().unwrap_or_default()
    }

    /// Two builds of one project are never installed together.
    fn is_same_project(&self, other: &Self) -> bool {
        let project = |package: &Self| {
            let (name, separator) = (package.file_name(), if package.name.ends_with(".deb") { '_' } else { '-' });
            let words = name.split(separator).enumerate();
            let before_version = words.take_while(|(at, word)| *at == 0 || !word.starts_with(char::is_numeric));
            before_version.map(|(_, word)| word.to_lowercase()).collect::<Vec<_>>()
        };
        project(self) == project(other)
    }

    /// Where a member lies once the package is installed.
    pub fn place(&self, member: &str) -> Place {
        let in_data = member.split_once('/').filter(|(top, _)| top.ends_with(".data"));
        let path = match in_data.and_then(|(_, rest)| rest.split_once('/')) {
            _ if self.layout != Layout::Wheel => format!("/{member}"),
            Some(("data", rest)) => format!("/{rest}"),
            Some(("scripts", rest)) => format!("/bin/{rest}"),
            Some(("purelib" | "platlib", rest)) => format!("/lib/python3/site-packages/{rest}"),
            _ => format!("/lib/python3/site-packages/{member}"),
        };
        Place { package: Some(self.clone()), path: path.into() }
    }
}

impl Place {
    pub fn on_disk(path: impl Into<PathBuf>) -> Self {
        Self { package: None, path: path.into() }
    }

    pub fn with_path(&self, path: PathBuf) -> Self {
        Self { package: self.package.clone(), path }
    }

    pub fn layout(&self) -> Option<Layout> {
        self.package.as_ref().map(|package| package.layout)
    }

    /// The same file, by no link.
    pub fn real(&self) -> Self {
        let real = self.package.is_none().then(|| self.path.canonicalize().ok()).flatten();
        real.map_or_else(|| self.clone(), Self::on_disk)
    }
}

impl Files {
    pub fn new(arch: Arch) -> Self {
        Self { arch, ..Self::default() }
    }

    pub fn add(&mut self, id: FileId, place: &Place, image: &Arc<Image>) {
        if place.package.is_some() {
            self.members.insert(place.clone(), id);
            self.note_installer(place);
        } else {
            self.on_disk.extend(inode(&place.path).map(|inode| (inode, id)));
        }
        let file_name = |place: &Place| Some(place.path.file_name()?.to_string_lossy().into_owned());
        for name in [image.soname.clone(), file_name(place), file_name(&place.real())].into_iter().flatten() {
            self.named_in.entry((place.package.clone(), name.clone())).or_insert(id);
            self.named.entry(name).or_insert(id);
        }
        self.images.insert(id, (place.clone(), image.clone()));
    }

    /// A symbolic link in a package.
    pub fn add_link(&mut self, place: &Place, target: &Path) {
        self.note_installer(place);
        self.links.insert(place.clone(), target.to_owned());
    }

    pub fn get(&self, id: FileId) -> (&Place, &Arc<Image>) {
        let (place, image) = &self.images[&id];
        (place, image)
    }

    /// The shipped file that a path leads to.
    pub fn at(&self, place: &Place) -> Option<FileId> {
        let Some(package) = &place.package else { return self.on_disk.get(&inode(&place.path)?).copied() };
        let real = self.follow(place)?;
        self.members.get(&real).copied().or_else(|| {
            let installers = self.installers.get(&(package.layout, real.path.clone()))?;
            let other = installers.iter().find(|other| !other.is_same_project(package))?;
            self.members.get(&self.follow(&Place { package: Some(other.clone()), ..real })?).copied()
        })
    }

    /// A library on this machine that is not among the shipped files. The loader passes over one for another processor.
    pub fn other_at(&self, path: &Path) -> Option<Arc<Image>> {
        let mut others = self.others.borrow_mut();
        others.entry(inode(path)?).or_insert_with(|| Image::open(path, self.arch).ok().map(Arc::new)).clone()
    }

    /// A shipped file with this name or SONAME, wherever it is. One from the same package comes first.
    pub fn named(&self, name: &str, near: &Place) -> Option<FileId> {
        self.named_in.get(&(near.package.clone(), name.to_owned())).or(self.named.get(name)).copied()
    }

    pub fn any_exports(&self, name: NameHash) -> bool {
        let all = self.all_exports.get_or_init(|| {
            let exports = self.images.values().flat_map(|(_, image)| image.listed_exports());
            let mut names: Vec<_> = exports.map(|export| export.name).collect();
            names.sort_unstable();
            names
        });
        all.binary_search(&name).is_ok()
    }

    fn note_installer(&mut self, place: &Place) {
        let Some(package) = place.package.as_ref().filter(|package| package.layout != Layout::Apart) else { return };
        let installers = self.installers.entry((package.layout, place.path.clone())).or_default();
        if installers.len() < 2 && !installers.iter().any(|other| other.is_same_project(package)) {
            installers.push(package.clone());
        }
    }

    fn follow(&self, place: &Place) -> Option<Place> {
        let is_wheel = place.layout() == Some(Layout::Wheel);
        let link_at = |path: &Path| {
            if is_wheel {
                // A wheel has no links, and does not know which Python it is installed for.
                let is_versioned = path.to_str().is_some_and(|path| path.starts_with("/lib/python3."));
                return is_versioned.then(|| "python3".into());
            }
            self.links.get(&place.with_path(path.to_owned())).cloned()
        };
        Some(place.with_path(follow_links_in_tree(&place.path, link_at)?))
    }
}

fn inode(path: &Path) -> Option<Inode> {
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}
