//! `forge.lock`: everything needed to rebuild a payload and render its files, with no catalog.

mod archive;
mod catalog_path;
mod choices;
mod target;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use archive::{Archive, PublicUrl, Role, Source};
pub use catalog_path::CatalogPath;
pub use choices::{
    Addon, AddonFolders, BazelPackage, Choices, CudaChoice, CudaCompiler, CxxAbi, GpuArch, TensorFlowChoice,
};
pub use target::{SymbolVersion, Target};

use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::names::{Arch, InnerPath, NamePath};
use crate::base::text;
use crate::base::version::Version;

pub const FILE_NAME: &str = "forge.lock";
/// Format 2 only adds keys, so one set of types reads both.
pub const FORMAT: u32 = 2;
const HEADING: &str =
    "# Written by `sysroot-forge make`. Check it in: `sysroot-forge sync` restores payload/ from it.\n";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    pub format: u32,
    pub recipe: u32,
    /// Unknown until the payload has been assembled once.
    pub payload_sha256: Option<Sha256>,
    #[serde(default, rename = "catalog", skip_serializing_if = "Vec::is_empty")]
    pub catalogs: Vec<CatalogPath>,
    pub choices: Choices,
    pub target: Target,
    pub compiler: Compiler,
    pub cuda: Option<Cuda>,
    pub tensorflow: Option<TensorFlow>,
    pub bazel: Bazel,
    #[serde(rename = "archive")]
    pub archives: Vec<Archive>,
    /// The rendered files, so that `make` can tell them from the user's own and notice hand edits.
    pub files: BTreeMap<InnerPath, Sha256>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Compiler {
    /// With Clang, the GCC whose libraries it uses.
    pub gcc: Version,
    pub clang: Option<Version>,
    pub devtoolset: Option<u32>,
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

impl Lock {
    pub fn read(toolchain: &Path) -> Result<Self> {
        let path = toolchain.join(FILE_NAME);
        if path.try_exists().is_ok_and(|exists| !exists) || toolchain.is_file() {
            refuse!(
                "{} is not a toolchain: it has no {FILE_NAME}", toolchain.display();
                "name a folder that `sysroot-forge make TARGET --out DIR` wrote"
            );
        }
        text::read(&path)
            .and_then(|lock| Self::parse(&lock))
            .with_context(|| format!("cannot use {}", path.display()))
            .hint("if the lock was edited, restore it from version control; after a merge conflict, take one side's files and run `make` again")
    }

    pub fn parse(lock: &str) -> Result<Self> {
        let lock: Self = text::parse_versioned(lock, FORMAT)?;
        lock.payload_sha256.context("it has no payload_sha256")?;
        Ok(lock)
    }

    pub fn to_toml(&self) -> Result<String> {
        Ok(format!("{HEADING}{}", toml::to_string(self)?))
    }

    /// The name after Bazel's `--config=`.
    pub fn config_name(&self) -> String {
        match self.target.arch {
            Arch::X86_64 => self.target.name.to_string(),
            other => format!("{}-{other}", self.target.name),
        }
    }

    pub fn cxx_abi(&self) -> CxxAbi {
        if self.compiler.devtoolset.is_some() { CxxAbi::Old } else { CxxAbi::New }
    }

    pub fn installed_cuda(&self) -> Option<&Path> {
        self.cuda.as_ref()?.path.as_deref()
    }

    pub fn uses_host_python(&self) -> bool {
        self.choices.host_python || self.tensorflow.is_some()
    }

    pub fn has_site_sysroot(&self) -> bool {
        self.archives.iter().any(|archive| archive.role == Role::SiteSysroot)
    }

    /// The folders of its catalogs, where the site's own archives may lie.
    pub fn site_folders(&self, toolchain: &Path) -> Vec<PathBuf> {
        self.catalogs.iter().filter_map(|catalog| catalog.folder_from(toolchain)).collect()
    }

    /// The command that makes this target with these choices, less `--out`. `catalogs` are shell words.
    pub fn make_command(&self, target: &str, catalogs: impl Iterator<Item = String>) -> String {
        let flags = self.choices.flags().into_iter().chain(catalogs.map(|catalog| format!("--catalog {catalog}")));
        [format!("sysroot-forge make {target}")].into_iter().chain(flags).collect::<Vec<_>>().join(" ")
    }

    /// Such as `CentOS 7 (glibc 2.17, x86_64), GCC 12.3.0`.
    pub fn summary(&self) -> String {
        let Self { target, compiler, .. } = self;
        let mut parts = vec![format!("{} (glibc {}, {})", target.title, target.glibc, target.arch)];
        parts.push(compiler.clang.map_or(format!("GCC {}", compiler.gcc), |clang| format!("Clang {clang}")));
        parts.extend(compiler.devtoolset.map(|number| format!("devtoolset-{number}")));
        parts.extend(self.cuda.as_ref().map(|cuda| format!("CUDA {}", cuda.version.series())));
        parts.extend(self.tensorflow.as_ref().map(|preset| format!("TensorFlow {}", preset.version)));
        parts.join(", ")
    }
}
