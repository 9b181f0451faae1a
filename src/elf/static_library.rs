//! Static libraries in GNU `ar` format.

use anyhow::{Context, Result, ensure};
use object::archive::{Header, MAGIC, TERMINATOR};
use serde::Deserialize;

use super::record;
use super::relocatable::Object;
use super::source::{Part, Source};

const HEADER_BYTES: u64 = size_of::<Header>() as u64;

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// Visits each member in order. `object`'s reader would want the whole library in memory.
pub fn each_member(
    source: &mut dyn Source,
    mut visit: impl FnMut(String, &mut dyn Source) -> Result<()>,
) -> Result<()> {
    ensure!(source.peek(0, 8)? == MAGIC, "it is not a static library");
    let mut long_names = Vec::new();
    let mut offset = MAGIC.len() as u64;
    while offset < source.size() {
        let bytes = source.table(offset, HEADER_BYTES)?;
        let header: &Header = record(&bytes, 0)?;
        let size = String::from_utf8_lossy(&header.size)
            .trim()
            .parse::<u64>()
            .ok()
            .filter(|_| header.terminator == TERMINATOR);
        let (start, size) = (offset + HEADER_BYTES, size.context("a member's header is damaged")?);
        ensure!(start + size <= source.size(), "it is cut short: a member lies past its end");
        match String::from_utf8_lossy(&header.name).trim_end() {
            "/" | "/SYM64/" => {}
            "//" => long_names = source.table(start, size)?,
            name => {
                let long = name.strip_prefix('/').and_then(|at| long_names.get(at.parse::<usize>().ok()?..));
                let long = long
                    .map(|rest| rest.iter().copied().take(1024).take_while(|byte| *byte != b'\n').collect::<Vec<_>>());
                let name = long.as_deref().map_or(name.into(), String::from_utf8_lossy);
                visit(name.trim_end_matches('/').to_owned(), &mut Part { whole: source, start, size })?;
            }
        }
        offset = (start + size).next_multiple_of(2);
    }
    Ok(())
}

pub fn members(source: &mut dyn Source) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    each_member(source, |name, member| {
        members.push(Member { name, bytes: member.table(0, member.size())? });
        Ok(())
    })?;
    Ok(members)
}

/// Where the byte goes that brings an index of odd size to an even one.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IndexPadding {
    /// Linkers read this, and readelf does not.
    After,
    Inside,
}

/// A library with a symbol index, and no dates or owners.
pub fn write(members: &[Member], padding: IndexPadding) -> Result<Vec<u8>> {
    let mut index_names: Vec<u8> = Vec::new();
    let mut owners = Vec::new();
    for (position, member) in members.iter().enumerate() {
        for symbol in Object::read(&mut member.bytes.as_slice())?.symbols() {
            let symbol = symbol?;
            if symbol.defined {
                index_names.extend(symbol.name.iter().chain(&[0]));
                owners.push(position);
            }
        }
    }
    let mut long_names: String = members.iter().map(|member| format!("{}/\n", member.name)).collect();
    if padding == IndexPadding::Inside {
        index_names.resize(index_names.len().next_multiple_of(2), 0);
        long_names += &"\n".repeat(long_names.len() % 2);
    }

    let stored = |size: usize| HEADER_BYTES as usize + size.next_multiple_of(2);
    let mut end = MAGIC.len() + stored(4 + 4 * owners.len() + index_names.len()) + stored(long_names.len());
    let mut offsets = Vec::new();
    for member in members {
        offsets.push(u32::try_from(end)?);
        end += stored(member.bytes.len());
    }
    let mut index = u32::try_from(owners.len())?.to_be_bytes().to_vec();
    index.extend(owners.iter().flat_map(|owner| offsets[*owner].to_be_bytes()));
    index.extend(index_names);

    let mut library = Vec::with_capacity(end);
    library.extend(MAGIC);
    let mut append = |name: &str, bytes: &[u8]| {
        library.extend(format!("{name:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n", 0, 0, 0, 644, bytes.len()).bytes());
        library.extend_from_slice(bytes);
        library.resize(library.len().next_multiple_of(2), b'\n');
    };
    append("/", &index);
    append("//", long_names.as_bytes());
    let mut name_offset = 0;
    for member in members {
        append(&format!("/{name_offset}"), &member.bytes);
        name_offset += member.name.len() + 2;
    }
    Ok(library)
}
