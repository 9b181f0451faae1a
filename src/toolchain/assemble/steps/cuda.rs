//! Gives a downloaded toolkit the layout of one that NVIDIA's installer made.

use anyhow::Result;

use super::links::place;
use super::mend::{edit, matching};
use crate::toolchain::assemble::recipe::{Recipe, profile_for};
use crate::toolchain::assemble::tree::Tree;

pub fn lay_out(tree: &mut Tree, recipe: &Recipe) -> Result<()> {
    for path in matching(tree, &recipe.cupti_files)? {
        place(tree, &path.replacen("cuda/", "cuda/extras/CUPTI/", 1), &path, &mut 0)?;
    }
    let has_cccl = !tree.paths_where(|path| path.starts_with("cuda/include/cccl/")).is_empty();
    for path in tree.paths_where(|path| path == "cuda/bin/nvcc.profile") {
        edit(tree, &path, |profile| profile_for(&profile, has_cccl))?;
    }
    Ok(())
}
