//! A member of a zip as a `Source`, inflated as it is read and never held whole.
//!
//! Compressed data can only be read forwards. A read that goes a little way back is served from a window of recent
//! bytes. A read that goes further back starts a new pass, from the member's start or from an entry point that
//! `deflate` has found in a large member. A member with another compression than deflate is rare, and is unpacked
//! into a temporary file.

use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indicatif::ProgressBar;
use tempfile::NamedTempFile;
use zip::CompressionMethod;
use zip::read::ZipReadOptions;

use super::deflate::{Deflated, EntryPoint};
use super::temporary;
use crate::base::error::{self, refuse};
use crate::binary::audit::opaque::Opaque;
use crate::elf::source::Source;

const MAX_MEMBERS: usize = 1_000_000;
const MAX_UNPACKED_BYTES: u64 = 128 << 30;
/// How far back a read can go without inflating again from the start.
const WINDOW_BYTES: usize = 4 << 20;
/// The distance between entry points, in compressed bytes.
const ENTRY_SPACING_BYTES: u64 = 32 << 20;
/// A member may be inflated this many times over. A real ELF file needs two or three passes at most.
const MAX_PASSES: u64 = 16;

#[derive(Clone, Copy)]
pub struct ZipMember {
    pub size: u64,
    pub is_link: bool,
    pub mode: Option<u32>,
    header_start: u64,
    /// Where the member's data starts in the zip, and how many bytes it takes there.
    start: u64,
    stored_size: u64,
    method: CompressionMethod,
    encrypted: bool,
    crc: u32,
}

/// The members of a zip that are not empty, with their names.
pub fn list(path: &Path) -> Result<Vec<(String, ZipMember)>> {
    let file = fs_err::File::open(path)?;
    let file_size = file.metadata()?.len();
    let mut zip =
        zip::ZipArchive::new(BufReader::with_capacity(1024, file)).context("it is cut short, or is not a zip")?;
    if zip.len() > MAX_MEMBERS {
        refuse!("it has more than the limit of {MAX_MEMBERS} members"; "unpack it and name the files");
    }
    let mut members = Vec::new();
    let mut unpacked_bytes = 0_u64;
    let mut stored_bytes = 0_u64;
    for index in 0..zip.len() {
        let entry = zip.by_index_raw(index).context("its list of members is damaged")?;
        let member = ZipMember {
            size: entry.size(),
            is_link: entry.is_symlink(),
            mode: entry.unix_mode(),
            header_start: entry.header_start(),
            start: entry.data_start().context("its list of members is damaged")?,
            stored_size: entry.compressed_size(),
            method: entry.compression(),
            encrypted: entry.encrypted(),
            crc: entry.crc32(),
        };
        unpacked_bytes = unpacked_bytes.saturating_add(member.size);
        stored_bytes = stored_bytes.saturating_add(member.stored_size);
        if unpacked_bytes > MAX_UNPACKED_BYTES {
            refuse!("it unpacks to more than the limit of 128 GiB"; "unpack it and name the files");
        }
        ensure!(stored_bytes <= file_size, "its members overlap, or lie past its end");
        if member.size > 0 {
            members.push((String::from_utf8_lossy(entry.name_raw()).into_owned(), member));
        }
    }
    Ok(members)
}

impl ZipMember {
    pub fn open<'a>(&self, zip: &'a Path, bar: &'a ProgressBar) -> Result<Inflating<'a>> {
        if self.encrypted {
            bail!(Opaque::Encrypted);
        }
        let is_read_in_place = self.is_deflated() || self.method == CompressionMethod::Stored;
        let unpacked = if is_read_in_place { None } else { Some(self.unpack(zip)?) };
        let stream = Deflated { file: zip, start: self.start, end: self.start.saturating_add(self.stored_size) };
        Ok(Inflating {
            member: *self,
            stream,
            bar,
            reader: self.reader(stream, stream.beginning(), unpacked.as_ref())?,
            unpacked,
            entry_points: None,
            crc: Some(crc32fast::Hasher::new()),
            window: Vec::new(),
            position: 0,
            furthest: 0,
            inflated: 0,
        })
    }

    fn unpack(&self, zip: &Path) -> Result<NamedTempFile> {
        use CompressionMethod::{Bzip2, Deflate64, Lzma, Xz, Zstd};
        if ![Deflate64, Bzip2, Lzma, Xz, Zstd].contains(&self.method) {
            bail!(Opaque::RareCompression);
        }
        let mut file = BufReader::new(fs_err::File::open(zip)?);
        file.seek(SeekFrom::Start(self.header_start))?;
        // A zip that was written as a stream has these facts only in its list of members.
        let options = ZipReadOptions::new()
            .override_compressed_size(self.stored_size)
            .override_uncompressed_size(self.size)
            .override_crc(self.crc);
        let data = zip::read::read_zipfile_from_stream_with_options(&mut file, options)?;
        let data = data.context("its list of members is damaged")?;
        match temporary::copy_of(&mut data.take(self.size)) {
            Ok((copy, _)) => Ok(copy),
            Err(failure) if !error::hints(&failure).is_empty() => Err(failure),
            Err(failure) => Err(failure.context("its compressed data is damaged or cut short")),
        }
    }

    /// The member's bytes from an entry point on. A member that is not deflated has only its beginning.
    fn reader(
        &self,
        stream: Deflated,
        from: EntryPoint,
        unpacked: Option<&NamedTempFile>,
    ) -> io::Result<Box<dyn Read>> {
        Ok(match unpacked {
            Some(copy) => Box::new(copy.reopen()?),
            None if self.is_deflated() => Box::new(stream.open(from)?),
            None => Box::new(stream.input(stream.start)?),
        })
    }

    fn is_deflated(&self) -> bool {
        self.method == CompressionMethod::Deflated
    }
}

pub struct Inflating<'a> {
    member: ZipMember,
    stream: Deflated<'a>,
    bar: &'a ProgressBar,
    reader: Box<dyn Read>,
    /// The member's bytes, if it has another compression than deflate.
    unpacked: Option<NamedTempFile>,
    /// `None` until entry points have been looked for.
    entry_points: Option<Vec<EntryPoint>>,
    /// The checksum of what the first pass has read. `None` once the whole member has been checked.
    crc: Option<crc32fast::Hasher>,
    /// The bytes just before `position`.
    window: Vec<u8>,
    /// The offset in the member of the next byte that `reader` gives.
    position: u64,
    /// The furthest offset that any pass has reached, which is what the progress bar shows.
    furthest: u64,
    /// The bytes that all passes together have inflated.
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

    /// Reads a large member once, on several cores, which also checks it. If that fails, the member has no entry
    /// points, and an ordinary pass will report any damage.
    fn find_entry_points(&mut self) {
        let Self { member, stream, bar, .. } = *self;
        if self.entry_points.is_none() && member.is_deflated() && member.stored_size > ENTRY_SPACING_BYTES {
            let found = stream.entry_points(ENTRY_SPACING_BYTES, member.size, member.crc, |count| bar.inc(count));
            if found.is_some() {
                self.crc = None;
                self.furthest = member.size;
            }
            self.entry_points = Some(found.unwrap_or_default());
        }
    }

    fn skip_to(&mut self, offset: u64) -> io::Result<()> {
        const STEP: u64 = 256 << 10;
        while self.position < offset {
            self.inflate(0, (offset - self.position).min(STEP) as usize)?;
        }
        Ok(())
    }

    fn entry_point_before(&self, offset: u64) -> EntryPoint {
        let points = self.entry_points.as_deref().unwrap_or_default();
        let nearest = points.iter().rfind(|point| point.offset <= offset);
        nearest.copied().unwrap_or(self.stream.beginning())
    }

    fn start_pass_at(&mut self, point: EntryPoint) -> io::Result<()> {
        // To finish the first pass now spares a later pass from going through the whole member for the checksum.
        self.check_to_the_end()?;
        self.reader = self.member.reader(self.stream, point, self.unpacked.as_ref())?;
        self.position = point.offset;
        self.window.clear();
        Ok(())
    }

    /// Keeps the first `kept` bytes of the window, and puts the member's next `count` bytes behind them.
    fn inflate(&mut self, kept: usize, count: usize) -> io::Result<()> {
        self.inflated += count as u64;
        if self.inflated > self.member.size.saturating_mul(MAX_PASSES) {
            return Err(io::Error::other(
                "its tables are too scattered to read from a zip: unpack it and audit the files",
            ));
        }
        self.window.resize(kept + count, 0);
        let read = self.reader.read_exact(&mut self.window[kept..]);
        read.map_err(|cause| io::Error::other(format!("its compressed data is damaged or cut short ({cause})")))?;
        if let Some(crc) = &mut self.crc {
            crc.update(&self.window[kept..]);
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
        if offset.saturating_sub(self.position) > ENTRY_SPACING_BYTES {
            self.find_entry_points();
        }
        let entry_point = self.entry_point_before(offset);
        let lies_before_window = offset + (self.window.len() as u64) < self.position;
        let can_jump_ahead = entry_point.offset > self.position;
        if lies_before_window || can_jump_ahead {
            self.start_pass_at(entry_point)?;
        }
        // The bytes just before the offset are kept, because the next read may want those.
        self.skip_to(offset.saturating_sub(WINDOW_BYTES as u64))?;
        let end = offset + buffer.len() as u64;
        if end > self.position {
            self.inflate(self.window.len(), (end - self.position) as usize)?;
        }
        let start_in_window = self.window.len() - (self.position - offset) as usize;
        buffer.copy_from_slice(&self.window[start_in_window..][..buffer.len()]);
        if self.window.len() > 2 * WINDOW_BYTES {
            self.window.drain(..self.window.len() - WINDOW_BYTES);
        }
        Ok(())
    }
}

impl Drop for Inflating<'_> {
    fn drop(&mut self) {
        // The progress bar also counts the bytes that nobody needed.
        self.bar.inc(self.member.size - self.furthest);
    }
}
