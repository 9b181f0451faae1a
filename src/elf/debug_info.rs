//! Takes the debug info out of static libraries and object files, where it is most of the bytes.

use anyhow::{Context, Result};
use object::LittleEndian;
use object::archive::MAGIC;
use object::elf::{self, SectionFlags, SectionHeader64};
use serde::Deserialize;

use super::static_library::{self, IndexPadding};
use super::{Header, LE, name_at, record};

type SectionHeader = SectionHeader64<LittleEndian>;

/// An object is never mapped into memory as it is, so its sections need only be aligned for ELF's own records.
const FILE_ALIGNMENT: usize = 8;

/// How a recipe strips debug info.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stripping {
    /// Only static libraries are stripped, and the emptied sections keep their alignment. A linker then
    /// pads the debug info of the user's program. Recipe 2 needs these very bytes.
    #[default]
    LeavingAlignment,
    /// Object files are stripped too, and linkers leave the emptied sections out.
    WithoutTrace,
}

impl Stripping {
    pub fn applies_to(self, file_name: &str) -> bool {
        file_name.ends_with(".a") || (self == Self::WithoutTrace && file_name.ends_with(".o"))
    }
}

/// Any other kind of file, such as a linker script, passes through whole.
pub fn strip(file: Vec<u8>, stripping: Stripping, padding: IndexPadding) -> Result<Vec<u8>> {
    if file.starts_with(&elf::ELFMAG) && stripping == Stripping::WithoutTrace {
        return strip_object(&file, stripping);
    }
    if !file.starts_with(&MAGIC) {
        return Ok(file);
    }
    let mut members = Vec::new();
    static_library::each_member(&mut file.as_slice(), |name, member| {
        let object = member.table(0, member.size())?;
        let bytes = strip_object(&object, stripping).with_context(|| format!("cannot read {name}"))?;
        members.push(static_library::Member { name, bytes });
        Ok(())
    })?;
    // The unstripped library is tens of megabytes, which need not stay in memory beside the new library.
    drop(file);
    static_library::write(&members, padding)
}

/// The sections are emptied and not removed, so that no index in the object changes.
fn strip_object(object: &[u8], stripping: Stripping) -> Result<Vec<u8>> {
    let mut header = *record::<Header>(object, 0)?;
    let section_at = |index: u64| {
        record::<SectionHeader>(
            object,
            header.e_shoff.get(LE).saturating_add(index * size_of::<SectionHeader>() as u64),
        )
    };
    let contents = |section: &SectionHeader| {
        let rest = object.get(section.sh_offset.get(LE) as usize..);
        rest.and_then(|rest| rest.get(..section.sh_size.get(LE) as usize)).context("a section is cut short")
    };
    let names = contents(section_at(header.e_shstrndx.get(LE).0.into())?)?;

    let (mut stripped, mut sections) = (vec![0; size_of::<Header>()], vec![*section_at(0)?]);
    for index in 1..header.e_shnum.get(LE) {
        let mut section = *section_at(index.into())?;
        let name = name_at(names, section.sh_name.get(LE).into())?;
        let mut bytes = if section.sh_type.get(LE) == elf::SHT_NOBITS { &[] } else { contents(&section)? };
        if name.strip_prefix(b".rela").unwrap_or(name).starts_with(b".debug_") {
            empty(&mut section, stripping);
            bytes = &[];
        }
        stripped.resize(stripped.len().next_multiple_of(FILE_ALIGNMENT), 0);
        section.sh_offset.set(LE, stripped.len() as u64);
        stripped.extend(bytes);
        sections.push(section);
    }
    stripped.resize(stripped.len().next_multiple_of(FILE_ALIGNMENT), 0);
    header.e_shoff.set(LE, stripped.len() as u64);
    stripped[..size_of::<Header>()].copy_from_slice(object::bytes_of(&header));
    stripped.extend(object::bytes_of_slice(&sections));
    Ok(stripped)
}

/// Gives a section the size 0. It loses the flag `SHF_COMPRESSED`, which would promise a compression header.
fn empty(section: &mut SectionHeader, stripping: Stripping) {
    let flags = section.sh_flags.get(LE).0;
    section.sh_size.set(LE, 0);
    match stripping {
        Stripping::LeavingAlignment => {
            // Only the flags that tie the section to other sections are kept.
            section.sh_flags.set(LE, SectionFlags(flags & (elf::SHF_GROUP.0 | elf::SHF_INFO_LINK.0)));
        }
        Stripping::WithoutTrace => {
            // Linkers leave out an excluded section. Otherwise mold would write an empty .debug_str beside the
            // user's, and readelf would read the empty section.
            let uncompressed_flags = flags & !elf::SHF_COMPRESSED.0;
            section.sh_flags.set(LE, SectionFlags(uncompressed_flags | elf::SHF_EXCLUDE.0));
            section.sh_addralign.set(LE, 1);
        }
    }
}
