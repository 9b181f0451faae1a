//! The templates that render to TOML. Each states something once for the several files that need it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tera::Context;

use super::templates::Templates;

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

type Inputs = BTreeMap<String, BTreeSet<String>>;

/// A later table may use an earlier one.
pub fn add(context: &mut Context, templates: &Templates) -> Result<()> {
    context.insert("variables", &read::<Variables>("tensorflow/variables.toml", context, templates)?);
    context.insert("settings", &read::<Settings>("bazel/settings.toml", context, templates)?.setting);
    context.insert("features", &read::<Features>("bazel/features.toml", context, templates)?.feature);
    context.insert("inputs", &read::<Inputs>("bazel/inputs.toml", context, templates)?);
    Ok(())
}

fn read<T: DeserializeOwned>(name: &str, context: &Context, templates: &Templates) -> Result<T> {
    toml::from_str(&templates.render(name, context)?).with_context(|| format!("{name} did not render as its table"))
}
