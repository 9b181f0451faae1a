//! Rewrites a wheel. Its tag is known only after the audit, so a draft lacks `WHEEL` and `RECORD`, which are added last.

mod members;
mod name;
mod tags;

use std::path::PathBuf;

use anyhow::{Context, Result};
use zip::ZipWriter;

pub use tags::Tags;

use super::inputs;
use super::report::{Change, ChangeKind, SCHEMA};
use super::shipment::Shipment;
use crate::base::error::refuse;
use crate::base::staging::Staging;
use crate::base::ui;
use crate::binary::audit::zip_member::{self, ZipMember};
use crate::binary::loader::{Layout, Package};
use crate::catalog::Target;
use crate::elf::source::Source;
use members::{Contents, Record};
use name::Name;

const MAX_METADATA_BYTES: u64 = 1 << 20;

pub struct Wheel {
    pub input: inputs::Wheel,
    pub package: Package,
    pub name: Name,
    /// `project-1.0`, as its `.dist-info` folder spells it.
    release: String,
    metadata: String,
}

pub struct Draft {
    pub path: PathBuf,
    /// `None` while it is the input itself.
    record: Option<Record>,
}

impl Wheel {
    pub fn open(input: &inputs::Wheel) -> Result<Self> {
        let name = Name::parse(&input.path.file_name().unwrap_or_default().to_string_lossy())?;
        let metadata_of = |(path, member): (String, ZipMember)| {
            let release = path.strip_suffix(".dist-info/WHEEL").filter(|release| !release.contains('/'))?;
            Some((release.to_owned(), member))
        };
        let found: Vec<_> = zip_member::list(&input.path)?.into_iter().filter_map(metadata_of).collect();
        let [(release, member)] = &found[..] else {
            refuse!("it must have one .dist-info/WHEEL, and has {}", found.len(); "build it again with `pip wheel`");
        };
        if member.size > MAX_METADATA_BYTES {
            refuse!("its WHEEL file is larger than the limit of 1 MiB"; "build it again with `pip wheel`");
        }
        let bytes = member.open(&input.path, &indicatif::ProgressBar::hidden())?.table(0, member.size)?;
        let package = Package { name: input.path.to_string_lossy().into(), layout: Layout::Wheel };
        let metadata = String::from_utf8(bytes).context("its WHEEL file is not UTF-8")?;
        Ok(Self { input: input.clone(), package, name, release: release.clone(), metadata })
    }

    /// The way from `bin/` to `site-packages/` is not known, so programs there get copies of their own.
    /// Those cannot go into `lib/`, which `pip install --target` drops.
    pub fn library_folder_for(&self, member: &str) -> String {
        let folder = format!("{}.libs", self.release.split('-').next().unwrap_or_default());
        let is_among_packages = self.package.place(member).path.starts_with(self.package.place("").path);
        if is_among_packages { folder } else { format!("{}.data/data/libexec/{folder}", self.release) }
    }

    pub fn metadata_member(&self) -> String {
        self.info("WHEEL")
    }

    fn info(&self, file: &str) -> String {
        format!("{}.dist-info/{file}", self.release)
    }

    pub fn draft(&self, shipment: &Shipment, staging: &Staging, target: &Target) -> Result<Draft> {
        let edited = shipment.binaries.iter().filter(|binary| binary.needs_editing());
        let mut new: Vec<_> = edited.map(|binary| (binary.member.clone(), Contents::Edited(binary))).collect();
        if new.is_empty() {
            return Ok(Draft { path: self.input.path.clone(), record: None });
        }
        let licences = shipment.licences.iter();
        new.extend(licences.map(|(name, text)| (self.info(&format!("licenses/{name}")), Contents::Text(text.clone()))));
        new.push((self.info(&format!("repair-{}.json", target.name)), Contents::Text(history(shipment, target)?)));
        let (path, record) = self.rewrite(new, staging)?;
        Ok(Draft { path, record: Some(record) })
    }

    fn rewrite(&self, new: Vec<(String, Contents)>, staging: &Staging) -> Result<(PathBuf, Record)> {
        let scratch = staging.work_folder()?;
        let path = scratch.join(self.name.file_name());
        // The last two are signatures of the old contents.
        let left_out = ["WHEEL", "RECORD", "RECORD.jws", "RECORD.p7s"].map(|file| self.info(file));
        let record = members::rewrite(&self.input.path, &path, new.into_iter().collect(), &left_out, &scratch)?;
        Ok((path, record))
    }

    /// Returns where it is in the staged result.
    pub fn finish(&self, draft: Draft, platforms: Vec<String>, staging: &Staging) -> Result<PathBuf> {
        let mut name = self.name.clone();
        name.platforms = platforms;
        let result = self.input.folder.join(name.file_name());
        if result.symlink_metadata().is_ok() {
            refuse!("another input also becomes {}", name.file_name(); "name only one of them");
        }
        let (path, mut record) = match draft.record {
            Some(record) => (draft.path, record),
            None if name.platforms == self.name.platforms => {
                ui::detail(format_args!("{} needs no change", self.input.path.display()));
                fs_err::copy(&self.input.path, &result)?;
                return Ok(result);
            }
            None => self.rewrite(Vec::new(), staging)?,
        };
        let mut zip = ZipWriter::new_append(fs_err::OpenOptions::new().read(true).write(true).open(&path)?)?;
        record.add_text(&mut zip, &self.metadata_member(), name.in_metadata(&self.metadata).as_bytes())?;
        record.finish(&mut zip, &self.info("RECORD"))?;
        zip.finish()?;
        fs_err::rename(path, &result)?;
        Ok(result)
    }
}

/// The wheel's own record of what was changed. It names no path of this machine.
fn history(shipment: &Shipment, target: &Target) -> Result<Vec<u8>> {
    let without_paths = |change: Change| match change.kind {
        ChangeKind::Bundled | ChangeKind::Needed => {
            Change { from: change.from.rsplit('/').next().unwrap_or_default().into(), ..change }
        }
        ChangeKind::SearchPath => Change { from: String::new(), ..change },
        _ => change,
    };
    let changes: Vec<_> = shipment.changes().into_iter().map(without_paths).collect();
    let history = serde_json::json!({ "schema": SCHEMA, "target": target.name, "changes": changes });
    Ok(serde_json::to_vec_pretty(&history)?)
}
