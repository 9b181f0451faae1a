//! Makes the libraries that a retrofit bundles. Each is made once, when it is first needed.
//!
//! The toolchain compiles the polyfills in `sysroots/retrofit/polyfills/` into one small library.
//! A newer libstdc++ or libz is unpacked from a pinned archive.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use super::rules::{PrivateRule, Rules};
use crate::base::digest::Sha256;
use crate::base::error::Hint;
use crate::base::names::Arch;
use crate::base::staging::Staging;
use crate::binary::loader::SymbolHistory;
use crate::binary::repair::library::{self, Library, name_with_digest};
use crate::binary::repair::licences::{self, Licence};
use crate::catalog::Catalog;
use crate::fetch::archive::{self, Content};
use crate::fetch::store::Store;
use crate::fetch::{Archive, Role};
use crate::toolchain::OpenedToolchain;

const POLYFILL_LIBRARY: &str = "libretrofit.so";
const POLYFILL_FLAGS: &str = "-std=gnu11 -O2 -fPIC -fexceptions -fvisibility=hidden -shared -s -Wl,-z,defs,-z,nodelete";
static POLYFILL_SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/sysroots/retrofit/polyfills");

pub struct Supplies<'a> {
    toolchain: &'a OpenedToolchain,
    history: &'a SymbolHistory,
    store: &'a Store,
    staging: &'a Staging,
    /// The libraries that have been made, by their names without a digest.
    made: RefCell<HashMap<String, Rc<Library>>>,
}

/// All that `--retrofit` may download.
pub fn archives(arch: Arch) -> Result<Vec<Archive>> {
    Rules::load()?.private.iter().map(|rule| archive_for(rule, arch)).collect()
}

fn archive_for(rule: &PrivateRule, arch: Arch) -> Result<Archive> {
    let catalog = Catalog::load(&[])?;
    let pinned_names = catalog.tools.get(&arch).map_or(&[][..], |tools| &tools.newest_libraries);
    let name_start = format!("{}-", rule.package);
    let name = pinned_names.iter().find(|name| name.starts_with(&name_start));
    let name = name.with_context(|| format!("no {} is pinned", rule.package))?;
    catalog.archive(name, Role::named("private"))
}

impl<'a> Supplies<'a> {
    pub fn new(
        toolchain: &'a OpenedToolchain,
        history: &'a SymbolHistory,
        store: &'a Store,
        staging: &'a Staging,
    ) -> Self {
        Self { toolchain, history, store, staging, made: RefCell::default() }
    }

    pub fn polyfills(&self) -> Result<Rc<Library>> {
        self.make_once(POLYFILL_LIBRARY, || self.compile_polyfills())
    }

    pub fn private_library(&self, rule: &PrivateRule) -> Result<Rc<Library>> {
        self.make_once(&rule.library, || self.unpack_private_library(rule))
    }

    fn make_once(&self, name: &str, make: impl FnOnce() -> Result<Library>) -> Result<Rc<Library>> {
        if let Some(library) = self.made.borrow().get(name) {
            return Ok(library.clone());
        }
        let library = Rc::new(make()?);
        self.made.borrow_mut().insert(name.to_owned(), library.clone());
        Ok(library)
    }

    fn compile_polyfills(&self) -> Result<Library> {
        let folder = self.staging.work_folder()?;
        POLYFILL_SOURCES.extract(&folder)?;
        let mut c_files: Vec<_> = POLYFILL_SOURCES.files().filter_map(|file| file.path().to_str()).collect();
        c_files.retain(|name| Path::new(name).extension().is_some_and(|ending| ending == "c"));
        c_files.sort_unstable();
        let mut arguments: Vec<_> = POLYFILL_FLAGS.split(' ').collect();
        arguments.extend(["-o", POLYFILL_LIBRARY]);
        arguments.extend(c_files);
        self.run_tool("cc", &arguments, &folder)?;

        let path = folder.join(POLYFILL_LIBRARY);
        Ok(Library {
            facts: library::read_facts(&path, self.history)?.context("the compiler wrote no library")?,
            name: name_with_digest(POLYFILL_LIBRARY, Sha256::of_file(&path)?),
            taken_from: "sysroot-forge".into(),
            licences: vec![Licence { name: "LICENSE".into(), text: include_bytes!("../../../../LICENSE").into() }],
            path,
        })
    }

    fn unpack_private_library(&self, rule: &PrivateRule) -> Result<Library> {
        let archive = archive_for(rule, self.toolchain.target().arch)?;
        let folder = self.staging.work_folder()?;
        let path = folder.join("library");
        let licence_folder = folder.join("licenses");
        fs_err::create_dir(&licence_folder)?;
        let archive_file = self.store.archives(std::slice::from_ref(&archive))?.remove(0);
        archive::read(&archive_file, &archive.name, &mut |member, content| {
            let Content::File { data, .. } = content else { return Ok(()) };
            // gdb's Python script for a library has a name that begins like the library's.
            let is_library =
                member.folder() == "lib" && member.file_name().starts_with(&rule.library) && !member.ends_with(".py");
            if is_library {
                io::copy(data, &mut fs_err::File::create(&path)?)?;
            } else if member.contains("/licenses/") {
                io::copy(data, &mut fs_err::File::create(licence_folder.join(member.file_name()))?)?;
            }
            Ok(())
        })?;
        self.run_tool("strip", &["library"], &folder)?;
        Ok(Library {
            facts: library::read_facts(&path, self.history)?.context("the archive holds no library")?,
            // With the archive's digest every wheel gets the same name, so a process loads one copy.
            name: name_with_digest(&rule.library, archive.sha256),
            taken_from: archive.name.to_string(),
            licences: licences::in_folders(&[licence_folder], 1)?,
            path,
        })
    }

    /// Runs one of the toolchain's scripts in a folder. No variable of the user's can change the result.
    fn run_tool(&self, tool: &str, arguments: &[&str], folder: &Path) -> Result<()> {
        let mut command = Command::new("/bin/sh");
        command.arg(self.toolchain.script(tool)?).args(arguments);
        command.current_dir(folder).env_clear().env("TMPDIR", folder);
        run_to_success(&mut command)
            .with_context(|| format!("the toolchain's {tool} failed"))
            .hint("check the toolchain with `sysroot-forge verify`")
    }
}

fn run_to_success(command: &mut Command) -> Result<()> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(())
}
