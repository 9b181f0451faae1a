//! TensorFlow presets. This file chooses a release's preset and says what the release needs of CUDA.
//! `review` judges the finished plan, in which flags may have overridden the preset.

mod review;

use anyhow::{Context, Result};

use super::{Notes, Question};
use crate::base::error::refuse;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::{Capabilities, CudaBuild, TensorFlowRelease};
use crate::toolchain::choices::{Choices, TensorFlowChoice};
use crate::toolchain::spec::{Cuda, TensorFlow};

pub struct Preset<'a> {
    pub version: Version,
    pub release: &'a TensorFlowRelease,
    /// The workspace is TensorFlow itself, not a project that builds against a wheel.
    fork: bool,
}

impl<'a> Preset<'a> {
    /// The preset that `--tensorflow` asks for, if the flag was given.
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
        let presets = catalog.tensorflow.as_ref().context("the catalog has no TensorFlow presets")?;
        match presets.each().into_iter().find(|(version, _)| *version == wanted.series()) {
            Some((version, release)) => Ok(Some(Self { version, release, fork: found.in_tensorflow })),
            None => refuse!(
                "there is no preset for TensorFlow {wanted}";
                "presets go up to {}, and `sysroot-forge list` shows them; name the nearest with --tensorflow", presets.last
            ),
        }
    }

    /// Whether TensorFlow's own table of CUDA downloads lists this toolkit release. Without a table, any release is
    /// accepted.
    pub fn accepts_cuda(&self, release: Version) -> bool {
        self.release.cuda_releases.is_empty() || self.release.cuda_releases.contains(&release)
    }

    /// Whether a fork must be given all of NVIDIA's libraries. Later releases can download the libraries
    /// themselves, but take either every library from us or none. A custom op needs no library.
    pub fn needs_whole_toolkit(&self, choices: &Choices) -> bool {
        let downloads_its_own = self.release.hermetic_cuda && choices.cuda_libraries.is_empty();
        self.fork && !downloads_its_own
    }

    /// The Clang to take in place of GCC, if this nvcc cannot compile the release's headers with GCC.
    pub fn clang_in_place_of_gcc(&self, cuda: &Cuda) -> Option<u32> {
        let takes_gcc_from = self.release.nvcc_gcc_from?;
        if cuda.version < takes_gcc_from { self.release.nvcc_clang } else { None }
    }

    /// Whether the release can use this build of a CUDA library. Only cuDNN matters: each major version of cuDNN
    /// drops functions that earlier releases of TensorFlow call.
    pub fn suits(&self, build: &CudaBuild) -> bool {
        &*build.library != "cudnn" || self.release.cudnn.is_none_or(|major| major == build.version.major())
    }

    /// Refuses a toolkit or a GPU that this release cannot use, and completes the list of GPUs as TensorFlow would.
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
        let machine_code: Vec<_> = cuda.gpu_archs.iter().map(|arch| arch.as_machine_code()).collect();
        cuda.gpu_archs.extend(machine_code);
        cuda.gpu_archs.sort();
        cuda.gpu_archs.dedup();
        Ok(())
    }

    /// Checks an installed toolkit. A missing part stops a build of TensorFlow itself, and is only a warning for a
    /// project that builds against a wheel.
    fn check_toolkit(&self, question: &Question, cuda: &Cuda, warnings: &mut Vec<String>) -> Result<()> {
        let Self { version, release, .. } = self;
        let Some(toolkit) = &question.found.toolkit else { return Ok(()) };
        if !release.cuda_releases.is_empty() && self.cuda_release(cuda).is_none() {
            let mut known: Vec<_> = release.cuda_releases.iter().map(|known| known.series()).collect();
            known.dedup();
            refuse!("TensorFlow {version} does not know CUDA {}", cuda.version; "install one of {}", text::list(known));
        }
        let Some(lacks) = cuda.missing_for_tensorflow(&toolkit.unmet_needs, *version, release.hermetic_cuda) else {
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

    /// The release under which TensorFlow knows an installed toolkit. Such a toolkit states only its series, such as
    /// 12.4, and TensorFlow wants a full version from its own table.
    fn cuda_release(&self, cuda: &Cuda) -> Option<Version> {
        let is_installed = cuda.path.is_some();
        if !is_installed {
            return None;
        }
        let in_series = self.release.cuda_releases.iter().filter(|known| known.series() == cuda.version.series());
        in_series.max().copied()
    }

    pub fn spec(&self, cuda: Option<&Cuda>) -> TensorFlow {
        let TensorFlowRelease { standard, hermetic_cuda, .. } = *self.release;
        let cuda_release = cuda.and_then(|cuda| self.cuda_release(cuda));
        TensorFlow { version: self.version, standard, hermetic_cuda, cuda_release, fork: self.fork }
    }
}
