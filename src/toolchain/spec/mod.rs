//! The values that the stages of `make` hand on.
//!
//! A `Spec` says what a toolchain is. A `Resolved` adds the archives and the recipe to the spec, and a `Payload` adds
//! the digest of what was assembled. No value changes once it is made.

mod catalog_path;
mod parts;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use catalog_path::CatalogPath;
pub use parts::{AddonPlace, Bazel, Compiler, Cuda, TensorFlow};

use crate::base::digest::Sha256;
use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::catalog::components::{self, Component, Trait, Traits};
use crate::catalog::{CxxAbi, Target, cuda_libraries};
use crate::fetch::{Archive, Role};
use crate::toolchain::choices::{Choices, CudaCompiler};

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
    /// Whether any archive has this role.
    pub fn has_role(&self, role: &Role) -> bool {
        self.archives.iter().any(|archive| archive.role == *role)
    }

    pub fn has_site_sysroot(&self) -> bool {
        self.has_role(&Role::SITE_SYSROOT)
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
        if self.has_more_libraries() {
            traits.built_in.insert(Trait::MoreLibraries);
        }
        components::having(&traits)
    }
}

impl Spec {
    /// The traits that are known before the archives are. `Resolved::components` adds the remaining trait.
    pub fn traits(&self) -> Traits<'_> {
        let mut asked_for: BTreeSet<&str> = self.choices.switches.names().collect();
        for package in &self.choices.packages {
            if let Some(component) = self.pinned_package(package) {
                asked_for.insert(&component.name);
            }
        }
        Traits { built_in: self.built_in_traits(), asked_for }
    }

    fn built_in_traits(&self) -> BTreeSet<Trait> {
        let compiler = &self.compiler;
        let cuda = self.cuda.as_ref();
        let glibc_2_17 = Version::new(2, 17);
        let candidates = [
            (Trait::Gcc, compiler.clang.is_none()),
            (Trait::Clang, compiler.clang.is_some()),
            (Trait::Gold, compiler.gold),
            (Trait::Devtoolset, compiler.devtoolset.is_some()),
            (Trait::PrivateRuntime, compiler.devtoolset.is_none()),
            (Trait::SharedRuntime, compiler.shared_runtime),
            (Trait::FromGlibc2_17, self.target.glibc >= glibc_2_17),
            (Trait::BeforeGlibc2_17, self.target.glibc < glibc_2_17),
            (Trait::Prefix, !self.choices.prefixes.is_empty()),
            (Trait::Cuda, cuda.is_some()),
            (Trait::Nvcc, cuda.is_some_and(|cuda| cuda.compiler == CudaCompiler::Nvcc)),
            (Trait::CudaLibraries, cuda.is_some_and(|cuda| !cuda.libraries.is_empty())),
            (Trait::InstalledCuda, self.installed_cuda().is_some()),
            (Trait::HostPython, self.uses_host_python()),
        ];
        let mut traits = BTreeSet::new();
        for (candidate, holds) in candidates {
            if holds {
                traits.insert(candidate);
            }
        }
        traits
    }

    /// The component that supplies this `--package`. With a devtoolset there is none: every package is an RPM.
    pub fn pinned_package(&self, name: &str) -> Option<&'static Component> {
        if self.compiler.devtoolset.is_some() {
            return None;
        }
        let supplies_package =
            |component: &&Component| component.packages.iter().any(|own| own.eq_ignore_ascii_case(name));
        components::all().iter().find(supplies_package)
    }

    /// The `--package` names that no component supplies, and that must therefore be RPMs.
    pub fn rpm_packages(&self) -> Vec<Name> {
        self.choices.packages.iter().filter(|package| self.pinned_package(package).is_none()).cloned().collect()
    }

    /// The name after Bazel's `--config=`.
    pub fn config_name(&self) -> String {
        match &self.choices.name {
            Some(name) => name.to_string(),
            None => self.target_and_arch(),
        }
    }

    /// Such as `el7` or `el7-aarch64`.
    pub fn target_and_arch(&self) -> String {
        match self.target.arch {
            Arch::X86_64 => self.target.name.to_string(),
            other => format!("{}-{other}", self.target.name),
        }
    }

    pub fn cxx_abi(&self) -> CxxAbi {
        if self.compiler.devtoolset.is_some() || self.compiler.old_strings { CxxAbi::Old } else { CxxAbi::New }
    }

    /// The file name of the shared C++ library. Two libraries with the same name are interchangeable, so separately
    /// built products can meet in one process.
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

    /// The TensorFlow release, if the workspace is TensorFlow itself and not a project that builds against a wheel.
    pub fn tensorflow_fork(&self) -> Option<&TensorFlow> {
        self.tensorflow.as_ref().filter(|tensorflow| tensorflow.fork)
    }

    /// Whether a TensorFlow release that would download NVIDIA's libraries is given the payload's libraries instead.
    pub fn hands_payload_cuda_to_tensorflow(&self) -> bool {
        let (Some(tensorflow), Some(cuda)) = (self.tensorflow_fork(), &self.cuda) else { return false };
        let mut needed = cuda_libraries::all().iter().filter(|library| library.tensorflow);
        tensorflow.hermetic_cuda && cuda.path.is_none() && needed.all(|library| cuda.downloads(&library.name))
    }

    /// What to tell a user who is about to download files of NVIDIA's.
    pub fn licence_warning(&self) -> Option<&'static str> {
        let cuda = self.cuda.as_ref()?;
        let downloads_from_nvidia = cuda.path.is_none() || !cuda.libraries.is_empty();
        downloads_from_nvidia.then_some("NVIDIA's licence applies to the CUDA files; it is in payload/licenses")
    }

    pub fn uses_host_python(&self) -> bool {
        self.choices.host_python || self.tensorflow.is_some()
    }

    /// The folders of the toolchain's catalog files, where the site's own archives may lie.
    pub fn site_folders(&self, toolchain: &Path) -> Vec<PathBuf> {
        self.catalogs.iter().filter_map(|catalog| catalog.folder_from(toolchain)).collect()
    }

    /// The command that makes this target with these choices, less `--out`. `catalogs` are quoted for a shell already.
    pub fn make_command(&self, target: &str, catalogs: impl Iterator<Item = String>) -> String {
        let mut command = format!("sysroot-forge make {target}");
        for flag in self.choices.flags() {
            command += &format!(" {flag}");
        }
        for catalog in catalogs {
            command += &format!(" --catalog {catalog}");
        }
        command
    }

    /// Such as `CentOS 7 (glibc 2.17, x86_64), GCC 12.3.0`.
    pub fn summary(&self) -> String {
        let Self { target, compiler, .. } = self;
        let mut parts = vec![format!("{} (glibc {}, {})", target.title, target.glibc, target.arch)];
        match compiler.clang {
            Some(clang) => parts.push(format!("Clang {clang}")),
            None => parts.push(format!("GCC {}", compiler.gcc)),
        }
        if let Some(number) = compiler.devtoolset {
            parts.push(format!("devtoolset-{number}"));
        }
        if compiler.shared_runtime {
            parts.push("shared C++ runtime".into());
        }
        if compiler.old_strings {
            parts.push("old string ABI".into());
        }
        if let Some(cuda) = &self.cuda {
            parts.push(format!("CUDA {}", cuda.version.series()));
        }
        if let Some(tensorflow) = &self.tensorflow {
            parts.push(format!("TensorFlow {}", tensorflow.version));
        }
        parts.join(", ")
    }
}
