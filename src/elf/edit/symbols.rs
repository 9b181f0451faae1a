//! Reads the whole table of dynamic symbols, and adds an import to its end.
//!
//! The hash tables stay as they are. They serve only to find definitions, and a relocation names its symbol by index.

use anyhow::Result;
use object::elf;

use super::editor::Editor;
use super::in_place::{SYMBOL_BYTES, SymbolRecord};
use super::linkage::{Linkage, UNVERSIONED};
use super::strings::Strings;
use super::tables::NewTable;
use crate::elf::{LE, name_at, records, relocations};

pub struct IndexedSymbol {
    pub index: u32,
    /// The new tables of symbols and of their version numbers. Empty if the file had the symbol already.
    pub grown_tables: Vec<NewTable>,
}

/// The table of symbols, which may go on behind the last symbol that the hash tables lead to.
pub fn whole_table(editor: &mut Editor) -> Result<Vec<u8>> {
    let address = editor.old.tag(elf::DT_SYMTAB);
    let section = address.and_then(|address| editor.headers.section_at(elf::SHT_DYNSYM, address));
    let listed_count = match section {
        Some(index) => editor.headers.sections[index].sh_size / SYMBOL_BYTES,
        None => relocations::symbol_count(&editor.old.tags.clone(), &mut editor.memory())?,
    };
    let count = listed_count.max(editor.old.symbol_count() as u64);
    Ok(editor.old_table(elf::DT_SYMTAB, count * SYMBOL_BYTES)?.bytes)
}

/// The file's symbol of this name. If the file has no such symbol, a weak import with no version is added.
pub fn import(editor: &mut Editor, name: &str, linkage: &Linkage, strings: &mut Strings) -> Result<IndexedSymbol> {
    let symbols = whole_table(editor)?;
    let old_records = records::<SymbolRecord>(&symbols);
    let has_name = |symbol: &SymbolRecord| {
        let found = name_at(editor.old.strings(), symbol.st_name.get(LE).into());
        found.is_ok_and(|found| found == name.as_bytes())
    };
    if let Some(index) = old_records.iter().position(has_name) {
        return Ok(IndexedSymbol { index: index as u32, grown_tables: Vec::new() });
    }

    let old_count = old_records.len() as u64;
    let mut record = SymbolRecord::default();
    record.st_name.set(LE, strings.add(name));
    record.set_st_info(elf::STB_WEAK, elf::STT_OBJECT);
    let mut grown_tables = vec![grown(elf::DT_SYMTAB, elf::SHT_DYNSYM, &symbols, object::bytes_of(&record))];
    if editor.old.tag(elf::DT_VERSYM).is_some() && !linkage.versions.is_empty() {
        let numbers = editor.old_table(elf::DT_VERSYM, old_count * size_of::<u16>() as u64)?.bytes;
        grown_tables.push(grown(elf::DT_VERSYM, elf::SHT_GNU_VERSYM, &numbers, &UNVERSIONED.to_le_bytes()));
    }
    Ok(IndexedSymbol { index: old_count as u32, grown_tables })
}

fn grown(address_tag: elf::DynamicTag, section_type: elf::SectionType, old: &[u8], added: &[u8]) -> NewTable {
    let bytes = [old, added].concat();
    NewTable { address_tag, extent_tag: None, section_type, bytes, record_count: None, old_size: old.len() as u64 }
}
