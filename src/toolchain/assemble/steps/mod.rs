//! All the code that decides a payload's bytes, with the ELF writers that it calls.
//!
//! A recipe names the steps that it takes. A step that a released recipe names is frozen: to change
//! what it does, add a step or a setting, and name that in the next recipe.

mod cuda;
mod cxx_library;
mod links;
mod mend;
mod namespace;
mod not_on_target;
mod runtime;
mod shared_cxx_library;
mod stubs;
mod sysroot;
#[cfg(test)]
mod tests;
mod unpack;

use std::fs::File;

use anyhow::Result;

use super::recipe::{Recipe, Step};
use super::tree::Tree;
use crate::base::ui;
use crate::toolchain::spec::Resolved;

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
            Step::CxxRuntime => cxx_library::add(tree, spec, recipe),
            Step::FitArchives => runtime::fit_archives(tree, &spec.target, recipe),
            Step::RelocatePkgConfig => mend::relocate_pkg_config(tree),
            Step::PatchHeaders => mend::patch_headers(tree, recipe),
            Step::SupplyFiles => mend::supply_files(tree, recipe),
            Step::StubLibraries => stubs::add_listed(tree, &spec.target, recipe),
            Step::RefuseNewerFunctions => not_on_target::add(tree, resolved, recipe),
            Step::WriteFiles => runtime::write_files(tree, resolved, recipe),
            Step::LayOutCuda => cuda::lay_out(tree, recipe),
        })?;
    }
    Ok(())
}
