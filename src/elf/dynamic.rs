//! A program or shared library as the loader sees it: through program headers, never sections,
//! which may be stripped or lie at the far end of a compressed file.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use object::elf::{self, Dyn64, DynamicTag, ProgramHeader64, Sym64, Verdaux, Verdef, Vernaux, Verneed, Versym};
use object::read::elf::NoteIterator;
use object::{LittleEndian, U32};

use super::relocations;
use super::source::{Memory, Source};
use super::{Header, LE, name_at, record, records, text_at};
use crate::base::version::Version;

const MAX_DYNAMIC_BYTES: u64 = 64 << 10;
const MAX_VERSION_TABLE_BYTES: u64 = 256 << 10;
const MAX_VERSIONS: usize = 4096;
const MAX_SEGMENTS: u16 = 1024;

#[derive(Clone, Default)]
pub struct Loadable {
    pub interpreter: Option<String>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// Not yet split at colons.
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub tags: HashMap<DynamicTag, u64>,
    /// The dynamic section, in order.
    pub(super) entries: Vec<(DynamicTag, u64)>,
    pub executable_stack: bool,
    pub oldest_kernel: Option<Version>,
    /// One bit for each x86-64 level that the file says it needs.
    pub isa_levels: u32,
    pub versions: BTreeMap<u16, VersionEntry>,
    pub segments: Vec<Segment>,
    strings: Vec<u8>,
    symbols: Vec<u8>,
    symbol_versions: Vec<u8>,
}

#[derive(Clone, PartialEq)]
pub struct VersionEntry {
    pub index: u16,
    pub name: String,
    /// The library that must define it; `None` for the file's own versions.
    pub needed_from: Option<String>,
    pub weak: bool,
}

pub struct DynamicSymbol<'a> {
    pub index: usize,
    pub name: &'a [u8],
    pub info: elf::SymbolInfo,
    pub defined: bool,
    pub version: Option<&'a VersionEntry>,
    /// Kept for old programs, and not offered to new links.
    pub compatibility_only: bool,
}

impl DynamicSymbol<'_> {
    /// True also for a variable that a program copies out of a library.
    pub fn is_import(&self) -> bool {
        !self.defined || self.version.is_some_and(|version| version.needed_from.is_some())
    }

    pub fn is_weak(&self) -> bool {
        self.info.st_bind() == elf::STB_WEAK
    }
}

pub type Segment = ProgramHeader64<LittleEndian>;

impl Loadable {
    pub fn read(source: &mut dyn Source) -> Result<Self> {
        let start = source.table(0, size_of::<Header>() as u64)?;
        ensure!(super::is_64_bit_little_endian(&start), "it is not a 64-bit little-endian ELF file");
        let header: &Header = record(&start, 0)?;
        let count = header.e_phnum.get(LE);
        ensure!((1..=MAX_SEGMENTS).contains(&count), "it has {count} program headers");
        let table = source.table(header.e_phoff.get(LE), u64::from(count) * size_of::<Segment>() as u64)?;
        let mut segments = records::<Segment>(&table).to_vec();
        // Going backwards in a compressed file means starting again.
        segments.sort_by_key(|segment| segment.p_offset.get(LE));

        let mut file = Self::default();
        let mut dynamic = Vec::new();
        for segment in segments
            .iter()
            .filter(|segment| segment.p_filesz.get(LE) > 0 || segment.p_type.get(LE) == elf::PT_GNU_STACK)
        {
            let (offset, size) = (segment.p_offset.get(LE), segment.p_filesz.get(LE));
            let small = size.min(MAX_DYNAMIC_BYTES);
            match segment.p_type.get(LE) {
                elf::PT_LOAD => ensure!(
                    offset.saturating_add(size) <= source.size(),
                    "it is cut short: a segment lies past its end"
                ),
                elf::PT_INTERP => file.interpreter = Some(text_at(&source.table(offset, small)?, 0_u32)?),
                elf::PT_NOTE => file.read_notes(&source.table(offset, small)?, segment.p_align.get(LE)),
                elf::PT_DYNAMIC => dynamic = source.table(offset, small)?,
                elf::PT_GNU_STACK => file.executable_stack = segment.p_flags.get(LE).0 & elf::PF_X.0 != 0,
                _ => {}
            }
        }
        let entries =
            records::<Dyn64<LittleEndian>>(&dynamic).iter().map(|entry| (entry.d_tag.get(LE), entry.d_val.get(LE)));
        let entries: Vec<_> = entries.take_while(|(tag, _)| *tag != elf::DT_NULL).collect();
        if !entries.is_empty() {
            file.tags = entries.iter().copied().collect();
            file.read_tables(&mut Memory { source, segments: &segments })?;
        }
        for (tag, value) in entries.iter().copied() {
            match tag {
                elf::DT_NEEDED => file.needed.push(file.short_text(value)?),
                elf::DT_SONAME => file.soname = Some(file.short_text(value)?),
                _ => {}
            }
        }
        let text = |tag| file.tags.get(&tag).map(|offset| text_at(&file.strings, *offset)).transpose();
        Ok(Self { rpath: text(elf::DT_RPATH)?, runpath: text(elf::DT_RUNPATH)?, segments, entries, ..file })
    }

    pub fn has_flag(&self, flag: elf::DynamicFlags) -> bool {
        self.tags.get(&elf::DT_FLAGS).is_some_and(|flags| flags & flag.0 != 0)
    }

    pub fn has_flag_1(&self, flag: elf::DynamicFlags1) -> bool {
        self.tags.get(&elf::DT_FLAGS_1).is_some_and(|flags| flags & flag.0 != 0)
    }

    pub fn segments_of(&self, kind: elf::ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.p_type.get(LE) == kind)
    }

    pub(super) fn strings(&self) -> &[u8] {
        &self.strings
    }

    pub fn symbol_count(&self) -> usize {
        self.symbols.len() / size_of::<Sym64<LittleEndian>>()
    }

    /// Every symbol that other files can see or must supply.
    pub fn symbols(&self) -> impl Iterator<Item = Result<DynamicSymbol<'_>>> {
        let versions = records::<Versym<LittleEndian>>(&self.symbol_versions);
        let symbols = records::<Sym64<LittleEndian>>(&self.symbols).iter().enumerate();
        symbols.filter(|(_, symbol)| symbol.st_bind() != elf::STB_LOCAL).map(move |(index, symbol)| {
            let version = versions.get(index).map_or(0, |version| version.0.get(LE).0);
            Ok(DynamicSymbol {
                index,
                name: name_at(&self.strings, symbol.st_name.get(LE).into())?,
                info: symbol.st_info,
                defined: symbol.st_shndx.get(LE) != elf::SHN_UNDEF,
                version: self.versions.get(&(version & 0x7fff)),
                compatibility_only: version & 0x8000 != 0,
            })
        })
    }

    /// Frees the large tables.
    pub fn without_symbols(self) -> Self {
        Self {
            strings: Vec::new(),
            entries: Vec::new(),
            symbols: Vec::new(),
            symbol_versions: Vec::new(),
            versions: BTreeMap::new(),
            ..self
        }
    }

    fn short_text(&self, offset: impl Into<u64>) -> Result<String> {
        let text = text_at(&self.strings, offset)?;
        ensure!(text.len() <= 4096, "a library or version name is longer than 4096 bytes");
        Ok(text)
    }

    fn read_notes(&mut self, bytes: &[u8], align: u64) {
        let Ok(mut notes) = NoteIterator::<Header>::new(LE, align, bytes) else { return };
        while let Ok(Some(note)) = notes.next() {
            let words = records::<U32<LittleEndian>>(note.desc());
            if let (b"GNU", elf::NT_GNU_ABI_TAG, [_, major, minor, patch]) = (note.name(), note.n_type(LE), words) {
                self.oldest_kernel = format!("{}.{}.{}", major.get(LE), minor.get(LE), patch.get(LE)).parse().ok();
            }
            let Some(mut properties) = note.gnu_properties(LE) else { continue };
            while let Ok(Some(property)) = properties.next() {
                if property.pr_type() == elf::GNU_PROPERTY_X86_ISA_1_NEEDED {
                    self.isa_levels = property.data_u32(LE).unwrap_or_default();
                }
            }
        }
    }

    fn read_tables(&mut self, memory: &mut Memory) -> Result<()> {
        let tag = |tag| self.tags.get(&tag).copied();
        let (Some(strings), Some(length)) = (tag(elf::DT_STRTAB), tag(elf::DT_STRSZ)) else {
            anyhow::bail!("its dynamic section names no string table");
        };
        let count = self.count_symbols(memory)?;
        let (mut needs, mut definitions) = (Vec::new(), Vec::new());
        let mut tables = [
            (Some(strings), Some(length), &mut self.strings),
            (tag(elf::DT_SYMTAB), Some(count * size_of::<Sym64<LittleEndian>>() as u64), &mut self.symbols),
            (tag(elf::DT_VERSYM), Some(count * 2), &mut self.symbol_versions),
            (tag(elf::DT_VERNEED), None, &mut needs),
            (tag(elf::DT_VERDEF), None, &mut definitions),
        ];
        tables.sort_by_key(|(address, ..)| *address);
        for (address, length, table) in tables {
            let Some(address) = address else { continue };
            let offset = memory.offset(address)?;
            *table = match length {
                Some(length) => memory.source.table(offset, length)?,
                None => memory.source.peek(offset, MAX_VERSION_TABLE_BYTES)?,
            };
        }
        self.read_versions(&needs, &definitions)
    }

    fn read_versions(&mut self, needs: &[u8], definitions: &[u8]) -> Result<()> {
        let mut budget = MAX_VERSIONS;
        for (offset, need) in chain::<Verneed<LittleEndian>>(needs, 0, &mut budget, |need| need.vn_next)? {
            let first = offset + u64::from(need.vn_aux.get(LE));
            for (_, version) in chain::<Vernaux<LittleEndian>>(needs, first, &mut budget, |version| version.vna_next)? {
                let entry = VersionEntry {
                    index: version.vna_other.get(LE).0 & 0x7fff,
                    name: self.short_text(version.vna_name.get(LE))?,
                    needed_from: Some(self.short_text(need.vn_file.get(LE))?),
                    weak: version.vna_flags.get(LE).0 & elf::VER_FLG_WEAK.0 != 0,
                };
                self.versions.insert(entry.index, entry);
            }
        }
        for (offset, version) in chain::<Verdef<LittleEndian>>(definitions, 0, &mut budget, |version| version.vd_next)?
        {
            if version.vd_flags.get(LE).0 & elf::VER_FLG_BASE.0 == 0 {
                let name: &Verdaux<LittleEndian> = record(definitions, offset + u64::from(version.vd_aux.get(LE)))?;
                let entry = VersionEntry {
                    index: version.vd_ndx.get(LE).0,
                    name: self.short_text(name.vda_name.get(LE))?,
                    needed_from: None,
                    weak: false,
                };
                self.versions.insert(entry.index, entry);
            }
        }
        Ok(())
    }

    /// Nothing states the symbol table's length, so it is worked out from the tables that index it.
    fn count_symbols(&self, memory: &mut Memory) -> Result<u64> {
        let tag = |tag| self.tags.get(&tag).copied();
        if let Some(address) = tag(elf::DT_HASH) {
            return Ok(memory.words(address, 2)?[1].into());
        }
        if let Some(address) = tag(elf::DT_GNU_HASH) {
            let header: Vec<u64> = memory.words(address, 3)?.into_iter().map(u64::from).collect();
            let (bucket_count, first_hashed) = (header[0], header[1]);
            let buckets = address.saturating_add(16 + header[2] * 8);
            let last_start = memory.words(buckets, bucket_count)?.into_iter().max().map_or(0, u64::from);
            if last_start >= first_hashed.max(1) {
                let chain = memory.offset(buckets.saturating_add((bucket_count + last_start - first_hashed) * 4))?;
                let chain = memory.source.peek(chain, 64 << 10)?;
                let length = records::<U32<LittleEndian>>(&chain).iter().position(|hash| hash.get(LE) & 1 == 1);
                return Ok(last_start + length.context("its symbol hash table has no end")? as u64 + 1);
            }
        }
        // A file that exports nothing has an empty hash table, but its relocations name its imports.
        let mut count = 0;
        relocations::each(&self.tags, memory, |entry| count = count.max(u64::from(entry.r_sym(LE, false)) + 1))?;
        Ok(count)
    }
}

/// Follows records that each give the distance to the next.
fn chain<'a, T: object::Pod>(
    table: &'a [u8],
    mut offset: u64,
    budget: &mut usize,
    next: fn(&T) -> U32<LittleEndian>,
) -> Result<Vec<(u64, &'a T)>> {
    let mut found = Vec::new();
    while !table.is_empty() {
        *budget = budget
            .checked_sub(1)
            .with_context(|| format!("it has more than the limit of {MAX_VERSIONS} symbol versions"))?;
        let entry = record(table, offset)?;
        found.push((offset, entry));
        match next(entry).get(LE) {
            0 => break,
            distance => offset += u64::from(distance),
        }
    }
    Ok(found)
}
