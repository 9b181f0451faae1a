//! `venv`: a virtual environment whose Python runs on the host and on the target.

use std::path::PathBuf;

use anyhow::Result;

use super::{Global, Outcome};
use crate::base::names::Arch;
use crate::base::text::shell_word;
use crate::base::ui;
use crate::catalog::{Catalog, PythonName, Pythons};
use crate::python;

const EXAMPLES: &str = "\
Examples:
  sysroot-forge venv --target el7 --python 3.12 .venv
  .venv/bin/pip install numpy
  sysroot-forge run --target el7 -- .venv/bin/python -c 'import numpy'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct VenvArgs {
    /// The oldest system on which the environment must work, such as el7
    #[arg(long, short)]
    target: String,

    /// The architecture of that system
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    arch: Arch,

    /// The version of CPython, such as 3.12, or 3.14t for a free-threaded build
    #[arg(long, short, value_name = "VERSION")]
    python: PythonName,

    /// A file with more targets (repeatable)
    #[arg(long, value_name = "FILE")]
    catalog: Vec<PathBuf>,

    /// A new or empty folder
    #[arg(value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    folder: PathBuf,
}

pub fn run(args: &VenvArgs, global: &Global) -> Result<Outcome> {
    let catalog = Catalog::load(&args.catalog)?;
    let target = catalog.describe(&args.target, args.arch)?;
    let python = Pythons::load()?.set_for(&target, args.arch)?.python(args.python, &catalog)?;
    python::make_self_contained(&args.folder, &python, &target, &global.store(&[])?)?;

    let activate = shell_word(args.folder.join("bin/activate").display());
    ui::result(format_args!("Made an environment with Python {} for {}.", python.version, target.name))?;
    if args.arch == Arch::HOST {
        ui::status(format_args!("Use it with:\n    . {activate}"));
    } else {
        ui::status(format_args!(
            "On this machine, its Python runs only under `sysroot-forge run --arch {}`.",
            args.arch
        ));
    }
    Ok(Outcome::Fine)
}
