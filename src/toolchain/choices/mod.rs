//! The flags of `make` that shape a toolchain. The lock keeps them as they were given.
//!
//! `Choices` is both clap's list of these flags and the `[choices]` table of the lock, so the comments on its fields
//! are the help text. `cuda` and `bazel_package` hold the types of some values, `switches` adds a flag for each optional
//! component, and `flags` turns choices back into a command line.

mod bazel_package;
mod cuda;
mod flags;
mod switches;

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

pub use bazel_package::BazelPackage;
pub use cuda::{Addon, AddonFolders, CudaChoice, CudaCompiler, LibraryChoice};
use switches::Switches;

use crate::base::names::{Arch, Name};
use crate::base::serde_as_text;
use crate::base::version::Version;
use crate::catalog::{CxxAbi, GpuArch};

/// The groups of flags in `make --help`.
mod heading {
    pub const COMPILER: &str = "Compiler and C++ library";
    pub const LIBRARIES: &str = "Other libraries";
    pub const CUDA: &str = "CUDA";
    pub const BAZEL: &str = "Bazel and TensorFlow";
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct Choices {
    /// GCC's major version [default: 12, or what the other flags need]
    #[arg(long, value_name = "N", conflicts_with = "clang", value_parser = major, help_heading = heading::COMPILER)]
    pub gcc: Option<u32>,

    /// Use this Clang, with lld, instead of GCC
    #[arg(long, value_name = "N", value_parser = major, help_heading = heading::COMPILER)]
    pub clang: Option<u32>,

    /// Take glibc and the C++ library from CentOS's signed RPMs
    #[arg(long, value_name = "N", help_heading = heading::COMPILER)]
    pub devtoolset: Option<u32>,

    /// Add a library to the sysroot: zlib, or on el6 and el7 any RPM, such as openssl-devel (repeatable)
    #[arg(long = "package", value_name = "NAME", value_delimiter = ',', help_heading = heading::LIBRARIES)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<Name>,

    /// A folder with the include and lib of libraries that you built or installed (repeatable)
    #[arg(long = "prefix", value_name = "DIR", value_parser = installed_folder, help_heading = heading::LIBRARIES)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub prefixes: Vec<PathBuf>,

    /// The ABI of std::string; without --cxx-runtime, `old` implies --devtoolset [default: new]
    #[arg(long, value_name = "ABI", ignore_case = true, help_heading = heading::COMPILER)]
    pub cxx_abi: Option<CxxAbi>,

    /// Hide a C++ library in each binary, or share one among them and ship it [default: static]
    #[arg(long, value_name = "KIND", ignore_case = true, help_heading = heading::COMPILER)]
    pub cxx_runtime: Option<CxxRuntime>,

    /// Download this CUDA version, or use the toolkit installed in this folder
    #[arg(long, value_name = "VERSION|PATH", help_heading = heading::CUDA)]
    pub cuda: Option<CudaChoice>,

    /// Download these too: cublas, cufft, curand, cusolver, cusparse, cupti, nvrtc, nvtx, cudnn, nccl, nvjitlink,
    /// nvdisasm, or all
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "cuda", help_heading = heading::CUDA)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub cuda_libraries: Vec<LibraryChoice>,

    /// What compiles CUDA files; `clang` needs --clang [default: nvcc]
    #[arg(long, value_name = "NAME", requires = "cuda", ignore_case = true, help_heading = heading::CUDA)]
    pub cuda_compiler: Option<CudaCompiler>,

    /// Default GPU architectures, such as sm_70,sm_80,compute_80
    #[arg(long = "gpu-arch", value_name = "LIST", value_delimiter = ',', requires = "cuda")]
    #[arg(help_heading = heading::CUDA)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpu_archs: Vec<GpuArch>,

    #[command(flatten)]
    #[serde(skip_serializing_if = "AddonFolders::is_empty")]
    pub addons: AddonFolders,

    /// Pick the compiler, ABI and Bazel settings for this release; `auto` reads it from the checkout
    #[arg(long, value_name = "VERSION|auto", help_heading = heading::BAZEL)]
    pub tensorflow: Option<TensorFlowChoice>,

    /// The Bazel to render for [default: .bazelversion, then TensorFlow's, then the newest]
    #[arg(long, value_name = "VERSION", value_parser = Version::parse_loosely, help_heading = heading::BAZEL)]
    pub bazel: Option<Version>,

    /// What Bazel calls the folder, such as @el7// [default: its place in the workspace]
    #[arg(long, value_name = "LABEL", help_heading = heading::BAZEL)]
    pub bazel_package: Option<BazelPackage>,

    /// The name after Bazel's --config=, for two toolchains of one target [default: the target's]
    #[arg(long, value_name = "NAME", help_heading = heading::BAZEL)]
    pub name: Option<Name>,

    /// The target's architecture [default: x86_64]
    #[arg(long, ignore_case = true, help_heading = heading::COMPILER)]
    pub arch: Option<Arch>,

    /// Let builds see this machine's multiarch pyconfig.h; --tensorflow implies it
    #[arg(long, help_heading = heading::LIBRARIES)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub host_python: bool,

    #[command(flatten)]
    #[serde(skip_serializing_if = "Switches::is_empty")]
    pub switches: Switches,
}

fn major(text: &str) -> Result<u32> {
    text.parse().ok().context("give only the major version, such as 12")
}

/// Reads a flag's folder as an absolute path with no `.` and no trailing slash. The folder need not exist.
pub fn installed_folder(text: &str) -> Result<PathBuf> {
    ensure!(!text.contains(char::is_control), "the path holds a control character, which an rc file cannot");
    let absolute = std::path::absolute(text)?;
    Ok(absolute.components().collect())
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum CxxRuntime {
    Static,
    Shared,
}

impl fmt::Display for CxxRuntime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Static { "static" } else { "shared" })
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
