//! Runs a program in a root that holds the target's libraries and none of the host's.

mod install;
mod libraries;
mod namespace;
mod old_kernel;
mod root;

use std::convert::Infallible;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::base::error::{self, Hint, refuse};
use crate::base::ui;
use crate::catalog::Target;
use crate::elf::dynamic::Loadable;
use crate::elf::source::FileSource;
use crate::fetch::store::Store;
use crate::toolchain::assemble::{Manifest, minimal_install};
use crate::toolchain::render::PayloadPaths;
use crate::toolchain::spec::Resolved;
use install::Install;
use namespace::{Namespace, Scratch};
use root::Root;

const EMULATOR: &str = "/.emulator";

pub struct Request {
    pub toolchain: Resolved,
    pub manifest: Manifest,
    pub payload: PathBuf,
    pub paths: PayloadPaths,
    /// The real folders of the prefixes' libraries and of CUDA's.
    pub shipped_library_dirs: Vec<PathBuf>,
    pub bind: Vec<PathBuf>,
    pub follow_links: Vec<PathBuf>,
    pub preload: Vec<PathBuf>,
    pub gpu: bool,
    pub bare: bool,
    pub old_kernel: bool,
    pub command: Vec<OsString>,
}

/// This process becomes the program, so streams, signals and exit status are simply its own.
pub fn exec(request: &Request, store: impl FnOnce() -> Result<Store>) -> Result<Infallible> {
    let (name, arguments) = request.command.split_first().context("no command was given")?;
    let target = &request.toolchain.spec.target;
    let is_native = target.arch.to_string() == std::env::consts::ARCH;
    let working_folder = std::env::current_dir().context("the working folder is gone")?;
    let sysroot = request.payload.join(request.paths.sysroot);
    let filter = request.old_kernel.then(|| old_kernel::filter(target, &sysroot)).transpose()?;

    let mut root = Root::new(target);
    let libc_dir = libraries::add(&mut root, request)?;
    let namespace = Namespace::create()?;
    let (scratch, manifest) = (!request.bare).then(|| unpack_install(request, &namespace, store)).flatten().unzip();
    let install =
        manifest.map(|manifest| Install::add_to(&mut root, &manifest, &libc_dir, is_native)).unwrap_or_default();
    let on_host = find_program(name);
    let program = match install.tool(on_host.as_deref().unwrap_or(name.as_ref())) {
        Some(tool) => tool,
        None => {
            let program = on_host
                .with_context(|| format!("there is no program {}", name.display()))
                .hint("give its path, such as ./main")?;
            root.expose(&program)?;
            program
        }
    };
    root.expose(&working_folder).context("cannot run in this folder")?;
    expose_named_paths(&mut root, request, &program)?;
    let mut command = if is_native {
        Command::new(&program)
    } else {
        root.bind(find_emulator(target)?, EMULATOR.into());
        let mut emulator = Command::new(EMULATOR);
        emulator.arg(&program);
        emulator
    };
    fit_environment(&mut command, &root, &install);
    command.envs(libraries::environment(&mut root, request)?);

    namespace.enter(&root, scratch)?;
    filter.as_ref().map_or(Ok(()), old_kernel::apply)?;
    Err(command.args(arguments).current_dir(working_folder).exec())
        .with_context(|| format!("cannot start {} on {}", program.display(), target.name))
        .hint("it must be an executable program for the target; for a script in another language than sh, --bind an interpreter that loads there")
}

/// Most programs run without it, so a machine that cannot get it is only warned.
fn unpack_install(
    request: &Request,
    namespace: &Namespace,
    store: impl FnOnce() -> Result<Store>,
) -> Option<(Scratch, Manifest)> {
    let unpack = || {
        let scratch = Scratch::new(namespace)?;
        let manifest = minimal_install::assemble(&request.toolchain, &store()?, &scratch.path())?;
        Ok((scratch, manifest))
    };
    let warn = |failure: &anyhow::Error| {
        ui::warn(format_args!("the root has no shell, users or locales: {}", error::one_line(failure)));
        ui::hint(
            "fetch them once with `sysroot-forge run --toolchain DIR true`, with a network or --mirror; or pass --bare",
        );
    };
    ui::timed("the minimal install", unpack).inspect_err(warn).ok()
}

fn expose_named_paths(root: &mut Root, request: &Request, program: &Path) -> Result<()> {
    for path in ["/dev", "/proc", "/sys"].map(Path::new).into_iter().filter(|path| path.exists()) {
        root.expose(path)?;
    }
    // A conda Python needs the rest of its environment.
    let real_program = program.canonicalize().unwrap_or_default();
    if let Some(environment) = real_program.ancestors().nth(2).filter(|folder| folder.join("conda-meta").is_dir()) {
        root.expose(environment)?;
    }
    // Bazel's programs reach their shared libraries and data through the links in this folder.
    let runfiles = Some(program.with_added_extension("runfiles")).filter(|folder| folder.is_dir());
    let link_folders: Vec<_> = request.follow_links.iter().chain(&runfiles).collect();
    for path in request.bind.iter().chain(link_folders.iter().copied()) {
        root.expose(path)?;
    }
    for entry in link_folders.into_iter().flat_map(WalkDir::new).flatten() {
        if entry.path_is_symlink() && entry.path().exists() {
            root.expose(entry.path())?;
        }
    }
    Ok(())
}

/// Some variables name the host's libraries, locales or folders, which the root does not have.
fn fit_environment(command: &mut Command, root: &Root, install: &Install) {
    for (variable, value) in std::env::vars_os() {
        let is_locale = variable == "LANG" || variable.as_encoded_bytes().starts_with(b"LC_");
        if let Some(locale) = install.locale(&value).filter(|_| is_locale) {
            command.env(variable, locale);
        } else if is_locale || variable == "LD_PRELOAD" || variable == "TMPDIR" && !root.shows(value.as_ref()) {
            command.env_remove(variable);
        }
    }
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
