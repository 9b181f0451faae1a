//! A file that is open for editing, together with what it said before the edit.

use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use object::LittleEndian;
use object::elf::{self, DynamicTag};
use object::write::elf::Encoder;

use crate::elf::LE;
use crate::elf::dynamic::Loadable;
use crate::elf::memory::Memory;
use crate::elf::source::{FileSource, Source};

pub struct Editor {
    /// The file as it was when it was opened.
    pub old: Loadable,
    /// Reads the file. Its size stays the size before the edit.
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
        let writer = fs_err::OpenOptions::new().write(true).open(path)?;
        let is_64_bit = true;
        // The encoder needs the machine only for MIPS, whose relocations have a layout of their own.
        Ok(Self { old, source, encoder: Encoder::new(LE, is_64_bit, elf::EM_NONE), writer })
    }

    pub fn memory(&mut self) -> Memory<'_> {
        Memory { source: &mut self.source, segments: &self.old.segments }
    }

    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        Ok(self.writer.file().write_all_at(bytes, offset)?)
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
