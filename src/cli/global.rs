//! The flags that every command takes, and the store that they describe.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::builder::FalseyValueParser;

use crate::base::ui::Verbosity;
use crate::fetch::store::{Cache, Location, Sources, Store};

// Addresses stay plain text here, because clap would print a bad address with its password.
#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Where downloads are kept [default: ~/.cache/sysroot-forge]
    #[arg(long, global = true, value_name = "DIR", env = "SYSROOT_FORGE_CACHE_DIR", hide_env_values = true)]
    cache_dir: Option<std::ffi::OsString>,

    /// How many assembled payloads the cache keeps
    #[arg(long, global = true, value_name = "N", env = "SYSROOT_FORGE_KEPT_PAYLOADS", hide_env_values = true)]
    #[arg(default_value_t = Cache::DEFAULT_KEPT_PAYLOADS, value_parser = kept_payloads)]
    kept_payloads: usize,

    /// Use only the cache and folders, never the network
    #[arg(long, global = true, env = "SYSROOT_FORGE_OFFLINE", hide_env_values = true, value_parser = FalseyValueParser::new())]
    offline: bool,

    /// Print only results, warnings and errors
    #[arg(long, short, global = true, env = "SYSROOT_FORGE_QUIET", hide_env_values = true, value_parser = FalseyValueParser::new())]
    quiet: bool,

    /// Also print why each version was chosen, each source tried, cache hits and timings
    #[arg(long, short, global = true, env = "SYSROOT_FORGE_VERBOSE", hide_env_values = true, value_parser = FalseyValueParser::new())]
    verbose: bool,

    /// A flat folder of archives, tried first (repeatable)
    #[arg(long, global = true, value_name = "URL|FOLDER", env = "SYSROOT_FORGE_MIRROR", hide_env_values = true)]
    mirror: Vec<String>,

    /// A copy of the conda-forge channel, used instead of it
    #[arg(long, global = true, value_name = "URL|FOLDER", env = "SYSROOT_FORGE_CONDA_CHANNEL", hide_env_values = true)]
    conda_channel: Option<String>,

    /// A copy of the CentOS vault, used instead of the public ones (repeatable)
    #[arg(long, global = true, value_name = "URL|FOLDER", env = "SYSROOT_FORGE_CENTOS_MIRROR", hide_env_values = true)]
    centos_mirror: Vec<String>,

    /// How long a server may stay silent before the download is tried again
    #[arg(long, global = true, value_name = "SECONDS", env = "SYSROOT_FORGE_TIMEOUT", hide_env_values = true)]
    #[arg(default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=3600))]
    timeout: u64,
}

impl Global {
    pub fn verbosity(&self) -> Verbosity {
        match (self.verbose, self.quiet) {
            (true, _) => Verbosity::Verbose,
            (false, true) => Verbosity::Quiet,
            (false, false) => Verbosity::Normal,
        }
    }

    pub fn cache(&self) -> Result<Cache> {
        let chosen = self.cache_dir.as_ref().filter(|dir| !dir.is_empty());
        Cache::locate(chosen.map(Path::new), self.kept_payloads)
    }

    /// The store that these flags describe. The folders in `more_mirrors` are tried after the mirrors of `--mirror`.
    pub fn store(&self, more_mirrors: &[PathBuf]) -> Result<Store> {
        let mut mirrors = locations(&self.mirror)?;
        mirrors.extend(more_mirrors.iter().cloned().map(Location::Local));
        let sources = Sources {
            mirrors,
            conda_channel: locations(self.conda_channel.as_slice())?.pop(),
            centos_mirrors: locations(&self.centos_mirror)?,
            offline: self.offline,
            timeout: Duration::from_secs(self.timeout),
        };
        Ok(Store::new(self.cache()?, sources))
    }
}

/// Reads the addresses that a flag was given. An empty variable means the same as an unset variable.
fn locations(given: &[String]) -> Result<Vec<Location>> {
    given.iter().filter(|text| !text.is_empty()).map(|text| text.parse()).collect()
}

/// Reads the value of `--kept-payloads`. An empty variable means the same as an unset variable.
fn kept_payloads(text: &str) -> Result<usize> {
    if text.is_empty() {
        return Ok(Cache::DEFAULT_KEPT_PAYLOADS);
    }
    text.parse().ok().context("give a whole number, or 0 to keep no payload")
}
