//! TensorFlow presets, and what is known to break when flags override them.

use anyhow::{Context, Result};

use super::Surroundings;
use crate::base::error::refuse;
use crate::base::version::Version;
use crate::catalog::{Catalog, TensorFlowRelease};
use crate::lock::{Lock, TensorFlow};

pub struct Preset<'a> {
    version: Version,
    pub release: &'a TensorFlowRelease,
}

impl<'a> Preset<'a> {
    pub fn find(catalog: &'a Catalog, wanted: Version) -> Result<Self> {
        let table = catalog.tensorflow.as_ref().context("the catalog has no TensorFlow presets")?;
        match table.each().find(|(version, _)| *version == wanted.series()) {
            Some((version, release)) => Ok(Self { version, release }),
            None => refuse!(
                "there is no preset for TensorFlow {wanted}";
                "presets go up to {}; `sysroot-forge list` shows them", table.last
            ),
        }
    }

    pub fn locked(&self, found: &Surroundings) -> TensorFlow {
        let TensorFlowRelease { standard, hermetic_cuda, .. } = *self.release;
        TensorFlow { version: self.version, standard, hermetic_cuda, fork: found.in_tensorflow }
    }

    pub fn review(&self, lock: &Lock, catalog: &Catalog, warnings: &mut Vec<String>) -> Result<()> {
        let Self { version, release } = self;
        let mut warn = |problem: String| warnings.push(format!("TensorFlow {version} {problem}"));
        let gcc = lock.compiler.gcc.major();
        if lock.compiler.clang.is_some() {
            if !release.clang {
                warn("was not built with Clang upstream, and is not known to compile with it".into());
            }
        } else if let Some(newest) = release.newest_gcc.filter(|newest| gcc > *newest) {
            warn(format!("is known to break with GCC {gcc}; use {newest} or older"));
        } else if let Some(oldest) = release.oldest_gcc.filter(|oldest| gcc < *oldest) {
            warn(format!("is known to break with GCC {gcc}; it needs {oldest} or newer"));
        }
        if lock.cxx_abi() != release.cxx_abi {
            warn(format!(
                "wheels have the {} string ABI, so ops built with this toolchain will not load into them",
                release.cxx_abi
            ));
        }
        if let Some(glibc) = release.glibc.filter(|glibc| *glibc > lock.target.glibc) {
            warn(format!("wheels need glibc {glibc}, so on {} you must build TensorFlow itself", lock.target.name));
        }
        if lock.bazel.version.major() != release.bazel.major() {
            warn(format!("itself builds with Bazel {}, not {}", release.bazel, lock.bazel.version));
        }
        if catalog.cuda_eras.first().is_some_and(|oldest| release.cuda < oldest.from) {
            warn(format!(
                "was released for CUDA {}, which no pinned compiler fits; a GPU build needs 9.2 or later",
                release.cuda
            ));
        }
        if let Some(cuda) = &lock.cuda {
            if cuda.version.major() != release.cuda.major() {
                warn(format!(
                    "was released for CUDA {}, and may not build or load with {}",
                    release.cuda,
                    cuda.version.series()
                ));
            }
            if cuda.path.is_none() && !release.hermetic_cuda {
                warn("itself needs a whole toolkit with cuBLAS, cuDNN and CUPTI (--cuda PATH); the downloaded one builds custom ops".into());
            }
        }
        match &release.package {
            Some(package) if lock.bazel.package.path.as_ref() != Some(package) && lock.cuda.is_some() => refuse!(
                "TensorFlow {version} turns CUDA on only for a toolchain at //{package}";
                "move that folder away, then use --out {package}"
            ),
            _ => Ok(()),
        }
    }
}
