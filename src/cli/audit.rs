//! `audit`: will these files load on the target?

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Format, Outcome};
use crate::base::error::{Hint, refuse};
use crate::base::names::Arch;
use crate::base::{error, ui};
use crate::binary::audit::{self, Host, Policy, Verdict};
use crate::binary::loader::ServerRoot;
use crate::catalog::{Catalog, Target};
use crate::toolchain::lock::Lock;
use crate::toolchain::output::payload;
use crate::toolchain::render::PayloadPaths;

const EXAMPLES: &str = "\
Examples:
  sysroot-forge audit --target el7 dist/*.whl
  sysroot-forge audit --target el6 --allow 'libcudart.so.*' bazel-bin/
  sysroot-forge audit --root server-copy/ --loaded-by bin/server plugins/

Exit status: 0 all will load, 1 something will not, 2 a file could not be read or none was ELF.";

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
    let report = audit::audit(&args.paths, &policy(args)?)?;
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
    if !report.unreadable.is_empty() {
        ui::hint("check the path; if the file is damaged, copy or build it again");
    } else if report.files.is_empty() {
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
    let lock = args.toolchain.as_deref().map(Lock::read).transpose()?;
    let arch = lock.as_ref().map_or(args.arch, |lock| lock.spec().target.arch);
    let root = args.root.as_ref().map(|top| ServerRoot::open(top, arch, true)).transpose()?;
    let target = match (&lock, &args.target) {
        (Some(lock), _) => lock.spec().target.clone(),
        (None, Some(name)) => catalog.describe(name, arch)?,
        (None, None) => nearest_target(root.as_ref(), arch, &catalog)?,
    };
    check_library_path(&args.library_path)?;
    let mut policy = Policy::new(target, &catalog, &args.allow)?;
    if let Some(root) = &root {
        policy.target = root.describe(policy.target);
    }
    policy.root = root.or_else(|| site_sysroot(args.toolchain.as_ref()?, lock.as_ref()?));
    policy.host = args.loaded_by.as_ref().map(|program| Host::read(program, arch)).transpose()?;
    (policy.library_path, policy.strict) = (args.library_path.clone(), args.strict);
    Ok(policy)
}

pub fn check_library_path(folders: &[PathBuf]) -> Result<()> {
    if let Some(folder) = folders.iter().find(|folder| !folder.is_dir()) {
        refuse!("{} is not a folder", folder.display(); "give --library-path the folder that holds the libraries");
    }
    Ok(())
}

/// The target to build for, if the files must load on this root. The root's kernel is not known.
fn nearest_target(root: Option<&ServerRoot>, arch: Arch, catalog: &Catalog) -> Result<Target> {
    let targets = catalog.targets.iter().filter_map(|target| target.describe(arch, catalog).ok());
    let glibc = root.map(ServerRoot::glibc);
    let nearest = targets.filter(|target| Some(target.glibc) <= glibc).max_by_key(|target| target.glibc);
    let nearest = nearest.context("the root's glibc is older than every target's").hint("name one with --target")?;
    Ok(Target { kernel: None, ..nearest })
}

/// A site's sysroot is a copy of its servers, so they have its libraries. That is not so of `--package`.
pub fn site_sysroot(toolchain: &Path, lock: &Lock) -> Option<ServerRoot> {
    let top = toolchain.join(payload::FOLDER).join(PayloadPaths::new(lock.spec()).sysroot);
    let open =
        || payload::manifest(toolchain, lock).and_then(|_| ServerRoot::open(&top, lock.spec().target.arch, false));
    let warn = |failure: &anyhow::Error| {
        ui::warn(format_args!("{}, so the sysroot's own libraries are not known", error::one_line(failure)));
        error::hints(failure).iter().for_each(ui::hint);
    };
    lock.resolved().has_site_sysroot().then(open)?.inspect_err(warn).ok()
}
