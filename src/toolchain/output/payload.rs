//! Checks a toolchain's `payload/` against its lock, and restores it.
//!
//! A full check reads every file. So after a check the cache keeps a *fingerprint* of the files' metadata, and the next
//! check is skipped while the fingerprint stays the same.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::owner;
use super::set_aside::SetAside;
use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::base::staging::{self, Staging};
use crate::base::text::shell_word;
use crate::base::{parallel, ui};
use crate::fetch::store::{Cache, Store};
use crate::toolchain::assemble::{self, Change, Manifest};
use crate::toolchain::lock::Lock;

pub const FOLDER: &str = "payload";

/// The payload's manifest, if the manifest is the one that the lock names. The payload's other files are not read.
pub fn manifest(toolchain: &Path, lock: &Lock) -> Result<Manifest> {
    match Manifest::read(&toolchain.join(FOLDER), Some(lock.payload.digest)) {
        Some(manifest) => Ok(manifest),
        None => refuse!(
            "the payload of {} is missing or stale", toolchain.display();
            "run: sysroot-forge sync {}", shell_word(toolchain.display())
        ),
    }
}

/// Makes the payload match the lock, and returns whether the payload had to be replaced.
pub fn restore(toolchain: &Path, lock: &Lock, store: &Store) -> Result<bool> {
    let payload = toolchain.join(FOLDER);
    if Staging::scratch_for(&payload).exists() {
        // Taking the staging folder waits for a running `sync`, and dropping it clears up after a killed `sync`.
        drop(Staging::beside(&payload)?);
    }
    assemble::check_recipe(lock.resolved())?;
    if let Some(current) = fingerprint(&payload, lock)
        && let Ok(remembered) = fs_err::read(store.cache.checked(&payload))
        && current == remembered
    {
        ui::detail("no file of the payload has been touched since it was last checked");
        return Ok(false);
    }
    let differences = manifest(toolchain, lock).and_then(|manifest| manifest.compare(&payload));
    let is_intact = differences.is_ok_and(|differences| differences.is_empty());
    if !is_intact {
        staging::check_replaceable(&payload)?;
        let staging = Staging::beside(&payload)?;
        let manifest = assemble::assemble(lock.resolved(), Some(lock.payload.digest), store, &staging.path())?;
        owner::give_tree(&staging.path(), toolchain)?;
        let foreign = foreign_files(toolchain, &manifest)?;
        let set_aside = SetAside::new(toolchain, foreign).copy_into(toolchain)?;
        staging.swap_in().inspect_err(|_| set_aside.discard(toolchain))?;
        set_aside.announce(toolchain);
    }
    remember_intact(toolchain, lock, &store.cache);
    Ok(!is_intact)
}

/// Files in the present payload that sysroot-forge did not write, by their paths in the toolchain.
pub fn foreign_files(toolchain: &Path, replacement: &Manifest) -> Result<Vec<PathBuf>> {
    let payload = toolchain.join(FOLDER);
    if payload.is_file() {
        return Ok(vec![FOLDER.into()]);
    }
    if !payload.is_dir() {
        return Ok(Vec::new());
    }
    // The payload's own manifest is trusted if the stamp with its digest is there. Otherwise the files are compared
    // with the manifest of the payload that will replace them.
    let own = Manifest::read(&payload, None).filter(|own| payload.join(own.stamp()).exists());
    let differences = own.as_ref().unwrap_or(replacement).compare(&payload)?;
    let present = differences.into_iter().filter(|difference| difference.change != Change::Missing);
    Ok(present.map(|difference| Path::new(FOLDER).join(difference.path)).collect())
}

/// Records the payload's fingerprint, which lets the next `sync` skip reading the files if no file has been touched.
pub fn remember_intact(toolchain: &Path, lock: &Lock, cache: &Cache) {
    let payload = toolchain.join(FOLDER);
    if let Some(current) = fingerprint(&payload, lock) {
        cache.remember(&cache.checked(&payload), &current);
    }
}

/// A digest of what the lock asks for and of the metadata of every file. `None` if a folder cannot be read.
fn fingerprint(payload: &Path, lock: &Lock) -> Option<Vec<u8>> {
    let inputs = assemble::inputs_digest(lock.resolved()).ok()?;
    let mut seen = format!("{} {inputs}", lock.payload.digest).into_bytes();
    // The folders of one depth are listed in parallel.
    let mut folders = vec![payload.to_owned()];
    while !folders.is_empty() {
        let listings = parallel::try_map(&folders, parallel::cores(), |folder| list(folder)).ok()?;
        folders.clear();
        for listing in listings {
            seen.extend(listing.metadata);
            folders.extend(listing.subfolders);
        }
    }
    Some(Sha256::of(seen).to_string().into_bytes())
}

#[derive(Default)]
struct FolderListing {
    /// The name, inode, size, mode and status time of each entry. Any write changes a file's status time, which no
    /// program can set back.
    metadata: Vec<u8>,
    subfolders: Vec<PathBuf>,
}

fn list(folder: &Path) -> Result<FolderListing> {
    let mut listing = FolderListing::default();
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let found = entry.metadata()?;
        listing.metadata.extend(entry.file_name().as_encoded_bytes());
        for number in [found.ino(), found.size(), found.mode().into()] {
            listing.metadata.extend(number.to_le_bytes());
        }
        for number in [found.ctime(), found.ctime_nsec()] {
            listing.metadata.extend(number.to_le_bytes());
        }
        if found.is_dir() {
            listing.subfolders.push(entry.path());
        }
    }
    Ok(listing)
}
