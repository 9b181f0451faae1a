//! Finds ELF by content in files, folders, static libraries and zips.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use indicatif::ProgressBar;
use serde::Serialize;
use walkdir::WalkDir;

use super::facts::{Facts, file_name};
use super::glibc::GlibcSymbols;
use super::zip_member::{self, ZipMember};
use crate::base::{error, parallel, ui};
use crate::elf::source::{FileSource, Source};
use crate::elf::static_library;

const THIN_ARCHIVE: &[u8] = b"!<thin>\n";

#[derive(Default)]
pub struct Scan {
    pub files: Vec<Facts>,
    /// The names of the files, links and members that may be libraries. A file with several names is read once.
    pub file_names: HashSet<String>,
    pub wheels: Vec<String>,
    pub unreadable: Vec<Unreadable>,
}

#[derive(Clone, Serialize)]
pub struct Unreadable {
    pub file: String,
    pub reason: String,
}

/// A file, or one member of a zip.
struct Candidate {
    name: String,
    path: PathBuf,
    member: Option<ZipMember>,
    size: u64,
}

pub fn scan(paths: &[PathBuf], glibc: &GlibcSymbols) -> Result<Scan> {
    let mut scan = Scan::default();
    let mut candidates = Vec::new();
    for (path, is_named) in scan.walk(paths) {
        let name = path.to_string_lossy().into_owned();
        match candidates_in(&name, &path, is_named) {
            Ok(found) => {
                scan.wheels.extend(is_wheel(&name).then_some(name));
                candidates.extend(found);
            }
            Err(failure) => scan.cannot_read(&name, &failure),
        }
    }
    scan.file_names.extend(candidates.iter().filter_map(|candidate| library_name(&candidate.name)));
    // One member can be most of a wheel, so it must not start last.
    candidates.sort_by_key(|candidate| std::cmp::Reverse(candidate.size));
    let bar = ui::progress("Auditing", candidates.iter().map(|candidate| candidate.size).fold(0, u64::saturating_add));
    for part in parallel::try_map(&candidates, parallel::cores(), |candidate| Ok(candidate.run(glibc, &bar)))? {
        scan.files.extend(part.files);
        scan.unreadable.extend(part.unreadable);
    }
    scan.files.sort_by(|a, b| a.path.cmp(&b.path));
    scan.unreadable.sort_by(|a, b| a.file.cmp(&b.file));
    Ok(scan)
}

impl Scan {
    /// Each file once, through links, with whether the user named it.
    fn walk(&mut self, paths: &[PathBuf]) -> Vec<(PathBuf, bool)> {
        let mut seen = HashSet::new();
        let mut names = HashSet::new();
        let mut is_new = |entry: &walkdir::DirEntry| {
            names.extend(library_name(&entry.file_name().to_string_lossy()));
            entry.metadata().is_ok_and(|found| seen.insert((found.dev(), found.ino())))
        };
        let mut files = Vec::new();
        for path in paths {
            for entry in WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(&mut is_new)
            {
                match entry {
                    Ok(entry) if entry.file_type().is_file() => {
                        files.push((entry.path().to_owned(), entry.depth() == 0))
                    }
                    Ok(entry) if entry.depth() == 0 && !entry.file_type().is_dir() => {
                        self.cannot_read(&path.to_string_lossy(), &anyhow::anyhow!("it is not a file or a folder"));
                    }
                    Ok(_) => {}
                    Err(failure) => {
                        let name = failure.path().unwrap_or(path).to_string_lossy().into_owned();
                        // A link that dangles or loops hides nothing.
                        let matters = |cause: &std::io::Error| {
                            name == path.to_string_lossy() || cause.kind() == ErrorKind::PermissionDenied
                        };
                        if let Some(cause) = failure.into_io_error().filter(matters) {
                            self.cannot_read(&name, &cause.into());
                        }
                    }
                }
            }
        }
        self.file_names = names;
        files
    }

    fn read(&mut self, name: &str, source: &mut dyn Source, glibc: &GlibcSymbols) -> Result<()> {
        match &source.peek(0, 8)?[..] {
            THIN_ARCHIVE => bail!("it is a thin archive, which holds no code: audit its objects"),
            b"!<arch>\n" => static_library::each_member(source, |member, source| {
                let name = format!("{name}({member})");
                if let Err(failure) = self.read_elf(&name, source, glibc) {
                    self.cannot_read(&name, &failure);
                }
                Ok(())
            }),
            _ => self.read_elf(name, source, glibc),
        }
    }

    fn read_elf(&mut self, name: &str, source: &mut dyn Source, glibc: &GlibcSymbols) -> Result<()> {
        if source.peek(0, 4)? == b"\x7fELF" {
            self.files.extend(Facts::read(name.to_owned(), source, glibc)?);
        }
        Ok(())
    }

    fn cannot_read(&mut self, file: &str, failure: &anyhow::Error) {
        self.unreadable.push(Unreadable { file: file.to_owned(), reason: error::one_line(failure) });
    }
}

fn library_name(path: &str) -> Option<String> {
    Some(file_name(path)).filter(|name| name.contains(".so")).map(String::from)
}

fn is_wheel(name: &str) -> bool {
    name.to_lowercase().ends_with(".whl")
}

fn candidates_in(name: &str, path: &Path, is_named: bool) -> Result<Vec<Candidate>> {
    let mut source = FileSource::open(path)?;
    // Meson leaves these in its build folder, beside their objects.
    if !is_named && source.peek(0, THIN_ARCHIVE.len() as u64)? == THIN_ARCHIVE {
        ui::warn(format_args!("{} is a thin archive, which holds no code, so it is skipped", ui::one_line(name)));
        return Ok(Vec::new());
    }
    let start = source.peek(0, 4)?;
    if start == b"PK\x03\x04" || is_wheel(name) {
        let candidate = |(inner, member): (String, ZipMember)| Candidate {
            name: format!("{name}!{inner}"),
            path: path.to_owned(),
            size: member.size,
            member: Some(member),
        };
        return Ok(zip_member::list(path)?.into_iter().map(candidate).collect());
    }
    ensure!(!is_named || start.len() == 4 || !b"\x7fELF".starts_with(&start), "it is empty or cut short");
    if is_named && start != b"\x7fELF" && !start.starts_with(b"!<") {
        ui::warn(format_args!("{} is not ELF, a static library or a wheel, so it is skipped", ui::one_line(name)));
    }
    Ok(vec![Candidate { name: name.to_owned(), path: path.to_owned(), member: None, size: source.size() }])
}

impl Candidate {
    fn run(&self, glibc: &GlibcSymbols, bar: &ProgressBar) -> Scan {
        let mut scan = Scan::default();
        if let Err(failure) = self.read_into(&mut scan, glibc, bar) {
            scan.cannot_read(&self.name, &failure);
        }
        scan
    }

    fn read_into(&self, scan: &mut Scan, glibc: &GlibcSymbols, bar: &ProgressBar) -> Result<()> {
        let Some(member) = &self.member else {
            bar.inc(self.size);
            return scan.read(&self.name, &mut FileSource::open(&self.path)?, glibc);
        };
        let mut source = member.open(&self.path, bar)?;
        scan.read(&self.name, &mut source, glibc)?;
        if scan.files.is_empty() { Ok(()) } else { Ok(source.check_to_the_end()?) }
    }
}
