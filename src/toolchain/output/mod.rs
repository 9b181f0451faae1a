//! A toolchain's folder on disk. It is replaced whole or not at all, and nothing of the user's is lost.
//!
//! The folder holds four kinds of file: the `checked_in` files, the `payload`, this machine's `local` files, and the
//! `users_files`. `toolkit` and `prefixes` find what the local files link to. `set_aside` keeps a copy of any user's
//! file that has to be replaced, `trial` proves that the folder works, and `pack` makes one archive of the folder.

pub mod checked_in;
pub mod local;
pub mod owner;
pub mod pack;
pub mod payload;
pub mod prefixes;
pub mod script_dates;
pub mod set_aside;
pub mod toolkit;
pub mod trial;
pub mod users_files;

use std::path::Path;

use anyhow::Result;

use crate::base::error::{Hint, refuse};
use crate::base::paths::real_path;
use crate::fetch::store::Cache;
use crate::toolchain::lock::{self, Lock};

/// The lock of the toolchain that `make` would replace. `None` if the folder is absent or empty.
pub fn previous(folder: &Path) -> Result<Option<Lock>> {
    if folder.symlink_metadata().is_err() {
        return Ok(None);
    }
    if !folder.is_dir() {
        refuse!("{} exists and is not a folder", folder.display(); "choose another --out");
    }
    if folder.join(lock::FILE_NAME).exists() {
        return Lock::read(folder).map(Some);
    }
    if fs_err::read_dir(folder).hint("choose another --out")?.next().is_some() {
        refuse!(
            "{} is not empty, and sysroot-forge did not make it: it has no {}", folder.display(), lock::FILE_NAME;
            "choose a new or empty folder for --out, or move this one away"
        );
    }
    Ok(None)
}

/// Refuses a cache inside a folder that is about to be written from nothing.
pub fn check_cache_is_outside(cache: &Cache, folder: &Path) -> Result<()> {
    if real_path(cache.root())?.starts_with(folder) {
        refuse!(
            "the cache {} lies inside {}, which is written as a whole", cache.root().display(), folder.display();
            "choose a --cache-dir outside it"
        );
    }
    Ok(())
}
