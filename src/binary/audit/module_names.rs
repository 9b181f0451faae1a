//! Checks the names of Python's extension modules. Python imports `m.cpython-312-x86_64-linux-gnu.so` only if the
//! middle part of that name describes this very Python, whatever code the file holds.

use std::collections::BTreeMap;

use super::facts::Facts;
use super::finding::{Finding, Problem};
use super::scan::Scan;
use super::wheel_name::{self, Python};
use crate::base::names::Arch;

/// One file that could serve a module. A wheel for several Pythons has several such files for each module.
struct Build<'a> {
    file: &'a Facts,
    /// The middle part of the name. It is empty for `m.so`.
    suffix: &'a str,
}

pub(super) fn findings(scan: &Scan, arch: Arch) -> Vec<Finding> {
    let mut builds_by_module: BTreeMap<&str, Vec<Build>> = BTreeMap::new();
    for (_, file) in scan.loadable(arch).filter(|(_, file)| file.image.is_python_module && !file.is_excluded) {
        let Some(stem) = file.file_name().strip_suffix(".so") else { continue };
        let (module, suffix) = stem.split_once('.').unwrap_or((stem, ""));
        let folder_bytes = file.path.len() - file.file_name().len();
        builds_by_module.entry(&file.path[..folder_bytes + module.len()]).or_default().push(Build { file, suffix });
    }
    builds_by_module.values().filter_map(|builds| check_module(builds, arch)).collect()
}

fn check_module(builds: &[Build], arch: Arch) -> Option<Finding> {
    let first = &builds[0];
    let misnamed = |fitting: String| {
        Some(Finding::new(&first.file.path, Problem::MisnamedModule { suffix: first.suffix.into(), fitting }))
    };
    let for_platform: Vec<_> = builds.iter().filter(|build| build.fits_platform(arch)).collect();
    if for_platform.is_empty() {
        return misnamed(format!("Python on {arch}-linux-gnu"));
    }

    let mut versions = Vec::new();
    for build in for_platform {
        // Any CPython imports a name with no version, and other Pythons' names are not known here.
        versions.push(build.cpython_version()?);
    }
    let wheel = first.file.place.package.as_ref()?;
    let pythons = wheel_name::pythons(wheel);
    let lacking = pythons.iter().filter_map(Python::oldest_version).find(|named| !versions.contains(named));
    if let Some(version) = lacking {
        return misnamed(format!("the wheel's Python (cp{version})"));
    }
    let admits_others = pythons.iter().any(|python| !matches!(python, Python::Only(_)));
    let problem = Problem::ModuleForOnePython { suffix: first.suffix.into() };
    (admits_others && versions.len() == 1).then(|| Finding::new(&first.file.path, problem))
}

impl<'a> Build<'a> {
    /// A name with no platform in it fits every platform.
    fn fits_platform(&self, arch: Arch) -> bool {
        let Some((before_system, c_library)) = self.suffix.split_once("-linux") else { return true };
        before_system.ends_with(&format!("-{arch}")) && ["", "-gnu"].contains(&c_library)
    }

    /// The version with its flags, such as `313t`.
    fn cpython_version(&self) -> Option<&'a str> {
        self.suffix.strip_prefix("cpython-")?.split('-').next()
    }
}
