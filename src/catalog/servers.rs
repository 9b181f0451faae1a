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
    /// The names of the targets whose sysroots `make` chooses from when it builds for a server.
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
    /// The newest version of each family of symbol versions, such as `GLIBCXX`, that the server has.
    ceilings: BTreeMap<Name, Version>,
    #[serde(default)]
    aarch64_ceilings: BTreeMap<Name, Version>,
    /// The symbol versions without a number, such as `CXXABI_FLOAT128`, that the server has.
    named_versions: Vec<Name>,
    #[serde(rename = "source")]
    _source: String,
}

impl Servers {
    pub fn load() -> Result<Self> {
        toml::from_str(include_str!("../../sysroots/servers.toml")).context("the built-in servers are invalid")
    }

    /// The listed server of this name, or else a server made up for a name such as `glibc2.24`.
    pub fn find(&self, typed: &str, arch: Arch) -> Result<Option<Server>> {
        let is_named = |server: &&Server| server.names().any(|name| squeeze(name) == squeeze(typed));
        if let Some(server) = self.named.iter().find(is_named) {
            return Ok(Some(server.clone()));
        }

        let typed = typed.to_lowercase();
        let (usual_spelling, glibc_minor) = if typed == "manylinux1" {
            (typed, 5)
        } else if let Some(minor) = glibc_minor_after("manylinux", &typed) {
            (format!("manylinux_2_{minor}"), minor)
        } else if let Some(minor) = glibc_minor_after("glibc", &typed) {
            (format!("glibc2.{minor}"), minor)
        } else {
            return Ok(None);
        };
        Server::with_glibc(&usual_spelling, Version::new(2, glibc_minor), arch).map(Some)
    }
}

/// The 24 of `manylinux_2_24` or of `glibc2.24`, if the name starts with `prefix`.
fn glibc_minor_after(prefix: &str, name: &str) -> Option<u32> {
    let version = name.strip_prefix(prefix)?.trim_start_matches(SEPARATORS);
    let after_major = version.strip_prefix('2')?;
    let minor = after_major.strip_prefix(SEPARATORS)?;
    minor.parse().ok().filter(|minor| *minor < 100)
}

impl Server {
    /// Any system with this glibc. It gets the limits of the newest manylinux tag that the glibc allows, because a
    /// tag's limits are what every common system with that glibc has.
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

    /// The server in the form in which `audit` judges files against it.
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
            // Each of these systems comes with several kernels, so no kernel can be assumed.
            kernel: None,
            library_dirs: library_dirs.into_iter().map(str::parse).collect::<Result<_>>()?,
            include_dirs: Vec::new(),
            named_versions: self.named_versions.clone(),
            ceilings,
            vendor: Vendor::Other,
        })
    }
}
