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
    /// All three paths are real ones.
    pub fn new(catalog: &Path, toolchain: &Path, workspace: &Path) -> Self {
        let relative = |folder: &Path| {
            let (up, shared) = toolchain.ancestors().enumerate().find(|(_, above)| folder.starts_with(above))?;
            Some(std::iter::repeat_n(Path::new(".."), up).collect::<PathBuf>().join(folder.strip_prefix(shared).ok()?))
        };
        let folder = catalog.parent().filter(|folder| folder.starts_with(workspace)).and_then(relative);
        Self {
            name: ui::one_line(&catalog.file_name().unwrap_or_default().to_string_lossy()),
            folder: folder.map(|path| path.components().collect::<PathBuf>()).filter(|path| path.to_str().is_some()),
        }
    }

    pub fn folder_from(&self, toolchain: &Path) -> Option<PathBuf> {
        Some(toolchain.join(self.folder.as_ref()?))
    }

    /// The file, for a toolchain that is in this folder, or else its bare name.
    pub fn file_from(&self, toolchain: &Path) -> PathBuf {
        self.folder_from(toolchain).unwrap_or_default().join(&self.name)
    }

    /// As the toolchain's own README spells it.
    pub fn in_readme(&self) -> String {
        let prefix = if self.folder.is_some() { "<this folder>/" } else { "" };
        format!("{prefix}{}", ui::one_line(&shell_word(self.file_from(Path::new("")).display())))
    }
}
