//! Changes what a program or library asks of the loader. New tables go into a segment at the file's end
//! and no code moves, so a file of gigabytes costs only its tables. The `object` crate encodes the records.

mod layout;
mod packed;
mod tables;

use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::elf::{self, DynamicTag, Sym64};
use object::write::elf::Encoder;
use object::{LittleEndian, U16};

use super::LE;
use super::dynamic::{Loadable, VersionEntry};
use super::source::{FileSource, Memory, Source};
use crate::base::version::Version;
use layout::Layout;
use tables::Strings;

/// The version index of a symbol that has no version.
const UNVERSIONED: u16 = 1;

/// What a file is to ask of the loader.
#[derive(Clone, Default, PartialEq)]
pub struct Linkage {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    pub search_path: Vec<String>,
    pub versions: BTreeMap<u16, VersionEntry>,
    /// The symbols that become other imports.
    pub rebound: BTreeMap<Symbol, Symbol>,
    pub private_exports: Option<PrivateExports>,
    pub unpack_relocations: bool,
    pub oldest_kernel: Option<Version>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Symbol {
    pub name: String,
    /// A key of `versions`.
    pub version: Option<u16>,
}

/// Keeps a library's exports apart from those of another copy in the process.
#[derive(Clone, PartialEq)]
pub struct PrivateExports {
    /// For those that have none.
    pub version: u16,
    /// The loader merges unique symbols by name alone, so all but these become weak.
    pub stay_unique: Vec<String>,
}

/// A table's new contents.
struct Table {
    tag: DynamicTag,
    kind: elf::SectionType,
    bytes: Vec<u8>,
    /// Of a version table, how many files or versions it lists.
    count: Option<u32>,
}

struct Editor {
    file: fs_err::File,
    source: FileSource,
    old: Loadable,
    encoder: Encoder<LittleEndian>,
}

pub fn apply(path: &Path, linkage: &Linkage) -> Result<()> {
    let mut source = FileSource::open(path)?;
    let old = Loadable::read(&mut source)?;
    let file = fs_err::OpenOptions::new().write(true).open(path)?;
    let mut editor = Editor { file, source, old, encoder: Encoder::new(LE, true, elf::EM_NONE) };
    let mut strings = Strings::after(editor.old.strings());
    editor.rewrite_symbols(linkage, &mut strings)?;
    if let Some(kernel) = linkage.oldest_kernel.filter(|kernel| Some(*kernel) != editor.old.oldest_kernel) {
        editor.rewrite_kernel_note(kernel)?;
    }
    let mut tables = editor.version_tables(linkage, &mut strings);
    let mut entries = editor.dynamic_entries(linkage, &mut strings);
    if linkage.unpack_relocations {
        tables.push(editor.unpacked_relocations(&mut entries)?);
    }
    tables.push(strings.finish()?);
    Layout::read(&mut editor)?.append(&mut editor, tables, entries)
}

impl Editor {
    fn memory(&mut self) -> Memory<'_> {
        Memory { source: &mut self.source, segments: &self.old.segments }
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        Ok(self.file.file().write_all_at(bytes, offset)?)
    }

    /// The offset and bytes of the table that a tag points to.
    fn table(&mut self, tag: DynamicTag, length: u64) -> Result<(u64, Vec<u8>)> {
        let Some(address) = self.old.tags.get(&tag).copied().filter(|_| length > 0) else { return Ok((0, Vec::new())) };
        let offset = self.memory().offset(address)?;
        Ok((offset, self.source.table(offset, length)?))
    }

    fn rewrite_symbols(&mut self, linkage: &Linkage, strings: &mut Strings) -> Result<()> {
        let count = self.old.symbol_count();
        let (symbols_at, mut symbol_bytes) = self.table(elf::DT_SYMTAB, count as u64 * self.encoder.sym_size())?;
        let (versions_at, mut version_bytes) = self.table(elf::DT_VERSYM, count as u64 * 2)?;
        let symbols = records_mut::<Sym64<LittleEndian>>(&mut symbol_bytes);
        let versions = records_mut::<U16<LittleEndian>>(&mut version_bytes);
        for old in self.old.symbols() {
            let old = old?;
            let (record, version) = (&mut symbols[old.index], old.version.map(|version| version.index));
            let symbol = Symbol { name: String::from_utf8_lossy(old.name).into_owned(), version };
            let mut new_version = version.filter(|index| !linkage.versions.contains_key(index)).map(|_| UNVERSIONED);
            if let Some(new) = linkage.rebound.get(&symbol) {
                if new.name != symbol.name {
                    record.st_name.set(LE, strings.add(&new.name));
                }
                if !old.is_import() {
                    *record = Sym64 { st_name: record.st_name, st_info: record.st_info, ..Sym64::default() };
                }
                new_version = Some(new.version.unwrap_or(UNVERSIONED));
            } else if let Some(private) = linkage.private_exports.as_ref().filter(|_| !old.is_import()) {
                if record.st_bind() == elf::STB_GNU_UNIQUE && !private.stay_unique.contains(&symbol.name) {
                    record.set_st_info(elf::STB_WEAK, record.st_type());
                }
                new_version = version.is_none().then_some(private.version);
            }
            if let Some((slot, index)) = versions.get_mut(old.index).zip(new_version) {
                slot.set(LE, index);
            }
        }
        self.write(symbols_at, &symbol_bytes)?;
        self.write(versions_at, &version_bytes)
    }

    fn rewrite_kernel_note(&mut self, kernel: Version) -> Result<()> {
        const HEAD: &[u8] = b"\x04\0\0\0\x10\0\0\0\x01\0\0\0GNU\0\0\0\0\0";
        let notes: Vec<_> = self.old.segments_of(elf::PT_NOTE).copied().collect();
        for note in notes {
            let start = note.p_offset.get(LE);
            let bytes = self.source.table(start, note.p_filesz.get(LE))?;
            if let Some(at) = bytes.windows(HEAD.len() + 12).position(|window| window.starts_with(HEAD)) {
                let numbers = [kernel.major(), kernel.minor(), 0].map(u32::to_le_bytes);
                self.write(start + (at + HEAD.len()) as u64, numbers.as_flattened())?;
            }
        }
        Ok(())
    }
}

impl Linkage {
    /// The index of a version that `library` must define, which is added if it is new.
    pub fn need_version(&mut self, library: &str, name: &str) -> Result<u16> {
        self.version_index(Some(library), name)
    }

    pub fn define_version(&mut self, name: &str) -> Result<u16> {
        self.version_index(None, name)
    }

    fn version_index(&mut self, library: Option<&str>, name: &str) -> Result<u16> {
        let is_it = |version: &&VersionEntry| version.name == name && version.needed_from.as_deref() == library;
        if let Some(known) = self.versions.values().find(is_it) {
            return Ok(known.index);
        }
        let index = self.versions.keys().last().unwrap_or(&UNVERSIONED).checked_add(1);
        let index = index.context("its symbol versions are damaged")?;
        ensure!(index < 0x8000, "it has no room for another symbol version");
        let needed_from = library.map(String::from);
        self.versions.insert(index, VersionEntry { index, name: name.into(), needed_from, weak: false });
        Ok(index)
    }
}

fn records_mut<T: object::Pod>(bytes: &mut [u8]) -> &mut [T] {
    object::slice_from_bytes_mut(bytes, bytes.len() / size_of::<T>()).map_or(&mut [], |(records, _)| records)
}

#[test]
fn mutated_files_never_panic_the_editor() {
    let (sample, file) = (fs_err::read("/bin/true").unwrap(), tempfile::NamedTempFile::new().unwrap());
    let mut linkage = Linkage { needed: vec!["libnew.so".into()], unpack_relocations: true, ..Linkage::default() };
    (linkage.oldest_kernel, linkage.private_exports) = (
        Some(Version::new(2, 6)),
        Some(PrivateExports { version: linkage.define_version("NEW").unwrap(), stay_unique: Vec::new() }),
    );
    let edit = |bytes: &[u8]| {
        fs_err::write(&file, bytes).unwrap();
        apply(file.path(), &linkage).and_then(|()| Loadable::read(&mut FileSource::open(file.path())?))
    };
    let edited = edit(&sample).unwrap();
    assert!(edited.needed == linkage.needed && edited.versions == linkage.versions);
    crate::base::mutation::of_bytes(&[sample], |bytes| drop(edit(bytes)));
}
