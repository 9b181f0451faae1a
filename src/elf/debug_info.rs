//! Takes the debug info out of a static library, where it is most of the bytes.

use anyhow::{Context, Result};
use object::LittleEndian;
use object::archive::MAGIC;
use object::elf::{self, SectionFlags, SectionHeader64};

use super::static_library::{self, IndexPadding};
use super::{Header, LE, name_at, record};

type SectionHeader = SectionHeader64<LittleEndian>;

/// Anything that is not a static library passes through whole.
pub fn strip_library(library: Vec<u8>, padding: IndexPadding) -> Result<Vec<u8>> {
    if !library.starts_with(&MAGIC) {
        return Ok(library);
    }
    let mut members = Vec::new();
    static_library::each_member(&mut library.as_slice(), |name, member| {
        let bytes = strip_object(&member.table(0, member.size())?).with_context(|| format!("cannot read {name}"))?;
        members.push(static_library::Member { name, bytes });
        Ok(())
    })?;
    drop(library);
    static_library::write(&members, padding)
}

/// The sections are emptied and not removed, so that no index in the object changes.
fn strip_object(object: &[u8]) -> Result<Vec<u8>> {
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
            let kept_flags = section.sh_flags.get(LE).0 & (elf::SHF_GROUP.0 | elf::SHF_INFO_LINK.0);
            section.sh_flags.set(LE, SectionFlags(kept_flags));
            section.sh_size.set(LE, 0);
            bytes = &[];
        }
        stripped.resize(stripped.len().next_multiple_of(8), 0);
        section.sh_offset.set(LE, stripped.len() as u64);
        stripped.extend(bytes);
        sections.push(section);
    }
    stripped.resize(stripped.len().next_multiple_of(8), 0);
    header.e_shoff.set(LE, stripped.len() as u64);
    stripped[..size_of::<Header>()].copy_from_slice(object::bytes_of(&header));
    stripped.extend(object::bytes_of_slice(&sections));
    Ok(stripped)
}
