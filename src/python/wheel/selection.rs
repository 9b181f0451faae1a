//! Chooses the Pythons to build for.

use anyhow::Result;

use super::project::Project;
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::{PythonName, PythonSet};

/// Older Pythons are pinned for old TensorFlows, and are built only by name.
const OLDEST_BY_DEFAULT: Version = Version::new(3, 9);
/// Before this version, free threading was an experiment that a project must ask for.
const FIRST_WITH_SUPPORTED_FREE_THREADING: Version = Version::new(3, 14);

/// The name by which cibuildwheel's settings select a build.
pub fn identifier(python: PythonName, arch: Arch) -> String {
    format!("{}-manylinux_{arch}", python.tag())
}

/// The Pythons that were `named`, or else those that the project asks for. The oldest comes first, so that a wheel
/// for the stable ABI serves all later Pythons.
pub fn choose(named: &[PythonName], project: &Project, pinned: &PythonSet, arch: Arch) -> Result<Vec<PythonName>> {
    let mut chosen = named.to_vec();
    for &name in named {
        if let Some(required) = project.requirement_against(name) {
            refuse!("the project requires Python {required}, which {name} is not"; "take {name} out of --python");
        }
    }
    if named.is_empty() {
        for name in pinned.names() {
            if is_wanted_by_project(name, project, arch)? {
                chosen.push(name);
            }
        }
    }
    if chosen.is_empty() {
        refuse!(
            "the project's requires-python, `build` and `skip` leave no Python for manylinux on {arch}";
            "name some with --python, of {}", text::list(pinned.names())
        );
    }
    chosen.sort();
    chosen.dedup();
    Ok(chosen)
}

fn is_wanted_by_project(name: PythonName, project: &Project, arch: Arch) -> Result<bool> {
    let is_experimental = name.is_free_threaded && name.series < FIRST_WITH_SUPPORTED_FREE_THREADING;
    if name.series < OLDEST_BY_DEFAULT || (is_experimental && !project.cibuildwheel.enables_free_threading()) {
        return Ok(false);
    }
    Ok(project.requirement_against(name).is_none() && project.cibuildwheel.selects(&identifier(name, arch))?)
}
