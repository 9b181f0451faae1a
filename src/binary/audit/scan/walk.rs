//! Lists the files at and below the paths that the user gave. It follows links, and lists each file once.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use walkdir::{DirEntry, WalkDir};

use super::found::Scan;
use crate::base::error::advise;
use crate::base::staging;

pub struct ListedFile {
    pub path: PathBuf,
    /// Whether the user named this very file, and not a folder that holds it.
    pub is_named: bool,
    /// The position of the path that the user gave, at or below which the file lies.
    pub input: usize,
    /// The length of that path in bytes.
    pub input_bytes: usize,
}

/// What cannot be listed is noted in `scan`.
pub fn files(paths: &[PathBuf], scan: &mut Scan) -> Vec<ListedFile> {
    let mut seen_inodes = HashSet::new();
    let mut is_new =
        |entry: &DirEntry| entry.metadata().is_ok_and(|found| seen_inodes.insert((found.dev(), found.ino())));
    let mut files = Vec::new();
    for (input, path) in paths.iter().enumerate() {
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
        for entry in walk
            .into_iter()
            .filter_entry(|entry| (entry.depth() == 0 || !staging::is_private(entry.path())) && is_new(entry))
        {
            let entry = match entry {
                Ok(entry) => entry,
                Err(failure) => {
                    note_failure(failure, path, scan);
                    continue;
                }
            };
            let is_named = entry.depth() == 0;
            if entry.file_type().is_file() {
                let input_bytes = path.to_string_lossy().len();
                files.push(ListedFile { path: entry.into_path(), is_named, input, input_bytes });
            } else if is_named && !entry.file_type().is_dir() {
                scan.cannot_read(
                    &path.to_string_lossy(),
                    &advise(anyhow!("it is not a file or a folder"), "check the path"),
                );
            }
        }
    }
    files
}

/// Below a named folder only a lack of permission counts, because a link that dangles or loops hides no code.
fn note_failure(failure: walkdir::Error, named_path: &Path, scan: &mut Scan) {
    let name = failure.path().unwrap_or(named_path).to_string_lossy().into_owned();
    let Some(cause) = failure.into_io_error() else { return };
    if name == named_path.to_string_lossy() || cause.kind() == ErrorKind::PermissionDenied {
        scan.cannot_read(&name, &cause.into());
    }
}
