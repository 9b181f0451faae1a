//! The edits that change no size, and so overwrite the old bytes: the symbols, their version numbers, and the note
//! that names the oldest kernel.

use std::collections::BTreeMap;

use anyhow::Result;
use object::elf::{self, Sym64};
use object::{LittleEndian, U16};

use super::editor::{Editor, PIECE_BYTES};
use super::headers::{Extent, Headers, is_loaded};
use super::linkage::{Linkage, Symbol, UNVERSIONED};
use super::strings::Strings;
use crate::base::version::Version;
use crate::elf::LE;
use crate::elf::dynamic::DynamicSymbol;
use crate::elf::source::Source;

pub type SymbolRecord = Sym64<LittleEndian>;

pub const SYMBOL_BYTES: u64 = size_of::<SymbolRecord>() as u64;
/// How the kernel's note begins: the sizes of its name and of its data, its type, the name "GNU", and 0 for Linux.
const KERNEL_NOTE_START: &[u8] = b"\x04\0\0\0\x10\0\0\0\x01\0\0\0GNU\0\0\0\0\0";
/// The three numbers of the kernel's version follow that start.
const KERNEL_NUMBERS_BYTES: usize = 12;

pub fn rewrite_symbols(editor: &mut Editor, linkage: &Linkage, strings: &mut Strings) -> Result<()> {
    let count = editor.old.symbol_count() as u64;
    let mut symbol_table = editor.old_table(elf::DT_SYMTAB, count * SYMBOL_BYTES)?;
    let mut version_table = editor.old_table(elf::DT_VERSYM, count * size_of::<u16>() as u64)?;
    let records = records_mut::<SymbolRecord>(&mut symbol_table.bytes);
    let version_numbers = records_mut::<U16<LittleEndian>>(&mut version_table.bytes);
    for old in editor.old.symbols() {
        let old = old?;
        let new_version = rewrite_symbol(&old, &mut records[old.index], linkage, strings);
        // A file with no versions has no table of version numbers.
        if let (Some(new_version), Some(number)) = (new_version, version_numbers.get_mut(old.index)) {
            number.set(LE, new_version);
        }
    }
    editor.write(symbol_table.offset, &symbol_table.bytes)?;
    editor.write(version_table.offset, &version_table.bytes)
}

/// Changes one symbol's record. Returns the symbol's new version index, or `None` if the index stays.
fn rewrite_symbol(
    old: &DynamicSymbol,
    record: &mut SymbolRecord,
    linkage: &Linkage,
    strings: &mut Strings,
) -> Option<u16> {
    let symbol = Symbol::new(&String::from_utf8_lossy(old.name), old.version_index());
    if let Some(import) = linkage.rebound.get(&symbol) {
        if import.name != symbol.name {
            record.st_name.set(LE, strings.add(&import.name));
        }
        if !old.is_import() {
            // A definition becomes an import by losing its section, its address and its size.
            *record = Sym64 { st_name: record.st_name, st_info: record.st_info, ..Sym64::default() };
        }
        return Some(import.version.unwrap_or(UNVERSIONED));
    }
    // A private library's exports must not mix with the exports of another copy of that library. The loader would
    // merge unique symbols by their names alone, and would match an export with no version to any import.
    if let Some(private) = &linkage.private_exports
        && !old.is_import()
    {
        if record.st_bind() == elf::STB_GNU_UNIQUE && !private.stay_unique.contains(&symbol.name) {
            record.set_st_info(elf::STB_WEAK, record.st_type());
        }
        return symbol.version.is_none().then_some(private.version);
    }
    let has_lost_its_version = symbol.version.is_some_and(|index| !linkage.versions.contains_key(&index));
    has_lost_its_version.then_some(UNVERSIONED)
}

/// Moves the symbols that name something in a moved section, such as `_DYNAMIC`. The new headers have been written.
pub fn follow_moved_sections(editor: &mut Editor, new: &Headers) -> Result<()> {
    let mut moves = BTreeMap::new();
    for (index, (old, new)) in editor.headers.sections.iter().zip(&new.sections).enumerate() {
        if is_loaded(old) && old.sh_addr != new.sh_addr {
            moves.insert(index, (Extent::of_section(old).in_memory(), new.sh_addr));
        }
    }
    let dynamic_index = new.sections.iter().position(|section| section.sh_type == elf::SHT_DYNAMIC);
    let new_value = |symbol: &SymbolRecord| {
        let value = symbol.st_value.get(LE);
        let (old_addresses, new_start) = match symbol.st_shndx.get(LE) {
            // Old linkers give `_DYNAMIC` no section.
            elf::SHN_ABS => moves.get(&dynamic_index?).filter(|(old_addresses, _)| old_addresses.start == value)?,
            index => moves.get(&usize::from(index.0))?,
        };
        // A linker also gives a nearby section to symbols that mark something else, such as the file's start.
        old_addresses.contains(&value).then(|| new_start + (value - old_addresses.start))
    };

    editor.see_new_size()?;
    let piece_bytes = PIECE_BYTES - PIECE_BYTES % SYMBOL_BYTES;
    for table in new.sections.iter().filter(|section| [elf::SHT_SYMTAB, elf::SHT_DYNSYM].contains(&section.sh_type)) {
        let range = Extent::of_section(table).in_file();
        for start in range.clone().step_by(piece_bytes as usize) {
            let mut piece = editor.source.table(start, piece_bytes.min(range.end - start))?;
            let mut has_changed = false;
            for symbol in records_mut::<SymbolRecord>(&mut piece) {
                if let Some(value) = new_value(symbol) {
                    symbol.st_value.set(LE, value);
                    has_changed = true;
                }
            }
            if has_changed {
                editor.write(start, &piece)?;
            }
        }
    }
    Ok(())
}

pub fn rewrite_kernel_note(editor: &mut Editor, kernel: Version) -> Result<()> {
    let numbers = [kernel.major(), kernel.minor(), 0].map(u32::to_le_bytes);
    let note_segments: Vec<_> = editor.old.segments_of(elf::PT_NOTE).copied().collect();
    for segment in note_segments {
        let segment_offset = segment.p_offset.get(LE);
        let notes = editor.source.table(segment_offset, segment.p_filesz.get(LE))?;
        let mut windows = notes.windows(KERNEL_NOTE_START.len() + KERNEL_NUMBERS_BYTES);
        if let Some(note_start) = windows.position(|window| window.starts_with(KERNEL_NOTE_START)) {
            let numbers_offset = segment_offset + (note_start + KERNEL_NOTE_START.len()) as u64;
            editor.write(numbers_offset, numbers.as_flattened())?;
        }
    }
    Ok(())
}

/// As many whole records as `bytes` holds.
fn records_mut<T: object::Pod>(bytes: &mut [u8]) -> &mut [T] {
    let count = bytes.len() / size_of::<T>();
    object::slice_from_bytes_mut(bytes, count).map_or(&mut [], |(records, _)| records)
}
