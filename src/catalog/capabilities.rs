//! `sysroots/capabilities.toml`: what each version of a tool can do.
//!
//! A capability, such as Bazel's `has_platforms`, holds for a span of versions. Rust code asks for one capability
//! with `holds`, and the templates are given all the `Answers` for the toolchain's version of each tool.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::base::version::Version;

/// Whether each capability of one tool holds for one version of that tool.
pub type Answers = BTreeMap<String, bool>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Capabilities {
    pub bazel: Spans,
    pub tensorflow: Spans,
    pub cuda: Spans,
    pub glibc: Spans,
    pub gcc: Spans,
    pub clang: Spans,
}

/// The capabilities of one tool, by name.
#[derive(Deserialize)]
pub struct Spans(BTreeMap<String, Span>);

/// The versions for which a capability holds. `from` is included, and `before` is not.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Span {
    from: Option<Version>,
    before: Option<Version>,
}

impl Capabilities {
    pub fn load() -> Result<Self> {
        toml::from_str(include_str!("../../sysroots/capabilities.toml"))
            .context("the built-in capabilities are invalid")
    }
}

impl Spans {
    pub fn answers_for(&self, version: Version) -> Answers {
        self.0.iter().map(|(name, span)| (name.clone(), span.contains(version))).collect()
    }

    /// Whether this version of the tool has the capability. A name that the tool's table lacks is an error.
    pub fn holds(&self, capability: &str, version: Version) -> Result<bool> {
        let span = self.0.get(capability).with_context(|| format!("there is no capability {capability}"))?;
        Ok(span.contains(version))
    }
}

impl Span {
    fn contains(&self, version: Version) -> bool {
        let has_begun = self.from.is_none_or(|from| version >= from);
        let has_ended = self.before.is_some_and(|end| version >= end);
        has_begun && !has_ended
    }
}

#[test]
fn a_misspelt_capability_or_another_tools_is_an_error() {
    let bazel = Capabilities::load().unwrap().bazel;
    assert!(bazel.holds("has_platforms", Version::new(4, 0)).unwrap());
    assert!(!bazel.holds("has_platforms", Version::new(3, 7)).unwrap());
    assert!(bazel.holds("has_platform", Version::new(4, 0)).is_err());
    assert!(bazel.holds("has_cxx17", Version::new(4, 0)).is_err());
}
