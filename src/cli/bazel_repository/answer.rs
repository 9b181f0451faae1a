//! What `bazel-repository` prints for `module/private/downloads.bzl`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use url::Url;

use crate::base::digest::Sha256;
use crate::fetch::store::{Errand, Location};

#[derive(Serialize)]
pub struct Answer {
    /// Empty once the repository is written.
    downloads: Vec<Download>,
    /// Whether Bazel may share the repository between workspaces.
    reproducible: bool,
}

#[derive(Serialize)]
struct Download {
    path: PathBuf,
    sha256: Option<Sha256>,
    /// Bazel prints the addresses that fail, so these have no user or password.
    urls: Vec<String>,
    /// The user and password that were taken out of an address, by that address.
    accounts: BTreeMap<String, Account>,
    /// What to show if no address has the file.
    error: String,
}

#[derive(Serialize)]
struct Account {
    login: String,
    password: String,
}

impl Answer {
    pub fn new(errands: Vec<Errand>, is_offline: bool, reproducible: bool) -> Result<Self> {
        let downloads = errands.into_iter().map(|errand| Download::new(errand, is_offline));
        Ok(Self { downloads: downloads.collect::<Result<_>>()?, reproducible })
    }
}

impl Download {
    fn new(errand: Errand, is_offline: bool) -> Result<Self> {
        let error = failure_text(&errand, is_offline);
        let mut urls = Vec::new();
        let mut accounts = BTreeMap::new();
        for location in errand.locations {
            match location {
                // Bazel warns of each address that fails, so a folder that lacks the file is left out.
                Location::Local(path) if !path.is_file() => {}
                Location::Local(path) => {
                    let url = Url::from_file_path(std::path::absolute(&path)?);
                    urls.push(url.map_err(|()| anyhow!("{} has no file:// address", path.display()))?.into());
                }
                Location::Web(_) if is_offline => {}
                Location::Web(mut url) => {
                    if let Some(account) = take_account(&mut url) {
                        accounts.insert(url.to_string(), account);
                    }
                    urls.push(url.into());
                }
            }
        }
        Ok(Self { path: errand.path, sha256: errand.sha256, urls, accounts, error })
    }
}

fn take_account(url: &mut Url) -> Option<Account> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let account = Account { login: decoded(url.username()), password: decoded(url.password().unwrap_or_default()) };
    url.set_username("").ok()?;
    url.set_password(None).ok()?;
    Some(account)
}

fn failure_text(errand: &Errand, is_offline: bool) -> String {
    let mut text = format!("error: cannot get an intact {}", errand.name);
    for location in &errand.locations {
        let is_skipped = is_offline && matches!(location, Location::Web(_));
        text += &format!("\n  {location}{}", if is_skipped { ": not tried" } else { "" });
    }
    let hint = if is_offline {
        "unset SYSROOT_FORGE_OFFLINE, or set SYSROOT_FORGE_MIRROR to a folder that `sysroot-forge mirror` filled"
    } else {
        "read Bazel's warnings above, or set SYSROOT_FORGE_MIRROR to a place that has the file"
    };
    format!("{text}\nhint: {hint}")
}
