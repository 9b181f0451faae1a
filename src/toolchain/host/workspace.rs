//! The Bazel workspace around a toolchain's folder.

use std::path::Path;

use anyhow::{Context, Result};

use crate::base::error::Hint;
use crate::toolchain::choices::BazelPackage;

const MARKERS: [&str; 4] = ["MODULE.bazel", "REPO.bazel", "WORKSPACE.bazel", "WORKSPACE"];

pub struct Workspace<'a> {
    pub root: &'a Path,
    toolchain: &'a Path,
    /// False if no workspace was found. The toolchain's parent is then expected to become the workspace.
    pub exists: bool,
}

impl<'a> Workspace<'a> {
    /// The nearest folder above the toolchain that Bazel takes for a workspace, or else the toolchain's parent.
    pub fn around(toolchain: &'a Path) -> Self {
        let is_workspace = |folder: &&Path| MARKERS.iter().any(|name| folder.join(name).is_file());
        match toolchain.ancestors().skip(1).find(is_workspace) {
            Some(root) => Self { root, toolchain, exists: true },
            None => Self { root: toolchain.parent().unwrap_or(toolchain), toolchain, exists: false },
        }
    }

    /// What Bazel calls the toolchain's folder. Outside a workspace, a name that Bazel cannot use is no error.
    pub fn package(&self) -> Result<BazelPackage> {
        let path = self.toolchain.strip_prefix(self.root)?;
        match format!("//{}", path.display()).parse() {
            Err(_) if !self.exists => "//toolchain".parse(),
            package => package
                .with_context(|| format!("{} cannot be a Bazel package", path.display()))
                .hint("choose another --out, or say what Bazel calls it with --bazel-package"),
        }
    }
}
