//! The result is built out of sight, on the disk of `--out`, and comes into place by renaming.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::inputs::Inputs;
use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::toolchain::output::real_path;

pub struct Staging(TempDir);

impl Staging {
    pub fn beside(out: &Path) -> Result<Self> {
        let real = real_path(out)?;
        let existing = real.ancestors().find(|folder| folder.exists()).unwrap_or(&real);
        let folder = tempfile::Builder::new().prefix(".sysroot-forge-repair-").tempdir_in(existing);
        let staging =
            Self(folder.with_context(|| format!("cannot write to {}", out.display())).hint("choose another --out")?);
        fs_err::create_dir(staging.result())?;
        Ok(staging)
    }

    /// What becomes `--out`.
    pub fn result(&self) -> PathBuf {
        self.0.path().join("result")
    }

    /// A new folder, which lasts as long as the staging.
    pub fn scratch(&self) -> Result<PathBuf> {
        Ok(tempfile::tempdir_in(self.0.path())?.keep())
    }

    pub fn publish(&self, out: &Path, inputs: &Inputs) -> Result<()> {
        let (out, mut moves) = (real_path(out)?, Vec::new());
        let mut entries = WalkDir::new(self.result()).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next().transpose()? {
            let to: PathBuf = out.join(entry.path().strip_prefix(self.result())?).components().collect();
            let (is_folder, there) = (entry.file_type().is_dir(), to.symlink_metadata().ok());
            match &there {
                None if is_folder => entries.skip_current_dir(),
                None => {}
                Some(there) if there.is_dir() != is_folder || there.dev() != entry.metadata()?.dev() => {
                    refuse!("{} is in the way", to.display(); "move it, or choose another --out")
                }
                Some(_) if is_folder => continue,
                Some(_) if !inputs.read.contains(&to) => {}
                Some(_) if Sha256::of_file(&to)? == Sha256::of_file(entry.path())? => continue,
                Some(_) => refuse!("the result would replace the input {}", to.display(); "choose another --out"),
            }
            moves.push((there.is_some(), entry.into_path(), to));
        }
        // A new library is there before the file that needs it replaces an older one.
        moves.sort_by_key(|(replaces, ..)| *replaces);
        fs_err::create_dir_all(out.parent().unwrap_or(&out))?;
        moves.into_iter().try_for_each(|(_, from, to)| fs_err::rename(from, to)).hint("choose another --out")
    }
}
