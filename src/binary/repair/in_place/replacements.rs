//! The finished files that are to go into a tree, each with its original's owner, mode and dates.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::fs::Metadata;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::shadow::Shadow;
use crate::base::digest::{Sha256, copy_hashed};
use crate::base::error::refuse;
use crate::base::{mounts, parallel, staging};
use crate::binary::repair::attributes::{self, ALL_BITS};
use crate::binary::repair::report::Output;
use crate::toolchain::output::owner;

const MAX_RECORD_BYTES: u64 = 256 << 20;

pub struct Replacements {
    /// A real path.
    pub tree: PathBuf,
    work_folder: PathBuf,
    /// By their paths in the tree.
    pub files: BTreeMap<PathBuf, Replacement>,
    /// The last parts of those paths.
    file_names: HashSet<OsString>,
}

pub struct Replacement {
    pub staged: PathBuf,
    pub contents: Contents,
    /// How the file in the tree looked when it was read. `None` for a new file.
    pub replaces: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    pub sha256: Sha256,
    pub size: u64,
}

/// What changes when a file is written or replaced, but not when it gets another hard link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    device: u64,
    inode: u64,
    size: u64,
    modified: (i64, i64),
}

/// A package manager's file, as it was read from the tree.
pub struct Record {
    path: PathBuf,
    stamp: Stamp,
    pub bytes: Vec<u8>,
}

impl Contents {
    pub fn of(file: &Path) -> io::Result<Self> {
        let (sha256, size) = copy_hashed(fs_err::File::open(file)?, io::sink())?;
        Ok(Self { sha256, size })
    }
}

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        Ok(Self::from(&fs_err::symlink_metadata(path)?))
    }
}

impl From<&Metadata> for Stamp {
    fn from(found: &Metadata) -> Self {
        let modified = (found.mtime(), found.mtime_nsec());
        Self { device: found.dev(), inode: found.ino(), size: found.size(), modified }
    }
}

impl Replacements {
    pub fn new(tree: &Path, work_folder: PathBuf) -> Self {
        Self { tree: tree.to_owned(), work_folder, files: BTreeMap::new(), file_names: HashSet::new() }
    }

    /// Adds each file that the repair has edited in the shadow, or has added to it.
    pub fn add_changes_in(&mut self, shadow: &Shadow, output: &Output) -> Result<()> {
        let mut changed = Vec::new();
        for entry in WalkDir::new(&shadow.folder) {
            let entry = entry?;
            let path = entry.path().strip_prefix(&shadow.folder)?;
            let earlier_stamp = shadow.binaries.get(path).map(|binary| binary.in_shadow);
            if entry.file_type().is_file() && earlier_stamp != Some(Stamp::of(entry.path())?) {
                changed.push((path.to_owned(), entry.metadata()?.len()));
            }
        }
        // One library can be most of the work, so it must not start last.
        changed.sort_by_key(|(_, size)| std::cmp::Reverse(*size));
        let folder = &shadow.folder;
        let all_contents =
            parallel::try_map(&changed, parallel::cores(), |(path, _)| Ok(Contents::of(&folder.join(path))?))?;

        let with_new_search_path = output.files_that_search_beside_themselves();
        let tree_folder = fs_err::metadata(&self.tree)?;
        let mut first_names = BTreeMap::new();
        for ((path, _), contents) in changed.into_iter().zip(all_contents) {
            let (staged, in_tree) = (folder.join(&path), self.tree.join(&path));
            let replaces = shadow.binaries.get(&path).map(|binary| binary.in_tree).or(Stamp::of(&in_tree).ok());
            if let Some(Stamp { device, inode, size, .. }) = replaces {
                // An earlier repair may have bundled the same library, with the same licence.
                if size == contents.size && Contents::of(&in_tree)? == contents {
                    continue;
                }
                if let Some(first_name) = first_names.get(&(device, inode, contents.sha256)) {
                    fs_err::remove_file(&staged)?;
                    fs_err::hard_link(first_name, &staged)?;
                } else {
                    let loses_privileges = with_new_search_path.contains(&*path.to_string_lossy());
                    let allowed = if loses_privileges { attributes::without_privileges(ALL_BITS) } else { ALL_BITS };
                    attributes::give(&in_tree, &staged, allowed)?;
                    first_names.insert((device, inode, contents.sha256), staged.clone());
                }
            } else {
                owner::give(&staged, &tree_folder);
            }
            self.insert(path, Replacement { staged, contents, replaces });
        }
        Ok(())
    }

    /// `None` if the tree has no such file.
    pub fn read_record(&self, path: &Path) -> Result<Option<Record>> {
        let in_tree = self.tree.join(path);
        let found = match fs_err::metadata(&in_tree) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => found?,
        };
        if !found.is_file() || found.len() > MAX_RECORD_BYTES {
            refuse!("{} is not a file within the limit of 256 MiB", in_tree.display(); "install that package again");
        }
        Ok(Some(Record { path: path.to_owned(), stamp: Stamp::of(&in_tree)?, bytes: fs_err::read(&in_tree)? }))
    }

    /// Has a record replaced with these bytes, unless it holds them already.
    pub fn rewrite(&mut self, record: Record, bytes: &[u8]) -> Result<()> {
        if bytes == record.bytes {
            return Ok(());
        }
        let staged = tempfile::NamedTempFile::new_in(&self.work_folder)?.into_temp_path().keep()?;
        fs_err::write(&staged, bytes)?;
        attributes::give(&self.tree.join(&record.path), &staged, ALL_BITS)?;
        let contents = Contents { sha256: Sha256::of(bytes), size: bytes.len() as u64 };
        self.insert(record.path, Replacement { staged, contents, replaces: Some(record.stamp) });
        Ok(())
    }

    /// The new contents of a file that a record lists by its way from the tree's `folder`. `None` if it stays as it is.
    pub fn contents_of(&self, folder: &Path, listed: &Path) -> Option<Contents> {
        let file_name = listed.file_name().filter(|name| self.file_names.contains(*name))?;
        let real_folder = self.tree.join(folder).join(listed).parent()?.canonicalize().ok()?;
        let path = real_folder.strip_prefix(&self.tree).ok()?.join(file_name);
        Some(self.files.get(&path)?.contents)
    }

    /// Refuses, before any file is replaced, what would stop the replacing halfway or would lose another's work.
    pub fn check(&self) -> Result<()> {
        let mount_points = mounts::below(&self.tree);
        for (path, replacement) in &self.files {
            let in_tree = self.tree.join(path);
            if let Some(mount) = mount_points.iter().find(|mount| in_tree.starts_with(mount)) {
                refuse!(
                    "{} must change, and {} is a mount point", in_tree.display(), mount.display();
                    "unmount it, or leave it alone with --exclude"
                );
            }
            let folder = in_tree.ancestors().skip(1).find(|folder| folder.exists()).unwrap_or(&self.tree);
            if !staging::may_write_in(folder) {
                refuse!(
                    "{} must change, and you may not write in its folder", in_tree.display();
                    "run this as the folder's owner, or make it writable with chmod u+w"
                );
            }
            if Stamp::of(&in_tree).ok() != replacement.replaces {
                refuse!("{} was changed during the repair", in_tree.display(); "let the installer end, and run this again");
            }
        }
        Ok(())
    }

    fn insert(&mut self, path: PathBuf, replacement: Replacement) {
        self.file_names.extend(path.file_name().map(OsString::from));
        self.files.insert(path, replacement);
    }
}
