//! What the planner chose for each part of a toolchain.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::names::{Name, NamePath};
use crate::base::version::Version;
use crate::toolchain::choices::{Addon, BazelPackage, CudaCompiler, GpuArch};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Compiler {
    /// With Clang, the GCC whose libraries it uses.
    pub gcc: Version,
    pub clang: Option<Version>,
    pub devtoolset: Option<u32>,
    /// Without a devtoolset: one shared C++ library, in place of a hidden one in each binary.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_runtime: bool,
    /// Without a devtoolset: the old string ABI.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub old_strings: bool,
    pub cxx_headers: NamePath,
    pub gold: bool,
    pub sanitizers: bool,
    pub openmp: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Cuda {
    pub version: Version,
    /// Where an installed toolkit was when the lock was made.
    pub path: Option<PathBuf>,
    pub compiler: CudaCompiler,
    pub gpu_archs: Vec<GpuArch>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub addons: BTreeMap<Addon, AddonPlace>,
    /// The libraries that are in the payload, with their versions.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub libraries: BTreeMap<Name, Version>,
}

impl Cuda {
    pub fn downloads(&self, library: &str) -> bool {
        self.libraries.keys().any(|name| &**name == library)
    }

    /// Whether cuDNN or NCCL is there, downloaded or installed.
    pub fn has_addon(&self, library: &str) -> bool {
        self.addons.keys().any(|addon| addon.to_string() == library)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddonPlace {
    pub major: u32,
    /// Where it was when the lock was made, if not in the toolkit.
    pub path: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorFlow {
    pub version: Version,
    pub standard: u32,
    pub hermetic_cuda: bool,
    /// What a release that downloads CUDA calls the installed toolkit.
    pub cuda_release: Option<Version>,
    /// The workspace is TensorFlow itself, not a project that builds against a wheel.
    pub fork: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bazel {
    pub version: Version,
    pub package: BazelPackage,
}
