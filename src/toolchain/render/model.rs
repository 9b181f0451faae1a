//! What templates may ask: the toolchain's parts, what each can do, and the payload's paths.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::paths::{PayloadPaths, PrefixPaths, shipped_library_dirs};
use crate::base::names::{Arch, NamePath};
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::components::{self, Component};
use crate::catalog::cuda_libraries::{self, CudaLibrary};
use crate::catalog::{Answers, Capabilities, Target};
use crate::toolchain::assemble::STAMP_PREFIX;
use crate::toolchain::choices::{Addon, CudaCompiler, GpuArch};
use crate::toolchain::spec::{AddonPlace, Bazel, CatalogPath, Compiler, Cuda, Payload, Spec, TensorFlow};

const WRAPPER: &str = "crosstool_wrapper_driver_is_not_gcc";
const NOTICE: &str = "Written by `sysroot-forge make`, which refuses to overwrite edits made here.";

#[derive(Serialize)]
pub struct RenderModel<'a> {
    notice: &'static str,
    summary: String,
    command: String,
    config: String,
    triple: String,
    stamp: String,
    target: &'a Target,
    glibc: Answers,
    compiler: Capable<&'a Compiler>,
    compiler_name: &'static str,
    clang_major: Option<u32>,
    cxx_headers_are_in_gcc_lib: bool,
    paths: PayloadPaths,
    prefixes: Vec<PrefixPaths>,
    /// Folders of shared libraries that the target lacks. What links one gets a search path to it.
    shipped_library_dirs: Vec<String>,
    /// From the toolchain's folder, in the order of the search.
    pkg_config_dirs: Vec<String>,
    /// The variables that the `env.sh` of only some toolchains sets to a path.
    optional_variables: BTreeSet<&'static str>,
    #[serde(skip)]
    pub components: Vec<&'static Component>,
    pub bazel: Capable<BazelModel<'a>>,
    cuda: Option<Capable<CudaModel<'a>>>,
    cuda_dir: &'static str,
    gpu_machine_code: String,
    gpu_ptx: String,
    tensorflow: Option<Capable<TensorFlowModel<'a>>>,
    hands_payload_cuda_to_tensorflow: bool,
    /// Whether there is a `configure-tensorflow`.
    pub configures_tensorflow: bool,
    #[serde(flatten)]
    pub rc: RcModel,
    #[serde(flatten)]
    actions: ActionsModel,
}

/// A part of the toolchain, with its rows of `sysroots/capabilities.toml`.
#[derive(Serialize)]
pub struct Capable<T> {
    #[serde(flatten)]
    part: T,
    #[serde(flatten)]
    answers: Answers,
}

#[derive(Serialize)]
pub struct BazelModel<'a> {
    #[serde(flatten)]
    chosen: &'a Bazel,
    package_path: Option<&'a NamePath>,
}

#[derive(Serialize)]
struct CudaModel<'a> {
    #[serde(flatten)]
    chosen: &'a Cuda,
    series: Version,
    addons: &'a BTreeMap<Addon, AddonPlace>,
    labels: Vec<CudaLabel>,
    /// The labels that are whole without a shared library.
    header_only: Vec<&'static str>,
    /// The GPUs, as CMake and PyTorch spell them.
    cmake_gpus: String,
    torch_gpus: String,
}

/// One of NVIDIA's libraries as a Bazel target.
#[derive(Serialize)]
struct CudaLabel {
    name: &'static str,
    /// Globs of its own shared libraries, then of those that it loads.
    shared: Vec<&'static str>,
}

#[derive(Serialize)]
struct TensorFlowModel<'a> {
    #[serde(flatten)]
    chosen: &'a TensorFlow,
    gpu_variable: &'static str,
    /// The toolchain's GPUs, as this release spells them.
    gpus: String,
}

#[derive(Serialize)]
pub struct RcModel {
    /// The folder as an rc file names it. `None` in an external repository, from which nothing can be imported.
    in_workspace: Option<String>,
    pub import_line: Option<String>,
    guard: String,
    env_flag: &'static str,
    /// TensorFlow's configs that would undo the toolchain's settings.
    cuda_configs: Vec<&'static str>,
}

/// Bazel's names for what a C++ toolchain does.
#[derive(Serialize)]
struct ActionsModel {
    cpu: &'static str,
    tool_paths: BTreeMap<&'static str, &'static str>,
    compile_actions: &'static [&'static str],
    cxx_actions: &'static [&'static str],
    link_actions: &'static [&'static str],
    sanitizers: BTreeMap<&'static str, &'static str>,
}

impl<'a> RenderModel<'a> {
    pub fn new(payload: &'a Payload) -> Result<Self> {
        let spec @ Spec { target, compiler, bazel, .. } = &payload.resolved.spec;
        let tables = Capabilities::load()?;
        let gpu_archs = spec.cuda.as_ref().map_or(&[][..], |cuda| &cuda.gpu_archs);
        let models = |ptx| gpu_archs.iter().filter(|arch| arch.ptx == ptx).map(GpuArch::model).collect::<Vec<_>>();
        let bazel = Capable {
            part: BazelModel { chosen: bazel, package_path: bazel.package.path.as_ref() },
            answers: tables.bazel.of(bazel.version),
        };
        let rc = RcModel::new(spec, bazel.can("has_repo_env"));
        let (paths, prefixes) = (PayloadPaths::new(spec), PrefixPaths::all(spec));
        let in_prefixes = prefixes.iter().flat_map(|prefix| prefix.pkg_config_dirs.clone());
        let pkg_config_dirs =
            in_prefixes.chain(paths.pkg_config_dirs.iter().map(|dir| format!("payload/{dir}"))).collect();
        Ok(Self {
            notice: NOTICE,
            summary: spec.summary(),
            command: spec.make_command(&spec.target.name, spec.catalogs.iter().map(CatalogPath::in_readme)),
            config: spec.config_name(),
            triple: target.triple(),
            stamp: format!("{STAMP_PREFIX}{}", payload.digest),
            target,
            glibc: tables.glibc.of(target.glibc),
            compiler: Capable {
                part: compiler,
                answers: compiler.clang.map_or(tables.gcc.of(compiler.gcc), |clang| tables.clang.of(clang)),
            },
            compiler_name: if compiler.clang.is_some() { "clang" } else { "gcc" },
            clang_major: compiler.clang.map(Version::major),
            cxx_headers_are_in_gcc_lib: compiler.cxx_headers.starts_with("lib/"),
            paths,
            shipped_library_dirs: shipped_library_dirs(spec),
            prefixes,
            pkg_config_dirs,
            optional_variables: optional_variables(),
            components: payload.resolved.components(),
            bazel,
            cuda: spec
                .cuda
                .as_ref()
                .map(|cuda| Capable { part: CudaModel::new(cuda), answers: tables.cuda.of(cuda.version) }),
            cuda_dir: spec.cuda_dir(),
            gpu_machine_code: models(false).join(" "),
            gpu_ptx: models(true).join(" "),
            tensorflow: spec.tensorflow.as_ref().map(|preset| tensorflow(preset, gpu_archs, &tables)),
            hands_payload_cuda_to_tensorflow: spec.hands_payload_cuda_to_tensorflow(),
            configures_tensorflow: spec.tensorflow_fork().is_some() && rc.in_workspace.is_some(),
            rc,
            actions: ActionsModel::new(target.arch),
        })
    }
}

impl<'a> CudaModel<'a> {
    fn new(chosen: &'a Cuda) -> Self {
        let label = |library: &'static CudaLibrary| {
            let needed = library.with_needs(chosen.version).into_iter().flat_map(|part| &part.shared);
            let shared = needed.map(String::as_str).collect();
            CudaLabel { name: &library.name, shared }
        };
        let has_label = |library: &&CudaLibrary| !library.shared.is_empty() && library.exists_in(chosen.version);
        let labelled = || cuda_libraries::all().iter().filter(has_label);
        let spelt = |spell: fn(&GpuArch) -> String| chosen.gpu_archs.iter().map(spell).collect::<Vec<_>>().join(";");
        Self {
            chosen,
            series: chosen.version.series(),
            addons: &chosen.addons,
            labels: labelled().map(label).collect(),
            header_only: labelled().filter(|library| library.is_header_only).map(|library| &*library.name).collect(),
            cmake_gpus: spelt(|arch| format!("{}-{}", arch.model(), if arch.ptx { "virtual" } else { "real" })),
            torch_gpus: spelt(|arch| {
                let variant = arch.variant.map(String::from).unwrap_or_default();
                format!("{}.{}{variant}{}", arch.number / 10, arch.number % 10, if arch.ptx { "+PTX" } else { "" })
            }),
        }
    }
}

impl<T> Capable<T> {
    pub fn can(&self, capability: &str) -> bool {
        self.answers.get(capability) == Some(&true)
    }
}

fn optional_variables() -> BTreeSet<&'static str> {
    let names = components::all().iter().flat_map(|component| component.environment.keys());
    names.map(String::as_str).collect()
}

fn tensorflow<'a>(chosen: &'a TensorFlow, archs: &[GpuArch], tables: &Capabilities) -> Capable<TensorFlowModel<'a>> {
    let answers = tables.tensorflow.of(chosen.version);
    let mut gpus: Vec<String> = if answers.get("has_gpu_flags") == Some(&true) {
        // To TensorFlow, compute_80 is both the PTX and the machine code.
        let is_implied = |arch: &GpuArch| !arch.ptx && archs.contains(&GpuArch { ptx: true, ..*arch });
        archs.iter().filter(|arch| !is_implied(arch)).map(GpuArch::to_string).collect()
    } else {
        archs.iter().map(|arch| format!("{}.{}", arch.number / 10, arch.number % 10)).collect()
    };
    gpus.dedup();
    let gpu_variable =
        if chosen.hermetic_cuda { "HERMETIC_CUDA_COMPUTE_CAPABILITIES" } else { "TF_CUDA_COMPUTE_CAPABILITIES" };
    Capable { part: TensorFlowModel { chosen, gpu_variable, gpus: text::list(gpus).replace(' ', "") }, answers }
}

impl RcModel {
    fn new(spec: &Spec, has_repo_env: bool) -> Self {
        let package = &spec.bazel.package;
        let path = package.path.as_ref().filter(|_| package.repository.is_none());
        let in_workspace = path.map(|path| format!("%workspace%/{path}"));
        let cuda_configs = match (&spec.cuda, &spec.tensorflow) {
            (None, None) => vec![],
            (Some(cuda), Some(_)) if cuda.compiler == CudaCompiler::Clang => vec!["cuda", "cuda_clang"],
            _ => vec!["cuda"],
        };
        Self {
            import_line: in_workspace.as_ref().map(|folder| format!("import {folder}/toolchain.bazelrc")),
            in_workspace,
            guard: format!("Bazel-did-not-select-the-{}-toolchain", spec.config_name()),
            env_flag: if has_repo_env { "--repo_env" } else { "--action_env" },
            cuda_configs,
        }
    }
}

impl ActionsModel {
    fn new(arch: Arch) -> Self {
        let same_name =
            ["ar", "cpp", "dwp", "gcov", "ld", "nm", "objcopy", "objdump", "strip"].map(|tool| (tool, tool));
        Self {
            cpu: if arch == Arch::X86_64 { "k8" } else { "aarch64" },
            tool_paths: same_name.into_iter().chain([("compat-ld", "ld"), ("gcc", WRAPPER)]).collect(),
            compile_actions: &[
                "assemble",
                "preprocess-assemble",
                "c-compile",
                "c++-compile",
                "c++-header-parsing",
                "linkstamp-compile",
            ],
            cxx_actions: &["c++-compile", "c++-header-parsing", "linkstamp-compile"],
            link_actions: &["c++-link-executable", "c++-link-dynamic-library", "c++-link-nodeps-dynamic-library"],
            sanitizers: BTreeMap::from([("asan", "address"), ("tsan", "thread"), ("ubsan", "undefined")]),
        }
    }
}
