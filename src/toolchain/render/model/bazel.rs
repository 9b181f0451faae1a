//! What templates may ask about Bazel: the toolchain's package, its rc file, and Bazel's names for actions and tools.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;

use crate::base::names::{Arch, Name, NamePath};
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

/// The names of the repositories around a toolchain that the Bazel module fetches.
#[derive(Clone, Serialize)]
pub struct ModuleModel {
    files: String,
    install: String,
    /// The other toolchains that the same extension declares.
    siblings: Vec<Name>,
}

impl ModuleModel {
    /// `module/private/repositories.bzl` gives the repositories these names.
    pub fn new(repository: &Name, siblings: &[Name]) -> Self {
        Self {
            files: format!("{repository}_files"),
            install: format!("{repository}_install"),
            siblings: siblings.into(),
        }
    }
}

/// The choices that several of Bazel's files must agree on.
#[derive(Serialize)]
pub struct PackageModel {
    /// `None` for a toolchain that `make` writes.
    module: Option<ModuleModel>,
    /// Whether the package refuses the platform of another toolchain. The module does that for its own toolchains.
    checks_platform: bool,
    /// Whether headers are inputs one by one, and not by the folder.
    lists_each_header: bool,
    /// Whether the package lists its headers for `layering_check`.
    has_module_map: bool,
    /// Whether each shared object would hide a C++ library of its own, whose state a test's other parts cannot see.
    links_tests_statically: bool,
}

impl PackageModel {
    pub fn new(spec: &Spec, module: Option<&ModuleModel>, capabilities: &Capabilities) -> Result<Self> {
        let holds = |name| capabilities.bazel.holds(name, spec.bazel.version);
        let compiler = &spec.compiler;
        Ok(Self {
            module: module.cloned(),
            checks_platform: module.is_none() && holds("has_platforms")?,
            lists_each_header: module.is_some() && holds("needs_directory_tracking")?,
            has_module_map: compiler.clang.is_some() && holds("has_header_checks")?,
            links_tests_statically: compiler.devtoolset.is_none() && !compiler.shared_runtime,
        })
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
    /// The name of a header and a library that only our toolchains have. A build that picks another compiler fails
    /// with this name in its message.
    guard: &'static str,
    /// The start of a feature's name that does nothing but tell which folder has defined the config.
    signature: String,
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
            guard: "Bazel-did-not-select-a-sysroot-forge-toolchain",
            signature: format!("config_{}_is_from:", spec.config_name()),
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
    /// The script in `bin/` for each action that Bazel finds no tool for by itself.
    action_tools: BTreeMap<&'static str, &'static str>,
    compile_actions: &'static [&'static str],
    cxx_actions: &'static [&'static str],
    link_actions: &'static [&'static str],
    /// The value of `-fsanitize=` for each of Bazel's features.
    sanitizers: BTreeMap<&'static str, &'static str>,
}

impl ActionsModel {
    pub fn new(spec: &Spec) -> Self {
        let arch = spec.target.arch;
        let mut tool_paths = BTreeMap::from([("compat-ld", "ld"), ("gcc", WRAPPER)]);
        for tool in ["ar", "cpp", "dwp", "gcov", "ld", "nm", "objcopy", "objdump", "strip"] {
            tool_paths.insert(tool, tool);
        }
        let mut action_tools =
            BTreeMap::from([("objcopy_embed_data", "objcopy"), ("validate-static-library", "check_duplicate_symbols")]);
        if spec.compiler.clang.is_some() {
            tool_paths.extend([("llvm-cov", "llvm-cov"), ("llvm-profdata", "llvm-profdata")]);
            action_tools.insert("llvm-cov", "llvm-cov");
        }
        Self {
            cpu: if arch == Arch::X86_64 { "k8" } else { "aarch64" },
            tool_paths,
            action_tools,
            compile_actions: &[
                "assemble",
                "preprocess-assemble",
                "c-compile",
                "c++-compile",
                "c++-header-parsing",
                "linkstamp-compile",
                "lto-backend",
            ],
            cxx_actions: &["c++-compile", "c++-header-parsing", "linkstamp-compile"],
            link_actions: &[
                "c++-link-executable",
                "c++-link-dynamic-library",
                "c++-link-nodeps-dynamic-library",
                "lto-index-for-executable",
                "lto-index-for-dynamic-library",
                "lto-index-for-nodeps-dynamic-library",
            ],
            sanitizers: BTreeMap::from([
                ("asan", "address"),
                ("lsan", "leak"),
                ("msan", "memory"),
                ("tsan", "thread"),
                ("ubsan", "undefined"),
            ]),
        }
    }
}
