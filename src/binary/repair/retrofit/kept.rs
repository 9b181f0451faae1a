//! Keeps what a retrofit has compiled or unpacked in the cache, so that later runs need not make it again.
//!
//! An entry is the SHA-256 of a tar archive, and then that archive, which holds the files of one folder.

use std::fs::Permissions;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use anyhow::Result;

use crate::base::digest::Sha256;
use crate::fetch::store::Cache;

/// Fills an empty folder from the cache, or else by calling `make`. `inputs` is the digest of all that decides the files.
pub fn fill(folder: &Path, inputs: Sha256, cache: &Cache, make: impl FnOnce() -> Result<()>) -> Result<()> {
    // No pin vouches for these bytes, so the users of a shared cache do not take each other's entries.
    let user = rustix::process::geteuid().as_raw();
    let entry = cache.supply(Sha256::of(format!("{inputs} {user}")));
    if let Some(archive) = read_intact(&entry, user) {
        return Ok(tar::Archive::new(archive.as_slice()).unpack(folder)?);
    }
    make()?;
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_dir_all("", folder)?;
    let archive = builder.into_inner()?;
    cache.remember(&entry, &[&Sha256::of(&archive).bytes()[..], &archive].concat());
    // A shared cache opens its entries to the group. If this fails, the entry is only never used.
    let _ = std::fs::set_permissions(&entry, Permissions::from_mode(0o644));
    Ok(())
}

/// The archive in an entry, if the entry is undamaged, and only the user and the superuser may write it.
fn read_intact(entry: &Path, user: u32) -> Option<Vec<u8>> {
    const WRITABLE_BY_OTHERS: u32 = 0o022;
    let mut file = std::fs::File::open(entry).ok()?;
    let metadata = file.metadata().ok()?;
    if (metadata.uid() != user && metadata.uid() != 0) || metadata.mode() & WRITABLE_BY_OTHERS != 0 {
        return None;
    }
    let mut digest = [0; 32];
    let mut archive = Vec::new();
    file.read_exact(&mut digest).ok()?;
    file.read_to_end(&mut archive).ok()?;
    (Sha256::of(&archive).bytes() == digest).then_some(archive)
}
