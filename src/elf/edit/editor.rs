//! A file that is open for editing, together with what it said before the edit.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use object::LittleEndian;
use object::elf::{self, DynamicTag};
use object::write::elf::Encoder;

use super::headers::{Extent, Headers};
use super::tables::NewTable;
use crate::elf::LE;
use crate::elf::dynamic::Loadable;
use crate::elf::memory::Memory;
use crate::elf::source::{FileSource, Source};

/// What may be large is read and written in pieces of this size.
pub const PIECE_BYTES: u64 = 1 << 20;

pub struct Editor {
    /// The file as it was when it was opened.
    pub old: Loadable,
    /// The headers as they were when the file was opened.
    pub headers: Headers,
    /// Reads the file. Its size stays the size before the edit, until `see_new_size`.
    pub source: FileSource,
    pub encoder: Encoder<LittleEndian>,
    writer: fs_err::File,
}

/// A copy of one of the file's tables.
#[derive(Default)]
pub struct OldTable {
    pub offset: u64,
    pub bytes: Vec<u8>,
}

impl Editor {
    pub fn open(path: &Path) -> Result<Self> {
        let mut source = FileSource::open(path)?;
        let old = Loadable::read(&mut source)?;
        let headers = Headers::read(&mut source)?;
        let writer = fs_err::OpenOptions::new().write(true).open(path)?;
        let is_64_bit = true;
        // The encoder needs the machine only for MIPS, whose relocations have a layout of their own.
        Ok(Self { old, headers, source, encoder: Encoder::new(LE, is_64_bit, elf::EM_NONE), writer })
    }

    pub fn memory(&mut self) -> Memory<'_> {
        Memory { source: &mut self.source, segments: &self.old.segments }
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        Ok(self.writer.file().write_all_at(bytes, offset)?)
    }

    /// Fills a range of the file with zeros.
    pub fn clear(&self, range: Range<u64>) -> Result<()> {
        for start in range.clone().step_by(PIECE_BYTES as usize) {
            self.write(start, &vec![0; PIECE_BYTES.min(range.end - start) as usize])?;
        }
        Ok(())
    }

    pub fn set_size(&self, size: u64) -> Result<()> {
        Ok(self.writer.set_len(size)?)
    }

    /// Lets `source` read what has been added to the file.
    pub fn see_new_size(&mut self) -> Result<()> {
        self.source = FileSource::open(self.writer.path())?;
        Ok(())
    }

    /// The index of the section that holds the table which a new table replaces.
    pub fn old_section(&self, table: &NewTable) -> Option<usize> {
        self.headers.section_at(table.section_type, self.old.tag(table.address_tag)?)
    }

    /// Where the table lies which a new table replaces.
    pub fn old_extent(&self, table: &NewTable) -> Option<Extent> {
        self.headers.loaded_from(self.old.tag(table.address_tag)?, table.old_size)
    }

    /// Reads the table that a tag of the dynamic section points to. The table is empty if the file has no such tag.
    pub fn old_table(&mut self, tag: DynamicTag, size: u64) -> Result<OldTable> {
        match self.old.tag(tag) {
            Some(address) if size > 0 => {
                let offset = self.memory().offset(address)?;
                Ok(OldTable { offset, bytes: self.source.table(offset, size)? })
            }
            _ => Ok(OldTable::default()),
        }
    }
}
