//! One ELF file, reduced to the little that the rules need.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use object::elf;
use serde::Serialize;

use super::glibc::GlibcSymbols;
use crate::base::names::Arch;
use crate::elf::dynamic::Loadable;
use crate::elf::relocatable::Object;
use crate::elf::source::Source;
use crate::elf::{is_64_bit_little_endian, machine};
use crate::spec::SymbolVersion;

const MAX_NAME_BYTES: usize = 16 << 20;
/// Code for GPUs and for the kernel's BPF, which no loader reads.
const DEVICES: [u16; 3] = [190, 224, 247];
const CXX_RUNTIME_MARKS: [&[u8]; 4] =
    [b"__cxa_throw", b"__gxx_personality_v0", b"_ZNSt8ios_base4InitC1Ev", b"_Unwind_RaiseException"];
/// How the names of the C++ library and of libatomic begin. A proper link gives each a version.
const RUNTIME_PREFIXES: [&[u8]; 6] = [b"_ZSt", b"_ZNSt", b"_ZNKSt", b"_ZNSs", b"_ZNKSs", b"__atomic_"];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    Program,
    Library,
    Object,
}

pub struct Facts {
    /// With `!` before a member of a wheel, and a member of a static library in brackets.
    pub path: String,
    pub kind: FileKind,
    /// The architecture, or how to name one that no target has.
    pub arch: Result<Arch, String>,
    /// Without its symbol tables.
    pub loadable: Loadable,
    /// Those that the system's libraries may have to supply.
    pub imports: Vec<Import>,
    /// The names of glibc that this file defines itself.
    pub replacements: BTreeSet<String>,
    pub exported_cxx_runtime: Option<String>,
    /// The `name_hash` of each runtime name that it exports. TensorFlow has megabytes of such names.
    pub runtime_exports: Vec<u32>,
}

pub struct Import {
    pub name: String,
    /// A key of `loadable.versions`.
    pub version: Option<u16>,
    pub weak: bool,
}

impl Facts {
    /// `None` for ELF that no loader or linker reads, such as a core dump.
    pub fn read(path: String, source: &mut dyn Source, glibc: &GlibcSymbols) -> Result<Option<Self>> {
        let start = source.table(0, 20)?;
        let field = match start[4..6] {
            [1 | 2, 1] => u16::from_le_bytes,
            [1 | 2, 2] => u16::from_be_bytes,
            _ => bail!("its ELF header is damaged"),
        };
        let (file_type, number) = (field([start[16], start[17]]), field([start[18], start[19]]));
        let kind = match elf::FileType(file_type) {
            _ if DEVICES.contains(&number) => return Ok(None),
            elf::ET_CORE => return Ok(None),
            elf::ET_REL => FileKind::Object,
            elf::ET_EXEC => FileKind::Program,
            elf::ET_DYN => FileKind::Library,
            _ => bail!("its ELF header is damaged"),
        };
        let arch = [Arch::X86_64, Arch::Aarch64]
            .into_iter()
            .find(|arch| machine(*arch).0 == number && is_64_bit_little_endian(&start));
        let mut facts = Self {
            path,
            kind,
            arch: arch.ok_or_else(|| describe_machine(number, start[4])),
            loadable: Loadable::default(),
            imports: Vec::new(),
            replacements: BTreeSet::new(),
            exported_cxx_runtime: None,
            runtime_exports: Vec::new(),
        };
        match (arch, kind) {
            (None, _) => {}
            (_, FileKind::Object) => facts.read_object(source, glibc)?,
            _ => facts.read_loadable(source, glibc)?,
        }
        Ok(Some(facts))
    }

    pub fn file_name(&self) -> &str {
        file_name(&self.path)
    }

    fn read_object(&mut self, source: &mut dyn Source, glibc: &GlibcSymbols) -> Result<()> {
        let mut names = BTreeSet::new();
        for symbol in Object::read(source)?.symbols() {
            let symbol = symbol?;
            if !glibc.has_name(symbol.name) {
                continue;
            }
            if symbol.defined {
                self.replacements.insert(text(symbol.name));
            } else if !symbol.weak {
                names.insert(text(symbol.name));
            }
        }
        self.imports = names.into_iter().map(|name| Import { name, version: None, weak: false }).collect();
        Ok(())
    }

    fn read_loadable(&mut self, source: &mut dyn Source, glibc: &GlibcSymbols) -> Result<()> {
        let file = Loadable::read(source)?;
        let mut name_bytes = 0;
        for symbol in file.symbols() {
            let symbol = symbol?;
            let is_runtime = is_runtime_name(symbol.name);
            if !symbol.is_import() {
                self.runtime_exports.extend(is_runtime.then(|| name_hash(symbol.name)));
                if glibc.has_name(symbol.name) {
                    self.replacements.insert(text(symbol.name));
                } else if CXX_RUNTIME_MARKS.contains(&symbol.name) {
                    self.exported_cxx_runtime.get_or_insert_with(|| text(symbol.name));
                }
                continue;
            }
            // A weak reference with a version still makes the loader insist on that version.
            let is_wanted = match symbol.version {
                Some(version) => SymbolVersion::parse(&version.name).is_some(),
                None => !symbol.is_weak() && (is_runtime || glibc.has_name(symbol.name)),
            };
            if is_wanted {
                name_bytes += symbol.name.len() + size_of::<Import>();
                ensure!(
                    name_bytes <= MAX_NAME_BYTES,
                    "what it imports from the system takes more than the limit of 16 MiB to name"
                );
                self.imports.push(Import {
                    name: text(symbol.name),
                    version: symbol.version.map(|version| version.index),
                    weak: symbol.is_weak(),
                });
            }
        }
        let is_static_pie = file.tags.get(&elf::DT_FLAGS_1).is_some_and(|flags| flags & elf::DF_1_PIE.0 != 0);
        if is_static_pie || file.interpreter.is_some() && file.soname.is_none() {
            self.kind = FileKind::Program;
        }
        self.loadable = file.without_symbols();
        Ok(())
    }
}

pub fn is_runtime_name(name: &[u8]) -> bool {
    RUNTIME_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// The last part of the path of a file, or of a zip's member.
pub fn file_name(path: &str) -> &str {
    path.rsplit(['/', '!']).next().unwrap_or_default()
}

pub fn name_hash(name: &[u8]) -> u32 {
    crc32fast::hash(name)
}

fn text(name: &[u8]) -> String {
    String::from_utf8_lossy(name).into_owned()
}

fn describe_machine(number: u16, class: u8) -> String {
    let names = [(3, "x86"), (21, "POWER"), (22, "s390"), (40, "ARM"), (62, "x86-64"), (183, "ARM"), (243, "RISC-V")];
    let name = names
        .iter()
        .find(|(known, _)| *known == number)
        .map_or(format!("ELF machine {number}"), |(_, name)| (*name).into());
    format!("{}-bit {name}", u32::from(class) * 32)
}
