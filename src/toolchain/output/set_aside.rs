//! Keeps copies of the user's files that a command has to replace.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::owner;
use crate::base::error::Hint;
use crate::base::{text, ui};

const SET_ASIDE: &str = "set-aside";

/// Files that are about to be replaced, and the numbered folder in which copies are kept.
pub struct SetAside {
    from: PathBuf,
    paths: Vec<PathBuf>,
    folder: PathBuf,
}

impl SetAside {
    /// `paths` are relative to the toolchain. The copies will go to the first `set-aside/N` that does not exist yet.
    pub fn new(toolchain: &Path, paths: Vec<PathBuf>) -> Self {
        let mut folders = (1_u32..).map(|number| Path::new(SET_ASIDE).join(number.to_string()));
        let folder = folders.find(|folder| !toolchain.join(folder).exists()).unwrap_or_default();
        Self { from: toolchain.to_owned(), paths, folder }
    }

    /// Copies the files into the numbered folder of a toolchain, which may be the staged replacement.
    pub fn copy_into(self, toolchain: &Path) -> Result<Self> {
        for path in &self.paths {
            let toolchain_ownership = fs_err::metadata(&self.from)?;
            for entry in WalkDir::new(self.from.join(path)).follow_root_links(false) {
                let entry = entry?;
                let mut copy = toolchain.join(&self.folder).join(entry.path().strip_prefix(&self.from)?);
                // Bazel would take the folder for a package.
                if copy.ends_with("BUILD") {
                    copy.set_extension("edited");
                }
                duplicate(entry.path(), &copy)?;
                // Under sudo the new folders would belong to root, and the toolchain's owner could not remove them.
                let folders_of_copy = copy.ancestors().skip(1).take_while(|folder| *folder != toolchain);
                for folder in folders_of_copy {
                    owner::give(folder, &toolchain_ownership);
                }
            }
        }
        Ok(self)
    }

    /// Removes the copies again, for when nothing was replaced after all.
    pub fn discard(&self, toolchain: &Path) {
        if !self.paths.is_empty() {
            let _ = fs_err::remove_dir_all(toolchain.join(&self.folder));
            let _ = fs_err::remove_dir(toolchain.join(SET_ASIDE));
        }
    }

    pub fn announce(&self, toolchain: &Path) {
        if let Some(first) = self.paths.first() {
            let (count, kept) = (text::count(self.paths.len(), "changed or added file"), toolchain.join(&self.folder));
            ui::warn(format_args!(
                "moved {count}, such as {}, to {}",
                ui::one_line(&first.to_string_lossy()),
                kept.display()
            ));
        }
    }
}

/// Copies one file, link or empty folder. A hard link is preferred, because it keeps the owner and the dates.
/// A link is as safe as a copy here, because the original is later replaced or removed, and never written to.
pub fn duplicate(from: &Path, to: &Path) -> Result<()> {
    link_or_copy(from, to)
        .with_context(|| format!("cannot keep {}", from.display()))
        .hint("move it out of the toolchain's folder")
}

fn link_or_copy(from: &Path, to: &Path) -> std::io::Result<()> {
    let original = fs_err::symlink_metadata(from)?;
    fs_err::create_dir_all(to.parent().unwrap_or(to))?;
    if original.is_dir() {
        fs_err::create_dir_all(to)?;
        owner::give(to, &original);
        // The folder's own entries have yet to be copied into it, so its owner must be able to write.
        return fs_err::set_permissions(to, Permissions::from_mode(original.permissions().mode() | 0o700));
    }
    let Err(failure) = fs_err::hard_link(from, to) else { return Ok(()) };
    if failure.kind() == std::io::ErrorKind::AlreadyExists {
        return Err(failure);
    }
    if original.is_symlink() {
        fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to)?;
    } else if original.is_file() {
        fs_err::copy(from, to)?;
    } else {
        return Err(failure);
    }
    owner::give(to, &original);
    Ok(())
}
