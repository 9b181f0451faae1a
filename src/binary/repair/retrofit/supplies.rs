//! Makes the libraries that a retrofit bundles. Each is made when it is first needed, and `kept` saves it for later runs.
//!
//! The toolchain compiles the polyfills in `sysroots/retrofit/polyfills/` into one small library, and the tripwires into
//! another. A newer libstdc++ and the other private libraries are unpacked from pinned archives.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use super::kept;
use super::rules::{PrivateRule, Rules};
use super::tripwires::Tripwires;
use crate::base::digest::Sha256;
use crate::base::error::Hint;
use crate::base::names::Arch;
use crate::base::staging::Staging;
use crate::base::version::Version;
use crate::base::{parallel, ui};
use crate::binary::loader::SymbolHistory;
use crate::binary::repair::binary::Binary;
use crate::binary::repair::library::{self, Library, name_with_digest};
use crate::binary::repair::licences::{self, Licence};
use crate::catalog::Catalog;
use crate::fetch::archive::{self, Content};
use crate::fetch::store::Store;
use crate::fetch::{Archive, Role};
use crate::toolchain::OpenedToolchain;

const POLYFILL_LIBRARY: &str = "libretrofit.so";
const TRIPWIRE_LIBRARY: &str = "libretrofit-missing.so";
/// How the bundled names of both libraries begin.
const COMPILED_NAME_START: &str = "libretrofit-";
const COMPILE_FLAGS: [&str; 6] =
    ["-std=gnu11", "-O2", "-fPIC", "-fexceptions", "-fvisibility=hidden", "-frounding-math"];
/// The files that get one more flag on x86-64.
const X86_64_FLAGS: [(&str, &str); 2] = [("vector_maths_avx.c", "-mavx"), ("vector_maths_avx512.c", "-mavx512f")];
/// `now` keeps the loader's code out of a signal handler and out of the child of `vfork`.
const LINK_FLAGS: [&str; 3] = ["-shared", "-s", "-Wl,-z,defs,-z,nodelete,-z,now"];
/// In a folder that is kept, the name of the library and of the folder of its licences.
const LIBRARY_FILE: &str = "library";
const LICENCE_FOLDER: &str = "licenses";
const CHECK_TOOLCHAIN: &str = "check the toolchain with `sysroot-forge verify`";
const EL7_GLIBC: Version = Version::new(2, 17);
static POLYFILL_SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/sysroots/retrofit/polyfills");

pub struct Supplies<'a> {
    toolchain: &'a OpenedToolchain,
    history: &'a SymbolHistory,
    store: &'a Store,
    staging: &'a Staging,
    pub tripwires: Tripwires,
    /// The digest of the toolchain's payload and of its script `cc`, which together decide what it makes.
    toolchain_digest: OnceCell<Sha256>,
    /// The libraries that have been made, by their names without a digest.
    made: RefCell<HashMap<String, Rc<Library>>>,
}

/// All that `--retrofit` may download.
pub fn archives(arch: Arch) -> Result<Vec<Archive>> {
    let rules = Rules::load()?;
    let mut archives: Vec<Archive> = Vec::new();
    for rule in rules.private.iter().chain(&rules.lender) {
        let archive = archive_for(rule, arch)?;
        if !archives.contains(&archive) {
            archives.push(archive);
        }
    }
    Ok(archives)
}

/// Whether a binary is a library of polyfills or of tripwires, from this run or from an earlier run.
pub fn is_compiled_here(binary: &Binary) -> bool {
    binary.linkage.soname.as_deref().is_some_and(|name| name.starts_with(COMPILED_NAME_START))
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
        let (tripwires, toolchain_digest, made) = Default::default();
        Self { toolchain, history, store, staging, tripwires, toolchain_digest, made }
    }

    pub fn polyfills(&self) -> Result<Rc<Library>> {
        self.make_once(POLYFILL_LIBRARY, || {
            let named =
                POLYFILL_SOURCES.files().filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)));
            let mut sources: Vec<_> = named.collect();
            sources.sort_unstable();
            self.compiled_library(POLYFILL_LIBRARY, &sources)
        })
    }

    pub fn tripwire_library(&self) -> Result<Rc<Library>> {
        self.make_once(TRIPWIRE_LIBRARY, || {
            self.compiled_library(TRIPWIRE_LIBRARY, &[("tripwires.c", &self.tripwires.source())])
        })
    }

    pub fn private_library(&self, rule: &PrivateRule) -> Result<Rc<Library>> {
        self.make_once(&rule.library, || self.unpacked_library(rule))
    }

    fn make_once(&self, name: &str, make: impl FnOnce() -> Result<Library>) -> Result<Rc<Library>> {
        if let Some(library) = self.made.borrow().get(name) {
            return Ok(library.clone());
        }
        let library = Rc::new(make()?);
        self.made.borrow_mut().insert(name.to_owned(), library.clone());
        Ok(library)
    }

    /// A new folder with the files that `make` puts into it. `recipe` is all but the toolchain that decides those files.
    fn kept_folder(&self, recipe: &str, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let folder = self.staging.work_folder()?;
        let inputs = Sha256::of(format!("{} {} {recipe}", env!("CARGO_PKG_VERSION"), self.toolchain_digest()?));
        kept::fill(&folder, inputs, &self.store.cache, || make(&folder))?;
        Ok(folder)
    }

    fn toolchain_digest(&self) -> Result<Sha256> {
        if let Some(digest) = self.toolchain_digest.get() {
            return Ok(*digest);
        }
        let payload = self.toolchain.payload()?.manifest.digest();
        let script = Sha256::of_file(&self.toolchain.script("cc")?).hint(CHECK_TOOLCHAIN)?;
        Ok(*self.toolchain_digest.get_or_init(|| Sha256::of(format!("{payload} {script}"))))
    }

    /// `sources` holds the name and the text of each file.
    fn compiled_library(&self, name: &str, sources: &[(&str, &str)]) -> Result<Library> {
        let recipe = format!("{COMPILE_FLAGS:?} {X86_64_FLAGS:?} {LINK_FLAGS:?} {sources:?}");
        let compile = |folder: &Path| ui::timed(format_args!("compiling {name}"), || self.compile(sources, folder));
        let path = self.kept_folder(&recipe, compile)?.join(LIBRARY_FILE);
        Ok(Library {
            facts: library::read_facts(&path, self.history)?.context("the compiler wrote no library")?,
            name: name_with_digest(name, Sha256::of_file(&path)?),
            taken_from: "sysroot-forge".into(),
            licences: vec![Licence { name: "LICENSE".into(), text: include_bytes!("../../../../LICENSE").into() }],
            path,
        })
    }

    fn compile(&self, sources: &[(&str, &str)], out: &Path) -> Result<()> {
        let folder = self.staging.work_folder()?;
        for (name, text) in sources {
            fs_err::write(folder.join(name), text)?;
        }
        let compiler = self.toolchain.script("cc")?;
        let is_for_x86_64 = self.toolchain.target().arch == Arch::X86_64;
        let stems: Vec<_> = sources.iter().filter_map(|(name, _)| name.strip_suffix(".c")).collect();
        let objects = parallel::try_map(&stems, parallel::cores(), |stem| {
            let source = format!("{stem}.c");
            let mut arguments = [&COMPILE_FLAGS[..], &["-c", &source]].concat();
            if let Some((_, flag)) = X86_64_FLAGS.iter().find(|(file, _)| is_for_x86_64 && *file == source) {
                arguments.push(flag);
            }
            run_tool(&compiler, &arguments, &folder)?;
            Ok(format!("{stem}.o"))
        })?;
        let mut arguments = [&LINK_FLAGS[..], &["-o", LIBRARY_FILE]].concat();
        arguments.extend(objects.iter().map(String::as_str));
        run_tool(&compiler, &arguments, &folder)?;
        Ok(fs_err::rename(folder.join(LIBRARY_FILE), out.join(LIBRARY_FILE))?)
    }

    fn unpacked_library(&self, rule: &PrivateRule) -> Result<Library> {
        let target = self.toolchain.target();
        let archive = archive_for(rule, target.arch)?;
        let recipe = format!("{} {}", archive.sha256, rule.library);
        let folder = self.kept_folder(&recipe, |folder| self.unpack(&archive, &rule.library, folder))?;
        let path = folder.join(LIBRARY_FILE);
        // Every wheel gets the same name, so a process loads one copy. But a copy is fitted to its target, and must not
        // replace the copy for another target. el7 keeps the name that wheels from earlier releases have.
        let digest = match target.glibc {
            glibc if glibc == EL7_GLIBC => archive.sha256,
            glibc => Sha256::of(format!("{} {glibc}", archive.sha256)),
        };
        Ok(Library {
            facts: library::read_facts(&path, self.history)?.context("the archive holds no library")?,
            name: name_with_digest(&rule.library, digest),
            taken_from: archive.name.to_string(),
            licences: licences::in_folders(&[folder.join(LICENCE_FOLDER)], 1)?,
            path,
        })
    }

    fn unpack(&self, archive: &Archive, soname: &str, folder: &Path) -> Result<()> {
        let licence_folder = folder.join(LICENCE_FOLDER);
        fs_err::create_dir(&licence_folder)?;
        let archive_file = self.store.archives(std::slice::from_ref(archive))?.remove(0);
        archive::read(&archive_file, &archive.name, &mut |member, content| {
            let Content::File { data, .. } = content else { return Ok(()) };
            // gdb's Python script for a library has a name that begins like the library's.
            let is_library =
                member.folder() == "lib" && member.file_name().starts_with(soname) && !member.ends_with(".py");
            if is_library {
                io::copy(data, &mut fs_err::File::create(folder.join(LIBRARY_FILE))?)?;
            } else if member.contains("/licenses/") {
                io::copy(data, &mut fs_err::File::create(licence_folder.join(member.file_name()))?)?;
            }
            Ok(())
        })?;
        run_tool(&self.toolchain.script("strip")?, &[LIBRARY_FILE], folder)
    }
}

/// Runs one of the toolchain's scripts in a folder. No variable of the user's can change the result.
fn run_tool(script: &Path, arguments: &[&str], folder: &Path) -> Result<()> {
    let mut command = Command::new("/bin/sh");
    command.arg(script).args(arguments);
    command.current_dir(folder).env_clear().env("TMPDIR", folder);
    let tool = script.file_name().unwrap_or_default().display();
    run_to_success(&mut command).with_context(|| format!("the toolchain's {tool} failed")).hint(CHECK_TOOLCHAIN)
}

fn run_to_success(command: &mut Command) -> Result<()> {
    let output = command.output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
    Ok(())
}
