//! Keeps what the user put into a toolchain's folder when that folder is replaced.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::set_aside::duplicate;
use super::{checked_in, local, payload};
use crate::base::names::InnerPath;
use crate::base::staging::Staging;
use crate::toolchain::lock::{self, Lock};

/// Rendered files that were edited by hand, and the user's own files that lie where a `wanted` file must go.
pub fn in_the_way<'a>(folder: &Path, previous: &Lock, wanted: impl IntoIterator<Item = &'a InnerPath>) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for (path, recorded_digest) in &previous.files {
        if checked_in::is_edited(folder, path, *recorded_digest) {
            paths.push(path.to_string().into());
        }
    }
    for path in wanted {
        let was_rendered = previous.files.contains_key(path) || &**path == lock::FILE_NAME;
        if !was_rendered && folder.join(path).symlink_metadata().is_ok() {
            paths.push(path.to_string().into());
        }
    }
    paths
}

/// Gives the folder `new` everything in the folder `old` that sysroot-forge did not write and is not about to write.
pub fn carry_over(old: &Path, previous: &Lock, next: &Lock, new: &Path) -> Result<()> {
    let mut ours: BTreeSet<PathBuf> =
        previous.files.keys().chain(next.files.keys()).map(|path| old.join(path)).collect();
    ours.extend(local::written(old).iter().map(|path| old.join(path)));
    let payload = old.join(payload::FOLDER);
    ours.extend([Staging::scratch_for(&payload), payload]);
    let holds_ours = |folder: &Path| ours.iter().any(|path| path.starts_with(folder));
    for entry in WalkDir::new(old).min_depth(1).into_iter().filter_entry(|entry| !ours.contains(entry.path())) {
        let entry = entry?;
        if !(entry.file_type().is_dir() && holds_ours(entry.path())) {
            duplicate(entry.path(), &new.join(entry.path().strip_prefix(old)?))?;
        }
    }
    Ok(())
}
