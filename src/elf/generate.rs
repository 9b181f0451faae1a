//! The few tiny ELF files that a payload needs. They are laid out here, not by a crate, because a
//! lock's digest depends on every byte and must outlive crate upgrades.

use object::elf::{self, SectionFlags, SectionHeader64, SectionType, SymbolInfo};
use object::{LittleEndian, U16, U32, U64};

use super::versions::HIDDEN_BIT;
use super::{Header, LE};
use crate::base::names::Arch;

/// Flags of sections: loaded, loaded and writable, and loaded and executable.
const ALLOC: u64 = 2;
const DATA: u64 = ALLOC | 1;
const CODE: u64 = ALLOC | 4;
/// The size of one entry in each kind of table.
const SYMBOL_BYTES: u64 = 24;
const RELOCATION_BYTES: u64 = 24;
const DYNAMIC_ENTRY_BYTES: u64 = 16;
const VERSION_NUMBER_BYTES: u64 = 2;
/// The index of the first symbol that is added to a table, after the null symbol. No added symbol is local.
const FIRST_SYMBOL: u32 = 1;
/// The section index of a symbol that is imported.
const UNDEFINED: u16 = 0;
/// The indexes of sections in a relocatable object. See `object`.
const OBJECT_STRINGS: u32 = 1;
const OBJECT_SYMBOLS: u32 = 2;
const FIRST_OWN_SECTION: u16 = 4;

pub struct StubSymbol<'a> {
    pub name: &'a [u8],
    pub version: &'a str,
    pub info: SymbolInfo,
    /// If false, the symbol satisfies other shared libraries, but new code cannot bind to it.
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
    // ELF's first version stands for the file itself and has the SONAME as its name. Its symbols have no version.
    let mut versions: Vec<&str> = symbols.iter().map(|symbol| symbol.version).filter(|name| *name != soname).collect();
    versions.sort_unstable();
    versions.dedup();
    versions.insert(0, soname);

    let mut table = SymbolTable::new();
    // The table of version numbers starts with an entry for the null symbol.
    let mut version_of_symbol = vec![0; VERSION_NUMBER_BYTES as usize];
    let mut variables = Vec::new();
    // `.text` has one byte for each symbol, so that no two functions share an address.
    for (address, symbol) in symbols.iter().enumerate() {
        match symbol.variable_bytes {
            Some(size) => table.add_variable(symbol.name, VARIABLES, &mut variables, size),
            None => table.add(symbol.name, symbol.info, elf::STV_DEFAULT, TEXT, address as u64),
        }
        let position = versions.iter().position(|version| *version == symbol.version).unwrap_or_default();
        let hidden_bit = if symbol.linkable { 0 } else { HIDDEN_BIT };
        version_of_symbol.extend((version_number(position) | hidden_bit).to_le_bytes());
    }
    let definitions = version_definitions(&versions, &mut table);
    let version_count = versions.len() as u32;
    let soname_entry = [elf::DT_SONAME.0 as u64, table.intern(soname.as_bytes()).into()];
    let closing_entry = [elf::DT_NULL.0 as u64, 0];
    let dynamic = [soname_entry, closing_entry].concat().into_iter().flat_map(u64::to_le_bytes).collect();

    let mut sections = vec![
        Section::new(".text", elf::SHT_PROGBITS, CODE, vec![0; symbols.len()]),
        Section::new(".dynstr", elf::SHT_STRTAB, ALLOC, table.strings),
        Section::new(".dynsym", elf::SHT_DYNSYM, ALLOC, table.symbols).table(STRINGS, FIRST_SYMBOL, SYMBOL_BYTES),
        Section::new(".gnu.version", elf::SHT_GNU_VERSYM, ALLOC, version_of_symbol).table(
            SYMBOLS,
            0,
            VERSION_NUMBER_BYTES,
        ),
        Section::new(".gnu.version_d", elf::SHT_GNU_VERDEF, ALLOC, definitions).table(STRINGS, version_count, 0),
        Section::new(".dynamic", elf::SHT_DYNAMIC, ALLOC, dynamic).table(STRINGS, 0, DYNAMIC_ENTRY_BYTES),
    ];
    if !variables.is_empty() {
        sections.push(Section::new(".data", elf::SHT_PROGBITS, DATA, variables));
    }
    lay_out(arch, elf::ET_DYN, sections)
}

/// ELF numbers versions from 1.
fn version_number(position: usize) -> u16 {
    position as u16 + 1
}

/// The contents of `.gnu.version_d`: for each version a `Verdef`, followed by a `Verdaux` that gives its name.
fn version_definitions(versions: &[&str], table: &mut SymbolTable) -> Vec<u8> {
    const VERDEF_BYTES: u32 = 20;
    const VERDAUX_BYTES: u32 = 8;
    const FORMAT_REVISION: u16 = 1;
    const BASE_VERSION_FLAG: u16 = 1;
    const NAME_COUNT: u16 = 1;
    let mut bytes = Vec::new();
    for (position, version) in versions.iter().enumerate() {
        let flags = if position == 0 { BASE_VERSION_FLAG } else { 0 };
        let is_last = position + 1 == versions.len();
        let distance_to_name = VERDEF_BYTES;
        let distance_to_next_version = if is_last { 0 } else { VERDEF_BYTES + VERDAUX_BYTES };
        let hash = elf::hash(version.as_bytes());
        bytes.extend([FORMAT_REVISION, flags, version_number(position), NAME_COUNT].map(u16::to_le_bytes).concat());
        bytes.extend([hash, distance_to_name, distance_to_next_version].map(u32::to_le_bytes).concat());

        let name_offset = table.intern(version.as_bytes());
        let distance_to_next_name = 0;
        bytes.extend([name_offset, distance_to_next_name].map(u32::to_le_bytes).concat());
    }
    bytes
}

/// An object that does nothing but need these symbols.
pub fn object_needing(arch: Arch, names: &[String]) -> Vec<u8> {
    let mut table = SymbolTable::new();
    names.iter().for_each(|name| table.import(name));
    object(arch, table, Vec::new())
}

/// An object that defines variables of one size.
pub fn zeroed_variables(arch: Arch, names: &[String], size: u64) -> Vec<u8> {
    const VARIABLES: u16 = FIRST_OWN_SECTION;
    let (mut table, mut variables) = (SymbolTable::new(), Vec::new());
    names.iter().for_each(|name| table.add_variable(name.as_bytes(), VARIABLES, &mut variables, size));
    object(arch, table, vec![Section::new(".data", elf::SHT_PROGBITS, DATA, variables)])
}

/// An object that defines `name`, and fails any link that uses that name.
///
/// The object points to a hidden import that nothing defines, which a linker refuses even in a shared library.
/// The import's name is `message`, so that the linker's error shows the message.
///
/// Set `is_relative` for mold. In a shared library mold gives such an import the address 0, and fails only if the
/// reference to the import is relative.
pub fn unlinkable(arch: Arch, name: &str, message: &str, is_relative: bool) -> Vec<u8> {
    const POINTER: u16 = FIRST_OWN_SECTION;
    let mut table = SymbolTable::new();
    table.add(message.as_bytes(), SymbolInfo::new(elf::STB_GLOBAL, elf::STT_NOTYPE), elf::STV_HIDDEN, UNDEFINED, 0);
    table.add(name.as_bytes(), SymbolInfo::new(elf::STB_WEAK, elf::STT_NOTYPE), elf::STV_HIDDEN, POINTER, 0);
    let relocation = match arch {
        Arch::X86_64 if is_relative => elf::R_X86_64_PC32,
        Arch::X86_64 => elf::R_X86_64_64,
        Arch::Aarch64 => elf::R_AARCH64_ABS64,
    };
    let entry = relocation_to_first_symbol(relocation.0, 0, 0);
    let sections = vec![
        Section::new(".data", elf::SHT_PROGBITS, DATA, vec![0; 8]),
        Section::new(".rela.data", elf::SHT_RELA, 0, entry).table(OBJECT_SYMBOLS, POINTER.into(), RELOCATION_BYTES),
    ];
    object(arch, table, sections)
}

/// An object with one hidden function that jumps to another.
pub fn forwarder(arch: Arch, from: &str, to: &str, drop_first_argument: bool) -> Vec<u8> {
    const TEXT: u16 = FIRST_OWN_SECTION;
    // `target_offset` is where in the jump its target is written. On x86-64 the target counts from the end of those
    // four bytes, which the addend makes up for.
    let (shift_arguments, jump, relocation, target_offset, addend): (&[u8], &[u8], _, u64, i64) = match arch {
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
    let entry = relocation_to_first_symbol(relocation.0, before_jump.len() as u64 + target_offset, addend);
    let sections = vec![
        Section::new(".text", elf::SHT_PROGBITS, CODE, [before_jump, jump].concat()),
        Section::new(".rela.text", elf::SHT_RELA, 0, entry).table(OBJECT_SYMBOLS, TEXT.into(), RELOCATION_BYTES),
    ];
    object(arch, table, sections)
}

/// An `Elf64_Rela` that refers to the first symbol that was added to the object's table.
fn relocation_to_first_symbol(relocation_type: u32, offset: u64, addend: i64) -> Vec<u8> {
    let symbol_and_type = u64::from(FIRST_SYMBOL) << 32 | u64::from(relocation_type);
    [offset, symbol_and_type, addend as u64].map(u64::to_le_bytes).concat()
}

/// A relocatable object. Every object starts with the same three sections, and `own_sections` follow them from the
/// index `FIRST_OWN_SECTION`.
fn object(arch: Arch, table: SymbolTable, own_sections: Vec<Section>) -> Vec<u8> {
    let mut sections = vec![
        Section::new(".strtab", elf::SHT_STRTAB, 0, table.strings),
        Section::new(".symtab", elf::SHT_SYMTAB, 0, table.symbols).table(OBJECT_STRINGS, FIRST_SYMBOL, SYMBOL_BYTES),
        // Without this, the linker makes the stack executable.
        Section::new(".note.GNU-stack", elf::SHT_PROGBITS, 0, Vec::new()),
    ];
    sections.extend(own_sections);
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
        self.add(name.as_bytes(), SymbolInfo::new(elf::STB_GLOBAL, elf::STT_NOTYPE), elf::STV_DEFAULT, UNDEFINED, 0);
    }

    /// Defines a variable of `size` zeros at the end of `bytes`, which are the contents of the section `section`.
    fn add_variable(&mut self, name: &[u8], section: u16, bytes: &mut Vec<u8>, size: u64) {
        let info = SymbolInfo::new(elf::STB_GLOBAL, elf::STT_OBJECT);
        self.add(name, info, elf::STV_DEFAULT, section, bytes.len() as u64);
        // A symbol's last field is its size, which `add` has left at zero.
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

    /// Sets `sh_link`, `sh_info` and `sh_entsize`. `link` is the section that holds the table's strings or symbols.
    /// `info` is the first global symbol, the number of versions, or the section that relocations apply to.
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
