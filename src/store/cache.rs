//! The layout of the cache that runs share. Everything in it is checked when it is read, so a
//! damaged entry costs only time.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::base::digest::Sha256;
use crate::base::error::refuse;

const LAYOUT: &str = "v1";
const KINDS: [&str; 4] = ["archives", "payloads", "checked", "indexes"];
const KEPT_PAYLOADS: usize = 4;
const TAG_FILE: &str = "CACHEDIR.TAG";
const TAG: &str = "Signature: 8a477f597d28d172789f06886806bc55\n# sysroot-forge can fetch all of this again.\n";

pub struct Cache {
    root: PathBuf,
}

impl Cache {
    pub fn locate(chosen: Option<&Path>) -> Result<Self> {
        let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let default = folder("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        match chosen.map(Path::to_owned).or(default.map(|base| base.join("sysroot-forge"))) {
            Some(root) => Ok(Self { root: std::path::absolute(root)? }),
            None => refuse!("there is no home folder to keep a cache in"; "pass --cache-dir"),
        }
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

    pub fn prepare_for(&self, entry: &Path) -> io::Result<()> {
        fs_err::create_dir_all(entry.parent().unwrap_or(entry))?;
        // The tag makes backups skip a folder, so it stays out of the one that the user named.
        let tag = self.root.join(LAYOUT).join(TAG_FILE);
        if tag.exists() { Ok(()) } else { fs_err::write(tag, TAG) }
    }

    /// Saves a small entry. A cache that cannot be written only makes later runs slower.
    pub fn remember(&self, entry: &Path, bytes: &[u8]) {
        let _ = self.prepare_for(entry).and_then(|()| fs_err::write(entry, bytes));
    }

    /// Keeps only the newest payloads. Each is hundreds of megabytes, and saves about a second.
    pub fn drop_old_payloads(&self) -> io::Result<()> {
        let entries = fs_err::read_dir(self.root.join(LAYOUT).join("payloads"))?.flatten();
        let whole = entries.filter(|entry| entry.file_name().to_string_lossy().parse::<Sha256>().is_ok());
        let mut dated: Vec<_> =
            whole.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))).collect();
        dated.sort();
        dated.iter().rev().skip(KEPT_PAYLOADS).try_for_each(|(_, path)| fs_err::remove_file(path))
    }

    /// Removes the cache's own entries, never anything else in its folder. Returns the bytes freed.
    pub fn clean(&self) -> Result<u64> {
        let mut freed = 0;
        for folder in KINDS.map(|kind| self.root.join(LAYOUT).join(kind)).iter().filter(|folder| folder.is_dir()) {
            for entry in fs_err::read_dir(folder)? {
                let entry = entry?;
                if entry.file_name().to_string_lossy().trim_end_matches(".part").parse::<Sha256>().is_ok() {
                    freed += entry.metadata()?.len();
                    fs_err::remove_file(entry.path())?;
                }
            }
        }
        Ok(freed)
    }

    fn entry(&self, kind: &str, key: Sha256) -> PathBuf {
        self.root.join(LAYOUT).join(kind).join(key.to_string())
    }
}
