//! One program or library, reduced to what decides whether it loads.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use anyhow::{Result, ensure};
use object::elf;

use crate::base::names::Arch;
use crate::elf::dynamic::{DynamicSymbol, Loadable, VersionEntry};
use crate::elf::relocations::{self, Use};
use crate::elf::source::{FileSource, Source};
use crate::elf::{LE, architecture};

const MAX_NAME_BYTES: usize = 64 << 20;

/// Stands for an exported name. TensorFlow's names are tens of megabytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NameHash(u64);

impl NameHash {
    pub fn of(name: &[u8]) -> Self {
        let mut hasher = DefaultHasher::new();
        hasher.write(name);
        Self(hasher.finish())
    }
}

#[derive(Default)]
pub struct Image {
    pub soname: Option<String>,
    pub needed: Vec<String>,
    /// Also searched for what its libraries need. The loader ignores it if there is a `runpath`.
    pub rpath: Option<String>,
    pub runpath: Option<String>,
    pub skips_system_folders: bool,
    pub refuses_dlopen: bool,
    pub static_tls_bytes: u64,
    pub is_python_module: bool,
    /// Those that it defines and those that it needs.
    pub versions: BTreeMap<u16, VersionEntry>,
    pub imports: Vec<Import>,
    /// Weak ones with no version, which need no definition.
    pub(super) optional_imports: Vec<Import>,
    pub(super) exports: Exports,
    pub(super) indirect_maths: Vec<NameHash>,
}

pub struct Import {
    pub name: String,
    pub hash: NameHash,
    /// A key of `versions`.
    pub version: Option<u16>,
    pub weak: bool,
    /// Whether a program that starts with it looks it up only at the first call.
    pub is_lazy: bool,
}

pub(super) enum Exports {
    /// In order of name.
    Listed(Vec<Export>),
    /// Of a file that is not at hand, but whose names all begin alike.
    Prefixed(&'static [&'static str]),
    Unknown,
}

pub(super) struct Export {
    pub name: NameHash,
    pub version: Option<u16>,
    /// Whether an import with no version can bind to it.
    pub by_name_alone: bool,
}

impl Default for Exports {
    fn default() -> Self {
        Self::Listed(Vec::new())
    }
}

impl Exports {
    pub fn listed(mut exports: Vec<Export>) -> Self {
        exports.sort_unstable_by_key(|export| export.name);
        exports.shrink_to_fit();
        Self::Listed(exports)
    }
}

/// A library's first version counts as what it had before it had versions, even if it is hidden.
pub(super) fn binds_by_name_alone(symbol: &DynamicSymbol) -> bool {
    !symbol.compatibility_only || symbol.version.is_none_or(|version| version.index <= 2)
}

/// The IFUNCs of libm that an import with no version gets: a name's first version wins over its later ones.
/// Looking one up runs code of libm's, which crashes if libm has not been relocated.
pub(super) fn indirect_maths(file: &Loadable) -> Vec<&[u8]> {
    if file.soname.as_deref() != Some("libm.so.6") {
        return Vec::new();
    }
    let offered = file.symbols().flatten().filter(|symbol| !symbol.is_import() && binds_by_name_alone(symbol));
    let mut symbols: Vec<_> = offered.collect();
    symbols.sort_by_key(|symbol| (symbol.name, symbol.version.map(|version| version.index)));
    symbols.dedup_by_key(|symbol| symbol.name);
    symbols.iter().filter(|symbol| symbol.info.st_type() == elf::STT_GNU_IFUNC).map(|symbol| symbol.name).collect()
}

impl Image {
    pub fn read(file: &Loadable, source: &mut dyn Source) -> Result<Self> {
        let uses = relocations::uses(file, source)?;
        let (mut imports, mut exports, mut name_bytes) = (Vec::new(), Vec::new(), 0);
        let (mut has_static_tls, mut is_python_module) = (uses[0] == Use::StaticTls, false);
        let binds_now = file.has_flag(elf::DF_BIND_NOW) || file.has_flag_1(elf::DF_1_NOW);
        for symbol in file.symbols() {
            let symbol = symbol?;
            let (hash, version) = (NameHash::of(symbol.name), symbol.version.map(|version| version.index));
            let used = uses[symbol.index];
            if !symbol.is_import() {
                has_static_tls |= used == Use::StaticTls;
                is_python_module |= symbol.name.starts_with(b"PyInit_");
                exports.push(Export { name: hash, version, by_name_alone: binds_by_name_alone(&symbol) });
            }
            if used != Use::None && (symbol.is_import() || used == Use::Copy) {
                name_bytes += symbol.name.len() + size_of::<Import>();
                ensure!(name_bytes <= MAX_NAME_BYTES, "what it imports takes more than the limit of 64 MiB to name");
                let name = String::from_utf8_lossy(symbol.name).into_owned();
                imports.push(Import {
                    name,
                    hash,
                    version,
                    weak: symbol.is_weak(),
                    is_lazy: used == Use::Call && !binds_now,
                });
            }
        }
        // A weak reference with a version still makes the loader insist on that version.
        let (optional_imports, imports) =
            imports.into_iter().partition(|import| import.weak && import.version.is_none());
        let tls = file.segments_of(elf::PT_TLS).next().filter(|_| has_static_tls);
        Ok(Self {
            soname: file.soname.clone(),
            needed: file.needed.clone(),
            rpath: file.rpath.clone().filter(|_| file.runpath.is_none()),
            runpath: file.runpath.clone(),
            skips_system_folders: file.has_flag_1(elf::DF_1_NODEFLIB),
            refuses_dlopen: file.has_flag_1(elf::DF_1_NOOPEN),
            static_tls_bytes: tls.map_or(0, |segment| segment.p_memsz.get(LE)),
            is_python_module,
            versions: file.versions.clone(),
            imports,
            optional_imports,
            indirect_maths: indirect_maths(file).into_iter().map(NameHash::of).collect(),
            exports: Exports::listed(exports),
        })
    }

    pub fn open(path: &Path, arch: Arch) -> Result<Self> {
        ensure!(fs_err::metadata(path)?.is_file(), "it is not a file");
        let mut source = FileSource::open(path)?;
        ensure!(architecture(&source.peek(0, 20)?) == Some(arch), "it is not an ELF file for {arch}");
        Self::read(&Loadable::read(&mut source)?, &mut source)
    }

    /// Any program at all.
    pub fn unknown_host() -> Self {
        Self { needed: vec!["libc.so.6".into()], ..Self::default() }
    }

    /// What every CPython has loaded.
    pub fn python() -> Self {
        let needed = ["libpthread.so.0", "libdl.so.2", "libutil.so.1", "libm.so.6", "libc.so.6"];
        Self { needed: needed.map(String::from).into(), ..Self::with(Exports::Prefixed(&["Py", "_Py", "PY_"])) }
    }

    pub(super) fn with(exports: Exports) -> Self {
        Self { exports, ..Self::default() }
    }

    pub fn version_of(&self, import: &Import) -> Option<&VersionEntry> {
        self.versions.get(&import.version?)
    }

    pub fn own_versions(&self) -> impl Iterator<Item = &str> {
        self.versions.values().filter(|version| version.needed_from.is_none()).map(|version| version.name.as_str())
    }

    pub fn exports_name(&self, name: &str) -> bool {
        !self.exports_named(NameHash::of(name.as_bytes())).is_empty()
    }

    /// The versions at which it exports a name.
    pub fn versions_of_export(&self, name: &str) -> impl Iterator<Item = Option<u16>> {
        self.exports_named(NameHash::of(name.as_bytes())).iter().map(|export| export.version)
    }

    pub(super) fn listed_exports(&self) -> &[Export] {
        if let Exports::Listed(exports) = &self.exports { exports } else { &[] }
    }

    /// A definition with no version serves an import at any.
    pub fn defines(&self, import: &Import, version: Option<&str>) -> bool {
        if let Exports::Prefixed(prefixes) = self.exports {
            return prefixes.iter().any(|prefix| import.name.starts_with(prefix));
        }
        self.exports_named(import.hash).iter().any(|export| match (version, export.version) {
            (Some(wanted), Some(own)) => self.versions.get(&own).is_some_and(|own| own.name == wanted),
            _ => export.by_name_alone,
        })
    }

    fn exports_named(&self, name: NameHash) -> &[Export] {
        let exports = self.listed_exports();
        let from = &exports[exports.partition_point(|export| export.name < name)..];
        &from[..from.iter().take_while(|export| export.name == name).count()]
    }
}
