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
use super::relocations::{self, IS_RELA, RelocationTypes};
use super::strings::Strings;
use super::symbols;
use super::tables::{ENTRY_BYTES, NewTable};
use crate::elf::relocations::IS_MIPS;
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
/// How many records are added to the main table of relocations. Each of `RELOCATED_TAGS` may need a record, and so may
/// `DT_DEBUG`. The last record is a mark for the next edit.
const RECORD_COUNT: usize = RELOCATED_TAGS.len() + 2;
/// The size of the added records together.
pub const RESERVED_BYTES: usize = RECORD_COUNT * size_of::<Rela64<LittleEndian>>();
/// An entry's value follows its tag.
const VALUE_OFFSET: u64 = 8;

/// The old copy, and what its relocations need.
pub struct OldDynamic {
    pub place: Extent,
    /// The tables that grow by the import of the loader's list. Empty unless this edit adds that import.
    pub symbol_tables: Vec<NewTable>,
    /// The symbol index of the loader's list. Only a file with `DT_DEBUG` imports the list.
    library_list: Option<u32>,
    types: RelocationTypes,
}

/// The old copy that an earlier edit has left. The last relocation does nothing but mark the copy's address and size.
pub fn left_by_earlier_edit(editor: &mut Editor) -> Result<Option<Extent>> {
    let Some(bytes) = relocations::end_of_main_table(editor, RESERVED_BYTES)? else { return Ok(None) };
    let added = records::<Rela64<LittleEndian>>(&bytes);
    let mark = &added[RECORD_COUNT - 1];
    if mark.r_type(LE, IS_MIPS) != RelocationTypes::NOTHING {
        return Ok(None);
    }
    let size = mark.r_addend.get(LE).cast_unsigned();
    let Some(place) = editor.headers.loaded_from(mark.r_offset.get(LE), size) else { return Ok(None) };
    let all_point_into_copy = added.iter().all(|record| place.in_memory().contains(&record.r_offset.get(LE)));
    Ok(all_point_into_copy.then_some(place))
}

/// Whether relocations can be added for an old copy at this place. A new table of relocations would have no section
/// header, and so would not survive `strip`.
pub fn can_be_relocated(editor: &Editor, place: Extent) -> bool {
    editor.old.tag(elf::DT_RELA).is_some() && editor.headers.is_writable(place.offset)
}

impl OldDynamic {
    pub fn new(editor: &mut Editor, place: Extent, linkage: &Linkage, strings: &mut Strings) -> Result<Self> {
        let mut old =
            Self { place, symbol_tables: Vec::new(), library_list: None, types: RelocationTypes::of(editor)? };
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
        added.resize(
            RECORD_COUNT,
            Rel { r_offset: self.place.address, r_sym: 0, r_type: RelocationTypes::NOTHING, r_addend },
        );

        let mut bytes = Vec::new();
        for relocation in &added {
            editor.encoder.relocation(&mut bytes, IS_RELA, relocation);
        }
        bytes
    }
}
