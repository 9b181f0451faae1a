//! A library on the host that is ready to be bundled.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::licences::Licence;
use crate::base::digest::Sha256;
use crate::binary::audit::Facts;
use crate::binary::loader::{Place, SymbolHistory};
use crate::elf::source::FileSource;

/// How the SONAMEs begin of the libraries that a process must have only once. A second OpenMP or MPI runtime does not
/// know the first one's threads or ranks, and so computes wrong results. A sanitizer even checks its own file name.
/// The server's graphics driver shares the connection to the display with its user.
const ONE_PER_PROCESS: [&str; 14] = [
    "libgomp.so",
    "libomp.so",
    "libiomp5.so",
    "libmpi.so",
    "libpython",
    "libasan.so",
    "libhwasan.so",
    "liblsan.so",
    "libtsan.so",
    "libubsan.so",
    "libclang_rt.",
    "libX11.so",
    "libxcb.so",
    "libwayland-client.so",
];
const DIGEST_DIGITS: usize = 8;

pub struct Library {
    /// The file to copy.
    pub path: PathBuf,
    pub facts: Facts,
    /// A name with a digest, which is the file name and SONAME of the bundled copy unless `name_to_keep` says otherwise.
    pub name: String,
    /// What the report gives as the place that the library comes from.
    pub taken_from: String,
    pub licences: Vec<Licence>,
}

impl Library {
    /// The SONAME of a library that a process must have only once. The loader takes an object that is loaded already
    /// if it has the needed name as its SONAME, so a copy that keeps this name is never loaded beside another copy.
    pub fn name_to_keep(&self) -> Option<&str> {
        let soname = self.facts.image.soname.as_deref()?;
        is_one_per_process(soname).then_some(soname)
    }

    /// The copy's path in the folder of bundled libraries. A copy that keeps its name has the digest in a subfolder.
    pub fn bundled_path(&self) -> String {
        match self.name_to_keep() {
            Some(soname) => format!("{}/{soname}", stem_of(&self.name)),
            None => self.name.clone(),
        }
    }
}

pub fn is_one_per_process(name: &str) -> bool {
    !name.contains('/') && ONE_PER_PROCESS.iter().any(|start| name.starts_with(start))
}

/// `libyaml-0.so.2` becomes `libyaml-0-1a2b3c4d.so.2`, so that only equal libraries share a name.
pub fn name_with_digest(name: &str, digest: Sha256) -> String {
    let (stem, ending) = name.split_at(stem_of(name).len());
    format!("{stem}-{digest:.DIGEST_DIGITS$}{ending}")
}

/// The part of a library's name before `.so`.
pub fn stem_of(name: &str) -> &str {
    name.split(".so").next().unwrap_or_default()
}

/// Whether a name is of the form that `name_with_digest` makes.
pub fn has_digest(name: &str) -> bool {
    let digits = digest_in_name(name);
    name.contains('-') && digits.len() == DIGEST_DIGITS && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// The digest's digits in a name that `name_with_digest` has made.
pub fn digest_in_name(name: &str) -> &str {
    stem_of(name).rsplit('-').next().unwrap_or_default()
}

/// `None` for an ELF file that no loader or linker reads.
pub fn read_facts(path: &Path, history: &SymbolHistory) -> Result<Option<Facts>> {
    let mut source = FileSource::open(path)?;
    Facts::read(&path.to_string_lossy(), &Place::on_disk(path), &mut source, history)
}
