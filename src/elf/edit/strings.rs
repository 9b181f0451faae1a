//! The new string table. It starts with the old strings, which keep their offsets because every symbol refers to them.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use object::elf::{self, DynamicTag};

use super::editor::Editor;
use super::in_place::SymbolRecord;
use super::linkage::Linkage;
use super::symbols;
use super::tables::NewTable;
use crate::elf::dynamic::MAX_VERSION_TABLE_BYTES;
use crate::elf::source::Source;
use crate::elf::{LE, records, versions};

/// The tags that name a string, and that an edit does not write anew.
const KEPT_STRING_TAGS: [DynamicTag; 5] =
    [elf::DT_AUXILIARY, elf::DT_FILTER, elf::DT_AUDIT, elf::DT_DEPAUDIT, elf::DT_CONFIG];

#[derive(Clone)]
pub struct Strings {
    /// How many bytes of the old table are kept. They may be many megabytes, so only `finish` copies them.
    kept_bytes: usize,
    new_bytes: Vec<u8>,
    added: HashMap<String, u32>,
}

impl Strings {
    /// The old table, up to the last string that the edited file refers to. What follows that string is written anew,
    /// so the names and search paths of earlier edits do not pile up.
    pub fn still_used(editor: &mut Editor, linkage: &Linkage) -> Result<Self> {
        let last_offset = last_used_offset(editor, linkage)?;
        let old_table = editor.old.strings();
        let last_start = last_offset.min(old_table.len() as u64) as usize;
        let last_length = old_table[last_start..].iter().take_while(|byte| **byte != 0).count();
        // The zero is added, not copied, in case a damaged file has left its last string open.
        Ok(Self { kept_bytes: last_start + last_length, new_bytes: vec![0], added: HashMap::new() })
    }

    /// Returns the string's offset.
    pub fn add(&mut self, text: &str) -> u32 {
        if let Some(offset) = self.added.get(text) {
            return *offset;
        }
        let offset = (self.kept_bytes + self.new_bytes.len()) as u32;
        self.new_bytes.extend_from_slice(text.as_bytes());
        self.new_bytes.push(0);
        self.added.insert(text.into(), offset);
        offset
    }

    pub fn finish(self, editor: &Editor) -> Result<NewTable> {
        // Reading has replaced any byte that is not UTF-8, so to write such a name back would change it.
        let has_lost_bytes = self.added.keys().any(|text| text.contains(char::REPLACEMENT_CHARACTER));
        ensure!(!has_lost_bytes, "a name or search path in it is not UTF-8");
        let old_table = editor.old.strings();
        Ok(NewTable {
            address_tag: elf::DT_STRTAB,
            extent_tag: Some(elf::DT_STRSZ),
            section_type: elf::SHT_STRTAB,
            bytes: [&old_table[..self.kept_bytes], &self.new_bytes].concat(),
            record_count: None,
            old_size: old_table.len() as u64,
        })
    }
}

fn last_used_offset(editor: &mut Editor, linkage: &Linkage) -> Result<u64> {
    let symbols = symbols::whole_table(editor)?;
    let mut offsets: Vec<_> = records::<SymbolRecord>(&symbols).iter().map(|symbol| symbol.st_name.get(LE)).collect();

    let keeps_definitions = linkage.private_exports.is_none();
    if keeps_definitions && let Some(address) = editor.old.tag(elf::DT_VERDEF) {
        let offset = editor.memory().offset(address)?;
        offsets.extend(versions::defined_name_offsets(&editor.source.peek(offset, MAX_VERSION_TABLE_BYTES)?)?);
    }
    let kept_entries = editor.old.entries.iter().filter(|(tag, _)| KEPT_STRING_TAGS.contains(tag));
    Ok(kept_entries.map(|(_, offset)| *offset).chain(offsets.into_iter().map(u64::from)).max().unwrap_or(0))
}
