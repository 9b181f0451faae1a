//! The one way to write a folder: build its contents out of sight, and then publish them by renaming.
//!
//! A `Staging` owns a hidden scratch folder on the destination's disk. `swap_in` replaces the destination as a whole,
//! and `merge_in` adds to what the destination holds. A lock on the scratch folder keeps two runs apart. The scratch
//! folder goes when the `Staging` is dropped or a signal ends the process. After `kill -9`, the next run clears it.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{Access, AtFlags, CWD, RenameFlags, accessat, renameat_with};
use rustix::io::Errno;
use walkdir::{DirEntry, WalkDir};

use super::error::{Hint, refuse};
use super::interrupt::{self, ClearUp};
use super::text::shell_word;
use super::{exclusive, mounts};

/// How the name of every scratch folder ends.
const SCRATCH_ENDING: &str = ".sysroot-forge-staging";
/// Where a tree that was repaired in place keeps the files that were replaced.
pub const ORIGINALS: &str = ".sysroot-forge/originals";

pub struct Staging {
    destination: PathBuf,
    scratch: PathBuf,
    /// The folders that were made to hold the destination, deepest first.
    new_parents: Vec<PathBuf>,
    _lock: File,
    /// Has the scratch folder removed after a signal. `None` if the folder was taken over only to be removed.
    _clear_up: Option<ClearUp>,
}

/// One rename that `merge_in` will do.
struct Move {
    from: PathBuf,
    to: PathBuf,
    replaces_a_file: bool,
}

impl Staging {
    /// Stages a replacement for the whole destination, for `swap_in`.
    pub fn beside(destination: &Path) -> Result<Self> {
        let staging = Self::lock(destination, Self::scratch_for(destination))
            .with_context(|| format!("cannot write beside {}", destination.display()))
            .hint("it is built there and then swapped in, so choose a place that you can write to")?;
        staging.start_empty()
    }

    /// Stages additions to the destination, for `merge_in`. If the destination exists, the scratch folder lies
    /// inside it, because the folder above may be read-only or on another disk.
    pub fn for_merging(destination: &Path) -> Result<Self> {
        let mut scratch = Self::scratch_for(destination);
        if destination.exists() {
            // A run that was killed before the destination existed has left its scratch folder beside the destination.
            // Dropping the `Staging` removes that folder.
            drop(Self::take_over(destination, &scratch));
            scratch = destination.join(SCRATCH_ENDING);
        }
        let staging = Self::lock(destination, scratch)
            .with_context(|| format!("cannot write to {}", destination.display()))
            .hint("choose another --out")?;
        staging.start_empty()
    }

    /// Stages files that the caller will itself rename into an existing folder.
    pub fn inside(folder: &Path) -> Result<Self> {
        let staging = Self::lock(folder, folder.join(SCRATCH_ENDING))
            .with_context(|| format!("cannot write in {}", folder.display()))
            .hint("run this as the folder's owner, or repair a copy with --out")?;
        staging.start_empty()
    }

    /// Creates the scratch folder and locks it, waiting for any other run that has it.
    fn lock(destination: &Path, scratch: PathBuf) -> io::Result<Self> {
        let parents = destination.ancestors().skip(1);
        let new_parents: Vec<_> = parents.take_while(|folder| !folder.exists()).map(Path::to_owned).collect();
        // After a signal, `clear_up_if_interrupted` gets these folders in this order.
        let folders = [destination.to_owned(), scratch.clone()].into_iter().chain(new_parents.clone());
        let clear_up = ClearUp::arrange(folders.map(OsString::from).collect())?;
        let open = || loop {
            fs_err::create_dir_all(&scratch)?;
            match File::open(&scratch) {
                // Another run has just finished and removed the scratch folder.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                opened => return opened,
            }
        };
        let lock = exclusive::acquire(&scratch, &destination.display().to_string(), open)?;
        Ok(Self { destination: destination.to_owned(), scratch, new_parents, _lock: lock, _clear_up: Some(clear_up) })
    }

    /// Takes a scratch folder that its run has left behind. `None` if there is none, or its run is still going.
    fn take_over(destination: &Path, scratch: &Path) -> Option<Self> {
        if !scratch.as_os_str().as_encoded_bytes().ends_with(SCRATCH_ENDING.as_bytes()) {
            return None;
        }
        let lock = File::open(scratch).ok()?;
        lock.try_lock().ok()?;
        Some(Self {
            destination: destination.to_owned(),
            scratch: scratch.to_owned(),
            new_parents: Vec::new(),
            _lock: lock,
            _clear_up: None,
        })
    }

    fn start_empty(self) -> Result<Self> {
        self.clear()
            .context("cannot clear up after an earlier run")
            .hint(format!("remove {}", self.scratch.display()))?;
        fs_err::write(self.scratch.join(".gitignore"), "*\n")?;
        Ok(self)
    }

    /// Removes the scratch folders that killed runs have left in a folder.
    pub fn clear_abandoned_in(folder: &Path) {
        drop(Self::take_over(folder, &folder.join(SCRATCH_ENDING)));
        for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let destination = name.to_str().and_then(|name| name.strip_prefix('.')?.strip_suffix(SCRATCH_ENDING));
            if let Some(destination) = destination {
                drop(Self::take_over(&folder.join(destination), &entry.path()));
            }
        }
    }

    /// The scratch folder that lies beside a destination.
    pub fn scratch_for(destination: &Path) -> PathBuf {
        let mut name = OsString::from(".");
        name.push(destination.file_name().unwrap_or_default());
        name.push(SCRATCH_ENDING);
        destination.with_file_name(name)
    }

    /// Where to build what will be published. This folder does not exist yet.
    pub fn path(&self) -> PathBuf {
        self.scratch.join("new")
    }

    /// A new empty folder for files that are not published. It lasts as long as the staging.
    pub fn work_folder(&self) -> Result<PathBuf> {
        fs_err::create_dir_all(self.work_folders())?;
        Ok(tempfile::tempdir_in(self.work_folders())?.keep())
    }

    /// Moves the staged files into the destination, and keeps what else the destination holds.
    ///
    /// Where a file is there already, `should_replace` gets the old file and the staged file. It may refuse.
    /// Nothing is moved until every file has been checked.
    pub fn merge_in(self, should_replace: impl Fn(&Path, &Path) -> Result<bool>) -> Result<()> {
        let mut moves = self.plan_merge(should_replace)?;
        self.check_moves(&moves)?;
        // New files go first, so that a new library is there before the file that needs it replaces an older file.
        moves.sort_by_key(|planned| planned.replaces_a_file);
        for planned in moves {
            fs_err::rename(planned.from, planned.to).hint("choose another --out")?;
        }
        Ok(())
    }

    fn plan_merge(&self, should_replace: impl Fn(&Path, &Path) -> Result<bool>) -> Result<Vec<Move>> {
        let staged = self.path();
        let mut moves = Vec::new();
        let mut entries = WalkDir::new(&staged).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let is_folder = entry.file_type().is_dir();
            let mut to = self.destination.clone();
            to.extend(entry.path().strip_prefix(&staged)?);
            let Ok(present) = to.symlink_metadata() else {
                if is_folder {
                    // One rename moves the folder with all that it holds.
                    entries.skip_current_dir();
                }
                moves.push(Move { from: entry.into_path(), to, replaces_a_file: false });
                continue;
            };
            let is_on_another_disk = present.dev() != entry.metadata()?.dev();
            if present.is_dir() != is_folder || is_on_another_disk {
                refuse!("{} is in the way", to.display(); "move it, or choose another --out");
            }
            if !is_folder && should_replace(&to, entry.path())? {
                moves.push(Move { from: entry.into_path(), to, replaces_a_file: true });
            }
        }
        Ok(moves)
    }

    /// Refuses what would stop the renames halfway.
    fn check_moves(&self, moves: &[Move]) -> Result<()> {
        let mount_points = mounts::below(&self.destination);
        for Move { to, .. } in moves {
            if let Some(mount) = mount_points.iter().find(|mount| to.starts_with(mount)) {
                refuse!(
                    "{} is a mount point, and files cannot be renamed into it", mount.display();
                    "unmount it, or choose another --out"
                );
            }
            let folder = to.with_file_name("");
            if !may_write_in(&folder) {
                refuse!("you may not write in {}", folder.display(); "make it writable, or choose another --out");
            }
        }
        Ok(())
    }

    /// Replaces the whole destination with the staged folder.
    pub fn swap_in(self) -> Result<()> {
        // Staging can take minutes, so something may have been mounted since the caller's own check.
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

    /// A folder from a container image's lower layer cannot be renamed, only removed. The removal loses nothing,
    /// because the staged folder is complete, with any files that the caller has carried over from the destination.
    /// The rename marks it as complete, so that `clear` finishes the swap, now or in the next run after a kill.
    fn swap_by_removal(&self) -> io::Result<()> {
        fs_err::rename(self.path(), self.committed())?;
        self.clear()
    }

    fn work_folders(&self) -> PathBuf {
        self.scratch.join("intermediate")
    }

    /// Where the old destination lies between the two renames of a swap.
    fn moved_away(&self) -> PathBuf {
        self.scratch.join("old")
    }

    /// Where the staged folder lies while `swap_by_removal` removes the old destination.
    fn committed(&self) -> PathBuf {
        self.scratch.join("committed")
    }

    /// Finishes or undoes a swap that was cut short, and empties the scratch folder.
    fn clear(&self) -> io::Result<()> {
        if self.committed().exists() {
            remove(&self.destination)?;
            fs_err::rename(self.committed(), &self.destination)?;
        } else if self.moved_away().exists() && !self.destination.exists() {
            fs_err::rename(self.moved_away(), &self.destination)?;
        }
        remove(&self.moved_away())?;
        remove(&self.work_folders())?;
        remove(&self.path())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What cannot be removed now is the next run's to clear.
        let _ = self.clear().and_then(|()| remove(&self.scratch));
        // Only empty folders can be removed, so the parents of a published destination stay.
        let _ = self.new_parents.iter().try_for_each(fs_err::remove_dir);
    }
}

/// Every start of the program calls this first. A signal handler may not remove files, so the handler starts the
/// program afresh. In that fresh program, this removes the interrupted command's scratch folder, and does not return.
pub fn clear_up_if_interrupted() {
    interrupt::resume(|arguments| {
        let folders: Vec<_> = arguments.iter().map(PathBuf::from).collect();
        if let [destination, scratch, new_parents @ ..] = folders.as_slice()
            && let Some(mut staging) = Staging::take_over(destination, scratch)
        {
            staging.new_parents = new_parents.to_vec();
            drop(staging);
        }
    });
}

/// Whether a folder holds only work files of this program, and so is no part of the tree that it lies in.
pub fn is_private(folder: &Path) -> bool {
    folder.as_os_str().as_encoded_bytes().ends_with(SCRATCH_ENDING.as_bytes()) || folder.ends_with(ORIGINALS)
}

pub fn may_write_in(folder: &Path) -> bool {
    let answer = accessat(CWD, folder, Access::WRITE_OK, AtFlags::EACCESS);
    !matches!(answer, Err(Errno::ACCESS | Errno::PERM | Errno::ROFS))
}

/// Refuses a folder that is a mount point, or that holds another user's read-only folder, because it cannot be
/// removed. Also refuses a folder with a mount inside it, because removing it would delete the mounted files.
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
    let is_foreign_and_read_only = |entry: &DirEntry| {
        entry.metadata().is_ok_and(|found| found.is_dir() && found.uid() != user)
            && accessat(CWD, entry.path(), Access::WRITE_OK, AtFlags::EACCESS) == Err(Errno::ACCESS)
    };
    let entries = WalkDir::new(folder).follow_root_links(false).into_iter().flatten();
    if let Some(entry) = entries.filter(|entry| entry.file_type().is_dir()).find(is_foreign_and_read_only) {
        refuse!(
            "{} belongs to another user, so you may not replace it", entry.path().display();
            "if it was made with sudo, take it back: sudo chown -R \"$USER\" {}", shell_word(folder.display())
        );
    }
    Ok(())
}

/// Removes a tree, even one with read-only folders.
pub fn remove(path: &Path) -> io::Result<()> {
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
