//! The rendered files and the lock: writing them, and noticing when they have been changed.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;

use crate::assemble::{Change, Difference};
use crate::base::digest::Sha256;
use crate::base::names::InnerPath;
use crate::base::text;
use crate::lock::{self, Lock};
use crate::render::{self, Files};

/// Renders every checked-in file, and records their digests in the lock, which is one of them.
pub fn render_all(lock: &mut Lock) -> Result<Files> {
    let mut files = render::files(lock)?;
    let name: InnerPath = lock::FILE_NAME.parse()?;
    lock.files = files.iter().map(|(path, text)| (path.clone(), digest(path, text))).collect();
    lock.files.insert(name.clone(), digest(&name, &lock.to_toml()?));
    files.insert(name, lock.to_toml()?);
    Ok(files)
}

fn digest(path: &str, text: &str) -> Sha256 {
    if path != lock::FILE_NAME {
        return Sha256::of(text);
    }
    // The lock cannot hold a digest of its own digest.
    Sha256::of(text.split_inclusive('\n').filter(|line| !line.starts_with("\"forge.lock\" = ")).collect::<String>())
}

pub fn write(folder: &Path, files: &Files) -> Result<()> {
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
        && !(on_disk.is_file() && text::read(&on_disk).is_ok_and(|text| digest(path, &text) == recorded))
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
