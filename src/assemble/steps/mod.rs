//! All the code that decides a payload's bytes, with the ELF writers that it calls.
//!
//! A recipe names the steps that it takes. A step that a released recipe names is frozen: to change
//! what it does, add a step or a setting, and name that in the next recipe.

mod links;
mod namespace;
mod runtime;
mod sysroot;
#[cfg(test)]
mod tests;
mod unpack;

use std::fs::File;

use anyhow::Result;

use super::recipe::{Recipe, Step};
use super::tree::Tree;
use crate::base::ui;
use crate::spec::Resolved;

/// `files` are the verified archives, in the order of `resolved`.
pub fn run(resolved: &Resolved, recipe: &Recipe, files: &[File], tree: &mut Tree) -> Result<()> {
    let unpacked = ui::timed("unpacking", || unpack::all(&resolved.archives, files, recipe, tree))?;
    let spec = &resolved.spec;
    for step in &recipe.steps {
        ui::timed(format_args!("the step {step:?}"), || match step {
            Step::BareLinkerScripts => sysroot::bare_linker_scripts(tree),
            Step::RecreateLinks => unpack::recreate_links(&unpacked, recipe, tree),
            Step::CheckGlibc => sysroot::check_glibc(tree, &spec.target),
            Step::NeedThreads => runtime::need_threads(tree, &spec.target, recipe),
            Step::CxxRuntime => runtime::add_cxx_runtime(tree, spec, recipe),
            Step::FitArchives => runtime::fit_archives(tree, &spec.target, recipe),
            Step::WriteFiles => runtime::write_files(tree, resolved, recipe),
        })?;
    }
    Ok(())
}
