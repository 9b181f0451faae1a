//! What templates may ask about a toolchain. Each field of `RenderModel` is a variable of every template.
//!
//! `bazel`, `cuda` and `tensorflow` spell the toolchain's choices as each of those tools wants them.

mod bazel;
mod cuda;
mod tensorflow;

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::paths::{PayloadPaths, PrefixPaths, shipped_library_dirs};
use crate::base::version::Version;
use crate::catalog::components::{self, Component};
use crate::catalog::{Answers, Capabilities, GpuArch, Target};
use crate::toolchain::assemble::STAMP_PREFIX;
use crate::toolchain::spec::{CatalogPath, Compiler, Payload, Spec};
pub use bazel::ModuleModel;
use bazel::{ActionsModel, BazelModel, PackageModel, RcModel};
use cuda::CudaModel;
use tensorflow::TensorFlowModel;

const NOTICE: &str = "Written by `sysroot-forge make`, which refuses to overwrite edits made here.";

#[derive(Serialize)]
pub struct RenderModel<'a> {
    notice: &'static str,
    summary: String,
    /// The command that makes this toolchain again.
    command: String,
    /// The name after Bazel's `--config=`.
    config: String,
    triple: String,
    /// The file in the payload whose name tells Bazel that the payload is the lock's.
    stamp: String,
    target: &'a Target,
    glibc: Answers,
    compiler: Capable<&'a Compiler>,
    compiler_name: &'static str,
    clang_major: Option<u32>,
    cxx_headers_are_in_gcc_lib: bool,
    paths: PayloadPaths,
    prefixes: Vec<PrefixPaths>,
    /// Folders of shared libraries that the target lacks. A binary that links such a library gets a search path to it.
    shipped_library_dirs: Vec<String>,
    /// From the toolchain's folder, in the order of the search.
    pkg_config_dirs: Vec<String>,
    /// The variables that the `env.sh` of only some toolchains sets to a path.
    optional_variables: BTreeSet<&'static str>,
    #[serde(skip)]
    pub components: Vec<&'static Component>,
    /// The templates' function `has_component` reads this list.
    component_names: Vec<&'static str>,
    bazel: Capable<BazelModel<'a>>,
    cuda: Option<Capable<CudaModel<'a>>>,
    cuda_dir: &'static str,
    /// The GPUs that get machine code, as in `70 80`.
    gpu_machine_code: String,
    /// The GPUs that get PTX.
    gpu_ptx: String,
    tensorflow: Option<Capable<TensorFlowModel<'a>>>,
    hands_payload_cuda_to_tensorflow: bool,
    /// Whether the toolchain has the script `configure-tensorflow`.
    pub configures_tensorflow: bool,
    #[serde(flatten)]
    pub rc: RcModel,
    #[serde(flatten)]
    actions: ActionsModel,
    #[serde(flatten)]
    package: PackageModel,
    #[serde(skip)]
    spec: &'a Spec,
}

/// A tool with its rows of `sysroots/capabilities.toml`. A template sees both under one name, as in
/// `bazel.version` and `bazel.has_platforms`.
#[derive(Serialize)]
struct Capable<T> {
    #[serde(flatten)]
    tool: T,
    #[serde(flatten)]
    answers: Answers,
}

impl<'a> RenderModel<'a> {
    pub fn new(payload: &'a Payload) -> Result<Self> {
        let spec = &payload.resolved.spec;
        let target = &spec.target;
        let compiler = &spec.compiler;
        let capabilities = Capabilities::load()?;

        let compiler_answers = match compiler.clang {
            Some(clang) => capabilities.clang.answers_for(clang),
            None => capabilities.gcc.answers_for(compiler.gcc),
        };
        let bazel =
            Capable { tool: BazelModel::new(&spec.bazel), answers: capabilities.bazel.answers_for(spec.bazel.version) };
        let mut cuda = None;
        let mut gpus: &[GpuArch] = &[];
        if let Some(chosen) = &spec.cuda {
            cuda =
                Some(Capable { tool: CudaModel::new(chosen), answers: capabilities.cuda.answers_for(chosen.version) });
            gpus = &chosen.gpu_archs;
        }
        let mut tensorflow = None;
        if let Some(chosen) = &spec.tensorflow {
            let tool = TensorFlowModel::new(chosen, gpus, &capabilities)?;
            tensorflow = Some(Capable { tool, answers: capabilities.tensorflow.answers_for(chosen.version) });
        }

        let rc = RcModel::new(spec, &capabilities)?;
        let paths = PayloadPaths::new(spec);
        let prefixes = PrefixPaths::all(spec);
        let components = payload.resolved.components();
        Ok(Self {
            notice: NOTICE,
            summary: spec.summary(),
            command: spec.make_command(&target.name, spec.catalogs.iter().map(CatalogPath::in_readme)),
            config: spec.config_name(),
            triple: target.triple(),
            stamp: format!("{STAMP_PREFIX}{}", payload.digest),
            target,
            glibc: capabilities.glibc.answers_for(target.glibc),
            compiler: Capable { tool: compiler, answers: compiler_answers },
            compiler_name: if compiler.clang.is_some() { "clang" } else { "gcc" },
            clang_major: compiler.clang.map(Version::major),
            cxx_headers_are_in_gcc_lib: compiler.cxx_headers.starts_with("lib/"),
            pkg_config_dirs: pkg_config_dirs(&prefixes, &paths),
            paths,
            prefixes,
            shipped_library_dirs: shipped_library_dirs(spec),
            optional_variables: optional_variables(),
            component_names: components.iter().map(|component| component.name.as_str()).collect(),
            components,
            bazel,
            cuda,
            cuda_dir: spec.cuda_dir(),
            gpu_machine_code: gpu_models(gpus.iter().filter(|gpu| !gpu.ptx)),
            gpu_ptx: gpu_models(gpus.iter().filter(|gpu| gpu.ptx)),
            tensorflow,
            hands_payload_cuda_to_tensorflow: spec.hands_payload_cuda_to_tensorflow(),
            configures_tensorflow: spec.tensorflow_fork().is_some() && rc.in_workspace.is_some(),
            rc,
            actions: ActionsModel::new(spec),
            package: PackageModel::new(spec, None, &capabilities)?,
            spec,
        })
    }

    /// The same toolchain, as the Bazel module fetches it.
    pub fn in_module(self, module: &ModuleModel) -> Result<Self> {
        let package = PackageModel::new(self.spec, Some(module), &Capabilities::load()?)?;
        Ok(Self { package, ..self })
    }
}

/// A prefix's packages come before the sysroot's packages.
fn pkg_config_dirs(prefixes: &[PrefixPaths], payload: &PayloadPaths) -> Vec<String> {
    let mut dirs = Vec::new();
    for prefix in prefixes {
        dirs.extend_from_slice(&prefix.pkg_config_dirs);
    }
    for dir in &payload.pkg_config_dirs {
        dirs.push(format!("payload/{dir}"));
    }
    dirs
}

fn optional_variables() -> BTreeSet<&'static str> {
    let names = components::all().iter().flat_map(|component| component.environment.keys());
    names.map(String::as_str).collect()
}

fn gpu_models<'a>(gpus: impl Iterator<Item = &'a GpuArch>) -> String {
    let models: Vec<String> = gpus.map(GpuArch::model).collect();
    models.join(" ")
}
