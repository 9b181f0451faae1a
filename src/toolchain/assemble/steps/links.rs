//! Rebuilds the archives' links. Each ends up relative and pointing straight at a kept file, so a
//! payload has no link that is absolute, dangling, looping or to a folder.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::namespace::Namespace;
use crate::base::names::InnerPath;
use crate::toolchain::assemble::manifest::Entry;
use crate::toolchain::assemble::tree::Tree;

const MAX_COPIED_BYTES: u64 = 1 << 30;

/// What some archives held, and where the kept entries went in the payload. A link may lead into
/// another archive of its role, as glibc-devel's lead into glibc, so those are joined.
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
    pub fn file(&mut self, path: &InnerPath, kept_as: InnerPath) {
        self.namespace.files.insert(path.to_string());
        self.kept_files.insert(path.to_string(), kept_as);
    }

    /// A file that no rule keeps, but that a link may lead to.
    pub fn spare_file(&mut self, path: &InnerPath) {
        self.namespace.files.insert(path.to_string());
    }

    pub fn symlink(&mut self, path: &InnerPath, target: String, kept_as: Option<InnerPath>) {
        self.namespace.links.insert(path.to_string(), target);
        self.links.insert(path.to_string(), ArchivedLink { kept_as, hard: false });
    }

    pub fn hard_link(&mut self, path: &InnerPath, target: &InnerPath, kept_as: Option<InnerPath>) {
        self.namespace.links.insert(path.to_string(), format!("/{target}"));
        self.links.insert(path.to_string(), ArchivedLink { kept_as, hard: true });
    }

    pub fn kept(&self) -> usize {
        self.kept_files.len()
    }

    /// The later archive's entries win.
    pub fn join(&mut self, later: Self) {
        self.namespace.files.extend(later.namespace.files);
        self.namespace.links.extend(later.namespace.links);
        self.kept_files.extend(later.kept_files);
        self.links.extend(later.links);
    }

    /// Mends what links it can, and returns the files that kept links lead to and no rule keeps.
    pub fn follow_links(&mut self) -> BTreeSet<String> {
        self.namespace.complete();
        let kept_links = self.links.iter().filter(|(_, link)| link.kept_as.is_some());
        let targets = kept_links.filter_map(|(path, _)| self.namespace.resolve(path));
        let is_spare = |target: &String| self.namespace.files.contains(target) && !self.kept_files.contains_key(target);
        targets.filter(is_spare).collect()
    }

    /// Returns the kept links that lead nowhere, each with its text.
    pub fn recreate_links(&self, tree: &mut Tree) -> Result<Vec<String>> {
        let (mut copied, mut dangling) = (0, Vec::new());
        for (path, link) in &self.links {
            let Some(kept_as) = &link.kept_as else { continue };
            let target = self.namespace.resolve(path).unwrap_or_else(|| path.clone());
            if let Some(file) = self.kept_files.get(&target).filter(|_| target != *path) {
                place(tree, kept_as, file, &mut copied)?;
                continue;
            }
            ensure!(
                !link.hard || target == *path,
                "{path} is a hard link to {target}, which a toolchain does not keep; pack it with --hard-dereference"
            );
            if path.starts_with(&format!("{target}/")) {
                continue;
            }
            let inside = self.namespace.files_below(&target).filter(|_| target != *path);
            let inside: Vec<_> = inside.filter_map(|file| Some((file, self.kept_files.get(file)?))).collect();
            for (file, kept_file) in &inside {
                place(tree, &format!("{kept_as}{}", &file[target.len()..]), kept_file, &mut copied)?;
            }
            if inside.is_empty() {
                dangling.push(format!("{path} -> {}", self.namespace.links[path]));
            }
        }
        Ok(dangling)
    }
}

/// A link, or among headers a copy. `copied` counts the bytes of those.
pub fn place(tree: &mut Tree, path: &str, file: &str, copied: &mut u64) -> Result<()> {
    // Bazel gets header folders as whole inputs, and remote execution rejects links inside those.
    if path.contains("/include/") && tree.entry(path).is_none() {
        let Entry::File { size, executable, .. } = tree.entry(file).context("a kept file has vanished")? else {
            return Ok(());
        };
        *copied += size.max(4096);
        ensure!(*copied <= MAX_COPIED_BYTES, "links among the headers expand to more than the limit of 1 GiB");
        return tree.put(path, &tree.read(file)?, executable);
    }
    tree.link(path, file)
}
