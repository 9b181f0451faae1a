//! `sync`: the payload and this machine's files, from the lock alone.

use std::path::PathBuf;

use anyhow::Result;

use super::{Global, Outcome, old_recipe};
use crate::base::paths::real_path;
use crate::base::staging::{self, Staging};
use crate::base::{modes, ui};
use crate::toolchain::assemble::Change;
use crate::toolchain::choices::{AddonFolders, installed_folder};
use crate::toolchain::lock::Lock;
use crate::toolchain::output::local::LocalFiles;
use crate::toolchain::output::{self, checked_in, payload, prefixes, script_dates, toolkit};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sysroot-forge sync ./toolchain\n  sysroot-forge sync ./toolchain --mirror /mnt/archives --offline"
)]
pub struct SyncArgs {
    /// The folder that holds forge.lock
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,

    /// Where this machine has the CUDA toolkit that the lock names
    #[arg(long, value_name = "PATH", help_heading = "CUDA")]
    cuda: Option<PathBuf>,

    #[command(flatten)]
    addons: AddonFolders,

    /// Where this machine has each prefix that the lock names (repeatable)
    #[arg(long, value_name = "DIR", value_parser = installed_folder)]
    prefix: Vec<PathBuf>,
}

pub fn run(args: &SyncArgs, global: &Global) -> Result<Outcome> {
    let folder = real_path(&args.dir)?;
    if Staging::scratch_for(&folder).exists() {
        // Waits for a running `make`, or clears up after a killed `make` if this user may.
        drop(Staging::beside(&folder));
    }
    let _no_make_meanwhile = if folder.is_dir() { Some(staging::lock_folder(&folder)?) } else { None };
    let lock = Lock::read(&args.dir)?;
    let toolkit = toolkit::find(&folder, lock.spec(), args.cuda.as_deref(), &args.addons)?;
    if let Some(problem) = toolkit.as_ref().and_then(|found| toolkit::shortfall(lock.spec(), found)) {
        ui::warn(problem);
    }
    let prefixes = prefixes::find(&folder, lock.spec(), &args.prefix)?;

    let store = global.store(&lock.spec().site_folders(&folder))?;
    output::check_cache_is_outside(&store.cache, &folder.join(payload::FOLDER))?;
    modes::use_standard();
    let payload_changed = payload::restore(&folder, &lock, &store)?;
    let local_files = LocalFiles::new(&lock, &folder, &folder, toolkit.as_ref(), &prefixes)?;
    let local_files_changed = local_files.write(&folder)?;
    script_dates::apply(&folder, &lock, &prefixes);
    for difference in checked_in::compare(&folder, &lock) {
        let path = args.dir.join(difference.path);
        let change = difference.change;
        let remedy = if change == Change::NotExecutable {
            "chmod +x it and commit that"
        } else {
            "restore it from version control"
        };
        ui::warn(format_args!("{} is {change}; it is checked in, so {remedy}", path.display()));
    }
    if lock.resolved().corrupts_debug_info() {
        old_recipe::warn_of_corrupt_debug_info(lock.resolved(), &args.dir);
    }
    let state = if payload_changed || local_files_changed { "is restored" } else { "is up to date" };
    ui::status(format_args!("{} {state}: {}", args.dir.display(), lock.spec().summary()));
    Ok(Outcome::Fine)
}
