//! Reads the symbols of a relocatable object, and edits their records in place.

use anyhow::{Context, Result};
use object::LittleEndian;
use object::elf::{self, SectionHeader64, Sym64, SymbolInfo};

use super::source::Source;
use super::{Header, LE, name_at, record, records};

type SectionHeader = SectionHeader64<LittleEndian>;
type Record = Sym64<LittleEndian>;

#[derive(Default)]
pub struct Object {
    symbols_offset: u64,
    symbols: Vec<u8>,
    strings: Vec<u8>,
}

pub struct ObjectSymbol<'a> {
    pub name: &'a [u8],
    pub defined: bool,
    pub weak: bool,
    /// Where the file keeps this symbol's record.
    offset: usize,
}

impl Object {
    pub fn read(source: &mut dyn Source) -> Result<Self> {
        let start = source.table(0, size_of::<Header>() as u64)?;
        let header: &Header = record(&start, 0)?;
        let (offset, entry_size) = (header.e_shoff.get(LE), size_of::<SectionHeader>() as u64);
        let count = match header.e_shnum.get(LE) {
            // A count that overflows the header is kept in the first section.
            0 if offset != 0 => record::<SectionHeader>(&source.table(offset, entry_size)?, 0)?.sh_size.get(LE),
            count => count.into(),
        };
        let table = source.table(offset, count.saturating_mul(entry_size))?;
        let sections = records::<SectionHeader>(&table);
        let Some(symbols) = sections.iter().find(|section| section.sh_type.get(LE) == elf::SHT_SYMTAB) else {
            return Ok(Self::default());
        };
        let strings = sections.get(symbols.sh_link.get(LE) as usize).context("its symbol table has no names")?;
        let mut read = |section: &SectionHeader| source.table(section.sh_offset.get(LE), section.sh_size.get(LE));
        Ok(Self { symbols_offset: symbols.sh_offset.get(LE), symbols: read(symbols)?, strings: read(strings)? })
    }

    /// Every symbol that other objects can see or must supply.
    pub fn symbols(&self) -> impl Iterator<Item = Result<ObjectSymbol<'_>>> {
        let symbols = records::<Record>(&self.symbols).iter().enumerate();
        symbols.filter(|(_, symbol)| symbol.st_bind() != elf::STB_LOCAL).map(|(index, symbol)| {
            Ok(ObjectSymbol {
                name: name_at(&self.strings, symbol.st_name.get(LE).into())?,
                defined: symbol.st_shndx.get(LE) != elf::SHN_UNDEF,
                weak: symbol.st_bind() == elf::STB_WEAK,
                offset: self.symbols_offset as usize + index * size_of::<Record>(),
            })
        })
    }
}

/// Hides every definition, so that no link can export it, whatever flags that link has.
pub fn hide_definitions(bytes: &mut [u8]) -> Result<()> {
    edit_definitions(bytes, |_, record| record.st_other = record.st_other.with_visibility(elf::STV_HIDDEN))
}

/// Turns these definitions into imports.
pub fn undefine(bytes: &mut [u8], names: &[String]) -> Result<()> {
    if names.is_empty() {
        return Ok(());
    }
    edit_definitions(bytes, |name, record| {
        if names.iter().any(|wanted| wanted.as_bytes() == name) {
            let st_info = SymbolInfo::new(elf::STB_GLOBAL, elf::STT_NOTYPE);
            *record = Record { st_name: record.st_name, st_info, ..Record::default() };
        }
    })
}

/// Turns `STB_GNU_UNIQUE` definitions into weak definitions. The loader keeps one copy of a unique symbol for the
/// process, by its name alone, so a symbol version could not keep two libraries' copies apart.
pub fn weaken_unique(bytes: &mut [u8]) -> Result<()> {
    edit_definitions(bytes, |_, record| {
        if record.st_bind() == elf::STB_GNU_UNIQUE {
            record.st_info = SymbolInfo::new(elf::STB_WEAK, record.st_type());
        }
    })
}

fn edit_definitions(bytes: &mut [u8], edit: impl Fn(&[u8], &mut Record)) -> Result<()> {
    for symbol in Object::read(&mut &*bytes)?.symbols() {
        let symbol = symbol?;
        if symbol.defined {
            let (record, _) =
                object::from_bytes_mut(&mut bytes[symbol.offset..]).ok().context("a symbol is cut short")?;
            edit(symbol.name, record);
        }
    }
    Ok(())
}
