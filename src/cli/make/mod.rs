//! `make`: plan, then what `sync` does, then render.

mod check;
mod replace;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Global, Outcome};
use crate::base::error::Hint;
use crate::base::text::shell_word;
use crate::base::{modes, ui};
use crate::catalog::{Catalog, TargetEntry};
use crate::host::toolkit::Toolkit;
use crate::host::workspace::Workspace;
use crate::host::{bazel_version, tensorflow};
use crate::lock::{Addon, CatalogPath, Choices, CudaChoice, Lock};
use crate::output::local::LocalFiles;
use crate::output::set_aside::SetAside;
use crate::output::staging::{self, Staging};
use crate::output::trial::{self, Language};
use crate::output::{self, checked_in, owner, payload, script_dates, users_files};
use crate::plan::{self, Plan, Surroundings};
use crate::store::Store;
use crate::{assemble, centos, render};

const EXAMPLES: &str = "\
Examples:
  sysroot-forge make el7 --out ./toolchain
  sysroot-forge make el6 --gcc 15 --out third_party/el6
  sysroot-forge make el7 --tensorflow auto --cuda /usr --gpu-arch sm_80 --out third_party/el7
  sysroot-forge make el7 --devtoolset 7 --package zlib-devel --out ./toolchain";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// el6, el7, el8 or el9; names such as centos7 and manylinux2014 work too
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

pub fn run(args: &Args, global: &Global) -> Result<Outcome> {
    let out = output::real_path(&args.out)?;
    if args.check {
        return check::run(args, &out, global);
    }
    let catalog = Catalog::load(&args.catalog)?;
    let target = catalog.target(&args.target)?;
    let store = global.store(&catalog.site_folders())?;

    replace::check_allowed(args, &out, &store.cache)?;
    let (plan, toolkit) = plan_here(&catalog, target, &args.choices, &out)?;
    let Plan { mut lock, rpms, bazel_chosen_by, warnings } = plan;
    ui::status(format_args!("Making {}: {}", lock.config_name(), lock.summary()));
    ui::status(format_args!("Rendering for Bazel {} ({bazel_chosen_by})", lock.bazel.version));
    for (addon, folder) in toolkit.iter().flat_map(|toolkit| &toolkit.addon_folders) {
        ui::status(format_args!("Using {} from {}", addon.title(), folder.display()));
    }
    warnings.iter().for_each(ui::warn);
    if lock.cuda.as_ref().is_some_and(|cuda| cuda.path.is_none()) {
        ui::warn("NVIDIA's licence applies to the CUDA files; it is in payload/licenses");
    }

    modes::use_standard();
    let staging = Staging::beside(&out)?;
    if !rpms.is_empty() {
        lock.archives.extend(centos::resolve(&target.repositories, &rpms, &args.choices.packages, &store)?);
    }
    let size = build(args, &mut lock, toolkit.as_ref(), &out, staging, &store)?;
    ui::status(format_args!("Wrote {} ({} MB)", args.out.display(), size / 1_000_000));
    ui::result(next_steps(&lock, &args.out, Workspace::around(&out).exists)?)?;
    Ok(Outcome::Fine)
}

fn plan_here(
    catalog: &Catalog,
    target: &TargetEntry,
    choices: &Choices,
    out: &Path,
) -> Result<(Plan, Option<Toolkit>)> {
    let workspace = Workspace::around(out);
    let toolkit = match &choices.cuda {
        Some(CudaChoice::Installed(path)) => Some(installed_toolkit(path, choices)?),
        _ => None,
    };
    let found = Surroundings {
        package: choices.bazel_package.clone().map_or_else(|| workspace.package(), Ok)?,
        bazel_version: if choices.bazel.is_some() { None } else { bazel_version::pinned(workspace.root)? },
        catalogs: catalog.site_files.iter().map(|file| CatalogPath::new(file, out, workspace.root)).collect(),
        in_tensorflow: tensorflow::is_checkout(workspace.root),
        tensorflow_release: tensorflow::release(workspace.root),
        toolkit: toolkit.as_ref().map(Toolkit::facts),
    };
    Ok((plan::plan(catalog, target, choices, &found)?, toolkit))
}

fn installed_toolkit(path: &Path, choices: &Choices) -> Result<Toolkit> {
    let mut toolkit = Toolkit::find(path)?;
    for (addon, variable) in [(Addon::Cudnn, "CUDNN_INSTALL_PATH"), (Addon::Nccl, "NCCL_INSTALL_PATH")] {
        let as_tensorflow_reads_it =
            std::env::var_os(variable).filter(|path| !path.is_empty() && choices.tensorflow.is_some());
        if let Some(folder) = choices.addons.get(addon).or(as_tensorflow_reads_it.as_deref().map(Path::new)) {
            toolkit.add(addon, folder)?;
        }
    }
    if choices.tensorflow.is_some() {
        toolkit.complete_for_tensorflow();
    }
    Ok(toolkit)
}

/// Builds the whole folder in `staging` and swaps it in. Returns the payload's size.
fn build(
    args: &Args,
    lock: &mut Lock,
    toolkit: Option<&Toolkit>,
    out: &Path,
    staging: Staging,
    store: &Store,
) -> Result<u64> {
    let new = staging.path();
    fs_err::create_dir(&new)?;
    let manifest = assemble::assemble(lock, store, &new.join(payload::FOLDER))?;
    lock.payload_sha256 = Some(manifest.digest());
    let files = checked_in::render_all(lock)?;
    checked_in::write(&new, &files)?;
    script_dates::apply(&new, lock);
    if lock.has_site_sysroot() {
        trial::build(&new, Language::Cxx, tempfile::tempdir()?.path())
            .with_context(|| format!("the sysroot of {} does not work", lock.target.name))
            .hint("pack glibc's development files and the kernel's headers, with usr/include, usr/lib, usr/lib64, lib and lib64")?;
    }
    owner::give_tree(&new, out)?;

    // The folder is looked at again, because it may have changed during the downloads.
    let _no_sync_meanwhile = out.is_dir().then(|| staging::lock_folder(out)).transpose()?;
    staging::check_replaceable(out)?;
    let mut displaced = Vec::new();
    if let Some(previous) = output::previous(out)? {
        displaced = replace::files_in_the_way(args, out, &previous, files.keys())?;
        displaced.extend(payload::foreign_files(out, &manifest)?);
        users_files::carry_over(out, &previous, &files, &new)?;
    }
    let set_aside = SetAside::new(out, displaced).copy_into(&new)?;
    LocalFiles::new(lock, out, toolkit)?.write(&new)?;
    staging.swap_in()?;
    set_aside.announce(&args.out);
    payload::remember_intact(out, lock, &store.cache);
    Ok(manifest.size())
}

fn next_steps(lock: &Lock, out: &Path, in_workspace: bool) -> Result<String> {
    let path = |file: &str| shell_word(out.join(file).display());
    if let Some(steps) = render::tensorflow_build_steps(lock)? {
        return Ok(format!(
            "\nConfigure the checkout:\n    {}\n\n{}",
            path(render::CONFIGURE_TENSORFLOW),
            steps.trim_end()
        ));
    }
    let add_to_rc = match render::import_line(lock)? {
        Some(line) => format!("echo '{line}' >> .bazelrc"),
        None => format!("cat {} >> .bazelrc", path("toolchain.bazelrc")),
    };
    let place = if in_workspace || lock.choices.bazel_package.is_some() {
        "With Bazel, in the workspace's root:".into()
    } else {
        format!("With Bazel, in a workspace that has this folder as {}:", lock.bazel.package)
    };
    let (config, compiler) = (lock.config_name(), path("bin/c++"));
    Ok(format!(
        "\n{place}\n    {add_to_rc}\n    bazel test --config={config} //...\n\nWithout Bazel:\n    {compiler} main.cc -o main"
    ))
}

/// The command for this lock's choices, with the target and folder that were typed.
fn command_for(lock: &Lock, args: &Args) -> String {
    let locked: Vec<_> = lock.catalogs.iter().map(|catalog| catalog.file_from(&args.out)).collect();
    let catalogs = if args.catalog.is_empty() { &locked } else { &args.catalog };
    let command = lock.make_command(&shell_word(&args.target), catalogs.iter().map(|file| shell_word(file.display())));
    format!("{command} --out {}", shell_word(args.out.display()))
}
