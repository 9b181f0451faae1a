//! Finds what a repair depends on in a tree: its binaries, its links and its Python packages. Nothing is written.
//!
//! A *fingerprint* is a digest of how those files look. The cache keeps the fingerprint of a repaired tree, and the
//! next repair stops early if it finds the same fingerprint.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::{DirEntry, WalkDir};

use super::replacements::{Replacements, Stamp};
use super::{Tree, conda};
use crate::base::digest::Sha256;
use crate::base::error::Hint;
use crate::base::{parallel, staging};
use crate::binary::repair::attempt::FaultOf;
use crate::binary::repair::{Request, inputs};
use crate::elf::source::{FileSource, Source};

/// Most files of an environment have one of these endings. Such a file is opened only if it is executable.
const SOURCE_ENDINGS: [&str; 12] = ["py", "pyc", "pyi", "h", "hpp", "inc", "js", "mjs", "ts", "map", "json", "md"];
const ZIPPED_ENDINGS: [&str; 3] = ["pyz", "pex", "par"];
const ANY_MAY_EXECUTE: u32 = 0o111;
const FILES_PER_JOB: usize = 256;
const UNREADABLE_HINT: &str = "check the permissions, or leave it alone with --exclude";

/// Files and links are named by their paths in the tree, and are in order of path.
#[derive(Default)]
pub struct Survey {
    pub binaries: Vec<PathBuf>,
    /// Each link that stays in the tree, with the path in the tree that it leads to.
    pub inner_links: BTreeMap<PathBuf, PathBuf>,
    /// Each with the real path that it leads to.
    pub links_to_outer_binaries: BTreeMap<PathBuf, PathBuf>,
    pub links_to_outer_folders: Vec<PathBuf>,
    /// The `.dist-info` folders.
    pub python_packages: Vec<PathBuf>,
    /// How each binary and each package's `WHEEL` file looked, behind any link.
    stamps: BTreeMap<PathBuf, Stamp>,
}

/// What a tree holds, by paths in the tree.
#[derive(Default)]
struct Listing {
    files: Vec<PathBuf>,
    links: Vec<PathBuf>,
    python_packages: Vec<PathBuf>,
}

impl Survey {
    pub fn of(tree: &Tree, request: &Request) -> Result<Self> {
        let Listing { files, links, python_packages } = list(tree, request)?;
        let binaries = binaries_among(&files, tree, request)?.into_iter().cloned().collect();
        let mut survey = Self { binaries, python_packages, ..Self::default() };
        for link in links {
            // A link that leads nowhere hides no code.
            let Ok(real) = tree.real.join(&link).canonicalize() else { continue };
            if let Ok(target) = real.strip_prefix(&tree.real) {
                survey.inner_links.insert(link, target.to_owned());
            } else if real.is_dir() {
                survey.links_to_outer_folders.push(link);
            } else if inputs::is_elf(&real).unwrap_or(false) {
                survey.links_to_outer_binaries.insert(link, real);
            }
        }
        let binaries = survey.binaries.iter().chain(survey.links_to_outer_binaries.keys()).cloned();
        for path in binaries.chain(survey.python_packages.iter().map(|package| package.join("WHEEL"))) {
            if let Ok(found) = tree.real.join(&path).metadata() {
                survey.stamps.insert(path, Stamp::from(&found));
            }
        }
        Ok(survey)
    }

    /// Makes the fingerprint that of the tree after these files are renamed into it. A second survey would not do,
    /// because it could take in files that an installer has added meanwhile, and that no audit has seen.
    pub fn foresee(&mut self, replacements: &Replacements) -> Result<()> {
        for (path, replacement) in &replacements.files {
            if self.stamps.contains_key(path) || is_binary(&replacement.staged)? {
                self.stamps.insert(path.clone(), Stamp::of(&replacement.staged)?);
            }
        }
        Ok(())
    }

    pub fn fingerprint(&self, settings: Sha256) -> Sha256 {
        Sha256::of(format!("{settings} {:?} {:?} {:?}", self.stamps, self.inner_links, self.links_to_outer_folders))
    }
}

fn list(tree: &Tree, request: &Request) -> Result<Listing> {
    let is_conda = conda::is_environment(&tree.real);
    let is_skipped = |entry: &DirEntry| {
        entry.file_type().is_dir()
            && (staging::is_private(entry.path()) || (is_conda && conda::is_sysroot(entry.path())))
    };
    let mut listing = Listing::default();
    for entry in WalkDir::new(&tree.real).min_depth(1).into_iter().filter_entry(|entry| !is_skipped(entry)) {
        let entry = match entry {
            Ok(entry) => entry,
            Err(failure) => {
                let name = tree.name.join(failure.path().unwrap_or(&tree.real).strip_prefix(&tree.real)?);
                if request.excludes(&name.to_string_lossy()) {
                    continue;
                }
                return Err(failure).hint(UNREADABLE_HINT).context(FaultOf::new("read", &name));
            }
        };
        let path = entry.path().strip_prefix(&tree.real)?.to_owned();
        if entry.file_type().is_file() {
            listing.files.push(path);
        } else if entry.file_type().is_symlink() {
            listing.links.push(path);
        } else if path.extension().is_some_and(|ending| ending == "dist-info") {
            listing.python_packages.push(path);
        }
    }
    listing.links.sort();
    listing.python_packages.retain(|path| !request.excludes(&tree.name.join(path).to_string_lossy()));
    listing.python_packages.sort();
    Ok(listing)
}

/// The files that hold code which a loader may see, in order of path.
fn binaries_among<'a>(files: &'a [PathBuf], tree: &Tree, request: &Request) -> Result<Vec<&'a PathBuf>> {
    let (name, real, excluded) = (tree.name, &tree.real, &request.policy.excluded);
    let inputs = &request.paths;
    let jobs: Vec<_> = files.chunks(FILES_PER_JOB).collect();
    let found = parallel::try_map(&jobs, parallel::cores(), |job| {
        let mut binaries = Vec::new();
        for path in *job {
            match is_binary(&real.join(path)) {
                Ok(true) => binaries.push(path),
                Err(failure) if !excluded.cover(&name.join(path).to_string_lossy(), inputs) => {
                    return Err(failure).hint(UNREADABLE_HINT).context(FaultOf::new("read", &name.join(path)));
                }
                _ => {}
            }
        }
        Ok(binaries)
    })?;
    let mut binaries = found.concat();
    binaries.sort();
    Ok(binaries)
}

fn is_binary(file: &Path) -> Result<bool> {
    let is_named_as_source = file.extension().is_some_and(|ending| SOURCE_ENDINGS.iter().any(|known| ending == *known));
    if is_named_as_source && fs_err::metadata(file)?.mode() & ANY_MAY_EXECUTE == 0 {
        return Ok(false);
    }
    Ok(inputs::may_be_edited(file)? || is_zipped_application(file)?)
}

/// Python runs such a zip as it is. Its binaries cannot be edited, but the audit must see them.
fn is_zipped_application(file: &Path) -> Result<bool> {
    /// A zip with no comment ends with a record of this size.
    const END_RECORD_BYTES: u64 = 22;
    let has_ending = file.extension().is_some_and(|ending| ZIPPED_ENDINGS.iter().any(|known| ending == *known));
    if has_ending || fs_err::metadata(file)?.mode() & ANY_MAY_EXECUTE == 0 {
        return Ok(has_ending);
    }
    let mut source = FileSource::open(file)?;
    let end = source.size().saturating_sub(END_RECORD_BYTES);
    Ok(source.peek(0, 2)? == b"#!" && source.peek(end, 4)? == b"PK\x05\x06")
}
