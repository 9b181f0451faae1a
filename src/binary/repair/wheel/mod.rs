//! Rewrites a wheel, in two steps, because its tag is known only after its edited files have been audited.
//!
//! `Wheel::write_untagged` writes all members but `WHEEL`, which states the tags, and `RECORD`, which lists the digest
//! of every member. `UntaggedWheel::tag` appends those two. `members` copies the zip, `record` keeps the digests,
//! `name` handles the file name, and `tags` chooses the tag.

mod members;
mod name;
mod record;
mod tags;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use zip::ZipWriter;

pub use tags::Tagger;

use super::binary::Binary;
use super::inputs::InputWheel;
use super::report::{Change, ChangeKind, SCHEMA};
use crate::base::error::refuse;
use crate::base::staging::Staging;
use crate::base::ui;
use crate::binary::audit::zip_member;
use crate::binary::loader::{Package, PackageKind};
use crate::catalog::Target;
use crate::elf::source::Source;
use members::Contents;
use name::WheelName;
use record::Record;

const MAX_METADATA_BYTES: u64 = 1 << 20;

/// An input wheel.
pub struct Wheel {
    pub input: InputWheel,
    pub package: Package,
    pub name: WheelName,
    /// `project-1.0`, as the wheel's `.dist-info` folder spells it.
    release: String,
    /// The text of the `WHEEL` file.
    metadata: String,
}

/// What a repair has planned for one wheel.
pub struct Edits<'a> {
    /// The members to edit, and the libraries to bundle.
    pub binaries: Vec<&'a Binary>,
    /// The texts of licences, by their paths below the folder of licences.
    pub licences: &'a BTreeMap<String, Vec<u8>>,
    pub changes: Vec<Change>,
}

pub struct UntaggedWheel<'a> {
    pub wheel: &'a Wheel,
    /// The zip with the edited members. If no member needed editing, this is the input itself.
    pub path: PathBuf,
    /// The digests of the members at `path`. `None` if `path` is the input itself.
    record: Option<Record>,
}

impl Wheel {
    pub fn open(input: &InputWheel) -> Result<Self> {
        let name = WheelName::parse(&input.path.file_name().unwrap_or_default().to_string_lossy())?;
        let mut metadata_members = Vec::new();
        for (path, member) in zip_member::list(&input.path)? {
            if let Some(release) = path.strip_suffix(".dist-info/WHEEL")
                && !release.contains('/')
            {
                metadata_members.push((release.to_owned(), member));
            }
        }
        let [(release, member)] = metadata_members.as_slice() else {
            refuse!(
                "it must have one .dist-info/WHEEL, and has {}", metadata_members.len();
                "build it again with `pip wheel`"
            );
        };
        if member.size > MAX_METADATA_BYTES {
            refuse!("its WHEEL file is larger than the limit of 1 MiB"; "build it again with `pip wheel`");
        }
        let bytes = member.open(&input.path, &ProgressBar::hidden())?.table(0, member.size)?;
        let metadata = String::from_utf8(bytes).context("its WHEEL file is not UTF-8")?;
        let package = Package { name: input.path.to_string_lossy().into(), kind: PackageKind::Wheel };
        Ok(Self { input: input.clone(), package, name, release: release.clone(), metadata })
    }

    /// The folder in the wheel for the libraries that are bundled for a member.
    pub fn library_folder_for(&self, member: &str) -> String {
        let project = self.release.split('-').next().unwrap_or_default();
        let site_packages = self.package.place("").path;
        if self.package.place(member).path.starts_with(site_packages) {
            return format!("{project}.libs");
        }
        // The way from `bin/` to `site-packages/` is not known, so a program gets copies of its own. Those cannot go
        // into `lib/`, which `pip install --target` drops.
        format!("{}.data/data/libexec/{project}.libs", self.release)
    }

    pub fn metadata_member(&self) -> String {
        self.in_dist_info("WHEEL")
    }

    fn in_dist_info(&self, file: &str) -> String {
        format!("{}.dist-info/{file}", self.release)
    }

    pub fn write_untagged(&self, edits: Edits, staging: &Staging, target: &Target) -> Result<UntaggedWheel<'_>> {
        if edits.binaries.is_empty() {
            return Ok(UntaggedWheel { wheel: self, path: self.input.path.clone(), record: None });
        }
        let mut new_members = BTreeMap::new();
        for binary in edits.binaries {
            new_members.insert(binary.member.clone(), Contents::Edited(binary));
        }
        for (name, text) in edits.licences {
            new_members.insert(self.in_dist_info(&format!("licenses/{name}")), Contents::Text(text.clone()));
        }
        let log = log_of_changes(edits.changes, target)?;
        new_members.insert(self.in_dist_info(&format!("repair-{}.json", target.name)), Contents::Text(log));
        let (path, record) = self.copy_with(&new_members, staging)?;
        Ok(UntaggedWheel { wheel: self, path, record: Some(record) })
    }

    /// Copies the wheel into a work folder, with these members replaced or added, and without `WHEEL` and `RECORD`.
    fn copy_with(&self, new_members: &BTreeMap<String, Contents>, staging: &Staging) -> Result<(PathBuf, Record)> {
        let work_folder = staging.work_folder()?;
        let path = work_folder.join(self.name.file_name());
        // The last two files are signatures of the old contents.
        let left_out = ["WHEEL", "RECORD", "RECORD.jws", "RECORD.p7s"].map(|file| self.in_dist_info(file));
        let record = members::rewrite(&self.input.path, &path, new_members, &left_out, &work_folder)?;
        Ok((path, record))
    }
}

impl UntaggedWheel<'_> {
    /// Completes the wheel with these platform tags, and returns its path in the staged result.
    pub fn tag(self, platforms: Vec<String>, staging: &Staging) -> Result<PathBuf> {
        let wheel = self.wheel;
        let mut name = wheel.name.clone();
        name.platforms = platforms;
        let staged_path = wheel.input.staged_folder.join(name.file_name());
        if staged_path.symlink_metadata().is_ok() {
            refuse!("another input also becomes {}", name.file_name(); "name only one of them");
        }
        let (path, mut record) = match self.record {
            Some(record) => (self.path, record),
            None if name.platforms == wheel.name.platforms => {
                ui::detail(format_args!("{} needs no change", wheel.input.path.display()));
                fs_err::copy(&wheel.input.path, &staged_path)?;
                return Ok(staged_path);
            }
            None => wheel.copy_with(&BTreeMap::new(), staging)?,
        };
        let file = fs_err::OpenOptions::new().read(true).write(true).open(&path)?;
        let mut zip = ZipWriter::new_append(file)?;
        let metadata = name.with_tags_in_metadata(&wheel.metadata);
        members::append_text(&mut zip, &wheel.metadata_member(), metadata.as_bytes(), &mut record)?;
        members::append_record(&mut zip, &wheel.in_dist_info("RECORD"), &record)?;
        zip.finish()?;
        fs_err::rename(path, &staged_path)?;
        Ok(staged_path)
    }
}

/// The JSON in which a wheel tells what was changed in it. The wheel is published, so it names no path of the host.
fn log_of_changes(mut changes: Vec<Change>, target: &Target) -> Result<Vec<u8>> {
    for change in &mut changes {
        match change.kind {
            ChangeKind::Bundled | ChangeKind::Needed => {
                change.from = change.from.rsplit('/').next().unwrap_or_default().to_owned();
            }
            ChangeKind::SearchPath => change.from.clear(),
            ChangeKind::Tag | ChangeKind::Symbol | ChangeKind::Relocations | ChangeKind::Kernel => {}
        }
    }
    let log = serde_json::json!({ "schema": SCHEMA, "target": target.name, "changes": changes });
    Ok(serde_json::to_vec_pretty(&log)?)
}
