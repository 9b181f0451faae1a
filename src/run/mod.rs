//! Runs a program in a root that holds the target's libraries and none of the host's.

mod libraries;
mod namespace;
mod root;

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::assemble::Manifest;
use crate::base::error::{Hint, refuse};
use crate::components::Component;
use crate::elf::dynamic::Loadable;
use crate::elf::source::FileSource;
use crate::render::PayloadPaths;
use crate::spec::Target;
use root::Root;

const EMULATOR: &str = "/.emulator";

pub struct Request {
    pub target: Target,
    pub manifest: Manifest,
    pub components: Vec<&'static Component>,
    pub payload: PathBuf,
    pub paths: PayloadPaths,
    /// The real folders of the prefixes' libraries and of CUDA's.
    pub shipped_library_dirs: Vec<PathBuf>,
    pub bind: Vec<PathBuf>,
    pub follow_links: Vec<PathBuf>,
    pub preload: Vec<PathBuf>,
    pub gpu: bool,
    pub command: Vec<OsString>,
}

/// This process becomes the program, so streams, signals and exit status are simply its own.
pub fn exec(request: &Request) -> Result<Infallible> {
    let (name, arguments) = request.command.split_first().context("no command was given")?;
    let program = find_program(name)
        .with_context(|| format!("there is no program {}", name.display()))
        .hint("give its path, such as ./main")?;
    let working_folder = std::env::current_dir().context("the working folder is gone")?;

    let mut root = Root::new(&request.target);
    libraries::add(&mut root, request)?;
    for path in ["/dev", "/proc", "/sys"].map(Path::new).into_iter().filter(|path| path.exists()) {
        root.expose(path)?;
    }
    root.expose(&working_folder).context("cannot run in this folder")?;
    // Bazel's programs reach their shared libraries and data through the links in this folder.
    let runfiles = Some(program.with_added_extension("runfiles")).filter(|folder| folder.is_dir());
    let link_folders: Vec<_> = request.follow_links.iter().chain(&runfiles).collect();
    for path in request.bind.iter().chain(link_folders.iter().copied()).chain([&program]) {
        root.expose(path)?;
    }
    for entry in link_folders.into_iter().flat_map(WalkDir::new).flatten() {
        if entry.path_is_symlink() && entry.path().exists() {
            root.expose(entry.path())?;
        }
    }
    let mut command = if request.target.arch.to_string() == std::env::consts::ARCH {
        Command::new(&program)
    } else {
        root.bind(find_emulator(&request.target)?, EMULATOR.into());
        let mut emulator = Command::new(EMULATOR);
        emulator.arg(&program);
        emulator
    };
    // These name the host's libraries, locales or folders, which the root does not have.
    for (variable, value) in std::env::vars_os() {
        let is_locale = variable == "LANG" || variable.as_encoded_bytes().starts_with(b"LC_");
        if is_locale || variable == "LD_PRELOAD" || variable == "TMPDIR" && !root.shows(value.as_ref()) {
            command.env_remove(variable);
        }
    }
    command.envs(libraries::environment(&mut root, request)?);

    namespace::enter(&root)?;
    Err(command.args(arguments).current_dir(working_folder).exec())
        .with_context(|| format!("cannot start {} on {}", program.display(), request.target.name))
        .hint("it must be an executable ELF program for the target: that root has no shell, and no interpreter unless you --bind one")
}

fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Some(PathBuf::from(name)).filter(|path| path.is_file());
    }
    let is_program =
        |path: &PathBuf| path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0);
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| Path::new(".").join(folder).join(name))
        .find(is_program)
}

/// Only a static emulator works in a root that has none of the host's libraries.
fn find_emulator(target: &Target) -> Result<PathBuf> {
    let is_static = |path: &PathBuf| {
        let file = FileSource::open(path).ok().and_then(|mut source| Loadable::read(&mut source).ok());
        file.is_some_and(|file| file.interpreter.is_none())
    };
    let names = [format!("qemu-{}-static", target.arch), format!("qemu-{}", target.arch)];
    match names.iter().filter_map(|name| find_program(name.as_ref())).find(is_static) {
        Some(path) => Ok(fs_err::canonicalize(path)?),
        None => refuse!("running {} programs here needs a static QEMU", target.arch; "install qemu-user-static"),
    }
}
