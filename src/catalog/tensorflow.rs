//! What each release of TensorFlow needs. `sysroots/tensorflow.toml` explains each field.

use serde::{Deserialize, Serialize};

use crate::base::names::{Name, NamePath};
use crate::base::version::Version;
use crate::toolchain::choices::CxxAbi;
use crate::toolchain::spec::Cuda;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorFlowTable {
    pub last: Version,
    pub releases: Vec<TensorFlowRelease>,
    pub series: Vec<Version>,
    #[serde(default, rename = "own_download")]
    pub own_downloads: Vec<OwnDownload>,
}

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

/// A row of `tensorflow_needs` in `sysroots/toolkit.toml`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolkitNeed {
    pub name: String,
    pub files: Vec<String>,
    /// What `--cuda-libraries` calls it.
    pub library: Option<Name>,
    pub cuda_from: Option<Version>,
    tensorflow_from: Option<Version>,
    hermetic: Option<bool>,
}

impl ToolkitNeed {
    /// Those of `unmet` that this release has, as in `nvprune (bin/nvprune), ...`. `None` if it has none.
    pub fn list(unmet: &[Self], cuda: &Cuda, release: Version, hermetic: bool) -> Option<String> {
        let applies = |need: &&Self| {
            need.tensorflow_from.is_none_or(|from| release >= from)
                && need.hermetic.is_none_or(|only| only == hermetic)
                && !need.library.as_ref().is_some_and(|library| cuda.downloads(library))
        };
        let named: Vec<_> =
            unmet.iter().filter(applies).map(|need| format!("{} ({})", need.name, need.files.join(", "))).collect();
        (!named.is_empty()).then(|| named.join(", "))
    }
}

impl TensorFlowTable {
    /// Every release, oldest first, with the row that holds for it.
    pub fn each(&self) -> impl Iterator<Item = (Version, &TensorFlowRelease)> {
        let ends = self.series.iter().chain([&self.last]);
        let versions = ends.flat_map(|end| (0..=end.minor()).map(|minor| Version::new(end.major(), minor)));
        versions.filter_map(|version| Some((version, self.releases.iter().rfind(|row| row.from <= version)?)))
    }
}
