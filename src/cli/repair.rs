//! `repair`: bundle what the target lacks, and write the true wheel tag.

use std::path::PathBuf;

use anyhow::Result;

use super::audit::{check_library_path, site_sysroot};
use super::toolchain_flags::ToolchainFlags;
use super::{Format, Global, Outcome};
use crate::base::ui;
use crate::binary::audit::{Opener, Policy, ProblemKind, Report, Verdict};
use crate::binary::repair::{self, Request};
use crate::catalog::Catalog;

const EXAMPLES: &str = "\
Examples:
  sysroot-forge repair --toolchain ./toolchain dist/*.whl --out wheelhouse
  sysroot-forge repair --toolchain ./toolchain bazel-bin/server --out product
  sysroot-forge repair --toolchain ./toolchain --retrofit downloads/ --out wheelhouse

Exit status: 0 written, 1 the result would not load and nothing was written, 2 the job could not be done.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RepairArgs {
    #[command(flatten)]
    toolchain: ToolchainFlags,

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
    let toolchain = toolchain.open(global)?;
    let target = toolchain.target().clone();
    check_library_path(&library_path)?;
    let mut policy = Policy::new(target.clone(), &Catalog::load(&[])?, &allow)?;
    policy.root = site_sysroot(&toolchain);
    if let Some(program) = loaded_by {
        policy.opener = Some(Opener::read(&program, target.arch)?);
    }
    let retrofit_store = if retrofit { Some(global.store(&[])?) } else { None };

    let report = repair::repair(&Request { paths, out, toolchain, library_path, policy, retrofit_store })?;
    ui::result(match format {
        Format::Text => report.text(all),
        Format::Json => serde_json::to_string_pretty(&report)?,
    })?;
    if report.audit.verdict != Verdict::Fail {
        return Ok(Outcome::Fine);
    }
    ui::fail(&anyhow::anyhow!("the result would not load on {}, so nothing was written", target.name));
    give_hints(&report.audit, retrofit);
    Ok(Outcome::FoundProblem)
}

/// Names the flags of `repair` that may help with what the closing audit has found.
fn give_hints(audit: &Report, has_retrofitted: bool) {
    if audit.has(ProblemKind::MissingLibrary) {
        ui::hint("name the folder of a missing library with --library-path, or leave it to the server with --allow");
    }
    let signs_of_newer_system = [ProblemKind::VersionTooNew, ProblemKind::MissingSymbol, ProblemKind::LoaderFeature];
    if signs_of_newer_system.into_iter().any(|kind| audit.has(kind)) {
        ui::hint(if has_retrofitted {
            "nothing can stand in for what is named above: rebuild it with the toolchain, or use an older release"
        } else {
            "it was built for a newer system: rebuild it with the toolchain, or pass --retrofit"
        });
    }
}
