//! The flags of `make` that shape a toolchain. The lock keeps them as they were given.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::base::names::{Arch, Name, NamePath};
use crate::base::serde_as_text;
use crate::base::text::shell_word;
use crate::base::version::Version;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Choices {
    /// GCC's major version [default: 12, or what the other flags need]
    #[arg(long, value_name = "N", conflicts_with = "clang", value_parser = major)]
    pub gcc: Option<u32>,

    /// Use this Clang, with lld, instead of GCC
    #[arg(long, value_name = "N", value_parser = major)]
    pub clang: Option<u32>,

    /// Take glibc and the C++ library from CentOS's signed RPMs
    #[arg(long, value_name = "N")]
    pub devtoolset: Option<u32>,

    /// Add an RPM, such as zlib-devel, to a devtoolset sysroot (repeatable)
    #[arg(long = "package", value_name = "NAME", value_delimiter = ',')]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Name>,

    /// The ABI of std::string; `old` implies --devtoolset [default: new]
    #[arg(long, value_name = "ABI", ignore_case = true)]
    pub cxx_abi: Option<CxxAbi>,

    /// Download this CUDA version, or use the toolkit installed in this folder
    #[arg(long, value_name = "VERSION|PATH")]
    pub cuda: Option<CudaChoice>,

    /// What compiles CUDA files; `clang` needs --clang [default: nvcc]
    #[arg(long, value_name = "NAME", requires = "cuda", ignore_case = true)]
    pub cuda_compiler: Option<CudaCompiler>,

    /// Default GPU architectures, such as sm_70,sm_80,compute_80
    #[arg(long = "gpu-arch", value_name = "LIST", value_delimiter = ',', requires = "cuda")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_archs: Vec<GpuArch>,

    #[command(flatten)]
    #[serde(skip_serializing_if = "AddonFolders::is_empty")]
    pub addons: AddonFolders,

    /// Pick the compiler, ABI and Bazel settings for this release; `auto` reads it from the checkout
    #[arg(long, value_name = "VERSION|auto")]
    pub tensorflow: Option<TensorFlowChoice>,

    /// The Bazel to render for [default: .bazelversion, then TensorFlow's, then the newest]
    #[arg(long, value_name = "VERSION", value_parser = Version::parse_loosely)]
    pub bazel: Option<Version>,

    /// What Bazel calls the folder, such as @el7// [default: its place in the workspace]
    #[arg(long, value_name = "LABEL")]
    pub bazel_package: Option<BazelPackage>,

    /// The target's architecture [default: x86_64]
    #[arg(long, ignore_case = true)]
    pub arch: Option<Arch>,

    /// Let builds see this machine's multiarch pyconfig.h; --tensorflow implies it
    #[arg(long)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub host_python: bool,
}

fn major(text: &str) -> Result<u32> {
    text.parse().ok().context("give only the major version, such as 12")
}

impl Choices {
    /// The flags that make these choices, one choice to an item.
    pub fn flags(&self) -> Vec<String> {
        fn flag(name: &str, value: Option<impl fmt::Display>) -> Option<String> {
            value.map(|value| format!("--{name} {}", shell_word(value)))
        }
        fn joined(values: &[impl ToString]) -> Option<String> {
            (!values.is_empty()).then(|| values.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
        }
        let flags = [
            flag("arch", self.arch),
            flag("gcc", self.gcc),
            flag("clang", self.clang),
            flag("devtoolset", self.devtoolset),
            flag("package", joined(&self.packages)),
            flag("cxx-abi", self.cxx_abi),
            flag("cuda", self.cuda.as_ref()),
            flag("cuda-compiler", self.cuda_compiler),
            flag("gpu-arch", joined(&self.gpu_archs)),
            flag("cudnn", self.addons.cudnn.as_deref().map(Path::display)),
            flag("nccl", self.addons.nccl.as_deref().map(Path::display)),
            flag("tensorflow", self.tensorflow),
            flag("bazel", self.bazel),
            flag("bazel-package", self.bazel_package.as_ref()),
            self.host_python.then(|| "--host-python".into()),
        ];
        flags.into_iter().flatten().collect()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum CxxAbi {
    Old,
    New,
}

impl fmt::Display for CxxAbi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Old { "old" } else { "new" })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum CudaCompiler {
    Nvcc,
    Clang,
}

impl fmt::Display for CudaCompiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Nvcc { "nvcc" } else { "clang" })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum CudaChoice {
    Pinned(Version),
    Installed(PathBuf),
}

serde_as_text!(CudaChoice);

impl FromStr for CudaChoice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.parse() {
            Ok(version) => Self::Pinned(version),
            Err(_) => Self::Installed(installed_folder(text)?),
        })
    }
}

impl fmt::Display for CudaChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pinned(version) => version.fmt(f),
            Self::Installed(path) => path.display().fmt(f),
        }
    }
}

fn installed_folder(text: &str) -> Result<PathBuf> {
    ensure!(!text.contains(char::is_control), "the path holds a control character, which an rc file cannot");
    Ok(std::path::absolute(text)?.components().collect())
}

/// A library that may be installed apart from the CUDA toolkit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Addon {
    Cublas,
    Cudnn,
    Nccl,
}

impl Addon {
    pub fn title(self) -> &'static str {
        match self {
            Self::Cublas => "cuBLAS",
            Self::Cudnn => "cuDNN",
            Self::Nccl => "NCCL",
        }
    }

    pub fn header(self) -> &'static str {
        match self {
            Self::Cublas => "cublas_api.h",
            Self::Cudnn => "cudnn.h",
            Self::Nccl => "nccl.h",
        }
    }
}

impl fmt::Display for Addon {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.title().to_lowercase())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct AddonFolders {
    /// Where cuDNN is installed, if not in the toolkit's folder
    #[arg(long, value_name = "PATH", value_parser = installed_folder)]
    pub cudnn: Option<PathBuf>,

    /// Where NCCL is installed; without it, TensorFlow builds its own
    #[arg(long, value_name = "PATH", value_parser = installed_folder)]
    pub nccl: Option<PathBuf>,
}

impl AddonFolders {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn get(&self, addon: Addon) -> Option<&Path> {
        match addon {
            Addon::Cublas => None,
            Addon::Cudnn => self.cudnn.as_deref(),
            Addon::Nccl => self.nccl.as_deref(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TensorFlowChoice {
    Auto,
    Release(Version),
}

serde_as_text!(TensorFlowChoice);

impl FromStr for TensorFlowChoice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("auto") {
            Ok(Self::Auto)
        } else {
            Version::parse_loosely(text).map(Self::Release)
        }
    }
}

impl fmt::Display for TensorFlowChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Release(version) => version.fmt(f),
        }
    }
}

/// `sm_80` is machine code for that GPU; `compute_80` is PTX, which newer GPUs can run too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GpuArch {
    pub number: u32,
    pub variant: Option<char>,
    pub ptx: bool,
}

serde_as_text!(GpuArch);

impl GpuArch {
    /// `90a` for `sm_90a`.
    pub fn model(&self) -> String {
        format!("{}{}", self.number, self.variant.map(String::from).unwrap_or_default())
    }
}

impl FromStr for GpuArch {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let ptx = lower.strip_prefix("compute_");
        let rest = ptx.or(lower.strip_prefix("sm_")).unwrap_or(&lower).replacen('.', "", 1);
        let digits = rest.strip_suffix(['a', 'f']).unwrap_or(&rest);
        let number = digits
            .parse()
            .ok()
            .with_context(|| format!("`{text}` is not a GPU architecture such as sm_80, 8.0 or compute_80"))?;
        Ok(Self { number, variant: rest[digits.len()..].chars().next(), ptx: ptx.is_some() })
    }
}

impl fmt::Display for GpuArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", if self.ptx { "compute" } else { "sm" }, self.model())
    }
}

/// `//third_party/el7`, or `@repository//`.
#[derive(Clone, Debug, PartialEq)]
pub struct BazelPackage {
    pub repository: Option<Name>,
    pub path: Option<NamePath>,
}

serde_as_text!(BazelPackage);

impl FromStr for BazelPackage {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (repository, path) = text.split_once("//").unwrap_or((text, ""));
        ensure!(
            text.starts_with('@') || repository.is_empty() && !path.is_empty(),
            "write a package as //some/folder or @repository//"
        );
        Ok(Self {
            repository: repository.strip_prefix('@').map(str::parse).transpose()?,
            path: (!path.is_empty()).then(|| path.parse()).transpose()?,
        })
    }
}

impl fmt::Display for BazelPackage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(repository) = &self.repository {
            write!(f, "@{repository}")?;
        }
        write!(f, "//{}", self.path.as_deref().unwrap_or_default())
    }
}
