//! The libraries that NVIDIA installs apart from the toolkit: cuDNN, NCCL, and the cuBLAS of CUDA 10.1 and 10.2.
//! Their files are found here, and join the toolkit's own parts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::search::{folder_with, folder_with_library};
use super::{Parts, Toolkit, parts_in, plain_real_path};
use crate::base::error::Hint;
use crate::base::version::Version;
use crate::toolchain::choices::Addon;
use crate::toolchain::spec::AddonPlace;

/// Where NVIDIA's packages for Linux distributions put these libraries.
const SYSTEM: &str = "/usr";

impl Toolkit {
    /// Takes the library from this folder, instead of any copy in the toolkit.
    pub fn add(&mut self, addon: Addon, path: &Path) -> Result<()> {
        let Installed { root, parts } = self
            .find_addon(addon, path)
            .with_context(|| format!("cannot use {} at {}", addon.title(), path.display()))
            .hint(format!("name the folder that holds include/{} and its lib or lib64", addon.header()))?;
        let prefixes = [format!("include/{addon}"), format!("lib64/lib{addon}")];
        self.parts.retain(|place, _| !prefixes.iter().any(|prefix| place.starts_with(prefix)));
        self.parts.extend(parts);
        self.addon_folders.insert(addon, root);
        Ok(())
    }

    /// Looks where TensorFlow would look for the libraries that TensorFlow needs and the toolkit lacks.
    pub fn complete_for_tensorflow(&mut self) {
        let listed = std::env::var("TF_CUDA_PATHS").unwrap_or_default();
        let mut folders: Vec<_> = listed.split(',').filter(|folder| !folder.is_empty()).map(PathBuf::from).collect();
        folders.push(self.root.clone());
        folders.push(SYSTEM.into());

        self.add_if_missing(Addon::Cudnn, &folders);
        // With any other CUDA, a cuBLAS from elsewhere would belong to another toolkit.
        let cublas_is_apart = (Version::new(10, 1)..Version::new(11, 0)).contains(&self.version);
        if cublas_is_apart {
            self.add_if_missing(Addon::Cublas, &folders);
        }
    }

    /// Unless the toolkit has the add-on, takes it from the first folder that has a copy for this toolkit.
    fn add_if_missing(&mut self, addon: Addon, folders: &[PathBuf]) {
        if self.addon_major(addon).is_some() {
            return;
        }
        for folder in folders {
            let Ok(installed) = self.find_addon(addon, folder) else { continue };
            let fits = addon != Addon::Cublas || major(addon, &installed.parts) == Some(self.version.major());
            if fits {
                // The add-on was found a moment ago. If it has gone since, the planner reports it as missing.
                let _ = self.add(addon, folder);
                return;
            }
        }
    }

    /// The add-on's major version, if the toolkit has both its header and its library.
    pub fn addon_major(&self, addon: Addon) -> Option<u32> {
        let has_header = self.parts.contains_key(&format!("include/{}", addon.header()));
        if has_header { major(addon, &self.parts) } else { None }
    }

    /// The add-ons that a lock records: each that was added, and cuDNN if the toolkit itself has it. An NCCL in the
    /// toolkit does not count, because TensorFlow builds its own NCCL unless the user asks for another.
    pub(super) fn addons(&self) -> BTreeMap<Addon, AddonPlace> {
        let mut places = BTreeMap::new();
        for addon in self.addon_folders.keys().copied().chain([Addon::Cudnn]) {
            if let Some(major) = self.addon_major(addon) {
                places.insert(addon, AddonPlace { major, path: self.addon_folders.get(&addon).cloned() });
            }
        }
        places
    }

    fn find_addon(&self, addon: Addon, path: &Path) -> Result<Installed> {
        // TensorFlow's variables may also name the library's own folder, such as /usr/lib/x86_64-linux-gnu.
        let path = plain_real_path(path)?;
        let matching_dirs = self.search.library_dirs.iter().filter(|dir| path.ends_with(dir));
        let levels_below_root = matching_dirs.map(|dir| dir.iter().count()).max().unwrap_or(0);
        let root = path.ancestors().nth(levels_below_root).unwrap_or(&path);

        let include = folder_with(root, &self.search.include_dirs, addon.header())?;
        let libraries = folder_with_library(root, &self.search.library_dirs, addon.name());
        let libraries = libraries.with_context(|| format!("it has no lib{addon}.so.N"))?;
        let mut parts = parts_in("include", &include, &format!("{addon}*.h"))?;
        parts.extend(parts_in("lib64", &libraries, &format!("lib{addon}*"))?);

        // NVIDIA's Python packages leave out the name that the linker looks for.
        if let Some(major) = major(addon, &parts)
            && let Some(library) = parts.get(&format!("lib64/lib{addon}.so.{major}")).cloned()
        {
            parts.entry(format!("lib64/lib{addon}.so")).or_insert(library);
        }
        Ok(Installed { root: root.to_owned(), parts })
    }
}

/// A copy of an add-on that was found on the host.
struct Installed {
    /// The folder that holds the add-on's `include` and `lib`.
    root: PathBuf,
    parts: Parts,
}

/// The highest N among the parts that are named `libADDON.so.N` or `libADDON.so.N.MORE`.
fn major(addon: Addon, parts: &Parts) -> Option<u32> {
    let prefix = format!("lib64/lib{addon}.so.");
    let versions = parts.keys().filter_map(|place| place.strip_prefix(&prefix));
    let majors = versions.filter_map(|version| version.split('.').next());
    majors.filter_map(|major| major.parse().ok()).max()
}
