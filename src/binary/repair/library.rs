//! A library on the host that is ready to be bundled.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::licences::Licence;
use crate::base::digest::Sha256;
use crate::binary::audit::Facts;
use crate::binary::loader::{Place, SymbolHistory};
use crate::elf::source::FileSource;

pub struct Library {
    /// The file to copy.
    pub path: PathBuf,
    pub facts: Facts,
    /// The file name and SONAME of the bundled copy.
    pub name: String,
    /// What the report gives as the place that the library comes from.
    pub taken_from: String,
    pub licences: Vec<Licence>,
}

/// `libyaml-0.so.2` becomes `libyaml-0-1a2b3c4d.so.2`, so that only equal libraries share a name.
pub fn name_with_digest(name: &str, digest: Sha256) -> String {
    let (stem, ending) = name.split_at(name.find(".so").unwrap_or(name.len()));
    format!("{stem}-{digest:.8}{ending}")
}

/// The digest's digits in a name that `name_with_digest` has made.
pub fn digest_in_name(name: &str) -> &str {
    let stem = name.split(".so").next().unwrap_or_default();
    stem.rsplit('-').next().unwrap_or_default()
}

/// `None` for an ELF file that no loader or linker reads.
pub fn read_facts(path: &Path, history: &SymbolHistory) -> Result<Option<Facts>> {
    let mut source = FileSource::open(path)?;
    Facts::read(&path.to_string_lossy(), &Place::on_disk(path), &mut source, history)
}
