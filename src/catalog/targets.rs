//! Targets as a catalog file writes them, and as they are once defaults and `based_on` are filled in.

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
use crate::fetch::store::Location;

const KEYS: [(&str, &str); 3] = [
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
    ceilings: BTreeMap<Name, Version>,
    named_versions: Vec<Name>,
    pub arch: BTreeMap<Arch, Sysroot>,
    pub devtoolsets: Vec<u32>,
    pub repositories: Vec<Repository>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sysroot {
    pub sysroot: Vec<Name>,
    pub kernel_headers: Option<Name>,
    #[serde(default)]
    ceilings: BTreeMap<Name, Version>,
}

#[derive(Clone)]
pub struct Repository {
    pub place: RepositoryPlace,
    /// Armoured OpenPGP keys.
    pub keys: Vec<String>,
}

#[derive(Clone)]
pub enum RepositoryPlace {
    /// A path below any mirror of the CentOS vault.
    Vault(NamePath),
    Site(Location),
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
    vault: Option<NamePath>,
    url: Option<String>,
    keys: Vec<String>,
}

impl WrittenTarget {
    pub fn complete(self, catalog: &Catalog, folder: &Path) -> Result<TargetEntry> {
        let name = self.name;
        let base = self.based_on.map(|base| catalog.target(&base)).transpose()?;
        let glibc = self.glibc.or(base.map(|base| base.glibc));
        let glibc = glibc.with_context(|| format!("target `{name}` needs `glibc` or `based_on`"))?;
        // A site's target gets the C++ limits of the newest known system that is no newer than it.
        let no_newer = catalog.targets.iter().filter(|known| known.glibc <= glibc);
        let like = base.or(no_newer.max_by_key(|known| known.glibc));
        ensure!(like.is_some() || catalog.targets.is_empty(), "glibc {glibc} is older than any supported target's");

        let mut target = TargetEntry {
            title: ui::one_line(self.title.as_deref().unwrap_or(&name)),
            name,
            aliases: self.aliases,
            glibc,
            kernel: self.kernel.or(base.and_then(|base| base.kernel)),
            ceilings: like.map(|like| like.ceilings.clone()).unwrap_or_default(),
            named_versions: self.named_versions.or(like.map(|like| like.named_versions.clone())).unwrap_or_default(),
            arch: base.map(|base| base.arch.clone()).unwrap_or_default(),
            devtoolsets: base.map(|base| base.devtoolsets.clone()).unwrap_or_default(),
            repositories: base.map(|base| base.repositories.clone()).unwrap_or_default(),
        };
        target.ceilings.extend(self.ceilings);
        target.arch.extend(self.arch);
        ensure!(!target.arch.is_empty(), "target `{}` needs [target.arch.x86_64] or `based_on`", target.name);
        if let Some(rpms) = self.rpms {
            target.devtoolsets = rpms.devtoolsets.unwrap_or(target.devtoolsets);
            target.repositories =
                rpms.repositories.into_iter().map(|one| one.complete(folder)).collect::<Result<_>>()?;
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
        let read_key = |name: &String| match KEYS.iter().find(|(known, _)| known == name) {
            Some((_, key)) => Ok((*key).to_owned()),
            None => text::read(&folder.join(name)),
        };
        Ok(Repository { place, keys: self.keys.iter().map(read_key).collect::<Result<_>>()? })
    }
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
        let archives = sysroot.sysroot.iter().map(|name| catalog.archive(name, Role::SYSROOT));
        if archives.collect::<Result<Vec<_>>>()?.iter().any(|archive| archive.role == Role::SITE_SYSROOT) {
            // A site's sysroot may have Debian's layout.
            for dir in
                [format!("lib/{arch}-linux-gnu"), format!("usr/lib/{arch}-linux-gnu"), "lib".into(), "usr/lib".into()]
            {
                library_dirs.push(dir.parse()?);
            }
            include_dirs.push(format!("usr/include/{arch}-linux-gnu").parse()?);
        }
        Ok(Target {
            name: self.name.clone(),
            title: self.title.clone(),
            arch,
            glibc: self.glibc,
            kernel: self.kernel,
            library_dirs,
            include_dirs,
            named_versions: self.named_versions.clone(),
            ceilings: self
                .ceilings
                .iter()
                .chain(&sysroot.ceilings)
                .map(|(family, limit)| (family.clone(), *limit))
                .collect(),
            vendor: Vendor::RedHat,
        })
    }
}
