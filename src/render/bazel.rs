//! What the Bazel templates need beyond the lock: features, action inputs and tool paths.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tera::Context;

use super::WRAPPER;
use super::templates::Templates;
use crate::base::names::Arch;
use crate::base::version::Version;
use crate::lock::Lock;

pub const FIRST_WITH_STARLARK_RULES: Version = Version::new(0, 19);
pub const FIRST_WITH_STARLARK_CONFIG: Version = Version::new(0, 25);
const FIRST_WITH_REPO_ENV: Version = Version::new(1, 0);

const COMPILE_ACTIONS: [&str; 6] =
    ["assemble", "preprocess-assemble", "c-compile", "c++-compile", "c++-header-parsing", "linkstamp-compile"];
const LINK_ACTIONS: [&str; 3] = ["c++-link-executable", "c++-link-dynamic-library", "c++-link-nodeps-dynamic-library"];

#[derive(Deserialize)]
struct Features {
    feature: Vec<Feature>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Feature {
    name: String,
    why: String,
    enabled: bool,
    only_with: Option<String>,
    compile: Vec<String>,
    link: Vec<String>,
}

pub fn add_values(context: &mut Context, lock: &Lock, templates: &Templates) -> Result<()> {
    let same_name = ["ar", "cpp", "dwp", "gcov", "ld", "nm", "objcopy", "objdump", "strip"].map(|tool| (tool, tool));
    let tool_paths: BTreeMap<_, _> = same_name.into_iter().chain([("compat-ld", "ld"), ("gcc", WRAPPER)]).collect();
    context.insert("tool_paths", &tool_paths);
    context.insert("compile_actions", &COMPILE_ACTIONS);
    context.insert("link_actions", &LINK_ACTIONS);
    context.insert("cpu", if lock.target.arch == Arch::X86_64 { "k8" } else { "aarch64" });
    context.insert("guard", &format!("Bazel-did-not-select-the-{}-toolchain", lock.config_name()));
    context.insert("env_flag", if lock.bazel.version < FIRST_WITH_REPO_ENV { "--action_env" } else { "--repo_env" });
    context.insert("sanitizers", &BTreeMap::from([("asan", "address"), ("tsan", "thread"), ("ubsan", "undefined")]));
    context.insert("import_line", &import_line(lock));
    let local_rc = in_workspace(lock, "local.bazelrc").filter(|_| needs_local_rc(lock));
    context.insert("local_rc", &local_rc);

    let features: Features = toml::from_str(&templates.render("bazel/features.toml", context)?)?;
    context.insert("features", &features.feature);
    let inputs: BTreeMap<String, BTreeSet<String>> = toml::from_str(&templates.render("bazel/inputs.toml", context)?)?;
    context.insert("inputs", &inputs);
    Ok(())
}

pub fn needs_local_rc(lock: &Lock) -> bool {
    lock.tensorflow.is_some() && lock.cuda.is_some()
}

/// The line for `.bazelrc`. `None` for an external repository, from which nothing can be imported.
pub fn import_line(lock: &Lock) -> Option<String> {
    in_workspace(lock, "toolchain.bazelrc").map(|path| format!("import {path}"))
}

fn in_workspace(lock: &Lock, file: &str) -> Option<String> {
    let package = &lock.bazel.package;
    package.path.as_ref().filter(|_| package.repository.is_none()).map(|path| format!("%workspace%/{path}/{file}"))
}
