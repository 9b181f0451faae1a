//! `sysroots/toolkit.toml`: where the CUDA toolkits of a host keep their parts, and which parts TensorFlow needs.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

use crate::base::paths::entries;
use crate::catalog::ToolkitNeed;

/// The folders in which each kind of part is looked for, and the globs that pick a toolkit's files from a folder that
/// other packages share.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolkitSearch {
    pub tool_dirs: Vec<PathBuf>,
    pub libdevice_dirs: Vec<PathBuf>,
    pub include_dirs: Vec<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    pub required_tools: Vec<String>,
    pub optional_tools: Vec<String>,
    pub headers: String,
    pub libraries: String,
    pub cupti_headers: String,
    pub cupti_libraries: String,
    pub version_headers: Vec<String>,
    pub tensorflow_needs: Vec<ToolkitNeed>,
}

impl ToolkitSearch {
    pub fn load() -> Result<Self> {
        toml::from_str(include_str!("../../../../sysroots/toolkit.toml"))
            .context("the built-in toolkit layout is invalid")
    }
}

/// A glob in which `*` does not match a slash.
pub fn matcher(pattern: &str) -> Result<GlobMatcher> {
    Ok(GlobBuilder::new(pattern).literal_separator(true).build()?.compile_matcher())
}

/// The first of these folders of `root` that has the file.
pub fn folder_with(root: &Path, dirs: &[PathBuf], file: &str) -> Result<PathBuf> {
    let mut folders = dirs.iter().map(|dir| root.join(dir));
    folders.find(|folder| folder.join(file).exists()).with_context(|| format!("it has no {file}"))
}

/// The first of these folders of `root` that has this shared library, under any version.
/// A dangling link does not count, and neither does a bare `libNAME.so`, which may be only a stub for the linker.
pub fn folder_with_library(root: &Path, dirs: &[PathBuf], library: &str) -> Option<PathBuf> {
    let versioned = format!("lib{library}.so.");
    let has_library =
        |folder: &PathBuf| entries(folder).iter().any(|(name, path)| name.starts_with(&versioned) && path.exists());
    dirs.iter().map(|dir| root.join(dir)).find(has_library)
}
