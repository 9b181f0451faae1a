//! The few tiny ELF files that a payload needs. They are laid out here, not by a crate, because a
//! lock's digest depends on every byte and must outlive crate upgrades.

use object::elf::{self, SectionType, SymbolInfo};

use crate::base::names::Arch;

const ALLOC: u64 = 2;
const CODE: u64 = ALLOC | 4;
const SYMBOL_BYTES: u64 = 24;

pub struct StubSymbol<'a> {
    pub name: &'a [u8],
    pub version: &'a str,
    pub info: SymbolInfo,
    /// If false, it satisfies other shared libraries, but new code cannot bind to it.
    pub linkable: bool,
}

/// A shared library with no code, to link against in place of the target's.
pub fn link_stub(arch: Arch, soname: &str, symbols: &[StubSymbol]) -> Vec<u8> {
    const TEXT: u16 = 1;
    const STRINGS: u32 = 2;
    const SYMBOLS: u32 = 3;
    let mut versions: Vec<&str> = symbols.iter().map(|symbol| symbol.version).collect();
    versions.sort_unstable();
    versions.dedup();
    versions.insert(0, soname);

    let mut table = SymbolTable::new();
    let mut version_of_symbol = vec![0; 2];
    for (address, symbol) in symbols.iter().enumerate() {
        table.add(symbol.name, symbol.info, elf::STV_DEFAULT, TEXT, address as u64);
        let index = 1 + versions.iter().position(|version| *version == symbol.version).unwrap_or_default() as u16;
        version_of_symbol.extend((index | if symbol.linkable { 0 } else { 0x8000 }).to_le_bytes());
    }
    let mut definitions = Vec::new();
    for (index, version) in versions.iter().enumerate() {
        let next = if index + 1 == versions.len() { 0 } else { 28 };
        definitions.extend([1, u16::from(index == 0), index as u16 + 1, 1].map(u16::to_le_bytes).concat());
        definitions.extend(
            [elf::hash(version.as_bytes()), 20, next, table.intern(version.as_bytes()), 0]
                .map(u32::to_le_bytes)
                .concat(),
        );
    }
    let dynamic =
        [elf::DT_SONAME.0 as u64, table.intern(soname.as_bytes()).into(), 0, 0].map(u64::to_le_bytes).concat();

    let sections = [
        Section::new(".text", elf::SHT_PROGBITS, CODE, vec![0; symbols.len()]),
        Section::new(".dynstr", elf::SHT_STRTAB, ALLOC, table.strings),
        Section::new(".dynsym", elf::SHT_DYNSYM, ALLOC, table.symbols).table(STRINGS, 1, SYMBOL_BYTES),
        Section::new(".gnu.version", elf::SHT_GNU_VERSYM, ALLOC, version_of_symbol).table(SYMBOLS, 0, 2),
        Section::new(".gnu.version_d", elf::SHT_GNU_VERDEF, ALLOC, definitions).table(
            STRINGS,
            versions.len() as u32,
            0,
        ),
        Section::new(".dynamic", elf::SHT_DYNAMIC, ALLOC, dynamic).table(STRINGS, 0, 16),
    ];
    lay_out(arch, elf::ET_DYN, sections.into())
}

/// An object that does nothing but need these symbols.
pub fn object_needing(arch: Arch, names: &[String]) -> Vec<u8> {
    let mut table = SymbolTable::new();
    names.iter().for_each(|name| table.import(name));
    object(arch, table, Vec::new())
}

/// An object with one hidden function that jumps to another.
pub fn forwarder(arch: Arch, from: &str, to: &str, drop_first_argument: bool) -> Vec<u8> {
    const TEXT: u16 = 4;
    let (shift_arguments, jump, relocation, field, addend): (&[u8], &[u8], _, u64, i64) = match arch {
        // mov rdi, rsi; mov rsi, rdx; mov rdx, rcx; mov rcx, r8; jmp
        Arch::X86_64 => {
            (b"\x48\x89\xf7\x48\x89\xd6\x48\x89\xca\x4c\x89\xc1", b"\xe9\0\0\0\0", elf::R_X86_64_PLT32, 1, -4)
        }
        // mov x0, x1; mov x1, x2; mov x2, x3; mov x3, x4; b
        Arch::Aarch64 => (
            b"\xe0\x03\x01\xaa\xe1\x03\x02\xaa\xe2\x03\x03\xaa\xe3\x03\x04\xaa",
            b"\0\0\0\x14",
            elf::R_AARCH64_JUMP26,
            0,
            0,
        ),
    };
    let before_jump = if drop_first_argument { shift_arguments } else { &[] };
    let mut table = SymbolTable::new();
    table.import(to);
    table.add(from.as_bytes(), SymbolInfo::new(elf::STB_WEAK, elf::STT_FUNC), elf::STV_HIDDEN, TEXT, 0);
    let entry = [before_jump.len() as u64 + field, 1 << 32 | u64::from(relocation.0), addend as u64]
        .map(u64::to_le_bytes)
        .concat();
    let sections = vec![
        Section::new(".text", elf::SHT_PROGBITS, CODE, [before_jump, jump].concat()),
        Section::new(".rela.text", elf::SHT_RELA, 0, entry).table(2, TEXT.into(), 24),
    ];
    object(arch, table, sections)
}

fn object(arch: Arch, table: SymbolTable, more: Vec<Section>) -> Vec<u8> {
    let mut sections = vec![
        Section::new(".strtab", elf::SHT_STRTAB, 0, table.strings),
        Section::new(".symtab", elf::SHT_SYMTAB, 0, table.symbols).table(1, 1, SYMBOL_BYTES),
        // Without this, the linker makes the stack executable.
        Section::new(".note.GNU-stack", elf::SHT_PROGBITS, 0, Vec::new()),
    ];
    sections.extend(more);
    lay_out(arch, elf::ET_REL, sections)
}

struct SymbolTable {
    symbols: Vec<u8>,
    strings: Vec<u8>,
}

impl SymbolTable {
    fn new() -> Self {
        Self { symbols: vec![0; SYMBOL_BYTES as usize], strings: vec![0] }
    }

    fn intern(&mut self, name: &[u8]) -> u32 {
        let offset = self.strings.len() as u32;
        self.strings.extend(name.iter().chain(&[0]));
        offset
    }

    fn import(&mut self, name: &str) {
        self.add(name.as_bytes(), SymbolInfo::new(elf::STB_GLOBAL, elf::STT_NOTYPE), elf::STV_DEFAULT, 0, 0);
    }

    fn add(&mut self, name: &[u8], info: SymbolInfo, visibility: elf::SymbolVisibility, section: u16, value: u64) {
        let name = self.intern(name);
        self.symbols.extend(
            [&name.to_le_bytes()[..], &[info.0, visibility.0], &section.to_le_bytes(), &value.to_le_bytes(), &[0; 8]]
                .concat(),
        );
    }
}

struct Section {
    name: &'static str,
    kind: SectionType,
    flags: u64,
    bytes: Vec<u8>,
    link: u32,
    info: u32,
    entry_size: u64,
}

impl Section {
    fn new(name: &'static str, kind: SectionType, flags: u64, bytes: Vec<u8>) -> Self {
        Self { name, kind, flags, bytes, link: 0, info: 0, entry_size: 0 }
    }

    fn table(self, link: u32, info: u32, entry_size: u64) -> Self {
        Self { link, info, entry_size, ..self }
    }
}

/// The file header, each section's bytes, then the section headers. Sections are numbered from 1.
fn lay_out(arch: Arch, kind: elf::FileType, mut sections: Vec<Section>) -> Vec<u8> {
    let names = sections.iter().map(|section| section.name).chain([".shstrtab"]);
    let names: String = names.map(|name| format!("\0{name}")).chain(["\0".into()]).collect();
    sections.push(Section::new(".shstrtab", elf::SHT_STRTAB, 0, names.into_bytes()));

    let (mut body, mut headers) = (Vec::new(), vec![0; 64]);
    let mut name_offset = 1;
    for section in &sections {
        headers.extend([name_offset, section.kind.0].map(u32::to_le_bytes).concat());
        headers.extend(
            [section.flags, 0, 64 + body.len() as u64, section.bytes.len() as u64].map(u64::to_le_bytes).concat(),
        );
        headers.extend([section.link, section.info].map(u32::to_le_bytes).concat());
        headers.extend([8, section.entry_size].map(u64::to_le_bytes).concat());
        body.extend(&section.bytes);
        body.resize(body.len().next_multiple_of(8), 0);
        name_offset += section.name.len() as u32 + 1;
    }
    let last = sections.len() as u16;
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    file.extend([kind.0, super::machine(arch).0, 1, 0].map(u16::to_le_bytes).concat());
    file.extend([0, 0, 64 + body.len() as u64].map(u64::to_le_bytes).concat());
    file.extend([0, 0, 64, 56, 0, 64, last + 1, last].map(u16::to_le_bytes).concat());
    [file, body, headers].concat()
}
