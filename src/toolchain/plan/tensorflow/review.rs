//! Judges a finished plan against its TensorFlow release. What is known to fail is refused, and what is
//! doubtful gets a warning.

use anyhow::Result;

use super::Preset;
use crate::base::error::refuse;
use crate::catalog::Catalog;
use crate::toolchain::choices::{Addon, CudaCompiler};
use crate::toolchain::spec::{Cuda, Spec};

impl Preset<'_> {
    /// Each doubt is the rest of a sentence that starts with the release's name, as in "TensorFlow 2.4 is known to
    /// break".
    pub fn review(&self, spec: &Spec, catalog: &Catalog, warnings: &mut Vec<String>) -> Result<()> {
        let mut doubts = Vec::new();
        doubts.extend(self.doubt_about_compiler(spec));
        doubts.extend(self.doubts_about_wheels_and_bazel(spec));
        doubts.extend(self.doubt_about_released_cuda(catalog));
        if let Some(cuda) = &spec.cuda {
            self.check_compiler_for_cuda(spec, cuda)?;
            self.check_package(spec)?;
            doubts.extend(self.doubts_about_cuda(cuda));
            doubts.extend(self.own_downloads_that_do_not_load(spec, cuda, catalog));
        }
        for doubt in doubts {
            warnings.push(format!("TensorFlow {} {doubt}", self.version));
        }
        Ok(())
    }

    /// Refuses a compiler with which the release's GPU code is known not to compile.
    fn check_compiler_for_cuda(&self, spec: &Spec, cuda: &Cuda) -> Result<()> {
        let Self { version, release, fork } = self;
        let Some(clang) = spec.compiler.clang else {
            let Some(working) = self.clang_in_place_of_gcc(cuda) else { return Ok(()) };
            refuse!(
                "nvcc {} cannot compile the abseil of TensorFlow {version} with GCC", cuda.version.series();
                "leave the compiler out and `make` picks Clang {working}, or use a newer CUDA"
            );
        };
        let clang = clang.major();
        if let Some(newest) = release.rules_clang
            && *fork
            && clang > newest
        {
            refuse!(
                "the CUDA rules of TensorFlow {version} know Clang up to {newest}, not {clang}";
                "use an older Clang; `sysroot-forge list` shows the choices"
            );
        }
        if let Some(newest) = release.nvcc_clang
            && cuda.compiler == CudaCompiler::Nvcc
            && clang > newest
        {
            refuse!(
                "nvcc cannot compile the abseil of TensorFlow {version} with Clang {clang}";
                "use --clang {newest}"
            );
        }
        Ok(())
    }

    /// The earliest releases turn CUDA on only if the toolchain is one particular Bazel package.
    fn check_package(&self, spec: &Spec) -> Result<()> {
        let Some(package) = &self.release.package else { return Ok(()) };
        if spec.bazel.package.path.as_ref() != Some(package) {
            refuse!(
                "TensorFlow {} turns CUDA on only for a toolchain at //{package}", self.version;
                "move that folder away, then use --out {package}"
            );
        }
        Ok(())
    }

    fn doubt_about_compiler(&self, spec: &Spec) -> Option<String> {
        let release = self.release;
        let gcc = spec.compiler.gcc.major();
        if spec.compiler.clang.is_some() {
            if release.clang {
                return None;
            }
            return Some("was not built with Clang upstream, and is not known to compile with it".into());
        }
        if let Some(newest) = release.newest_gcc.filter(|newest| gcc > *newest) {
            return Some(format!("is known to break with GCC {gcc}; use {newest} or older"));
        }
        if let Some(oldest) = release.oldest_gcc.filter(|oldest| gcc < *oldest) {
            return Some(format!("is known to break with GCC {gcc}; it needs {oldest} or newer"));
        }
        if release.only_clang && self.fork {
            return Some("is supported upstream only with Clang; add --clang 18".into());
        }
        None
    }

    fn doubts_about_wheels_and_bazel(&self, spec: &Spec) -> Vec<String> {
        let release = self.release;
        let mut doubts = Vec::new();
        if spec.cxx_abi() != release.cxx_abi {
            doubts.push(format!(
                "wheels have the {} string ABI, so ops built with this toolchain will not load into them",
                release.cxx_abi
            ));
        }
        if let Some(glibc) = release.glibc.filter(|glibc| *glibc > spec.target.glibc) {
            doubts.push(format!(
                "wheels need glibc {glibc}, so for {} build TensorFlow itself, or give the wheels to `repair --retrofit`",
                spec.target.name
            ));
        }
        if spec.bazel.version.major() != release.bazel.major() {
            doubts.push(format!("itself builds with Bazel {}, not {}", release.bazel, spec.bazel.version));
        }
        doubts
    }

    fn doubt_about_released_cuda(&self, catalog: &Catalog) -> Option<String> {
        let released_for = self.release.cuda;
        let oldest_era = catalog.cuda_eras.first()?;
        if released_for >= oldest_era.from {
            return None;
        }
        Some(format!(
            "was released for CUDA {released_for}, which no pinned compiler fits; a GPU build needs 9.2 or later"
        ))
    }

    fn doubts_about_cuda(&self, cuda: &Cuda) -> Vec<String> {
        let release = self.release;
        let mut doubts = Vec::new();
        if cuda.version.major() != release.cuda.major() {
            let (released_for, chosen) = (release.cuda, cuda.version.series());
            doubts.push(format!("was released for CUDA {released_for}, and may not build or load with {chosen}"));
        }
        if let (Some(released_for), Some(chosen)) = (release.cudnn, cuda.addons.get(&Addon::Cudnn))
            && self.fork
            && chosen.major != released_for
        {
            let chosen = chosen.major;
            doubts.push(format!("was released for cuDNN {released_for}, and gets cuDNN {chosen}"));
        }
        doubts
    }

    /// A doubt for each library that TensorFlow's build would download by itself and that cannot load on the target.
    fn own_downloads_that_do_not_load(&self, spec: &Spec, cuda: &Cuda, catalog: &Catalog) -> Vec<String> {
        if !self.fork {
            return Vec::new();
        }
        let Some(presets) = &catalog.tensorflow else { return Vec::new() };
        let mut doubts = Vec::new();
        for download in &presets.own_downloads {
            let is_replaced = download.library.as_ref().is_some_and(|library| cuda.has_addon(library));
            if self.version < download.from || is_replaced || spec.target.provides(&download.needs) {
                continue;
            }
            let (title, remedy) = (&download.title, &download.remedy);
            doubts.push(format!("asks for {title}, which does not load on {}. {remedy}", spec.target.name));
        }
        doubts
    }
}
