//! Gives a downloaded toolkit the layout of one that NVIDIA's installer made.

use anyhow::Result;

use super::links::link_or_copy;
use super::mend::{edit, matching};
use crate::toolchain::assemble::recipe::{Recipe, profile_for};
use crate::toolchain::assemble::tree::Tree;

/// Puts CUPTI's files in `extras/CUPTI` as well, and fits nvcc's profile to the folders that this toolkit has.
pub fn lay_out(tree: &mut Tree, recipe: &Recipe) -> Result<()> {
    for path in matching(tree, &recipe.cupti_files)? {
        let in_extras = path.replacen("cuda/", "cuda/extras/CUPTI/", 1);
        let mut copied_bytes = 0;
        link_or_copy(tree, &in_extras, &path, &mut copied_bytes)?;
    }
    let has_cccl = !tree.paths_where(|path| path.starts_with("cuda/include/cccl/")).is_empty();
    let profile_path = "cuda/bin/nvcc.profile";
    if tree.entry(profile_path).is_some() {
        edit(tree, profile_path, |profile| profile_for(&profile, has_cccl))?;
    }
    Ok(())
}
