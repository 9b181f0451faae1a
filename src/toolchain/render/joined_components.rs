//! What the rows of all of a toolchain's components say, as the one value that templates know as `components`.
//! The paths in a row are templates themselves, and are filled in here.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use super::renderer::Renderer;
use crate::catalog::components::{Component, Library};

/// `sysroots/components.toml` explains each field.
#[derive(Default, Serialize)]
pub struct JoinedComponents {
    inputs: BTreeMap<&'static str, BTreeSet<String>>,
    include_dirs: Vec<String>,
    library_dirs: Vec<String>,
    program_dirs: Vec<String>,
    libraries: Vec<&'static Library>,
    environment: BTreeMap<String, String>,
    cmake: BTreeMap<String, String>,
    meson: BTreeMap<String, String>,
    cmake_roots: Vec<String>,
}

impl JoinedComponents {
    pub fn new(components: &[&'static Component], renderer: &Renderer) -> Result<Self> {
        let mut joined = Self::default();
        for component in components {
            for (file_group, globs) in &component.inputs {
                joined.inputs.entry(file_group).or_default().extend(fill_in_paths(globs, renderer)?);
            }
            joined.include_dirs.extend(fill_in_paths(&component.include_dirs, renderer)?);
            joined.library_dirs.extend(fill_in_paths(&component.library_dirs, renderer)?);
            joined.program_dirs.extend(fill_in_paths(&component.program_dirs, renderer)?);
            joined.libraries.extend(&component.libraries);
            joined.environment.extend(fill_in_variables(&component.environment, renderer)?);
            joined.cmake.extend(fill_in_variables(&component.cmake, renderer)?);
            joined.meson.extend(fill_in_variables(&component.meson, renderer)?);
            joined.cmake_roots.extend(fill_in_paths(&component.cmake_roots, renderer)?);
        }
        Ok(joined)
    }
}

/// Each template may give any number of paths, with blanks between them.
fn fill_in_paths(templates: &[String], renderer: &Renderer) -> Result<Vec<String>> {
    let paths = renderer.fill_in(&templates.join(" "))?;
    Ok(paths.split_whitespace().map(String::from).collect())
}

fn fill_in_variables(variables: &BTreeMap<String, String>, renderer: &Renderer) -> Result<BTreeMap<String, String>> {
    let mut filled = BTreeMap::new();
    for (name, template) in variables {
        filled.insert(name.clone(), renderer.fill_in(template)?);
    }
    Ok(filled)
}
