//! Turns each archive format into one stream of entries, with paths that cannot escape.
//!
//! `read` picks the format's module, which calls a `Visitor` for each file and link. Nothing is written to disk here.
//! This file also holds what the formats share: decompression, and the limits on an archive's size.

mod deb;
mod newc;
mod rpm;
mod sparse;
mod tarball;
#[cfg(test)]
mod tests;
mod zipped;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};

use anyhow::{Context, Result};

use crate::base::error::refuse;
use crate::base::names::InnerPath;

pub use rpm::read_metadata as read_rpm_metadata;

const MAX_ENTRIES: u64 = 500_000;
const MAX_UNPACKED_BYTES: u64 = 16 << 30;

pub enum Content<'a> {
    File { data: &'a mut dyn Read, executable: bool },
    Symlink(String),
    HardLink(InnerPath),
}

/// Is called with the path and the content of each entry. Folders are not entries.
pub type Visitor<'a> = dyn FnMut(InnerPath, Content) -> Result<()> + 'a;

/// How a tar archive's sparse files in the POSIX format are read.
#[derive(Clone, Copy, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SparseFiles {
    /// Under the made-up names that the archive gives them, and without their holes. Recipes 1 and 2 read them so.
    #[default]
    AsStored,
    Expanded,
}

/// Reads an archive from its start. Its `name` tells the format.
pub fn read(file: &File, name: &str, visit: &mut Visitor) -> Result<()> {
    read_with(file, name, SparseFiles::Expanded, visit)
}

pub fn read_with(mut file: &File, name: &str, sparse_files: SparseFiles, visit: &mut Visitor) -> Result<()> {
    file.rewind()?;
    let buffered = BufReader::with_capacity(128 << 10, file);
    let name = name.to_lowercase();
    let extension = name.rsplit('.').next();
    match extension {
        Some("rpm") => rpm::read(buffered, visit),
        Some("conda") => zipped::read_conda(buffered, sparse_files, visit),
        Some("zip") => zipped::read(buffered, visit),
        Some("cpio") => newc::read_whole(buffered, visit),
        Some("deb") => deb::read(file, sparse_files, visit),
        _ => tarball::read(decompress(buffered)?, sparse_files, visit),
    }
}

/// An entry's path, checked. `tar -P` keeps a path's first slash, which then stands for the archive's own root.
fn entry_path(path: &str) -> Result<InnerPath> {
    path.trim_start_matches('/').parse()
}

/// Undoes gzip, xz, zstd or bzip2, known by the first bytes. Anything else passes through.
pub fn decompress<'a>(mut reader: impl BufRead + 'a) -> Result<Box<dyn Read + 'a>> {
    const MAX_WINDOW_BYTES: u64 = 256 << 20;
    Ok(match reader.fill_buf().context("cannot read it")? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            let stream = xz2::stream::Stream::new_stream_decoder(MAX_WINDOW_BYTES, xz2::stream::CONCATENATED)?;
            Box::new(xz2::bufread::XzDecoder::new_stream(reader, stream))
        }
        // A zstd stream starts with a frame of data, or with a frame that a reader skips.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(reader)?)
        }
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(reader)),
        _ => Box::new(reader),
    })
}

/// Adds up the entries' headers, so that an oversized archive is refused before its data is read.
#[derive(Default)]
struct Totals {
    entries: u64,
    bytes: u64,
}

impl Totals {
    /// Counts one more entry of this size, and refuses the archive if a total is then over its limit.
    fn admit(&mut self, size: u64) -> Result<()> {
        self.entries += 1;
        self.bytes = self.bytes.saturating_add(size);
        if self.entries > MAX_ENTRIES {
            refuse!("it has more than the limit of {MAX_ENTRIES} entries"; "pack only the headers and libraries");
        }
        if self.bytes > MAX_UNPACKED_BYTES {
            refuse!("it unpacks to more than the limit of 16 GiB"; "pack only the headers and libraries");
        }
        Ok(())
    }
}

/// Fails if `inner` ends before `left` bytes, which the format crates would let pass as a short file.
struct ExactLength<R> {
    inner: R,
    left: u64,
}

impl<R: Read> Read for ExactLength<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.left = self.left.saturating_sub(count as u64);
        if count == 0 && self.left > 0 && !buffer.is_empty() {
            return Err(std::io::Error::new(std::io::ErrorKind::UnexpectedEof, "the archive is cut short"));
        }
        Ok(count)
    }
}
