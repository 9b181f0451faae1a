//! The folders of the cache that runs and users share.
//!
//! An entry is the file `v1/KIND/DIGEST`. A writer locks and fills `DIGEST.part`, and then renames that file. Every
//! entry is checked when it is read, so a damaged entry costs only time. Toolchains and Pythons are folders.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use walkdir::WalkDir;

use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::staging::{self, Staging};
use crate::base::user::User;
use crate::base::{exclusive, modes, mounts, paths};

const FORMAT_FOLDER: &str = "v1";
const KINDS: [&str; 6] = ["archives", "payloads", "installs", "checked", "indexes", "supplies"];
const FOLDER_KINDS: [&str; 2] = ["toolchains", "pythons"];
/// How long a toolchain or a Python stays after its last use. Each new release of this program may leave one behind.
const FOLDERS_ARE_KEPT_FOR: Duration = Duration::from_secs(DAYS_TO_KEEP_FOLDERS * 24 * 60 * 60);
const DAYS_TO_KEEP_FOLDERS: u64 = 90;

/// The bit of a folder's mode that gives new files the folder's group.
const SET_GROUP_ID: u32 = 0o2000;
const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# sysroot-forge can fetch all of this again.\n";

pub struct Cache {
    root: PathBuf,
    /// How many assembled payloads `drop_old_payloads` leaves.
    kept_payloads: usize,
}

pub struct FolderInUse {
    /// While this file is open, `cache clean` leaves the folder alone.
    pub lock: File,
    /// Whether this run has made the folder.
    pub is_new: bool,
}

impl Cache {
    pub const DEFAULT_KEPT_PAYLOADS: usize = 4;

    /// The cache in the folder that the user chose, or else in the user's folder of caches.
    pub fn locate(chosen: Option<&Path>, kept_payloads: usize) -> Result<Self> {
        let root = match chosen {
            Some(folder) => folder.to_owned(),
            None => users_cache_folder()?.join("sysroot-forge"),
        };
        Ok(Self { root: std::path::absolute(root)?, kept_payloads })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn archive(&self, sha256: Sha256) -> PathBuf {
        self.entry("archives", sha256)
    }

    /// An assembled payload, by the digest of what it was made from.
    pub fn payload(&self, inputs: Sha256) -> PathBuf {
        self.entry("payloads", inputs)
    }

    /// The minimal install that `run` adds, by the digest of what it was made from.
    pub fn install(&self, inputs: Sha256) -> PathBuf {
        self.entry("installs", inputs)
    }

    /// The folder of a toolchain that `--target` stands for, by the digest of what it was made from.
    pub fn toolchain(&self, inputs: Sha256) -> PathBuf {
        self.entry("toolchains", inputs)
    }

    /// The folder of a Python that `wheel` uses, by the digest of what it was made from.
    pub fn python(&self, inputs: Sha256) -> PathBuf {
        self.entry("pythons", inputs)
    }

    /// A library that `repair --retrofit` has compiled or unpacked, by the digest of what it was made from.
    pub fn supply(&self, inputs: Sha256) -> PathBuf {
        self.entry("supplies", inputs)
    }

    /// How the files of a payload, or of a tree that was repaired in place, looked when they were last found sound.
    pub fn checked(&self, folder: &Path) -> PathBuf {
        self.entry("checked", Sha256::of(folder.as_os_str().as_encoded_bytes()))
    }

    /// The last index file seen at a repository's address, for `--offline`.
    pub fn index(&self, address: &str) -> PathBuf {
        self.entry("indexes", Sha256::of(address))
    }

    /// Where an entry is written before it is renamed into place.
    pub fn partial(entry: &Path) -> PathBuf {
        entry.with_extension("part")
    }

    /// Opens and locks an entry's partial file, which keeps what an earlier run left in it. If another run holds the
    /// lock, this run says that it waits for `what`.
    pub fn begin(&self, entry: &Path, what: &str) -> io::Result<File> {
        self.prepare_for(entry)?;
        let partial = Self::partial(entry);
        let file = exclusive::acquire_file(&partial, what)?;
        self.share(&partial, 0o666);
        Ok(file)
    }

    /// Creates the folders that hold an entry.
    pub fn prepare_for(&self, entry: &Path) -> io::Result<()> {
        if !self.root.exists() {
            fs_err::create_dir_all(&self.root)?;
            let inherited_bit = fs_err::metadata(&self.root)?.mode() & SET_GROUP_ID;
            let mode = inherited_bit | modes::users_own_for_folders();
            fs_err::set_permissions(&self.root, Permissions::from_mode(mode))?;
        }
        let format_folder = self.root.join(FORMAT_FOLDER);
        for folder in [&format_folder, entry.parent().unwrap_or(entry)] {
            fs_err::create_dir_all(folder)?;
            self.share(folder, SET_GROUP_ID | 0o777);
        }
        // The tag makes backups skip a folder. The root may hold the user's own files, so the tag goes below the root.
        let tag_file = format_folder.join(TAG_FILE);
        if !tag_file.exists() {
            fs_err::write(tag_file, TAG)?;
        }
        Ok(())
    }

    /// Gives `path` the owner of the cache's root, and the root's permissions among `mode_bits`, so that whoever may
    /// write the root may write `path` too. This fails, harmlessly, for a path that another user made.
    fn share(&self, path: &Path, mode_bits: u32) {
        let Ok(root) = self.root.metadata() else { return };
        let _ = lchown(path, Some(root.uid()), Some(root.gid())).or_else(|_| lchown(path, None, Some(root.gid())));
        let _ = std::fs::set_permissions(path, Permissions::from_mode(root.mode() & mode_bits));
    }

    /// Saves a small entry. A cache that cannot be written only makes later runs slower.
    pub fn remember(&self, entry: &Path, bytes: &[u8]) {
        let Ok(mut file) = self.begin(entry, "the cache") else { return };
        let partial = Self::partial(entry);
        let mut save = || {
            file.set_len(0)?;
            file.write_all(bytes)?;
            fs_err::rename(&partial, entry)
        };
        if save().is_err() {
            let _ = fs_err::remove_file(partial);
        }
    }

    /// Keeps only the payloads that were used last. A payload takes hundreds of megabytes, and saves about a second.
    pub fn drop_old_payloads(&self) -> io::Result<()> {
        let folder = self.root.canonicalize()?.join(FORMAT_FOLDER).join("payloads");
        if mounts::find_within(&folder).is_some() {
            return Ok(());
        }
        let mut by_last_use = Vec::new();
        for entry in fs_err::read_dir(&folder)?.flatten() {
            let is_finished_entry = is_digest(&entry.file_name().to_string_lossy());
            if is_finished_entry && let Ok(last_use) = entry.metadata().and_then(|found| found.modified()) {
                by_last_use.push((last_use, entry.path()));
            }
        }
        by_last_use.sort();
        for (_, path) in by_last_use.iter().rev().skip(self.kept_payloads) {
            fs_err::remove_file(path)?;
        }
        Ok(())
    }

    /// Sees to it that a folder entry is there and whole. `fill` creates the folder under another name, if need be.
    pub fn provide_folder(
        &self,
        folder: &Path,
        is_whole: impl Fn(&Path) -> bool,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<FolderInUse> {
        let use_if_whole = || {
            let lock = exclusive::share(folder).ok().filter(|_| is_whole(folder))?;
            // The date is for `drop_unused_folders`. Only the folder's owner can set it.
            let _ = File::open(folder).and_then(|opened| opened.set_modified(SystemTime::now()));
            Some(FolderInUse { lock, is_new: false })
        };
        if let Some(in_use) = use_if_whole() {
            return Ok(in_use);
        }
        self.prepare_for(folder).hint("choose a --cache-dir that you can write to")?;
        let staging = Staging::beside(folder)?;
        // Another run may have made the folder while this run waited for the staging folder.
        if let Some(in_use) = use_if_whole() {
            return Ok(in_use);
        }
        fill(&staging.path())?;
        let lock = exclusive::share(&staging.path())?;
        staging.swap_in()?;
        self.drop_unused_folders();
        Ok(FolderInUse { lock, is_new: true })
    }

    /// Removes the toolchains and Pythons that have long been unused. A failure only leaves less room on the disk.
    fn drop_unused_folders(&self) {
        for folder in self.folders() {
            let last_use = folder.metadata().and_then(|found| found.modified());
            if last_use.is_ok_and(|date| date.elapsed().is_ok_and(|unused| unused > FOLDERS_ARE_KEPT_FOR)) {
                let _ = remove_folder_unless_busy(&folder);
            }
        }
    }

    /// The real paths of the finished toolchains and Pythons.
    fn folders(&self) -> Vec<PathBuf> {
        let mut folders = Vec::new();
        for kind in FOLDER_KINDS {
            let Ok(kinds_folder) = self.root.join(FORMAT_FOLDER).join(kind).canonicalize() else { continue };
            let finished = paths::entries(&kinds_folder).into_iter().filter(|(name, _)| is_digest(name));
            folders.extend(finished.map(|(_, folder)| folder));
        }
        folders
    }

    /// Removes the cache's own entries, and never anything else in its folder. Returns the bytes freed. A run that is
    /// reading an entry holds the file open, and an entry that a run is writing is not removed.
    pub fn clean(&self) -> Result<u64> {
        let Ok(root) = self.root.canonicalize() else { return Ok(0) };
        let format_folder = root.join(FORMAT_FOLDER);
        if let Some(mount) = mounts::find_within(&format_folder) {
            refuse!(
                "{} is a mount point inside the cache, so nothing was removed", mount.display();
                "unmount it, or clean it where it belongs"
            );
        }
        let mut freed = 0;
        for kind in KINDS {
            let folder = format_folder.join(kind);
            if !folder.is_dir() {
                continue;
            }
            for entry in fs_err::read_dir(folder)? {
                let entry = entry?;
                if is_digest(entry.file_name().to_string_lossy().trim_end_matches(".part")) {
                    freed += remove_unless_busy(&entry.path())?;
                }
            }
        }
        for kind in FOLDER_KINDS {
            Staging::clear_abandoned_in(&format_folder.join(kind));
        }
        for folder in self.folders() {
            freed += remove_folder_unless_busy(&folder)?;
        }
        Ok(freed)
    }

    fn entry(&self, kind: &str, key: Sha256) -> PathBuf {
        self.root.join(FORMAT_FOLDER).join(kind).join(key.to_string())
    }
}

/// Returns the bytes freed. An entry that a writer has locked, or that has gone already, frees none.
fn remove_unless_busy(entry: &Path) -> io::Result<u64> {
    let remove = || -> io::Result<u64> {
        let file = fs_err::File::open(entry)?.into_file();
        if matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)) {
            return Ok(0);
        }
        fs_err::remove_file(entry)?;
        Ok(file.metadata()?.len())
    };
    match remove() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
        outcome => outcome,
    }
}

/// Returns the bytes freed. A folder that a run is using, or that has gone already, frees none.
fn remove_folder_unless_busy(folder: &Path) -> io::Result<u64> {
    let Ok(opened) = File::open(folder) else { return Ok(0) };
    if opened.try_lock().is_err() {
        return Ok(0);
    }
    let entries = WalkDir::new(folder).into_iter().flatten();
    let size = entries.filter_map(|entry| entry.metadata().ok()).map(|found| found.len()).sum();
    staging::remove(folder)?;
    Ok(size)
}

/// `$XDG_CACHE_HOME`, or else `~/.cache`. The XDG specification says to ignore a relative path in the variable.
fn users_cache_folder() -> Result<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
    if let Some(folder) = named.filter(|folder| folder.is_absolute()) {
        return Ok(folder);
    }
    match User::home_outside_tests() {
        Some(home) => Ok(home.join(".cache")),
        None => refuse!("there is no home folder to keep a cache in"; "pass --cache-dir"),
    }
}

fn is_digest(name: &str) -> bool {
    name.parse::<Sha256>().is_ok()
}
