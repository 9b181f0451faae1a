//! Turns each archive format into one stream of entries, with paths that cannot escape.

mod rpm;
mod tarball;
#[cfg(test)]
mod tests;

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail};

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

pub type Visitor<'a> = dyn FnMut(InnerPath, Content) -> Result<()> + 'a;

/// Reads the archive stored at `path`. Its `name` tells the format.
pub fn read(path: &Path, name: &str, visit: &mut Visitor) -> Result<()> {
    let file = BufReader::with_capacity(128 << 10, fs_err::File::open(path)?);
    let name = name.to_lowercase();
    if name.ends_with(".rpm") {
        rpm::read(file, visit)
    } else if name.ends_with(".conda") {
        read_conda(file, visit)
    } else {
        tarball::read(decompress(file)?, visit)
    }
}

/// A `.conda` file is a zip of two tarballs: the package's files, and its metadata with the licences.
fn read_conda(file: BufReader<fs_err::File>, visit: &mut Visitor) -> Result<()> {
    let mut zip = zip::ZipArchive::new(file)?;
    let mut tarballs = 0;
    for index in 0..zip.len() {
        let member = zip.by_index(index)?;
        if member.name_raw().ends_with(b".tar.zst") {
            tarballs += 1;
            tarball::read(decompress(BufReader::with_capacity(128 << 10, member))?, visit)?;
        }
    }
    if tarballs == 0 {
        bail!("it holds no .tar.zst, so it is not a conda package");
    }
    Ok(())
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
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(reader)?)
        }
        [b'B', b'Z', b'h', ..] => Box::new(bzip2::bufread::MultiBzDecoder::new(reader)),
        _ => Box::new(reader),
    })
}

/// Counts entries by their headers, so an oversized archive is refused before its data is read.
#[derive(Default)]
struct Limits {
    entries: u64,
    bytes: u64,
}

impl Limits {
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
struct Whole<R> {
    inner: R,
    left: u64,
}

impl<R: Read> Read for Whole<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.left = self.left.saturating_sub(count as u64);
        if count == 0 && self.left > 0 && !buffer.is_empty() {
            return Err(std::io::Error::new(std::io::ErrorKind::UnexpectedEof, "the archive is cut short"));
        }
        Ok(count)
    }
}
