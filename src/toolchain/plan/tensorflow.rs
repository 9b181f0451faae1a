//! TensorFlow presets: what a release needs of CUDA, and what is known to break when flags override it.

use anyhow::{Context, Result};

use super::{Notes, Question};
use crate::base::error::refuse;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::{Capabilities, Catalog, CudaBuild, TensorFlowRelease, ToolkitNeed};
use crate::toolchain::choices::{GpuArch, TensorFlowChoice};
use crate::toolchain::spec::{Cuda, Spec, TensorFlow};

pub struct Preset<'a> {
    pub version: Version,
    pub release: &'a TensorFlowRelease,
    /// The workspace is TensorFlow itself, not a project that builds against a wheel.
    fork: bool,
}

impl<'a> Preset<'a> {
    pub fn choose(question: &Question<'a>, notes: &mut Notes) -> Result<Option<Self>> {
        let Question { catalog, choices, found, .. } = *question;
        let wanted = match (choices.tensorflow, found.tensorflow_release) {
            (None, _) => return Ok(None),
            (Some(TensorFlowChoice::Auto), Some(checked_out)) => {
                notes.reasons.push(format!("TensorFlow {checked_out}: the checkout says so"));
                checked_out
            }
            (Some(TensorFlowChoice::Auto), None) => refuse!(
                "--tensorflow auto found no TensorFlow checkout that states its release around the toolchain's folder";
                "give --out a folder inside the checkout, such as third_party/el7, or name the release: --tensorflow 2.15"
            ),
            (Some(TensorFlowChoice::Release(stated)), checked_out) => {
                if let Some(other) = checked_out.filter(|release| *release != stated.series()) {
                    notes.warnings.push(format!(
                        "this checkout is TensorFlow {other}, not {stated}; --tensorflow auto would follow it"
                    ));
                }
                stated
            }
        };
        let table = catalog.tensorflow.as_ref().context("the catalog has no TensorFlow presets")?;
        match table.each().find(|(version, _)| *version == wanted.series()) {
            Some((version, release)) => Ok(Some(Self { version, release, fork: found.in_tensorflow })),
            None => refuse!(
                "there is no preset for TensorFlow {wanted}";
                "presets go up to {}, and `sysroot-forge list` shows them; name the nearest with --tensorflow", table.last
            ),
        }
    }

    /// Whether the release's own table of CUDA downloads, if it has one, lists this toolkit release.
    pub fn accepts_cuda(&self, release: Version) -> bool {
        self.release.cuda_releases.is_empty() || self.release.cuda_releases.contains(&release)
    }

    /// Later releases download NVIDIA's libraries themselves, and a custom op needs none.
    pub fn needs_whole_toolkit(&self) -> bool {
        self.fork && !self.release.hermetic_cuda
    }

    /// Each major version of cuDNN drops functions that the releases before it call.
    pub fn suits(&self, build: &CudaBuild) -> bool {
        &*build.library != "cudnn" || self.release.cudnn.is_none_or(|major| major == build.version.major())
    }

    /// Refuses what this release cannot use, and completes the list of GPUs as it would.
    pub fn fit_cuda(&self, question: &Question, cuda: &mut Cuda, warnings: &mut Vec<String>) -> Result<()> {
        self.check_toolkit(question, cuda, warnings)?;
        if !self.fork {
            return Ok(());
        }
        let variant = cuda.gpu_archs.iter().find(|arch| arch.variant.is_some());
        if let Some(arch) = variant
            && !Capabilities::load()?.tensorflow.holds("has_gpu_variants", self.version)?
        {
            refuse!("TensorFlow {} does not know {arch}", self.version; "use --gpu-arch sm_{}", arch.number);
        }
        // TensorFlow has no way to ask for PTX alone, and NCCL's device link needs the machine code.
        let machine_code: Vec<_> = cuda.gpu_archs.iter().map(|arch| GpuArch { ptx: false, ..*arch }).collect();
        cuda.gpu_archs.extend(machine_code);
        cuda.gpu_archs.sort();
        cuda.gpu_archs.dedup();
        Ok(())
    }

    fn check_toolkit(&self, question: &Question, cuda: &Cuda, warnings: &mut Vec<String>) -> Result<()> {
        let Self { version, release, .. } = self;
        let Some(toolkit) = &question.found.toolkit else { return Ok(()) };
        if !release.cuda_releases.is_empty() && self.cuda_release(cuda).is_none() {
            let mut known: Vec<_> = release.cuda_releases.iter().map(|known| known.series()).collect();
            known.dedup();
            refuse!("TensorFlow {version} does not know CUDA {}", cuda.version; "install one of {}", text::list(known));
        }
        let Some(lacks) = ToolkitNeed::list(&toolkit.unmet_needs, cuda, *version, release.hermetic_cuda) else {
            return Ok(());
        };
        if self.fork {
            refuse!(
                "TensorFlow {version} needs what this CUDA toolkit lacks: {lacks}";
                "install them, or download them as in --cuda-libraries cudnn; for a cuDNN in another folder, add --cudnn PATH"
            );
        }
        warnings.push(format!("TensorFlow {version} itself needs what this CUDA toolkit lacks: {lacks}"));
        Ok(())
    }

    /// An installed toolkit states only its series, and TensorFlow wants a release from its table.
    fn cuda_release(&self, cuda: &Cuda) -> Option<Version> {
        let in_series = self.release.cuda_releases.iter().filter(|known| known.series() == cuda.version.series());
        in_series.max().copied().filter(|_| cuda.path.is_some())
    }

    pub fn spec(&self, cuda: Option<&Cuda>) -> TensorFlow {
        let TensorFlowRelease { standard, hermetic_cuda, .. } = *self.release;
        let cuda_release = cuda.and_then(|cuda| self.cuda_release(cuda));
        TensorFlow { version: self.version, standard, hermetic_cuda, cuda_release, fork: self.fork }
    }

    pub fn review(&self, spec: &Spec, catalog: &Catalog, warnings: &mut Vec<String>) -> Result<()> {
        let Self { version, release, fork } = self;
        let mut warn = |problem: String| warnings.push(format!("TensorFlow {version} {problem}"));
        let gcc = spec.compiler.gcc.major();
        if spec.compiler.clang.is_some() {
            if !release.clang {
                warn("was not built with Clang upstream, and is not known to compile with it".into());
            }
        } else if let Some(newest) = release.newest_gcc.filter(|newest| gcc > *newest) {
            warn(format!("is known to break with GCC {gcc}; use {newest} or older"));
        } else if let Some(oldest) = release.oldest_gcc.filter(|oldest| gcc < *oldest) {
            warn(format!("is known to break with GCC {gcc}; it needs {oldest} or newer"));
        } else if release.only_clang && *fork {
            warn("is supported upstream only with Clang; add --clang 18".into());
        }
        if spec.cxx_abi() != release.cxx_abi {
            warn(format!(
                "wheels have the {} string ABI, so ops built with this toolchain will not load into them",
                release.cxx_abi
            ));
        }
        if let Some(glibc) = release.glibc.filter(|glibc| *glibc > spec.target.glibc) {
            warn(format!("wheels need glibc {glibc}, so on {} you must build TensorFlow itself", spec.target.name));
        }
        if spec.bazel.version.major() != release.bazel.major() {
            warn(format!("itself builds with Bazel {}, not {}", release.bazel, spec.bazel.version));
        }
        if catalog.cuda_eras.first().is_some_and(|oldest| release.cuda < oldest.from) {
            warn(format!(
                "was released for CUDA {}, which no pinned compiler fits; a GPU build needs 9.2 or later",
                release.cuda
            ));
        }
        if let Some(cuda) = spec.cuda.as_ref().filter(|cuda| cuda.version.major() != release.cuda.major()) {
            warn(format!(
                "was released for CUDA {}, and may not build or load with {}",
                release.cuda,
                cuda.version.series()
            ));
        }
        match &release.package {
            Some(package) if spec.bazel.package.path.as_ref() != Some(package) && spec.cuda.is_some() => refuse!(
                "TensorFlow {version} turns CUDA on only for a toolchain at //{package}";
                "move that folder away, then use --out {package}"
            ),
            _ => Ok(()),
        }
    }
}
