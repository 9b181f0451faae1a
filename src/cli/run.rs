//! `run`: a program on the target's own libraries.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;

use super::toolchain_flags::ToolchainFlags;
use super::{Global, Outcome};
use crate::fetch::store::Store;
use crate::run::{self, Request};

const EXAMPLES: &str = "\
Examples:
  sysroot-forge run --target el7 -- .venv/bin/python -m pytest
  sysroot-forge run --toolchain ./toolchain -- bazel-bin/hello
  sysroot-forge run --toolchain ./toolchain --gpu --bind /opt/env -- /opt/env/bin/python train.py
  sysroot-forge run --toolchain ./toolchain --old-kernel -- make check

The program sees the target's libraries, a shell and its utilities, the working folder, /dev, /proc,
/sys and an empty /tmp.
The exit status is the program's, or 2 if it could not be started.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    #[command(flatten)]
    toolchain: ToolchainFlags,

    /// Another file or folder for the program to see, at the same path (repeatable)
    #[arg(long, value_name = "PATH")]
    bind: Vec<PathBuf>,

    /// Like --bind, with everything that links in this folder lead to (repeatable)
    #[arg(long, value_name = "DIR")]
    follow_links: Vec<PathBuf>,

    /// A library to load first: a file, or one of the toolchain's, such as libasan.so (repeatable)
    #[arg(long, value_name = "LIBRARY")]
    preload: Vec<PathBuf>,

    /// Bring in this machine's NVIDIA driver
    #[arg(long)]
    gpu: bool,

    /// Let the system calls that the target's kernel lacks fail with ENOSYS
    #[arg(long)]
    old_kernel: bool,

    /// Give the root only libraries: no shell, users, locales or time zones
    #[arg(long)]
    bare: bool,

    /// Leave out the toolchain's prefixes and its libraries to ship, which a server does not have
    #[arg(long)]
    as_deployed: bool,

    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

pub fn run(args: RunArgs, global: &Global) -> Result<Outcome> {
    let RunArgs { toolchain, bind, follow_links, preload, gpu, old_kernel, bare, as_deployed, command } = args;
    let toolchain = toolchain.open_with(|more_mirrors| open_store(global, more_mirrors))?;
    let request = Request { toolchain, bind, follow_links, preload, gpu, bare, as_deployed, old_kernel, command };
    // `exec` returns only with an error.
    match run::exec(&request, || open_store(global, &[]))? {}
}

/// A test or a program that Bazel starts downloads nothing.
fn open_store(global: &Global, more_mirrors: &[PathBuf]) -> Result<Store> {
    let store = global.store(more_mirrors)?;
    let is_under_bazel =
        ["TEST_TMPDIR", "BUILD_WORKSPACE_DIRECTORY"].iter().any(|name| std::env::var_os(name).is_some());
    Ok(if is_under_bazel { store.offline() } else { store })
}
