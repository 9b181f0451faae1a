//! The toolchain that `--target` stands for. It is what `make TARGET` writes with no other flag, and the cache keeps it.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result};

use super::OpenedToolchain;
use crate::base::digest::Sha256;
use crate::base::names::Arch;
use crate::base::{modes, ui};
use crate::catalog::{Catalog, TargetEntry};
use crate::fetch::store::Store;
use crate::toolchain::choices::Choices;
use crate::toolchain::lock::Lock;
use crate::toolchain::output::local::LocalFiles;
use crate::toolchain::output::{checked_in, owner, payload, script_dates};
use crate::toolchain::plan::{self, Surroundings};
use crate::toolchain::spec::{Payload, Resolved};
use crate::toolchain::{assemble, render, resolve};

impl OpenedToolchain {
    /// The target's default toolchain, which is made on first use and mended if files of it have gone.
    /// `cache clean` leaves the toolchain alone while the returned value lives.
    pub fn cached(catalog: &Catalog, target: &TargetEntry, arch: Arch, store: &Store) -> Result<Self> {
        let resolved = Self::resolve_default(catalog, target, arch, store)?;
        let folder = store.cache.toolchain(identity(&resolved)?);
        let in_use = modes::with_standard(|| provide(&resolved, &folder, store))
            .with_context(|| format!("cannot get a toolchain for {}", target.name))?;
        Ok(Self { _in_use: Some(in_use), ..Self::open(&folder)? })
    }

    /// What the target's default toolchain is made of.
    pub fn resolve_default(catalog: &Catalog, target: &TargetEntry, arch: Arch, store: &Store) -> Result<Resolved> {
        let choices = Choices { arch: (arch != Arch::default()).then_some(arch), ..Choices::default() };
        let plan = plan::plan(catalog, target, &choices, &Surroundings::plain()?)?;
        resolve::resolve(plan, target, store)
    }
}

/// A digest of all that decides the toolchain's files, so that releases which differ in one script share no folder.
fn identity(resolved: &Resolved) -> Result<Sha256> {
    // The payload's digest is not known before the payload is made. The digest of its inputs stands for it.
    let payload = Payload { resolved: resolved.clone(), digest: assemble::inputs_digest(resolved)? };
    let files = render::files(&payload)?;
    Ok(Sha256::of(Lock::new(payload, &files)?.to_toml()?))
}

/// Sees to it that `folder` holds the whole toolchain. Returns the file whose lock marks the toolchain as in use.
fn provide(resolved: &Resolved, folder: &Path, store: &Store) -> Result<File> {
    let in_use = store.cache.provide_folder(folder, is_whole, |staged| make(resolved, staged, folder, store))?;
    let lock = Lock::read(folder)?;
    if in_use.is_new {
        payload::remember_intact(folder, &lock, &store.cache);
    }
    // Clusters purge old files from their scratch disks, where caches often lie.
    payload::restore(folder, &lock, store)?;
    Ok(in_use.lock)
}

/// Whether none of the toolchain's rendered files is missing or changed.
fn is_whole(folder: &Path) -> bool {
    Lock::read(folder).is_ok_and(|lock| checked_in::compare(folder, &lock).is_empty())
}

/// Makes the toolchain in `new`, which is then renamed to `folder`.
fn make(resolved: &Resolved, new: &Path, folder: &Path, store: &Store) -> Result<()> {
    ui::status(format_args!("Making a toolchain in the cache, once: {}", resolved.spec.summary()));
    fs_err::create_dir(new)?;
    let manifest = assemble::assemble(resolved, None, store, &new.join(payload::FOLDER))?;
    let payload = Payload { resolved: resolved.clone(), digest: manifest.digest() };
    let files = render::files(&payload)?;
    let lock = Lock::new(payload, &files)?;
    checked_in::write(new, &files, &lock)?;
    script_dates::apply(new, &lock, &[]);
    LocalFiles::new(&lock, folder, new, None, &[])?.write(new)?;
    owner::give_tree(new, store.cache.root())?;
    Ok(())
}
