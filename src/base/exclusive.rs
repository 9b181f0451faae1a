//! Locks between processes, held on a scratch file or folder that its holder removes or renames.
//! They leave nothing behind, and the kernel releases them if the holder is killed.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::ui;

/// Opens `path` with `open` and locks it, waiting for any other holder. `what` names, for the waiting message, the
/// thing that the holder is writing.
pub fn acquire(path: &Path, what: &str, open: impl Fn() -> io::Result<File>) -> io::Result<File> {
    loop {
        let file = open()?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                ui::status(format_args!("Waiting for another sysroot-forge that is writing {what}"));
                file.lock()?;
            }
            Err(TryLockError::Error(error)) => return Err(error),
        }
        // The previous holder may have renamed or removed the file during the wait. The lock then guards nothing.
        if is_still_at(&file, path)? {
            return Ok(file);
        }
    }
}

/// Marks a file or folder as in use. Any number of processes may do so, and none can lock it meanwhile.
pub fn share(path: &Path) -> io::Result<File> {
    loop {
        let file = fs_err::File::open(path)?.into_file();
        file.lock_shared()?;
        if is_still_at(&file, path)? {
            return Ok(file);
        }
    }
}

fn is_still_at(file: &File, path: &Path) -> io::Result<bool> {
    let held = file.metadata()?;
    Ok(path.metadata().is_ok_and(|now| (now.dev(), now.ino()) == (held.dev(), held.ino())))
}

/// Locks a scratch file, creating it if needed and keeping what it holds.
pub fn acquire_file(path: &Path, what: &str) -> io::Result<File> {
    acquire(path, what, || {
        let file = fs_err::OpenOptions::new().read(true).write(true).create(true).truncate(false).open(path)?;
        Ok(file.into_file())
    })
}

/// Writes a file beside `path` and renames it into place, so `path` is never partly written.
pub fn write_whole(path: &Path, write: impl FnOnce(&File) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let partial = path.with_added_extension("sysroot-forge-part");
    fs_err::create_dir_all(path.parent().unwrap_or(path))?;
    let file = acquire_file(&partial, &path.display().to_string())?;
    file.set_len(0)?;
    let written = write(&file).and_then(|()| Ok(fs_err::rename(&partial, path)?));
    written.inspect_err(|_| drop(fs_err::remove_file(&partial)))
}
