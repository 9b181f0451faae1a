//! The manylinux tags, and what each lets a wheel need.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::base::names::{Arch, Name};
use crate::base::version::Version;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WheelTag {
    pub glibc: Version,
    pub alias: Option<String>,
    pub ceilings: BTreeMap<Arch, BTreeMap<Name, Version>>,
    #[serde(default)]
    pub named_versions: Vec<Name>,
}

#[derive(Deserialize)]
struct WheelTagsFile {
    tag: Vec<WheelTag>,
}

impl WheelTag {
    /// The tags that a system with this glibc takes, oldest first.
    pub fn up_to(glibc: Version, arch: Arch) -> Result<Vec<Self>> {
        let text = include_str!("../../sysroots/wheel-tags.toml");
        let file: WheelTagsFile = toml::from_str(text).context("the built-in wheel tags are invalid")?;
        let mut tags = file.tag;
        tags.retain(|tag| tag.glibc <= glibc && tag.ceilings.contains_key(&arch));
        Ok(tags)
    }
}
