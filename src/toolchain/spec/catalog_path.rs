//! How a lock names a `--catalog` file without holding a path of this machine.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::base::text::shell_word;
use crate::base::ui;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CatalogPath {
    name: String,
    /// From the toolchain's folder. Unknown for a catalog outside the workspace.
    folder: Option<PathBuf>,
}

impl CatalogPath {
    /// The three paths are absolute and hold no links.
    pub fn new(catalog: &Path, toolchain: &Path, workspace: &Path) -> Self {
        let name = ui::one_line(&catalog.file_name().unwrap_or_default().to_string_lossy());
        let folder = match catalog.parent() {
            Some(folder) if folder.starts_with(workspace) => relative_path(toolchain, folder),
            _ => None,
        };
        // A lock is UTF-8, so it cannot hold any other path.
        Self { name, folder: folder.filter(|folder| folder.to_str().is_some()) }
    }

    pub fn folder_from(&self, toolchain: &Path) -> Option<PathBuf> {
        Some(toolchain.join(self.folder.as_ref()?))
    }

    /// The catalog's path, for a toolchain in this folder. It is only the file's name if the catalog's folder is
    /// unknown.
    pub fn file_from(&self, toolchain: &Path) -> PathBuf {
        self.folder_from(toolchain).unwrap_or_default().join(&self.name)
    }

    /// The file as the command in the toolchain's own README spells it.
    pub fn in_readme(&self) -> String {
        let prefix = if self.folder.is_some() { "<this folder>/" } else { "" };
        let file = shell_word(self.file_from(Path::new("")).display());
        format!("{prefix}{}", ui::one_line(&file))
    }
}

/// The path that leads from one absolute folder to another, such as `../site`.
fn relative_path(from: &Path, to: &Path) -> Option<PathBuf> {
    let mut path = PathBuf::new();
    for ancestor in from.ancestors() {
        if let Ok(way_down) = to.strip_prefix(ancestor) {
            path.extend(way_down.components());
            return Some(path);
        }
        path.push("..");
    }
    None
}
