//! What the planner is told about the host. The planner reads no file itself, so `cli` fills this in from `host`.

use anyhow::Result;

use crate::base::version::Version;
use crate::toolchain::choices::BazelPackage;
use crate::toolchain::host::bazel_version::PinnedBazel;
use crate::toolchain::host::toolkit::ToolkitFacts;
use crate::toolchain::spec::CatalogPath;

pub struct Surroundings {
    /// What Bazel calls the toolchain's folder.
    pub package: BazelPackage,
    /// The Bazel that the workspace pins.
    pub bazel_version: Option<PinnedBazel>,
    pub catalogs: Vec<CatalogPath>,
    /// Whether the workspace is a checkout of TensorFlow.
    pub in_tensorflow: bool,
    pub tensorflow_release: Option<Version>,
    pub toolkit: Option<ToolkitFacts>,
}

impl Surroundings {
    /// No workspace and no installed toolkit.
    pub fn plain() -> Result<Self> {
        Ok(Self {
            package: "//toolchain".parse()?,
            bazel_version: None,
            catalogs: Vec::new(),
            in_tensorflow: false,
            tensorflow_release: None,
            toolkit: None,
        })
    }
}
