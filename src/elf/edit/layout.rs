//! Decides where the new tables go. A `Layout` is only a plan, and writes nothing.
//!
//! The strings, the dynamic section and the program headers grow where they are if they can, because other programs
//! expect them there. All else goes into the added segment.

use anyhow::{Context, Result};
use object::elf::{self, DynamicTag};

use super::editor::Editor;
use super::ending::MAX_PADDING_BYTES;
use super::headers::{Extent, Headers, PROGRAM_HEADER_BYTES};
use super::old_dynamic::{self, OldDynamic};
use super::room::Room;
use super::segment::AddedSegment;
use super::tables::{ENTRY_BYTES, Entries, NewTable, Tables};
use crate::elf::LE;
use crate::elf::source::Source;

/// The tags whose tables may be evicted, so that their addresses must follow.
const POINTER_TAGS: [DynamicTag; 10] = [
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_SYMTAB,
    elf::DT_STRTAB,
    elf::DT_VERSYM,
    elf::DT_VERDEF,
    elf::DT_VERNEED,
    elf::DT_RELA,
    elf::DT_JMPREL,
    elf::DT_RELR,
];

pub struct Layout {
    pub headers: Headers,
    pub segment: AddedSegment,
    /// The file's old bytes from this offset on are of no further use, apart from appended data.
    pub free_from: u64,
    /// Bytes that overwrite what is at an offset.
    pub patches: Vec<(u64, Vec<u8>)>,
    /// The place that the dynamic section leaves in this edit, unless that place is put to another use.
    pub vacated_by_dynamic_section: Option<Extent>,
    /// The new dynamic section.
    entries: Entries,
}

impl Layout {
    /// Plans an edit that keeps the file's bytes up to the offset `free_from`.
    pub fn plan(editor: &mut Editor, tables: &Tables, free_from: u64) -> Result<Self> {
        let headers = editor.headers.clone();
        let old_strings = editor.old_extent(&tables.strings).context("its strings lie outside its segments")?;
        let strings_size = tables.strings.bytes.len() as u64;
        let freed: Vec<_> = tables.all().filter_map(|table| editor.old_section(table)).collect();
        // An old `ldconfig` finds a library's strings by the first segment's base address (glibc bug 25087).
        let is_library = !headers.is_program() || editor.old.soname.is_some();

        if let Some(segment) = earlier_segment(editor, tables, free_from)? {
            let mut room = Room::new(&headers, old_strings, &freed, segment.extent().offset);
            let strings_place = room.take_for_strings(old_strings, strings_size);
            let has_first_base_address = segment.extent().base_address() == headers.base_address();
            if strings_place.is_some() || has_first_base_address || !is_library {
                let free_from = segment.new_offset();
                let moves_program_headers = headers.program_table().start >= free_from;
                let mut layout = Self::new(&headers, segment, free_from, tables);
                layout.place_tables(editor, tables, &room, strings_place)?;
                // The segment has a program header already, so it must not become empty.
                layout.segment.occupy_start();
                layout.place_program_headers(moves_program_headers);
                return Ok(layout);
            }
        }

        let mut room = Room::new(&headers, old_strings, &freed, free_from);
        let moves_program_headers = !room.take_for_program_header();
        let strings_place = room.take_for_strings(old_strings, strings_size);
        // Linux before 5.18 finds a program's headers by the first segment's base address.
        let needs_first_base_address =
            (moves_program_headers && headers.is_program()) || (strings_place.is_none() && is_library);
        let segment = if needs_first_base_address {
            AddedSegment::with_first_base_address(&headers, free_from)?
        } else {
            AddedSegment::new(&headers, free_from)
        };
        let mut layout = Self::new(&headers, segment, free_from, tables);
        layout.place_tables(editor, tables, &room, strings_place)?;
        layout.place_program_headers(moves_program_headers && layout.segment.needs_program_header());
        Ok(layout)
    }

    /// The offset at which the segments and sections end.
    pub fn end(&self) -> u64 {
        if self.segment.new_bytes.is_empty() { self.free_from } else { self.segment.extent().end() }
    }

    /// Makes the added segment reach up to an offset, if this edit has added anything.
    pub fn pad_to(&mut self, offset: u64) {
        if !self.segment.new_bytes.is_empty() {
            self.segment.new_bytes.resize((offset - self.segment.new_offset()) as usize, 0);
            self.segment.enter(&mut self.headers);
        }
    }

    fn new(headers: &Headers, segment: AddedSegment, free_from: u64, tables: &Tables) -> Self {
        Self {
            headers: headers.clone(),
            segment,
            free_from,
            patches: Vec::new(),
            vacated_by_dynamic_section: None,
            entries: tables.entries.clone(),
        }
    }

    fn place_tables(
        &mut self,
        editor: &mut Editor,
        tables: &Tables,
        room: &Room,
        strings_place: Option<Extent>,
    ) -> Result<()> {
        // What is evicted must be followed before any new address is entered, which could lie in its old place.
        let version_needs = self.segment.push(&tables.version_needs.bytes);
        for &old in &room.evicted {
            self.evict(editor, old)?;
        }
        if let Some((old, new)) = room.slid {
            self.patches.push((new.offset, editor.source.table(old.offset, old.size)?));
            self.headers.follow(old, new);
        }
        self.enter(editor, &tables.version_needs, version_needs);
        for table in tables.symbols().chain(&tables.version_definitions) {
            let extent = self.segment.push(&table.bytes);
            self.enter(editor, table, extent);
        }
        let main_relocations = self.place_relocations(editor, &tables.relocations);

        let strings = match strings_place {
            Some(place) => {
                let mut bytes = tables.strings.bytes.clone();
                bytes.resize(place.size as usize, 0);
                self.patches.push((place.offset, bytes));
                place
            }
            None => self.segment.push(&tables.strings.bytes),
        };
        self.enter(editor, &tables.strings, strings);
        self.place_dynamic_section(editor)?;
        if let (Some(old), Some(main_relocations)) = (&tables.old_dynamic, main_relocations) {
            self.refresh_old_dynamic(editor, old, main_relocations)?;
        }
        Ok(())
    }

    /// Copies tables into the added segment, and points the headers and the dynamic section at the copy.
    fn evict(&mut self, editor: &mut Editor, old: Extent) -> Result<()> {
        let bytes = editor.source.table(old.offset, old.size)?;
        self.segment.occupy_start();
        // Each section in it must keep its alignment.
        let copy = self.segment.push_aligned_like(old.address, &bytes);
        self.headers.follow(old, copy);
        for (tag, address) in &mut self.entries {
            if POINTER_TAGS.contains(tag) && old.in_memory().contains(address) {
                *address = copy.address + (*address - old.address);
            }
        }
        Ok(())
    }

    /// The tables adjoin. An old loader then treats them as one table, and runs the resolvers of indirect functions
    /// (IFUNC) after all other relocations, so that a resolver can call through the PLT. Returns the main table's place.
    fn place_relocations(&mut self, editor: &Editor, tables: &[NewTable]) -> Option<Extent> {
        let mut main_place = None;
        let mut next_address = 0;
        for table in tables {
            let extent = self.segment.push_aligned_like(next_address, &table.bytes);
            self.enter(editor, table, extent);
            main_place.get_or_insert(extent);
            next_address = extent.in_memory().end;
            if table.address_tag == elf::DT_RELA
                && let Some(index) = self.unpacked_section(editor)
            {
                // The packed section becomes plain data. If there was no section of ordinary relocations, the packed
                // section's header describes the new table, so that `strip` keeps the table.
                let section = &mut self.headers.sections[index];
                section.sh_type = elf::SHT_PROGBITS;
                if editor.old_section(table).is_none() {
                    extent.apply_to_section(section);
                }
            }
        }
        main_place
    }

    /// The index of the section of packed relocations, if this edit unpacks them.
    fn unpacked_section(&self, editor: &Editor) -> Option<usize> {
        let is_unpacked = self.entries.iter().all(|(tag, _)| *tag != elf::DT_RELR);
        editor.headers.section_at(elf::SHT_RELR, editor.old.tag(elf::DT_RELR)?).filter(|_| is_unpacked)
    }

    /// Points the dynamic section and the old table's section header at a table's new place.
    fn enter(&mut self, editor: &Editor, table: &NewTable, extent: Extent) {
        table.enter(extent, &mut self.entries);
        let Some(index) = editor.old_section(table) else { return };
        let section = &mut self.headers.sections[index];
        if extent.size > 0 {
            extent.apply_to_section(section);
        } else {
            // The added segment may not come to be, so an empty section stays where it was.
            section.sh_size = 0;
        }
        if let Some(record_count) = table.record_count {
            section.sh_info = record_count;
        }
    }

    /// Code refers to the dynamic section as `_DYNAMIC`, and the loader protects it after use. So it stays if it fits.
    fn place_dynamic_section(&mut self, editor: &Editor) -> Result<()> {
        let old = self.headers.segments_of(elf::PT_DYNAMIC).next().map(Extent::of_segment);
        let old = old.context("it has no dynamic section")?;
        // An earlier edit may have moved the section to the end of the added segment, which is being written anew.
        let is_kept =
            |dynamic: Extent| dynamic.offset < self.free_from && editor.headers.loaded_at(&dynamic.in_file()).is_some();
        if editor.headers.segments_of(elf::PT_DYNAMIC).map(Extent::of_segment).all(is_kept) {
            if self.entries.len() == capacity(old) + 1 {
                // This count only lets the loader take a short cut.
                self.entries.retain(|(tag, _)| *tag != elf::DT_RELACOUNT);
            }
            self.overwrite_entries(editor, old)?;
            if self.entries.len() <= capacity(old) {
                return Ok(());
            }
            let was_evicted = old.offset >= self.free_from;
            if !was_evicted {
                self.vacated_by_dynamic_section = Some(old);
                self.headers.keep_dynamic_section_as_data();
            }
        }
        self.segment.occupy_start();
        let extent = self.segment.push(&encode(editor, &self.entries)?);
        for segment in self.headers.segments_of_mut(elf::PT_DYNAMIC) {
            extent.apply_to_segment(segment);
        }
        for section in &mut self.headers.sections {
            if section.sh_type == elf::SHT_DYNAMIC {
                extent.apply_to_section(section);
            }
        }
        Ok(())
    }

    /// Writes the entries over an old dynamic section, and returns those that fit. The needed names come first, and so
    /// are left out first.
    fn overwrite_entries(&mut self, editor: &Editor, place: Extent) -> Result<Entries> {
        let excess = self.entries.len().saturating_sub(capacity(place));
        let written = self.entries[excess..].to_vec();
        let mut bytes = encode(editor, &written)?;
        bytes.resize(place.size as usize, 0);
        self.patches.push((place.offset, bytes));
        Ok(written)
    }

    /// Gives the old copy of the dynamic section the new entries, and fills in the relocations that are reserved for it.
    fn refresh_old_dynamic(&mut self, editor: &Editor, old: &OldDynamic, main_relocations: Extent) -> Result<()> {
        if old.place.end() > self.free_from {
            return Ok(());
        }
        let written = self.overwrite_entries(editor, old.place)?;
        let reserved_offset = main_relocations.end() - old_dynamic::RESERVED_BYTES as u64;
        self.patches.push((reserved_offset, old.relocations(editor, &written)));
        Ok(())
    }

    /// Enters the added segment. `PT_PHDR` is the program header that describes the headers themselves.
    fn place_program_headers(&mut self, into_segment: bool) {
        let count = self.headers.segments.len() + usize::from(self.segment.needs_program_header());
        let size = count as u64 * PROGRAM_HEADER_BYTES;
        if into_segment {
            self.segment.occupy_start();
            let extent = self.segment.push(&vec![0; size as usize]);
            self.headers.file_header.e_phoff.set(LE, extent.offset);
            for segment in self.headers.segments_of_mut(elf::PT_PHDR) {
                extent.apply_to_segment(segment);
            }
        }
        for segment in self.headers.segments_of_mut(elf::PT_PHDR) {
            segment.p_filesz = size;
            segment.p_memsz = size;
        }
        self.segment.enter(&mut self.headers);
    }
}

fn earlier_segment(editor: &mut Editor, tables: &Tables, free_from: u64) -> Result<Option<AddedSegment>> {
    let headers = &editor.headers;
    let mut table_addresses: Vec<_> = POINTER_TAGS.iter().filter_map(|tag| editor.old.tag(*tag)).collect();
    for kind in [elf::PT_INTERP, elf::PT_NOTE, elf::PT_DYNAMIC] {
        table_addresses.extend(headers.segments_of(kind).map(|segment| segment.p_vaddr));
    }
    let mut replaced: Vec<_> = tables.all().filter_map(|table| editor.old_extent(table)).collect();
    replaced.extend(headers.segments_of(elf::PT_DYNAMIC).map(Extent::of_segment));
    replaced.extend(headers.loaded_at(&headers.program_table()));
    // The program headers are the last table in the segment, so `pad_to` has put its zeros behind them.
    if let Some(rest) = headers.loaded_at(&(headers.program_table().end.min(free_from)..free_from))
        && headers.sections.is_empty()
        && rest.size < MAX_PADDING_BYTES
        && editor.source.table(rest.offset, rest.size)?.iter().all(|byte| *byte == 0)
    {
        replaced.push(rest);
    }
    Ok(AddedSegment::earlier(headers, free_from, &table_addresses, &replaced))
}

/// How many entries a dynamic section holds, besides the entry that ends it.
fn capacity(section: Extent) -> usize {
    (section.size / ENTRY_BYTES).saturating_sub(1) as usize
}

fn encode(editor: &Editor, entries: &[(DynamicTag, u64)]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for &(tag, value) in entries {
        editor.encoder.dynamic(&mut bytes, tag, value)?;
    }
    editor.encoder.dynamic(&mut bytes, elf::DT_NULL, 0)?;
    Ok(bytes)
}
