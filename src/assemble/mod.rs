//! From a lock to its payload: keep what the recipe names, repair it, and add the runtime.

mod links;
mod manifest;
mod namespace;
mod recipe;
mod repair;
mod runtime;
mod snapshot;
mod tree;
mod unpack;

use std::path::Path;

use anyhow::Result;

pub use manifest::{Change, Difference, Entry, Manifest, STAMP_PREFIX};
pub use recipe::{NEWEST_RECIPE, nvcc_profile};

use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::base::{text, ui};
use crate::lock::Lock;
use crate::store::Store;
use recipe::Recipe;
use tree::Tree;

/// Creates `folder` with the lock's payload. If the lock has a digest, the result has it too.
pub fn assemble(lock: &Lock, store: &Store, folder: &Path) -> Result<Manifest> {
    let recipe = Recipe::for_lock(lock)?;
    let snapshot = store.cache.payload(inputs_digest(lock)?);
    if let Some(manifest) = snapshot::restore(&snapshot, lock.payload_sha256, folder)? {
        return Ok(manifest);
    }

    let files = store.archives(&lock.archives)?;
    ui::status(format_args!("Unpacking {}", text::count(files.len(), "archive")));
    let mut tree = Tree::create(folder)?;
    let unpacked = unpack::all(&lock.archives, &files, &recipe, &mut tree)?;
    repair::linker_scripts(&mut tree)?;
    unpack::recreate_links(&unpacked, &mut tree)?;
    repair::check_glibc(&tree, &lock.target)?;
    runtime::add(&mut tree, lock, &recipe)?;
    let manifest = tree.finish()?;

    if let Some(expected) = lock.payload_sha256.filter(|expected| *expected != manifest.digest()) {
        refuse!(
            "the lock's archives give a payload with digest {}, but the lock expects {expected}", manifest.digest();
            "the lock was edited or merged by hand: restore it from version control, or run `make` again"
        );
    }
    // Without a snapshot the next run is only slower.
    let _ = snapshot::save(&store.cache, &snapshot, &manifest, folder);
    Ok(manifest)
}

/// Refuses a lock from a release that has newer recipes.
pub fn check_recipe(lock: &Lock) -> Result<()> {
    recipe::text(lock.recipe).map(drop)
}

/// Locks with the same value have the same payload.
pub fn inputs_digest(lock: &Lock) -> Result<Sha256> {
    let archives: Vec<_> =
        lock.archives.iter().map(|archive| (&archive.name, archive.role, archive.sha256, &archive.root)).collect();
    Ok(Sha256::of(serde_json::to_vec(&(recipe::text(lock.recipe)?, &lock.target, &lock.compiler, archives))?))
}
