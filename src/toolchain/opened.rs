//! A finished toolchain on disk, for the commands that use a toolchain: `run`, `repair` and `audit`.
//! They ask this type for the toolchain's target, folders and libraries, and build none of its paths themselves.

mod cached;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::assemble::Manifest;
use super::lock::Lock;
use super::output::{payload, prefixes};
use super::render::{self, PayloadPaths};
use super::spec::Resolved;
use crate::base::paths::real_path;
use crate::catalog::Target;

pub struct OpenedToolchain {
    /// As the user wrote it.
    folder: PathBuf,
    lock: Lock,
    paths: PayloadPaths,
    /// Keeps a toolchain in the cache from being removed.
    _in_use: Option<File>,
}

/// A payload that is on disk and has the digest that the lock names.
pub struct PresentPayload {
    /// A real path.
    pub folder: PathBuf,
    pub manifest: Manifest,
}

impl OpenedToolchain {
    /// Reads only the lock. The payload may be missing, as it is in a fresh checkout.
    pub fn open(folder: &Path) -> Result<Self> {
        let lock = Lock::read(folder)?;
        let paths = PayloadPaths::new(lock.spec());
        Ok(Self { folder: folder.to_owned(), lock, paths, _in_use: None })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn target(&self) -> &Target {
        &self.lock.spec().target
    }

    /// What the lock says that the payload is made of.
    pub fn resolved(&self) -> &Resolved {
        self.lock.resolved()
    }

    /// Refuses a payload that is missing or stale.
    pub fn payload(&self) -> Result<PresentPayload> {
        let manifest = payload::manifest(&self.folder, &self.lock)?;
        Ok(PresentPayload { folder: real_path(&self.in_payload(""))?, manifest })
    }

    /// The absolute path of a script in `bin/`, such as `cc`.
    pub fn script(&self, name: &str) -> Result<PathBuf> {
        Ok(real_path(&self.folder)?.join("bin").join(name))
    }

    /// The folders on this host that the lock's `--prefix` flags stand for.
    pub fn prefixes(&self) -> Result<Vec<PathBuf>> {
        prefixes::find(&self.folder, self.lock.spec(), &[])
    }

    pub fn sysroot(&self) -> PathBuf {
        self.in_payload(self.paths.sysroot)
    }

    /// Whether the sysroot is a copy of a site's own servers. Those servers then have all the sysroot's libraries,
    /// which is not so of the libraries that `--package` adds.
    pub fn has_site_sysroot(&self) -> bool {
        self.resolved().has_site_sysroot()
    }

    /// The real folders of the sysroot's libraries.
    pub fn sysroot_library_dirs(&self) -> Vec<PathBuf> {
        let sysroot = self.sysroot();
        real_and_existing(self.target().library_dirs.iter().map(|dir| sysroot.join(dir)))
    }

    /// The real folders of the libraries that no server has, and that are shipped with a program: the compiler's
    /// shared runtime, then the prefixes' libraries, then CUDA's.
    pub fn shipped_library_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = vec![self.in_payload(self.paths.runtime_shared)];
        for dir in render::shipped_library_dirs(self.lock.spec()) {
            dirs.push(self.folder.join(dir));
        }
        real_and_existing(dirs)
    }

    /// The folder of the libraries that `run --preload` knows by name, from the payload's folder.
    pub fn preload_dir(&self) -> &Path {
        Path::new(self.paths.runtime_preload)
    }

    fn in_payload(&self, path: &str) -> PathBuf {
        self.folder.join(payload::FOLDER).join(path)
    }
}

fn real_and_existing(folders: impl IntoIterator<Item = PathBuf>) -> Vec<PathBuf> {
    folders.into_iter().filter_map(|folder| folder.canonicalize().ok()).collect()
}
