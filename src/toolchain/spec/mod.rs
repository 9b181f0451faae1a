//! The values that the stages hand on. Each holds the one before it, and none changes once it is made.

mod catalog_path;
mod parts;

use std::path::{Path, PathBuf};

pub use catalog_path::CatalogPath;
pub use parts::{AddonPlace, Bazel, Compiler, Cuda, TensorFlow};

use crate::base::digest::Sha256;
use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::catalog::components::{self, Component, Traits};
use crate::catalog::{Target, cuda_libraries};
use crate::fetch::{Archive, Role};
use crate::toolchain::choices::{Choices, CudaCompiler, CxxAbi};

/// What a toolchain is. The planner decides all of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    pub catalogs: Vec<CatalogPath>,
    pub choices: Choices,
    pub target: Target,
    pub compiler: Compiler,
    pub cuda: Option<Cuda>,
    pub tensorflow: Option<TensorFlow>,
    pub bazel: Bazel,
}

/// All that decides a payload's bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolved {
    pub spec: Spec,
    pub recipe: u32,
    pub archives: Vec<Archive>,
}

/// A payload that has been assembled, here or on the machine that wrote the lock.
#[derive(Clone, Debug, PartialEq)]
pub struct Payload {
    pub resolved: Resolved,
    pub digest: Sha256,
}

impl Resolved {
    pub fn has_site_sysroot(&self) -> bool {
        self.archives.iter().any(|archive| archive.role == Role::SITE_SYSROOT)
    }

    /// Recipe 2 left the alignment of the debug sections that it emptied, which makes the linker pad a
    /// program's debug info. The libraries of GCC 7 and of the aarch64 compilers ask for no alignment.
    pub fn corrupts_debug_info(&self) -> bool {
        let has_aligned_debug_sections = self.spec.target.arch == Arch::X86_64 && self.spec.compiler.gcc.major() >= 8;
        self.recipe == 2 && has_aligned_debug_sections
    }

    /// Whether the sysroot holds more than glibc and the C++ library.
    pub fn has_more_libraries(&self) -> bool {
        !self.spec.choices.packages.is_empty() || self.has_site_sysroot()
    }

    pub fn components(&self) -> Vec<&'static Component> {
        let mut traits = self.spec.traits();
        traits.extend(self.has_more_libraries().then_some("more-libraries"));
        components::having(&traits)
    }
}

impl Spec {
    pub fn traits(&self) -> Traits<'_> {
        let Self { compiler, cuda, choices, .. } = self;
        let has_current_glibc = self.target.glibc >= Version::new(2, 17);
        let built_in = [
            ("gcc", compiler.clang.is_none()),
            ("clang", compiler.clang.is_some()),
            ("gold", compiler.gold),
            ("devtoolset", compiler.devtoolset.is_some()),
            ("private-runtime", compiler.devtoolset.is_none()),
            ("shared-runtime", compiler.shared_runtime),
            ("from-glibc-2.17", has_current_glibc),
            ("before-glibc-2.17", !has_current_glibc),
            ("prefix", !choices.prefixes.is_empty()),
            ("cuda", cuda.is_some()),
            ("nvcc", cuda.as_ref().is_some_and(|cuda| cuda.compiler == CudaCompiler::Nvcc)),
            ("cuda-libraries", cuda.as_ref().is_some_and(|cuda| !cuda.libraries.is_empty())),
            ("installed-cuda", self.installed_cuda().is_some()),
            ("host-python", self.uses_host_python()),
        ];
        let holding = built_in.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name);
        let packages = choices.packages.iter().filter_map(|package| self.pinned_package(package));
        holding.chain(choices.switches.names()).chain(packages.map(|component| component.name.as_str())).collect()
    }

    /// The component that stands for this `--package`. With a devtoolset, every package is an RPM.
    pub fn pinned_package(&self, name: &str) -> Option<&'static Component> {
        let stands_for = |component: &&Component| component.packages.iter().any(|own| own.eq_ignore_ascii_case(name));
        components::all().iter().find(stands_for).filter(|_| self.compiler.devtoolset.is_none())
    }

    pub fn rpm_packages(&self) -> Vec<Name> {
        self.choices.packages.iter().filter(|package| self.pinned_package(package).is_none()).cloned().collect()
    }

    /// The name after Bazel's `--config=`.
    pub fn config_name(&self) -> String {
        match self.target.arch {
            Arch::X86_64 => self.target.name.to_string(),
            other => format!("{}-{other}", self.target.name),
        }
    }

    pub fn cxx_abi(&self) -> CxxAbi {
        if self.compiler.devtoolset.is_some() || self.compiler.old_strings { CxxAbi::Old } else { CxxAbi::New }
    }

    /// Two runtimes with one name are interchangeable, so separate products can meet in a process.
    pub fn shared_runtime_name(&self) -> String {
        format!("libstdc++-gcc{}-glibc{}.so", self.compiler.gcc, self.target.glibc)
    }

    pub fn installed_cuda(&self) -> Option<&Path> {
        self.cuda.as_ref()?.path.as_deref()
    }

    /// Where the toolkit is, from the toolchain's folder.
    pub fn cuda_dir(&self) -> &'static str {
        if self.installed_cuda().is_some() { "local/cuda" } else { "payload/cuda" }
    }

    /// The release, if the workspace is TensorFlow itself.
    pub fn tensorflow_fork(&self) -> Option<&TensorFlow> {
        self.tensorflow.as_ref().filter(|tensorflow| tensorflow.fork)
    }

    /// Whether a release that would download NVIDIA's libraries is given the payload's instead.
    pub fn hands_payload_cuda_to_tensorflow(&self) -> bool {
        let (Some(tensorflow), Some(cuda)) = (self.tensorflow_fork(), &self.cuda) else { return false };
        let mut needed = cuda_libraries::all().iter().filter(|library| library.tensorflow);
        tensorflow.hermetic_cuda && cuda.path.is_none() && needed.all(|library| cuda.downloads(&library.name))
    }

    pub fn uses_host_python(&self) -> bool {
        self.choices.host_python || self.tensorflow.is_some()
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
        parts.extend(compiler.shared_runtime.then(|| "shared C++ runtime".into()));
        parts.extend(compiler.old_strings.then(|| "old string ABI".into()));
        parts.extend(self.cuda.as_ref().map(|cuda| format!("CUDA {}", cuda.version.series())));
        parts.extend(self.tensorflow.as_ref().map(|preset| format!("TensorFlow {}", preset.version)));
        parts.join(", ")
    }
}
