//! Copies a zip with some members edited or added. The others are hashed, and copied still compressed.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};
use base64::Engine;
use indicatif::ProgressBar;
use tempfile::{NamedTempFile, TempPath};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::base::digest::{Sha256, copy_hashed};
use crate::base::{parallel, ui};
use crate::binary::audit::zip_member::{self, ZipMember};
use crate::binary::repair::binary::Binary;
use crate::elf::edit;
use crate::elf::source::Stream;

/// Below the usual 6, because compressing is most of a repair's time.
const COMPRESSION_LEVEL: i64 = 3;
const BUFFER_BYTES: usize = 256 << 10;

pub enum Contents<'a> {
    Edited(&'a Binary),
    Text(Vec<u8>),
}

/// The rows of `RECORD`.
#[derive(Default)]
pub struct Record(Vec<[String; 3]>);

struct Job<'a> {
    name: &'a str,
    old: Option<ZipMember>,
    new: Option<&'a Contents<'a>>,
}

struct Prepared {
    digest: (Sha256, u64),
    /// A zip that holds only the new member.
    packed: Option<TempPath>,
}

pub fn rewrite(
    input: &Path,
    output: &Path,
    new: BTreeMap<String, Contents>,
    left_out: &[String],
    scratch: &Path,
) -> Result<Record> {
    let old: HashMap<_, _> = zip_member::list(input)?.into_iter().collect();
    let names = old.keys().filter(|name| !new.contains_key(*name)).chain(new.keys());
    let mut jobs: Vec<_> = names.map(|name| Job { name, old: old.get(name).copied(), new: new.get(name) }).collect();
    jobs.sort_by_key(|job| std::cmp::Reverse((job.new.is_some(), job.old.map(|old| old.size), job.name)));
    let bar =
        ui::progress(&input.file_name().unwrap_or_default().to_string_lossy(), old.values().map(|old| old.size).sum());
    let prepared = parallel::try_map(&jobs, parallel::cores(), |job| {
        Ok((job.name, job.prepare(input, scratch, &bar).with_context(|| format!("cannot rewrite {}", job.name))?))
    })?;
    let mut prepared: BTreeMap<_, _> = prepared.into_iter().collect();

    let mut source = open_zip(input)?;
    let mut zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_BYTES, fs_err::File::create(output)?));
    let mut record = Record::default();
    for index in 0..source.len() {
        let member = source.by_index_raw(index)?;
        let name = String::from_utf8(member.name_raw().into()).context("the name of a member is not UTF-8")?;
        let Prepared { digest, packed } =
            prepared.remove(&*name).unwrap_or(Prepared { digest: (Sha256::of(""), 0), packed: None });
        if left_out.contains(&name) {
            continue;
        }
        record.0.extend((!member.is_dir()).then(|| row(&name, digest)));
        match packed {
            Some(packed) => zip.raw_copy_file(open_zip(&packed)?.by_index_raw(0)?)?,
            None if name.is_ascii() => zip.raw_copy_file(member)?,
            // Python takes a name for UTF-8 only if the zip says so, and some do not.
            None => zip.raw_copy_file_rename(member, name)?,
        }
    }
    for (name, Prepared { digest, packed }) in prepared {
        zip.raw_copy_file(open_zip(&packed.context("its list of members is damaged")?)?.by_index_raw(0)?)?;
        record.0.push(row(name, digest));
    }
    zip.finish()?.flush()?;
    Ok(record)
}

impl Job<'_> {
    fn prepare(&self, input: &Path, scratch: &Path, bar: &ProgressBar) -> Result<Prepared> {
        let inflate = |use_data: &mut dyn FnMut(&mut dyn Read) -> io::Result<()>| -> Result<()> {
            let mut source = self.old.context("it is not in the wheel")?.open(input, bar)?;
            use_data(&mut BufReader::with_capacity(BUFFER_BYTES, Stream::of(&mut source)))?;
            Ok(source.check_to_the_end()?)
        };
        let binary = match self.new {
            Some(Contents::Edited(binary)) => binary,
            Some(Contents::Text(text)) => return self.pack(&mut &text[..], text.len() as u64, 0o644, scratch),
            None => {
                let mut digest = (Sha256::of(""), 0);
                inflate(&mut |data| copy_hashed(data, io::sink()).map(|found| digest = found))?;
                return Ok(Prepared { digest, packed: None });
            }
        };
        let mut copy = NamedTempFile::new_in(scratch)?;
        match binary.original.as_ref() {
            Some(original) => drop(io::copy(&mut fs_err::File::open(original)?, &mut copy)?),
            None => inflate(&mut |data| io::copy(data, &mut copy).map(drop))?,
        }
        edit::apply(copy.path(), &binary.linkage)?;
        let mode = self.old.and_then(|old| old.mode).unwrap_or(0o755);
        self.pack(&mut copy.reopen()?, copy.path().metadata()?.len(), mode, scratch)
    }

    fn pack(&self, data: &mut dyn Read, size: u64, mode: u32, scratch: &Path) -> Result<Prepared> {
        let (file, path) = NamedTempFile::new_in(scratch)?.into_parts();
        let mut zip = ZipWriter::new(BufWriter::with_capacity(BUFFER_BYTES, file));
        zip.start_file(self.name, options(size, mode))?;
        let digest = copy_hashed(data, &mut zip)?;
        zip.finish()?.flush()?;
        Ok(Prepared { digest, packed: Some(path) })
    }
}

impl Record {
    pub fn add_text(&mut self, zip: &mut ZipWriter<impl Write + Seek>, name: &str, text: &[u8]) -> Result<()> {
        zip.start_file(name, options(text.len() as u64, 0o644))?;
        self.0.push(row(name, copy_hashed(text, zip)?));
        Ok(())
    }

    pub fn finish(self, zip: &mut ZipWriter<impl Write + Seek>, name: &str) -> Result<()> {
        zip.start_file(name, options(0, 0o644))?;
        let mut table = csv::Writer::from_writer(zip);
        self.0.iter().try_for_each(|row| table.write_record(row))?;
        table.write_record([name, "", ""])?;
        Ok(table.flush()?)
    }
}

fn row(name: &str, (digest, size): (Sha256, u64)) -> [String; 3] {
    let digest = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(digest.bytes());
    [name.into(), format!("sha256={digest}"), size.to_string()]
}

/// With the date that zips begin at, so that the bytes are the same each time.
fn options(size: u64, mode: u32) -> SimpleFileOptions {
    SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .compression_level(Some(COMPRESSION_LEVEL))
        .last_modified_time(zip::DateTime::default())
        .unix_permissions(mode)
        .large_file(size >= 1 << 31)
}

fn open_zip(path: &Path) -> Result<ZipArchive<impl Read + Seek>> {
    Ok(ZipArchive::new(BufReader::new(fs_err::File::open(path)?))?)
}
