//! Turns packed relocations (`DT_RELR`), which a loader before glibc 2.36 ignores, into ordinary relocations.
//!
//! A packed relocation gives only an address. The loader adds the file's base address to the word that lies there.
//! An ordinary relative relocation does the same, but carries that word itself, as its addend.

use anyhow::{Context, Result};
use object::elf::{self, DynamicTag};
use object::read::elf::RelrIterator;
use object::write::elf::Rel;

use super::editor::Editor;
use super::tables::{Entries, NewTable};
use crate::base::names::Arch;
use crate::elf::source::Source;
use crate::elf::{Header, IDENTITY_BYTES, LE, architecture, records};

/// The records have the form with an addend.
const IS_RELA: bool = true;

/// The new main table of relocations, and then a copy of the PLT's table, if the file has one. The main table has the
/// unpacked relocations, followed by the file's ordinary relocations. The packed table is taken out of `entries`.
pub fn unpack_relocations(editor: &mut Editor, entries: &mut Entries) -> Result<Vec<NewTable>> {
    let value_of = |tag| editor.old.tag(tag).unwrap_or(0);
    let packed_size = value_of(elf::DT_RELRSZ);
    let plt_size = value_of(elf::DT_PLTRELSZ);
    // `DT_RELACOUNT` counts the relative relocations at the table's start, so the unpacked relocations must go first.
    let mut relative_count = value_of(elf::DT_RELACOUNT);
    let mut ordinary_size = value_of(elf::DT_RELASZ);
    // Some linkers count the PLT's relocations, which follow the main table, into the main table's size.
    if let Some(size_before_plt) = value_of(elf::DT_JMPREL).checked_sub(value_of(elf::DT_RELA)) {
        ordinary_size = ordinary_size.min(size_before_plt);
    }
    let start = editor.source.table(0, IDENTITY_BYTES)?;
    let r_type = match architecture(&start).context("it is for another processor")? {
        Arch::X86_64 => elf::R_X86_64_RELATIVE,
        Arch::Aarch64 => elf::R_AARCH64_RELATIVE,
    };

    let packed = editor.old_table(elf::DT_RELR, packed_size)?;
    let mut bytes = Vec::new();
    for address in RelrIterator::<Header>::new(LE, records(&packed.bytes)) {
        // The 64-bit addend is read as two 32-bit words, the low word first.
        let halves = editor.memory().words(address, 2)?;
        let r_addend = i64::from(halves[0]) | (i64::from(halves[1]) << 32);
        editor.encoder.relocation(&mut bytes, IS_RELA, &Rel { r_offset: address, r_sym: 0, r_type, r_addend });
        relative_count = relative_count.saturating_add(1);
    }
    bytes.extend(editor.old_table(elf::DT_RELA, ordinary_size)?.bytes);

    let replaced_tags = [elf::DT_RELR, elf::DT_RELRSZ, elf::DT_RELRENT, elf::DT_RELACOUNT, elf::DT_RELAENT];
    entries.retain(|(tag, _)| !replaced_tags.contains(tag));
    entries.push((elf::DT_RELACOUNT, relative_count));
    entries.push((elf::DT_RELAENT, editor.encoder.rel_size(IS_RELA)));
    let mut tables = vec![relocation_table(elf::DT_RELA, elf::DT_RELASZ, bytes, ordinary_size)];
    let plt_bytes = editor.old_table(elf::DT_JMPREL, plt_size)?.bytes;
    if !plt_bytes.is_empty() {
        tables.push(relocation_table(elf::DT_JMPREL, elf::DT_PLTRELSZ, plt_bytes, plt_size));
    }
    Ok(tables)
}

fn relocation_table(address_tag: DynamicTag, extent_tag: DynamicTag, bytes: Vec<u8>, old_size: u64) -> NewTable {
    NewTable { address_tag, extent_tag, section_type: elf::SHT_RELA, bytes, record_count: None, old_size }
}
