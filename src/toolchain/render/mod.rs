//! From a payload to the text files that a project checks in. The text itself is in `templates/`.

mod model;
mod paths;
mod renderer;
mod tables;
mod templates;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::base::names::InnerPath;
use crate::base::text::shell_word;
use crate::toolchain::spec::Payload;
use model::RenderModel;
pub use paths::{PayloadPaths, PrefixPaths, shipped_library_dirs};
use renderer::Renderer;

pub const CONFIGURE_TENSORFLOW: &str = "configure-tensorflow";

pub type Files = BTreeMap<InnerPath, String>;

/// Every checked-in file but the lock.
pub fn files(payload: &Payload) -> Result<Files> {
    let model = RenderModel::new(payload)?;
    let mut renderer = Renderer::new(&model)?;
    let has_starlark_config = model.bazel.can("has_starlark_config");
    let outputs = [
        (".gitattributes", "gitattributes", true),
        (".gitignore", "gitignore", true),
        ("README.md", "README.md.tera", true),
        ("env.sh", "env.sh", true),
        ("toolchain.cmake", "toolchain.cmake", true),
        ("meson.ini", "meson.ini", true),
        ("gdb.py", "gdb.py.tera", true),
        ("toolchain.bazelrc", "bazel/toolchain.bazelrc", true),
        ("BUILD", "bazel/BUILD.tera", true),
        ("WORKSPACE", "bazel/WORKSPACE.tera", payload.resolved.spec.bazel.package.path.is_none()),
        ("defs.bzl", "bazel/defs.bzl", model.bazel.can("has_starlark_rules")),
        ("cc_toolchain_config.bzl", "bazel/cc_toolchain_config.bzl", has_starlark_config),
        ("CROSSTOOL", "bazel/CROSSTOOL", !has_starlark_config),
        (CONFIGURE_TENSORFLOW, "tensorflow/configure.sh", model.configures_tensorflow),
        ("default.bazelrc", "tensorflow/default.bazelrc", model.configures_tensorflow),
    ];
    let mut files = Files::new();
    for (path, template, _) in outputs.into_iter().filter(|(.., wanted)| *wanted) {
        files.insert(path.parse()?, renderer.render(template)?);
    }
    for (path, template) in model.components.iter().flat_map(|component| &component.files) {
        files.insert(path.clone(), renderer.render(template)?);
    }

    let identity = compiler_identity(&files, payload);
    for tool in model.components.iter().flat_map(|component| &component.tools) {
        renderer.set("identity", &tool.compiles.then_some(identity));
        for name in &tool.names {
            renderer.set("tool", name);
            let script =
                format!("{}{}\n", renderer.render("bin/prologue.sh")?, renderer.fill_in(&tool.run)?.trim_end());
            files.insert(format!("bin/{name}").parse()?, script);
        }
    }
    Ok(files)
}

/// Differs between any two toolchains whose compilers could give different objects.
fn compiler_identity(files: &Files, payload: &Payload) -> Sha256 {
    let shared_by_tools: String =
        files.iter().filter(|(path, _)| path.folder() == "bin").map(|(_, text)| &**text).collect();
    let spec = &payload.resolved.spec;
    let cuda_version = spec.cuda.as_ref().map(|cuda| cuda.version.to_string());
    let prefixes: String = spec.choices.prefixes.iter().map(|folder| format!("\n{}", folder.display())).collect();
    Sha256::of(shared_by_tools + &cuda_version.unwrap_or_default() + &prefixes)
}

pub fn is_script(text: &str) -> bool {
    text.starts_with("#!")
}

/// The line for `.bazelrc`. `None` for an external repository, from which nothing can be imported.
pub fn import_line(payload: &Payload) -> Result<Option<String>> {
    Ok(RenderModel::new(payload)?.rc.import_line)
}

/// What to build after `configure-tensorflow`, if the toolchain has one.
pub fn tensorflow_build_steps(payload: &Payload) -> Result<Option<String>> {
    let model = RenderModel::new(payload)?;
    if !model.configures_tensorflow {
        return Ok(None);
    }
    let mut renderer = Renderer::new(&model)?;
    renderer.set("for_gpu", &payload.resolved.spec.cuda.is_some());
    renderer.render("tensorflow/build-steps.txt").map(Some)
}

/// `local.bazelrc`, if it is needed, for a toolchain that lives in `folder`.
pub fn local_rc(payload: &Payload, folder: &Path) -> Result<Option<String>> {
    let spec = &payload.resolved.spec;
    if spec.tensorflow.is_none() || spec.cuda.is_none() {
        return Ok(None);
    }
    let Some(text) = folder.to_str().filter(|text| !text.contains(|c: char| c.is_control() || c == '\\')) else {
        refuse!(
            "the path {} cannot be written in a Bazel rc file", folder.display();
            "use a folder whose name is UTF-8, with no backslash or control character"
        );
    };
    let mut renderer = Renderer::new(&RenderModel::new(payload)?)?;
    renderer.set("folder", &shell_word(text));
    renderer.render("bazel/local.bazelrc").map(Some)
}

/// What to paste into a workspace that uses a packed toolchain. `rc` is its `toolchain.bazelrc`.
pub fn http_archive(payload: &Payload, rc: &str, file: &str, url: &str, sha256: Sha256) -> Result<String> {
    let spec = &payload.resolved.spec;
    let repository = spec.config_name().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let rc = rc.replace(&format!("={}:", spec.bazel.package), &format!("=@{repository}//:"));
    let is_flags = |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("try-import");
    let mut renderer = Renderer::new(&RenderModel::new(payload)?)?;
    renderer.set("rc", &rc.lines().filter(is_flags).collect::<Vec<_>>().join("\n"));
    renderer.set("repository", &repository);
    renderer.set("file", &file);
    renderer.set("url", &url);
    renderer.set("sha256", &sha256);
    renderer.render("bazel/http_archive.txt")
}
