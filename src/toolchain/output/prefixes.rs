//! Finds the folders that a lock's `--prefix` flags stand for on this machine.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::error::{Hint, refuse};
use crate::base::text;
use crate::toolchain::host::prefix;
use crate::toolchain::render::PrefixPaths;
use crate::toolchain::spec::Spec;

/// Each folder is the one given, the one last used here, or the lock's own.
pub fn find(toolchain: &Path, spec: &Spec, given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let locked = &spec.choices.prefixes;
    if !given.is_empty() && given.len() != locked.len() {
        refuse!(
            "this toolchain was made with {}, and you gave {}", text::count(locked.len(), "--prefix flag"), given.len();
            "give one for each, in the same order, or run `make` again with these"
        );
    }
    let choose = |(index, paths): (usize, &PrefixPaths)| {
        let last_used = toolchain.join(&paths.folder).read_link().ok().filter(|folder| folder.is_dir());
        let folder = given.get(index).cloned().or(last_used).unwrap_or_else(|| locked[index].clone());
        prefix::check(&folder)
            .context("this toolchain needs a prefix")
            .hint("point it at this machine's with `sysroot-forge sync DIR --prefix PATH`")?;
        Ok(folder)
    };
    PrefixPaths::all(spec).iter().enumerate().map(choose).collect()
}
