//! Finds what a program or a script carries besides its own code, and unpacks when it runs.
//! The loader sees none of that, but it must load on the target all the same.

use anyhow::Result;
use object::LittleEndian;
use object::elf::{self, SectionHeader64};

use super::format::{Format, HEAD_BYTES};
use super::pyinstaller::Frozen;
use crate::elf::dynamic::Loadable;
use crate::elf::source::Source;
use crate::elf::{Header, LE};

type Section = SectionHeader64<LittleEndian>;

const ZIP_END_MARK: &[u8] = b"PK\x05\x06";
/// The record that ends a zip has this size, without its comment.
const ZIP_END_BYTES: usize = 22;
const MAX_ZIP_COMMENT_BYTES: usize = u16::MAX as usize;
/// An installer's archive is looked for in this much of the script.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const UPX_MARK: &[u8] = b"UPX!";
/// UPX writes its mark a few bytes behind the program headers.
const UPX_HEAD_BYTES: u64 = 1024;
const MAX_SECTION_NAMES_BYTES: u64 = 64 << 10;

pub enum Carried {
    /// The whole file can be opened as a zip.
    Zip,
    PyInstaller(Frozen),
    /// The program itself is compressed, and only a small unpacker is to be seen.
    Upx,
    /// An archive or a program fills the file from this offset on.
    Appended(u64),
    /// An archive or a program follows a script's text. Only the script knows how many, and where each one ends.
    InstallersData,
}

/// For a file that is not ELF, and may be a launcher.
pub fn by_script(source: &mut dyn Source) -> Result<Option<Carried>> {
    let start = source.peek(0, MAX_SCRIPT_BYTES)?;
    if ends_as_zip(source)? {
        return Ok(Some(Carried::Zip));
    }
    // Text has no zero byte, and the first bytes of every archive have some.
    if !start.starts_with(b"#!") || !start.contains(&0) {
        return Ok(None);
    }
    let first_zero = start.iter().position(|byte| *byte == 0).unwrap_or_default();
    let mut line_starts = (1..=first_zero).filter(|offset| start[offset - 1] == b'\n');
    let has_data = line_starts.any(|offset| holds_code(&start[offset..]));
    Ok(has_data.then_some(Carried::InstallersData))
}

pub fn by_program(file: &Loadable, source: &mut dyn Source) -> Result<Option<Carried>> {
    let head = source.peek(0, UPX_HEAD_BYTES)?;
    let Ok((header, _)) = object::from_bytes::<Header>(&head) else { return Ok(None) };
    let needs_nothing = file.interpreter.is_none() && file.needed.is_empty();
    let has_no_sections = header.e_shnum.get(LE) == 0;
    if needs_nothing && has_no_sections && head.windows(UPX_MARK.len()).any(|bytes| bytes == UPX_MARK) {
        return Ok(Some(Carried::Upx));
    }

    let sections = read_sections(header, source)?;
    // PyInstaller puts its archive into a section. Where it has no objcopy, it appends the archive.
    let archive_end = section_named(b"pydata", header, &sections, source)?.map_or(source.size(), end_of);
    if let Some(frozen) = Frozen::ending_at(archive_end, source)? {
        return Ok(Some(Carried::PyInstaller(frozen)));
    }
    // Some tools stretch the program's headers over the zip that they append, so the zip is looked for in any case.
    if ends_as_zip(source)? {
        return Ok(Some(Carried::Zip));
    }
    let own_end = end_of_own_parts(file, header, &sections);
    let has_appended_code = own_end < source.size() && holds_code(&source.peek(own_end, HEAD_BYTES)?);
    Ok(has_appended_code.then_some(Carried::Appended(own_end)))
}

fn holds_code(head: &[u8]) -> bool {
    Format::of(head, "").is_some_and(|format| format != Format::Script)
}

/// Whether the record that ends a zip, with its comment, ends just where the file ends.
fn ends_as_zip(source: &mut dyn Source) -> Result<bool> {
    let tail_bytes = (ZIP_END_BYTES + MAX_ZIP_COMMENT_BYTES) as u64;
    let tail = source.peek(source.size().saturating_sub(tail_bytes), tail_bytes)?;
    let mut records = tail.windows(ZIP_END_BYTES).rev().enumerate();
    Ok(records.any(|(bytes_behind, record)| {
        // The record's last field is the length of the comment.
        record[0] == ZIP_END_MARK[0]
            && record.starts_with(ZIP_END_MARK)
            && record.ends_with(&(bytes_behind as u16).to_le_bytes())
    }))
}

/// The loader needs no section table, so a table that is cut short is no error.
fn read_sections(header: &Header, source: &mut dyn Source) -> Result<Vec<Section>> {
    let offset = header.e_shoff.get(LE).min(source.size());
    let table = source.peek(offset, section_table_bytes(header))?;
    let whole_records = object::slice_from_bytes::<Section>(&table, table.len() / size_of::<Section>());
    Ok(whole_records.map_or(Vec::new(), |(sections, _)| sections.to_vec()))
}

fn section_table_bytes(header: &Header) -> u64 {
    u64::from(header.e_shnum.get(LE)) * size_of::<Section>() as u64
}

fn section_named<'a>(
    name: &[u8],
    header: &Header,
    sections: &'a [Section],
    source: &mut dyn Source,
) -> Result<Option<&'a Section>> {
    let Some(names_section) = sections.get(usize::from(header.e_shstrndx.get(LE).0)) else { return Ok(None) };
    let offset = names_section.sh_offset.get(LE).min(source.size());
    let names = source.peek(offset, names_section.sh_size.get(LE).min(MAX_SECTION_NAMES_BYTES))?;
    Ok(sections.iter().find(|section| {
        let from_name = names.get(section.sh_name.get(LE) as usize..).unwrap_or_default();
        from_name.strip_prefix(name).is_some_and(|rest| rest.starts_with(&[0]))
    }))
}

fn end_of(section: &Section) -> u64 {
    section.sh_offset.get(LE).saturating_add(section.sh_size.get(LE))
}

/// The offset behind all that the file's headers describe.
fn end_of_own_parts(file: &Loadable, header: &Header, sections: &[Section]) -> u64 {
    let mut end = header.e_shoff.get(LE).saturating_add(section_table_bytes(header));
    end = end.max(size_of::<Header>() as u64);
    for segment in &file.segments {
        end = end.max(segment.p_offset.get(LE).saturating_add(segment.p_filesz.get(LE)));
    }
    for section in sections.iter().filter(|section| section.sh_type.get(LE) != elf::SHT_NOBITS) {
        end = end.max(end_of(section));
    }
    end
}
