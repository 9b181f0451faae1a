//! Looks at this machine, and gives the planner what it finds.

use std::path::Path;

use anyhow::Result;

use crate::catalog::{Catalog, TargetEntry};
use crate::toolchain::choices::{Addon, Choices, CudaChoice};
use crate::toolchain::host::toolkit::Toolkit;
use crate::toolchain::host::workspace::Workspace;
use crate::toolchain::host::{bazel_version, prefix, tensorflow};
use crate::toolchain::plan::{self, Plan, Surroundings};
use crate::toolchain::spec::CatalogPath;

pub struct PlanForHost {
    pub plan: Plan,
    /// The installed CUDA toolkit that `--cuda PATH` names.
    pub toolkit: Option<Toolkit>,
}

/// Plans a toolchain that will live in the folder `out` on this host.
pub fn plan_here(catalog: &Catalog, target: &TargetEntry, choices: &Choices, out: &Path) -> Result<PlanForHost> {
    for folder in &choices.prefixes {
        prefix::check(folder)?;
    }
    let workspace = Workspace::around(out);
    let toolkit = installed_toolkit(choices)?;
    // The workspace is not asked what a flag has answered, so a flag is a way around a workspace that cannot be read.
    let package = match &choices.bazel_package {
        Some(package) => package.clone(),
        None => workspace.package()?,
    };
    let bazel_version = if choices.bazel.is_some() { None } else { bazel_version::pinned(workspace.root)? };
    let found = Surroundings {
        package,
        bazel_version,
        catalogs: catalog.site_files.iter().map(|file| CatalogPath::new(file, out, workspace.root)).collect(),
        in_tensorflow: tensorflow::is_checkout(workspace.root),
        tensorflow_release: tensorflow::release(workspace.root),
        toolkit: toolkit.as_ref().map(Toolkit::facts),
    };
    let plan = plan::plan(catalog, target, choices, &found)?;
    Ok(PlanForHost { plan, toolkit })
}

/// The toolkit of `--cuda PATH`, with the cuDNN and NCCL that flags name. With `--tensorflow`, they are also taken from the
/// variables and folders in which TensorFlow looks.
pub fn installed_toolkit(choices: &Choices) -> Result<Option<Toolkit>> {
    let Some(CudaChoice::Installed(path)) = &choices.cuda else { return Ok(None) };
    let mut toolkit = Toolkit::find(path)?;
    for (addon, variable) in [(Addon::Cudnn, "CUDNN_INSTALL_PATH"), (Addon::Nccl, "NCCL_INSTALL_PATH")] {
        if let Some(folder) = choices.addons.get(addon) {
            toolkit.add(addon, folder)?;
        } else if choices.tensorflow.is_some()
            && let Some(folder) = std::env::var_os(variable)
            && !folder.is_empty()
        {
            toolkit.add(addon, Path::new(&folder))?;
        }
    }
    if choices.tensorflow.is_some() {
        toolkit.complete_for_tensorflow();
    }
    Ok(Some(toolkit))
}
