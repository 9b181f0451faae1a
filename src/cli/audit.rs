//! `audit`: will these files load on the target?

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Format, Outcome};
use crate::base::error::{Hint, refuse};
use crate::base::names::Arch;
use crate::base::{error, ui};
use crate::binary::audit::{self, Exclusions, Opener, Policy, Verdict};
use crate::binary::loader::ServerRoot;
use crate::binary::repair;
use crate::catalog::{Catalog, Target};
use crate::toolchain::OpenedToolchain;

const EXAMPLES: &str = "\
Examples:
  sysroot-forge audit --target el7 dist/*.whl
  sysroot-forge audit --target el6 --allow 'libcudart.so.*' bazel-bin/
  sysroot-forge audit --root server-copy/ --loaded-by bin/server plugins/

Exit status: 0 all will load, 1 something will not, 2 a file could not be read or none was ELF.
If one file will not load and another cannot be read, the status is 2.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct AuditArgs {
    /// The system that the files must load on, such as el7, ubuntu18.04 or manylinux_2_24
    #[arg(long, short, required_unless_present_any = ["toolchain", "root"])]
    target: Option<String>,

    /// The target's architecture
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    arch: Arch,

    /// Take the target from this toolchain's lock
    #[arg(long, value_name = "DIR", conflicts_with_all = ["target", "arch"])]
    toolchain: Option<PathBuf>,

    /// Judge against a copy of the server's own libraries, in a folder that stands for its /
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    root: Option<PathBuf>,

    /// The program that will open these libraries, such as a Python
    #[arg(long, value_name = "PROGRAM")]
    loaded_by: Option<PathBuf>,

    /// A folder that LD_LIBRARY_PATH will name on the target (repeatable)
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    library_path: Vec<PathBuf>,

    /// Let warnings fail too
    #[arg(long)]
    strict: bool,

    /// A library that will be there at run time (repeatable)
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,

    /// Files or folders not to judge, such as an optional plug-in (repeatable)
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,

    /// How to print the report
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,

    /// List every file and symbol, not only the first of each group
    #[arg(long)]
    all: bool,

    /// A file with more targets (repeatable)
    #[arg(long, value_name = "FILE")]
    catalog: Vec<PathBuf>,

    /// Programs, libraries, objects, static archives, wheels, other packages or folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(args: &AuditArgs) -> Result<Outcome> {
    let mut report = audit::audit(&args.paths, &policy(args)?)?;
    report.explain_usual_libraries(|finding| repair::excuse_for(finding).map(|(_, group)| group.reason.as_str()));
    ui::result(match args.format {
        Format::Text => report.text(args.all),
        Format::Json => serde_json::to_string_pretty(&report)?,
    })?;
    for unreadable in &report.unreadable {
        ui::fail(&anyhow::anyhow!(
            "cannot audit {}: {}",
            ui::one_line(&unreadable.file),
            ui::one_line(&unreadable.reason)
        ));
    }
    let hints: BTreeSet<_> = report.unreadable.iter().map(|unreadable| unreadable.hint()).collect();
    hints.iter().for_each(ui::hint);
    let has_checked_nothing = report.verdict == Verdict::Incomplete && report.unreadable.is_empty();
    if has_checked_nothing && !report.excluded.is_empty() {
        ui::fail(&anyhow::anyhow!("--exclude names every ELF file for the target, so nothing was checked"));
        ui::hint("use a narrower pattern");
    } else if has_checked_nothing {
        ui::fail(&anyhow::anyhow!("no ELF file was found, so nothing was checked"));
        ui::hint("name the built programs, libraries or wheels, or a folder that holds them");
    }
    Ok(match report.verdict {
        Verdict::Pass => Outcome::Fine,
        Verdict::Fail if report.unreadable.is_empty() => Outcome::FoundProblem,
        _ => Outcome::Incomplete,
    })
}

fn policy(args: &AuditArgs) -> Result<Policy> {
    let catalog = Catalog::load(&args.catalog)?;
    let toolchain = args.toolchain.as_deref().map(OpenedToolchain::open).transpose()?;
    let arch = toolchain.as_ref().map_or(args.arch, |toolchain| toolchain.target().arch);
    let root = args.root.as_ref().map(|top| ServerRoot::whole(top, arch)).transpose()?;
    let target = match (&toolchain, &args.target) {
        (Some(toolchain), _) => toolchain.target().clone(),
        (None, Some(name)) => catalog.describe(name, arch)?,
        (None, None) => nearest_target(root.as_ref(), arch, &catalog)?,
    };
    check_library_path(&args.library_path)?;

    let mut policy = Policy::new(target, &catalog, &args.allow)?;
    if let Some(root) = root {
        policy.target = root.describe(policy.target);
        policy.root = Some(root);
    } else if let Some(toolchain) = &toolchain {
        policy.root = site_sysroot(toolchain);
    }
    if let Some(program) = &args.loaded_by {
        policy.opener = Some(Opener::read(program, arch)?);
    }
    policy.library_path.clone_from(&args.library_path);
    policy.excluded = Exclusions::new(&args.exclude)?;
    policy.strict = args.strict;
    Ok(policy)
}

pub fn check_library_path(folders: &[PathBuf]) -> Result<()> {
    if let Some(folder) = folders.iter().find(|folder| !folder.is_dir()) {
        refuse!("{} is not a folder", folder.display(); "give --library-path the folder that holds the libraries");
    }
    Ok(())
}

/// The newest target whose glibc is no newer than the root's. A copy of a server does not tell its kernel.
fn nearest_target(root: Option<&ServerRoot>, arch: Arch, catalog: &Catalog) -> Result<Target> {
    let targets = catalog.targets.iter().filter_map(|target| target.describe(arch, catalog).ok());
    let glibc = root.map(ServerRoot::glibc);
    let nearest = targets.filter(|target| Some(target.glibc) <= glibc).max_by_key(|target| target.glibc);
    let nearest = nearest.context("the root's glibc is older than every target's").hint("name one with --target")?;
    Ok(Target { kernel: None, ..nearest })
}

/// The toolchain's sysroot, if it is a copy of a site's servers. If it cannot be read, the audit goes on without it.
pub fn site_sysroot(toolchain: &OpenedToolchain) -> Option<ServerRoot> {
    if !toolchain.has_site_sysroot() {
        return None;
    }
    let opened = toolchain.payload().and_then(|_| ServerRoot::sysroot(&toolchain.sysroot(), toolchain.target().arch));
    match opened {
        Ok(root) => Some(root),
        Err(failure) => {
            ui::warn(format_args!("{}, so the sysroot's own libraries are not known", error::one_line(&failure)));
            error::hints(&failure).iter().for_each(ui::hint);
            None
        }
    }
}
