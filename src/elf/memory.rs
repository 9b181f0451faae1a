//! Reads a program or library by the addresses that it has when it is loaded. The dynamic section gives the place
//! of every table as such an address, and the segments say which part of the file lies at each address.

use anyhow::{Context, Result};
use object::elf::{self, ProgramHeader64};
use object::{LittleEndian, U32};

use super::source::Source;
use super::{LE, records};

pub type Segment = ProgramHeader64<LittleEndian>;

pub struct Memory<'a> {
    pub source: &'a mut dyn Source,
    pub segments: &'a [Segment],
}

impl Memory<'_> {
    /// The offset in the file of the byte that is loaded at an address.
    pub fn offset(&self, address: u64) -> Result<u64> {
        let offset = self.segments.iter().find_map(|segment| offset_through(segment, address));
        offset.context("its dynamic section points outside the file")
    }

    /// Reads 32-bit words.
    pub fn words(&mut self, address: u64, count: u64) -> Result<Vec<u32>> {
        let offset = self.offset(address)?;
        let bytes = self.source.table(offset, count * 4)?;
        Ok(records::<U32<LittleEndian>>(&bytes).iter().map(|word| word.get(LE)).collect())
    }
}

/// The offset in the file for an address, if this segment loads that address from the file.
fn offset_through(segment: &Segment, address: u64) -> Option<u64> {
    let within = address.checked_sub(segment.p_vaddr.get(LE))?;
    if segment.p_type.get(LE) != elf::PT_LOAD || within >= segment.p_filesz.get(LE) {
        return None;
    }
    segment.p_offset.get(LE).checked_add(within)
}
