//! The catalog's rows for targets.
//!
//! A `WrittenTarget` is a row as a file has it. `complete` fills in the defaults and what `based_on` inherits, which
//! gives a `TargetEntry`. `describe` narrows an entry to one architecture, which gives the `Target` that a lock keeps.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::Catalog;
use crate::base::error::refuse;
use crate::base::names::{Arch, Name, NamePath};
use crate::base::version::Version;
use crate::base::{text, ui};
use crate::catalog::{Target, Vendor};
use crate::fetch::Role;
use crate::fetch::centos::{Repository, RepositoryPlace};
use crate::fetch::store::Location;

const BUILT_IN_KEYS: [(&str, &str); 3] = [
    ("RPM-GPG-KEY-CentOS-6", include_str!("../../sysroots/keys/RPM-GPG-KEY-CentOS-6")),
    ("RPM-GPG-KEY-CentOS-7", include_str!("../../sysroots/keys/RPM-GPG-KEY-CentOS-7")),
    ("RPM-GPG-KEY-CentOS-SIG-SCLo", include_str!("../../sysroots/keys/RPM-GPG-KEY-CentOS-SIG-SCLo")),
];

#[derive(Clone)]
pub struct TargetEntry {
    pub name: Name,
    pub title: String,
    pub aliases: Vec<Name>,
    pub glibc: Version,
    kernel: Option<Version>,
    /// The newest version of each family of symbol versions, such as `GLIBCXX`, that the target has.
    ceilings: BTreeMap<Name, Version>,
    /// The symbol versions without a number, such as `CXXABI_FLOAT128`, that the target has.
    named_versions: Vec<Name>,
    pub arch: BTreeMap<Arch, Sysroot>,
    /// The versions of Red Hat's devtoolset that the repositories hold.
    pub devtoolsets: Vec<u32>,
    pub repositories: Vec<Repository>,
}

/// A target's archives for one architecture, and the limits that differ on that architecture.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sysroot {
    pub sysroot: Vec<Name>,
    pub kernel_headers: Option<Name>,
    #[serde(default)]
    ceilings: BTreeMap<Name, Version>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenTarget {
    name: Name,
    based_on: Option<String>,
    title: Option<String>,
    #[serde(default)]
    aliases: Vec<Name>,
    glibc: Option<Version>,
    kernel: Option<Version>,
    #[serde(default)]
    ceilings: BTreeMap<Name, Version>,
    named_versions: Option<Vec<Name>>,
    #[serde(default)]
    arch: BTreeMap<Arch, Sysroot>,
    rpms: Option<WrittenRpms>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRpms {
    devtoolsets: Option<Vec<u32>>,
    repositories: Vec<WrittenRepository>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRepository {
    /// The repository's path in the vault, which is CentOS's archive of old releases.
    vault: Option<NamePath>,
    url: Option<String>,
    keys: Vec<String>,
}

impl WrittenTarget {
    /// `catalog` holds the targets that were read before this row. Relative paths start at `folder`.
    pub fn complete(self, catalog: &Catalog, folder: &Path) -> Result<TargetEntry> {
        let name = self.name;
        let base = match &self.based_on {
            Some(base_name) => Some(catalog.target(base_name)?),
            None => None,
        };
        let glibc = self.glibc.or(base.map(|base| base.glibc));
        let glibc = glibc.with_context(|| format!("target `{name}` needs `glibc` or `based_on`"))?;

        let mut target = TargetEntry {
            title: ui::one_line(self.title.as_deref().unwrap_or(&name)),
            name,
            aliases: self.aliases,
            glibc,
            kernel: self.kernel,
            ceilings: BTreeMap::new(),
            named_versions: Vec::new(),
            arch: BTreeMap::new(),
            devtoolsets: Vec::new(),
            repositories: Vec::new(),
        };
        if let Some(base) = base {
            target.kernel = self.kernel.or(base.kernel);
            target.arch = base.arch.clone();
            target.devtoolsets = base.devtoolsets.clone();
            target.repositories = base.repositories.clone();
        }

        // A target without a base gets the C++ limits of the newest known target whose glibc is not newer.
        let not_newer = catalog.targets.iter().filter(|known| known.glibc <= glibc);
        let nearest = not_newer.max_by_key(|known| known.glibc);
        if let Some(model) = base.or(nearest) {
            target.ceilings = model.ceilings.clone();
            target.named_versions = model.named_versions.clone();
        } else {
            // Only the catalog's very first row may lack a target to take its limits from.
            ensure!(catalog.targets.is_empty(), "glibc {glibc} is older than any supported target's");
        }

        // What the row itself says wins over what it has inherited.
        target.ceilings.extend(self.ceilings);
        target.named_versions = self.named_versions.unwrap_or(target.named_versions);
        target.arch.extend(self.arch);
        ensure!(!target.arch.is_empty(), "target `{}` needs [target.arch.x86_64] or `based_on`", target.name);
        if let Some(rpms) = self.rpms {
            target.devtoolsets = rpms.devtoolsets.unwrap_or(target.devtoolsets);
            target.repositories.clear();
            for repository in rpms.repositories {
                target.repositories.push(repository.complete(folder)?);
            }
        }
        Ok(target)
    }
}

impl WrittenRepository {
    fn complete(self, folder: &Path) -> Result<Repository> {
        let place = match (self.vault, self.url) {
            (Some(path), None) => RepositoryPlace::Vault(path),
            (None, Some(url)) => RepositoryPlace::Site(url.parse::<Location>()?.relative_to(folder)),
            _ => bail!("a repository needs either `url` or `vault`"),
        };
        ensure!(!self.keys.is_empty(), "a repository needs at least one key: unsigned RPMs are never used");
        let mut keys = Vec::new();
        for name in &self.keys {
            keys.push(read_key(name, folder)?);
        }
        Ok(Repository { place, keys })
    }
}

/// The text of the built-in key of this name, or else of the file of this name in `folder`.
fn read_key(name: &str, folder: &Path) -> Result<String> {
    for (built_in_name, key) in BUILT_IN_KEYS {
        if built_in_name == name {
            return Ok(key.to_owned());
        }
    }
    text::read(&folder.join(name))
}

impl TargetEntry {
    pub fn names(&self) -> impl Iterator<Item = &Name> {
        [&self.name].into_iter().chain(&self.aliases)
    }

    pub fn sysroot(&self, arch: Arch) -> Result<&Sysroot> {
        match self.arch.get(&arch) {
            Some(sysroot) => Ok(sysroot),
            None => refuse!(
                "{} does not exist for {arch}", self.name;
                "it has {}; `sysroot-forge list` shows the other targets", text::list(self.arch.keys())
            ),
        }
    }

    /// The facts about this target that a lock keeps.
    pub fn describe(&self, arch: Arch, catalog: &Catalog) -> Result<Target> {
        let sysroot = self.sysroot(arch)?;
        let mut library_dirs = vec!["lib64".parse()?, "usr/lib64".parse()?];
        let mut include_dirs = Vec::new();
        let mut is_site_sysroot = false;
        // The catalog gives an archive the role `SITE_SYSROOT` instead of `SYSROOT` if it is not from conda-forge.
        for name in &sysroot.sysroot {
            is_site_sysroot |= catalog.archive(name, Role::SYSROOT)?.role == Role::SITE_SYSROOT;
        }
        if is_site_sysroot {
            // A site's sysroot may have Debian's layout.
            for dir in [&format!("lib/{arch}-linux-gnu"), &format!("usr/lib/{arch}-linux-gnu"), "lib", "usr/lib"] {
                library_dirs.push(dir.parse()?);
            }
            include_dirs.push(format!("usr/include/{arch}-linux-gnu").parse()?);
        }
        let mut ceilings = self.ceilings.clone();
        ceilings.extend(sysroot.ceilings.clone());
        Ok(Target {
            name: self.name.clone(),
            title: self.title.clone(),
            arch,
            glibc: self.glibc,
            kernel: self.kernel,
            library_dirs,
            include_dirs,
            named_versions: self.named_versions.clone(),
            ceilings,
            // The vendor tells the audit which backports to expect. Only `servers.toml` describes other vendors.
            vendor: Vendor::RedHat,
        })
    }
}
