//! The target as the loader's model sees it: the libraries that are found with no search path, and the ways in
//! which the target's loader differs from other releases.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use globset::GlobSet;

use super::history::SymbolHistory;
use super::image::{Exports, Image};
use super::server_root::ServerRoot;
use crate::base::version::Version;
use crate::catalog::{Target, Vendor};

const EL8_GLIBC: Version = Version::new(2, 28);
/// How the names of the NVIDIA driver's libraries begin. A server with a GPU has them, and nobody may ship them.
const NVIDIA_DRIVER_LIBRARIES: [&str; 4] = ["libcuda.so", "libnvidia-", "libnvcuvid.so", "libnvoptix.so"];
const NVIDIA_SYMBOL_PREFIXES: &[&str] = &["cu", "nv", "Nv", "_nv", "__nv", "optix"];
/// Before el8 every server has this part of glibc. The sysroots that the symbol history comes from lack it.
const LIBNSL: &str = "libnsl.so.1";
const LIBNSL_SYMBOL_PREFIXES: &[&str] = &["yp", "nis_", "xdr_", "__yp", "__nis", "_nsl", "_xdr"];

pub struct System<'a> {
    pub target: Target,
    pub history: &'a SymbolHistory,
    /// The target's own libraries, if a copy is at hand.
    root: Option<&'a ServerRoot>,
    /// The libraries that the user says will be there, with `--allow`.
    allowed: &'a GlobSet,
    /// The answers of `library`, so that each library has one image.
    found: RefCell<HashMap<String, Option<Arc<Image>>>>,
}

impl<'a> System<'a> {
    pub fn new(target: Target, history: &'a SymbolHistory, root: Option<&'a ServerRoot>, allowed: &'a GlobSet) -> Self {
        Self { target, history, root, allowed, found: RefCell::default() }
    }

    /// The server's library of this name, if the server has one.
    pub fn library(&self, name: &str) -> Option<Arc<Image>> {
        if let Some(found) = self.found.borrow().get(name) {
            return found.clone();
        }
        let found = self.known_library(name).or_else(|| self.promised_library(name)).map(Arc::new);
        self.found.borrow_mut().insert(name.to_owned(), found.clone());
        found
    }

    /// A library that the copy of the server has, or that every server of this target has.
    fn known_library(&self, name: &str) -> Option<Image> {
        if let Some(root) = self.root {
            let copy = root.library(name);
            if copy.is_some() || root.is_whole {
                return copy;
            }
        }
        if let Some(image) = self.history.image(name, &self.target) {
            return Some(image);
        }
        let is_libnsl = name == LIBNSL && self.target.glibc < EL8_GLIBC;
        is_libnsl.then(|| Image::exporting(Exports::Prefixed(LIBNSL_SYMBOL_PREFIXES)))
    }

    /// A library that is not at hand, but is taken to be there when the program runs.
    fn promised_library(&self, name: &str) -> Option<Image> {
        if NVIDIA_DRIVER_LIBRARIES.iter().any(|start| name.starts_with(start)) {
            return Some(Image::exporting(Exports::Prefixed(NVIDIA_SYMBOL_PREFIXES)));
        }
        self.allowed.is_match(name).then(|| Image::exporting(Exports::Unknown))
    }

    /// The server's library at an absolute path.
    pub(super) fn library_at(&self, path: &Path) -> Option<Arc<Image>> {
        let folder = path.parent()?.strip_prefix("/").ok()?;
        let is_system_folder = self.target.library_dirs.iter().any(|dir| folder == Path::new(&**dir));
        let name = if is_system_folder { path.file_name()? } else { path.as_os_str() };
        self.library(name.to_str()?)
    }

    /// Whether the target has this symbol version, although the version is newer than all in the symbol history.
    pub(super) fn has_unrecorded_version(&self, version: &str) -> bool {
        self.root.is_none() && self.history.is_newer_than_all(version) && self.target.provides(version)
    }

    /// Whether the search for a versioned symbol ends at the library in which the linker found it.
    /// From glibc 2.30 the search goes on past that library.
    pub(super) fn stops_at_linked_library(&self) -> bool {
        !self.has_change_of(Version::new(2, 30))
    }

    /// Whether the loader sorts a process's libraries depth first, as it does from glibc 2.35.
    pub(super) fn sorts_depth_first(&self) -> bool {
        self.has_change_of(Version::new(2, 35))
    }

    /// Red Hat backported both of the changes above to el8's loader.
    fn has_change_of(&self, upstream_release: Version) -> bool {
        let first_with_change = if self.target.vendor == Vendor::RedHat { EL8_GLIBC } else { upstream_release };
        self.target.glibc >= first_with_change
    }

    /// Whether the loader was built with its assertions. The loaders of el6 and el7 were not, so they accept a
    /// library that has lost its symbol versions, where other loaders abort.
    pub(super) fn checks_assertions(&self) -> bool {
        self.target.glibc >= EL8_GLIBC || self.target.vendor == Vendor::Other
    }
}
