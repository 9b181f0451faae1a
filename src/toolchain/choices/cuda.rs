//! The values of `--cuda` and of the flags that go with it.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::{heading, installed_folder};
use crate::base::names::Name;
use crate::base::version::Version;
use crate::base::{serde_as_text, text};
use crate::catalog::cuda_libraries;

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

/// The value of `--cuda`: a version for `make` to download, or the folder of an installed toolkit.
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

/// An item of `--cuda-libraries`.
#[derive(Clone, Debug, PartialEq)]
pub enum LibraryChoice {
    All,
    One(Name),
}

serde_as_text!(LibraryChoice);

impl FromStr for LibraryChoice {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let known = text::list(cuda_libraries::all().iter().map(|library| &library.name));
        let library = cuda_libraries::named(text.trim()).with_context(|| format!("choose from {known}, or all"))?;
        Ok(Self::One(library.name.clone()))
    }
}

impl fmt::Display for LibraryChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.pad("all"),
            Self::One(name) => name.fmt(f),
        }
    }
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
    /// The name in the library's files, in its flag and in `--cuda-libraries`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cublas => "cublas",
            Self::Cudnn => "cudnn",
            Self::Nccl => "nccl",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Cublas => "cuBLAS",
            Self::Cudnn => "cuDNN",
            Self::Nccl => "NCCL",
        }
    }

    /// The header by which an installed copy of the library is recognised.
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
        f.pad(self.name())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub struct AddonFolders {
    /// Where cuDNN is installed, if not in the toolkit's folder
    #[arg(long, value_name = "PATH", value_parser = installed_folder, help_heading = heading::CUDA)]
    pub cudnn: Option<PathBuf>,

    /// Where NCCL is installed; without it, TensorFlow builds or downloads its own
    #[arg(long, value_name = "PATH", value_parser = installed_folder, help_heading = heading::CUDA)]
    pub nccl: Option<PathBuf>,
}

impl AddonFolders {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The folder that the user named for this library. cuBLAS has no flag.
    pub fn get(&self, addon: Addon) -> Option<&Path> {
        match addon {
            Addon::Cublas => None,
            Addon::Cudnn => self.cudnn.as_deref(),
            Addon::Nccl => self.nccl.as_deref(),
        }
    }
}
