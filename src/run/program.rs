//! Finds the program to run, and brings it into the root with the host's files that it is to see.
//! A program for another processor is started through QEMU.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::install::Install;
use super::request::Request;
use super::root::Root;
use crate::base::error::{Hint, refuse};
use crate::catalog::Target;
use crate::elf::dynamic::Loadable;
use crate::elf::source::FileSource;

const EMULATOR_IN_ROOT: &str = "/.emulator";
const ANY_MAY_EXECUTE: u32 = 0o111;

pub fn runs_natively(target: &Target) -> bool {
    target.arch.to_string() == std::env::consts::ARCH
}

/// The path in the root of the program with this name. A standard tool such as `sh` is the root's own build, because
/// the host's build would not load there. Any other program is brought in from the host.
pub fn locate(name: &OsStr, install: &Install, root: &mut Root) -> Result<PathBuf> {
    let on_host = find_on_host(name);
    if let Some(tool) = install.tool(on_host.as_deref().unwrap_or(name.as_ref())) {
        return Ok(tool);
    }
    let program = on_host
        .with_context(|| format!("there is no program {}", name.display()))
        .hint("give its path, such as ./main")?;
    root.expose(&program)?;
    Ok(program)
}

/// Brings in the kernel's folders, what the program needs around it, the paths that the user named, and the toolchain.
pub fn expose_surroundings(root: &mut Root, request: &Request, prefixes: &[PathBuf], program: &Path) -> Result<()> {
    for kernel_folder in ["/dev", "/proc", "/sys"].map(Path::new) {
        if kernel_folder.exists() {
            root.expose(kernel_folder)?;
        }
    }
    if let Some(environment) = conda_environment_of(program) {
        root.expose(&environment)?;
    }
    for path in request.bind.iter().chain(prefixes) {
        root.expose(path)?;
    }
    // A project's `make check` looks at the dates of the toolchain's headers.
    root.expose(request.toolchain.folder())?;
    for folder in &request.follow_links {
        expose_with_link_targets(root, folder)?;
    }
    // Bazel's programs reach their shared libraries and data through the links in this folder.
    let runfiles = program.with_added_extension("runfiles");
    if runfiles.is_dir() {
        expose_with_link_targets(root, &runfiles)?;
    }
    Ok(())
}

/// The command that starts the program inside the root.
pub fn command(program: &Path, target: &Target, root: &mut Root) -> Result<Command> {
    if runs_natively(target) {
        return Ok(Command::new(program));
    }
    root.bind(find_emulator(target)?, EMULATOR_IN_ROOT.into());
    let mut command = Command::new(EMULATOR_IN_ROOT);
    command.arg(program);
    Ok(command)
}

/// The conda environment whose `bin/` holds the program. A conda Python needs the rest of its environment.
fn conda_environment_of(program: &Path) -> Option<PathBuf> {
    let real_program = program.canonicalize().ok()?;
    let above_bin = real_program.parent()?.parent()?;
    above_bin.join("conda-meta").is_dir().then(|| above_bin.to_owned())
}

fn expose_with_link_targets(root: &mut Root, folder: &Path) -> Result<()> {
    root.expose(folder)?;
    for entry in WalkDir::new(folder).into_iter().flatten() {
        if entry.path_is_symlink() && entry.path().exists() {
            root.expose(entry.path())?;
        }
    }
    Ok(())
}

/// Finds a program as a shell does: a name with a slash is a path, and any other name is looked for in `PATH`.
fn find_on_host(name: &OsStr) -> Option<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        let path = PathBuf::from(name);
        return path.is_file().then_some(path);
    }
    for folder in std::env::split_paths(&std::env::var_os("PATH")?) {
        // An empty entry means the working folder, and with the dot the result still has a slash.
        let path = Path::new(".").join(folder).join(name);
        if path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & ANY_MAY_EXECUTE != 0) {
            return Some(path);
        }
    }
    None
}

/// Only a static emulator works in a root that has none of the host's libraries.
fn find_emulator(target: &Target) -> Result<PathBuf> {
    for name in [format!("qemu-{}-static", target.arch), format!("qemu-{}", target.arch)] {
        if let Some(path) = find_on_host(name.as_ref())
            && is_static(&path)
        {
            return Ok(fs_err::canonicalize(path)?);
        }
    }
    refuse!("running {} programs here needs a static QEMU", target.arch; "install qemu-user-static")
}

fn is_static(program: &Path) -> bool {
    let Ok(mut source) = FileSource::open(program) else { return false };
    Loadable::read(&mut source).is_ok_and(|file| file.interpreter.is_none())
}
