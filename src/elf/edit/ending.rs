//! The end of a file, which an edit lays out anew: the added segment, the sections' names, the section headers, and
//! then any appended data. So what followed the section headers directly still does.

use std::ops::Range;

use anyhow::Result;
use object::bytes_of;

use super::appended::Appended;
use super::editor::Editor;
use super::headers::{Extent, Headers};
use super::layout::Layout;
use crate::elf::source::Source;
use crate::elf::{LE, name_at};

const SECTION_TABLE_ALIGNMENT: u64 = 8;
/// Appended data moves by a multiple of this, because a program may map that data, as SBCL does.
const APPENDED_ALIGNMENT: u64 = 64 << 10;
/// An edit leaves less padding than this before appended data.
pub const MAX_PADDING_BYTES: u64 = 2 * APPENDED_ALIGNMENT;
/// PyInstaller keeps its archive in this section. Its older releases look for the archive only near the file's end.
const PYINSTALLER_SECTION: &[u8] = b"pydata";

pub struct Ending {
    /// From this offset to the appended data, the file holds nothing but the section headers and their names.
    pub free_from: u64,
    section_names: Vec<u8>,
    appended: Option<Appended>,
}

/// Where the parts of the ending go.
struct Places {
    section_names: u64,
    section_table: Range<u64>,
    /// How far the appended data moves.
    distance: u64,
}

/// How far the headers describe a file.
pub struct Described {
    /// The end of the segments and of the sections, apart from the sections' names.
    contents_end: u64,
    /// The sections' names and the section headers.
    rewritten: [Range<u64>; 2],
    section_names: Vec<u8>,
    pub appended_start: u64,
    /// Whether the appended data starts with PyInstaller's section.
    is_pyinstallers: bool,
}

impl Described {
    pub fn read(headers: &Headers, source: &mut dyn Source) -> Result<Self> {
        let names_index = headers.section_of_names();
        let names = names_index.map_or(0..0, |index| Extent::of_section(&headers.sections[index]).in_file());
        let section_names = source.table(names.start, names.end - names.start)?;

        let mut contents = vec![headers.program_table()];
        contents.extend(headers.segments.iter().map(|segment| Extent::of_segment(segment).in_file()));
        let behind_segments = end_of(&contents, source.size())..source.size();
        let mut archive_start = None;
        // The first section header describes no section.
        for (index, section) in headers.sections.iter().enumerate().skip(1) {
            let range = Extent::of_section(section).in_file();
            let name = name_at(&section_names, section.sh_name.into()).unwrap_or_default();
            if name == PYINSTALLER_SECTION && behind_segments.contains(&range.start) {
                archive_start = Some(range.start);
            } else if Some(index) != names_index {
                contents.push(range);
            }
        }

        let limit = archive_start.unwrap_or(source.size());
        let contents_end = end_of(&contents, limit);
        let rewritten = [names, headers.section_table()];
        let appended_start = archive_start.unwrap_or(contents_end.max(end_of(&rewritten, limit)));
        Ok(Self { contents_end, rewritten, section_names, appended_start, is_pyinstallers: archive_start.is_some() })
    }
}

impl Ending {
    pub fn read(headers: &Headers, source: &mut dyn Source) -> Result<Self> {
        let Described { contents_end, rewritten, section_names, appended_start, is_pyinstallers } =
            Described::read(headers, source)?;
        let is_free = holds_only(source, contents_end..appended_start, &rewritten)?;
        let free_from = if is_free { contents_end } else { appended_start };
        let appended = if is_pyinstallers {
            Some(Appended::found_from_the_end(appended_start..source.size()))
        } else {
            Appended::read(source, appended_start)?
        };
        Ok(Self { free_from, section_names, appended })
    }

    /// Whether the appended data can make way for a layout.
    pub fn makes_way_for(&self, layout: &Layout) -> bool {
        self.appended.as_ref().is_none_or(|appended| appended.can_move_by(self.places(layout).distance))
    }

    /// Writes the planned layout, and the ending behind it. Returns the headers as they were written.
    pub fn write(&self, editor: &mut Editor, mut layout: Layout) -> Result<Headers> {
        let places = self.places(&layout);
        let mut file_size = places.section_table.end;
        let mut cleared = layout.free_from..editor.source.size().min(file_size);
        if let Some(appended) = &self.appended {
            appended.copy_forward(editor, places.distance)?;
            file_size = appended.range.end + places.distance;
            cleared.end = editor.source.size().min(appended.range.start + places.distance);
        }
        if layout.headers.sections.is_empty() {
            // With no section headers to mark where appended data starts, padding would count as part of that data.
            layout.pad_to(places.section_table.start);
        }
        editor.clear(cleared)?;
        editor.set_size(file_size)?;

        editor.write(layout.segment.new_offset(), &layout.segment.new_bytes)?;
        for (offset, bytes) in &layout.patches {
            editor.write(*offset, bytes)?;
        }
        editor.write(places.section_names, &self.section_names)?;
        let mut headers = layout.headers;
        self.follow(&editor.headers, &mut headers, &places);
        write_headers(editor, &headers)?;
        Ok(headers)
    }

    fn places(&self, layout: &Layout) -> Places {
        let old_table = layout.headers.section_table();
        let table_size = old_table.end - old_table.start;
        let mut table_start = layout.end() + self.section_names.len() as u64;
        if table_size > 0 {
            table_start = table_start.next_multiple_of(SECTION_TABLE_ALIGNMENT);
        }
        let mut distance = 0;
        if let Some(appended) = &self.appended {
            let overlap = (table_start + table_size).saturating_sub(appended.range.start);
            distance = overlap.next_multiple_of(APPENDED_ALIGNMENT);
            let latest_start = appended.range.start + distance - table_size;
            table_start = table_start.max(latest_start - latest_start % SECTION_TABLE_ALIGNMENT);
        }
        Places { section_names: layout.end(), section_table: table_start..table_start + table_size, distance }
    }

    /// Points the headers at the parts of the ending.
    fn follow(&self, old: &Headers, new: &mut Headers, places: &Places) {
        if let Some(appended) = &self.appended {
            for (old_section, section) in old.sections.iter().zip(&mut new.sections) {
                if old_section.sh_offset >= appended.range.start && Extent::of_section(old_section).size > 0 {
                    section.sh_offset += places.distance;
                }
            }
        }
        if let Some(index) = old.section_of_names() {
            new.sections[index].sh_offset = places.section_names;
        }
        if !new.sections.is_empty() {
            new.file_header.e_shoff.set(LE, places.section_table.start);
        }
    }
}

/// The last end of the ranges that start before `limit`, and at most that limit.
fn end_of(ranges: &[Range<u64>], limit: u64) -> u64 {
    let counted = ranges.iter().filter(|range| !range.is_empty() && range.start < limit);
    counted.map(|range| range.end.min(limit)).max().unwrap_or(0)
}

/// Whether a range of the file holds nothing but these tables and a little padding.
fn holds_only(source: &mut dyn Source, range: Range<u64>, tables: &[Range<u64>]) -> Result<bool> {
    let table_bytes: u64 = tables.iter().map(|table| table.end - table.start).sum();
    if range.end - range.start > table_bytes + MAX_PADDING_BYTES {
        return Ok(false);
    }
    let bytes = source.table(range.start, range.end - range.start)?;
    let is_in_table = |offset| tables.iter().any(|table| table.contains(&offset));
    Ok(range.zip(bytes).all(|(offset, byte)| byte == 0 || is_in_table(offset)))
}

fn write_headers(editor: &Editor, headers: &Headers) -> Result<()> {
    let mut segments = Vec::new();
    for segment in &headers.segments {
        editor.encoder.program_header(&mut segments, segment);
    }
    let mut sections = Vec::new();
    for section in &headers.sections {
        editor.encoder.section_header(&mut sections, section);
    }
    editor.write(headers.program_table().start, &segments)?;
    editor.write(headers.section_table().start, &sections)?;
    editor.write(0, bytes_of(&headers.file_header))
}
