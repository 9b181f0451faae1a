//! Static libraries in GNU `ar` format.
//!
//! Each member is a header of text fields and then its bytes, padded to an even size. Two members are special.
//! `/` is the symbol index, which tells which member defines each symbol. `//` holds the long names, each ended by
//! `/` and a newline. A member with a long name is called `/N` in its header, where N is the name's offset in `//`.

use anyhow::{Context, Result, ensure};
use object::archive::{Header, MAGIC, TERMINATOR};
use serde::Deserialize;

use super::record;
use super::relocatable::Object;
use super::source::{Part, Source};

const HEADER_BYTES: u64 = size_of::<Header>() as u64;
/// A longer name is cut off, so that a damaged table of names cannot make every name huge.
const MAX_NAME_BYTES: usize = 1024;
const NAME_ENDING: &str = "/\n";

#[derive(Clone)]
pub struct Member {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// Visits each member in order. The `object` crate's reader would want the whole library in memory.
pub fn each_member(
    source: &mut dyn Source,
    mut visit: impl FnMut(String, &mut dyn Source) -> Result<()>,
) -> Result<()> {
    ensure!(source.peek(0, 8)? == MAGIC, "it is not a static library");
    let mut long_names = Vec::new();
    let mut offset = MAGIC.len() as u64;
    while offset < source.size() {
        // Some writers pad the last member even if its size is even, and `ar` accepts that.
        if source.peek(offset, 2)? == b"\n" {
            break;
        }
        let bytes = source.table(offset, HEADER_BYTES)?;
        let header: &Header = record(&bytes, 0)?;
        let start = offset + HEADER_BYTES;
        let size = member_size(header).context("a member's header is damaged")?;
        ensure!(start + size <= source.size(), "it is cut short: a member lies past its end");
        match String::from_utf8_lossy(&header.name).trim_end() {
            // The symbol index, with offsets of 32 or 64 bits, is not visited.
            "/" | "/SYM64/" => {}
            "//" => long_names = source.table(start, size)?,
            name_in_header => {
                let name = long_name(name_in_header, &long_names).unwrap_or_else(|| name_in_header.to_owned());
                visit(name.trim_end_matches('/').to_owned(), &mut Part { whole: source, start, size })?;
            }
        }
        offset = (start + size).next_multiple_of(2);
    }
    Ok(())
}

/// `None` if the header is damaged.
fn member_size(header: &Header) -> Option<u64> {
    if header.terminator != TERMINATOR {
        return None;
    }
    String::from_utf8_lossy(&header.size).trim().parse().ok()
}

/// The long name that a name such as `/123` stands for. `None` for any other name.
fn long_name(name_in_header: &str, long_names: &[u8]) -> Option<String> {
    let offset: usize = name_in_header.strip_prefix('/')?.parse().ok()?;
    let rest = long_names.get(offset..)?;
    let length = rest.iter().take(MAX_NAME_BYTES).take_while(|byte| **byte != b'\n').count();
    Some(String::from_utf8_lossy(&rest[..length]).into_owned())
}

pub fn members(source: &mut dyn Source) -> Result<Vec<Member>> {
    let mut members = Vec::new();
    each_member(source, |name, member| {
        members.push(Member { name, bytes: member.table(0, member.size())? });
        Ok(())
    })?;
    Ok(members)
}

/// Where the byte goes that pads the symbol index, or the table of long names, to an even size.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IndexPadding {
    /// The size in the header does not count the byte. Linkers can read such a library, but readelf cannot.
    /// The first recipe asks for this, and its payloads must keep their bytes.
    After,
    /// The size in the header counts the byte.
    Inside,
}

/// A library with a symbol index, and no dates or owners.
pub fn write(members: &[Member], padding: IndexPadding) -> Result<Vec<u8>> {
    let mut index_names: Vec<u8> = Vec::new();
    // For each name in the index, this has the position of the member that defines it.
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
    // Every name is stored as a long name, however short it is.
    let mut long_names: String = members.iter().map(|member| format!("{}{NAME_ENDING}", member.name)).collect();
    if padding == IndexPadding::Inside {
        index_names.resize(index_names.len().next_multiple_of(2), 0);
        long_names += &"\n".repeat(long_names.len() % 2);
    }

    // The index holds the number of symbols, then the offset of each symbol's member, and then the symbols' names.
    // It comes first in the library, so the members' offsets are worked out before anything is written.
    let index_size = size_of::<u32>() * (1 + owners.len()) + index_names.len();
    let stored_size = |size: usize| HEADER_BYTES as usize + size.next_multiple_of(2);
    let mut end = MAGIC.len() + stored_size(index_size) + stored_size(long_names.len());
    let mut offsets = Vec::new();
    for member in members {
        offsets.push(u32::try_from(end)?);
        end += stored_size(member.bytes.len());
    }
    let mut index = u32::try_from(owners.len())?.to_be_bytes().to_vec();
    index.extend(owners.iter().flat_map(|owner| offsets[*owner].to_be_bytes()));
    index.extend(index_names);

    let mut library = Vec::with_capacity(end);
    library.extend(MAGIC);
    let mut append = |name: &str, bytes: &[u8]| {
        let (date, user, group, mode, size) = (0, 0, 0, "644", bytes.len());
        library.extend(format!("{name:<16}{date:<12}{user:<6}{group:<6}{mode:<8}{size:<10}`\n").bytes());
        library.extend_from_slice(bytes);
        library.resize(library.len().next_multiple_of(2), b'\n');
    };
    append("/", &index);
    append("//", long_names.as_bytes());
    let mut name_offset = 0;
    for member in members {
        append(&format!("/{name_offset}"), &member.bytes);
        name_offset += member.name.len() + NAME_ENDING.len();
    }
    Ok(library)
}

#[test]
fn a_needless_byte_of_padding_may_end_a_library() {
    let library = format!("!<arch>\n{:<48}{:<10}`\nab\n", "text/", 2);
    let found = members(&mut library.as_bytes()).unwrap();
    assert!(found.len() == 1 && found[0].bytes == b"ab");
    assert!(members(&mut format!("{library}cut").as_bytes()).is_err());
}
