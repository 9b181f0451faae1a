//! Copies a zip with some members edited or added.
//!
//! First every member is prepared, on several threads. A new or edited member is compressed into a small zip of its
//! own, and any other member is only hashed for the record. Then one thread copies all members, still compressed,
//! into the new zip. The record is the wheel's `RECORD` file, which lists each member's digest and size.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use tempfile::{NamedTempFile, TempPath};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::record::Record;
use crate::base::digest::{Sha256, copy_hashed};
use crate::base::{parallel, ui};
use crate::binary::audit::zip_member::{self, ZipMember};
use crate::binary::repair::binary::Binary;
use crate::elf::edit;
use crate::elf::source::Stream;

/// This is below the usual 6, because compressing takes most of a repair's time.
const COMPRESSION_LEVEL: i64 = 3;
const BUFFER_BYTES: usize = 256 << 10;
/// A member of this size gets ZIP64 fields. It is half of a plain zip's limit, because compressing can add bytes.
const ZIP64_FROM_BYTES: u64 = 1 << 31;
const TEXT_MODE: u32 = 0o644;
const BINARY_MODE: u32 = 0o755;

/// What a new or edited member is to hold.
pub enum Contents<'a> {
    Edited(&'a Binary),
    Text(Vec<u8>),
}

/// The preparing of one member.
struct Job<'a> {
    name: &'a str,
    /// The member in the input, if the input has it.
    old: Option<ZipMember>,
    /// `None` for a member that stays as it is.
    new: Option<&'a Contents<'a>>,
    input: &'a Path,
    work_folder: &'a Path,
    bar: &'a ProgressBar,
}

struct Prepared {
    digest: Sha256,
    size: u64,
    /// A zip that holds only the new contents. `None` for a member that stays as it is.
    packed: Option<TempPath>,
}

/// Writes the zip `output`, and returns the record of its members. Old members keep their order, and added members
/// follow in order of name.
pub fn rewrite(
    input: &Path,
    output: &Path,
    new_members: &BTreeMap<String, Contents>,
    left_out: &[String],
    work_folder: &Path,
) -> Result<Record> {
    let mut prepared = prepare_all(input, new_members, work_folder)?;
    let mut old_zip = open_zip(input)?;
    let mut new_zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_BYTES, fs_err::File::create(output)?));
    let mut record = Record::default();
    for index in 0..old_zip.len() {
        let member = old_zip.by_index_raw(index)?;
        let name = String::from_utf8(member.name_raw().into()).context("the name of a member is not UTF-8")?;
        // `zip_member::list` leaves out empty members, so they have not been prepared.
        let empty = Prepared { digest: Sha256::of(""), size: 0, packed: None };
        let Prepared { digest, size, packed } = prepared.remove(&name).unwrap_or(empty);
        if left_out.contains(&name) {
            continue;
        }
        if !member.is_dir() {
            record.add(&name, digest, size);
        }
        match packed {
            Some(packed) => copy_only_member(&packed, &mut new_zip)?,
            None if name.is_ascii() => new_zip.raw_copy_file(member)?,
            // Python takes a name for UTF-8 only if a flag in the zip says so. Renaming sets that flag.
            None => new_zip.raw_copy_file_rename(member, name)?,
        }
    }
    // What remains are the added members. An unchanged member remains only if two readings of the zip disagree.
    for (name, added) in prepared {
        let packed = added.packed.context("its list of members is damaged")?;
        copy_only_member(&packed, &mut new_zip)?;
        record.add(&name, added.digest, added.size);
    }
    new_zip.finish()?.flush()?;
    Ok(record)
}

/// Adds a text file to a zip and to the zip's record.
pub fn append_text(zip: &mut ZipWriter<impl Write + Seek>, name: &str, text: &[u8], record: &mut Record) -> Result<()> {
    zip.start_file(name, member_options(text.len() as u64, TEXT_MODE))?;
    let (digest, size) = copy_hashed(text, zip)?;
    record.add(name, digest, size);
    Ok(())
}

pub fn append_record(zip: &mut ZipWriter<impl Write + Seek>, name: &str, record: &Record) -> Result<()> {
    zip.start_file(name, member_options(0, TEXT_MODE))?;
    record.write(name, zip)
}

fn prepare_all(
    input: &Path,
    new_members: &BTreeMap<String, Contents>,
    work_folder: &Path,
) -> Result<BTreeMap<String, Prepared>> {
    let old_members: HashMap<_, _> = zip_member::list(input)?.into_iter().collect();
    let total_bytes = old_members.values().map(|old| old.size).sum();
    let bar = ui::progress(&input.file_name().unwrap_or_default().to_string_lossy(), total_bytes);
    let unchanged_names = old_members.keys().filter(|name| !new_members.contains_key(*name));
    let mut jobs = Vec::new();
    for name in unchanged_names.chain(new_members.keys()) {
        let old = old_members.get(name).copied();
        jobs.push(Job { name, old, new: new_members.get(name), input, work_folder, bar: &bar });
    }
    // The longest jobs start first: those that compress, and among them the largest.
    jobs.sort_by_key(|job| Reverse((job.new.is_some(), job.old.map(|old| old.size), job.name)));
    let prepared = parallel::try_map(&jobs, parallel::cores(), |job| {
        let prepared = job.prepare().with_context(|| format!("cannot rewrite {}", job.name))?;
        Ok((job.name.to_owned(), prepared))
    })?;
    Ok(prepared.into_iter().collect())
}

impl Job<'_> {
    fn prepare(&self) -> Result<Prepared> {
        match self.new {
            Some(Contents::Edited(binary)) => self.edit_and_pack(binary),
            Some(Contents::Text(text)) => self.pack(text.as_slice(), text.len() as u64, TEXT_MODE),
            None => {
                let (digest, size) = self.read_old(|data| copy_hashed(data, io::sink()))?;
                Ok(Prepared { digest, size, packed: None })
            }
        }
    }

    fn edit_and_pack(&self, binary: &Binary) -> Result<Prepared> {
        let mut copy = NamedTempFile::new_in(self.work_folder)?;
        // A bundled library comes from a file on the host, and the wheel's own binary comes from the old zip.
        match &binary.original {
            Some(original) => io::copy(&mut fs_err::File::open(original)?, &mut copy)?,
            None => self.read_old(|data| io::copy(data, &mut copy))?,
        };
        edit::apply(copy.path(), &binary.linkage)?;
        let mode = self.old.and_then(|old| old.mode).unwrap_or(BINARY_MODE);
        let size = copy.path().metadata()?.len();
        self.pack(copy.reopen()?, size, mode)
    }

    /// Hands the old member's bytes to `read`, and then checks them against the zip's checksum.
    fn read_old<T>(&self, read: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> Result<T> {
        let member = self.old.context("it is not in the wheel")?;
        let mut source = member.open(self.input, self.bar)?;
        let outcome = read(&mut BufReader::with_capacity(BUFFER_BYTES, Stream::of(&mut source)))?;
        source.check_to_the_end()?;
        Ok(outcome)
    }

    fn pack(&self, data: impl Read, expected_size: u64, mode: u32) -> Result<Prepared> {
        let (file, path) = NamedTempFile::new_in(self.work_folder)?.into_parts();
        let mut zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_BYTES, file));
        zip.start_file(self.name, member_options(expected_size, mode))?;
        let (digest, size) = copy_hashed(data, &mut zip)?;
        zip.finish()?.flush()?;
        Ok(Prepared { digest, size, packed: Some(path) })
    }
}

/// A member gets the earliest date that a zip can hold, so that a repair gives the same bytes each time.
fn member_options(size: u64, mode: u32) -> SimpleFileOptions {
    SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(COMPRESSION_LEVEL))
        .last_modified_time(zip::DateTime::default())
        .unix_permissions(mode)
        .large_file(size >= ZIP64_FROM_BYTES)
}

fn copy_only_member(packed: &Path, to: &mut ZipWriter<impl Write + Seek>) -> Result<()> {
    let mut packed = open_zip(packed)?;
    Ok(to.raw_copy_file(packed.by_index_raw(0)?)?)
}

fn open_zip(path: &Path) -> Result<ZipArchive<impl Read + Seek>> {
    let file = fs_err::File::open(path)?;
    Ok(ZipArchive::new(BufReader::new(file))?)
}
