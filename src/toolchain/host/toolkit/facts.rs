//! What the planner is told about an installed toolkit. The facts are read from the toolkit's headers and libraries.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Toolkit, number_after};
use crate::base::names::Name;
use crate::base::version::Version;
use crate::catalog::{SymbolVersion, ToolkitNeed, cuda_libraries};
use crate::elf::dynamic::Loadable;
use crate::elf::source::FileSource;
use crate::toolchain::choices::Addon;
use crate::toolchain::spec::AddonPlace;

#[derive(Clone)]
pub struct ToolkitFacts {
    pub version: Version,
    /// The newest major version of GCC that nvcc accepts, if the toolkit's headers say.
    pub newest_gcc: Option<u32>,
    /// Each shared library, with the glibc that the library needs.
    pub libraries: BTreeMap<String, Version>,
    /// The libraries that `--cuda-libraries` could download and that the toolkit has already.
    pub has: Vec<Name>,
    pub addons: BTreeMap<Addon, AddonPlace>,
    /// What some release of TensorFlow needs and the toolkit lacks.
    pub unmet_needs: Vec<ToolkitNeed>,
}

impl Toolkit {
    pub fn facts(&self) -> ToolkitFacts {
        let mut whole_libraries = Vec::new();
        for library in cuda_libraries::all() {
            if library.files.iter().all(|file| self.has(file)) {
                whole_libraries.push(library.name.clone());
            }
        }
        ToolkitFacts {
            version: self.version,
            newest_gcc: self.newest_gcc(),
            libraries: self.glibc_of_each_library(),
            has: whole_libraries,
            addons: self.addons(),
            unmet_needs: self.unmet_needs(),
        }
    }

    fn newest_gcc(&self) -> Option<u32> {
        let header = self.parts.get("include/crt")?.join("host_config.h");
        number_after(&header, "#if __GNUC__ >")
    }

    fn glibc_of_each_library(&self) -> BTreeMap<String, Version> {
        let mut libraries = BTreeMap::new();
        for (place, path) in &self.parts {
            let is_shared_library = place.contains("lib64/lib") && place.contains(".so");
            if is_shared_library && let Some((soname, glibc)) = soname_and_needed_glibc(path) {
                libraries.insert(soname, glibc);
            }
        }
        libraries
    }
}

/// `None` for a file that cannot be read as a shared library, or that needs no version of glibc.
fn soname_and_needed_glibc(path: &Path) -> Option<(String, Version)> {
    let mut source = FileSource::open(path).ok()?;
    let library = Loadable::read(&mut source).ok()?;
    let versions = library.versions.values().filter_map(|version| SymbolVersion::parse(&version.name));
    let glibc_versions = versions.filter(|version| version.family == "GLIBC");
    let glibc = glibc_versions.filter_map(|version| version.number).max()?;
    let soname = match library.soname {
        Some(soname) => soname,
        None => path.file_name()?.to_str()?.to_owned(),
    };
    Some((soname, glibc))
}
