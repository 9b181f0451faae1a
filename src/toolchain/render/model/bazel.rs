//! What templates may ask about Bazel: the toolchain's package, its rc file, and Bazel's names for actions and tools.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::base::names::{Arch, NamePath};
use crate::catalog::Capabilities;
use crate::toolchain::choices::CudaCompiler;
use crate::toolchain::spec::{Bazel, Spec};

const WRAPPER: &str = "crosstool_wrapper_driver_is_not_gcc";

#[derive(Serialize)]
pub struct BazelModel<'a> {
    #[serde(flatten)]
    chosen: &'a Bazel,
    package_path: Option<&'a NamePath>,
}

impl<'a> BazelModel<'a> {
    pub fn new(chosen: &'a Bazel) -> Self {
        Self { chosen, package_path: chosen.package.path.as_ref() }
    }
}

/// The values that `toolchain.bazelrc` is written with.
#[derive(Serialize)]
pub struct RcModel {
    /// The toolchain's folder as an rc file names it. `None` in an external repository, from which no rc file can be
    /// imported.
    pub in_workspace: Option<String>,
    /// The line that the user adds to the workspace's `.bazelrc`.
    pub import_line: Option<String>,
    /// The name of a header and a library that only this toolchain has. A build that picks another compiler fails
    /// with this name in its message.
    guard: String,
    /// Bazel's flag that sets a variable for repository rules.
    env_flag: &'static str,
    /// TensorFlow's configs that would undo the toolchain's settings.
    cuda_configs: Vec<&'static str>,
}

impl RcModel {
    pub fn new(spec: &Spec, capabilities: &Capabilities) -> Result<Self> {
        let package = &spec.bazel.package;
        let in_workspace = match (&package.repository, &package.path) {
            (None, Some(path)) => Some(format!("%workspace%/{path}")),
            _ => None,
        };
        let cuda_configs = match (&spec.cuda, &spec.tensorflow) {
            (None, None) => vec![],
            (Some(cuda), Some(_)) if cuda.compiler == CudaCompiler::Clang => vec!["cuda", "cuda_clang"],
            _ => vec!["cuda"],
        };
        let has_repo_env = capabilities.bazel.holds("has_repo_env", spec.bazel.version)?;
        Ok(Self {
            import_line: in_workspace.as_ref().map(|folder| format!("import {folder}/toolchain.bazelrc")),
            in_workspace,
            guard: format!("Bazel-did-not-select-the-{}-toolchain", spec.config_name()),
            env_flag: if has_repo_env { "--repo_env" } else { "--action_env" },
            cuda_configs,
        })
    }
}

/// Bazel's names for what a C++ toolchain does.
#[derive(Serialize)]
pub struct ActionsModel {
    cpu: &'static str,
    /// The script in `bin/` for each of Bazel's tools.
    tool_paths: BTreeMap<&'static str, &'static str>,
    compile_actions: &'static [&'static str],
    cxx_actions: &'static [&'static str],
    link_actions: &'static [&'static str],
    /// The value of `-fsanitize=` for each of Bazel's features.
    sanitizers: BTreeMap<&'static str, &'static str>,
}

impl ActionsModel {
    pub fn new(arch: Arch) -> Self {
        let mut tool_paths = BTreeMap::from([("compat-ld", "ld"), ("gcc", WRAPPER)]);
        for tool in ["ar", "cpp", "dwp", "gcov", "ld", "nm", "objcopy", "objdump", "strip"] {
            tool_paths.insert(tool, tool);
        }
        Self {
            cpu: if arch == Arch::X86_64 { "k8" } else { "aarch64" },
            tool_paths,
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
