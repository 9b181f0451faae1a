//! The text for a toolchain that is a repository of its own in Bazel: one that the module fetches, or a packed one.

use std::path::Path;

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::model::{ModuleModel, RenderModel};
use super::renderer::Renderer;
use super::{Files, files_of, renderer_for};
use crate::base::digest::Sha256;
use crate::toolchain::spec::{Payload, Resolved, Spec};

/// The module's repository of labels. Its files do not depend on the payload, which need not exist yet.
pub fn label_files(resolved: &Resolved, module: &ModuleModel) -> Result<Files> {
    let payload = Payload { resolved: resolved.clone(), digest: Sha256::of("") };
    let renderer = renderer_for(&RenderModel::new(&payload)?.in_module(module)?)?;
    let mut files = Files::new();
    for (path, template) in [("BUILD", "bazel/labels.tera"), ("defs.bzl", "bazel/defs.bzl")] {
        files.insert(path.parse()?, renderer.render(template)?);
    }
    Ok(files)
}

/// The text files of the module's repository that holds the payload.
pub fn repository_files(payload: &Payload, module: &ModuleModel) -> Result<Files> {
    let mut files = files_of(payload, &RenderModel::new(payload)?.in_module(module)?)?;
    // These two describe a folder that is checked in.
    files.remove("README.md");
    files.remove("toolchain.bazelrc");
    Ok(files)
}

/// The `BUILD` file of the module's repository that holds the minimal install, which is the file `entry`.
pub fn install_build_file(entry: &Path) -> Result<String> {
    let mut renderer = Renderer::without_toolchain()?;
    renderer.set("entry", &entry);
    renderer.render("bazel/install.tera")
}

/// The `MODULE.bazel` of a packed toolchain.
pub fn packed_module_file(payload: &Payload) -> Result<String> {
    renderer_for_pack(payload)?.render("bazel/MODULE.bazel.tera")
}

/// What to paste into a workspace that uses a packed toolchain. `rc` is its `toolchain.bazelrc`.
pub fn http_archive(payload: &Payload, rc: &str, file: &str, url: &str, sha256: Sha256) -> Result<String> {
    let spec = &payload.resolved.spec;
    // The archive is an external repository, so its labels change, and none of its rc files can be imported.
    let rc = rc.replace(&format!("={}:", spec.bazel.package), &format!("=@{}//:", repository_name(spec)));
    let is_flags = |line: &&str| !line.is_empty() && !line.starts_with('#') && !line.starts_with("try-import");
    let flag_lines: Vec<&str> = rc.lines().filter(is_flags).collect();
    let mut renderer = renderer_for_pack(payload)?;
    renderer.set("rc", &flag_lines.join("\n"));
    renderer.set("file", &file);
    renderer.set("url", &url);
    renderer.set("sha256", &sha256);
    renderer.set("integrity", &format!("sha256-{}", STANDARD.encode(sha256.bytes())));
    renderer.render("bazel/http_archive.txt")
}

fn renderer_for_pack(payload: &Payload) -> Result<Renderer> {
    let repository = repository_name(&payload.resolved.spec);
    let mut renderer = renderer_for(&RenderModel::new(payload)?)?;
    renderer.set("module_name", &module_name(&repository));
    renderer.set("repository", &repository);
    Ok(renderer)
}

fn repository_name(spec: &Spec) -> String {
    spec.config_name().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// A module's name is in lower case, starts with a letter, and ends with a letter or a digit.
fn module_name(repository: &str) -> String {
    let name = repository.to_lowercase();
    let is_usable = name.starts_with(|c: char| c.is_ascii_lowercase()) && !name.ends_with('_');
    if is_usable { name } else { format!("packed_{name}_toolchain") }
}
