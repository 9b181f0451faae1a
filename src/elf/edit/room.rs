//! Makes room among a file's tables, for the program headers and for the strings to grow where they are.
//!
//! No code refers to a table, only the headers and the dynamic section do. So a table that is in the way is evicted,
//! which means that it is copied into the added segment.

use std::ops::Range;

use object::elf;

use super::headers::{Extent, Headers, PROGRAM_HEADER_BYTES, is_loaded, overlap};
use crate::elf::{Header, LE};

const MOVABLE_SECTIONS: [elf::SectionType; 9] = [
    elf::SHT_NOTE,
    elf::SHT_HASH,
    elf::SHT_GNU_HASH,
    elf::SHT_DYNSYM,
    elf::SHT_GNU_VERSYM,
    elf::SHT_GNU_VERDEF,
    elf::SHT_GNU_VERNEED,
    elf::SHT_RELA,
    elf::SHT_RELR,
];
/// The strings keep their start if that evicts no more than this. Some programs count their symbols by the distance
/// from the symbols to the strings.
const CHEAP_EVICTION_BYTES: u64 = 1 << 20;
/// A real file has about ten tables. The limit keeps a crafted file from costing quadratic time.
const MAX_STARTS_TO_TRY: usize = 64;

pub struct Room<'a> {
    headers: &'a Headers,
    /// What is in use, in the order of the file. No two parts overlap.
    parts: Vec<Part>,
    /// The offset of the table of symbols, if the edit replaces that table.
    freed_symbols: Option<u64>,
    /// The tables that must be copied into the added segment.
    pub evicted: Vec<Extent>,
    /// The old and the new place of the notes, if they must slide.
    pub slid: Option<(Extent, Extent)>,
}

/// Bytes that can only move as a whole.
struct Part {
    range: Range<u64>,
    mobility: Mobility,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mobility {
    Fixed,
    /// The dynamic section moves only for the program headers, because code may refer to it as `_DYNAMIC`.
    LastResort,
    Movable,
}

impl<'a> Room<'a> {
    /// `freed` are the indexes of the sections whose contents the edit replaces. Nothing from the offset `limit` on is
    /// offered as room.
    pub fn new(headers: &'a Headers, old_strings: Extent, freed: &[usize], limit: u64) -> Self {
        let fixed = |range| Part { range, mobility: Mobility::Fixed };
        let mut parts =
            vec![fixed(0..size_of::<Header>() as u64), fixed(headers.program_table()), fixed(limit..u64::MAX)];
        if headers.section_at(elf::SHT_STRTAB, old_strings.address).is_some() {
            parts.extend(described_parts(headers, freed));
        } else {
            // Without true section headers, nothing tells what lies around the strings.
            parts.extend([fixed(0..old_strings.offset), fixed(old_strings.end()..u64::MAX)]);
        }
        let mut freed_sections = freed.iter().map(|index| &headers.sections[*index]);
        let freed_symbols =
            freed_sections.find(|section| section.sh_type == elf::SHT_DYNSYM).map(|section| section.sh_offset);
        Self { headers, parts: merged(parts), freed_symbols, evicted: Vec::new(), slid: None }
    }

    /// Clears the place for one more program header behind the others. Returns whether that was possible.
    pub fn take_for_program_header(&mut self) -> bool {
        if self.must_leave_no_gap() {
            return self.take_behind_program_headers(PROGRAM_HEADER_BYTES);
        }
        // patchelf adds a header, and up to one more for each note. It makes room for them only among the first
        // sections in the list, so it would overwrite a table that is listed after an evicted table.
        let notes = self.headers.sections.iter().filter(|section| section.sh_type == elf::SHT_NOTE).count() as u64;
        let with_spare_headers = (2 + notes) * PROGRAM_HEADER_BYTES;
        self.take_by_sliding_notes(with_spare_headers)
            || self.take_behind_program_headers(with_spare_headers)
            || self.take_behind_program_headers(PROGRAM_HEADER_BYTES)
    }

    /// Slides the notes and the loader's path that follow the program headers, so that they stay in the file's first
    /// page. A core dump holds that page, and debuggers look for the build ID there.
    fn take_by_sliding_notes(&mut self, size: u64) -> bool {
        let table_end = self.headers.program_table().end;
        let is_note = |part: &&Part| {
            let mut segments = self.headers.segments_of(elf::PT_NOTE).chain(self.headers.segments_of(elf::PT_INTERP));
            part.mobility == Mobility::Movable && segments.any(|segment| segment.p_offset == part.range.start)
        };
        let following = self.parts.iter().filter(|part| part.range.start >= table_end);
        let notes =
            following.take_while(is_note).map(|part| part.range.clone()).reduce(|first, last| first.start..last.end);
        let Some(notes) = notes.filter(|notes| notes.start < table_end + PROGRAM_HEADER_BYTES) else { return false };
        // The rest of the room lies behind the notes, because `objcopy --only-keep-debug` rejects a gap before them.
        let target = notes.start + PROGRAM_HEADER_BYTES..notes.end + PROGRAM_HEADER_BYTES;
        let (Some(old), Some(new)) = (self.headers.loaded_at(&notes), self.headers.loaded_at(&target)) else {
            return false;
        };
        if !self.take_behind_program_headers(size.max(target.end - table_end)) {
            return false;
        }
        self.evicted.retain(|evicted| !overlap(&evicted.in_file(), &notes));
        self.slid = Some((old, new));
        true
    }

    fn take_behind_program_headers(&mut self, size: u64) -> bool {
        let table = self.headers.program_table();
        let range = table.end..table.end + size;
        let is_loaded_whole = self.headers.loaded_at(&(table.start..range.end)).is_some();
        let is_possible = is_loaded_whole && self.bytes_to_evict(&range, Mobility::LastResort).is_some();
        if is_possible {
            self.take(range);
        }
        is_possible
    }

    /// Clears a place for the strings where an old `ldconfig` finds them, also after `strip` has packed the file.
    /// That `ldconfig` assumes the same distance between address and offset as the first segment has.
    /// Among the places that are cheap to clear, the strings' old place wins. The place may be larger than `size`.
    pub fn take_for_strings(&mut self, old_strings: Extent, size: u64) -> Option<Extent> {
        let mut starts = vec![old_strings.offset];
        // Any other start is behind a part, so that the gap which follows the part is used too.
        let part_ends = self.parts.iter().map(|part| part.range.end);
        starts.extend(part_ends.filter(|start| self.suits_strings(*start)).take(MAX_STARTS_TO_TRY));
        let with_cost = starts.into_iter().filter_map(|start| {
            let mut end = start.checked_add(size)?;
            if self.must_leave_no_gap() {
                end = self.parts.iter().find(|part| part.range.start >= end)?.range.start;
            }
            let place = self.headers.loaded_at(&(start..end))?;
            let cost = self.bytes_to_evict(&place.in_file(), Mobility::Movable)?;
            let is_mostly_gap = place.size > size + cost + CHEAP_EVICTION_BYTES;
            (!is_mostly_gap && place.base_address() == self.headers.base_address()).then_some((place, cost))
        });
        let preference = |(place, cost): &(Extent, u64)| {
            let is_elsewhere = place.offset != old_strings.offset;
            (CHEAP_EVICTION_BYTES.max(*cost), is_elsewhere, *cost)
        };
        let (place, _) = with_cost.min_by_key(preference)?;
        let place = self.reaching_back_over_freed_symbols(place).unwrap_or(place);
        self.take(place.in_file());
        Some(place)
    }

    /// A freed table of symbols leaves a large gap before the strings. If no gap may stay, the strings take that gap too.
    fn reaching_back_over_freed_symbols(&self, place: Extent) -> Option<Extent> {
        let symbols_offset = self.freed_symbols.filter(|offset| *offset < place.offset && self.must_leave_no_gap())?;
        let part_before = self.parts.iter().rfind(|part| part.range.end <= symbols_offset)?;
        let wider = self.headers.loaded_at(&(part_before.range.end..place.end()))?;
        self.bytes_to_evict(&wider.in_file(), Mobility::Movable).map(|_| wider)
    }

    /// A gap in writable memory may be an old copy of the dynamic section, which code still refers to. And
    /// `objcopy --only-keep-debug` rejects a gap between the strings and a note that follows them.
    fn suits_strings(&self, start: u64) -> bool {
        let mut notes = self.headers.segments_of(elf::PT_NOTE).filter(|note| note.p_offset > start);
        let precedes_note = notes.any(|note| self.headers.loaded_at(&(start..note.p_offset)).is_some());
        !precedes_note && !self.headers.is_writable(start)
    }

    /// In a program at a fixed address, patchelf moves the dynamic section into any gap up to the table behind the
    /// strings, although that gap is read-only. So in such a program the headers take only what they need, and the
    /// strings' place reaches up to the next part.
    fn must_leave_no_gap(&self) -> bool {
        self.headers.file_header.e_type.get(LE) == elf::ET_EXEC
    }

    /// `None` if something in the range is less mobile than `least`.
    fn bytes_to_evict(&self, range: &Range<u64>, least: Mobility) -> Option<u64> {
        let mut bytes = 0;
        for part in self.parts.iter().filter(|part| overlap(&part.range, range)) {
            if part.mobility < least {
                return None;
            }
            bytes += self.headers.loaded_at(&part.range)?.size;
        }
        Some(bytes)
    }

    fn take(&mut self, range: Range<u64>) {
        for part in self.parts.extract_if(.., |part| overlap(&part.range, &range)) {
            self.evicted.extend(self.headers.loaded_at(&part.range));
        }
        self.parts.push(Part { range, mobility: Mobility::Fixed });
        self.parts.sort_by_key(|part| part.range.start);
    }
}

fn described_parts(headers: &Headers, freed: &[usize]) -> Vec<Part> {
    let mut parts = Vec::new();
    let mut relocations = Vec::new();
    for (index, section) in headers.sections.iter().enumerate() {
        if freed.contains(&index) || section.sh_type == elf::SHT_NULL {
            continue;
        }
        let is_loaders_path = headers.segments_of(elf::PT_INTERP).any(|segment| segment.p_offset == section.sh_offset);
        let mobility = match section.sh_type {
            _ if !is_loaded(section) => Mobility::Fixed,
            elf::SHT_DYNAMIC => Mobility::LastResort,
            kind if is_loaders_path || MOVABLE_SECTIONS.contains(&kind) => Mobility::Movable,
            _ => Mobility::Fixed,
        };
        let range = Extent::of_section(section).in_file();
        if section.sh_type == elf::SHT_RELA && mobility == Mobility::Movable {
            relocations.push(range.clone());
        }
        parts.push(Part { range, mobility });
    }
    // The loader treats adjoining tables of relocations as one table, so they must go on adjoining.
    for pair in relocations.windows(2) {
        if pair[0].end == pair[1].start {
            parts.push(Part { range: pair[0].start..pair[1].end, mobility: Mobility::Movable });
        }
    }
    for segment in headers.segments_of(elf::PT_NOTE).chain(headers.segments_of(elf::PT_INTERP)) {
        parts.push(Part { range: Extent::of_segment(segment).in_file(), mobility: Mobility::Movable });
    }
    parts
}

/// Joins the parts that overlap. The whole is as mobile as its least mobile part.
fn merged(mut parts: Vec<Part>) -> Vec<Part> {
    parts.retain(|part| !part.range.is_empty());
    parts.sort_by_key(|part| part.range.start);
    let mut wholes: Vec<Part> = Vec::new();
    for part in parts {
        match wholes.last_mut() {
            Some(whole) if overlap(&whole.range, &part.range) => {
                whole.range.end = whole.range.end.max(part.range.end);
                whole.mobility = whole.mobility.min(part.mobility);
            }
            _ => wholes.push(part),
        }
    }
    wholes
}
