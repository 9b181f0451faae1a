//! Finds the folders that a lock's `--prefix` flags stand for on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::error::{Hint, refuse};
use crate::base::text;
use crate::toolchain::host::prefix;
use crate::toolchain::render::PrefixPaths;
use crate::toolchain::spec::Spec;

/// For each prefix, takes the folder `given` on the command line, or else the folder that was last used on this
/// machine, or else the folder in the lock.
pub fn find(toolchain: &Path, spec: &Spec, given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let locked = &spec.choices.prefixes;
    if !given.is_empty() && given.len() != locked.len() {
        refuse!(
            "this toolchain was made with {}, and you gave {}", text::count(locked.len(), "--prefix flag"), given.len();
            "give one for each, in the same order, or run `make` again with these"
        );
    }
    let mut folders = Vec::new();
    for (index, paths) in PrefixPaths::all(spec).iter().enumerate() {
        let last_used = toolchain.join(&paths.folder).read_link();
        let folder = match (given.get(index), last_used) {
            (Some(given), _) => given.clone(),
            (None, Ok(last_used)) if last_used.is_dir() => last_used,
            (None, _) => locked[index].clone(),
        };
        prefix::check(&folder)
            .context("this toolchain needs a prefix")
            .hint("point it at this machine's with `sysroot-forge sync DIR --prefix PATH`")?;
        folders.push(folder);
    }
    Ok(folders)
}
