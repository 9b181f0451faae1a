//! Finds the other paths by which the binaries of a folder can be opened.
//!
//! The loader takes `$ORIGIN` from the path that opens a library, and does not follow a link to the library's own
//! folder. So each folder with a link to a library needs its own entry in that library's search path.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use walkdir::{DirEntryExt, WalkDir};

use crate::binary::audit::FileKind;
use crate::binary::repair::binary::Binary;

/// Fills in `other_paths` for the binaries that lie in `folder`, from the symbolic and hard links there.
pub fn note_other_paths(binaries: &mut [Binary], folder: &Path) {
    let mut by_inode = HashMap::new();
    for (index, binary) in binaries.iter().enumerate() {
        if let Ok(file) = binary.installed_path().metadata() {
            by_inode.insert(file.ino(), (file.dev(), index));
        }
    }
    if by_inode.is_empty() {
        return;
    }
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().flatten() {
        let is_symbolic = entry.path_is_symlink();
        if !is_symbolic && !by_inode.contains_key(&entry.ino()) {
            continue;
        }
        let Ok(file) = entry.path().metadata() else { continue };
        let Some(&(device, index)) = by_inode.get(&file.ino()) else { continue };
        let binary = &mut binaries[index];
        // The kernel does follow a symbolic link to a program, before the loader asks where that program lies.
        let is_followed = is_symbolic && binary.facts.kind == FileKind::Program;
        if device == file.dev() && !is_followed && entry.path().parent() != binary.installed_path().parent() {
            binary.other_paths.push(entry.into_path());
        }
    }
}
