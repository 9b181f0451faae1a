//! `make --check`: whether the checked-in files are what `make` would write now.

use std::path::Path;

use anyhow::Result;

use super::MakeArgs;
use super::next_steps::command_for;
use super::surroundings::plan_here;
use crate::base::ui;
use crate::catalog::Catalog;
use crate::cli::{Global, Outcome};
use crate::toolchain::assemble::Change;
use crate::toolchain::choices::Choices;
use crate::toolchain::lock::{self, Lock};
use crate::toolchain::output::{self, checked_in};
use crate::toolchain::render;
use crate::toolchain::resolve;
use crate::toolchain::spec::Payload;

/// Plans and renders in memory, and compares the result with the folder `out`, which is the real path of `--out`.
pub fn run(args: &MakeArgs, out: &Path, global: &Global) -> Result<Outcome> {
    let previous = output::previous(out)?;
    let catalog_files = match &previous {
        Some(previous) => args.catalog_files(previous.spec(), out),
        None => args.catalog.clone(),
    };
    let catalog = &Catalog::load(&catalog_files)?;
    let (target, _) = catalog.target_for(&args.target, args.choices.arch.unwrap_or_default())?;
    let store = &global.store(&catalog.site_folders())?;
    let Some(previous) = previous else {
        plan_here(catalog, target, &args.choices, out)?;
        ui::result(format_args!("{}  {}", Change::Missing, lock::FILE_NAME))?;
        return Ok(Outcome::FoundProblem);
    };
    // With no flags, the toolchain is checked against the choices in its own lock.
    let choices = if args.choices == Choices::default() { &previous.spec().choices } else { &args.choices };
    let plan = plan_here(catalog, target, choices, out)?.plan;
    let resolved = resolve::resolve_like(plan, previous.resolved(), target, store)?;
    // If the payload would differ, so does the rest of the lock, and nothing needs downloading to tell.
    let payload = Payload { resolved, digest: previous.payload.digest };
    let files = render::files(&payload)?;
    let lock = Lock::new(payload, &files)?;

    let mut lines = Vec::new();
    for difference in checked_in::compare(out, &lock) {
        lines.push(format!("{:7}  {}", difference.change, difference.path.display()));
    }
    for path in previous.files.keys() {
        let is_no_longer_rendered = !lock.files.contains_key(path);
        if is_no_longer_rendered && out.join(path).exists() {
            lines.push(format!("{:7}  {path}", Change::Extra));
        }
    }
    if lines.is_empty() {
        ui::status(format_args!("{} is up to date", args.out.display()));
        return Ok(Outcome::Fine);
    }
    ui::result(lines.join("\n"))?;
    ui::hint(format_args!("to update these, run: {}", command_for(lock.spec(), args)));
    Ok(Outcome::FoundProblem)
}
