//! Makes wheels, folders and binaries fit to ship. A repair has these steps:
//!
//! 1. `inputs` copies everything but wheels into a staging folder.
//! 2. The binaries are sorted into `Shipment`s: one for each wheel, and one for all other files.
//! 3. `bundle` and `retrofit` plan the changes to each `Binary`. `sources` finds the libraries to bundle.
//! 4. `draft` writes each shipment with its changes, and the drafts are audited.
//! 5. If the audit finds no error, each wheel gets its tag, and the staged result is published.
//!
//! `attempt` takes steps 2 to 4. `into_folder` publishes to `--out`, and never changes an input. `in_place` stages
//! only a tree's binaries, and publishes by replacing them.

mod attempt;
mod attributes;
mod binary;
mod bundle;
#[cfg(test)]
mod bundle_tests;
mod draft;
mod in_place;
mod inputs;
mod into_folder;
mod library;
mod licences;
mod report;
mod retrofit;
mod shipment;
mod sources;
mod wheel;

use std::path::PathBuf;

use anyhow::Result;

pub use bundle::excuse_for;
pub use in_place::{Shortcut, undo};
pub use report::Report;
pub use retrofit::archives as retrofit_archives;

use crate::binary::audit::Policy;
use crate::fetch::store::Store;
use crate::toolchain::OpenedToolchain;
use sources::Sources;

pub struct Request {
    pub paths: Vec<PathBuf>,
    pub destination: Destination,
    pub toolchain: OpenedToolchain,
    /// `--library-path`: folders to take libraries from, before all others.
    pub library_path: Vec<PathBuf>,
    pub policy: Policy,
    /// Present with `--retrofit`, which may download libraries.
    pub retrofit_store: Option<Store>,
    /// Whether binaries lose their symbol tables and debug info.
    pub strip: bool,
    /// The folder in which to save what `strip` takes out.
    pub debug_out: Option<PathBuf>,
    /// `--accept-missing`: the functions that a retrofit may leave without a cover.
    pub accepted_missing: Vec<String>,
    /// Whether the inputs that pass are written even if other inputs fail.
    pub keep_going: bool,
    pub shortcut: Option<Shortcut>,
}

#[derive(PartialEq)]
pub enum Destination {
    /// `--out`.
    Folder(PathBuf),
    InPlace,
}

impl Request {
    /// Whether `--exclude` names this file, which is given by its name among the inputs.
    fn excludes(&self, name: &str) -> bool {
        self.policy.excluded.cover(name, &self.paths)
    }
}

pub fn repair(request: &Request) -> Result<Report> {
    let sources = Sources::new(&request.toolchain, &request.library_path)?;
    let results = match &request.destination {
        Destination::Folder(out) => into_folder::repair(request, &sources, out)?,
        Destination::InPlace => in_place::repair(request, &sources)?,
    };
    if results.repaired_before.is_empty() {
        request.policy.excluded.warn_of_unused();
    }
    Ok(Report::new(results, &request.policy))
}
