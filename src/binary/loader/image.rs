//! One program or library, reduced to what decides whether it loads: the libraries that it needs, where it
//! searches for them, and the symbols that it imports and exports.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use anyhow::{Result, ensure};
use object::elf;

use crate::base::names::Arch;
use crate::elf::dynamic::{DynamicSymbol, Loadable, VersionEntry};
use crate::elf::relocations::Use;
use crate::elf::source::{FileSource, Source};
use crate::elf::{IDENTITY_BYTES, LE, architecture};

pub(super) const LIBM: &str = "libm.so.6";
/// Bounds the memory that the imports of a crafted file can take.
const MAX_IMPORT_BYTES: usize = 64 << 20;
/// Indexes 0 and 1 mean "local" and "no version", so a library's first real version has this index.
const FIRST_VERSION_INDEX: u16 = 2;

/// Takes the place of an exported name, because TensorFlow's names add up to tens of megabytes.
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
    /// The names of the libraries that the file needs.
    pub needed: Vec<String>,
    /// A search path that also serves the needs of the file's libraries. It is `None` if the file has a
    /// `runpath`, because the loader then ignores it.
    pub rpath: Option<String>,
    /// A search path that serves only the file's own needs.
    pub runpath: Option<String>,
    /// The file was linked with `-z nodefaultlib`.
    pub skips_system_folders: bool,
    /// The file was linked with `-z nodlopen`.
    pub refuses_dlopen: bool,
    /// The size of the file's thread-local variables, if they must lie at a fixed offset in each thread. Else 0.
    pub static_tls_bytes: u64,
    pub is_python_module: bool,
    /// The symbol versions that the file defines and the versions that it needs, by their indexes.
    pub versions: BTreeMap<u16, VersionEntry>,
    pub imports: Vec<Import>,
    /// The weak imports with no version, which need no definition. They are not among `imports`.
    pub optional_imports: Vec<Import>,
    pub(super) exports: Exports,
    /// Empty unless the file is libm. See the function of this name.
    pub(super) indirect_maths: Vec<NameHash>,
}

pub struct Import {
    pub name: String,
    pub hash: NameHash,
    /// A key of the image's `versions`.
    pub version: Option<u16>,
    pub weak: bool,
    /// Whether the loader puts off the look-up until the first call, if the file is loaded as a program starts.
    pub is_lazy: bool,
    /// The import stands for an entry of the program's own PLT, so its address is never null.
    pub has_fixed_address: bool,
    pub is_variable: bool,
}

pub(super) enum Exports {
    /// Sorted by the hash of the name.
    Listed(Vec<Export>),
    /// The file is not at hand, but each of its names begins with one of these prefixes.
    Prefixed(&'static [&'static str]),
    /// The file is not at hand, and may export anything.
    Unknown,
}

pub(super) struct Export {
    pub name: NameHash,
    /// A key of the image's `versions`.
    pub version: Option<u16>,
    /// Whether an import with no version can bind to this export.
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

/// Whether an import with no version can bind to this definition. A definition that is kept only for old
/// programs still serves if it has the library's first version, which stands for the time before versions.
pub(super) fn binds_by_name_alone(symbol: &DynamicSymbol) -> bool {
    let is_oldest = symbol.version.is_none_or(|version| version.index <= FIRST_VERSION_INDEX);
    !symbol.compatibility_only || is_oldest
}

/// The names for which libm gives an indirect function (IFUNC) to an import with no version. Looking such a name
/// up runs code of libm's, which crashes if libm has not been relocated yet.
pub(super) fn indirect_maths(file: &Loadable) -> Vec<&[u8]> {
    if file.soname.as_deref() != Some(LIBM) {
        return Vec::new();
    }
    let is_offered = |symbol: &DynamicSymbol| !symbol.is_import() && binds_by_name_alone(symbol);
    let mut symbols: Vec<_> = file.symbols().flatten().filter(is_offered).collect();
    // Of a name's several versions, an import with no version gets the first.
    symbols.sort_by_key(|symbol| (symbol.name, symbol.version_index()));
    symbols.dedup_by_key(|symbol| symbol.name);
    symbols.retain(|symbol| symbol.info.st_type() == elf::STT_GNU_IFUNC);
    symbols.iter().map(|symbol| symbol.name).collect()
}

impl Image {
    /// Reduces a file. `source` holds the file's bytes, from which the relocations are read.
    pub fn read(file: &Loadable, source: &mut dyn Source) -> Result<Self> {
        let mut image = Self {
            soname: file.soname.clone(),
            needed: file.needed.clone(),
            rpath: if file.runpath.is_some() { None } else { file.rpath.clone() },
            runpath: file.runpath.clone(),
            skips_system_folders: file.has_flag_1(elf::DF_1_NODEFLIB),
            refuses_dlopen: file.has_flag_1(elf::DF_1_NOOPEN),
            versions: file.versions.clone(),
            indirect_maths: indirect_maths(file).into_iter().map(NameHash::of).collect(),
            ..Self::default()
        };
        let uses = file.symbol_uses(source)?;
        image.read_symbols(file, &uses)?;
        Ok(image)
    }

    /// `uses` says how the relocations use each symbol, by the symbol's index.
    fn read_symbols(&mut self, file: &Loadable, uses: &[Use]) -> Result<()> {
        let binds_at_start = file.has_flag(elf::DF_BIND_NOW) || file.has_flag_1(elf::DF_1_NOW);
        // Relocations for the file's hidden variables name the symbol 0.
        let mut has_static_tls = uses[0] == Use::StaticTls;
        let mut exports = Vec::new();
        let mut import_bytes = 0;
        for symbol in file.symbols() {
            let symbol = symbol?;
            let hash = NameHash::of(symbol.name);
            let version = symbol.version_index();
            let used = uses[symbol.index];
            if !symbol.is_import() {
                has_static_tls |= used == Use::StaticTls;
                self.is_python_module |= symbol.name.starts_with(b"PyInit_");
                exports.push(Export { name: hash, version, by_name_alone: binds_by_name_alone(&symbol) });
            }
            // The loader looks up only what a relocation names. It also looks up the original of a copied variable.
            let is_looked_up = used == Use::Copy || (symbol.is_import() && used != Use::None);
            if is_looked_up {
                import_bytes += symbol.name.len() + size_of::<Import>();
                ensure!(
                    import_bytes <= MAX_IMPORT_BYTES,
                    "what it imports takes more than the limit of 64 MiB to name"
                );
                let name = String::from_utf8_lossy(symbol.name).into_owned();
                let is_lazy = used == Use::Call && !binds_at_start;
                let weak = symbol.is_weak();
                let has_fixed_address = symbol.has_fixed_address();
                let is_variable = [elf::STT_OBJECT, elf::STT_TLS, elf::STT_COMMON].contains(&symbol.info.st_type());
                self.add_import(Import { name, hash, version, weak, is_lazy, has_fixed_address, is_variable });
            }
        }
        self.exports = Exports::listed(exports);
        if has_static_tls && let Some(segment) = file.segments_of(elf::PT_TLS).next() {
            self.static_tls_bytes = segment.p_memsz.get(LE);
        }
        Ok(())
    }

    pub(super) fn add_import(&mut self, import: Import) {
        // A weak import with a version is not optional, because the loader still insists on that version.
        if import.weak && import.version.is_none() {
            self.optional_imports.push(import);
        } else {
            self.imports.push(import);
        }
    }

    pub fn open(path: &Path, arch: Arch) -> Result<Self> {
        ensure!(fs_err::metadata(path)?.is_file(), "it is not a file");
        let mut source = FileSource::open(path)?;
        let start = source.peek(0, IDENTITY_BYTES)?;
        ensure!(architecture(&start) == Some(arch), "it is not an ELF file for {arch}");
        let file = Loadable::read(&mut source)?;
        Self::read(&file, &mut source)
    }

    /// What is true of every program: it has loaded libc.
    pub fn any_program() -> Self {
        Self { needed: vec!["libc.so.6".into()], ..Self::default() }
    }

    /// What is true of every CPython: it has loaded these parts of glibc, and it exports Python's C interface.
    pub fn python() -> Self {
        let needed = ["libpthread.so.0", "libdl.so.2", "libutil.so.1", LIBM, "libc.so.6"];
        let exports = Exports::Prefixed(&["Py", "_Py", "PY_"]);
        Self { needed: needed.map(String::from).into(), ..Self::exporting(exports) }
    }

    /// A library of which nothing but its exports is known.
    pub(super) fn exporting(exports: Exports) -> Self {
        Self { exports, ..Self::default() }
    }

    pub fn version_of(&self, import: &Import) -> Option<&VersionEntry> {
        self.versions.get(&import.version?)
    }

    /// The names of the versions that the file defines.
    pub fn own_versions(&self) -> impl Iterator<Item = &str> {
        let own = self.versions.values().filter(|version| version.needed_from.is_none());
        own.map(|version| version.name.as_str())
    }

    pub fn defines_version(&self, name: &str) -> bool {
        self.own_versions().any(|own| own == name)
    }

    pub fn exports_name(&self, name: &str) -> bool {
        self.versions_of_export(name).next().is_some()
    }

    pub fn exports_without_version(&self, name: &str) -> bool {
        self.versions_of_export(name).any(|version| version.is_none())
    }

    /// The index of each version at which the file exports a name. `None` stands for an export with no version.
    pub fn versions_of_export(&self, name: &str) -> impl Iterator<Item = Option<u16>> {
        self.exports_named(NameHash::of(name.as_bytes())).iter().map(|export| export.version)
    }

    /// Whether each export is known by its name, because the file or a record of it is at hand.
    pub(super) fn has_listed_exports(&self) -> bool {
        matches!(self.exports, Exports::Listed(_))
    }

    pub(super) fn listed_exports(&self) -> &[Export] {
        if let Exports::Listed(exports) = &self.exports { exports } else { &[] }
    }

    /// Whether this file has a definition for another file's import, which asks for the version with this name.
    pub fn defines(&self, import: &Import, wanted_version: Option<&str>) -> bool {
        if let Exports::Prefixed(prefixes) = self.exports {
            return prefixes.iter().any(|prefix| import.name.starts_with(prefix));
        }
        let serves = |export: &Export| match (wanted_version, export.version) {
            (Some(wanted), Some(index)) => self.versions.get(&index).is_some_and(|own| own.name == wanted),
            // If either side has no version, the names alone decide.
            _ => export.by_name_alone,
        };
        self.exports_named(import.hash).iter().any(serves)
    }

    fn exports_named(&self, name: NameHash) -> &[Export] {
        let exports = self.listed_exports();
        let first = exports.partition_point(|export| export.name < name);
        let count = exports[first..].iter().take_while(|export| export.name == name).count();
        &exports[first..first + count]
    }
}
