//! One ELF file, reduced to the little that the rules need.

use std::sync::Arc;

use anyhow::{Result, bail};
use object::elf;
use serde::Serialize;

use super::scan::Opaque;
use crate::base::names::Arch;
use crate::binary::loader::{Image, NameHash, Place, Tables};
use crate::elf::architecture;
use crate::elf::dynamic::Loadable;
use crate::elf::relocatable::Object;
use crate::elf::source::Source;

/// Code for GPUs and for the kernel's BPF, which no loader reads.
const DEVICES: [u16; 3] = [190, 224, 247];
/// No operating system in particular, and GNU.
const LINUX_ABIS: [u8; 2] = [0, 3];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileKind {
    Program,
    Library,
    Object,
}

#[derive(Clone)]
pub struct Facts {
    /// With `!` before a member of a wheel, and a member of a static library in brackets.
    pub path: String,
    pub place: Place,
    pub kind: FileKind,
    /// The architecture, or how to name one that no target has.
    pub arch: Result<Arch, String>,
    /// Without its symbol tables.
    pub loadable: Loadable,
    pub image: Arc<Image>,
    /// The names of glibc that an object imports, and those that it defines itself.
    pub glibc_imports: Vec<String>,
    pub glibc_replacements: Vec<String>,
}

impl Facts {
    /// `None` for ELF that no loader or linker reads, such as a core dump.
    pub fn read(path: &str, place: &Place, source: &mut dyn Source, tables: &Tables) -> Result<Option<Self>> {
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
        let arch = match architecture(&start) {
            Some(arch) if LINUX_ABIS.contains(&start[7]) => Ok(arch),
            Some(arch) => Err(format!("another operating system on {arch}")),
            None => Err(describe_machine(number, start[4])),
        };
        let mut facts = Self {
            path: path.to_owned(),
            place: place.clone(),
            kind,
            arch,
            loadable: Loadable::default(),
            image: Arc::default(),
            glibc_imports: Vec::new(),
            glibc_replacements: Vec::new(),
        };
        match (&facts.arch, kind) {
            (Err(_), _) => {}
            (_, FileKind::Object) => facts.read_object(source, tables)?,
            _ => facts.read_loadable(source)?,
        }
        Ok(Some(facts))
    }

    pub fn file_name(&self) -> &str {
        self.path.rsplit(['/', '!']).next().unwrap_or_default()
    }

    fn read_object(&mut self, source: &mut dyn Source, tables: &Tables) -> Result<()> {
        for symbol in Object::read(source)?.symbols() {
            let symbol = symbol?;
            if symbol.name == b"__gnu_lto_slim" {
                bail!(Opaque::LtoObject);
            }
            if tables.linkable_since(NameHash::of(symbol.name)).is_some() && (symbol.defined || !symbol.weak) {
                let names = if symbol.defined { &mut self.glibc_replacements } else { &mut self.glibc_imports };
                names.push(String::from_utf8_lossy(symbol.name).into_owned());
            }
        }
        Ok(())
    }

    fn read_loadable(&mut self, source: &mut dyn Source) -> Result<()> {
        let file = Loadable::read(source)?;
        self.image = Arc::new(Image::read(&file, source)?);
        // A library may name a loader too, so that it can be run.
        let is_named_as_library =
            file.soname.is_some() || self.image.is_python_module && self.file_name().ends_with(".so");
        if file.has_flag_1(elf::DF_1_PIE) || file.interpreter.is_some() && !is_named_as_library {
            self.kind = FileKind::Program;
        }
        self.loadable = file.without_symbols();
        Ok(())
    }
}

fn describe_machine(number: u16, class: u8) -> String {
    let names = [(3, "x86"), (21, "POWER"), (22, "s390"), (40, "ARM"), (62, "x86-64"), (183, "ARM"), (243, "RISC-V")];
    let name = names
        .iter()
        .find(|(known, _)| *known == number)
        .map_or(format!("ELF machine {number}"), |(_, name)| (*name).into());
    format!("{}-bit {name}", u32::from(class) * 32)
}
