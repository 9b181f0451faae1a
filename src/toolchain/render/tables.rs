//! What is stated once for the several files that need it: the templates that render to TOML, and
//! the components' rows.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::renderer::Renderer;
use crate::catalog::components::{Component, Library};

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
    cxx: Vec<String>,
    link: Vec<String>,
}

#[derive(Deserialize)]
struct Settings {
    setting: Vec<Setting>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Setting {
    why: String,
    flags: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Variables {
    answers: BTreeMap<String, String>,
    fixed: BTreeMap<String, String>,
    paths: BTreeMap<String, String>,
}

/// What all of a toolchain's components say, filled in and joined.
#[derive(Default, Serialize)]
struct Joined {
    inputs: BTreeMap<&'static str, BTreeSet<String>>,
    include_dirs: Vec<String>,
    library_dirs: Vec<String>,
    linker: Option<&'static str>,
    libraries: Vec<&'static Library>,
    environment: BTreeMap<&'static str, String>,
    cmake: BTreeMap<&'static str, String>,
    meson: BTreeMap<&'static str, String>,
    cmake_roots: Vec<String>,
}

/// A later table may use an earlier one.
pub fn add(renderer: &mut Renderer, components: &[&'static Component]) -> Result<()> {
    renderer.set("components", &join(components, renderer)?);
    renderer.set("variables", &read::<Variables>("tensorflow/variables.toml", renderer)?);
    renderer.set("settings", &read::<Settings>("bazel/settings.toml", renderer)?.setting);
    renderer.set("features", &read::<Features>("bazel/features.toml", renderer)?.feature);
    Ok(())
}

fn read<T: DeserializeOwned>(name: &str, renderer: &Renderer) -> Result<T> {
    toml::from_str(&renderer.render(name)?).with_context(|| format!("{name} did not render as its table"))
}

fn join(components: &[&'static Component], renderer: &Renderer) -> Result<Joined> {
    let paths = |texts: &[String]| -> Result<Vec<String>> {
        Ok(renderer.fill_in(&texts.join(" "))?.split_whitespace().map(String::from).collect())
    };
    let variables = |table: &'static BTreeMap<String, String>| -> Result<Vec<_>> {
        table.iter().map(|(name, path)| Ok((name.as_str(), renderer.fill_in(path)?))).collect()
    };
    let mut joined = Joined::default();
    for component in components {
        for (action, globs) in &component.inputs {
            joined.inputs.entry(action).or_default().extend(paths(globs)?);
        }
        joined.include_dirs.extend(paths(&component.include_dirs)?);
        joined.library_dirs.extend(paths(&component.library_dirs)?);
        joined.linker = component.linker.as_deref().or(joined.linker);
        joined.libraries.extend(&component.libraries);
        joined.environment.extend(variables(&component.environment)?);
        joined.cmake.extend(variables(&component.cmake)?);
        joined.meson.extend(variables(&component.meson)?);
        joined.cmake_roots.extend(paths(&component.cmake_roots)?);
    }
    Ok(joined)
}
