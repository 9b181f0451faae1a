//! Copies a zip with some members edited or added.
//!
//! First every member is prepared, on several threads. A new or edited member is compressed into a small zip of its
//! own, and any other member is only hashed for the record. Then one thread copies all members, still compressed,
//! into the new zip. The record is the wheel's `RECORD` file, which lists each member's digest and size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use tempfile::{NamedTempFile, TempPath};
use zip::read::ZipFile;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

use super::record::Record;
use crate::base::digest::{Sha256, copy_hashed};
use crate::base::error::refuse;
use crate::base::{parallel, ui};
use crate::binary::audit::zip_member::ZipMember;
use crate::binary::repair::binary::Binary;
use crate::elf::source::Stream;

/// This is below the usual 6, because compressing takes most of a repair's time.
const COMPRESSION_LEVEL: i64 = 3;
const BUFFER_BYTES: usize = 256 << 10;
/// A member of this size gets ZIP64 fields. It is half of a plain zip's limit, because compressing can add bytes.
const ZIP64_FROM_BYTES: u64 = 1 << 31;
/// Installers give this mode to a member that states no mode.
const TEXT_MODE: u32 = 0o644;

/// What a new or edited member is to hold.
pub enum Contents<'a> {
    Edited(&'a Binary),
    Text(Vec<u8>),
}

/// The changes to a zip. All names are those of the input.
pub struct Rewrite<'a> {
    pub input: &'a Path,
    /// The input's members that are not empty.
    pub old_members: &'a BTreeMap<String, ZipMember>,
    pub new_members: &'a BTreeMap<String, Contents<'a>>,
    pub left_out: &'a [String],
    /// A folder, with its closing slash, whose members move to the top.
    pub dissolved_folder: Option<&'a str>,
    /// With a date, all members get that date and are sorted, so that nothing shows when and where they were packed.
    pub date: Option<DateTime>,
    pub work_folder: &'a Path,
}

/// One member of the new zip.
struct Member<'a> {
    name: String,
    /// `None` for a member that is added.
    old: Option<OldMember<'a>>,
    /// `None` for a member whose contents stay as they are.
    new: Option<&'a Contents<'a>>,
}

struct OldMember<'a> {
    index: usize,
    /// `None` for a folder or an empty file.
    data: Option<&'a ZipMember>,
    mode: Option<u32>,
    /// Whether the member's header can be copied along with its compressed data.
    can_be_copied: bool,
    keeps_name_as_stored: bool,
}

struct Prepared {
    digest: Sha256,
    size: u64,
    /// A zip that holds only the member. `None` for a member that is copied from the input.
    packed: Option<TempPath>,
}

/// Whether a zip is free of what PyPI rejects: comments, and any compression other than deflate.
pub fn is_fit_to_publish(path: &Path) -> Result<bool> {
    let mut zip = open_zip(path)?;
    for index in 0..zip.len() {
        if !is_plain(&zip.by_index_raw(index)?) {
            return Ok(false);
        }
    }
    Ok(zip.comment().is_empty())
}

/// How to write a text file that replaces the member `old`, if there is such a member.
pub fn text_options(old: Option<&ZipMember>, date: Option<DateTime>) -> SimpleFileOptions {
    member_options(0, old.and_then(|old| old.mode).unwrap_or(TEXT_MODE), date)
}

impl<'a> Rewrite<'a> {
    /// Writes the zip `output`, and returns the record of its members.
    pub fn write(&self, output: &Path) -> Result<Record> {
        let mut old_zip = open_zip(self.input)?;
        let members = self.list_members(&mut old_zip)?;
        let all_prepared = self.prepare_all(&members)?;
        let mut new_zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_BYTES, fs_err::File::create(output)?));
        let mut record = Record::default();
        for (member, Prepared { digest, size, packed }) in members.iter().zip(all_prepared) {
            if !member.is_folder() {
                record.add(&member.name, digest, size);
            }
            if let Some(packed) = packed {
                new_zip.raw_copy_file(open_zip(&packed)?.by_index_raw(0)?)?;
                continue;
            }
            let old = member.old.as_ref().context("its list of members is damaged")?;
            let stored = old_zip.by_index_raw(old.index)?;
            match self.date {
                Some(date) => new_zip.raw_copy_file_touch(stored, date, None)?,
                None if old.keeps_name_as_stored => new_zip.raw_copy_file(stored)?,
                None => new_zip.raw_copy_file_rename(stored, &member.name)?,
            }
        }
        new_zip.finish()?.flush()?;
        Ok(record)
    }

    /// The members of the new zip. Without a date, old members keep their order and added members follow.
    fn list_members(&self, old_zip: &mut ZipArchive<impl Read + Seek>) -> Result<Vec<Member<'a>>> {
        let mut added: BTreeMap<_, _> = self.new_members.iter().collect();
        let mut members = Vec::new();
        for index in 0..old_zip.len() {
            let stored = old_zip.by_index_raw(index)?;
            let old_name = String::from_utf8(stored.name_raw().into()).context("the name of a member is not UTF-8")?;
            let moved_name = self.dissolved_folder.and_then(|folder| old_name.strip_prefix(folder));
            if self.left_out.contains(&old_name) || (moved_name.is_some() && stored.is_dir()) {
                continue;
            }
            // Python takes a name for UTF-8 only if a flag in the zip says so. Renaming sets that flag.
            let keeps_name_as_stored = moved_name.is_none() && old_name.is_ascii();
            // A member cannot be both renamed and dated as it is copied. Its extra fields may hold dates and owners.
            let can_be_dated = keeps_name_as_stored && stored.extra_data_fields().next().is_none();
            let old = OldMember {
                index,
                data: self.old_members.get(&old_name),
                mode: stored.unix_mode(),
                can_be_copied: is_plain(&stored) && (self.date.is_none() || can_be_dated),
                keeps_name_as_stored,
            };
            let name = moved_name.unwrap_or(&old_name).to_owned();
            members.push(Member { name, old: Some(old), new: added.remove(&old_name) });
        }
        for (name, contents) in added {
            members.push(Member { name: name.clone(), old: None, new: Some(contents) });
        }
        let mut names = HashSet::new();
        if let Some(twin) = members.iter().find(|member| !names.insert(&member.name)) {
            refuse!("two of its members would be installed as {}", twin.name; "build it again with only one of them");
        }
        if self.date.is_some() {
            // The wheel format recommends that the metadata comes last.
            members.sort_by_cached_key(|member| (member.name.contains(".dist-info/"), member.name.clone()));
        }
        Ok(members)
    }

    /// The results are in the order of `members`.
    fn prepare_all(&self, members: &[Member]) -> Result<Vec<Prepared>> {
        let total_bytes = members.iter().map(Member::old_size).sum();
        let bar = ui::progress(&self.input.file_name().unwrap_or_default().to_string_lossy(), total_bytes);
        // The longest jobs start first: those that compress, and among them the largest.
        let mut jobs: Vec<_> = members.iter().enumerate().collect();
        jobs.sort_by_key(|(_, member)| Reverse((member.new.is_some(), member.old_size())));
        let mut prepared = parallel::try_map(&jobs, parallel::cores(), |(position, member)| {
            let prepared = self.prepare(member, &bar).with_context(|| format!("cannot rewrite {}", member.name))?;
            Ok((*position, prepared))
        })?;
        prepared.sort_by_key(|(position, _)| *position);
        Ok(prepared.into_iter().map(|(_, prepared)| prepared).collect())
    }

    fn prepare(&self, member: &Member, bar: &ProgressBar) -> Result<Prepared> {
        match member.new {
            Some(Contents::Edited(binary)) => self.edit_and_pack(member, binary, bar),
            Some(Contents::Text(text)) => self.pack(member, text.as_slice(), text.len() as u64, member.old_mode()),
            None if member.old.as_ref().is_some_and(|old| old.can_be_copied) => {
                let (digest, size) = self.read_old(member, bar, |data| Ok(copy_hashed(data, io::sink())?))?;
                Ok(Prepared { digest, size, packed: None })
            }
            None => self.read_old(member, bar, |data| self.pack(member, data, member.old_size(), member.old_mode())),
        }
    }

    fn edit_and_pack(&self, member: &Member, binary: &Binary, bar: &ProgressBar) -> Result<Prepared> {
        let mut copy = NamedTempFile::new_in(self.work_folder)?;
        // A bundled library comes from a file on the host, and the wheel's own binary comes from the old zip.
        let mode = if let Some(original) = &binary.original {
            io::copy(&mut fs_err::File::open(original)?, &mut copy)?;
            binary.bundled_mode()?
        } else {
            self.read_old(member, bar, |data| Ok(io::copy(data, &mut copy)?))?;
            member.old_mode()
        };
        binary.apply(copy.path())?;
        let edited = fs_err::File::open(copy.path())?;
        let size = edited.metadata()?.len();
        self.pack(member, edited, size, mode)
    }

    /// Hands the old member's bytes to `read`, and then checks them against the zip's checksum.
    fn read_old<T>(
        &self,
        member: &Member,
        bar: &ProgressBar,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let Some(data) = member.old_data() else { return read(&mut io::empty()) };
        let mut source = data.open(self.input, bar)?;
        let outcome = read(&mut BufReader::with_capacity(BUFFER_BYTES, Stream::of(&mut source)))?;
        source.check_to_the_end()?;
        Ok(outcome)
    }

    fn pack(&self, member: &Member, data: impl Read, expected_size: u64, mode: u32) -> Result<Prepared> {
        let (file, path) = NamedTempFile::new_in(self.work_folder)?.into_parts();
        let mut zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_BYTES, file));
        let options = member_options(expected_size, mode, self.date);
        let (digest, size) = if member.is_folder() {
            zip.add_directory(member.name.as_str(), options.compression_level(None))?;
            (Sha256::of(""), 0)
        } else {
            zip.start_file(&member.name, options)?;
            copy_hashed(data, &mut zip)?
        };
        zip.finish()?.flush()?;
        Ok(Prepared { digest, size, packed: Some(path) })
    }
}

impl Member<'_> {
    fn is_folder(&self) -> bool {
        self.name.ends_with('/')
    }

    fn old_data(&self) -> Option<&ZipMember> {
        self.old.as_ref()?.data
    }

    fn old_size(&self) -> u64 {
        self.old_data().map_or(0, |data| data.size)
    }

    fn old_mode(&self) -> u32 {
        let usual_mode = if self.is_folder() { 0o755 } else { TEXT_MODE };
        self.old.as_ref().and_then(|old| old.mode).unwrap_or(usual_mode)
    }
}

fn is_plain(member: &ZipFile<impl Read>) -> bool {
    let is_usual_method = [CompressionMethod::Stored, CompressionMethod::Deflated].contains(&member.compression());
    is_usual_method && member.comment().is_empty()
}

/// Without a date, a member gets the earliest date that a zip can hold, so that a repair gives the same bytes each time.
fn member_options(size: u64, mode: u32, date: Option<DateTime>) -> SimpleFileOptions {
    SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(COMPRESSION_LEVEL))
        .last_modified_time(date.unwrap_or_default())
        .unix_permissions(mode)
        .large_file(size >= ZIP64_FROM_BYTES)
}

fn open_zip(path: &Path) -> Result<ZipArchive<impl Read + Seek + use<>>> {
    let file = fs_err::File::open(path)?;
    Ok(ZipArchive::new(BufReader::new(file))?)
}
