//! Bytes that can be read piece by piece, so a file of gigabytes needs only its tables in memory.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Result, ensure};

const MAX_TABLE_BYTES: u64 = 512 << 20;

pub trait Source {
    fn size(&self) -> u64;

    /// Fills the whole buffer with the bytes at an offset.
    fn fill(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Exactly `length` bytes. The file states that length, so it is checked before any memory is taken.
    fn table(&mut self, offset: u64, length: u64) -> Result<Vec<u8>> {
        const STEP: usize = 1 << 20;
        ensure!(
            offset.checked_add(length).is_some_and(|end| end <= self.size()),
            "it is cut short: a table lies past its end"
        );
        ensure!(length <= MAX_TABLE_BYTES, "one of its tables is larger than the limit of 512 MiB");
        // A zip member's size is only a claim, so memory is taken as the bytes really arrive.
        let mut table = Vec::new();
        while (table.len() as u64) < length {
            let start = table.len();
            table.resize((start + STEP).min(length as usize), 0);
            self.fill(offset + start as u64, &mut table[start..])?;
        }
        Ok(table)
    }

    /// Up to `length` bytes, or fewer where the file ends.
    fn peek(&mut self, offset: u64, length: u64) -> Result<Vec<u8>> {
        self.table(offset, length.min(self.size().saturating_sub(offset)))
    }
}

impl Source for &[u8] {
    fn size(&self) -> u64 {
        self.len() as u64
    }

    fn fill(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let mut rest = self.get(offset as usize..).unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }
}

pub struct FileSource {
    file: std::fs::File,
    size: u64,
}

impl FileSource {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = fs_err::File::open(path)?.into_file();
        Ok(Self { size: file.metadata()?.len(), file })
    }
}

impl Source for FileSource {
    fn size(&self) -> u64 {
        self.size
    }

    fn fill(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }
}

/// A part of another source, such as one member of a static library.
pub struct Part<'a> {
    pub whole: &'a mut dyn Source,
    pub start: u64,
    pub size: u64,
}

impl Source for Part<'_> {
    fn size(&self) -> u64 {
        self.size
    }

    fn fill(&mut self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.whole.fill(self.start + offset, buffer)
    }
}

/// A source from its start to its end, as a stream.
pub struct Stream<'a> {
    source: &'a mut dyn Source,
    position: u64,
}

impl<'a> Stream<'a> {
    pub fn of(source: &'a mut dyn Source) -> Self {
        Self { source, position: 0 }
    }
}

impl io::Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = (self.source.size() - self.position).min(buffer.len() as u64);
        self.source.fill(self.position, &mut buffer[..count as usize])?;
        self.position += count;
        Ok(count as usize)
    }
}
