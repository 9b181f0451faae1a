//! `forge.lock`: everything needed to rebuild a payload and render its files, with no catalog.

mod format;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::names::InnerPath;
use crate::base::text;
use crate::toolchain::spec::{Payload, Resolved, Spec};

pub const FILE_NAME: &str = "forge.lock";

#[derive(Clone, Debug, PartialEq)]
pub struct Lock {
    pub payload: Payload,
    /// The checked-in files, so that `make` can tell them from the user's own and notice hand edits.
    pub files: BTreeMap<InnerPath, Sha256>,
}

impl Lock {
    /// The last stage of `make`. The lock lists the rendered files, and itself.
    pub fn new(payload: Payload, rendered: &BTreeMap<InnerPath, String>) -> Result<Self> {
        let files = rendered.iter().map(|(path, text)| (path.clone(), digest_of_file(path, text))).collect();
        let mut lock = Self { payload, files };
        let own_digest = digest_of_file(FILE_NAME, &lock.to_toml()?);
        lock.files.insert(FILE_NAME.parse()?, own_digest);
        Ok(lock)
    }

    pub fn read(toolchain: &Path) -> Result<Self> {
        let path = toolchain.join(FILE_NAME);
        if path.try_exists().is_ok_and(|exists| !exists) || toolchain.is_file() {
            refuse!(
                "{} is not a toolchain: it has no {FILE_NAME}", toolchain.display();
                "name a folder that `sysroot-forge make TARGET --out DIR` wrote"
            );
        }
        Self::read_file(&path)
    }

    /// Reads a lock that may lie apart from any toolchain, under any name.
    pub fn read_file(path: &Path) -> Result<Self> {
        text::read(path)
            .and_then(|lock| Self::parse(&lock))
            .with_context(|| format!("cannot use {}", path.display()))
            .hint("if the lock was edited, restore it from version control; after a merge conflict, take one side's files and run `make` again")
    }

    pub fn resolved(&self) -> &Resolved {
        &self.payload.resolved
    }

    pub fn spec(&self) -> &Spec {
        &self.payload.resolved.spec
    }
}

/// The digest that a lock's `files` records for the file with this path and text.
pub fn digest_of_file(path: &str, text: &str) -> Sha256 {
    if path != FILE_NAME {
        return Sha256::of(text);
    }
    // The lock records its own digest, so the line that holds that digest cannot count towards it.
    let other_lines = text.split_inclusive('\n').filter(|line| !line.starts_with("\"forge.lock\" = "));
    Sha256::of(other_lines.collect::<String>())
}
