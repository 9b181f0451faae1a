//! Writes what the recipe keeps of each archive into the payload.
//!
//! Archives are unpacked in parallel. Files go into the tree at once, while links are only noted, in an `Unpacked`,
//! for the later step `recreate_links`.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result};

use super::links::Unpacked;
use crate::base::error::{Hint, refuse};
use crate::base::names::InnerPath;
use crate::base::{parallel, text, ui};
use crate::elf::debug_info;
use crate::elf::trim::trimmed;
use crate::fetch::archive::{self, Content, Visitor};
use crate::fetch::{Archive, Role};
use crate::toolchain::assemble::recipe::{Cut, Placement, Recipe, is_usable};
use crate::toolchain::assemble::tree::Tree;

/// Each thread holds a window of its compressed stream, which is 8 MiB for most of conda-forge's archives.
const MAX_THREADS: usize = 8;
const DANGLING_LINKS_SHOWN: usize = 20;

/// An archive and its verified file. `rank` is the archive's position in the lock: where two archives have the same
/// path, the file of the higher rank is kept.
struct Unpacking<'a> {
    rank: usize,
    archive: &'a Archive,
    file: &'a File,
    sparse_files: archive::SparseFiles,
}

/// Unpacks every archive, and returns what the archives of each role held. `files` are in the order of `archives`.
pub fn all(archives: &[Archive], files: &[File], recipe: &Recipe, tree: &mut Tree) -> Result<BTreeMap<Role, Unpacked>> {
    let mut jobs = Vec::new();
    for (rank, (archive, file)) in archives.iter().zip(files).enumerate() {
        jobs.push(Unpacking { rank, archive, file, sparse_files: recipe.sparse_files });
    }
    // The largest archives start first, so that the threads finish at about the same time.
    jobs.sort_by_key(|job| std::cmp::Reverse(job.archive.size));
    let threads = parallel::cores().min(MAX_THREADS);
    let mut done = parallel::try_map(&jobs, threads, |job| Ok((job.rank, job.unpack(recipe, tree)?)))?;
    done.sort_by_key(|(rank, _)| *rank);

    let mut by_role: BTreeMap<Role, Unpacked> = BTreeMap::new();
    for (archive, (_, unpacked)) in archives.iter().zip(done) {
        by_role.entry(archive.role.clone()).or_default().join(unpacked);
    }
    if recipe.follow_site_links
        && let Some(site) = by_role.get_mut(&Role::SITE_SYSROOT)
    {
        let wanted = site.spare_link_targets();
        for job in &jobs {
            if job.archive.role == Role::SITE_SYSROOT && !wanted.is_empty() {
                job.unpack_link_targets(&wanted, site, tree)?;
            }
        }
    }
    tree.settle_conflicts()?;
    Ok(by_role)
}

/// Adds the links of each role, in the recipe's order of roles. Where two roles have the same link, the earlier role
/// wins.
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
            let placement = rules.place(&path);
            match content {
                Content::File { data, executable } => {
                    if let Some(placement) = placement {
                        self.write_file(data, executable, &placement, recipe, tree)?;
                        unpacked.add_kept_file(&path, placement.path);
                    } else if follows_links && is_usable(&path) {
                        unpacked.add_spare_file(&path);
                    }
                }
                Content::Symlink(target) => {
                    let kept_as = placement.map(|placement| placement.path);
                    unpacked.add_symlink(&path, target, kept_as);
                }
                Content::HardLink(target) => {
                    let kept_as = placement.map(|placement| placement.path);
                    if kept_as.is_some() || follows_links {
                        let target = self.below_root(&target).unwrap_or(target);
                        unpacked.add_hard_link(&path, &target, kept_as);
                    }
                }
            }
            Ok(())
        })?;
        ui::detail(format_args!("{} gives {}", self.archive.name, text::count(unpacked.kept_file_count(), "file")));
        Ok(unpacked)
    }

    fn write_file(
        &self,
        data: &mut dyn Read,
        executable: bool,
        placement: &Placement,
        recipe: &Recipe,
        tree: &Tree,
    ) -> Result<()> {
        let path = &placement.path;
        match placement.cut {
            Cut::Nothing => tree.add(self.rank, path, data, executable),
            Cut::AllButSegments => tree.add(self.rank, path, &mut trimmed(data)?, executable),
            Cut::DebugInfo => {
                let mut whole = Vec::new();
                data.read_to_end(&mut whole)?;
                let stripped = debug_info::strip(whole, recipe.debug_stripping, recipe.index_padding)?;
                tree.add(self.rank, path, &mut stripped.as_slice(), executable)
            }
        }
    }

    /// Keeps the `wanted` files, which kept links lead to. They are known only once every link has been seen, so the
    /// archive is read a second time.
    fn unpack_link_targets(&self, wanted: &BTreeSet<String>, site: &mut Unpacked, tree: &Tree) -> Result<()> {
        self.read(&mut |path, content| {
            if let Content::File { data, executable } = content
                && wanted.contains(&*path)
            {
                let to: InnerPath = format!("sysroot/{path}").parse()?;
                tree.add(self.rank, &to, data, executable)?;
                site.add_kept_file(&path, to);
            }
            Ok(())
        })
    }

    /// Visits the entries below the archive's `root`, by their paths from that root.
    fn read(&self, visit: &mut Visitor) -> Result<()> {
        let mut first_entry = None;
        let mut has_root = false;
        let mut visit_below_root = |path: InnerPath, content: Content| {
            first_entry.get_or_insert_with(|| path.clone());
            let Some(path) = self.below_root(&path) else { return Ok(()) };
            has_root = true;
            visit(path, content)
        };
        let Archive { name, root, .. } = self.archive;
        archive::read_with(self.file, name, self.sparse_files, &mut visit_below_root)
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
        let Some(root) = &self.archive.root else { return Some(path.clone()) };
        let after_root = path.strip_prefix(&**root)?;
        after_root.strip_prefix('/')?.parse().ok()
    }
}
