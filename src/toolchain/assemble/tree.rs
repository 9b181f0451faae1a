//! The only writer of payload files. Unpacking calls `add` from several threads, and the later steps `put`, `link` and
//! `remove` entries.
//!
//! A tree cannot write outside its folder, because its paths are `InnerPath`s, and because no link exists on disk
//! until `finish`.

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
    entries: BTreeMap<InnerPath, RankedEntry>,
    /// The paths that some thread has begun to write.
    claimed: HashSet<String>,
    /// The folders that exist on disk.
    folders: HashSet<String>,
    /// How many scratch names have been handed out.
    conflicts_seen: usize,
    conflicts: Vec<Conflict>,
}

struct RankedEntry {
    /// The position in the lock of the archive that the entry came from. It matters only until conflicts are settled.
    rank: usize,
    entry: Entry,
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

    /// Adds a file from the archive with this rank. Several threads may add files at once.
    pub fn add(&self, rank: usize, path: &InnerPath, data: &mut dyn Read, executable: bool) -> Result<()> {
        self.make_folder(path)?;
        if self.claim(path) {
            let entry = write_file(&self.root.join(path), data, executable)?;
            self.state().entries.insert(path.clone(), RankedEntry { rank, entry });
        } else {
            let scratch = self.next_scratch_path();
            let entry = write_file(&scratch, data, executable)?;
            self.state().conflicts.push(Conflict { rank, path: path.clone(), scratch, entry });
        }
        Ok(())
    }

    /// True only for the first caller that names this path.
    fn claim(&self, path: &InnerPath) -> bool {
        self.state().claimed.insert(path.to_string())
    }

    fn next_scratch_path(&self) -> PathBuf {
        let mut state = self.state();
        state.conflicts_seen += 1;
        self.root.join(format!("conflict-{}", state.conflicts_seen))
    }

    /// Where two archives had the same path, keeps the file of the later archive, whichever thread came first.
    pub fn settle_conflicts(&mut self) -> Result<()> {
        let mut state = self.state();
        for Conflict { rank, path, scratch, entry } in std::mem::take(&mut state.conflicts) {
            if state.entries.get(&path).is_some_and(|present| present.rank > rank) {
                fs_err::remove_file(scratch)?;
            } else {
                fs_err::rename(scratch, self.root.join(&path))?;
                state.entries.insert(path, RankedEntry { rank, entry });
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
        self.state().entries.get(path).map(|ranked| ranked.entry.clone())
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
        self.state().entries.insert(path, RankedEntry { rank: 0, entry });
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
        self.state().entries.entry(path).or_insert(RankedEntry { rank: 0, entry: Entry::Link(target) });
        Ok(())
    }

    pub fn remove(&mut self, path: &str) -> Result<()> {
        if let Some(RankedEntry { entry: Entry::File { .. }, .. }) = self.state().entries.remove(path) {
            fs_err::remove_file(self.root.join(path))?;
        }
        Ok(())
    }

    /// Writes the links and the manifest.
    pub fn finish(self) -> Result<Manifest> {
        let entries = std::mem::take(&mut self.state().entries);
        let manifest = Manifest::new(entries.into_iter().map(|(path, ranked)| (path, ranked.entry)).collect());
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
