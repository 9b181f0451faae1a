//! Downloads that a store leaves to its caller. Bazel's module runs them through Bazel's own downloader, and then
//! starts the same work again.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use url::Url;

use super::Location;
use crate::base::digest::Sha256;

/// A file that the store lacks.
pub struct Errand {
    pub name: String,
    /// `None` for an index file of an RPM repository. An empty file then says that the repository has no such file.
    pub sha256: Option<Sha256>,
    /// In the order in which to try them.
    pub locations: Vec<Location>,
    /// Where in the cache the store will look for the file.
    pub path: PathBuf,
}

pub struct Errands {
    list: Mutex<Vec<Errand>>,
    /// Whether the user has forbidden the network.
    is_offline: bool,
}

impl Errands {
    pub fn new(is_offline: bool) -> Self {
        Self { list: Mutex::default(), is_offline }
    }

    /// Bazel refuses plain HTTP for a file whose digest is not known, so the store reads such an index itself.
    pub fn takes_index_at(&self, url: &Url) -> bool {
        self.is_offline || url.scheme() == "https"
    }

    /// Notes the errand, and returns the error that ends the present attempt.
    pub fn add(&self, errand: Errand) -> anyhow::Error {
        let error = anyhow::anyhow!("{} has yet to be downloaded", errand.name);
        let mut errands = self.list.lock().unwrap_or_else(PoisonError::into_inner);
        // One archive may have two roles.
        if errands.iter().all(|known| known.path != errand.path) {
            errands.push(errand);
        }
        error
    }

    pub fn is_empty(&self) -> bool {
        self.list.lock().unwrap_or_else(PoisonError::into_inner).is_empty()
    }

    pub fn into_list(self) -> Vec<Errand> {
        self.list.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}
