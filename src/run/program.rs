//! Finds the program to run, and brings it into the root with the host's files that it is to see.

use std::ffi::OsStr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::install::Install;
use super::request::Request;
use super::root::Root;
use crate::base::error::{Hint, refuse};
use crate::base::names::Arch;
use crate::base::paths::real_path;
use crate::catalog::Target;
use crate::elf::dynamic::Loadable;
use crate::elf::source::{FileSource, Source};
use crate::elf::{IDENTITY_BYTES, architecture};

const ANY_MAY_EXECUTE: u32 = 0o111;

pub enum ProgramKind {
    Elf {
        arch: Arch,
        is_static: bool,
    },
    /// A script, or anything else that is left to the kernel.
    Other,
}

impl ProgramKind {
    pub fn of(program: &Path) -> Self {
        let read = || {
            let mut source = FileSource::open(program).ok()?;
            let arch = architecture(&source.peek(0, IDENTITY_BYTES).ok()?)?;
            let is_static = Loadable::read(&mut source).ok()?.interpreter.is_none();
            Some(Self::Elf { arch, is_static })
        };
        read().unwrap_or(Self::Other)
    }
}

pub fn runs_natively(arch: Arch) -> bool {
    arch.to_string() == std::env::consts::ARCH
}

/// The path in the root of the program with this name. A standard tool such as `sh` is the root's own build, because
/// the host's build would not load there. Any other program is brought in from the host.
pub fn locate(name: &OsStr, install: &Install, target: &Target, root: &mut Root) -> Result<PathBuf> {
    let on_host = find_on_host(name);
    if let Some(tool) = install.tool(on_host.as_deref().unwrap_or(name.as_ref())) {
        return Ok(tool);
    }
    let program = on_host
        .with_context(|| format!("there is no program {}", name.display()))
        .hint("give its path, such as ./main")?;
    check_architecture(&program, target)?;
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

/// The payload is read-only in any case. The rest of the toolchain's folder is too, unless the program works there.
pub fn protect_toolchain(root: &mut Root, request: &Request, working_folder: &Path) -> Result<()> {
    let folder = real_path(request.toolchain.folder())?;
    let is_inside = |path: &Path| real_path(path).is_ok_and(|real| real.starts_with(&folder));
    if !is_inside(working_folder) && !request.bind.iter().any(|path| is_inside(path)) {
        root.read_only.insert(folder);
    }
    Ok(())
}

/// Refuses a program for another processor than the target's. A static program of the host needs nothing of the root.
fn check_architecture(program: &Path, target: &Target) -> Result<()> {
    let ProgramKind::Elf { arch, is_static } = ProgramKind::of(program) else { return Ok(()) };
    if arch != target.arch && !(is_static && runs_natively(arch)) {
        refuse!(
            "{} is a program for {arch}, and the root has only libraries for {}", program.display(), target.arch;
            "build it for {}, or run it with a toolchain for {arch}", target.arch
        );
    }
    Ok(())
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
pub fn find_on_host(name: &OsStr) -> Option<PathBuf> {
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
