//! Rebuilds the archives' links. Each link ends up relative and pointing straight at a kept file, so a payload has no
//! link that is absolute, dangling, looping or to a folder.
//!
//! Links are only noted while archives are unpacked. Paths here are the paths in the archives, and `kept_as` is the
//! path that an entry has in the payload.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::namespace::Namespace;
use crate::base::names::InnerPath;
use crate::toolchain::assemble::manifest::Entry;
use crate::toolchain::assemble::tree::Tree;

const MAX_COPIED_BYTES: u64 = 1 << 30;

/// What some archives held, and where the kept entries went in the payload. An archive's role says which of the
/// recipe's rules apply to the archive. A link may lead into another archive of the same role, as glibc-devel's links
/// lead into glibc, so the archives of one role are joined.
#[derive(Default)]
pub struct Unpacked {
    namespace: Namespace,
    kept_files: BTreeMap<String, InnerPath>,
    links: BTreeMap<String, ArchivedLink>,
}

struct ArchivedLink {
    kept_as: Option<InnerPath>,
    hard: bool,
}

impl Unpacked {
    pub fn add_kept_file(&mut self, path: &InnerPath, kept_as: InnerPath) {
        self.namespace.files.insert(path.to_string());
        self.kept_files.insert(path.to_string(), kept_as);
    }

    /// Notes a file that no rule keeps, but that a link may lead to.
    pub fn add_spare_file(&mut self, path: &InnerPath) {
        self.namespace.files.insert(path.to_string());
    }

    pub fn add_symlink(&mut self, path: &InnerPath, target: String, kept_as: Option<InnerPath>) {
        self.namespace.links.insert(path.to_string(), target);
        self.links.insert(path.to_string(), ArchivedLink { kept_as, hard: false });
    }

    pub fn add_hard_link(&mut self, path: &InnerPath, target: &InnerPath, kept_as: Option<InnerPath>) {
        self.namespace.links.insert(path.to_string(), format!("/{target}"));
        self.links.insert(path.to_string(), ArchivedLink { kept_as, hard: true });
    }

    pub fn kept_file_count(&self) -> usize {
        self.kept_files.len()
    }

    /// Adds the entries of a later archive, which replace entries with the same paths.
    pub fn join(&mut self, later: Self) {
        self.namespace.files.extend(later.namespace.files);
        self.namespace.links.extend(later.namespace.links);
        self.kept_files.extend(later.kept_files);
        self.links.extend(later.links);
    }

    /// Returns the files that kept links lead to and that no rule keeps. First it redirects the links that dangle
    /// only because a hand-made archive lacks `/lib` or `/etc/alternatives`.
    pub fn spare_link_targets(&mut self) -> BTreeSet<String> {
        self.namespace.complete();
        let kept_links = self.links.iter().filter(|(_, link)| link.kept_as.is_some());
        let targets = kept_links.filter_map(|(path, _)| self.namespace.resolve(path));
        let is_spare = |target: &String| self.namespace.files.contains(target) && !self.kept_files.contains_key(target);
        targets.filter(is_spare).collect()
    }

    /// Adds each kept link to the tree. Returns the links that lead to nothing, each as `PATH -> TEXT`.
    pub fn recreate_links(&self, tree: &mut Tree) -> Result<Vec<String>> {
        let mut copied_bytes = 0;
        let mut dangling = Vec::new();
        for (path, link) in &self.links {
            let Some(kept_as) = &link.kept_as else { continue };
            let describe = || format!("{path} -> {}", self.namespace.links[path]);
            let target = match self.namespace.resolve(path) {
                Some(target) if target != *path => target,
                // The link is part of a loop.
                _ => {
                    dangling.push(describe());
                    continue;
                }
            };
            if let Some(file) = self.kept_files.get(&target) {
                link_or_copy(tree, kept_as, file, &mut copied_bytes)?;
                continue;
            }
            ensure!(
                !link.hard,
                "{path} is a hard link to {target}, which a toolchain does not keep; pack it with --hard-dereference"
            );
            // A link to a folder above itself would become a folder that contains itself, so the link is left out.
            let leads_to_own_ancestor = path.starts_with(&format!("{target}/"));
            if leads_to_own_ancestor {
                continue;
            }

            // A link to a folder becomes a folder, with a link for each kept file.
            let mut has_kept_file = false;
            for file in self.namespace.files_below(&target) {
                let Some(kept_file) = self.kept_files.get(file) else { continue };
                let below_target = &file[target.len()..];
                link_or_copy(tree, &format!("{kept_as}{below_target}"), kept_file, &mut copied_bytes)?;
                has_kept_file = true;
            }
            if !has_kept_file {
                dangling.push(describe());
            }
        }
        Ok(dangling)
    }
}

/// Makes `path` a link to `file`, or a copy of `file` if `path` is among headers. If `path` is taken, its entry
/// stays. `copied_bytes` adds up the bytes of the copies.
pub fn link_or_copy(tree: &mut Tree, path: &str, file: &str, copied_bytes: &mut u64) -> Result<()> {
    // Bazel gets header folders as whole inputs, and remote execution rejects links inside such an input.
    let is_among_headers = path.contains("/include/");
    let is_taken = tree.entry(path).is_some();
    if is_among_headers && !is_taken {
        let Entry::File { size, executable, .. } = tree.entry(file).context("a kept file has vanished")? else {
            // `file` is itself a link, and a link is not copied.
            return Ok(());
        };
        // Even an empty file counts as one block of the disk, which also limits the number of copies.
        *copied_bytes += size.max(4096);
        ensure!(*copied_bytes <= MAX_COPIED_BYTES, "links among the headers expand to more than the limit of 1 GiB");
        return tree.put(path, &tree.read(file)?, executable);
    }
    tree.link(path, file)
}
