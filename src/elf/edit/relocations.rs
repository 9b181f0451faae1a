//! Builds new tables of relocations, for a loader that would get the old tables wrong.
//!
//! A loader before glibc 2.36 ignores packed relocations (`DT_RELR`). Such a relocation gives only an address, and the
//! loader adds the file's base address to the word that lies there. An ordinary relative relocation does the same, but
//! carries that word itself, as its addend.
//!
//! An indirect relocation runs a resolver, which may call through the PLT. Newer loaders put those relocations off
//! until the PLT is ready, but el6's loader keeps to the order of the tables.

use anyhow::{Context, Result};
use object::LittleEndian;
use object::elf::{self, DynamicTag, Rela64, RelocationType};
use object::read::elf::RelrIterator;
use object::write::elf::Rel;

use super::editor::Editor;
use super::linkage::Linkage;
use super::old_dynamic;
use super::tables::{Entries, NewTable};
use crate::base::names::Arch;
use crate::elf::relocations::IS_MIPS;
use crate::elf::source::Source;
use crate::elf::{Header, IDENTITY_BYTES, LE, architecture, records};

/// The records have the form with an addend.
pub const IS_RELA: bool = true;

/// The types of relocation that an edit writes, as the file's processor numbers them.
pub struct RelocationTypes {
    pub relative: RelocationType,
    pub address_of_symbol: RelocationType,
}

impl RelocationTypes {
    /// Both processors give this type the same number.
    pub const NOTHING: RelocationType = elf::R_X86_64_NONE;

    pub fn of(editor: &mut Editor) -> Result<Self> {
        let start = editor.source.table(0, IDENTITY_BYTES)?;
        Ok(match architecture(&start).context("it is for another processor")? {
            Arch::X86_64 => Self { relative: elf::R_X86_64_RELATIVE, address_of_symbol: elf::R_X86_64_64 },
            Arch::Aarch64 => Self { relative: elf::R_AARCH64_RELATIVE, address_of_symbol: elf::R_AARCH64_ABS64 },
        })
    }
}

/// The new main table of relocations, and then the PLT's table if the file has one. Empty if neither changes.
/// The main table ends with `reserved_bytes` of zeros, for the relocations of an old dynamic section.
pub fn rebuild(
    editor: &mut Editor,
    linkage: &Linkage,
    entries: &mut Entries,
    reserved_bytes: usize,
) -> Result<Vec<NewTable>> {
    let plt_size = editor.old.tag(elf::DT_PLTRELSZ).unwrap_or(0);
    let main_size = main_table_size(editor);
    let unpacks = linkage.unpack_relocations && editor.old.tag(elf::DT_RELR).is_some();
    let grows = unpacks || reserved_bytes > 0;
    let may_reorder = linkage.run_resolvers_last && plt_size > 0;
    if !grows && !may_reorder {
        return Ok(Vec::new());
    }

    let mut main = editor.old_table(elf::DT_RELA, main_size)?.bytes;
    if old_dynamic::left_by_earlier_edit(editor)?.is_some() {
        main.truncate(main.len() - old_dynamic::RESERVED_BYTES);
    }
    let mut plt = editor.old_table(elf::DT_JMPREL, plt_size)?.bytes;
    let is_reordered = may_reorder && move_indirect(&mut main, &mut plt);
    if !grows && !is_reordered {
        return Ok(Vec::new());
    }
    if unpacks {
        // `DT_RELACOUNT` counts the relative relocations at the table's start, so the unpacked relocations go first.
        main = [unpack(editor, entries)?, main].concat();
    }
    main.resize(main.len() + reserved_bytes, 0);
    let mut tables = vec![table(elf::DT_RELA, elf::DT_RELASZ, main, main_size)];
    if !plt.is_empty() {
        tables.push(table(elf::DT_JMPREL, elf::DT_PLTRELSZ, plt, plt_size));
    }
    Ok(tables)
}

/// The last bytes of the main table, unless the table is shorter.
pub fn end_of_main_table(editor: &mut Editor, size: usize) -> Result<Option<Vec<u8>>> {
    let Some(address) = editor.old.tag(elf::DT_RELA) else { return Ok(None) };
    let Some(skipped) = main_table_size(editor).checked_sub(size as u64) else { return Ok(None) };
    let offset = editor.memory().offset(address.saturating_add(skipped))?;
    Ok(Some(editor.source.table(offset, size as u64)?))
}

fn main_table_size(editor: &Editor) -> u64 {
    let value_of = |tag| editor.old.tag(tag).unwrap_or(0);
    let stated_size = value_of(elf::DT_RELASZ);
    // Some linkers count the PLT's relocations, which follow the main table, into the main table's size.
    match value_of(elf::DT_JMPREL).checked_sub(value_of(elf::DT_RELA)) {
        Some(size_before_plt) => stated_size.min(size_before_plt),
        None => stated_size,
    }
}

/// Moves the main table's indirect relocations to the end of the PLT's table, whose own records must keep their
/// indexes. Returns whether there were any.
fn move_indirect(main: &mut Vec<u8>, plt: &mut Vec<u8>) -> bool {
    let mut others = Vec::new();
    let old_plt_size = plt.len();
    for relocation in records::<Rela64<LittleEndian>>(main) {
        let is_indirect = matches!(relocation.r_type(LE, IS_MIPS), elf::R_X86_64_IRELATIVE | elf::R_AARCH64_IRELATIVE);
        let table = if is_indirect { &mut *plt } else { &mut others };
        table.extend_from_slice(object::bytes_of(relocation));
    }
    *main = others;
    plt.len() > old_plt_size
}

/// The packed relocations as ordinary relocations. The packed table is taken out of `entries`.
fn unpack(editor: &mut Editor, entries: &mut Entries) -> Result<Vec<u8>> {
    let r_type = RelocationTypes::of(editor)?.relative;
    let mut relative_count = editor.old.tag(elf::DT_RELACOUNT).unwrap_or(0);
    let packed = editor.old_table(elf::DT_RELR, editor.old.tag(elf::DT_RELRSZ).unwrap_or(0))?;
    let mut bytes = Vec::new();
    for address in RelrIterator::<Header>::new(LE, records(&packed.bytes)) {
        // The 64-bit addend is read as two 32-bit words, the low word first.
        let halves = editor.memory().words(address, 2)?;
        let r_addend = i64::from(halves[0]) | (i64::from(halves[1]) << 32);
        editor.encoder.relocation(&mut bytes, IS_RELA, &Rel { r_offset: address, r_sym: 0, r_type, r_addend });
        relative_count = relative_count.saturating_add(1);
    }

    let replaced_tags = [elf::DT_RELR, elf::DT_RELRSZ, elf::DT_RELRENT, elf::DT_RELACOUNT, elf::DT_RELAENT];
    entries.retain(|(tag, _)| !replaced_tags.contains(tag));
    entries.push((elf::DT_RELACOUNT, relative_count));
    entries.push((elf::DT_RELAENT, editor.encoder.rel_size(IS_RELA)));
    Ok(bytes)
}

fn table(address_tag: DynamicTag, extent_tag: DynamicTag, bytes: Vec<u8>, old_size: u64) -> NewTable {
    let extent_tag = Some(extent_tag);
    NewTable { address_tag, extent_tag, section_type: elf::SHT_RELA, bytes, record_count: None, old_size }
}
