//! Reads a program or library as the loader does: through the program headers and the dynamic section.
//!
//! Section headers are never used, because they may be stripped or lie at the far end of a compressed file.
//! Going backwards in a compressed file means inflating it again, so the parts are read in the file's order.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use object::elf::{self, Dyn64, DynamicTag, Sym64, Versym};
use object::read::elf::NoteIterator;
use object::{LittleEndian, U32};
use serde::Deserialize;

pub use super::versions::VersionEntry;

use super::memory::{Memory, Segment};
use super::relocations::{self, Tags, Use};
use super::source::Source;
use super::versions::{self, HIDDEN_BIT, INDEX_BITS};
use super::{Header, LE, name_at, record, records, short_text_at, text_at};
use crate::base::version::Version;

/// The parts of one build of glibc call each other at this symbol version, whose symbols may change in any build.
pub const GLIBC_PRIVATE: &str = "GLIBC_PRIVATE";
/// No more than this is read of the dynamic section, of a segment of notes, or of the loader's path.
const MAX_SMALL_SEGMENT_BYTES: u64 = 64 << 10;
/// Nothing states the size of a table of versions, so this much is read.
pub(super) const MAX_VERSION_TABLE_BYTES: u64 = 256 << 10;
const MAX_HASH_CHAIN_BYTES: u64 = 64 << 10;
/// The type of the notes in `.note.dlopen`, which systemd has defined.
const DLOPEN_NOTE: elf::NoteType = elf::NoteType(0x407c_0c0a);
const MAX_SEGMENTS: u16 = 1024;
const SYMBOL_BYTES: u64 = size_of::<Sym64<LittleEndian>>() as u64;

#[derive(Clone, Default)]
pub struct Loadable {
    /// The path of the loader that starts a program.
    pub interpreter: Option<String>,
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// The two search paths are not yet split at their colons.
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    /// The libraries that the file's notes say it may open with `dlopen`.
    pub opened_by_name: Vec<String>,
    pub tags: Tags,
    /// The dynamic section in its order, with the tags that occur more than once.
    pub(super) entries: Vec<(DynamicTag, u64)>,
    pub executable_stack: bool,
    /// The oldest Linux that the file's note asks for.
    pub oldest_kernel: Option<Version>,
    /// One bit for each x86-64 level that the file says it needs.
    pub isa_levels: u32,
    /// The symbol versions that the file needs or defines, by their indexes.
    pub versions: BTreeMap<u16, VersionEntry>,
    /// In the order of their offsets in the file.
    pub segments: Vec<Segment>,
    /// The raw bytes of the string table, the symbol table, and the table with each symbol's version number.
    strings: Vec<u8>,
    symbols: Vec<u8>,
    symbol_versions: Vec<u8>,
}

pub struct DynamicSymbol<'a> {
    pub index: usize,
    pub name: &'a [u8],
    pub info: elf::SymbolInfo,
    pub defined: bool,
    /// The symbol's `st_value`.
    pub value: u64,
    pub version: Option<&'a VersionEntry>,
    /// The symbol is kept for old programs, and is not offered to new links.
    pub compatibility_only: bool,
}

impl DynamicSymbol<'_> {
    /// A variable that a program copies out of a library is defined and yet an import. Its version shows that.
    pub fn is_import(&self) -> bool {
        !self.defined || self.version.is_some_and(|version| version.needed_from.is_some())
    }

    /// Whether this import stands for an entry of the program's own PLT. A program at a fixed address does that for
    /// a function whose address it takes, so that address is never null, even if nothing defines the function.
    pub fn has_fixed_address(&self) -> bool {
        !self.defined && self.value != 0
    }

    pub fn is_weak(&self) -> bool {
        self.info.st_bind() == elf::STB_WEAK
    }

    pub fn version_index(&self) -> Option<u16> {
        self.version.map(|version| version.index)
    }
}

impl Loadable {
    pub fn read(source: &mut dyn Source) -> Result<Self> {
        let segments = read_program_headers(source)?;
        let mut file = Self::default();
        for segment in &segments {
            file.read_segment(segment, source)?;
        }
        if !file.entries.is_empty() {
            file.tags = file.entries.iter().copied().collect();
            file.read_tables(&mut Memory { source, segments: &segments })?;
            file.read_names()?;
        }
        file.segments = segments;
        Ok(file)
    }

    pub fn has_flag(&self, flag: elf::DynamicFlags) -> bool {
        self.tag(elf::DT_FLAGS).is_some_and(|flags| flags & flag.0 != 0)
    }

    /// Like `has_flag`, for the second word of flags, `DT_FLAGS_1`.
    pub fn has_flag_1(&self, flag: elf::DynamicFlags1) -> bool {
        self.tag(elf::DT_FLAGS_1).is_some_and(|flags| flags & flag.0 != 0)
    }

    pub fn segments_of(&self, kind: elf::ProgramType) -> impl Iterator<Item = &Segment> {
        self.segments.iter().filter(move |segment| segment.p_type.get(LE) == kind)
    }

    pub(super) fn tag(&self, tag: DynamicTag) -> Option<u64> {
        self.tags.get(&tag).copied()
    }

    pub(super) fn strings(&self) -> &[u8] {
        &self.strings
    }

    pub fn symbol_count(&self) -> usize {
        self.symbols.len() / SYMBOL_BYTES as usize
    }

    /// Every symbol that other files can see or must supply.
    pub fn symbols(&self) -> impl Iterator<Item = Result<DynamicSymbol<'_>>> {
        let numbered = records::<Sym64<LittleEndian>>(&self.symbols).iter().enumerate();
        let visible = numbered.filter(|(_, symbol)| symbol.st_bind() != elf::STB_LOCAL);
        visible.map(|(index, symbol)| self.decode_symbol(index, symbol))
    }

    /// How the relocations use each symbol, by the symbol's index. `source` is the file that was read.
    pub fn symbol_uses(&self, source: &mut dyn Source) -> Result<Vec<Use>> {
        relocations::uses(&self.tags, &mut Memory { source, segments: &self.segments }, self.symbol_count())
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

    fn decode_symbol(&self, index: usize, symbol: &Sym64<LittleEndian>) -> Result<DynamicSymbol<'_>> {
        let version_numbers = records::<Versym<LittleEndian>>(&self.symbol_versions);
        let version_number = version_numbers.get(index).map_or(0, |number| number.0.get(LE).0);
        Ok(DynamicSymbol {
            index,
            name: name_at(&self.strings, symbol.st_name.get(LE).into())?,
            info: symbol.st_info,
            defined: symbol.st_shndx.get(LE) != elf::SHN_UNDEF,
            value: symbol.st_value.get(LE),
            version: self.versions.get(&(version_number & INDEX_BITS)),
            compatibility_only: version_number & HIDDEN_BIT != 0,
        })
    }

    fn read_segment(&mut self, segment: &Segment, source: &mut dyn Source) -> Result<()> {
        let offset = segment.p_offset.get(LE);
        let size = segment.p_filesz.get(LE);
        let file_size = source.size();
        let mut contents = || source.table(offset, size.min(MAX_SMALL_SEGMENT_BYTES));
        match segment.p_type.get(LE) {
            elf::PT_GNU_STACK => self.executable_stack = segment.p_flags.get(LE).0 & elf::PF_X.0 != 0,
            // A file of debug information keeps the program headers, and has none of the segments' contents.
            _ if size == 0 => {}
            elf::PT_LOAD => {
                ensure!(offset.saturating_add(size) <= file_size, "it is cut short: a segment lies past its end")
            }
            elf::PT_INTERP => self.interpreter = Some(text_at(&contents()?, 0_u32)?),
            elf::PT_NOTE => self.read_notes(&contents()?, segment.p_align.get(LE)),
            elf::PT_DYNAMIC => self.entries = dynamic_entries(&contents()?),
            _ => {}
        }
        Ok(())
    }

    /// Damaged notes are passed over, because they do not keep a file from loading.
    fn read_notes(&mut self, bytes: &[u8], alignment: u64) {
        let Ok(mut notes) = NoteIterator::<Header>::new(LE, alignment, bytes) else { return };
        while let Ok(Some(note)) = notes.next() {
            let is_abi_tag = note.name() == b"GNU" && note.n_type(LE) == elf::NT_GNU_ABI_TAG;
            if is_abi_tag && let [_system, major, minor, patch] = records::<U32<LittleEndian>>(note.desc()) {
                self.oldest_kernel = format!("{}.{}.{}", major.get(LE), minor.get(LE), patch.get(LE)).parse().ok();
            }
            if note.name() == b"FDO" && note.n_type(LE) == DLOPEN_NOTE {
                self.opened_by_name.extend(names_in_dlopen_note(note.desc()));
            }
            let Some(mut properties) = note.gnu_properties(LE) else { continue };
            while let Ok(Some(property)) = properties.next() {
                if property.pr_type() == elf::GNU_PROPERTY_X86_ISA_1_NEEDED {
                    self.isa_levels = property.data_u32(LE).unwrap_or_default();
                }
            }
        }
    }

    /// Reads the tables of strings, symbols and versions that the dynamic section points to.
    fn read_tables(&mut self, memory: &mut Memory) -> Result<()> {
        let (Some(_), Some(strings_bytes)) = (self.tag(elf::DT_STRTAB), self.tag(elf::DT_STRSZ)) else {
            bail!("its dynamic section names no string table");
        };
        let symbol_count = self.count_symbols(memory)?;
        let mut version_needs = Vec::new();
        let mut version_definitions = Vec::new();
        // Each table's tag, its size if that is known, and where its bytes go.
        let mut tables = [
            (elf::DT_STRTAB, Some(strings_bytes), &mut self.strings),
            (elf::DT_SYMTAB, Some(symbol_count * SYMBOL_BYTES), &mut self.symbols),
            (elf::DT_VERSYM, Some(symbol_count * 2), &mut self.symbol_versions),
            (elf::DT_VERNEED, None, &mut version_needs),
            (elf::DT_VERDEF, None, &mut version_definitions),
        ];
        tables.sort_by_key(|(tag, ..)| self.tags.get(tag));
        for (tag, size, bytes) in tables {
            let Some(&address) = self.tags.get(&tag) else { continue };
            let offset = memory.offset(address)?;
            *bytes = match size {
                Some(size) => memory.source.table(offset, size)?,
                None => memory.source.peek(offset, MAX_VERSION_TABLE_BYTES)?,
            };
        }
        self.versions = versions::read(&version_needs, &version_definitions, &self.strings)?;
        Ok(())
    }

    /// Reads the entries of the dynamic section whose values are offsets in the string table.
    fn read_names(&mut self) -> Result<()> {
        for &(tag, offset) in &self.entries {
            match tag {
                elf::DT_NEEDED => self.needed.push(short_text_at(&self.strings, offset)?),
                elf::DT_SONAME => self.soname = Some(short_text_at(&self.strings, offset)?),
                _ => {}
            }
        }
        if let Some(offset) = self.tag(elf::DT_RPATH) {
            self.rpath = Some(text_at(&self.strings, offset)?);
        }
        if let Some(offset) = self.tag(elf::DT_RUNPATH) {
            self.runpath = Some(text_at(&self.strings, offset)?);
        }
        Ok(())
    }

    /// Nothing states the symbol table's length, so it is worked out from the tables that refer to symbols.
    fn count_symbols(&self, memory: &mut Memory) -> Result<u64> {
        if let Some(address) = self.tag(elf::DT_HASH) {
            // The old hash table begins with its number of buckets and its number of symbols.
            let header = memory.words(address, 2)?;
            return Ok(header[1].into());
        }
        if let Some(address) = self.tag(elf::DT_GNU_HASH)
            && let Some(count) = count_by_gnu_hash(address, memory)?
        {
            return Ok(count);
        }
        // A file that exports nothing has an empty hash table, but its relocations name its imports.
        relocations::symbol_count(&self.tags, memory)
    }
}

fn read_program_headers(source: &mut dyn Source) -> Result<Vec<Segment>> {
    let start = source.table(0, size_of::<Header>() as u64)?;
    ensure!(super::is_64_bit_little_endian(&start), "it is not a 64-bit little-endian ELF file");
    let header: &Header = record(&start, 0)?;
    let count = header.e_phnum.get(LE);
    ensure!((1..=MAX_SEGMENTS).contains(&count), "it has {count} program headers");
    let table = source.table(header.e_phoff.get(LE), u64::from(count) * size_of::<Segment>() as u64)?;
    let mut segments = records::<Segment>(&table).to_vec();
    segments.sort_by_key(|segment| segment.p_offset.get(LE));
    Ok(segments)
}

/// The note holds a list in JSON, which ends with a zero. Each item has the names of one library's releases.
fn names_in_dlopen_note(description: &[u8]) -> Vec<String> {
    #[derive(Deserialize)]
    struct Library {
        soname: Vec<String>,
    }
    let json = description.split(|byte| *byte == 0).next().unwrap_or_default();
    let libraries: Vec<Library> = serde_json::from_slice(json).unwrap_or_default();
    libraries.into_iter().flat_map(|library| library.soname).collect()
}

fn dynamic_entries(section: &[u8]) -> Vec<(DynamicTag, u64)> {
    let entries =
        records::<Dyn64<LittleEndian>>(section).iter().map(|entry| (entry.d_tag.get(LE), entry.d_val.get(LE)));
    entries.take_while(|(tag, _)| *tag != elf::DT_NULL).collect()
}

/// The number of symbols, from the GNU hash table at an address. `None` if the hash table is empty.
///
/// The table has a header, a Bloom filter, the buckets, and then one word for each hashed symbol. A bucket holds the
/// index of the first symbol of a chain, and the lowest bit of a symbol's word marks the end of a chain. So the last
/// symbol ends the chain that starts last.
fn count_by_gnu_hash(address: u64, memory: &mut Memory) -> Result<Option<u64>> {
    const HEADER_BYTES: u64 = 16;
    let header = memory.words(address, 3)?;
    let bucket_count = u64::from(header[0]);
    let first_hashed_symbol = u64::from(header[1]);
    let filter_bytes = u64::from(header[2]) * 8;

    let buckets_address = address.saturating_add(HEADER_BYTES + filter_bytes);
    let buckets = memory.words(buckets_address, bucket_count)?;
    let last_chain_start = buckets.into_iter().max().map_or(0, u64::from);
    if last_chain_start == 0 || last_chain_start < first_hashed_symbol {
        return Ok(None);
    }
    let words_before_chain = bucket_count + last_chain_start - first_hashed_symbol;
    let chain_offset = memory.offset(buckets_address.saturating_add(words_before_chain * 4))?;
    let chain = memory.source.peek(chain_offset, MAX_HASH_CHAIN_BYTES)?;
    let last_in_chain = records::<U32<LittleEndian>>(&chain).iter().position(|word| word.get(LE) & 1 == 1);
    let last_in_chain = last_in_chain.context("its symbol hash table has no end")?;
    Ok(Some(last_chain_start + last_in_chain as u64 + 1))
}
