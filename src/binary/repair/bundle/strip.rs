//! `--strip` and `--debug-out`: the toolchain's `objcopy` takes the symbol table and the debug info out of a binary,
//! before the binary is edited.
//!
//! What is taken out can be saved as `PATH.debug`. A debugger finds that file through a link in `.build-id/`, or by
//! the name in the binary's `.gnu_debuglink` section.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use object::elf;
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, Object, ReadCache};
use tempfile::NamedTempFile;
use walkdir::WalkDir;

use crate::base::error::refuse;
use crate::base::staging::Staging;
use crate::base::ui;
use crate::binary::repair::binary::Binary;
use crate::binary::repair::report::ChangeKind;
use crate::binary::repair::shipment::{Form, Shipment};
use crate::elf::source::{FileSource, Source};
use crate::elf::{Header, LE, edit};
use crate::toolchain::OpenedToolchain;

type Section = elf::SectionHeader64<LittleEndian>;

#[derive(Clone)]
pub struct Stripper {
    objcopy: PathBuf,
    work_folder: PathBuf,
    /// `--debug-out`.
    debug_out: Option<PathBuf>,
    /// The folder below `debug_out` for the shipment at hand.
    subfolder: PathBuf,
}

/// What the section table says of a file.
enum Contents {
    NothingToStrip,
    Symbols,
    /// `objcopy` would drop the data behind the last section.
    SymbolsAndAppendedData,
}

impl Stripper {
    pub fn new(toolchain: &OpenedToolchain, staging: &Staging, debug_out: Option<&Path>) -> Result<Self> {
        if let Some(folder) = debug_out
            && folder.exists()
            && !folder.is_dir()
        {
            refuse!("{} is not a folder", folder.display(); "give --debug-out a folder, which need not exist");
        }
        Ok(Self {
            objcopy: toolchain.script("objcopy")?,
            work_folder: staging.work_folder()?,
            debug_out: debug_out.map(PathBuf::from),
            subfolder: PathBuf::new(),
        })
    }

    /// Marks each binary of a shipment that has something to strip.
    pub fn plan(&self, shipment: &mut Shipment) -> Result<()> {
        // The wheels for several Pythons have members of the same names.
        let subfolder = match &shipment.form {
            Form::Wheel(wheel) => wheel.name.without_platforms().into(),
            _ => PathBuf::new(),
        };
        let stripper = Arc::new(Self { subfolder, ..self.clone() });
        for binary in shipment.binaries.iter_mut().filter(|binary| binary.in_jar.is_none()) {
            let contents = match (&binary.original, &shipment.form) {
                (Some(original), _) => examine(&mut FileSource::open(original)?),
                (None, Form::Wheel(wheel)) => wheel.read_member(&binary.member, examine),
                (None, _) => continue,
            };
            match contents.with_context(|| format!("cannot strip {}", binary.name_of_input()))? {
                Contents::NothingToStrip => {}
                Contents::Symbols => {
                    binary.stripper = Some(stripper.clone());
                    let added_section = if self.debug_out.is_some() { ".gnu_debuglink" } else { "" };
                    binary.note(ChangeKind::Stripped, ".symtab", added_section);
                }
                Contents::SymbolsAndAppendedData => {
                    let name = ui::one_line(&binary.name_of_input());
                    ui::warn(format_args!("{name} is not stripped, because it would lose the data at its end"));
                }
            }
        }
        Ok(())
    }

    /// Strips the file at `path`, which is a copy of `binary`.
    pub fn strip(&self, binary: &Binary, path: &Path) -> Result<()> {
        let mut arguments = vec![OsString::from("--strip-all")];
        if self.debug_out.is_some() {
            let debug_file = self.save_debug_info(binary, path)?;
            arguments.extend([
                "--remove-section=.gnu_debuglink".into(),
                "--add-gnu-debuglink".into(),
                debug_file.into(),
            ]);
        }
        let stripped = NamedTempFile::new_in(&self.work_folder)?.into_temp_path();
        self.run_objcopy(&arguments, path, &stripped)?;
        // Copying keeps the file's mode and its other names.
        std::io::copy(&mut fs_err::File::open(&stripped)?, &mut fs_err::File::create(path)?)?;
        Ok(())
    }

    /// Puts the saved debug info into `--debug-out`. Call this once the result has passed its audit.
    pub fn publish(&self) -> Result<()> {
        let Some(debug_out) = &self.debug_out else { return Ok(()) };
        let saved = self.saved_folder();
        fs_err::create_dir_all(&saved)?;
        for entry in WalkDir::new(&saved) {
            let entry = entry?;
            let destination = debug_out.join(entry.path().strip_prefix(&saved)?);
            if entry.file_type().is_dir() {
                fs_err::create_dir_all(destination)?;
            } else {
                replace_with_copy(&destination, entry.path())?;
            }
        }
        Ok(())
    }

    fn saved_folder(&self) -> PathBuf {
        self.work_folder.join("debug")
    }

    /// Returns the path of the saved file.
    fn save_debug_info(&self, binary: &Binary, path: &Path) -> Result<PathBuf> {
        // The name of a wheel's member may hold `..`, which must not lead out of the folder.
        let named_path = self.subfolder.join(format!("{}.debug", binary.member));
        let inner_path: PathBuf = named_path.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let debug_file = self.saved_folder().join(&inner_path);
        fs_err::create_dir_all(debug_file.with_file_name(""))?;
        self.run_objcopy(&["--only-keep-debug".into()], path, &debug_file)?;
        // Whoever may not read the binary may not read its debug info either.
        let mode = binary.original.as_ref().map_or(Ok(0o644), |original| {
            fs_err::metadata(original).map(|file| file.permissions().mode() & 0o644 | 0o600)
        })?;
        fs_err::set_permissions(&debug_file, PermissionsExt::from_mode(mode))?;

        if let Some([first, rest @ ..]) = build_id(path)?.as_deref() {
            let link = self.saved_folder().join(format!(".build-id/{first:02x}/{}.debug", hex::encode(rest)));
            fs_err::create_dir_all(link.with_file_name(""))?;
            link_unless_present(&link, &Path::new("../..").join(inner_path))?;
        }
        Ok(debug_file)
    }

    fn run_objcopy(&self, flags: &[OsString], from: &Path, to: &Path) -> Result<()> {
        let mut command = Command::new("/bin/sh");
        command.arg(&self.objcopy).args(flags).arg(std::path::absolute(from)?).arg(to);
        let output = command.env_clear().env("TMPDIR", &self.work_folder).output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "the toolchain's objcopy failed: {}", complaint.trim_end());
        Ok(())
    }
}

fn examine(source: &mut dyn Source) -> Result<Contents> {
    let start = source.table(0, size_of::<Header>() as u64)?;
    let header = Header::parse(start.as_slice())?;
    let table_offset = header.e_shoff(LE);
    let table_bytes = u64::from(header.e_shnum(LE)) * size_of::<Section>() as u64;
    if table_offset == 0 || table_bytes == 0 {
        return Ok(Contents::NothingToStrip);
    }
    let table = source.table(table_offset, table_bytes)?;
    let sections: &[Section] = object::slice_from_all_bytes(&table).ok().context("its section table is damaged")?;
    let names = match sections.get(usize::from(header.e_shstrndx.get(LE).0)) {
        Some(section) => source.table(section.sh_offset(LE), section.sh_size(LE))?,
        None => Vec::new(),
    };
    let is_to_strip = |section: &Section| {
        let name = names.get(section.sh_name(LE) as usize..).unwrap_or_default();
        section.sh_type(LE) == elf::SHT_SYMTAB || name.starts_with(b".debug_info\0")
    };
    if !sections.iter().any(is_to_strip) {
        return Ok(Contents::NothingToStrip);
    }
    Ok(if edit::has_appended_data(source)? { Contents::SymbolsAndAppendedData } else { Contents::Symbols })
}

fn build_id(path: &Path) -> Result<Option<Vec<u8>>> {
    let bytes = ReadCache::new(fs_err::File::open(path)?);
    let file = object::read::elf::ElfFile64::<LittleEndian, _>::parse(&bytes)?;
    Ok(file.build_id()?.map(Vec::from))
}

/// Copies of one binary have one build ID, and the debug info of any copy will do.
fn link_unless_present(link: &Path, text: &Path) -> std::io::Result<()> {
    match fs_err::os::unix::fs::symlink(text, link) {
        Err(failure) if failure.kind() == std::io::ErrorKind::AlreadyExists => Ok(()),
        outcome => outcome,
    }
}

/// Replaces `destination` in one step with a copy of a file or a link, which may lie on another disk.
fn replace_with_copy(destination: &Path, source: &Path) -> Result<()> {
    let copy = tempfile::Builder::new().make_in(destination.with_file_name(""), |path| {
        if source.is_symlink() {
            return fs_err::os::unix::fs::symlink(fs_err::read_link(source)?, path);
        }
        fs_err::copy(source, path).map(drop)
    })?;
    Ok(copy.into_temp_path().persist(destination)?)
}
