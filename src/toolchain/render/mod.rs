//! From a payload to the text files that a project checks in. The text itself is in `templates/`.
//!
//! `model` holds what templates may ask about a toolchain, and `joined_components` and `toml_templates` add the values
//! that are themselves rendered. A `Renderer` joins these values with the `templates`. This file says which template
//! becomes which file.

mod joined_components;
mod model;
#[cfg(test)]
mod name_tests;
mod paths;
mod renderer;
mod repositories;
mod templates;
#[cfg(test)]
mod tests;
mod toml_templates;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;

use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::base::names::{Arch, InnerPath};
use crate::base::text::shell_word;
use crate::catalog::Capabilities;
use crate::toolchain::spec::Payload;
use joined_components::JoinedComponents;
pub use model::ModuleModel;
use model::RenderModel;
pub use paths::{PayloadPaths, PrefixPaths, shipped_library_dirs};
use renderer::Renderer;
pub use repositories::{http_archive, install_build_file, label_files, packed_module_file, repository_files};

pub const CONFIGURE_TENSORFLOW: &str = "configure-tensorflow";

pub type Files = BTreeMap<InnerPath, String>;

/// The path and the template of each file that every toolchain has.
const COMMON_FILES: [(&str, &str); 9] = [
    (".gitattributes", "gitattributes"),
    (".gitignore", "gitignore"),
    ("README.md", "README.md.tera"),
    ("env.sh", "env.sh"),
    ("toolchain.cmake", "toolchain.cmake"),
    ("meson.ini", "meson.ini"),
    ("gdb.py", "gdb.py.tera"),
    ("toolchain.bazelrc", "bazel/toolchain.bazelrc"),
    ("BUILD", "bazel/BUILD.tera"),
];

/// Every checked-in file but the lock.
pub fn files(payload: &Payload) -> Result<Files> {
    files_of(payload, &RenderModel::new(payload)?)
}

fn files_of(payload: &Payload, model: &RenderModel) -> Result<Files> {
    let mut renderer = renderer_for(model)?;
    let mut files = Files::new();
    for (path, template) in templates_by_path(payload, model)? {
        files.insert(path.parse()?, renderer.render(template)?);
    }

    // A compiler's script holds the identity, so that ccache and sccache can tell toolchains apart by the script's text.
    let identity = compiler_identity(&files, payload);
    for tool in model.components.iter().flat_map(|component| &component.tools) {
        let tools_identity = if tool.compiles { Some(identity) } else { None };
        renderer.set("identity", &tools_identity);
        for name in &tool.names {
            renderer.set("tool", name);
            let prologue = renderer.render("bin/prologue.sh")?;
            let command = renderer.fill_in(&tool.run)?;
            files.insert(format!("bin/{name}").parse()?, format!("{prologue}{}\n", command.trim_end()));
        }
    }
    Ok(files)
}

/// The files of this toolchain that are each rendered from one template. The tools' scripts are not among them.
fn templates_by_path(payload: &Payload, model: &RenderModel) -> Result<BTreeMap<&'static str, &'static str>> {
    let bazel = &payload.resolved.spec.bazel;
    let capabilities = Capabilities::load()?.bazel;
    let mut templates = BTreeMap::from(COMMON_FILES);
    let is_root_of_repository = bazel.package.path.is_none();
    if is_root_of_repository {
        templates.insert("WORKSPACE", "bazel/WORKSPACE.tera");
    }
    if capabilities.holds("has_starlark_rules", bazel.version)? {
        templates.insert("defs.bzl", "bazel/defs.bzl");
    }
    if capabilities.holds("has_starlark_config", bazel.version)? {
        templates.insert("cc_toolchain_config.bzl", "bazel/cc_toolchain_config.bzl");
    } else {
        templates.insert("CROSSTOOL", "bazel/CROSSTOOL");
    }
    if payload.resolved.spec.target.arch != Arch::HOST {
        templates.insert("bin/emulator", "bin/emulator.sh");
    }
    if model.configures_tensorflow {
        templates.insert(CONFIGURE_TENSORFLOW, "tensorflow/configure.sh");
        templates.insert("default.bazelrc", "tensorflow/default.bazelrc");
    }
    for &component in &model.components {
        for (path, template) in &component.files {
            templates.insert(path, template);
        }
    }
    Ok(templates)
}

/// A renderer that has the model, and the values that are rendered from the model.
fn renderer_for(model: &RenderModel) -> Result<Renderer> {
    let mut renderer = Renderer::new(model)?;
    let components = JoinedComponents::new(&model.components, &renderer)?;
    renderer.set("components", &components);
    toml_templates::add_values(&mut renderer)?;
    Ok(renderer)
}

/// A digest that differs between any two toolchains whose compilers could give different objects.
fn compiler_identity(files: &Files, payload: &Payload) -> Sha256 {
    let spec = &payload.resolved.spec;
    let mut identity = String::new();
    for (path, text) in files {
        if path.folder() == "bin" {
            identity += text;
        }
    }
    if let Some(cuda) = &spec.cuda {
        identity += &cuda.version.to_string();
    }
    for folder in &spec.choices.prefixes {
        identity += &format!("\n{}", folder.display());
    }
    Sha256::of(identity)
}

pub fn is_script(text: &str) -> bool {
    text.starts_with("#!")
}

/// The line for `.bazelrc`. `None` for an external repository, from which nothing can be imported.
pub fn import_line(payload: &Payload) -> Result<Option<String>> {
    Ok(RenderModel::new(payload)?.rc.import_line)
}

/// What to build after running `configure-tensorflow`. `None` if the toolchain has no such script.
pub fn tensorflow_build_steps(payload: &Payload) -> Result<Option<String>> {
    let model = RenderModel::new(payload)?;
    if !model.configures_tensorflow {
        return Ok(None);
    }
    let mut renderer = renderer_for(&model)?;
    renderer.set("for_gpu", &payload.resolved.spec.cuda.is_some());
    renderer.render("tensorflow/build-steps.txt").map(Some)
}

/// The text of `local.bazelrc` for a toolchain that lives in `folder`. Only TensorFlow with CUDA needs the file.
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
    let mut renderer = renderer_for(&RenderModel::new(payload)?)?;
    renderer.set("folder", &shell_word(text));
    renderer.render("bazel/local.bazelrc").map(Some)
}
