//! A scratch folder beside a destination, in which its replacement is built and then swapped in.
//! Its lock keeps two runs apart, and the next run clears whatever a killed one left.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::base::error::Hint;
use crate::base::exclusive;

pub struct Staging {
    destination: PathBuf,
    scratch: PathBuf,
    _lock: File,
}

impl Staging {
    pub fn beside(destination: &Path) -> Result<Self> {
        let scratch = Self::scratch_for(destination);
        let open = || loop {
            fs_err::create_dir_all(&scratch)?;
            match File::open(&scratch) {
                // Another run has just finished and removed it.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                opened => return opened,
            }
        };
        let lock = exclusive::acquire(&scratch, &destination.display().to_string(), open)
            .with_context(|| format!("cannot write beside {}", destination.display()))
            .hint("it is built there and then swapped in, so choose a place that you can write to")?;
        let staging = Self { destination: destination.to_owned(), scratch, _lock: lock };
        staging.clear()?;
        fs_err::write(staging.scratch.join(".gitignore"), "*\n")?;
        Ok(staging)
    }

    pub fn scratch_for(destination: &Path) -> PathBuf {
        let mut name = OsString::from(".");
        name.push(destination.file_name().unwrap_or_default());
        name.push(".sysroot-forge-staging");
        destination.with_file_name(name)
    }

    /// Where to build the replacement. It does not exist yet.
    pub fn path(&self) -> PathBuf {
        self.scratch.join("new")
    }

    pub fn swap_in(self) -> Result<()> {
        let new = self.path();
        let swapped = match renameat_with(CWD, &new, CWD, &self.destination, RenameFlags::EXCHANGE) {
            Err(_) if !self.destination.exists() => fs_err::rename(&new, &self.destination),
            // NFS and old kernels cannot exchange. `clear` undoes a half-done pair of renames.
            Err(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP) => fs_err::rename(&self.destination, self.moved_away())
                .and_then(|()| fs_err::rename(&new, &self.destination)),
            Err(Errno::XDEV) if !is_mount_point(&self.destination) => self.swap_by_removal(),
            other => other.map_err(io::Error::from),
        };
        swapped
            .with_context(|| format!("cannot replace {}", self.destination.display()))
            .hint("if it is a mount point, use a folder inside it")
    }

    /// A folder from a container image's lower layer cannot be renamed, only removed. Its
    /// replacement is complete and holds the user's files, and `clear` finishes the swap after a kill.
    fn swap_by_removal(&self) -> io::Result<()> {
        fs_err::rename(self.path(), self.committed())?;
        self.clear()
    }

    fn moved_away(&self) -> PathBuf {
        self.scratch.join("old")
    }

    fn committed(&self) -> PathBuf {
        self.scratch.join("committed")
    }

    fn clear(&self) -> io::Result<()> {
        if self.committed().exists() {
            remove(&self.destination)?;
            fs_err::rename(self.committed(), &self.destination)?;
        } else if self.moved_away().exists() && !self.destination.exists() {
            fs_err::rename(self.moved_away(), &self.destination)?;
        }
        remove(&self.moved_away())?;
        remove(&self.path())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What cannot be removed now is the next run's to clear.
        let _ = self.clear().and_then(|()| fs_err::remove_dir_all(&self.scratch));
    }
}

pub fn is_mount_point(folder: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let device = |path: &Path| path.metadata().ok().map(|found| found.dev());
    device(folder).is_some() && device(folder) != device(&folder.join(".."))
}

/// Removes a tree, even one with read-only folders.
fn remove(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    match fs_err::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => fs_err::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            for folder in walkdir::WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
                fs_err::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o755))?;
            }
            fs_err::remove_dir_all(path)
        }
        other => other,
    }
}

/// Keeps `make` and `sync` from changing one toolchain at the same time.
pub fn lock_folder(folder: &Path) -> Result<File> {
    let open = || Ok(fs_err::File::open(folder)?.into_file());
    Ok(exclusive::acquire(folder, &folder.display().to_string(), open)?)
}
