//! From resolved archives to their payload.
//!
//! The `recipe` says which files to keep and which `steps` to take. The steps write through a `tree`, which ends as a
//! `manifest`, and the manifest's digest goes into the lock. A `snapshot` in the cache spares the next run all of that.
//! `minimal_install` uses the same parts to assemble the shell and utilities that `run` adds.

mod manifest;
pub mod minimal_install;
mod recipe;
mod snapshot;
mod steps;
mod tree;

use std::path::Path;

use anyhow::Result;

pub use manifest::{Change, Difference, Entry, Manifest, STAMP_PREFIX};
pub use recipe::{NEWEST_RECIPE, check_recipe, nvcc_profile};

use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::base::{text, ui};
use crate::fetch::store::Store;
use crate::toolchain::spec::Resolved;
use recipe::Recipe;
use tree::Tree;

/// Creates `folder` with the payload. If a lock gives an `expected` digest, a payload with any other digest is
/// refused.
pub fn assemble(resolved: &Resolved, expected: Option<Sha256>, store: &Store, folder: &Path) -> Result<Manifest> {
    let snapshot = store.cache.payload(inputs_digest(resolved)?);
    snapshot::note_use(&snapshot);
    if let Some(manifest) = snapshot::restore(&snapshot, expected, folder)? {
        ui::detail("the payload was assembled before, and is copied from the cache");
        return Ok(manifest);
    }
    let manifest = unpack(resolved, expected, store, folder)?;
    // Without a snapshot the next run is only slower.
    let _ = ui::timed("caching the payload", || snapshot::save(&store.cache, &snapshot, &manifest, folder));
    Ok(manifest)
}

/// Like `assemble`, but always from the archives, and with no snapshot left in the cache.
pub fn unpack(resolved: &Resolved, expected: Option<Sha256>, store: &Store, folder: &Path) -> Result<Manifest> {
    let recipe = Recipe::filled_in(resolved)?;
    let files = ui::timed("fetching", || store.archives(&resolved.archives))?;
    ui::status(format_args!("Unpacking {}", text::count(files.len(), "archive")));
    let mut tree = Tree::create(folder)?;
    steps::run(resolved, &recipe, &files, &mut tree)?;
    let manifest = tree.finish()?;

    if let Some(expected) = expected.filter(|expected| *expected != manifest.digest()) {
        refuse!(
            "the lock's archives give a payload with digest {}, but the lock expects {expected}", manifest.digest();
            "the lock was edited or merged by hand: restore it from version control, or run `make` again"
        );
    }
    Ok(manifest)
}

/// A digest of everything that decides the payload's bytes. It names the payload's snapshot in the cache.
pub fn inputs_digest(resolved: &Resolved) -> Result<Sha256> {
    let Resolved { spec, recipe, archives } = resolved;
    // Where an archive comes from does not change the payload, so its origin is left out.
    let archives: Vec<_> =
        archives.iter().map(|archive| (&archive.name, &archive.role, archive.sha256, &archive.root)).collect();
    let inputs = serde_json::to_vec(&(recipe::text(*recipe)?, &spec.target, &spec.compiler, archives))?;
    Ok(Sha256::of(inputs))
}
