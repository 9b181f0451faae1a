//! What each release of TensorFlow needs. `sysroots/tensorflow.toml` explains each field.

use serde::{Deserialize, Serialize};

use super::CxxAbi;
use crate::base::names::{Name, NamePath};
use crate::base::version::Version;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorFlowPresets {
    /// The newest release that has a preset.
    pub last: Version,
    pub releases: Vec<TensorFlowRelease>,
    /// The last release of each earlier major version, such as 1.15.
    pub series: Vec<Version>,
    #[serde(default, rename = "own_download")]
    pub own_downloads: Vec<OwnDownload>,
}

/// The preset for every release from `from` until the next row.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorFlowRelease {
    pub from: Version,
    pub bazel: Version,
    pub cuda: Version,
    pub cudnn: Option<u32>,
    pub gcc: u32,
    pub oldest_gcc: Option<u32>,
    pub newest_gcc: Option<u32>,
    pub cxx_abi: CxxAbi,
    pub standard: u32,
    #[serde(default)]
    pub clang: bool,
    #[serde(default)]
    pub only_clang: bool,
    #[serde(default)]
    pub hermetic_cuda: bool,
    #[serde(default)]
    pub cuda_releases: Vec<Version>,
    pub package: Option<NamePath>,
    pub glibc: Option<Version>,
    pub nvcc_gcc_from: Option<Version>,
    pub nvcc_clang: Option<u32>,
    pub rules_clang: Option<u32>,
    pub run: Option<PresetRun>,
}

/// What the tests have built with a preset, and loaded into the official wheel.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PresetRun {
    CpuOp,
    /// The op also holds a GPU kernel.
    GpuOp,
}

/// A library of NVIDIA's that TensorFlow's build downloads by itself.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnDownload {
    pub from: Version,
    pub title: String,
    pub needs: Name,
    pub library: Option<Name>,
    pub remedy: String,
}

/// A part of CUDA that TensorFlow's build needs: a row of `tensorflow_needs` in `sysroots/toolkit.toml`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolkitNeed {
    pub name: String,
    pub files: Vec<String>,
    /// The name under which `--cuda-libraries` downloads this part.
    pub library: Option<Name>,
    pub cuda_from: Option<Version>,
    tensorflow_from: Option<Version>,
    /// Set if only the releases that download their own CUDA need this part, or only the other releases.
    hermetic: Option<bool>,
}

impl ToolkitNeed {
    /// Whether this release of TensorFlow has the need. A release with `hermetic_cuda` downloads its own CUDA.
    pub fn applies_to(&self, release: Version, hermetic_cuda: bool) -> bool {
        let is_new_enough = self.tensorflow_from.is_none_or(|from| release >= from);
        let is_of_that_kind = self.hermetic.is_none_or(|only| only == hermetic_cuda);
        is_new_enough && is_of_that_kind
    }
}

impl TensorFlowPresets {
    /// Every release, oldest first, with the row that holds for the release.
    pub fn each(&self) -> Vec<(Version, &TensorFlowRelease)> {
        let mut releases = Vec::new();
        for last_of_major in self.series.iter().chain([&self.last]) {
            for minor in 0..=last_of_major.minor() {
                let version = Version::new(last_of_major.major(), minor);
                if let Some(row) = self.releases.iter().rfind(|row| row.from <= version) {
                    releases.push((version, row));
                }
            }
        }
        releases
    }
}
