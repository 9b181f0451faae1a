//! Keeps the old copy of a moved dynamic section true, because code that was linked against `_DYNAMIC` still reads it.
//!
//! The loader turns the addresses in the dynamic section into addresses in memory, and sets `DT_DEBUG` to its list of
//! libraries. Added relocations make the loader do the same for the old copy. The code itself cannot be pointed at
//! the new section, because the same address also marks the end of the section before it.

use anyhow::Result;
use object::LittleEndian;
use object::elf::{self, DynamicTag, Rela64};
use object::write::elf::Rel;

use super::editor::Editor;
use super::headers::Extent;
use super::linkage::Linkage;
use super::relocations::{self, IS_MIPS, IS_RELA, Types};
use super::strings::Strings;
use super::symbols;
use super::tables::{ENTRY_BYTES, NewTable};
use crate::elf::{LE, records};

/// The tags to which glibc's loader adds the file's base address.
const RELOCATED_TAGS: [DynamicTag; 9] = [
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_PLTGOT,
    elf::DT_STRTAB,
    elf::DT_SYMTAB,
    elf::DT_RELA,
    elf::DT_RELR,
    elf::DT_JMPREL,
    elf::DT_VERSYM,
];
/// The loader exports its list of libraries under this name.
const LIBRARY_LIST: &str = "_r_debug";
/// The main table of relocations ends with this many records: one for each of those tags, one for `DT_DEBUG`, and a mark.
const RECORD_COUNT: usize = RELOCATED_TAGS.len() + 2;
pub const RELOCATION_BYTES: usize = RECORD_COUNT * size_of::<Rela64<LittleEndian>>();
/// An entry's value follows its tag.
const VALUE_OFFSET: u64 = 8;

/// The old copy, and what its relocations need.
pub struct OldDynamic {
    pub place: Extent,
    /// The tables that grow by the import of the loader's list. Empty if the file has that import, or needs none.
    pub symbol_tables: Vec<NewTable>,
    /// The index of that import, in a program.
    library_list: Option<u32>,
    types: Types,
}

/// The old copy that an earlier edit has left. The last relocation does nothing but mark the copy's address and size.
pub fn left_by_earlier_edit(editor: &mut Editor) -> Result<Option<Extent>> {
    let Some(bytes) = relocations::end_of_main_table(editor, RELOCATION_BYTES)? else { return Ok(None) };
    let added = records::<Rela64<LittleEndian>>(&bytes);
    let mark = &added[RECORD_COUNT - 1];
    if mark.r_type(LE, IS_MIPS) != Types::NOTHING {
        return Ok(None);
    }
    let size = mark.r_addend.get(LE).cast_unsigned();
    let Some(place) = editor.headers.loaded_from(mark.r_offset.get(LE), size) else { return Ok(None) };
    let are_all_for_it = added.iter().all(|record| place.in_memory().contains(&record.r_offset.get(LE)));
    Ok(are_all_for_it.then_some(place))
}

/// Whether relocations can be added for an old copy at this place. A new table of relocations would have no section
/// header, and so would not survive `strip`.
pub fn can_be_relocated(editor: &Editor, place: Extent) -> bool {
    editor.old.tag(elf::DT_RELA).is_some() && editor.headers.is_writable(place.offset)
}

impl OldDynamic {
    pub fn new(editor: &mut Editor, place: Extent, linkage: &Linkage, strings: &mut Strings) -> Result<Self> {
        let mut old = Self { place, symbol_tables: Vec::new(), library_list: None, types: Types::of(editor)? };
        if editor.old.tag(elf::DT_DEBUG).is_some() {
            let import = symbols::import(editor, LIBRARY_LIST, linkage, strings)?;
            old.library_list = Some(import.index);
            old.symbol_tables = import.grown_tables;
        }
        Ok(old)
    }

    /// The records that end the main table of relocations, once the old copy holds these entries.
    pub fn relocations(&self, editor: &Editor, entries: &[(DynamicTag, u64)]) -> Vec<u8> {
        let mut added = Vec::new();
        for (position, &(tag, value)) in entries.iter().enumerate() {
            let r_offset = self.place.address + position as u64 * ENTRY_BYTES + VALUE_OFFSET;
            if RELOCATED_TAGS.contains(&tag) {
                added.push(Rel { r_offset, r_sym: 0, r_type: self.types.relative, r_addend: value.cast_signed() });
            } else if let (elf::DT_DEBUG, Some(r_sym)) = (tag, self.library_list) {
                added.push(Rel { r_offset, r_sym, r_type: self.types.address_of_symbol, r_addend: 0 });
            }
        }
        // Only a damaged file has a tag twice.
        added.truncate(RECORD_COUNT - 1);
        let r_addend = self.place.size.cast_signed();
        added.resize(RECORD_COUNT, Rel { r_offset: self.place.address, r_sym: 0, r_type: Types::NOTHING, r_addend });

        let mut bytes = Vec::new();
        for relocation in &added {
            editor.encoder.relocation(&mut bytes, IS_RELA, relocation);
        }
        bytes
    }
}
