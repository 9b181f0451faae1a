//! `repair`: bundle what the target lacks, and write the true wheel tag.

use std::path::PathBuf;

use anyhow::Result;

use super::audit::{check_library_path, site_sysroot};
use super::toolchain_flags::ToolchainFlags;
use super::{Format, Global, Outcome};
use crate::base::digest::Sha256;
use crate::base::{text, ui};
use crate::binary::audit::{Exclusions, Opener, Policy, Purpose, Report, Verdict};
use crate::binary::repair::{self, Destination, Request, Shortcut};
use crate::catalog::Catalog;
use crate::toolchain::OpenedToolchain;

const EXAMPLES: &str = "\
Examples:
  sysroot-forge repair --toolchain ./toolchain dist/*.whl --out wheelhouse
  sysroot-forge repair --toolchain ./toolchain bazel-bin/server --out product
  sysroot-forge repair --toolchain ./toolchain --retrofit downloads/ --out wheelhouse
  sysroot-forge repair --target el7 --retrofit --in-place .venv
  sysroot-forge repair --undo .venv

Exit status: 0 written, 1 a result would not load and was not written, 2 the job could not be done.";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES, mut_group("toolchain_or_target", |group| group.required(false)))]
pub struct RepairArgs {
    #[command(flatten)]
    toolchain: ToolchainFlags,

    /// The folder for the result; what else it holds is kept
    #[arg(long, short, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    #[arg(required_unless_present_any = ["in_place", "undo"], conflicts_with_all = ["in_place", "undo"])]
    out: Option<PathBuf>,

    /// Instead of --out: repair each named folder where it lies, such as an environment
    #[arg(long)]
    in_place: bool,

    /// Bring back the files that --in-place has replaced in each named folder
    #[arg(long, conflicts_with = "format")]
    undo: bool,

    /// Also make binaries that were built for a newer glibc load on the target
    #[arg(long)]
    retrofit: bool,

    /// A function that --retrofit cannot supply and your program never calls; a call stops the program (repeatable)
    #[arg(long, value_name = "SYMBOL", requires = "retrofit")]
    accept_missing: Vec<String>,

    /// A folder to take libraries from, before all others (repeatable)
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    library_path: Vec<PathBuf>,

    /// A library to leave out, because it will be there at run time (repeatable)
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,

    /// Files or folders to leave as they are and not to judge, such as an optional plug-in (repeatable)
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// Take the symbol table and the debug info out of each binary
    #[arg(long)]
    strip: bool,

    /// Like --strip, and save what is taken out in this folder, for a debugger
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    debug_out: Option<PathBuf>,

    /// Write the inputs that pass, even if other inputs fail
    #[arg(long)]
    keep_going: bool,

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
    if args.undo {
        ui::result(repair::undo(&args.paths)?.join("\n"))?;
        return Ok(Outcome::Fine);
    }
    let (format, all) = (args.format, args.all);
    let request = request(args, global)?;
    let report = repair::repair(&request)?;
    ui::result(match format {
        Format::Text => report.text(all),
        Format::Json => serde_json::to_string_pretty(&report)?,
    })?;

    let target = &request.policy.target.name;
    let would_not_load = report.audit.verdict == Verdict::Fail;
    if !report.left_out.is_empty() {
        let (count, names) = (text::count(report.left_out.len(), "input"), text::list(&report.left_out));
        ui::fail(&anyhow::anyhow!("left out {count}: {}", ui::one_line(&names)));
    } else if would_not_load {
        ui::fail(&anyhow::anyhow!("the result would not load on {target}, so nothing was written"));
    }
    if would_not_load {
        give_hints(&report.audit, request.retrofit_store.is_some());
        report.explanation.hints().iter().for_each(ui::hint);
    }
    Ok(match (report.is_incomplete, would_not_load) {
        (true, _) => Outcome::Incomplete,
        (false, true) => Outcome::FoundProblem,
        (false, false) => Outcome::Fine,
    })
}

fn request(args: RepairArgs, global: &Global) -> Result<Request> {
    check_library_path(&args.library_path)?;
    let excluded = Exclusions::new(&args.exclude)?;
    let toolchain = args.toolchain.open(global)?;
    let mut policy = Policy::new(toolchain.target().clone(), &Catalog::load(&[])?, &args.allow)?;
    policy.root = site_sysroot(&toolchain);
    policy.excluded = excluded;
    policy.purpose = if args.retrofit { Purpose::Retrofit } else { Purpose::Repair };
    if let Some(program) = &args.loaded_by {
        policy.opener = Some(Opener::read(program, policy.target.arch)?);
    }
    Ok(Request {
        shortcut: shortcut(&args, &toolchain, global),
        paths: args.paths,
        destination: args.out.map_or(Destination::InPlace, Destination::Folder),
        toolchain,
        library_path: args.library_path,
        policy,
        retrofit_store: if args.retrofit { Some(global.store(&[])?) } else { None },
        strip: args.strip || args.debug_out.is_some(),
        debug_out: args.debug_out,
        accepted_missing: args.accept_missing,
        keep_going: args.keep_going,
    })
}

/// The JSON lists every audited file, and the program of `--loaded-by` may have changed, so both need the whole audit.
fn shortcut(args: &RepairArgs, toolchain: &OpenedToolchain, global: &Global) -> Option<Shortcut> {
    if !args.in_place || args.loaded_by.is_some() || matches!(args.format, Format::Json) {
        return None;
    }
    let this_program = std::env::current_exe().and_then(std::fs::metadata).ok()?;
    let (size, date) = (this_program.len(), this_program.modified().ok()?);
    let settings = Sha256::of(format!("{size} {date:?} {args:?} {:?}", toolchain.resolved()));
    Some(Shortcut { cache: global.cache().ok()?, settings })
}

/// Names the flags of `repair` that may help with what the closing audit has found.
fn give_hints(audit: &Report, has_retrofitted: bool) {
    if audit.lacks_a_library_to_ship() {
        ui::hint("name the folder of a missing library with --library-path, or leave it to the server with --allow");
    }
    if audit.shows_a_newer_system() {
        ui::hint(if has_retrofitted {
            "nothing can stand in for what is named above: rebuild it with the toolchain, or use an older release"
        } else {
            "it was built for a newer system: rebuild it with the toolchain, or pass --retrofit"
        });
    }
}
