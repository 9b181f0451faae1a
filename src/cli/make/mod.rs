//! `make`: each stage in turn, from flags to a lock.
//!
//! The new toolchain is written beside `--out`, and takes that folder's place only once it is whole. `surroundings`
//! plans for this host, `replace` guards an earlier toolchain, `next_steps` says what to type next, and `check` is
//! `make --check`.

mod check;
mod next_steps;
mod replace;
mod same_config;
mod surroundings;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Global, Outcome};
use crate::base::error::Hint;

use crate::base::paths::real_path;
use crate::base::staging::{self, Staging};
use crate::base::{modes, text, ui};
use crate::catalog::cuda_libraries;
use crate::catalog::{Catalog, Server};
use crate::toolchain::assemble::{self, Manifest};
use crate::toolchain::choices::Choices;
use crate::toolchain::host::toolkit::Toolkit;
use crate::toolchain::host::workspace::Workspace;
use crate::toolchain::lock::Lock;
use crate::toolchain::output::local::LocalFiles;
use crate::toolchain::output::set_aside::SetAside;
use crate::toolchain::output::trial::{Language, Trial};
use crate::toolchain::output::{self, checked_in, owner, payload, script_dates, users_files};
use crate::toolchain::plan::Plan;
use crate::toolchain::render;
use crate::toolchain::resolve;
use crate::toolchain::spec::{Cuda, Payload, Spec};
use surroundings::PlanForHost;
pub use surroundings::installed_toolkit;

const EXAMPLES: &str = "\
Examples:
  sysroot-forge make el7 --out ./toolchain
  sysroot-forge make el6 --gcc 15 --out third_party/el6
  sysroot-forge make el7 --tensorflow auto --cuda /usr --gpu-arch sm_80 --out third_party/el7
  sysroot-forge make el7 --devtoolset 7 --package zlib-devel --out ./toolchain";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct MakeArgs {
    /// el6, el7, el8 or el9, or the system that you have: centos7, ubuntu18.04, manylinux_2_24, glibc2.23
    target: String,

    /// The folder to write: a new or empty one, or an earlier toolchain
    #[arg(long, short, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,

    #[command(flatten)]
    choices: Choices,

    /// A file with more targets or repositories (repeatable)
    #[arg(long, value_name = "FILE")]
    catalog: Vec<PathBuf>,

    /// Write nothing; exit 1 if the checked-in files differ from what would be written
    #[arg(long, conflicts_with = "force")]
    check: bool,

    /// Drop earlier choices, and move files that were edited by hand to set-aside/
    #[arg(long)]
    force: bool,
}

impl MakeArgs {
    /// The files of `--catalog`. Without the flag, the files that the toolchain in `folder` was made with.
    fn catalog_files(&self, spec: &Spec, folder: &Path) -> Vec<PathBuf> {
        if !self.catalog.is_empty() {
            return self.catalog.clone();
        }
        spec.catalogs.iter().map(|catalog| catalog.file_from(folder)).collect()
    }
}

pub fn run(args: &MakeArgs, global: &Global) -> Result<Outcome> {
    let out = real_path(&args.out)?;
    if args.check {
        return check::run(args, &out, global);
    }
    let catalog = Catalog::load(&args.catalog)?;
    let found = catalog.target_for(&args.target, args.choices.arch.unwrap_or_default());
    let (target, server) = found.map_err(|unknown| replace::recall_catalog(unknown, args, &out))?;
    let store = global.store(&catalog.site_folders())?;

    replace::check_allowed(args, &out, &store.cache)?;
    let PlanForHost { plan, toolkit } = surroundings::plan_here(&catalog, target, &args.choices, &out)?;
    if let Some(Server { title, glibc, .. }) = server {
        ui::status(format_args!(
            "{title} has glibc {glibc}, so the sysroot is {}'s, the newest that is not newer",
            target.name
        ));
    }
    announce(&plan, toolkit.as_ref());
    same_config::warn_of_rivals(&plan.spec.config_name(), &out);

    modes::use_standard();
    let staging = Staging::beside(&out)?;
    let new = staging.path();
    let resolved = ui::timed("resolving", || resolve::resolve(plan, target, &store))?;
    fs_err::create_dir(&new)?;
    let manifest = assemble::assemble(&resolved, None, &store, &new.join(payload::FOLDER))?;
    let payload = Payload { resolved, digest: manifest.digest() };
    let files = ui::timed("rendering", || render::files(&payload))?;
    let lock = Lock::new(payload, &files)?;

    checked_in::write(&new, &files, &lock)?;
    script_dates::apply(&new, &lock, &args.choices.prefixes);
    try_site_sysroot(&new, &lock)?;
    install(args, staging, &out, &lock, &manifest, toolkit.as_ref())?;
    payload::remember_intact(&out, &lock, &store.cache);
    ui::status(format_args!("Wrote {} ({} MB)", args.out.display(), manifest.size() / 1_000_000));
    let is_in_workspace = Workspace::around(&out).exists;
    ui::result(next_steps::after_make(&lock.payload, &args.out, is_in_workspace)?)?;
    Ok(Outcome::Fine)
}

/// Says what will be made, before the downloads begin.
fn announce(plan: &Plan, toolkit: Option<&Toolkit>) {
    let Plan { spec, bazel_chosen_by, notes, .. } = plan;
    ui::status(format_args!("Making {}: {}", spec.config_name(), spec.summary()));
    notes.reasons.iter().for_each(ui::detail);
    ui::status(format_args!("Rendering for Bazel {} ({bazel_chosen_by})", spec.bazel.version));
    for (addon, folder) in toolkit.iter().flat_map(|toolkit| &toolkit.addon_folders) {
        ui::status(format_args!("Using {} from {}", addon.title(), folder.display()));
    }
    if let Some(cuda) = &spec.cuda {
        announce_cuda_libraries(cuda);
    }
    for prefix in &spec.choices.prefixes {
        ui::status(format_args!("Using libraries from {}", prefix.display()));
    }
    notes.warnings.iter().for_each(ui::warn);
    if let Some(warning) = spec.licence_warning() {
        ui::warn(warning);
    }
}

fn announce_cuda_libraries(cuda: &Cuda) {
    let mut titles = Vec::new();
    for (name, version) in &cuda.libraries {
        if let Some(library) = cuda_libraries::named(name) {
            titles.push(format!("{} {version}", library.title));
        }
    }
    if !titles.is_empty() {
        ui::status(format_args!("Adding {}", text::list(titles)));
    }
}

/// A sysroot that a site has packed itself may lack files, so a small program is built with it at once.
fn try_site_sysroot(toolchain: &Path, lock: &Lock) -> Result<()> {
    if lock.resolved().has_site_sysroot() {
        Trial::build(toolchain, Language::Cxx, tempfile::tempdir()?.path())
            .with_context(|| format!("the sysroot of {} does not work", lock.spec().target.name))
            .hint("pack glibc's development files and the kernel's headers, with usr/include, usr/lib, usr/lib64, lib and lib64")?;
    }
    Ok(())
}

/// Gives the staged toolchain the user's own files and this machine's local files, and swaps it in for `out`.
fn install(
    args: &MakeArgs,
    staging: Staging,
    out: &Path,
    lock: &Lock,
    manifest: &Manifest,
    toolkit: Option<&Toolkit>,
) -> Result<()> {
    let new = staging.path();
    owner::give_tree(&new, out)?;

    // The folder is looked at again, because it may have changed during the downloads.
    let _no_sync_meanwhile = if out.is_dir() { Some(staging::lock_folder(out)?) } else { None };
    staging::check_replaceable(out)?;
    let mut displaced = Vec::new();
    if let Some(previous) = output::previous(out)? {
        displaced = replace::files_in_the_way(args, out, &previous, lock.files.keys())?;
        displaced.extend(payload::foreign_files(out, manifest)?);
        users_files::carry_over(out, &previous, lock, &new)?;
    }
    let set_aside = SetAside::new(out, displaced).copy_into(&new)?;
    let local_files = LocalFiles::new(lock, out, &new, toolkit, &args.choices.prefixes)?;
    local_files.write(&new)?;
    staging.swap_in()?;
    set_aside.announce(&args.out);
    Ok(())
}
