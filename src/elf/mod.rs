//! Reading and writing 64-bit little-endian ELF, which both supported architectures use.
//!
//! Everything is read through a `source`. `dynamic` reads a program or library, with the help of `memory`,
//! `relocations` and `versions`, and `edit` changes what such a file asks of the loader. `relocatable` and
//! `static_library` handle the linker's inputs. `generate`, `trim` and `debug_info` make a payload's files.

pub mod debug_info;
pub mod dynamic;
pub mod edit;
pub mod generate;
pub mod memory;
pub mod relocatable;
pub mod relocations;
pub mod source;
pub mod static_library;
pub mod trim;
mod versions;

use anyhow::{Context, Result, ensure};
use object::elf::{self, FileHeader64};
use object::{LittleEndian, Pod};

use crate::base::names::Arch;

/// The first bytes of an ELF file, which tell its type and its processor.
pub const IDENTITY_BYTES: u64 = 20;
pub const LE: LittleEndian = LittleEndian;
pub type Header = FileHeader64<LittleEndian>;

pub fn machine(arch: Arch) -> elf::Machine {
    match arch {
        Arch::X86_64 => elf::EM_X86_64,
        Arch::Aarch64 => elf::EM_AARCH64,
    }
}

/// The architecture of the ELF file with these first bytes, if it is one that a target can have.
pub fn architecture(start: &[u8]) -> Option<Arch> {
    let number = start.get(18..20).filter(|_| is_64_bit_little_endian(start))?;
    [Arch::X86_64, Arch::Aarch64].into_iter().find(|arch| machine(*arch).0.to_le_bytes() == number)
}

pub fn is_64_bit_little_endian(start: &[u8]) -> bool {
    start.starts_with(b"\x7fELF\x02\x01")
}

/// The record that starts at `offset`.
fn record<T: Pod>(bytes: &[u8], offset: u64) -> Result<&T> {
    let rest = usize::try_from(offset).ok().and_then(|offset| bytes.get(offset..));
    rest.and_then(|rest| object::from_bytes(rest).ok()).map(|(record, _)| record).context("a table is cut short")
}

/// As many whole records as `bytes` holds.
fn records<T: Pod>(bytes: &[u8]) -> &[T] {
    object::slice_from_bytes(bytes, bytes.len() / size_of::<T>()).map_or(&[], |(records, _)| records)
}

/// The name at `offset` of a string table. The cap keeps a crafted table from costing quadratic time.
fn name_at(table: &[u8], offset: u64) -> Result<&[u8]> {
    const MAX_NAME_BYTES: usize = 64 << 10;
    let rest = usize::try_from(offset).ok().and_then(|offset| table.get(offset..));
    let rest = rest.context("a name lies outside its string table")?;
    let rest = &rest[..rest.len().min(MAX_NAME_BYTES)];
    Ok(std::ffi::CStr::from_bytes_until_nul(rest).map_or(rest, std::ffi::CStr::to_bytes))
}

/// Like `text_at`, for the name of a library or a symbol version, which is kept and printed many times.
fn short_text_at(table: &[u8], offset: impl Into<u64>) -> Result<String> {
    let text = text_at(table, offset)?;
    ensure!(text.len() <= 4096, "a library or version name is longer than 4096 bytes");
    Ok(text)
}

fn text_at(table: &[u8], offset: impl Into<u64>) -> Result<String> {
    Ok(String::from_utf8_lossy(name_at(table, offset.into())?).into_owned())
}
