//! `make --check`: whether the checked-in files are what `make` would write now.

use std::path::Path;

use anyhow::Result;

use super::{Args, command_for, plan_here};
use crate::assemble::Change;
use crate::base::ui;
use crate::catalog::Catalog;
use crate::centos;
use crate::cli::{Global, Outcome};
use crate::lock::{self, Choices, Role};
use crate::output::{self, checked_in};

pub fn run(args: &Args, out: &Path, global: &Global) -> Result<Outcome> {
    let previous = output::previous(out)?;
    let locked: Vec<_> =
        previous.iter().flat_map(|lock| &lock.catalogs).map(|catalog| catalog.file_from(out)).collect();
    let catalog = &Catalog::load(if args.catalog.is_empty() { &locked } else { &args.catalog })?;
    let (target, store) = (catalog.target(&args.target)?, &global.store(&catalog.site_folders())?);
    let Some(previous) = previous else {
        plan_here(catalog, target, &args.choices, out)?;
        ui::result(format_args!("{}  {}", Change::Missing, lock::FILE_NAME))?;
        return Ok(Outcome::FoundProblem);
    };
    let choices = if args.choices == Choices::default() { &previous.choices } else { &args.choices };
    let (plan, _) = plan_here(catalog, target, choices, out)?;
    let mut lock = plan.lock;
    if (&lock.target, &lock.compiler, &choices.packages)
        == (&previous.target, &previous.compiler, &previous.choices.packages)
    {
        lock.archives.extend(previous.archives.iter().filter(|archive| archive.role == Role::Rpm).cloned());
    } else if !plan.rpms.is_empty() {
        lock.archives.extend(centos::resolve(&target.repositories, &plan.rpms, &choices.packages, store)?);
    }
    // If the payload would differ, so does the rest of the lock, and nothing needs downloading to tell.
    lock.payload_sha256 = previous.payload_sha256;
    let files = checked_in::render_all(&mut lock)?;

    let mut lines: Vec<_> = checked_in::compare(out, &lock)
        .iter()
        .map(|found| format!("{:7}  {}", found.change, found.path.display()))
        .collect();
    let obsolete = previous.files.keys().filter(|path| !files.contains_key(*path) && out.join(path).exists());
    lines.extend(obsolete.map(|path| format!("{:7}  {path}", Change::Extra)));
    if lines.is_empty() {
        ui::status(format_args!("{} is up to date", args.out.display()));
        return Ok(Outcome::Fine);
    }
    ui::result(lines.join("\n"))?;
    ui::hint(format_args!("to update these, run: {}", command_for(&lock, args)));
    Ok(Outcome::FoundProblem)
}
