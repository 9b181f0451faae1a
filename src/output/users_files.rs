//! Keeps what the user put into a toolchain's folder when that folder is replaced.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::staging::Staging;
use super::{checked_in, local, payload};
use crate::base::error::Hint;
use crate::base::names::InnerPath;
use crate::base::{text, ui};
use crate::lock::{self, Lock};
use crate::render::Files;

const SET_ASIDE: &str = "set-aside";

/// Rendered files that were edited by hand, and the user's own files where a rendered one must go.
pub fn in_the_way<'a>(folder: &Path, previous: &Lock, wanted: impl IntoIterator<Item = &'a InnerPath>) -> Vec<PathBuf> {
    let edited = previous.files.iter().filter(|(path, recorded)| checked_in::is_edited(folder, path, **recorded));
    let is_new = |path: &&InnerPath| !previous.files.contains_key(*path) && ***path != *lock::FILE_NAME;
    let taken = wanted.into_iter().filter(is_new).filter(|path| folder.join(path).symlink_metadata().is_ok());
    edited.map(|(path, _)| path.to_string().into()).chain(taken.map(|path| path.to_string().into())).collect()
}

/// Gives `new` everything in `old` that sysroot-forge did not write and is not about to.
pub fn carry_over(old: &Path, previous: &Lock, files: &Files, new: &Path) -> Result<()> {
    let mut ours: BTreeSet<PathBuf> = previous.files.keys().chain(files.keys()).map(|path| old.join(path)).collect();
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

    pub fn copy_into(self, toolchain: &Path) -> Result<Self> {
        for path in &self.paths {
            for entry in WalkDir::new(self.from.join(path)).follow_root_links(false) {
                let entry = entry?;
                let mut copy = toolchain.join(&self.folder).join(entry.path().strip_prefix(&self.from)?);
                // Bazel would take the folder for a package.
                if copy.ends_with("BUILD") {
                    copy.set_extension("edited");
                }
                duplicate(entry.path(), &copy)?;
            }
        }
        Ok(self)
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

/// A hard link keeps the owner and dates, and leaves the original in place until the swap.
fn duplicate(from: &Path, to: &Path) -> Result<()> {
    let copy = || {
        let found = fs_err::symlink_metadata(from)?;
        fs_err::create_dir_all(to.parent().unwrap_or(to))?;
        if found.is_dir() {
            use std::os::unix::fs::PermissionsExt;
            fs_err::create_dir_all(to)?;
            return fs_err::set_permissions(to, std::fs::Permissions::from_mode(found.permissions().mode() | 0o700));
        }
        match fs_err::hard_link(from, to) {
            Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => Err(error),
            Err(_) if found.is_symlink() => fs_err::os::unix::fs::symlink(fs_err::read_link(from)?, to),
            Err(_) if found.is_file() => fs_err::copy(from, to).map(drop),
            other => other,
        }
    };
    copy().with_context(|| format!("cannot keep {}", from.display())).hint("move it out of the toolchain's folder")
}
