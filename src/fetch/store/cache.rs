//! The layout of the cache that runs and users share. Everything in it is checked when it is read, so
//! a damaged entry costs only time.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::base::user::User;
use crate::base::{exclusive, modes, mounts};

const LAYOUT: &str = "v1";
const KINDS: [&str; 5] = ["archives", "payloads", "installs", "checked", "indexes"];

const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# sysroot-forge can fetch all of this again.\n";

pub struct Cache {
    root: PathBuf,
    /// How many assembled payloads `drop_old_payloads` leaves.
    kept_payloads: usize,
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

    /// How a payload's files looked when they were last found intact.
    pub fn checked(&self, payload: &Path) -> PathBuf {
        self.entry("checked", Sha256::of(payload.as_os_str().as_encoded_bytes()))
    }

    /// The last index file seen at a repository's address, for `--offline`.
    pub fn index(&self, address: &str) -> PathBuf {
        self.entry("indexes", Sha256::of(address))
    }

    /// Where an entry is written before it is renamed into place.
    pub fn partial(entry: &Path) -> PathBuf {
        entry.with_extension("part")
    }

    /// Opens and locks an entry's partial file, with what an earlier run left in it.
    pub fn begin(&self, entry: &Path, what: &str) -> io::Result<File> {
        if !self.root.exists() {
            fs_err::create_dir_all(&self.root)?;
            let inherited = fs_err::metadata(&self.root)?.mode() & 0o2000;
            fs_err::set_permissions(&self.root, Permissions::from_mode(inherited | modes::users_own_for_folders()))?;
        }
        let layout = self.root.join(LAYOUT);
        for folder in [&layout, entry.parent().unwrap_or(entry)] {
            fs_err::create_dir_all(folder)?;
            self.share(folder, 0o2777);
        }
        // The tag makes backups skip a folder, so it stays out of the one that the user named.
        if !layout.join(TAG_FILE).exists() {
            fs_err::write(layout.join(TAG_FILE), TAG)?;
        }
        let file = exclusive::acquire_file(&Self::partial(entry), what)?;
        self.share(&Self::partial(entry), 0o666);
        Ok(file)
    }

    /// Whoever may write the cache's folder may write this too. What another user made stays as it is.
    fn share(&self, path: &Path, mode_bits: u32) {
        let Ok(root) = self.root.metadata() else { return };
        let _ = lchown(path, Some(root.uid()), Some(root.gid())).or_else(|_| lchown(path, None, Some(root.gid())));
        let _ = std::fs::set_permissions(path, Permissions::from_mode(root.mode() & mode_bits));
    }

    /// Saves a small entry. A cache that cannot be written only makes later runs slower.
    pub fn remember(&self, entry: &Path, bytes: &[u8]) {
        let Ok(mut file) = self.begin(entry, "the cache") else { return };
        let partial = Self::partial(entry);
        if file.set_len(0).and_then(|()| file.write_all(bytes)).and_then(|()| fs_err::rename(&partial, entry)).is_err()
        {
            let _ = fs_err::remove_file(partial);
        }
    }

    /// Keeps only the payloads that were used last. Each is hundreds of megabytes, and saves about a second.
    pub fn drop_old_payloads(&self) -> io::Result<()> {
        let folder = self.root.canonicalize()?.join(LAYOUT).join("payloads");
        let entries = fs_err::read_dir(&folder)?.flatten().filter(|_| mounts::find_within(&folder).is_none());
        let whole = entries.filter(|entry| entry.file_name().to_string_lossy().parse::<Sha256>().is_ok());
        let mut dated: Vec<_> =
            whole.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
        dated.sort();
        dated.iter().rev().skip(self.kept_payloads).try_for_each(|(_, path)| fs_err::remove_file(path))
    }

    /// Removes the cache's own entries, never anything else in its folder. Returns the bytes freed.
    /// A run that is reading an entry holds it open, and one that is writing an entry keeps it.
    pub fn clean(&self) -> Result<u64> {
        let Ok(layout) = self.root.canonicalize().map(|root| root.join(LAYOUT)) else { return Ok(0) };
        if let Some(mount) = mounts::find_within(&layout) {
            refuse!(
                "{} is a mount point inside the cache, so nothing was removed", mount.display();
                "unmount it, or clean it where it belongs"
            );
        }
        let mut freed = 0;
        for folder in KINDS.map(|kind| layout.join(kind)).iter().filter(|folder| folder.is_dir()) {
            for entry in fs_err::read_dir(folder)? {
                let entry = entry?;
                if entry.file_name().to_string_lossy().trim_end_matches(".part").parse::<Sha256>().is_ok() {
                    freed += remove_unless_busy(&entry.path())?;
                }
            }
        }
        Ok(freed)
    }

    fn entry(&self, kind: &str, key: Sha256) -> PathBuf {
        self.root.join(LAYOUT).join(kind).join(key.to_string())
    }
}

fn remove_unless_busy(entry: &Path) -> io::Result<u64> {
    let remove = || {
        let file = fs_err::File::open(entry)?.into_file();
        if matches!(file.try_lock_shared(), Err(std::fs::TryLockError::WouldBlock)) {
            return Ok(0);
        }
        fs_err::remove_file(entry)?;
        Ok(file.metadata()?.len())
    };
    remove().or_else(|error: io::Error| if error.kind() == io::ErrorKind::NotFound { Ok(0) } else { Err(error) })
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
