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
    pub fn new(toolchain: &Path, paths: Vec<PathBuf>) -> Self {
        let mut folders = (1_u32..).map(|number| Path::new(SET_ASIDE).join(number.to_string()));
        let folder = folders.find(|folder| !toolchain.join(folder).exists()).unwrap_or_default();
        Self { from: toolchain.to_owned(), paths, folder }
    }

    /// Copies the files into the numbered folder of a toolchain, which may be the staged replacement.
    pub fn copy_into(self, toolchain: &Path) -> Result<Self> {
        for path in &self.paths {
            let like_the_toolchain = fs_err::metadata(&self.from)?;
            for entry in WalkDir::new(self.from.join(path)).follow_root_links(false) {
                let entry = entry?;
                let mut copy = toolchain.join(&self.folder).join(entry.path().strip_prefix(&self.from)?);
                // Bazel would take the folder for a package.
                if copy.ends_with("BUILD") {
                    copy.set_extension("edited");
                }
                duplicate(entry.path(), &copy)?;
                let made_for_it = copy.ancestors().skip(1).take_while(|folder| *folder != toolchain);
                made_for_it.for_each(|folder| owner::give(folder, &like_the_toolchain));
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

/// Copies one file, link or empty folder. It prefers a hard link, which keeps the owner and the dates.
pub fn duplicate(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        let found = fs_err::symlink_metadata(from)?;
        fs_err::create_dir_all(to.parent().unwrap_or(to))?;
        if found.is_dir() {
            fs_err::create_dir_all(to)?;
            owner::give(to, &found);
            return fs_err::set_permissions(to, Permissions::from_mode(found.permissions().mode() | 0o700));
        }
        match fs_err::hard_link(from, to) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Err(error),
            Err(_) if found.is_symlink() => fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to),
            Err(_) if found.is_file() => fs_err::copy(from, to).map(drop),
            other => return other,
        }?;
        owner::give(to, &found);
        Ok(())
    };
    copy().with_context(|| format!("cannot keep {}", from.display())).hint("move it out of the toolchain's folder")
}
