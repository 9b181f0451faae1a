//! The Bazel workspace around a toolchain's folder.

use std::path::Path;

use anyhow::{Context, Result};

use crate::base::error::Hint;
use crate::toolchain::choices::BazelPackage;

const MARKERS: [&str; 4] = ["MODULE.bazel", "REPO.bazel", "WORKSPACE.bazel", "WORKSPACE"];

pub struct Workspace<'a> {
    pub root: &'a Path,
    toolchain: &'a Path,
    /// If not, the toolchain's parent is expected to become one.
    pub exists: bool,
}

impl<'a> Workspace<'a> {
    pub fn around(toolchain: &'a Path) -> Self {
        let root = toolchain.ancestors().skip(1).find(|folder| MARKERS.iter().any(|name| folder.join(name).is_file()));
        Self { root: root.or(toolchain.parent()).unwrap_or(toolchain), toolchain, exists: root.is_some() }
    }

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
