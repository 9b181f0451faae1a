//! Writes what the recipe keeps of each archive into the payload.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;

use anyhow::{Context, Result};

use super::links::Unpacked;
use crate::base::error::{Hint, refuse};
use crate::base::names::InnerPath;
use crate::base::{parallel, text, ui};
use crate::elf::debug_info;
use crate::elf::trim::trimmed;
use crate::fetch::archive::{self, Content, Visitor};
use crate::fetch::{Archive, Role};
use crate::toolchain::assemble::recipe::{Cut, Recipe};
use crate::toolchain::assemble::tree::Tree;

/// Each holds a window of the compressed stream, 8 MiB for most of the channel's archives.
const MAX_THREADS: usize = 8;
const DANGLING_LINKS_SHOWN: usize = 20;

/// An archive, its verified file, and its place in the lock. A later archive's file replaces an earlier one's.
struct Unpacking<'a> {
    rank: usize,
    archive: &'a Archive,
    file: &'a File,
}

pub fn all(archives: &[Archive], files: &[File], recipe: &Recipe, tree: &mut Tree) -> Result<BTreeMap<Role, Unpacked>> {
    let jobs = archives.iter().zip(files).enumerate().map(|(rank, (archive, file))| Unpacking { rank, archive, file });
    let mut jobs: Vec<_> = jobs.collect();
    jobs.sort_by_key(|job| std::cmp::Reverse(job.archive.size));
    let threads = parallel::cores().min(MAX_THREADS);
    let mut done = parallel::try_map(&jobs, threads, |job| Ok((job.rank, job.unpack(recipe, tree)?)))?;
    done.sort_by_key(|(rank, _)| *rank);

    let mut by_role: BTreeMap<Role, Unpacked> = BTreeMap::new();
    for (archive, (_, unpacked)) in archives.iter().zip(done) {
        by_role.entry(archive.role.clone()).or_default().join(unpacked);
    }
    if let Some(site) = by_role.get_mut(&Role::SITE_SYSROOT).filter(|_| recipe.follow_site_links) {
        let wanted = site.follow_links();
        for job in jobs.iter().filter(|job| job.archive.role == Role::SITE_SYSROOT && !wanted.is_empty()) {
            job.unpack_link_targets(&wanted, site, tree)?;
        }
    }
    tree.settle_conflicts()?;
    Ok(by_role)
}

pub fn recreate_links(by_role: &BTreeMap<Role, Unpacked>, recipe: &Recipe, tree: &mut Tree) -> Result<()> {
    let mut in_order: Vec<_> = by_role.iter().collect();
    in_order.sort_by_key(|(role, _)| recipe.link_order.iter().position(|listed| listed == *role).unwrap_or(usize::MAX));
    for (role, unpacked) in in_order {
        let dangling = unpacked.recreate_links(tree)?;
        // The channel's and CentOS's packages have links into packages that a toolchain does without.
        if *role == Role::SITE_SYSROOT && !dangling.is_empty() {
            let shown: String =
                dangling.iter().take(DANGLING_LINKS_SHOWN).map(|link| format!("\n  {}", ui::one_line(link))).collect();
            let more = if dangling.len() > DANGLING_LINKS_SHOWN { "\n  and more" } else { "" };
            ui::warn(format_args!(
                "left out {} of the sysroot that lead to nothing in it:{shown}{more}",
                text::count(dangling.len(), "link")
            ));
            ui::hint("if a build needs one, pack what it leads to as well, such as lib, lib64 or etc/alternatives");
        }
    }
    Ok(())
}

impl Unpacking<'_> {
    fn unpack(&self, recipe: &Recipe, tree: &Tree) -> Result<Unpacked> {
        let rules = recipe.rules_for(self.archive)?;
        let follows_links = recipe.follow_site_links && self.archive.role == Role::SITE_SYSROOT;
        let mut unpacked = Unpacked::default();
        self.read(&mut |path, content| {
            match (content, rules.place(&path)) {
                (Content::File { data, executable }, Some((to, cut))) => {
                    match cut {
                        Cut::Nothing => tree.add(self.rank, &to, data, executable)?,
                        Cut::AllButSegments => tree.add(self.rank, &to, &mut trimmed(data)?, executable)?,
                        Cut::DebugInfo => {
                            let mut whole = Vec::new();
                            data.read_to_end(&mut whole)?;
                            let stripped = debug_info::strip(whole, recipe.debug_stripping, recipe.index_padding)?;
                            tree.add(self.rank, &to, &mut stripped.as_slice(), executable)?;
                        }
                    }
                    unpacked.file(&path, to);
                }
                (Content::File { .. }, None)
                    if follows_links && crate::toolchain::assemble::recipe::is_usable(&path) =>
                {
                    unpacked.spare_file(&path)
                }
                (Content::Symlink(target), place) => unpacked.symlink(&path, target, place.map(|(to, _)| to)),
                (Content::HardLink(target), place) if place.is_some() || follows_links => {
                    unpacked.hard_link(&path, &self.below_root(&target).unwrap_or(target), place.map(|(to, _)| to));
                }
                _ => {}
            }
            Ok(())
        })?;
        ui::detail(format_args!("{} gives {}", self.archive.name, text::count(unpacked.kept(), "file")));
        Ok(unpacked)
    }

    /// Which files these are is known only once every link has been seen, so this is a second pass.
    fn unpack_link_targets(&self, wanted: &BTreeSet<String>, site: &mut Unpacked, tree: &Tree) -> Result<()> {
        self.read(&mut |path, content| {
            if let Content::File { data, executable } = content
                && wanted.contains(&*path)
            {
                let to: InnerPath = format!("sysroot/{path}").parse()?;
                tree.add(self.rank, &to, data, executable)?;
                site.file(&path, to);
            }
            Ok(())
        })
    }

    /// Visits the entries below the archive's root, by their paths from there.
    fn read(&self, visit: &mut Visitor) -> Result<()> {
        let (mut first_entry, mut has_root) = (None, false);
        let mut visit_below_root = |path: InnerPath, content: Content| {
            first_entry.get_or_insert_with(|| path.clone());
            let Some(path) = self.below_root(&path) else { return Ok(()) };
            has_root = true;
            visit(path, content)
        };
        let Archive { name, root, .. } = self.archive;
        archive::read(self.file, name, &mut visit_below_root)
            .with_context(|| format!("cannot unpack {name}"))
            .hint("the archive matches its pin, so the fault lies with whoever packed it: use another build of it")?;
        match (root, first_entry) {
            (Some(root), Some(first)) if !has_root => refuse!(
                "{name} has no folder `{root}`; its first entry is {}", ui::one_line(&first);
                "set the pin's `root` to the folder that holds usr, or leave it out if usr is at the top"
            ),
            _ => Ok(()),
        }
    }

    fn below_root(&self, path: &InnerPath) -> Option<InnerPath> {
        match &self.archive.root {
            Some(root) => path.strip_prefix(&**root)?.strip_prefix('/')?.parse().ok(),
            None => Some(path.clone()),
        }
    }
}
