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

/// Whether the file's text is no longer what the lock recorded. Line ends do not count.
pub fn is_edited(folder: &Path, path: &InnerPath, recorded: Sha256) -> bool {
    let on_disk = folder.join(path);
    on_disk.symlink_metadata().is_ok()
        && !(on_disk.is_file() && text::read(&on_disk).is_ok_and(|text| lock::digest_of_file(path, &text) == recorded))
}

/// The lock's files that are missing, edited, or saved in a way that stops them from working.
pub fn compare(folder: &Path, lock: &Lock) -> Vec<Difference> {
    let change = |path: &InnerPath, recorded| match fs_err::read(folder.join(path)) {
        Err(_) => Some(Change::Missing),
        Ok(_) if is_edited(folder, path, recorded) => Some(Change::Changed),
        Ok(bytes) => {
            let is_shell = path.folder() == "bin" || path.ends_with(".sh") || **path == *render::CONFIGURE_TENSORFLOW;
            let is_runnable =
                || folder.join(path).metadata().is_ok_and(|found| found.permissions().mode() & 0o100 != 0);
            if is_shell && Sha256::of(&bytes) != recorded {
                return Some(Change::Changed);
            }
            (bytes.starts_with(b"#!") && !is_runnable()).then_some(Change::NotExecutable)
        }
    };
    let differences = lock.files.iter().filter_map(|(path, recorded)| Some((change(path, *recorded)?, path)));
    differences.map(|(change, path)| Difference { change, path: path.to_string().into() }).collect()
}
