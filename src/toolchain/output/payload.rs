//! Checks a toolchain's `payload/` against its lock, and restores it.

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

/// The manifest of a payload that is the lock's. The files themselves are not read.
pub fn manifest(toolchain: &Path, lock: &Lock) -> Result<Manifest> {
    match Manifest::read(&toolchain.join(FOLDER), Some(lock.payload.digest)) {
        Some(manifest) => Ok(manifest),
        None => refuse!(
            "the payload of {} is missing or stale", toolchain.display();
            "run: sysroot-forge sync {}", shell_word(toolchain.display())
        ),
    }
}

/// Makes the payload match the lock. False if it did already.
pub fn restore(toolchain: &Path, lock: &Lock, store: &Store) -> Result<bool> {
    let payload = toolchain.join(FOLDER);
    if Staging::scratch_for(&payload).exists() {
        drop(Staging::beside(&payload)?);
    }
    assemble::check_recipe(lock.resolved())?;
    let looks = fingerprint(&payload, lock);
    if looks.is_some() && fs_err::read(store.cache.checked(&payload)).ok() == looks {
        ui::detail("no file of the payload has been touched since it was last checked");
        return Ok(false);
    }
    let is_intact =
        manifest(toolchain, lock).is_ok_and(|manifest| manifest.compare(&payload).is_ok_and(|found| found.is_empty()));
    if !is_intact {
        staging::check_replaceable(&payload)?;
        let staging = Staging::beside(&payload)?;
        let manifest = assemble::assemble(lock.resolved(), Some(lock.payload.digest), store, &staging.path())?;
        owner::give_tree(&staging.path(), toolchain)?;
        let set_aside = SetAside::new(toolchain, foreign_files(toolchain, &manifest)?).copy_into(toolchain)?;
        staging.swap_in().inspect_err(|_| set_aside.discard(toolchain))?;
        set_aside.announce(toolchain);
    }
    remember_intact(toolchain, lock, &store.cache);
    Ok(!is_intact)
}

/// Files in the present payload that sysroot-forge did not write, by their paths in the toolchain.
pub fn foreign_files(toolchain: &Path, replacement: &Manifest) -> Result<Vec<PathBuf>> {
    let payload = toolchain.join(FOLDER);
    if !payload.is_dir() {
        return Ok(payload.is_file().then(|| FOLDER.into()).into_iter().collect());
    }
    let own = Manifest::read(&payload, None).filter(|own| payload.join(own.stamp()).exists());
    let differences = own.as_ref().unwrap_or(replacement).compare(&payload)?;
    let present = differences.into_iter().filter(|difference| difference.change != Change::Missing);
    Ok(present.map(|difference| Path::new(FOLDER).join(difference.path)).collect())
}

/// Lets the next `sync` skip reading the files if none of them has been touched.
pub fn remember_intact(toolchain: &Path, lock: &Lock, cache: &Cache) {
    let payload = toolchain.join(FOLDER);
    if let Some(looks) = fingerprint(&payload, lock) {
        cache.remember(&cache.checked(&payload), &looks);
    }
}

fn fingerprint(payload: &Path, lock: &Lock) -> Option<Vec<u8>> {
    let mut seen = format!("{} {}", lock.payload.digest, assemble::inputs_digest(lock.resolved()).ok()?).into_bytes();
    let mut folders = vec![payload.to_owned()];
    while !folders.is_empty() {
        let listed = parallel::try_map(&folders, parallel::cores(), |folder| look_at(folder)).ok()?;
        folders.clear();
        for (looks, subfolders) in listed {
            seen.extend(looks);
            folders.extend(subfolders);
        }
    }
    Some(Sha256::of(seen).to_string().into_bytes())
}

/// How a folder's entries look, and its subfolders. Any write changes a file's status time, which a
/// program cannot set back.
fn look_at(folder: &Path) -> Result<(Vec<u8>, Vec<PathBuf>)> {
    let (mut looks, mut subfolders) = (Vec::new(), Vec::new());
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let found = entry.metadata()?;
        looks.extend(entry.file_name().as_encoded_bytes());
        looks.extend([found.ino(), found.size(), found.mode().into()].iter().flat_map(|number| number.to_le_bytes()));
        looks.extend([found.ctime(), found.ctime_nsec()].iter().flat_map(|number| number.to_le_bytes()));
        subfolders.extend(found.is_dir().then(|| entry.path()));
    }
    Ok((looks, subfolders))
}
