//! Systems that people run and that have no sysroot here: `sysroots/servers.toml`, and any glibc by its number.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::WheelTag;
use super::names::{SEPARATORS, squeeze};
use crate::base::error::refuse;
use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::catalog::{Target, Vendor};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Servers {
    /// The targets that build for them.
    pub sysroots: Vec<String>,
    #[serde(rename = "server")]
    pub named: Vec<Server>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Server {
    pub name: Name,
    pub title: String,
    pub aliases: Vec<Name>,
    pub glibc: Version,
    ceilings: BTreeMap<Name, Version>,
    #[serde(default)]
    aarch64_ceilings: BTreeMap<Name, Version>,
    named_versions: Vec<Name>,
    #[serde(rename = "source")]
    _source: String,
}

impl Servers {
    pub fn load() -> Result<Self> {
        toml::from_str(include_str!("../../sysroots/servers.toml")).context("the built-in servers are invalid")
    }

    pub fn find(&self, typed: &str, arch: Arch) -> Result<Option<Server>> {
        let is_named = |server: &&Server| server.names().any(|name| squeeze(name) == squeeze(typed));
        match self.named.iter().find(is_named) {
            Some(server) => Ok(Some(server.clone())),
            None => numbered(typed).map(|(name, glibc)| Server::with_glibc(&name, glibc, arch)).transpose(),
        }
    }
}

/// The usual spelling and the glibc of `manylinux_2_24` or `glibc2.24`.
fn numbered(typed: &str) -> Option<(String, Version)> {
    let typed = typed.to_lowercase();
    let minor_after = |prefix: &str| {
        let number = typed.strip_prefix(prefix)?.trim_start_matches(SEPARATORS);
        number.strip_prefix('2')?.strip_prefix(SEPARATORS)?.parse().ok().filter(|minor| *minor < 100)
    };
    match (minor_after("manylinux"), minor_after("glibc")) {
        (Some(minor), _) => Some((format!("manylinux_2_{minor}"), Version::new(2, minor))),
        (_, Some(minor)) => Some((format!("glibc2.{minor}"), Version::new(2, minor))),
        _ => (typed == "manylinux1").then_some((typed, Version::new(2, 5))),
    }
}

impl Server {
    /// A manylinux tag's limits are what every common system with that glibc has.
    fn with_glibc(name: &str, glibc: Version, arch: Arch) -> Result<Self> {
        let Some(WheelTag { mut ceilings, named_versions, .. }) = WheelTag::up_to(glibc, arch)?.pop() else {
            refuse!("nothing is known of glibc {glibc} on {arch}"; "`sysroot-forge list` shows the systems that are");
        };
        Ok(Self {
            name: name.parse()?,
            title: name.into(),
            aliases: Vec::new(),
            glibc,
            ceilings: ceilings.remove(&arch).unwrap_or_default(),
            aarch64_ceilings: BTreeMap::new(),
            named_versions,
            _source: String::new(),
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        [&self.name].into_iter().chain(&self.aliases)
    }

    pub fn describe(&self, arch: Arch) -> Result<Target> {
        let mut ceilings = self.ceilings.clone();
        if arch == Arch::Aarch64 {
            ceilings.extend(self.aarch64_ceilings.clone());
        }
        let multiarch = format!("lib/{arch}-linux-gnu");
        let library_dirs = ["lib64", "usr/lib64", &multiarch, &format!("usr/{multiarch}")];
        Ok(Target {
            name: self.name.clone(),
            title: self.title.clone(),
            arch,
            glibc: self.glibc,
            // Each of these systems comes with several.
            kernel: None,
            library_dirs: library_dirs.into_iter().map(str::parse).collect::<Result<_>>()?,
            include_dirs: Vec::new(),
            named_versions: self.named_versions.clone(),
            ceilings,
            vendor: Vendor::Other,
        })
    }
}
