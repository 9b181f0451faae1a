//! The shell, utilities and data that `run` adds. `sysroots/minimal-install.toml` lists them.

mod locales;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::recipe::{Recipe, Rule, Step};
use super::tree::Tree;
use super::{Manifest, snapshot, steps};
use crate::base::digest::Sha256;
use crate::base::names::{Arch, InnerPath, Name};
use crate::base::version::Version;
use crate::catalog::Catalog;
use crate::fetch::store::Store;
use crate::fetch::{Archive, Role};
use crate::toolchain::spec::Resolved;

const TABLE: &str = include_str!("../../../../sysroots/minimal-install.toml");

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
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

fn table(toolchain: &Resolved) -> Result<Table> {
    let text = TABLE.replace("{triple}", &toolchain.spec.target.triple());
    toml::from_str(&text).context("the built-in minimal install is invalid")
}

pub fn archives(toolchain: &Resolved) -> Result<Vec<Archive>> {
    let (target, catalog) = (&toolchain.spec.target, Catalog::load(&[])?);
    // glibc's modules and data fit only their own release, as Red Hat lays it out.
    let same_glibc = catalog.targets.iter().find(|known| known.glibc == target.glibc && !toolchain.has_site_sysroot());
    let sysroot = same_glibc.and_then(|known| known.arch.get(&target.arch)?.sysroot.first());
    let mut archives = Vec::from_iter(sysroot.map(|name| catalog.archive(name, Role::SYSROOT)));
    for part in table(toolchain)?.part {
        if part.arch.is_none_or(|arch| arch == target.arch)
            && part.glibc_from.is_none_or(|from| target.glibc >= from)
            && part.glibc_below.is_none_or(|below| target.glibc < below)
        {
            archives.extend(part.archives.iter().map(|name| catalog.archive(name, part.role.clone())));
        }
    }
    archives.into_iter().collect()
}

/// Creates `folder` with it.
pub fn assemble(toolchain: &Resolved, store: &Store, folder: &Path) -> Result<Manifest> {
    let archives = archives(toolchain)?;
    let digests: Vec<_> = archives.iter().map(|archive| archive.sha256).collect();
    let snapshot = store.cache.install(Sha256::of(serde_json::to_vec(&(TABLE, digests))?));
    if let Some(manifest) = snapshot::restore(&snapshot, None, folder)? {
        return Ok(manifest);
    }
    let Table { locales, rules, links, .. } = table(toolchain)?;
    let recipe =
        Recipe { steps: vec![Step::RecreateLinks], rules, common: Vec::new(), ..Recipe::filled_in(toolchain)? };
    let files = store.archives(&archives)?;
    let mut tree = Tree::create(folder)?;
    steps::run(&Resolved { archives, ..toolchain.clone() }, &recipe, &files, &mut tree)?;
    links.iter().try_for_each(|(path, target)| tree.link(path, target))?;
    locales::unpack(&mut tree, &locales)?;
    let manifest = tree.finish()?;
    // Without a snapshot the next run is only slower.
    let _ = snapshot::save(&store.cache, &snapshot, &manifest, folder);
    Ok(manifest)
}
