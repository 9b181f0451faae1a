//! The few tiny ELF files that a payload needs. They are laid out here, not by a crate, because a
//! lock's digest depends on every byte and must outlive crate upgrades.

use object::elf::{self, SectionFlags, SectionHeader64, SectionType, SymbolInfo};
use object::{LittleEndian, U16, U32, U64};

use super::{Header, LE};
use crate::base::names::Arch;

/// Flags of sections: loaded, loaded and writable, and loaded and executable.
const ALLOC: u64 = 2;
const DATA: u64 = ALLOC | 1;
const CODE: u64 = ALLOC | 4;
const SYMBOL_BYTES: u64 = 24;

pub struct StubSymbol<'a> {
    pub name: &'a [u8],
    pub version: &'a str,
    pub info: SymbolInfo,
    /// If false, it satisfies other shared libraries, but new code cannot bind to it.
    pub linkable: bool,
    /// The size of a variable that a program may copy.
    pub variable_bytes: Option<u64>,
}

/// A shared library with no code, to link against in place of the target's.
pub fn link_stub(arch: Arch, soname: &str, symbols: &[StubSymbol]) -> Vec<u8> {
    // These are the indexes of the sections that are listed at the end. The index 0 is no section.
    const TEXT: u16 = 1;
    const STRINGS: u32 = 2;
    const SYMBOLS: u32 = 3;
    const VARIABLES: u16 = 7;
    let mut versions: Vec<&str> = symbols.iter().map(|symbol| symbol.version).filter(|name| *name != soname).collect();
    versions.sort_unstable();
    versions.dedup();
    versions.insert(0, soname);

    let mut table = SymbolTable::new();
    // The table of version numbers starts with two bytes for the null symbol. The top bit hides a symbol from links.
    let mut version_of_symbol = vec![0; 2];
    let mut variables = Vec::new();
    for (address, symbol) in symbols.iter().enumerate() {
        match symbol.variable_bytes {
            Some(size) => table.add_variable(symbol.name, VARIABLES, &mut variables, size),
            None => table.add(symbol.name, symbol.info, elf::STV_DEFAULT, TEXT, address as u64),
        }
        let index = 1 + versions.iter().position(|version| *version == symbol.version).unwrap_or_default() as u16;
        version_of_symbol.extend((index | if symbol.linkable { 0 } else { 0x8000 }).to_le_bytes());
    }
    // Each version is a `Verdef` of 20 bytes, followed by a `Verdaux` of 8 bytes that gives its name.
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

    let mut sections = vec![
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
    if !variables.is_empty() {
        sections.push(Section::new(".data", elf::SHT_PROGBITS, DATA, variables));
    }
    lay_out(arch, elf::ET_DYN, sections)
}

/// An object that does nothing but need these symbols.
pub fn object_needing(arch: Arch, names: &[String]) -> Vec<u8> {
    let mut table = SymbolTable::new();
    names.iter().for_each(|name| table.import(name));
    object(arch, table, Vec::new())
}

/// An object that defines variables of one size.
pub fn zeroed_variables(arch: Arch, names: &[String], size: u64) -> Vec<u8> {
    const VARIABLES: u16 = 4;
    let (mut table, mut variables) = (SymbolTable::new(), Vec::new());
    names.iter().for_each(|name| table.add_variable(name.as_bytes(), VARIABLES, &mut variables, size));
    object(arch, table, vec![Section::new(".data", elf::SHT_PROGBITS, DATA, variables)])
}

/// An object that defines `name`, and fails any link that uses it. A hidden import must be met at the
/// link, even in a shared library, and this one is called `message`. mold takes such an import for
/// address 0 in a shared library, but refuses a reference to it that `is_relative`.
pub fn unlinkable(arch: Arch, name: &str, message: &str, is_relative: bool) -> Vec<u8> {
    const POINTER: u16 = 4;
    let mut table = SymbolTable::new();
    table.add(message.as_bytes(), SymbolInfo::new(elf::STB_GLOBAL, elf::STT_NOTYPE), elf::STV_HIDDEN, 0, 0);
    table.add(name.as_bytes(), SymbolInfo::new(elf::STB_WEAK, elf::STT_NOTYPE), elf::STV_HIDDEN, POINTER, 0);
    let relocation = match arch {
        Arch::X86_64 if is_relative => elf::R_X86_64_PC32,
        Arch::X86_64 => elf::R_X86_64_64,
        Arch::Aarch64 => elf::R_AARCH64_ABS64,
    };
    // One relocation: its offset, the symbol 1 with the type, and its addend.
    let entry = [0, 1 << 32 | u64::from(relocation.0), 0].map(u64::to_le_bytes).concat();
    let sections = vec![
        Section::new(".data", elf::SHT_PROGBITS, DATA, vec![0; 8]),
        Section::new(".rela.data", elf::SHT_RELA, 0, entry).table(2, POINTER.into(), 24),
    ];
    object(arch, table, sections)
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
    // One relocation: the offset of the jump's field, the symbol 1 with the type, and its addend.
    let entry = [before_jump.len() as u64 + field, 1 << 32 | u64::from(relocation.0), addend as u64]
        .map(u64::to_le_bytes)
        .concat();
    let sections = vec![
        Section::new(".text", elf::SHT_PROGBITS, CODE, [before_jump, jump].concat()),
        Section::new(".rela.text", elf::SHT_RELA, 0, entry).table(2, TEXT.into(), 24),
    ];
    object(arch, table, sections)
}

/// A relocatable object. Its symbols take the sections 1 to 3, so the sections of `more` start at the index 4.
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

    /// Appends the variable to `bytes`, which become that section.
    fn add_variable(&mut self, name: &[u8], section: u16, bytes: &mut Vec<u8>, size: u64) {
        let info = SymbolInfo::new(elf::STB_GLOBAL, elf::STT_OBJECT);
        self.add(name, info, elf::STV_DEFAULT, section, bytes.len() as u64);
        // A record ends with its size.
        self.symbols.splice(self.symbols.len() - size_of::<u64>().., size.to_le_bytes());
        bytes.resize(bytes.len() + size as usize, 0);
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

    const HEADER_BYTES: u16 = size_of::<Header>() as u16;
    let mut headers = vec![0; size_of::<SectionHeader64<LittleEndian>>()];
    let mut body = Vec::new();
    let mut name_offset = 1;
    for section in &sections {
        let header = SectionHeader64 {
            sh_name: U32::new(LE, name_offset),
            sh_type: U32::new(LE, section.kind),
            sh_flags: U64::new(LE, SectionFlags(section.flags)),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(LE, u64::from(HEADER_BYTES) + body.len() as u64),
            sh_size: U64::new(LE, section.bytes.len() as u64),
            sh_link: U32::new(LE, section.link),
            sh_info: U32::new(LE, section.info),
            sh_addralign: U64::new(LE, 8),
            sh_entsize: U64::new(LE, section.entry_size),
        };
        headers.extend(object::bytes_of(&header));
        body.extend(&section.bytes);
        body.resize(body.len().next_multiple_of(8), 0);
        name_offset += section.name.len() as u32 + 1;
    }

    let last_section = sections.len() as u16;
    let header = Header {
        e_ident: elf::Ident {
            magic: elf::ELFMAG,
            class: elf::ELFCLASS64,
            data: elf::ELFDATA2LSB,
            version: elf::EV_CURRENT,
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            padding: [0; 7],
        },
        e_type: U16::new(LE, kind),
        e_machine: U16::new(LE, super::machine(arch)),
        e_version: U32::new(LE, 1),
        e_entry: U64::new(LE, 0),
        e_phoff: U64::new(LE, 0),
        e_shoff: U64::new(LE, u64::from(HEADER_BYTES) + body.len() as u64),
        e_flags: U32::new(LE, elf::FileFlags(0)),
        e_ehsize: U16::new(LE, HEADER_BYTES),
        e_phentsize: U16::new(LE, size_of::<elf::ProgramHeader64<LittleEndian>>() as u16),
        e_phnum: U16::new(LE, 0),
        e_shentsize: U16::new(LE, size_of::<SectionHeader64<LittleEndian>>() as u16),
        e_shnum: U16::new(LE, last_section + 1),
        e_shstrndx: U16::new(LE, elf::SymbolSection(last_section)),
    };
    [object::bytes_of(&header), &body, &headers].concat()
}
