//! A member of a zip as a `Source`, inflated as it is read and never held whole.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::DeflateDecoder;
use indicatif::ProgressBar;
use zip::CompressionMethod;

use crate::elf::source::Source;

const MAX_MEMBERS: usize = 1_000_000;
const MAX_UNPACKED_BYTES: u64 = 128 << 30;
/// How far back a read can go without inflating again from the start.
const WINDOW_BYTES: usize = 4 << 20;
/// A member may be inflated this many times over. ELF needs two or three at most.
const MAX_PASSES: u64 = 16;

#[derive(Clone, Copy)]
pub struct ZipMember {
    pub size: u64,
    start: u64,
    stored_size: u64,
    method: CompressionMethod,
    encrypted: bool,
    crc: u32,
}

pub fn list(path: &Path) -> Result<Vec<(String, ZipMember)>> {
    let file = fs_err::File::open(path)?;
    let file_size = file.metadata()?.len();
    let mut zip =
        zip::ZipArchive::new(BufReader::with_capacity(1024, file)).context("it is cut short, or is not a zip")?;
    ensure!(zip.len() <= MAX_MEMBERS, "it has more than the limit of {MAX_MEMBERS} members");
    let (mut members, mut unpacked, mut stored) = (Vec::new(), 0_u64, 0_u64);
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index).context("its list of members is damaged")?;
        let member = ZipMember {
            size: entry.size(),
            start: entry.data_start().context("its list of members is damaged")?,
            stored_size: entry.compressed_size(),
            method: entry.compression(),
            encrypted: entry.encrypted(),
            crc: entry.crc32(),
        };
        (unpacked, stored) = (unpacked.saturating_add(member.size), stored.saturating_add(member.stored_size));
        ensure!(unpacked <= MAX_UNPACKED_BYTES, "it unpacks to more than the limit of 128 GiB");
        ensure!(stored <= file_size, "its members overlap, or lie past its end");
        members.extend((member.size > 0).then(|| (String::from_utf8_lossy(entry.name_raw()).into_owned(), member)));
    }
    Ok(members)
}

impl ZipMember {
    pub fn open<'a>(&self, zip: &'a Path, bar: &'a ProgressBar) -> Result<Inflating<'a>> {
        ensure!(!self.encrypted, "it is encrypted");
        if ![CompressionMethod::Stored, CompressionMethod::Deflated].contains(&self.method) {
            bail!("it is compressed with something other than deflate");
        }
        Ok(Inflating {
            member: *self,
            zip,
            bar,
            stream: self.stream(zip)?,
            window: Vec::new(),
            position: 0,
            furthest: 0,
            inflated: 0,
            crc: Some(crc32fast::Hasher::new()),
        })
    }

    fn stream(&self, zip: &Path) -> io::Result<Box<dyn Read>> {
        let mut file = File::open(zip)?;
        file.seek(SeekFrom::Start(self.start))?;
        let stored = BufReader::with_capacity(self.stored_size.min(64 << 10) as usize, file.take(self.stored_size));
        Ok(if self.method == CompressionMethod::Stored {
            Box::new(stored)
        } else {
            Box::new(DeflateDecoder::new(stored))
        })
    }
}

pub struct Inflating<'a> {
    member: ZipMember,
    zip: &'a Path,
    bar: &'a ProgressBar,
    stream: Box<dyn Read>,
    /// Of the first pass, until that has been checked.
    crc: Option<crc32fast::Hasher>,
    /// The bytes just before `position`.
    window: Vec<u8>,
    position: u64,
    furthest: u64,
    inflated: u64,
}

impl Inflating<'_> {
    /// Reads whatever has not been read yet, and compares the checksum.
    pub fn check_to_the_end(&mut self) -> io::Result<()> {
        if self.crc.is_some() {
            self.skip_to(self.member.size)?;
        }
        if self.crc.take().is_some_and(|crc| crc.finalize() != self.member.crc) {
            return Err(io::Error::other("it is damaged: its checksum in the zip does not match"));
        }
        Ok(())
    }

    fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        const STEP: u64 = 256 << 10;
        while self.position < offset {
            self.inflate(0, (offset - self.position).min(STEP) as usize)?;
        }
        Ok(())
    }

    /// Replaces the window from `at` on with the next `count` bytes.
    fn inflate(&mut self, at: usize, count: usize) -> io::Result<()> {
        self.inflated += count as u64;
        if self.inflated > self.member.size.saturating_mul(MAX_PASSES) {
            return Err(io::Error::other(
                "its tables are too scattered to read from a zip: unpack it and audit the files",
            ));
        }
        self.window.resize(at + count, 0);
        let read = self.stream.read_exact(&mut self.window[at..]);
        read.map_err(|cause| io::Error::other(format!("its compressed data is damaged or cut short ({cause})")))?;
        if let Some(crc) = &mut self.crc {
            crc.update(&self.window[at..]);
        }
        self.position += count as u64;
        self.bar.inc(self.position.saturating_sub(self.furthest));
        self.furthest = self.furthest.max(self.position);
        Ok(())
    }
}

impl Source for Inflating<'_> {
    fn size(&self) -> u64 {
        self.member.size
    }

    fn fill(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if offset + (self.window.len() as u64) < self.position {
            // Finishing this pass spares a later one from going through the whole member again.
            self.check_to_the_end()?;
            (self.stream, self.position) = (self.member.stream(self.zip)?, 0);
            self.window.clear();
        }
        self.skip_to(offset.saturating_sub(WINDOW_BYTES as u64))?;
        if let Some(missing @ 1..) = (offset + buffer.len() as u64).checked_sub(self.position) {
            self.inflate(self.window.len(), missing as usize)?;
        }
        let start = self.window.len() - (self.position - offset) as usize;
        buffer.copy_from_slice(&self.window[start..][..buffer.len()]);
        if self.window.len() > 2 * WINDOW_BYTES {
            self.window.drain(..self.window.len() - WINDOW_BYTES);
        }
        Ok(())
    }
}

impl Drop for Inflating<'_> {
    fn drop(&mut self) {
        self.bar.inc(self.member.size - self.furthest);
    }
}
