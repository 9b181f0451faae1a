//! `sysroots/capabilities.toml`: what each version of a tool can do.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::base::version::Version;

/// The answers for one version of one tool, such as `has_platforms`.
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

#[derive(Deserialize)]
pub struct Spans(BTreeMap<String, Span>);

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
    pub fn of(&self, version: Version) -> Answers {
        let holds =
            |span: &Span| span.from.is_none_or(|from| version >= from) && span.before.is_none_or(|end| version < end);
        self.0.iter().map(|(name, span)| (name.clone(), holds(span))).collect()
    }

    pub fn holds(&self, name: &str, version: Version) -> Result<bool> {
        self.of(version).remove(name).with_context(|| format!("there is no capability {name}"))
    }
}
