//! From a lock to its payload: keep what the recipe names, repair it, and add the runtime.

mod links;
mod manifest;
mod recipe;
mod repair;
mod runtime;
mod snapshot;
mod tree;

use std::path::Path;

use anyhow::{Context, Result};

pub use manifest::{Change, Difference, Entry, Manifest, STAMP_PREFIX};
pub use recipe::{NEWEST_RECIPE, nvcc_profile};

use crate::archive::{self, Content};
use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::names::InnerPath;
use crate::base::{parallel, text, ui};
use crate::elf::trim::trimmed;
use crate::lock::{Archive, Lock};
use crate::store::Store;
use links::Unpacked;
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
    let mut jobs: Vec<_> = lock.archives.iter().zip(&files).enumerate().collect();
    jobs.sort_by_key(|(_, (archive, _))| std::cmp::Reverse(archive.size));
    let mut unpacked = parallel::try_map(&jobs, parallel::cores(), |(rank, (archive, file))| {
        unpack(*rank, archive, file, &recipe, &tree)
            .with_context(|| format!("cannot unpack {}", archive.name))
            .hint("the archive matches its pin, so the fault lies with whoever packed it: use another build of it")
    })?;
    unpacked.sort_by_key(|archive| archive.rank);
    tree.settle_conflicts()?;
    repair::linker_scripts(&mut tree)?;
    links::recreate(&unpacked, &mut tree)?;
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

fn unpack(rank: usize, archive: &Archive, file: &Path, recipe: &Recipe, tree: &Tree) -> Result<Unpacked> {
    let rules = recipe.rules_for(archive)?;
    let root = archive.root.as_ref().map(|root| format!("{root}/")).unwrap_or_default();
    let below_root = |path: &InnerPath| path.strip_prefix(&root).and_then(|path| path.parse::<InnerPath>().ok());
    let mut unpacked = Unpacked::new(rank, archive.role);
    archive::read(file, &archive.name, &mut |path, content| {
        let Some(path) = below_root(&path) else { return Ok(()) };
        let place = rules.place(&path);
        match (content, place) {
            (Content::File { data, executable }, Some((to, trim))) => {
                if trim {
                    tree.add(rank, &to, &mut trimmed(data)?, executable)?;
                } else {
                    tree.add(rank, &to, data, executable)?;
                }
                unpacked.file(path, to);
            }
            (Content::Symlink(target), place) => unpacked.symlink(path, target, place.map(|(to, _)| to)),
            (Content::HardLink(target), Some((to, _))) => {
                unpacked.hard_link(path, below_root(&target).unwrap_or(target), to)
            }
            (_, None) => {}
        }
        Ok(())
    })?;
    Ok(unpacked)
}
