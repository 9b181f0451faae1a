//! Rewrites a wheel, in two steps, because its tag is known only after its edited files have been audited.
//!
//! `Wheel::write_untagged` writes all members but `WHEEL`, which states the tags, and `RECORD`, which lists the digest
//! of every member. `UntaggedWheel::tag` appends those two. `members` copies the zip, `record` keeps the digests,
//! `name` handles the file name, `tags` chooses the tag, `sbom` lists the bundled libraries, and `date` dates the members.

mod date;
mod members;
mod name;
mod record;
mod sbom;
mod tags;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use zip::{DateTime, ZipWriter};

pub use tags::Tagger;

use super::binary::Binary;
use super::inputs::InputWheel;
use super::report::{Change, ChangeKind, SCHEMA};
use crate::base::digest::copy_hashed;
use crate::base::error::refuse;
use crate::base::staging::Staging;
use crate::base::ui;
use crate::binary::audit::zip_member::{self, ZipMember};
use crate::binary::loader::{Package, PackageKind};
use crate::catalog::Target;
use crate::elf::source::Source;
use members::{Contents, Rewrite};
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
    /// The members that are not empty, by their names.
    members: BTreeMap<String, ZipMember>,
    /// The date for all members, from `SOURCE_DATE_EPOCH`.
    date: Option<DateTime>,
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
        let members: BTreeMap<_, _> = zip_member::list(&input.path)?.into_iter().collect();
        let mut metadata_members = Vec::new();
        for (path, member) in &members {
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
        let release = release.clone();
        Ok(Self { input: input.clone(), package, name, release, metadata, members, date: date::of_source()? })
    }

    pub fn read_member<T>(&self, name: &str, read: impl FnOnce(&mut dyn Source) -> Result<T>) -> Result<T> {
        let member = self.members.get(name).with_context(|| format!("the wheel has no {name}"))?;
        read(&mut member.open(&self.input.path, &ProgressBar::hidden())?)
    }

    /// The platform tags that the wheel is to have. A wheel with no binaries keeps its tags if they name another
    /// system or processor, because its other files may be for that platform too.
    pub fn true_platforms(&self, tagger: &mut Tagger, has_binaries: bool) -> Vec<String> {
        let old_platforms = &self.name.platforms;
        if has_binaries || old_platforms.iter().all(|tag| tagger.is_for_targets_kind(tag)) {
            return tagger.oldest_true_tags(&self.input.path);
        }
        let (own, others): (Vec<_>, Vec<_>) =
            old_platforms.iter().cloned().partition(|tag| tagger.is_for_targets_kind(tag));
        if own.is_empty() {
            return others;
        }
        let mut platforms = tagger.oldest_true_tags(&self.input.path);
        platforms.extend(others);
        platforms.sort();
        platforms
    }

    /// Red Hat's Python installs `.data/purelib/` into `lib/` and all else into `lib64/`, where no relative search path
    /// can follow. So the members of that folder move to the top of a wheel whose binaries are edited.
    pub fn move_of_purelib(&self) -> Option<Change> {
        let from = self.purelib_folder();
        let has_purelib = self.members.keys().any(|name| name.starts_with(&from));
        has_purelib.then(|| Change { file: from.clone(), kind: ChangeKind::Moved, from, to: "/".into() })
    }

    /// A member's name in a wheel whose binaries are edited.
    pub fn new_name_of<'a>(&self, member: &'a str) -> &'a str {
        member.strip_prefix(&self.purelib_folder()).unwrap_or(member)
    }

    fn purelib_folder(&self) -> String {
        format!("{}.data/purelib/", self.release)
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
        let bundled: Vec<_> = edits.binaries.iter().copied().filter(|binary| binary.is_bundled).collect();
        if !bundled.is_empty() {
            new_members.insert(self.in_dist_info(sbom::PATH), Contents::Text(self.sbom_with(&bundled)?));
        }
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

    fn sbom_with(&self, bundled: &[&Binary]) -> Result<Vec<u8>> {
        let name = self.in_dist_info(sbom::PATH);
        let mut earlier = None;
        if self.members.contains_key(&name) {
            earlier = Some(self.read_member(&name, |source| source.peek(0, MAX_METADATA_BYTES))?);
        }
        sbom::write(&self.release, bundled, earlier.as_deref())
    }

    /// Copies the wheel into a work folder, with these members replaced or added, and without `WHEEL` and `RECORD`.
    fn copy_with(&self, new_members: &BTreeMap<String, Contents>, staging: &Staging) -> Result<(PathBuf, Record)> {
        let work_folder = staging.work_folder()?;
        let path = work_folder.join(self.name.file_name());
        // The last two files are signatures of the old contents.
        let left_out = ["WHEEL", "RECORD", "RECORD.jws", "RECORD.p7s"].map(|file| self.in_dist_info(file));
        let purelib_folder = self.purelib_folder();
        let rewrite = Rewrite {
            input: &self.input.path,
            old_members: &self.members,
            new_members,
            left_out: &left_out,
            dissolved_folder: (!new_members.is_empty()).then_some(&purelib_folder),
            date: self.date,
            work_folder: &work_folder,
        };
        let record = rewrite.write(&path)?;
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
        let is_as_it_was = self.record.is_none() && name.platforms == wheel.name.platforms;
        let (path, mut record) = match self.record {
            Some(record) => (self.path, record),
            None if is_as_it_was && wheel.date.is_none() && members::is_fit_to_publish(&wheel.input.path)? => {
                ui::detail(format_args!("{} needs no change", wheel.input.path.display()));
                fs_err::copy(&wheel.input.path, &staged_path)?;
                return Ok(staged_path);
            }
            None => wheel.copy_with(&BTreeMap::new(), staging)?,
        };
        let file = fs_err::OpenOptions::new().read(true).write(true).open(&path)?;
        let mut zip = ZipWriter::new_append(file)?;
        let metadata = if is_as_it_was { wheel.metadata.clone() } else { name.with_tags_in_metadata(&wheel.metadata) };
        let (metadata_member, record_member) = (wheel.metadata_member(), wheel.in_dist_info("RECORD"));
        let options_for = |name: &str| members::text_options(wheel.members.get(name), wheel.date);
        zip.start_file(&metadata_member, options_for(&metadata_member))?;
        let (digest, size) = copy_hashed(metadata.as_bytes(), &mut zip)?;
        record.add(&metadata_member, digest, size);
        zip.start_file(&record_member, options_for(&record_member))?;
        record.write(&record_member, &mut zip)?;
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
            _ => {}
        }
    }
    let log = serde_json::json!({ "schema": SCHEMA, "target": target.name, "changes": changes });
    Ok(serde_json::to_vec_pretty(&log)?)
}
