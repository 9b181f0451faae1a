//! The templates that render to TOML and not to a file of the toolchain.
//!
//! Each states once what several files need, such as the compiler's flags for both of Bazel's dialects. Its TOML is
//! read back here, and becomes a value that the other templates can use.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::renderer::Renderer;

#[derive(Deserialize)]
struct Features {
    feature: Vec<Feature>,
}

/// A named group of compiler flags, which Bazel calls a feature.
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
    flag_set: Vec<FlagSet>,
    implies: Vec<String>,
    refusal: Option<String>,
    opt_in: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct FlagSet {
    actions: Vec<String>,
    flags: Vec<String>,
    only_with: Option<String>,
    each: Option<String>,
}

impl Feature {
    /// Bazel acts on the mere name of some features, so a refused feature is defined only if it has flags that fail.
    fn is_defined(&self) -> bool {
        self.refusal.is_none() || !self.compile.is_empty()
    }
}

#[derive(Deserialize)]
struct Settings {
    setting: Vec<Setting>,
}

/// A group of Bazel's own flags, for `toolchain.bazelrc`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Setting {
    why: String,
    flags: Vec<String>,
}

/// The variables that TensorFlow's `./configure` and its build read.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Variables {
    answers: BTreeMap<String, String>,
    fixed: BTreeMap<String, String>,
    paths: BTreeMap<String, String>,
}

/// Gives the renderer `variables`, `settings` and `features`. A later template may use an earlier template's value.
pub fn add_values(renderer: &mut Renderer) -> Result<()> {
    let variables: Variables = read("tensorflow/variables.toml", renderer)?;
    renderer.set("variables", &variables);
    let settings: Settings = read("bazel/settings.toml", renderer)?;
    renderer.set("settings", &settings.setting);
    let features: Features = read("bazel/features.toml", renderer)?;
    add_features(&features.feature, renderer);
    Ok(())
}

/// Gives the renderer `features`, and by each feature's name the `refusals` and the `opt_in_features`.
fn add_features(features: &[Feature], renderer: &mut Renderer) {
    let mut refusals = BTreeMap::new();
    let mut opt_in_features = BTreeMap::new();
    for feature in features {
        if let Some(reason) = &feature.refusal {
            refusals.insert(&feature.name, reason);
        }
        if let Some(needed) = &feature.opt_in {
            opt_in_features.insert(&feature.name, needed);
        }
    }
    let defined: Vec<&Feature> = features.iter().filter(|feature| feature.is_defined()).collect();
    renderer.set("features", &defined);
    renderer.set("refusals", &refusals);
    renderer.set("opt_in_features", &opt_in_features);
}

fn read<T: DeserializeOwned>(template: &str, renderer: &Renderer) -> Result<T> {
    let text = renderer.render(template)?;
    toml::from_str(&text).with_context(|| format!("{template} did not render as its table"))
}
