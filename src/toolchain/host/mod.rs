//! What is found on this machine: the enclosing Bazel workspace, a TensorFlow checkout, an installed
//! CUDA toolkit, a prefix, and Python's multiarch header. The last does not affect the lock.

pub mod bazel_version;
pub mod prefix;
pub mod python;
pub mod tensorflow;
pub mod toolkit;
pub mod workspace;

use std::path::{Path, PathBuf};

/// A folder's entries by name, in order. A folder that cannot be read has none.
pub fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let found = fs_err::read_dir(folder).into_iter().flatten().flatten();
    let mut entries: Vec<_> =
        found.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path()))).collect();
    entries.sort();
    entries
}
