//! The Bazel workspace around a toolchain's folder.

use std::path::Path;

use anyhow::{Context, Result};

use crate::base::error::Hint;
use crate::base::text;
use crate::base::version::Version;
use crate::lock::BazelPackage;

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

    /// `None` also where `.bazelversion` names a moving release, such as `latest`.
    pub fn bazel_version(&self) -> Result<Option<Version>> {
        let path = self.root.join(".bazelversion");
        if !path.is_file() {
            return Ok(None);
        }
        let file = text::read(&path)?;
        let line =
            file.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#')).unwrap_or("latest");
        // Bazelisk allows a fork's name before the version.
        let version = line.rsplit('/').next().unwrap_or(line).to_lowercase();
        if matches!(version.as_str(), "latest" | "last_green" | "last_rc" | "rolling") {
            return Ok(None);
        }
        let version = Version::parse_loosely(&version).with_context(|| format!("cannot read {}", path.display()));
        version.map(Some).hint("name the version with --bazel")
    }
}
