//! A scratch folder beside a destination, in which its replacement is built and then swapped in.
//! Its lock keeps two runs apart, and the next run clears whatever a killed one left.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{Access, AtFlags, CWD, RenameFlags, accessat, renameat_with};
use rustix::io::Errno;
use walkdir::{DirEntry, WalkDir};

use crate::base::error::{Hint, refuse};
use crate::base::text::shell_word;
use crate::base::{exclusive, mounts};

pub struct Staging {
    destination: PathBuf,
    scratch: PathBuf,
    /// The folders that were made to hold the destination, deepest first.
    new_parents: Vec<PathBuf>,
    _lock: File,
}

impl Staging {
    pub fn beside(destination: &Path) -> Result<Self> {
        let scratch = Self::scratch_for(destination);
        let new_parents =
            destination.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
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
        let staging = Self { destination: destination.to_owned(), scratch, new_parents, _lock: lock };
        staging
            .clear()
            .context("cannot clear up after an earlier run")
            .hint(format!("remove {}", staging.scratch.display()))?;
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
        // Something may have been mounted during the downloads.
        check_replaceable(&self.destination)?;
        let new = self.path();
        let swapped = match renameat_with(CWD, &new, CWD, &self.destination, RenameFlags::EXCHANGE) {
            Err(_) if !self.destination.exists() => fs_err::rename(&new, &self.destination),
            // NFS and old kernels cannot exchange. `clear` undoes a half-done pair of renames.
            Err(Errno::INVAL | Errno::NOSYS | Errno::OPNOTSUPP) => fs_err::rename(&self.destination, self.moved_away())
                .and_then(|()| fs_err::rename(&new, &self.destination)),
            Err(Errno::XDEV) => self.swap_by_removal(),
            other => other.map_err(io::Error::from),
        };
        swapped
            .with_context(|| format!("cannot replace {}", self.destination.display()))
            .hint("check that you may write to it and to the folder that holds it")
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
        let _ = self.clear().and_then(|()| remove(&self.scratch));
        // This removes only empty ones, so none after a swap.
        let _ = self.new_parents.iter().try_for_each(fs_err::remove_dir);
    }
}

/// Refuses a folder that cannot be swapped out and removed, or only at the cost of what is not its own.
pub fn check_replaceable(folder: &Path) -> Result<()> {
    match mounts::find_within(folder) {
        Some(mount) if mount == folder => refuse!(
            "{} is a mount point, so it cannot be replaced as a whole", folder.display();
            "mount the folder above it instead, or use a folder inside it"
        ),
        Some(mount) => refuse!(
            "{} is replaced as a whole, and {} is mounted inside it", folder.display(), mount.display();
            "unmount it, or mount it outside the toolchain's folder"
        ),
        None => {}
    }
    let user = rustix::process::geteuid().as_raw();
    let is_anothers = |entry: &DirEntry| {
        entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() != user)
            && accessat(CWD, entry.path(), Access::WRITE_OK, AtFlags::EACCESS) == Err(Errno::ACCESS)
    };
    let entries = WalkDir::new(folder).follow_root_links(false).into_iter().flatten();
    if let Some(entry) = entries.filter(|entry| entry.file_type().is_dir()).find(is_anothers) {
        refuse!(
            "{} belongs to another user, so you may not replace it", entry.path().display();
            "if it was made with sudo, take it back: sudo chown -R \"$USER\" {}", shell_word(folder.display())
        );
    }
    Ok(())
}

/// Removes a tree, even one with read-only folders.
fn remove(path: &Path) -> io::Result<()> {
    if let Some(mount) = mounts::find_within(path) {
        return Err(io::Error::other(format!("{} is a mount point; unmount it", mount.display())));
    }
    match fs_err::remove_dir_all(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotADirectory => fs_err::remove_file(path),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            for folder in WalkDir::new(path).into_iter().flatten().filter(|entry| entry.file_type().is_dir()) {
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
