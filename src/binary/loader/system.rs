//! The libraries that the loader finds with no search path, and the ways of the target's loader.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use globset::GlobSet;

use super::image::{Exports, Image};
use super::server_root::ServerRoot;
use super::tables::Tables;
use crate::base::version::Version;
use crate::catalog::{Target, Vendor};

const EL8: Version = Version::new(2, 28);
const NVIDIA_DRIVER: [&str; 4] = ["libcuda.so", "libnvidia-", "libnvcuvid.so", "libnvoptix.so"];
const NVIDIA_NAMES: &[&str] = &["cu", "nv", "Nv", "_nv", "__nv", "optix"];
/// Part of glibc before this release, but not of the pinned sysroots that the tables come from.
const LIBNSL: (&str, Version) = ("libnsl.so.1", EL8);
const LIBNSL_NAMES: &[&str] = &["yp", "nis_", "xdr_", "__yp", "__nis", "_nsl", "_xdr"];

pub struct System<'a> {
    pub target: Target,
    pub tables: &'a Tables,
    root: Option<&'a ServerRoot>,
    /// What the user says will be there.
    allowed: &'a GlobSet,
    found: RefCell<HashMap<String, Option<Arc<Image>>>>,
}

impl<'a> System<'a> {
    pub fn new(target: Target, tables: &'a Tables, root: Option<&'a ServerRoot>, allowed: &'a GlobSet) -> Self {
        Self { target, tables, root, allowed, found: RefCell::default() }
    }

    pub fn library(&self, name: &str) -> Option<Arc<Image>> {
        if let Some(found) = self.found.borrow().get(name) {
            return found.clone();
        }
        let found = self.look_for(name).map(Arc::new);
        self.found.borrow_mut().insert(name.to_owned(), found.clone());
        found
    }

    fn look_for(&self, name: &str) -> Option<Image> {
        let from_tables = || {
            let is_libnsl = name == LIBNSL.0 && self.target.glibc < LIBNSL.1;
            self.tables.image(name, &self.target).or(is_libnsl.then(|| Image::with(Exports::Prefixed(LIBNSL_NAMES))))
        };
        let own = match self.root {
            Some(root) if root.is_whole => root.library(name),
            Some(root) => root.library(name).or_else(from_tables),
            None => from_tables(),
        };
        let is_driver = NVIDIA_DRIVER.iter().any(|start| name.starts_with(start));
        own.or(is_driver.then(|| Image::with(Exports::Prefixed(NVIDIA_NAMES))))
            .or(self.allowed.is_match(name).then(|| Image::with(Exports::Unknown)))
    }

    /// The server's library at an absolute path.
    pub(super) fn library_at(&self, path: &Path) -> Option<Arc<Image>> {
        let folder = path.parent()?.strip_prefix("/").ok()?;
        let is_searched = self.target.library_dirs.iter().any(|dir| folder == Path::new(&**dir));
        self.library(if is_searched { path.file_name()?.to_str()? } else { path.to_str()? })
    }

    /// Whether the target has a version that came after the tables were made.
    pub(super) fn has_unlisted(&self, version: &str) -> bool {
        self.root.is_none() && self.tables.is_newer_than_all(version) && self.target.provides(version)
    }

    /// Whether the search for a versioned symbol ends at the library that the link found it in.
    /// glibc 2.30 went on past it, and so does el8's.
    pub(super) fn stops_at_linked_library(&self) -> bool {
        self.target.glibc < if self.target.vendor == Vendor::RedHat { EL8 } else { Version::new(2, 30) }
    }

    /// From glibc 2.35, and in el8 and el9.
    pub(super) fn sorts_depth_first(&self) -> bool {
        self.target.glibc >= if self.target.vendor == Vendor::RedHat { EL8 } else { Version::new(2, 35) }
    }

    /// The loaders of el6 and el7 were built without.
    pub(super) fn checks_assertions(&self) -> bool {
        self.target.glibc >= EL8 || self.target.vendor == Vendor::Other
    }
}
