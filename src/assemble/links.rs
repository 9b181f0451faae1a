//! Rebuilds the archives' links. Each ends up relative and pointing straight at a kept file, so a
//! payload has no link that is absolute, dangling, looping or to a folder.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::manifest::Entry;
use super::tree::Tree;
use crate::base::names::InnerPath;
use crate::lock::Role;

const MAX_HOPS: usize = 40;
const MAX_COPIED_BYTES: u64 = 1 << 30;

/// What one archive held: paths in the archive, and where the kept ones went in the payload.
pub struct Unpacked {
    pub rank: usize,
    role: Role,
    files: Vec<(InnerPath, InnerPath)>,
    links: Vec<Link>,
}

struct Link {
    path: InnerPath,
    target: String,
    kept_as: Option<InnerPath>,
    hard: bool,
}

impl Unpacked {
    pub fn new(rank: usize, role: Role) -> Self {
        Self { rank, role, files: Vec::new(), links: Vec::new() }
    }

    pub fn file(&mut self, path: InnerPath, kept_as: InnerPath) {
        self.files.push((path, kept_as));
    }

    pub fn symlink(&mut self, path: InnerPath, target: String, kept_as: Option<InnerPath>) {
        self.links.push(Link { path, target, kept_as, hard: false });
    }

    pub fn hard_link(&mut self, path: InnerPath, target: InnerPath, kept_as: InnerPath) {
        self.links.push(Link { path, target: format!("/{target}"), kept_as: Some(kept_as), hard: true });
    }
}

pub fn recreate(archives: &[Unpacked], tree: &mut Tree) -> Result<()> {
    // A link may lead into another archive of its role, as glibc-devel's lead into glibc.
    let mut by_role: BTreeMap<Role, Installed> = BTreeMap::new();
    for archive in archives {
        let installed = by_role.entry(archive.role).or_default();
        installed.files.extend(archive.files.iter().map(|(path, kept_as)| (&**path, kept_as)));
        installed.links.extend(archive.links.iter().map(|link| (&*link.path, link)));
    }
    let mut copied = 0;
    for installed in by_role.values() {
        for link in installed.links.values() {
            let (Some(kept_as), Some(target)) = (&link.kept_as, installed.resolve(&link.path)) else { continue };
            if let Some(file) = installed.files.get(target.as_str()) {
                place(tree, kept_as, file, &mut copied)?;
                continue;
            }
            ensure!(
                !link.hard,
                "{} is a hard link to {target}, which a toolchain does not keep; pack it with --hard-dereference",
                link.path
            );
            let folder = format!("{target}/");
            if link.path.starts_with(&folder) {
                continue;
            }
            for (path, file) in
                installed.files.range(folder.as_str()..).take_while(|(path, _)| path.starts_with(&folder))
            {
                place(tree, &format!("{kept_as}/{}", &path[folder.len()..]), file, &mut copied)?;
            }
        }
    }
    Ok(())
}

fn place(tree: &mut Tree, path: &str, file: &str, copied: &mut u64) -> Result<()> {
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

/// The archives of one role, as if installed in a root of their own.
#[derive(Default)]
struct Installed<'a> {
    files: BTreeMap<&'a str, &'a InnerPath>,
    links: BTreeMap<&'a str, &'a Link>,
}

impl Installed<'_> {
    /// Follows links as the kernel would in that root, where `..` cannot leave. `None` for a loop.
    fn resolve(&self, path: &str) -> Option<String> {
        let mut reached: Vec<&str> = Vec::new();
        let mut ahead: Vec<&str> = path.rsplit('/').collect();
        let mut hops = 0;
        while let Some(part) = ahead.pop() {
            match part {
                "" | "." => continue,
                ".." => drop(reached.pop()),
                name => reached.push(name),
            }
            if let Some(link) = self.links.get(reached.join("/").as_str()) {
                hops += 1;
                if hops > MAX_HOPS {
                    return None;
                }
                reached.truncate(if link.target.starts_with('/') { 0 } else { reached.len() - 1 });
                ahead.extend(link.target.rsplit('/'));
            }
        }
        Some(reached.join("/"))
    }
}
