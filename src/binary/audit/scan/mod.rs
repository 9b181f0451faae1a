//! Finds ELF by its content in files, folders, static libraries and packages.
//!
//! `walk` lists the files on disk, and `contents` reads each as one or more jobs, on several threads. `format` tells
//! what a file is, and `carried` what a program or script has packed into it. `zip_member` and `deflate` read a zip's
//! member without unpacking it. The result is a `Scan`.

mod carried;
mod contents;
mod deflate;
mod format;
mod found;
mod item;
mod pyinstaller;
mod temporary;
mod walk;
pub mod zip_member;

use std::cmp::Reverse;
use std::path::PathBuf;

use anyhow::Result;

pub use found::{Scan, Unreadable};

use crate::base::{parallel, ui};
use crate::binary::loader::SymbolHistory;
use contents::Job;

pub fn scan(paths: &[PathBuf], history: &SymbolHistory) -> Result<Scan> {
    let mut scan = Scan::default();
    let mut jobs = Vec::new();
    for file in walk::files(paths, &mut scan) {
        match Job::all_for(&file, &mut scan) {
            Ok(jobs_for_file) => jobs.extend(jobs_for_file),
            Err(failure) => scan.cannot_read(&file.path.to_string_lossy(), &failure),
        }
    }
    // One member can be most of a wheel, so the largest job must not start last.
    jobs.sort_by_key(|job| Reverse(job.size));
    let total_bytes = jobs.iter().map(|job| job.size).fold(0, u64::saturating_add);
    let bar = ui::progress("Auditing", total_bytes);
    let parts = parallel::try_map(&jobs, parallel::cores(), |job| Ok(job.run(history, &bar)))?;
    for part in parts {
        scan.append(part);
    }
    scan.files.sort_by(|a, b| a.path.cmp(&b.path));
    scan.unreadable.sort_by(|a, b| a.file.cmp(&b.file));
    Ok(scan)
}
