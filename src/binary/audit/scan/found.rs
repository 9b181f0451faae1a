//! What a scan has found: the ELF files, the wheels and links around them, and the files that it could not read.

use std::io;
use std::path::PathBuf;

use serde::Serialize;

use super::format::is_named_as_data_archive;
use crate::base::error;
use crate::base::names::Arch;
use crate::binary::audit::facts::{Facts, FileKind};
use crate::binary::audit::opaque::Opaque;
use crate::binary::loader::{FileId, Files, Package, Place};

const DAMAGE_HINT: &str =
    "if the file is damaged, copy or build it again; if nothing loads it, leave it out with --exclude";

#[derive(Default)]
pub struct Scan {
    /// A file with several names is here once. A file's `FileId` is its index in this list.
    pub files: Vec<Facts>,
    pub wheels: Vec<Package>,
    pub unreadable: Vec<Unreadable>,
    /// The links in packages, each with its text.
    pub(super) links: Vec<(Place, PathBuf)>,
}

#[derive(Clone, Serialize)]
pub struct Unreadable {
    pub file: String,
    pub reason: String,
    /// No loader would open the file: it is opaque, or it is a damaged archive of data.
    #[serde(skip)]
    is_never_loaded: bool,
    #[serde(skip)]
    hint: String,
}

impl Unreadable {
    /// The next step for the user.
    pub fn hint(&self) -> &str {
        &self.hint
    }
}

impl Scan {
    pub fn file(&self, id: FileId) -> &Facts {
        &self.files[id.0]
    }

    /// The programs and libraries for this architecture.
    pub fn loadable(&self, arch: Arch) -> impl Iterator<Item = (FileId, &Facts)> {
        let numbered = self.files.iter().enumerate().map(|(index, file)| (FileId(index), file));
        numbered.filter(move |(_, file)| file.is_loadable_on(arch))
    }

    /// The programs, libraries and links, as the loader's model takes them.
    pub fn shipped(&self, arch: Arch) -> Files {
        let mut files = Files::new(arch);
        for (id, file) in self.loadable(arch) {
            files.add(id, &file.place, &file.image);
        }
        for (place, text) in &self.links {
            files.add_link(place, text);
        }
        files
    }

    /// Marks each file whose name in the report is excluded, and forgets such wheels and unreadable files.
    pub fn exclude(&mut self, is_excluded: impl Fn(&str) -> bool) {
        for file in &mut self.files {
            file.is_excluded = is_excluded(&file.path);
        }
        self.wheels.retain(|wheel| !is_excluded(&wheel.name));
        self.unreadable.retain(|unreadable| !is_excluded(&unreadable.file));
    }

    /// Forgets the files that no loader reads, such as relocatable objects.
    pub fn keep_what_is_loaded(&mut self) {
        self.files.retain(|file| file.kind != FileKind::Object);
        self.unreadable.retain(|unreadable| !unreadable.is_never_loaded);
    }

    pub(super) fn append(&mut self, other: Self) {
        self.files.extend(other.files);
        self.wheels.extend(other.wheels);
        self.unreadable.extend(other.unreadable);
        self.links.extend(other.links);
    }

    pub(super) fn cannot_read(&mut self, file: &str, failure: &anyhow::Error) {
        let reason = error::one_line(failure);
        let next_step = next_step_unless_damaged(failure);
        let is_never_loaded = match failure.downcast_ref::<Opaque>() {
            Some(opaque) => !opaque.is_runnable(),
            // Test suites ship damaged archives on purpose, as CPython's does.
            None => next_step.is_none() && is_named_as_data_archive(file),
        };
        let hint = next_step.unwrap_or_else(|| DAMAGE_HINT.into());
        self.unreadable.push(Unreadable { file: file.to_owned(), reason, is_never_loaded, hint });
    }
}

/// A file is called damaged only if nothing else explains the failure.
fn next_step_unless_damaged(failure: &anyhow::Error) -> Option<String> {
    if error::is_disk_full(failure) {
        return Some(format!("free some space in {}, or set TMPDIR to another disk", std::env::temp_dir().display()));
    }
    if let Some(hint) = error::hints(failure).pop() {
        return Some(hint);
    }
    if let Some(opaque) = failure.downcast_ref::<Opaque>() {
        return Some(opaque.next_step().into());
    }
    match failure.downcast_ref::<io::Error>()?.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Some("check the path".into()),
        io::ErrorKind::PermissionDenied => Some("check the permissions".into()),
        _ => None,
    }
}
