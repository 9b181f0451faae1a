//! Runs a program in a root that holds the target's libraries and none of the host's.
//!
//! A `Root` describes that root. `libraries` adds the target's libraries to it, `install` adds a shell and what else a
//! minimal install has, and `program` adds the program and the files that it is to see. Then `namespace` builds the
//! root and moves this process into it, and the process becomes the program. `identity` keeps the user's ids
//! on the way, and `emulator` serves a target with another processor.

mod emulator;
mod identity;
mod install;
mod libraries;
mod namespace;
mod old_kernel;
mod program;
mod request;
mod root;

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};

pub use request::Request;

use crate::base::error::{self, Hint};
use crate::base::ui;
use crate::fetch::store::Store;
use crate::toolchain::assemble::{Manifest, minimal_install};
use emulator::Emulator;
use install::Install;
use libraries::Libraries;
use namespace::{MemoryFolder, Namespace};
use root::Root;

/// This process becomes the program, so the streams, signals and exit status are simply the program's own.
/// `open_store` is called only if the minimal install is wanted.
pub fn exec(request: &Request, open_store: impl FnOnce() -> Result<Store>) -> Result<Infallible> {
    let toolchain = &request.toolchain;
    let target = toolchain.target();
    let libraries = Libraries::of(toolchain)?;
    let prefixes = if request.as_deployed { Vec::new() } else { toolchain.prefixes()? };
    let (name, arguments) = request.command.split_first().context("no command was given")?;
    let working_folder = std::env::current_dir().context("the working folder is gone")?;
    let kernel_filter = if request.old_kernel { Some(old_kernel::filter(target, &toolchain.sysroot())?) } else { None };

    let mut root = Root::new(target);
    let libc_dir = libraries.add_to(&mut root, request)?;
    let emulator = Emulator::for_target(target)?;
    if let Some(emulator) = &emulator {
        emulator.add_to(&mut root);
    }
    let namespace = Namespace::create(emulator.as_ref())?;
    let kernel_starts_program = emulator.is_none() || namespace.has_own_handler;
    let mut install = Install::default();
    let mut install_folder = None;
    if !request.bare
        && let Some((folder, manifest)) = unpack_install_or_warn(request, &namespace, open_store)
    {
        install = Install::add_to(&mut root, &manifest, &libc_dir);
        install_folder = Some(folder);
    }

    let program = program::locate(name, &install, target, &mut root)?;
    root.expose(&working_folder).context("cannot run in this folder")?;
    program::expose_surroundings(&mut root, request, &prefixes, &program)?;
    program::protect_toolchain(&mut root, request, &working_folder)?;
    if request.as_deployed {
        libraries.hide_what_a_server_lacks(&mut root, request, &program, &working_folder);
    }
    let variables = libraries.environment(&mut root, &request.preload)?;

    namespace.enter(&root, install_folder)?;
    std::env::set_current_dir(working_folder).context("cannot run in this folder")?;
    let mut command = if kernel_starts_program {
        Command::new(&program)
    } else {
        emulator::command_without_own_handler(&program, target)
    };
    fit_environment(&mut command, &root, &install);
    command.envs(variables).args(arguments);
    if let Some(filter) = &kernel_filter {
        old_kernel::apply(filter)?;
    }
    let failure = command.exec();
    Err(failure).with_context(|| format!("cannot start {} on {}", program.display(), target.name)).hint(
        "it must be an executable program for the target; \
         for a script in another language than sh, --bind an interpreter that loads there",
    )
}

/// Most programs run without the minimal install, so a host that cannot get it is only warned.
fn unpack_install_or_warn(
    request: &Request,
    namespace: &Namespace,
    open_store: impl FnOnce() -> Result<Store>,
) -> Option<(MemoryFolder, Manifest)> {
    let unpack = || {
        let folder = MemoryFolder::new(namespace)?;
        let manifest = minimal_install::assemble(request.toolchain.resolved(), &open_store()?, &folder.path())?;
        Ok((folder, manifest))
    };
    match ui::timed("the minimal install", unpack) {
        Ok(unpacked) => Some(unpacked),
        Err(failure) => {
            ui::warn(format_args!("the root has no shell, users or locales: {}", error::one_line(&failure)));
            ui::hint(
                "fetch them once with `sysroot-forge run --toolchain DIR true`, with a network or --mirror; \
                 or pass --bare",
            );
            None
        }
    }
}

/// Changes or removes the variables that name libraries, locales or folders of the host which the root lacks.
fn fit_environment(command: &mut Command, root: &Root, install: &Install) {
    for (variable, value) in std::env::vars_os() {
        let names_a_locale = variable == "LANG" || variable.as_encoded_bytes().starts_with(b"LC_");
        if names_a_locale {
            match install.nearest_locale(&value) {
                Some(locale) => command.env(variable, locale),
                None => command.env_remove(variable),
            };
        } else if variable == "LD_PRELOAD" || (variable == "TMPDIR" && !root.shows(value.as_ref())) {
            command.env_remove(variable);
        }
    }
}
