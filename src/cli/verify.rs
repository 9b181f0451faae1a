//! `verify`: compares a toolchain's files with its lock, then builds a small program and audits it. It changes nothing.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Outcome, old_recipe};
use crate::base::paths::real_path;
use crate::base::text::shell_word;
use crate::base::{error, ui};
use crate::binary::audit::{self, Policy, Verdict};
use crate::catalog::{Catalog, GpuArch};
use crate::toolchain::assemble::{Change, Difference, Manifest};
use crate::toolchain::choices::AddonFolders;
use crate::toolchain::host::tensorflow;
use crate::toolchain::host::toolkit::Toolkit;
use crate::toolchain::host::workspace::Workspace;
use crate::toolchain::lock::Lock;
use crate::toolchain::output::local::LocalFiles;
use crate::toolchain::output::trial::{Language, Trial};
use crate::toolchain::output::{checked_in, payload, prefixes, toolkit};
use crate::toolchain::spec::{Resolved, Spec};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sysroot-forge verify ./toolchain")]
pub struct VerifyArgs {
    /// The folder that holds forge.lock
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,
}

pub fn run(args: &VerifyArgs) -> Result<Outcome> {
    let lock = Lock::read(&args.dir)?;
    let spec = lock.spec();
    let folder = real_path(&args.dir)?;
    let checked_in = checked_in::compare(&folder, &lock);
    let toolkit = toolkit::find(&folder, spec, None, &AddonFolders::default())?;
    let restorable = restorable_differences(&folder, &lock, toolkit.as_ref())?;
    for Difference { change, path } in checked_in.iter().chain(&restorable) {
        ui::result(format_args!("{change:7}  {}", ui::one_line(&path.to_string_lossy())))?;
    }
    if !restorable.is_empty() {
        ui::hint(format_args!("to repair the payload, run: sysroot-forge sync {}", shell_word(args.dir.display())));
    }
    if !checked_in.is_empty() {
        ui::hint("restore the checked-in files from version control, or run `make` again with --force");
    }
    if !checked_in.is_empty() || !restorable.is_empty() {
        return Ok(Outcome::FoundProblem);
    }

    if let Some(problem) = toolkit.and_then(|found| toolkit::shortfall(spec, &found)) {
        ui::result(problem)?;
        ui::hint("install them, then run `sysroot-forge sync`; for a cuDNN in another folder, add --cudnn PATH");
        return Ok(Outcome::FoundProblem);
    }
    if let Some(answer) = contrary_gpu_answer(&folder, spec) {
        ui::result(format_args!("./configure was given the GPUs {answer}, which are not the toolchain's"))?;
        ui::hint("only --gpu-arch chooses them: run configure-tensorflow again");
        return Ok(Outcome::FoundProblem);
    }

    let scratch = tempfile::tempdir().context("cannot create a temporary folder")?;
    if let Err(failure) = build_and_check(&folder, lock.resolved(), scratch.path()) {
        ui::result(format_args!("The files match the lock, but {}", error::one_line(&failure)))?;
        return Ok(Outcome::FoundProblem);
    }
    if lock.resolved().corrupts_debug_info() {
        old_recipe::warn_of_corrupt_debug_info(lock.resolved(), &args.dir);
    }
    ui::result(format_args!(
        "{} matches its lock, and builds a program that loads on {}",
        args.dir.display(),
        spec.target.name
    ))?;
    Ok(Outcome::Fine)
}

/// The GPUs that TensorFlow's `./configure` was given, if they are not the toolchain's GPUs.
fn contrary_gpu_answer(folder: &Path, spec: &Spec) -> Option<String> {
    let (Some(_), Some(cuda)) = (spec.tensorflow_fork(), &spec.cuda) else { return None };
    let answer = tensorflow::configured_gpus(Workspace::around(folder).root)?;
    let answered_gpus = answer.split(',').filter_map(|gpu| gpu.parse::<GpuArch>().ok());
    let answered: BTreeSet<String> = answered_gpus.map(|gpu| gpu.model()).collect();
    let chosen: BTreeSet<String> = cuda.gpu_archs.iter().map(GpuArch::model).collect();
    if answered == chosen { None } else { Some(answer) }
}

/// What `sync` would put right: the differences in the payload and in this machine's local files.
fn restorable_differences(folder: &Path, lock: &Lock, toolkit: Option<&Toolkit>) -> Result<Vec<Difference>> {
    let payload = folder.join(payload::FOLDER);
    let mut differences = match Manifest::read(&payload, Some(lock.payload.digest)) {
        Some(manifest) => manifest.compare(&payload)?,
        None => {
            let change = if payload.join(Manifest::FILE_NAME).exists() { Change::Changed } else { Change::Missing };
            vec![Difference { change, path: Manifest::FILE_NAME.into() }]
        }
    };
    for difference in &mut differences {
        difference.path = Path::new(payload::FOLDER).join(&difference.path);
    }
    let prefixes = prefixes::find(folder, lock.spec(), &[])?;
    let local_files = LocalFiles::new(lock, folder, folder, toolkit, &prefixes)?;
    for path in local_files.stale(folder) {
        let change = if folder.join(&path).exists() { Change::Changed } else { Change::Missing };
        differences.push(Difference { change, path: path.to_string().into() });
    }
    Ok(differences)
}

fn build_and_check(folder: &Path, resolved: &Resolved, scratch: &Path) -> Result<()> {
    let spec = &resolved.spec;
    let language = if spec.cuda.is_some() { Language::Cuda } else { Language::Cxx };
    let trial = Trial::build(folder, language, scratch)?;
    // A released lock still gives what it always gave, so its known fault is a warning and not a failure.
    if !resolved.corrupts_debug_info() {
        trial.check_debug_info()?;
    }
    let shipped_with_program = [spec.shared_runtime_name()];
    let policy = Policy::new(spec.target.clone(), &Catalog::load(&[])?, &shipped_with_program)?;
    let report = audit::audit(&[trial.program], &policy)?;
    ensure!(report.verdict == Verdict::Pass, "what it builds fails the audit:\n{}", report.text(false));
    Ok(())
}
