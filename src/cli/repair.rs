//! `repair`: bundle what the target lacks, and write the true wheel tag.

use std::path::PathBuf;

use anyhow::Result;

use super::audit::{check_library_path, site_sysroot};
use super::{Format, Global, Outcome};
use crate::base::paths::real_path;
use crate::base::ui;
use crate::binary::audit::{Host, Policy, Problem, Verdict};
use crate::binary::repair::{self, Request, Toolchain};
use crate::catalog::Catalog;
use crate::toolchain::lock::Lock;
use crate::toolchain::output::{payload, prefixes};
use crate::toolchain::render::{PayloadPaths, shipped_library_dirs};

const EXAMPLES: &str = "\
Examples:
  sysroot-forge repair --toolchain ./toolchain dist/*.whl --out wheelhouse
  sysroot-forge repair --toolchain ./toolchain bazel-bin/server --out product
  sysroot-forge repair --toolchain ./toolchain --retrofit downloads/ --out wheelhouse

Exit status: 0 written, 1 the result would not load and nothing was written, 2 the job could not be done.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RepairArgs {
    /// The folder that holds forge.lock
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    toolchain: PathBuf,

    /// The folder for the result; what else it holds is kept
    #[arg(long, short, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,

    /// Also make binaries that were built for a newer glibc load on the target
    #[arg(long)]
    retrofit: bool,

    /// A folder to take libraries from, before all others (repeatable)
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    library_path: Vec<PathBuf>,

    /// A library to leave out, because it will be there at run time (repeatable)
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,

    /// The program that will open these libraries, for the closing audit
    #[arg(long, value_name = "PROGRAM")]
    loaded_by: Option<PathBuf>,

    /// How to print the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,

    /// List every symbol and error, not only the first of each group
    #[arg(long)]
    all: bool,

    /// Wheels, programs, shared libraries or folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(args: RepairArgs, global: &Global) -> Result<Outcome> {
    let RepairArgs { toolchain, out, retrofit, library_path, allow, loaded_by, format, all, paths } = args;
    let lock = Lock::read(&toolchain)?;
    let target = &lock.spec().target;
    check_library_path(&library_path)?;
    let mut policy = Policy::new(target.clone(), &Catalog::load(&[])?, &allow)?;
    policy.root = site_sysroot(&toolchain, &lock);
    policy.host = loaded_by.map(|program| Host::read(&program, target.arch)).transpose()?;
    let store = retrofit.then(|| global.store(&[])).transpose()?;
    let toolchain = describe(real_path(&toolchain)?, &lock)?;
    let report = repair::repair(&Request { paths, out, toolchain, library_path, policy, store })?;
    ui::result(match format {
        Format::Text => report.text(all),
        Format::Json => serde_json::to_string_pretty(&report)?,
    })?;
    if report.audit.verdict != Verdict::Fail {
        return Ok(Outcome::Fine);
    }
    ui::fail(&anyhow::anyhow!("the result would not load on {}, so nothing was written", target.name));
    if report.audit.has(Problem::MissingLibrary) {
        ui::hint("name the folder of a missing library with --library-path, or leave it to the server with --allow");
    }
    if [Problem::VersionTooNew, Problem::MissingSymbol, Problem::LoaderFeature]
        .iter()
        .any(|kind| report.audit.has(*kind))
    {
        ui::hint(if retrofit {
            "nothing can stand in for what is named above: rebuild it with the toolchain, or use an older release"
        } else {
            "it was built for a newer system: rebuild it with the toolchain, or pass --retrofit"
        });
    }
    Ok(Outcome::FoundProblem)
}

fn describe(folder: PathBuf, lock: &Lock) -> Result<Toolchain> {
    payload::manifest(&folder, lock)?;
    let (spec, paths) = (lock.spec(), PayloadPaths::new(lock.spec()));
    let payload = real_path(&folder.join(payload::FOLDER))?;
    let prefixes = prefixes::find(&folder, spec, &[])?.iter().map(|prefix| real_path(prefix)).collect::<Result<_>>()?;
    let shipped = shipped_library_dirs(spec).into_iter().map(|dir| folder.join(dir));
    let of_packages = spec.target.library_dirs.iter().map(|dir| payload.join(paths.sysroot).join(dir));
    let dirs = [payload.join(paths.runtime_shared)].into_iter().chain(shipped).chain(of_packages);
    Ok(Toolchain { library_dirs: dirs.filter_map(|dir| dir.canonicalize().ok()).collect(), folder, payload, prefixes })
}
