//! One ELF file, reduced to the little that an audit needs, so that thousands of files fit in memory.

use std::sync::Arc;

use anyhow::{Result, bail};
use object::elf;
use serde::Serialize;

use super::opaque::Opaque;
use super::platforms;
use crate::base::names::Arch;
use crate::binary::loader::{Image, NameHash, Place, SymbolHistory};
use crate::elf::dynamic::Loadable;
use crate::elf::relocatable::Object;
use crate::elf::source::Source;
use crate::elf::{IDENTITY_BYTES, architecture};

/// The ELF machine numbers of NVIDIA's GPUs, AMD's GPUs and the kernel's BPF. No loader reads code for these.
const DEVICE_MACHINES: [u16; 3] = [190, 224, 247];
/// The ELF numbers for "no operating system in particular" and for GNU.
const LINUX_ABIS: [u8; 2] = [0, 3];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    Program,
    Library,
    /// A relocatable object, which is an input of the linker.
    Object,
}

/// What a file was built for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Platform {
    Linux(Arch),
    /// Linux with musl as its C library.
    Musl(Arch),
    OtherSystem(Arch),
    /// A processor or word size that no target has, with its ELF machine number.
    OtherMachine {
        number: u16,
        bits: u32,
    },
}

/// Where a scan has found a file.
pub struct Origin<'a> {
    pub path: &'a str,
    pub place: &'a Place,
    pub input: usize,
    /// The end of `path`, without the path that the user gave.
    pub below_input: &'a str,
}

#[derive(Clone)]
pub struct Facts {
    /// The file's name in the report: `a.whl!b.so` for a member of a package, `a.a(b.o)` for one of a static library.
    pub path: String,
    pub place: Place,
    pub kind: FileKind,
    pub platform: Platform,
    /// The position of the scanned path at or below which the file lies.
    pub input: usize,
    /// Whether the file, if it is not for the target, shows that this is no mistake.
    pub declares_platform: bool,
    /// Whether `--exclude` names the file. Other files can still find it as a library.
    pub is_excluded: bool,
    /// The headers of a program or library, without its symbol tables. Empty for any other file.
    pub loadable: Loadable,
    /// A program or library as the loader's model sees it. Empty for any other file.
    pub image: Arc<Image>,
    /// The names of glibc that a relocatable object imports.
    pub glibc_imports: Vec<String>,
    /// The names of glibc that a relocatable object defines itself.
    pub glibc_replacements: Vec<String>,
}

impl Facts {
    /// `None` for ELF that no loader or linker reads, such as a core dump.
    pub fn read(path: &str, place: &Place, source: &mut dyn Source, history: &SymbolHistory) -> Result<Option<Self>> {
        Self::read_found(&Origin { path, place, input: 0, below_input: "" }, source, history)
    }

    /// Like `read`, for a file that may lie in a folder or a package.
    pub(super) fn read_found(
        origin: &Origin,
        source: &mut dyn Source,
        history: &SymbolHistory,
    ) -> Result<Option<Self>> {
        let start = source.table(0, IDENTITY_BYTES)?;
        let Some((kind, platform)) = identify(&start)? else { return Ok(None) };
        let mut facts = Self {
            path: origin.path.to_owned(),
            place: origin.place.clone(),
            input: origin.input,
            declares_platform: false,
            kind,
            platform,
            is_excluded: false,
            loadable: Loadable::default(),
            image: Arc::default(),
            glibc_imports: Vec::new(),
            glibc_replacements: Vec::new(),
        };
        match (platform, kind) {
            (Platform::Linux(_), FileKind::Object) => facts.read_object(source, history)?,
            (Platform::Linux(arch), _) => facts.read_loadable(source, arch, origin.below_input)?,
            _ => {}
        }
        facts.declares_platform = platforms::is_declared(facts.platform, origin.below_input);
        Ok(Some(facts))
    }

    pub fn file_name(&self) -> &str {
        self.path.rsplit(['/', '!']).next().unwrap_or_default()
    }

    pub fn is_for(&self, arch: Arch) -> bool {
        self.platform == Platform::Linux(arch)
    }

    /// Whether the file is a program or a library for this architecture.
    pub fn is_loadable_on(&self, arch: Arch) -> bool {
        self.is_for(arch) && self.kind != FileKind::Object
    }

    /// A static program brings its own start-up code, and no loader sees it.
    pub fn is_static_program(&self) -> bool {
        self.kind == FileKind::Program && self.loadable.interpreter.is_none()
    }

    fn read_object(&mut self, source: &mut dyn Source, history: &SymbolHistory) -> Result<()> {
        for symbol in Object::read(source)?.symbols() {
            let symbol = symbol?;
            if symbol.name == b"__gnu_lto_slim" {
                bail!(Opaque::LtoObject);
            }
            let is_glibcs_name = history.linkable_since(NameHash::of(symbol.name)).is_some();
            if !is_glibcs_name {
                continue;
            }
            let name = String::from_utf8_lossy(symbol.name).into_owned();
            if symbol.defined {
                self.glibc_replacements.push(name);
            } else if !symbol.weak {
                self.glibc_imports.push(name);
            }
        }
        Ok(())
    }

    fn read_loadable(&mut self, source: &mut dyn Source, arch: Arch, name: &str) -> Result<()> {
        let file = Loadable::read(source)?;
        self.platform = platforms::by_c_library(&file, arch, name);
        self.image = Arc::new(Image::read(&file, source)?);
        // A position-independent program has the ELF type of a library. Newer linkers flag it, and it names a
        // loader. But a library may name a loader too, so that it can be run.
        let is_python_library = self.image.is_python_module && self.file_name().ends_with(".so");
        let is_named_as_library = file.soname.is_some() || is_python_library;
        if file.has_flag_1(elf::DF_1_PIE) || (file.interpreter.is_some() && !is_named_as_library) {
            self.kind = FileKind::Program;
        }
        self.loadable = file.without_symbols();
        Ok(())
    }
}

/// Reads the first bytes of an ELF header, which lie alike for every word size and byte order.
fn identify(start: &[u8]) -> Result<Option<(FileKind, Platform)>> {
    let (class, byte_order, system) = (start[4], start[5], start[7]);
    let read_u16 = match (class, byte_order) {
        (1 | 2, 1) => u16::from_le_bytes,
        (1 | 2, 2) => u16::from_be_bytes,
        _ => bail!("its ELF header is damaged"),
    };
    let file_type = elf::FileType(read_u16([start[16], start[17]]));
    let machine = read_u16([start[18], start[19]]);
    if DEVICE_MACHINES.contains(&machine) {
        return Ok(None);
    }
    let kind = match file_type {
        elf::ET_CORE => return Ok(None),
        elf::ET_REL => FileKind::Object,
        elf::ET_EXEC => FileKind::Program,
        elf::ET_DYN => FileKind::Library,
        _ => bail!("its ELF header is damaged"),
    };
    let platform = match architecture(start) {
        Some(arch) if LINUX_ABIS.contains(&system) => Platform::Linux(arch),
        Some(arch) => Platform::OtherSystem(arch),
        None => Platform::OtherMachine { number: machine, bits: u32::from(class) * 32 },
    };
    Ok(Some((kind, platform)))
}
