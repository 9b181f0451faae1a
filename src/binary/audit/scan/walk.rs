//! The files below the paths that the user gave.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use walkdir::WalkDir;

use super::Scan;

/// Each file once, through links, with whether the user named it.
pub fn files(paths: &[PathBuf], scan: &mut Scan) -> Vec<(PathBuf, bool)> {
    let mut seen = HashSet::new();
    let mut is_new =
        |entry: &walkdir::DirEntry| entry.metadata().is_ok_and(|found| seen.insert((found.dev(), found.ino())));
    let mut files = Vec::new();
    for path in paths {
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(&mut is_new) {
            match entry {
                Ok(entry) if entry.file_type().is_file() => files.push((entry.path().to_owned(), entry.depth() == 0)),
                Ok(entry) if entry.depth() == 0 && !entry.file_type().is_dir() => {
                    scan.cannot_read(&path.to_string_lossy(), &anyhow::anyhow!("it is not a file or a folder"));
                }
                Ok(_) => {}
                Err(failure) => {
                    let name = failure.path().unwrap_or(path).to_string_lossy().into_owned();
                    // A link that dangles or loops hides nothing.
                    let matters = |cause: &std::io::Error| {
                        name == path.to_string_lossy() || cause.kind() == ErrorKind::PermissionDenied
                    };
                    if let Some(cause) = failure.into_io_error().filter(matters) {
                        scan.cannot_read(&name, &cause.into());
                    }
                }
            }
        }
    }
    files
}
