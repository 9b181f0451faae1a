//! The only code that touches the network. It hands out archives only after checking their digest.
//!
//! A `Store` looks for a file in the `cache`, then in the user's mirrors, and then at the file's origins, which are
//! the addresses that its publisher gives it. Each place is a `Location`, and `http` downloads from the web.

mod cache;
mod errands;
mod http;
mod impostor;
mod location;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::ProgressBar;

pub use cache::Cache;
pub use errands::Errand;
pub use location::Location;

use crate::base::digest::{Sha256, copy_hashed};
use crate::base::error::{self, Hint, advise, refuse};
use crate::base::names::Name;
use crate::base::{parallel, text, ui};
use crate::fetch::{Archive, Origin};
use errands::Errands;
use http::{Http, Size};

const MAX_ARCHIVE_BYTES: u64 = 4 << 30;
const PARALLEL_DOWNLOADS: usize = 4;
const VAULT_MIRRORS: [&str; 3] =
    ["https://vault.centos.org", "https://archive.kernel.org/centos-vault", "https://linuxsoft.cern.ch/centos-vault"];

/// Where files may be fetched from, as the global flags say.
pub struct Sources {
    /// Flat folders of archives, tried first.
    pub mirrors: Vec<Location>,
    pub conda_channel: Option<Location>,
    /// Used instead of the public mirrors of the vault, which is CentOS's archive of old releases.
    pub centos_mirrors: Vec<Location>,
    pub offline: bool,
    pub timeout: Duration,
}

/// A file whose size and digest are known in advance.
pub struct Wanted<'a> {
    pub name: &'a str,
    pub size: u64,
    pub sha256: Sha256,
}

pub struct Store {
    pub cache: Cache,
    sources: Sources,
    http: Http,
    /// With these, the store downloads no archive and notes what it lacks.
    errands: Option<Errands>,
}

impl Store {
    pub fn new(cache: Cache, sources: Sources) -> Self {
        Self { cache, http: Http::new(sources.timeout), sources, errands: None }
    }

    /// A store that has only `cache`. Work that needs another file fails, and `into_errands` tells which files.
    pub fn leaving_downloads_to_caller(self, cache: Cache) -> Self {
        Self { cache, errands: Some(Errands::new(self.is_offline())), ..self.offline() }
    }

    pub fn has_errands(&self) -> bool {
        self.errands.as_ref().is_some_and(|errands| !errands.is_empty())
    }

    pub fn into_errands(self) -> Vec<Errand> {
        self.errands.map(Errands::into_list).unwrap_or_default()
    }

    /// Does work that fetches a file for each item, a few items at a time. A failure ends the work at once, unless the
    /// caller is to be told every file that is lacking.
    pub fn fetch_each<T: Sync, U: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<U> + Sync) -> Result<Vec<U>> {
        if self.errands.is_none() {
            return parallel::try_map(items, PARALLEL_DOWNLOADS, work);
        }
        let outcomes = parallel::try_map(items, PARALLEL_DOWNLOADS, |item| Ok(work(item)))?;
        outcomes.into_iter().collect()
    }

    pub fn offline(mut self) -> Self {
        self.sources.offline = true;
        self
    }

    pub fn is_offline(&self) -> bool {
        self.sources.offline
    }

    pub fn vault_mirrors(&self) -> Result<Vec<Location>> {
        match self.sources.centos_mirrors.as_slice() {
            [] => VAULT_MIRRORS.iter().map(|url| url.parse()).collect(),
            given => Ok(given.to_vec()),
        }
    }

    /// The verified file of each archive, in order.
    pub fn archives(&self, archives: &[Archive]) -> Result<Vec<File>> {
        let missing: Vec<_> = archives.iter().filter(|archive| !self.cache.archive(archive.sha256).exists()).collect();
        if !missing.is_empty() {
            let bytes = missing.iter().map(|archive| archive.size).fold(0, u64::saturating_add);
            let megabytes = bytes / 1_000_000;
            ui::status(format_args!("Fetching {} ({megabytes} MB)", text::count(missing.len(), "archive")));
        }
        self.fetch_each(archives, |archive| {
            let wanted = Wanted { name: &archive.name, size: archive.size, sha256: archive.sha256 };
            self.verified(&wanted, &self.origins(archive)?)
        })
    }

    /// The cached copy of a file, fetched from the first mirror or origin that has the right bytes. The file is
    /// handed out open, so that `cache clean` cannot take it away.
    pub fn verified(&self, wanted: &Wanted, origins: &[Location]) -> Result<File> {
        let Wanted { name, size, sha256 } = *wanted;
        if size > MAX_ARCHIVE_BYTES {
            refuse!("{name} has {size} bytes, more than the limit of 4 GiB"; "split it, or leave out what a compiler does not need");
        }
        let path = self.cache.archive(sha256);

        if let Some(file) = open_if_intact(&path, sha256) {
            ui::detail(format_args!("{name} is in the cache"));
            return Ok(file);
        }
        if let Some(errands) = &self.errands {
            let locations = self.places_of(name, origins);
            return Err(errands.add(Errand { name: name.into(), sha256: Some(sha256), locations, path }));
        }
        let partial = Cache::partial(&path);
        let mut file = self
            .cache
            .begin(&path, name)
            .context("cannot write to the cache")
            .hint("make it writable, or name another with --cache-dir")?;
        if let Some(fetched_meanwhile) = open_if_intact(&path, sha256) {
            fs_err::remove_file(&partial)?;
            return Ok(fetched_meanwhile);
        }
        if path.exists() {
            ui::warn(format_args!("the cached {name} is damaged; fetching it again"));
        }

        if let Err(failure) = self.fetch_into(&mut file, wanted, origins) {
            // A partial file that is not empty holds the start of the download, which the next run resumes.
            if file.metadata()?.len() == 0 {
                fs_err::remove_file(&partial)?;
            }
            return Err(failure);
        }
        fs_err::rename(&partial, &path)?;
        file.unlock()?;
        file.rewind()?;
        Ok(file)
    }

    /// Fetches a file of at most `limit` bytes, whose digest is not known. `None` if the location has no such file.
    pub fn read_small(&self, location: &Location, limit: u64) -> Result<Option<Vec<u8>>> {
        if let (Some(errands), Location::Web(url)) = (&self.errands, location)
            && errands.takes_index_at(url)
        {
            let address = location.to_string();
            let path = self.cache.index(&address);
            return Err(errands.add(Errand { name: address, sha256: None, locations: vec![location.clone()], path }));
        }
        let mut file = tempfile::tempfile().context("cannot create a temporary file")?;
        let found = match location {
            Location::Local(path) => copy_local(path, &mut file, limit)?.is_some(),
            Location::Web(url) => {
                let http = if self.errands.is_some() { &self.http } else { self.online()? };
                http.download(url, &mut file, Size::AtMost(limit), &ProgressBar::hidden())?
            }
        };
        ui::detail(format_args!("{location}: {}", if found { "fetched" } else { "not found" }));
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(if found { Some(bytes) } else { None })
    }

    /// The addresses of an archive outside the flat mirrors. A site's own archive may have none.
    fn origins(&self, archive: &Archive) -> Result<Vec<Location>> {
        Ok(match &archive.origin {
            Origin::Conda { channel, subdir } => {
                let channel = match &self.sources.conda_channel {
                    Some(copy) => copy.clone(),
                    None => channel_address(channel)?,
                };
                vec![channel.join(subdir).join(&archive.name)]
            }
            Origin::CentosVault { path } => self.vault_mirrors()?.iter().map(|mirror| mirror.join(path)).collect(),
            Origin::Site { url } => url.iter().map(|url| Location::Web(url.0.clone())).collect(),
        })
    }

    /// Where to look for a file, in order: each mirror, and then each origin.
    fn places_of(&self, name: &str, origins: &[Location]) -> Vec<Location> {
        let mirrored = self.sources.mirrors.iter().map(|mirror| mirror.join(name));
        mirrored.chain(origins.iter().cloned()).collect()
    }

    /// Tries each mirror and then each origin until `file` is the wanted file. The error lists what each place did
    /// wrong.
    fn fetch_into(&self, file: &mut File, wanted: &Wanted, origins: &[Location]) -> Result<()> {
        let mut report = format!("cannot get {}", wanted.name);
        let mut found_wrong_local_file = false;
        for location in self.places_of(wanted.name, origins) {
            let Err(failure) = self.try_location(&location, file, wanted) else {
                ui::detail(format_args!("{location}: fetched"));
                return Ok(());
            };
            let problem = format!("{location}: {}", error::one_line(&failure));
            ui::detail(&problem);
            if error::is_disk_full(&failure) {
                return Err(failure.context(report));
            }
            report += &format!("\n  {problem}");
            found_wrong_local_file |= matches!(&location, Location::Local(path) if path.is_file());
        }
        let hint = if origins.is_empty() && found_wrong_local_file {
            "if you packed it again, put its new size and sha256 in the catalog and run `make`; otherwise copy it again"
        } else if origins.is_empty() {
            "it has no address of its own: pass --mirror with the folder that holds it, such as its catalog's"
        } else if self.sources.offline {
            "drop --offline, or pass --mirror with a folder that `sysroot-forge mirror` filled"
        } else {
            "check the network and proxy settings, or pass --mirror with a place that has an intact copy"
        };
        Err(advise(anyhow!(report), hint))
    }

    /// Fills `file` from one place. Wrong contents are an error, and leave the file empty.
    fn try_location(&self, location: &Location, file: &mut File, wanted: &Wanted) -> Result<()> {
        let resumed = matches!(location, Location::Web(_)) && file.metadata()?.len() > 0;
        let (sha256, size) = match location {
            Location::Local(path) => copy_local(path, file, wanted.size)?.context("not found")?,
            Location::Web(url) => {
                let bar = ui::progress(wanted.name, wanted.size);
                let is_found = self.online()?.download(url, file, Size::Exactly(wanted.size), &bar)?;
                ensure!(is_found, "not found");
                file.rewind()?;
                copy_hashed(&*file, io::sink())?
            }
        };
        if sha256 == wanted.sha256 && size == wanted.size {
            return Ok(());
        }
        let impostor = impostor::of(file);
        file.set_len(0)?;
        if let Some(impostor) = impostor {
            bail!("it is {impostor}");
        }
        if resumed {
            // The fault may lie in the bytes that an earlier run left.
            return self.try_location(location, file, wanted);
        }
        ensure!(size == wanted.size, "it is cut short: {size} of {} bytes", wanted.size);
        Err(anyhow!("checksum mismatch: its SHA-256 is {sha256}, not {}", wanted.sha256))
    }

    fn online(&self) -> Result<&Http> {
        ensure!(!self.sources.offline, "not tried, because of --offline");
        Ok(&self.http)
    }
}

/// Replaces the contents of `to`, and returns their digest and size. `None` if `from` does not exist. A file of more
/// than `limit` bytes is an error.
fn copy_local(from: &Path, to: &mut File, limit: u64) -> Result<Option<(Sha256, u64)>> {
    let metadata = match fs_err::metadata(from) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    ensure!(metadata.is_file(), "not a file");
    let size = metadata.len();
    if size > limit
        && let Some(impostor) = impostor::of(fs_err::File::open(from)?.file())
    {
        bail!("it is {impostor}");
    }
    ensure!(size <= limit, "it has {size} bytes, more than the {limit} expected");
    to.set_len(0)?;
    to.rewind()?;
    let source = fs_err::File::open(from)?.take(limit);
    Ok(Some(copy_hashed(source, to)?))
}

/// The file, at its start, if it can be read and has this digest.
fn open_if_intact(path: &Path, expected: Sha256) -> Option<File> {
    let mut file = File::open(path).ok()?;
    let (found, _) = copy_hashed(&file, io::sink()).ok()?;
    file.rewind().ok()?;
    if found == expected { Some(file) } else { None }
}

/// The conda ecosystem's default address for a channel name.
fn channel_address(channel: &Name) -> Result<Location> {
    let config = rattler_conda_types::ChannelConfig::default_with_root_dir(PathBuf::new());
    Ok(Location::Web(config.channel_alias.join(channel)?))
}

#[cfg(test)]
impl Store {
    /// With the cache and the mirror that the environment names.
    pub fn for_tests() -> Result<Self> {
        let mirrors = std::env::var("SYSROOT_FORGE_MIRROR").ok().map(|mirror| mirror.parse()).transpose()?;
        let sources = Sources {
            mirrors: mirrors.into_iter().collect(),
            conda_channel: None,
            centos_mirrors: Vec::new(),
            offline: false,
            timeout: Duration::from_secs(30),
        };
        let cache_dir = std::env::var_os("SYSROOT_FORGE_CACHE_DIR").map(PathBuf::from);
        let cache = Cache::locate(cache_dir.as_deref(), Cache::DEFAULT_KEPT_PAYLOADS)?;
        Ok(Self::new(cache, sources))
    }
}
