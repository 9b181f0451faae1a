//! Whose files these are. A run as root leaves a toolchain with the user who had it.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

use walkdir::WalkDir;

/// Gives a tree that this run wrote to the owner of `like`. Only root can do so, and only root needs to.
pub fn give_tree(tree: &Path, like: &Path) -> io::Result<()> {
    let Ok(like) = like.metadata() else { return Ok(()) };
    if rustix::process::geteuid().is_root() && (like.uid(), like.gid()) != (0, 0) {
        for entry in WalkDir::new(tree).follow_root_links(false) {
            give(entry?.path(), &like);
        }
    }
    Ok(())
}

/// Gives a file the owner and the group of `like`, as far as this user and this file system allow.
pub fn give(path: &Path, like: &Metadata) {
    let _ = lchown(path, Some(like.uid()), Some(like.gid())).or_else(|_| lchown(path, None, Some(like.gid())));
}
