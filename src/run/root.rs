//! A description of the program's root: which folders, links and host paths it has.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::error::{Hint, refuse};
use crate::catalog::Target;

const MAX_LINKS: usize = 40;

#[derive(Default)]
pub struct Root {
    pub folders: BTreeSet<PathBuf>,
    /// Folders that anyone may write to, unless a host path is there.
    pub empty_folders: BTreeSet<PathBuf>,
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    /// Each link, with its text.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Each mount point, with the host's real path for it.
    binds: BTreeMap<PathBuf, PathBuf>,
    library_dirs: Vec<PathBuf>,
}

impl Root {
    pub fn new(target: &Target) -> Self {
        let mut library_dirs: Vec<_> = target.library_dirs.iter().map(|dir| Path::new("/").join(dir)).collect();
        library_dirs.extend(["/lib", "/usr/lib"].map(PathBuf::from));
        Self { empty_folders: [PathBuf::from("/tmp")].into(), library_dirs, ..Self::default() }
    }

    pub fn bind(&mut self, host: PathBuf, inside: PathBuf) {
        self.binds.insert(inside, host);
    }

    /// Makes `path` lead where it does on the host, through the same links.
    pub fn expose(&mut self, path: &Path) -> Result<()> {
        let real = self
            .follow(PathBuf::new(), &std::path::absolute(path)?, &mut 0)
            .with_context(|| format!("cannot bring in {}", path.display()))
            .hint("check the path")?;
        if let Some(hidden) = self.library_dirs.iter().find(|dir| dir.starts_with(&real)) {
            refuse!(
                "bringing in {} would put the host's libraries over the target's {}", real.display(), hidden.display();
                "use a narrower folder"
            );
        }
        self.bind(real.clone(), real);
        Ok(())
    }

    pub fn shows(&self, path: &Path) -> bool {
        path.ancestors().any(|folder| self.binds.contains_key(folder))
    }

    /// Pairs of mount point and host path, less those that an outer one already shows.
    pub fn mounts(&self) -> impl Iterator<Item = (&PathBuf, &PathBuf)> {
        self.binds.iter().filter(|(inside, _)| !inside.parent().is_some_and(|parent| self.shows(parent)))
    }

    fn follow(&mut self, mut reached: PathBuf, path: &Path, links_seen: &mut usize) -> Result<PathBuf> {
        for part in path.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => {
                    self.folders.insert(reached.clone());
                    reached.pop();
                }
                _ if fs_err::symlink_metadata(reached.join(part))?.is_symlink() => {
                    *links_seen += 1;
                    ensure!(*links_seen <= MAX_LINKS, "its links form a loop");
                    let link = reached.join(part);
                    let text = fs_err::read_link(&link)?;
                    reached = self.follow(reached, &text, links_seen)?;
                    // The host's /lib64 is often a link, but the target's stays the target's.
                    if !self.library_dirs.contains(&link) {
                        self.links.entry(link).or_insert(text);
                    }
                }
                _ => reached.push(part),
            }
        }
        Ok(reached)
    }
}
