//! What the planner chose for each part of a toolchain.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::base::names::{Name, NamePath};
use crate::base::version::Version;
use crate::catalog::{GpuArch, ToolkitNeed};
use crate::toolchain::choices::{Addon, BazelPackage, CudaCompiler};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Compiler {
    /// The GCC that compiles. With Clang, the GCC whose libraries Clang uses.
    pub gcc: Version,
    pub clang: Option<Version>,
    pub devtoolset: Option<u32>,
    /// Whether all binaries share one C++ library, instead of each hiding a copy. False with a devtoolset.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared_runtime: bool,
    /// Whether the compiler's own C++ library is set to the old string ABI. False with a devtoolset.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub old_strings: bool,
    /// The folder of the C++ library's headers, from `payload/gcc`.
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

    /// Whether the toolchain has this add-on, such as `cudnn`, downloaded or installed.
    pub fn has_addon(&self, library: &str) -> bool {
        self.addons.keys().any(|addon| addon.name() == library)
    }

    /// Names what a TensorFlow release needs and would not get, as in `nvprune (bin/nvprune), ...`.
    /// `unmet` is what the installed toolkit lacks, which does not matter where the payload has the library.
    pub fn missing_for_tensorflow(
        &self,
        unmet: &[ToolkitNeed],
        release: Version,
        hermetic_cuda: bool,
    ) -> Option<String> {
        let mut missing = Vec::new();
        for need in unmet {
            let is_downloaded = need.library.as_ref().is_some_and(|library| self.downloads(library));
            if need.applies_to(release, hermetic_cuda) && !is_downloaded {
                missing.push(format!("{} ({})", need.name, need.files.join(", ")));
            }
        }
        if missing.is_empty() { None } else { Some(missing.join(", ")) }
    }
}

/// What a lock records of cuBLAS, cuDNN or NCCL.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddonPlace {
    pub major: u32,
    /// Where the library was installed when the lock was made, if not in the toolkit.
    pub path: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorFlow {
    pub version: Version,
    /// The C++ standard that the release is compiled with, such as 17.
    pub standard: u32,
    /// Whether the release's build downloads its own CUDA.
    pub hermetic_cuda: bool,
    /// The version under which a release with `hermetic_cuda` knows the installed toolkit.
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
