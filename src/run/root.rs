//! A description of the program's root: its folders, files and links, and the paths of the host that are mounted in it.
//! Nothing is created here. `namespace` builds the root from this description.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::error::{Hint, refuse};
use crate::base::paths;
use crate::catalog::Target;

/// The keys are absolute paths in the root, except in `read_only`.
#[derive(Default)]
pub struct Root {
    pub folders: BTreeSet<PathBuf>,
    /// Empty folders that anyone may write to. A path of the host that is mounted there takes a folder's place.
    pub writable_folders: BTreeSet<PathBuf>,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// Each link, with its text.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Real paths of the host that nothing in the root may write to, by whichever mount it reaches them.
    pub read_only: BTreeSet<PathBuf>,
    /// Folders that are to look empty, although a mount from the host shows them.
    pub hidden: BTreeSet<PathBuf>,
    /// Each mount point, with the real path of the host that is mounted there.
    binds: BTreeMap<PathBuf, PathBuf>,
    /// The folders in which the target's loader looks. Nothing of the host's may cover them.
    library_dirs: Vec<PathBuf>,
}

impl Root {
    pub fn new(target: &Target) -> Self {
        let mut library_dirs: Vec<_> = target.library_dirs.iter().map(|dir| Path::new("/").join(dir)).collect();
        library_dirs.extend(["/lib", "/usr/lib"].map(PathBuf::from));
        Self { writable_folders: [PathBuf::from("/tmp")].into(), library_dirs, ..Self::default() }
    }

    /// Mounts a real path of the host at a path in the root.
    pub fn bind(&mut self, on_host: PathBuf, in_root: PathBuf) {
        self.binds.insert(in_root, on_host);
    }

    pub fn bind_read_only(&mut self, on_host: PathBuf, in_root: PathBuf) {
        self.read_only.insert(on_host.clone());
        self.bind(on_host, in_root);
    }

    /// Makes `path` lead in the root to what it leads to on the host, through the same links.
    pub fn expose(&mut self, path: &Path) -> Result<()> {
        let route = paths::follow_links(&std::path::absolute(path)?, link_text_on_host)
            .with_context(|| format!("cannot bring in {}", path.display()))
            .hint("check the path")?;
        if let Some(covered) = self.library_dirs.iter().find(|dir| dir.starts_with(&route.end)) {
            refuse!(
                "bringing in {} would put the host's libraries over the target's {}", route.end.display(), covered.display();
                "use a narrower folder"
            );
        }
        // `a/../b` leads to `b` only if `a` exists.
        self.folders.extend(route.folders_left);
        for (link, text) in route.links {
            // The host's /lib64 is often a link, but the root's /lib64 stays the target's folder.
            if !self.library_dirs.contains(&link) {
                self.links.entry(link).or_insert(text);
            }
        }
        self.bind(route.end.clone(), route.end);
        Ok(())
    }

    /// Whether a path in the root lies at or below a mount point, and so shows something of the host's.
    pub fn shows(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.binds.contains_key(folder))
    }

    /// Each mount point with its path on the host. A mount point that an outer mount already shows is left out.
    pub fn mounts(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.binds.iter().filter(|(point, _)| !point.parent().is_some_and(|parent| self.shows(parent)))
    }
}

/// Fails if nothing is at the path.
fn link_text_on_host(path: &Path) -> io::Result<Option<PathBuf>> {
    if fs_err::symlink_metadata(path)?.is_symlink() { fs_err::read_link(path).map(Some) } else { Ok(None) }
}
