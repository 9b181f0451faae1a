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

pub fn plan_here(
    catalog: &Catalog,
    target: &TargetEntry,
    choices: &Choices,
    out: &Path,
) -> Result<(Plan, Option<Toolkit>)> {
    choices.prefixes.iter().try_for_each(|folder| prefix::check(folder))?;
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
