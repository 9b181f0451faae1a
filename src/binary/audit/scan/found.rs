//! What a scan has found: the ELF files, the wheels and links around them, and the files that it could not read.

use std::io;
use std::path::PathBuf;

use serde::Serialize;

use crate::base::error;
use crate::base::names::Arch;
use crate::binary::audit::facts::{Facts, FileKind};
use crate::binary::audit::opaque::Opaque;
use crate::binary::loader::{FileId, Files, Package, Place};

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
    /// The file is sound, and no loader would open it. See `Opaque`.
    #[serde(skip)]
    is_opaque: bool,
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
        self.unreadable.retain(|unreadable| !unreadable.is_opaque);
    }

    pub(super) fn append(&mut self, other: Self) {
        self.files.extend(other.files);
        self.wheels.extend(other.wheels);
        self.unreadable.extend(other.unreadable);
        self.links.extend(other.links);
    }

    pub(super) fn cannot_read(&mut self, file: &str, failure: &anyhow::Error) {
        let reason = error::one_line(failure);
        let is_opaque = failure.downcast_ref::<Opaque>().is_some_and(|opaque| !opaque.is_runnable());
        self.unreadable.push(Unreadable { file: file.to_owned(), reason, is_opaque, hint: next_step(failure) });
    }
}

/// A file is called damaged only if nothing else explains the failure.
fn next_step(failure: &anyhow::Error) -> String {
    if error::is_disk_full(failure) {
        return format!("free some space in {}, or set TMPDIR to another disk", std::env::temp_dir().display());
    }
    if let Some(hint) = error::hints(failure).pop() {
        return hint;
    }
    if let Some(opaque) = failure.downcast_ref::<Opaque>() {
        return opaque.next_step().into();
    }
    let step = match failure.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => "check the path",
        Some(io::ErrorKind::PermissionDenied) => "check the permissions",
        _ => "if the file is damaged, copy or build it again; if nothing loads it, leave it out with --exclude",
    };
    step.into()
}
