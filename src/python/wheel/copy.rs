//! Copies of a project's source. Each build has a copy of its own, so the user's folder is never written to.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use fs_err::os::unix::fs::symlink;
use walkdir::{DirEntry, WalkDir};

use crate::base::error::refuse;
use crate::base::paths;
use crate::fetch::archive::{self, Content};
use crate::python::installation::write_file;

const MAX_PROJECT_BYTES: u64 = 16 << 30;
/// A folder with one of these was made by a tool: a virtual environment, a cache, a toolchain or an earlier build.
const SIGNS_OF_GENERATED_FOLDER: [&str; 6] =
    ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "forge.lock", "CMakeCache.txt", "meson-private"];
/// How setuptools begins the names of its folders in `build`. It would ship their objects, whatever compiled them.
const FOLDERS_OF_SETUPTOOLS: [&str; 3] = ["lib.", "temp.", "bdist."];

/// Copies files, folders and links. Dates are kept, because Cython and make go by them.
/// Generated folders are left out, and so are the folders in `outputs`, which are real paths.
pub fn copy_tree(from: &Path, to: &Path, outputs: &[PathBuf]) -> Result<()> {
    let is_source = |entry: &DirEntry| {
        let is_output = outputs.iter().any(|output| output == entry.path());
        entry.depth() == 0 || !(is_output || is_generated_folder(entry))
    };
    fs_err::create_dir_all(to.with_file_name(""))?;
    let mut copied_bytes = 0;
    for entry in WalkDir::new(from).into_iter().filter_entry(is_source) {
        let entry = entry?;
        let copy: PathBuf = to.join(entry.path().strip_prefix(from)?).components().collect();
        if entry.file_type().is_dir() {
            fs_err::create_dir_all(copy)?;
        } else if entry.file_type().is_symlink() {
            symlink(fs_err::read_link(entry.path())?, copy)?;
        } else if entry.file_type().is_file() {
            let original = entry.metadata()?;
            copied_bytes += original.len();
            if copied_bytes > MAX_PROJECT_BYTES {
                refuse!("{} holds more than the limit of 16 GiB", from.display(); "build from an sdist or a fresh clone");
            }
            fs_err::copy(entry.path(), &copy)?;
            set_date(&copy, original.modified()?)?;
        }
    }
    Ok(())
}

fn is_generated_folder(entry: &DirEntry) -> bool {
    if !entry.file_type().is_dir() {
        return false;
    }
    let name = entry.file_name().to_string_lossy();
    let is_in_build = entry.path().parent().is_some_and(|parent| parent.ends_with("build"));
    let is_of_setuptools = is_in_build && FOLDERS_OF_SETUPTOOLS.iter().any(|start| name.starts_with(start));
    is_of_setuptools || SIGNS_OF_GENERATED_FOLDER.iter().any(|sign| entry.path().join(sign).exists())
}

/// Python's TOML parsers reject the mark. The file is replaced, because it may be a link to the user's own file.
pub fn drop_byte_order_mark(copied_file: &Path) -> Result<()> {
    if let Ok(bytes) = fs_err::read(copied_file)
        && let Some(rest) = bytes.strip_prefix("\u{feff}".as_bytes())
    {
        fs_err::remove_file(copied_file)?;
        fs_err::write(copied_file, rest)?;
    }
    Ok(())
}

fn set_date(file: &Path, date: SystemTime) -> std::io::Result<()> {
    fs_err::File::open(file)?.file().set_modified(date)
}

/// Unpacks an sdist into an empty folder, and returns the sdist's top folder.
pub fn unpack_sdist(sdist: &Path, folder: &Path) -> Result<PathBuf> {
    // With one date for all files, no generated file looks older than its source.
    let date = SystemTime::now();
    let mut links = Vec::new();
    let file = fs_err::File::open(sdist)?.into_file();
    archive::read(&file, &sdist.to_string_lossy(), &mut |path, content| {
        let place = folder.join(&path);
        fs_err::create_dir_all(place.with_file_name(""))?;
        match content {
            Content::File { data, executable } => write_file(&place, data, executable)?,
            Content::HardLink(original) => fs_err::hard_link(folder.join(original), &place)?,
            Content::Symlink(text) => {
                links.push((text, place));
                return Ok(());
            }
        }
        Ok(set_date(&place, date)?)
    })?;
    // Links are made last, so that nothing can be written through a link.
    for (text, place) in links {
        symlink(text, place)?;
    }
    let mut tops = paths::entries(folder);
    ensure!(tops.len() == 1 && !tops[0].1.is_symlink(), "an sdist holds just one folder");
    Ok(tops.remove(0).1)
}
