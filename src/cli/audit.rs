//! `audit`: will these files load on the target?

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Format, Outcome};
use crate::audit::{self, Policy, Verdict};
use crate::base::names::{Arch, InnerPath};
use crate::base::{error, ui};
use crate::catalog::Catalog;
use crate::lock::Lock;
use crate::output::payload;

const EXAMPLES: &str = "\
Examples:
  sysroot-forge audit --target el7 dist/*.whl
  sysroot-forge audit --target el6 --allow 'libcudart.so.*' bazel-bin/

Exit status: 0 all will load, 1 something will not, 2 a file could not be read or none was ELF.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct AuditArgs {
    /// The system that the files must load on, such as el7
    #[arg(long, short, required_unless_present = "toolchain")]
    target: Option<String>,

    /// The target's architecture
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    arch: Arch,

    /// Take the target from this toolchain's lock
    #[arg(long, value_name = "DIR", conflicts_with_all = ["target", "arch"])]
    toolchain: Option<PathBuf>,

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

    /// Programs, libraries, objects, static archives, wheels or folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub fn run(args: &AuditArgs) -> Result<Outcome> {
    let catalog = Catalog::load(&args.catalog)?;
    let policy = match &args.toolchain {
        Some(toolchain) => {
            let lock = Lock::read(toolchain)?;
            Policy::new(lock.spec().target.clone(), &catalog, &args.allow)?
                .with_libraries(site_libraries(toolchain, &lock))
        }
        None => {
            let target = catalog.target(args.target.as_deref().unwrap_or_default())?;
            Policy::new(target.describe(args.arch, &catalog)?, &catalog, &args.allow)?
        }
    };
    let report = audit::audit(&args.paths, &policy)?;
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

/// A site's sysroot is a copy of its servers, so they have its libraries. That is not so of `--package`.
fn site_libraries(toolchain: &Path, lock: &Lock) -> HashSet<String> {
    match lock.resolved().has_site_sysroot().then(|| payload::manifest(toolchain, lock)) {
        None => HashSet::new(),
        Some(Ok(manifest)) => {
            let is_searched = |path: &&InnerPath| lock.spec().target.library_dir_at(path.folder()).is_some();
            manifest.entries.keys().filter(is_searched).map(|path| path.file_name().into()).collect()
        }
        Some(Err(failure)) => {
            ui::warn(format_args!("{}, so the sysroot's own libraries are not known", error::one_line(&failure)));
            error::hints(&failure).iter().for_each(ui::hint);
            HashSet::new()
        }
    }
}
