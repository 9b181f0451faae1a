//! From a lock to the text files that a project checks in. The text itself is in `templates/`.

mod model;
mod tables;
mod templates;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use tera::Context;

use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::base::names::InnerPath;
use crate::base::text::shell_word;
use crate::lock::{CudaCompiler, Lock};
use model::RenderModel;
use templates::Templates;

pub const CONFIGURE_TENSORFLOW: &str = "configure-tensorflow";
const WRAPPER: &str = "crosstool_wrapper_driver_is_not_gcc";
const COMPILERS: [&str; 9] = ["cc", "c++", "gcc", "g++", "cpp", "clang", "clang++", "nvcc", WRAPPER];
const TOOLS: [&str; 19] = [
    "cc",
    "c++",
    "gcc",
    "g++",
    "cpp",
    "gcov",
    "addr2line",
    "ar",
    "as",
    "c++filt",
    "ld",
    "nm",
    "objcopy",
    "objdump",
    "ranlib",
    "readelf",
    "size",
    "strings",
    "strip",
];

pub type Files = BTreeMap<InnerPath, String>;

/// Every checked-in file but the lock.
pub fn files(lock: &Lock) -> Result<Files> {
    let model = RenderModel::new(lock)?;
    let mut renderer = Renderer::new(&model)?;
    let Lock { compiler, bazel, cuda, .. } = lock;
    let has_starlark_config = model.bazel.can("has_starlark_config");
    let has_nvcc = cuda.as_ref().is_some_and(|cuda| cuda.compiler == CudaCompiler::Nvcc);
    let outputs = [
        (".gitattributes", "gitattributes", true),
        (".gitignore", "gitignore", true),
        ("README.md", "README.md.tera", true),
        ("env.sh", "env.sh", true),
        ("toolchain.cmake", "toolchain.cmake", true),
        ("toolchain.bazelrc", "bazel/toolchain.bazelrc", true),
        ("BUILD", "bazel/BUILD.tera", true),
        ("WORKSPACE", "bazel/WORKSPACE.tera", bazel.package.path.is_none()),
        ("defs.bzl", "bazel/defs.bzl", model.bazel.can("has_starlark_rules")),
        ("cc_toolchain_config.bzl", "bazel/cc_toolchain_config.bzl", has_starlark_config),
        ("CROSSTOOL", "bazel/CROSSTOOL", !has_starlark_config),
        (CONFIGURE_TENSORFLOW, "tensorflow/configure.sh", model.configures_tensorflow),
        ("default.bazelrc", "tensorflow/default.bazelrc", model.configures_tensorflow),
        ("bin/forge.sh", "bin/forge.sh", true),
        ("bin/gcc.specs", "bin/gcc.specs", compiler.clang.is_none()),
        ("bin/host_compiler_for_nvcc", "wrapper/callback.sh", has_nvcc),
    ];
    let mut files = Files::new();
    for (path, template, _) in outputs.into_iter().filter(|(.., wanted)| *wanted) {
        files.insert(path.parse()?, renderer.render(template)?);
    }

    let shared_by_tools: String =
        files.iter().filter(|(path, _)| path.folder() == "bin").map(|(_, text)| &**text).collect();
    let cuda_version = cuda.as_ref().map(|cuda| cuda.version.to_string()).unwrap_or_default();
    let identity = Sha256::of(shared_by_tools + &cuda_version);
    let has_clang = compiler.clang.is_some();
    let optional = [
        ("clang", has_clang),
        ("clang++", has_clang),
        ("dwp", compiler.gold),
        ("nvcc", cuda.is_some()),
        (WRAPPER, true),
    ];
    for tool in TOOLS.into_iter().chain(optional.into_iter().filter_map(|(tool, wanted)| wanted.then_some(tool))) {
        renderer.context.insert("tool", tool);
        renderer.context.insert("identity", &COMPILERS.contains(&tool).then_some(identity));
        let template = if tool == WRAPPER { "wrapper/main.sh" } else { "bin/tool.sh" };
        files.insert(format!("bin/{tool}").parse()?, renderer.render(template)?);
    }
    Ok(files)
}

pub fn is_script(text: &str) -> bool {
    text.starts_with("#!")
}

pub fn is_compiler(path: &str) -> bool {
    path.strip_prefix("bin/").is_some_and(|tool| COMPILERS.contains(&tool))
}

/// The line for `.bazelrc`. `None` for an external repository, from which nothing can be imported.
pub fn import_line(lock: &Lock) -> Result<Option<String>> {
    Ok(RenderModel::new(lock)?.rc.import_line)
}

/// What to build after `configure-tensorflow`, if the toolchain has one.
pub fn tensorflow_build_steps(lock: &Lock) -> Result<Option<String>> {
    let model = RenderModel::new(lock)?;
    model.configures_tensorflow.then(|| Renderer::new(&model)?.render("tensorflow/build-steps.txt")).transpose()
}

pub fn needs_local_rc(lock: &Lock) -> bool {
    lock.tensorflow.is_some() && lock.cuda.is_some()
}

/// `local.bazelrc`, for a toolchain that lives in `folder`.
pub fn local_rc(lock: &Lock, folder: &Path) -> Result<String> {
    let Some(text) = folder.to_str().filter(|text| !text.contains(|c: char| c.is_control() || c == '\\')) else {
        refuse!(
            "the path {} cannot be written in a Bazel rc file", folder.display();
            "use a folder whose name is UTF-8, with no backslash or control character"
        );
    };
    let mut renderer = Renderer::new(&RenderModel::new(lock)?)?;
    renderer.context.insert("folder", &shell_word(text));
    renderer.render("bazel/local.bazelrc")
}

/// What to paste into a workspace that uses a packed toolchain. `rc` is its `toolchain.bazelrc`.
pub fn http_archive(lock: &Lock, rc: &str, file: &str, url: &str, sha256: Sha256) -> Result<String> {
    let repository = lock.config_name().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let rc = rc.replace(&format!("={}:", lock.bazel.package), &format!("=@{repository}//:"));
    let is_flags = |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("try-import");
    let mut renderer = Renderer::new(&RenderModel::new(lock)?)?;
    renderer.context.insert("rc", &rc.lines().filter(is_flags).collect::<Vec<_>>().join("\n"));
    renderer.context.insert("repository", &repository);
    renderer.context.insert("file", file);
    renderer.context.insert("url", url);
    renderer.context.insert("sha256", &sha256);
    renderer.render("bazel/http_archive.txt")
}

struct Renderer {
    templates: Templates,
    context: Context,
}

impl Renderer {
    fn new(model: &RenderModel) -> Result<Self> {
        let (templates, mut context) = (Templates::load()?, Context::from_serialize(model)?);
        tables::add(&mut context, &templates)?;
        Ok(Self { templates, context })
    }

    fn render(&self, template: &str) -> Result<String> {
        self.templates.render(template, &self.context)
    }
}
