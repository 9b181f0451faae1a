//! Finds ELF by content in files, folders, static libraries and packages.

mod contents;
mod deflate;
mod format;
mod walk;
pub mod zip_member;

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

pub use format::Opaque;

use super::facts::{Facts, FileKind};
use crate::base::names::Arch;
use crate::base::{error, parallel, ui};
use crate::binary::loader::{FileId, Files, Package, Place, Tables};
use contents::Job;

#[derive(Default)]
pub struct Scan {
    /// A file with several names is read once.
    pub files: Vec<Facts>,
    pub wheels: Vec<Package>,
    pub unreadable: Vec<Unreadable>,
    /// The links in packages, each with its text.
    links: Vec<(Place, PathBuf)>,
}

#[derive(Clone, Serialize)]
pub struct Unreadable {
    pub file: String,
    pub reason: String,
    #[serde(skip)]
    is_opaque: bool,
}

pub fn scan(paths: &[PathBuf], tables: &Tables) -> Result<Scan> {
    let mut scan = Scan::default();
    let mut jobs = Vec::new();
    for (path, is_named) in walk::files(paths, &mut scan) {
        match Job::all_for(&path, is_named, &mut scan) {
            Ok(found) => jobs.extend(found),
            Err(failure) => scan.cannot_read(&path.to_string_lossy(), &failure),
        }
    }
    // One member can be most of a wheel, so it must not start last.
    jobs.sort_by_key(|job| std::cmp::Reverse(job.size));
    let bar = ui::progress("Auditing", jobs.iter().map(|job| job.size).fold(0, u64::saturating_add));
    for part in parallel::try_map(&jobs, parallel::cores(), |job| Ok(job.run(tables, &bar)))? {
        scan.files.extend(part.files);
        scan.wheels.extend(part.wheels);
        scan.unreadable.extend(part.unreadable);
        scan.links.extend(part.links);
    }
    scan.files.sort_by(|a, b| a.path.cmp(&b.path));
    scan.unreadable.sort_by(|a, b| a.file.cmp(&b.file));
    Ok(scan)
}

impl Scan {
    /// The programs and libraries for this architecture.
    pub fn loadable(&self, arch: Arch) -> impl Iterator<Item = (FileId, &Facts)> {
        let numbered = self.files.iter().enumerate().map(|(index, file)| (FileId(index), file));
        numbered.filter(move |(_, file)| file.arch == Ok(arch) && file.kind != FileKind::Object)
    }

    pub fn shipped(&self, arch: Arch) -> Files {
        let mut files = Files::new(arch);
        self.loadable(arch).for_each(|(id, file)| files.add(id, &file.place, &file.image));
        self.links.iter().for_each(|(place, target)| files.add_link(place, target));
        files
    }

    /// Forgets what only a linker reads.
    pub fn keep_what_is_loaded(&mut self) {
        self.files.retain(|file| file.kind != FileKind::Object);
        self.unreadable.retain(|unreadable| !unreadable.is_opaque);
    }

    fn cannot_read(&mut self, file: &str, failure: &anyhow::Error) {
        let (reason, is_opaque) = (error::one_line(failure), failure.is::<Opaque>());
        self.unreadable.push(Unreadable { file: file.to_owned(), reason, is_opaque });
    }
}
