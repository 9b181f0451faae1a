//! Reads `[tool.cibuildwheel]`, as far as it makes sense with no container.
//!
//! A setting may stand at the top, in the table `linux`, and in `overrides` that select some builds. Each of these is
//! a layer. A later layer replaces the value of an earlier layer, unless its `inherit` says to join the two values.

mod not_honoured;
#[cfg(test)]
mod tests;
mod value;

use std::str::FromStr;

use anyhow::{Context, Result};
use globset::GlobBuilder;

use super::Request;
use crate::base::error::Hint;
use value::Value;

pub struct Configuration {
    /// The table `tool.cibuildwheel`, which is empty for a project that has none.
    top: Value,
}

/// The settings of one build.
pub struct Settings {
    /// Assignments for a shell.
    pub environment: String,
    pub config_settings: Vec<ConfigSetting>,
    pub before_build: Option<String>,
    pub before_test: Option<String>,
    /// `None` if this build is not tested.
    pub test_command: Option<String>,
    pub test_environment: String,
    /// Arguments of `pip install`.
    pub test_requires: Vec<String>,
    /// Separated by commas.
    pub test_extras: String,
    pub test_groups: Vec<String>,
    pub test_sources: Vec<String>,
}

/// A setting for the build backend.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigSetting {
    pub key: String,
    pub value: String,
}

impl FromStr for ConfigSetting {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (key, value) = text.split_once('=').unwrap_or((text, ""));
        Ok(Self { key: key.into(), value: value.into() })
    }
}

impl Settings {
    /// The flags of `wheel` win over the project's settings.
    pub fn override_with(&mut self, request: &Request) {
        replace_config_settings(&mut self.config_settings, request.config_settings.clone());
        self.test_requires.extend_from_slice(&request.test_requires);
        if request.no_test || request.test_command.is_some() {
            self.test_command.clone_from(&request.test_command);
        }
    }
}

/// The `newer` settings replace all earlier settings that have their keys.
fn replace_config_settings(settings: &mut Vec<ConfigSetting>, newer: Vec<ConfigSetting>) {
    settings.retain(|earlier| newer.iter().all(|setting| setting.key != earlier.key));
    settings.extend(newer);
}

impl Configuration {
    pub fn read(pyproject_text: &str) -> Result<Self> {
        let file = Value::parse_file(pyproject_text)?;
        let top = file.get("tool").and_then(|tools| tools.get("cibuildwheel"));
        Ok(Self { top: top.cloned().unwrap_or(Value::Table(Vec::new())) })
    }

    pub fn enables_free_threading(&self) -> bool {
        let has_any = |key: &str, wanted: &[&str]| {
            self.top.get(key).is_some_and(|value| value.texts().iter().any(|text| wanted.contains(text)))
        };
        has_any("enable", &["cpython-freethreading", "all"]) || has_any("free-threaded-support", &["True"])
    }

    /// Whether `build` and `skip` let this build pass.
    pub fn selects(&self, identifier: &str) -> Result<bool> {
        let layers = self.layers_for(identifier)?;
        let wanted = layers.joined("build", " ");
        let is_wanted = wanted.trim().is_empty() || matches(&wanted, identifier)?;
        Ok(is_wanted && !matches(&layers.joined("skip", " "), identifier)?)
    }

    pub fn settings_for(&self, identifier: &str) -> Result<Settings> {
        let layers = self.layers_for(identifier)?;
        let is_tested = !matches(&layers.joined("test-skip", " "), identifier)?;
        Ok(Settings {
            environment: layers.assignments("environment"),
            config_settings: layers.config_settings()?,
            before_build: layers.command_for_host("before-build"),
            before_test: layers.command_for_host("before-test"),
            test_command: layers.command("test-command").filter(|_| is_tested),
            test_environment: layers.assignments("test-environment"),
            test_requires: layers.words("test-requires")?,
            test_extras: layers.joined("test-extras", ","),
            test_groups: layers.words("test-groups")?,
            test_sources: layers.words("test-sources")?,
        })
    }

    fn layers_for(&self, identifier: &str) -> Result<Layers<'_>> {
        let mut layers = vec![&self.top];
        layers.extend(self.top.get("linux"));
        for layer in self.top.get("overrides").map(Value::items).unwrap_or_default() {
            let select = layer.get("select").context("an entry of tool.cibuildwheel.overrides has no `select`");
            if matches(&select.hint("correct pyproject.toml")?.texts().join(" "), identifier)? {
                layers.push(layer);
            }
        }
        Ok(Layers(layers))
    }
}

/// Whether one of these patterns, which blanks separate, matches the name of a build.
fn matches(patterns: &str, identifier: &str) -> Result<bool> {
    for pattern in patterns.split_whitespace() {
        let glob = GlobBuilder::new(pattern).empty_alternates(true).build().hint("correct pyproject.toml")?;
        if glob.compile_matcher().is_match(identifier) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The tables that apply to one build, with the most general table first.
struct Layers<'a>(Vec<&'a Value>);

impl Layers<'_> {
    /// The values that together make up a setting, in order.
    fn values(&self, key: &str) -> Vec<&Value> {
        let mut values = Vec::new();
        for layer in &self.0 {
            let Some(value) = layer.get(key) else { continue };
            let inherit = layer.get("inherit").and_then(|rules| rules.get(key)).map(Value::texts);
            match inherit.unwrap_or_default()[..] {
                ["append"] => values.push(value),
                ["prepend"] => values.insert(0, value),
                _ => values = vec![value],
            }
        }
        values
    }

    fn joined(&self, key: &str, separator: &str) -> String {
        let texts = self.values(key).into_iter().flat_map(Value::texts).map(str::trim);
        texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(separator)
    }

    fn command(&self, key: &str) -> Option<String> {
        Some(self.joined(key, " && ")).filter(|command| !command.is_empty())
    }

    /// A command that would change the machine is left out. `not_honoured` tells the user.
    fn command_for_host(&self, key: &str) -> Option<String> {
        self.command(key).filter(|command| not_honoured::system_installer_in(command).is_none())
    }

    /// A list's items stay whole, and a string is split as a shell would split it.
    fn words(&self, key: &str) -> Result<Vec<String>> {
        let mut words = Vec::new();
        for value in self.values(key) {
            match value {
                Value::Text(text) => words.extend(split(key, text)?),
                list => words.extend(list.texts().into_iter().map(String::from)),
            }
        }
        Ok(words)
    }

    /// A table's values go into double quotes, where a shell still expands variables and commands.
    fn assignments(&self, key: &str) -> String {
        let mut lines = Vec::new();
        for value in self.values(key) {
            lines.extend(value.texts().into_iter().map(String::from));
            for (name, value) in value.entries() {
                lines.push(format!("{name}=\"{}\"", value.texts().join(" ")));
            }
        }
        lines.join("\n")
    }

    fn config_settings(&self) -> Result<Vec<ConfigSetting>> {
        let mut settings = Vec::new();
        for value in self.values("config-settings") {
            let mut of_layer = Vec::new();
            for text in value.texts() {
                for word in split("config-settings", text)? {
                    of_layer.push(word.parse()?);
                }
            }
            for (key, values) in value.entries() {
                for text in values.texts() {
                    of_layer.push(ConfigSetting { key: key.clone(), value: text.into() });
                }
            }
            replace_config_settings(&mut settings, of_layer);
        }
        Ok(settings)
    }
}

fn split(key: &str, text: &str) -> Result<Vec<String>> {
    shlex::split(text)
        .with_context(|| format!("`{key}` has a quote that is never closed"))
        .hint("correct pyproject.toml")
}
