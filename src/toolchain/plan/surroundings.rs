//! What the planner is told about this machine.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::base::names::Name;
use crate::base::version::Version;
use crate::catalog::ToolkitNeed;
use crate::toolchain::choices::{Addon, BazelPackage};
use crate::toolchain::spec::{AddonPlace, CatalogPath};

pub struct Surroundings {
    pub package: BazelPackage,
    /// With the file that pins it.
    pub bazel_version: Option<(Version, &'static str)>,
    pub catalogs: Vec<CatalogPath>,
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

#[derive(Clone)]
pub struct ToolkitFacts {
    pub version: Version,
    pub newest_gcc: Option<u32>,
    /// Each shared library, with the glibc that it needs.
    pub libraries: BTreeMap<String, Version>,
    /// Those of `--cuda-libraries` that it has.
    pub has: Vec<Name>,
    pub addons: BTreeMap<Addon, AddonPlace>,
    pub unmet_needs: Vec<ToolkitNeed>,
}
