//! The one writer of payload files. It stays inside its folder because paths are `InnerPath`s and
//! because no link exists on disk until every file has been written.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use fs_err::os::unix::fs::OpenOptionsExt;

use super::manifest::{Entry, Manifest};
use crate::base::digest::copy_hashed;
use crate::base::names::InnerPath;

pub struct Tree {
    root: PathBuf,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Each entry, with the rank of the archive that it came from.
    entries: BTreeMap<InnerPath, (usize, Entry)>,
    claimed: HashSet<String>,
    folders: HashSet<String>,
    conflicts_seen: usize,
    conflicts: Vec<Conflict>,
}

/// A second file for one path, kept under a scratch name until all archives are unpacked.
struct Conflict {
    rank: usize,
    path: InnerPath,
    scratch: PathBuf,
    entry: Entry,
}

impl Tree {
    pub fn create(root: &Path) -> Result<Self> {
        fs_err::create_dir(root)?;
        Ok(Self { root: root.to_owned(), state: Mutex::default() })
    }

    /// Adds a file from the archive with this rank. Several threads may call it.
    pub fn add(&self, rank: usize, path: &InnerPath, data: &mut dyn Read, executable: bool) -> Result<()> {
        self.make_folder(path)?;
        let scratch = {
            let mut state = self.state();
            (!state.claimed.insert(path.to_string())).then(|| {
                state.conflicts_seen += 1;
                self.root.join(format!("conflict-{}", state.conflicts_seen))
            })
        };
        let entry = write_file(scratch.as_ref().unwrap_or(&self.root.join(path)), data, executable)?;
        match scratch {
            Some(scratch) => self.state().conflicts.push(Conflict { rank, path: path.clone(), scratch, entry }),
            None => drop(self.state().entries.insert(path.clone(), (rank, entry))),
        }
        Ok(())
    }

    /// The later archive wins, whichever thread came first.
    pub fn settle_conflicts(&mut self) -> Result<()> {
        let mut state = self.state();
        for Conflict { rank, path, scratch, entry } in std::mem::take(&mut state.conflicts) {
            if state.entries.get(&path).is_some_and(|(owner, _)| *owner > rank) {
                fs_err::remove_file(scratch)?;
            } else {
                fs_err::rename(scratch, self.root.join(&path))?;
                state.entries.insert(path, (rank, entry));
            }
        }
        Ok(())
    }

    pub fn paths(&self) -> Vec<InnerPath> {
        self.state().entries.keys().cloned().collect()
    }

    pub fn paths_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<InnerPath> {
        self.state().entries.keys().filter(|path| is_wanted(path)).cloned().collect()
    }

    pub fn entry(&self, path: &str) -> Option<Entry> {
        self.state().entries.get(path).map(|(_, entry)| entry.clone())
    }

    /// Where a file's bytes are now, also if `path` is a link to it.
    pub fn on_disk(&self, path: &str) -> Result<PathBuf> {
        match self.entry(path).with_context(|| format!("the archives hold no {path}"))? {
            Entry::Link(target) => Ok(self.root.join(target)),
            Entry::File { .. } => Ok(self.root.join(path)),
        }
    }

    pub fn read(&self, path: &str) -> Result<Vec<u8>> {
        Ok(fs_err::read(self.on_disk(path)?)?)
    }

    /// Writes a generated file, replacing any entry at that path.
    pub fn put(&mut self, path: &str, mut bytes: &[u8], executable: bool) -> Result<()> {
        let path: InnerPath = path.parse()?;
        self.remove(&path)?;
        self.make_folder(&path)?;
        let entry = write_file(&self.root.join(&path), &mut bytes, executable)?;
        self.state().entries.insert(path, (0, entry));
        Ok(())
    }

    /// Links to a file of this tree. Does nothing if the path is taken or there is no such file.
    pub fn link(&mut self, path: &str, target: &str) -> Result<()> {
        let target = match self.entry(target) {
            Some(Entry::File { .. }) => target.parse()?,
            Some(Entry::Link(file)) => file,
            None => return Ok(()),
        };
        let path: InnerPath = path.parse()?;
        self.make_folder(&path)?;
        self.state().entries.entry(path).or_insert((0, Entry::Link(target)));
        Ok(())
    }

    pub fn remove(&mut self, path: &str) -> Result<()> {
        if let Some((_, Entry::File { .. })) = self.state().entries.remove(path) {
            fs_err::remove_file(self.root.join(path))?;
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Manifest> {
        let entries = std::mem::take(&mut self.state().entries);
        let manifest = Manifest::new(entries.into_iter().map(|(path, (_, entry))| (path, entry)).collect());
        manifest.write_links_and_self(&self.root)?;
        Ok(manifest)
    }

    fn make_folder(&self, path: &InnerPath) -> Result<()> {
        let mut state = self.state();
        if !state.folders.contains(path.folder()) {
            fs_err::create_dir_all(self.root.join(path.folder()))?;
            state.folders.insert(path.folder().to_owned());
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn write_file(path: &Path, data: &mut dyn Read, executable: bool) -> Result<Entry> {
    let (sha256, size) = copy_hashed(data, create_file(path, executable)?)?;
    Ok(Entry::File { sha256, size, executable })
}

pub fn create_file(path: &Path, executable: bool) -> std::io::Result<fs_err::File> {
    fs_err::OpenOptions::new().write(true).create_new(true).mode(if executable { 0o755 } else { 0o644 }).open(path)
}
