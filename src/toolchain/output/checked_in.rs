//! The rendered files and the lock: writing them, and noticing when they have been changed.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use crate::base::digest::Sha256;
use crate::base::names::InnerPath;
use crate::base::text;
use crate::toolchain::assemble::{Change, Difference};
use crate::toolchain::lock::{self, Lock};
use crate::toolchain::render::{self, Files};

pub fn write(folder: &Path, files: &Files, lock: &Lock) -> Result<()> {
    fs_err::write(folder.join(lock::FILE_NAME), lock.to_toml()?)?;
    for (path, text) in files {
        fs_err::create_dir_all(folder.join(path.folder()))?;
        fs_err::write(folder.join(path), text)?;
        if render::is_script(text) {
            fs_err::set_permissions(folder.join(path), std::fs::Permissions::from_mode(0o755))?;
        }
    }
    Ok(())
}

/// Whether something is at the file's path, and is not the text that the lock recorded. Line ends do not count.
pub fn is_edited(folder: &Path, path: &InnerPath, recorded: Sha256) -> bool {
    let on_disk = folder.join(path);
    if on_disk.symlink_metadata().is_err() {
        return false;
    }
    if !on_disk.is_file() {
        return true;
    }
    match text::read(&on_disk) {
        Ok(text) => lock::digest_of_file(path, &text) != recorded,
        Err(_) => true,
    }
}

/// The lock's files that are missing, edited, or saved in a way that stops them from working.
pub fn compare(folder: &Path, lock: &Lock) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (path, recorded) in &lock.files {
        if let Some(change) = change_of(folder, path, *recorded) {
            differences.push(Difference { change, path: path.to_string().into() });
        }
    }
    differences
}

fn change_of(folder: &Path, path: &InnerPath, recorded: Sha256) -> Option<Change> {
    let on_disk = folder.join(path);
    let Ok(bytes) = fs_err::read(&on_disk) else { return Some(Change::Missing) };
    if is_edited(folder, path, recorded) {
        return Some(Change::Changed);
    }
    // A shell cannot read Windows line ends, so in a shell's file every byte counts.
    let is_shell = path.folder() == "bin" || path.ends_with(".sh") || **path == *render::CONFIGURE_TENSORFLOW;
    if is_shell && Sha256::of(&bytes) != recorded {
        return Some(Change::Changed);
    }
    let is_executable = on_disk.metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0);
    if bytes.starts_with(b"#!") && !is_executable {
        return Some(Change::NotExecutable);
    }
    None
}
