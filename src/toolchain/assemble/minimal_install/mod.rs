//! The shell, utilities and data that `run` adds to the target's libraries.
//!
//! `sysroots/minimal-install.toml` lists the archives and says which of their files to keep. They are unpacked and
//! cached like a payload, with a recipe that only recreates their links.

mod locales;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::recipe::{Recipe, Rule, Step};
use super::tree::Tree;
use super::{Manifest, snapshot, steps};
use crate::base::digest::Sha256;
use crate::base::names::{Arch, InnerPath, Name};
use crate::base::version::Version;
use crate::catalog::{Catalog, Target};
use crate::fetch::store::{Cache, Store};
use crate::fetch::{Archive, Role};
use crate::toolchain::spec::Resolved;

const FILE_TEXT: &str = include_str!("../../../../sysroots/minimal-install.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MinimalInstallFile {
    locales: Vec<String>,
    part: Vec<Part>,
    rules: BTreeMap<Role, Vec<Rule>>,
    links: BTreeMap<InnerPath, InnerPath>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    role: Role,
    arch: Option<Arch>,
    glibc_from: Option<Version>,
    glibc_below: Option<Version>,
    archives: Vec<Name>,
}

fn read_file(toolchain: &Resolved) -> Result<MinimalInstallFile> {
    let text = FILE_TEXT.replace("{triple}", &toolchain.spec.target.triple());
    toml::from_str(&text).context("the built-in minimal install is invalid")
}

impl Part {
    fn is_for(&self, target: &Target) -> bool {
        self.arch.is_none_or(|arch| arch == target.arch)
            && self.glibc_from.is_none_or(|from| target.glibc >= from)
            && self.glibc_below.is_none_or(|below| target.glibc < below)
    }
}

/// The archives of the minimal install for this toolchain's target.
pub fn archives(toolchain: &Resolved) -> Result<Vec<Archive>> {
    let target = &toolchain.spec.target;
    let catalog = Catalog::load(&[])?;
    let mut archives = Vec::new();
    // glibc's modules and data fit only their own release of glibc, as Red Hat lays it out.
    if !toolchain.has_site_sysroot()
        && let Some(same_glibc) = catalog.targets.iter().find(|known| known.glibc == target.glibc)
        && let Some(for_arch) = same_glibc.arch.get(&target.arch)
        && let Some(name) = for_arch.sysroot.first()
    {
        archives.push(catalog.archive(name, Role::SYSROOT)?);
    }
    for part in read_file(toolchain)?.part {
        if part.is_for(target) {
            for name in &part.archives {
                archives.push(catalog.archive(name, part.role.clone())?);
            }
        }
    }
    Ok(archives)
}

/// The file in which the cache keeps the minimal install for this toolchain's target.
pub fn cache_entry(toolchain: &Resolved, cache: &Cache) -> Result<PathBuf> {
    let digests: Vec<_> = archives(toolchain)?.iter().map(|archive| archive.sha256).collect();
    let inputs = serde_json::to_vec(&(FILE_TEXT, digests))?;
    Ok(cache.install(Sha256::of(inputs)))
}

/// Creates `folder` with the minimal install for this toolchain's target.
pub fn assemble(toolchain: &Resolved, store: &Store, folder: &Path) -> Result<Manifest> {
    let snapshot = cache_entry(toolchain, &store.cache)?;
    if let Some(manifest) = snapshot::restore(&snapshot, None, folder)? {
        return Ok(manifest);
    }
    let MinimalInstallFile { locales, rules, links, .. } = read_file(toolchain)?;
    let recipe =
        Recipe { steps: vec![Step::RecreateLinks], rules, common: Vec::new(), ..Recipe::filled_in(toolchain)? };
    let archives = archives(toolchain)?;
    let files = store.archives(&archives)?;
    let mut tree = Tree::create(folder)?;
    steps::run(&Resolved { archives, ..toolchain.clone() }, &recipe, &files, &mut tree)?;
    for (path, target) in &links {
        tree.link(path, target)?;
    }
    locales::unpack(&mut tree, &locales)?;
    let manifest = tree.finish()?;
    // Without a snapshot the next run is only slower.
    let _ = snapshot::save(&store.cache, &snapshot, &manifest, folder);
    Ok(manifest)
}
