//! The libraries that NVIDIA installs apart from the toolkit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::layout::{holder, library_holder};
use super::{Toolkit, parts_in, plain_real_path};
use crate::base::error::Hint;
use crate::base::version::Version;
use crate::toolchain::choices::Addon;
use crate::toolchain::spec::AddonPlace;

/// Where NVIDIA's packages for Linux distributions put these libraries.
const SYSTEM: &str = "/usr";

impl Toolkit {
    /// Takes the library from this folder, instead of any copy in the toolkit.
    pub fn add(&mut self, addon: Addon, path: &Path) -> Result<()> {
        let (root, parts) = self
            .addon_parts(addon, path)
            .with_context(|| format!("cannot use {} at {}", addon.title(), path.display()))
            .hint(format!("name the folder that holds include/{} and its lib or lib64", addon.header()))?;
        let prefixes = [format!("include/{addon}"), format!("lib64/lib{addon}")];
        self.parts.retain(|place, _| !prefixes.iter().any(|prefix| place.starts_with(prefix)));
        self.parts.extend(parts);
        self.addon_folders.insert(addon, root);
        Ok(())
    }

    /// Looks where TensorFlow would for the libraries that it needs and the toolkit lacks.
    pub fn complete_for_tensorflow(&mut self) {
        let listed = std::env::var("TF_CUDA_PATHS").unwrap_or_default();
        let listed = listed.split(',').filter(|folder| !folder.is_empty());
        let folders: Vec<_> =
            listed.chain([self.root.to_str().unwrap_or_default(), SYSTEM]).map(PathBuf::from).collect();
        // With any other CUDA, a cuBLAS from elsewhere would belong to another toolkit.
        let cublas_is_apart = (Version::new(10, 1)..Version::new(11, 0)).contains(&self.version);
        for addon in [Some(Addon::Cudnn), cublas_is_apart.then_some(Addon::Cublas)].into_iter().flatten() {
            let fits = |parts: &Parts| addon != Addon::Cublas || major(addon, parts) == Some(self.version.major());
            let has_it = |folder: &&PathBuf| self.addon_parts(addon, folder).is_ok_and(|(_, parts)| fits(&parts));
            if let Some(folder) = folders.iter().find(has_it).filter(|_| self.addon_major(addon).is_none()) {
                // It was found a moment ago. If it has gone, it is reported as missing.
                let _ = self.add(addon, folder);
            }
        }
    }

    pub fn addon_major(&self, addon: Addon) -> Option<u32> {
        major(addon, &self.parts).filter(|_| self.parts.contains_key(&format!("include/{}", addon.header())))
    }

    /// What a lock records. TensorFlow builds its own NCCL unless one is asked for.
    pub(super) fn addons(&self) -> BTreeMap<Addon, AddonPlace> {
        let used = self.addon_folders.keys().copied().chain([Addon::Cudnn]);
        let place =
            |addon| Some(AddonPlace { major: self.addon_major(addon)?, path: self.addon_folders.get(&addon).cloned() });
        used.filter_map(|addon| Some((addon, place(addon)?))).collect()
    }

    fn addon_parts(&self, addon: Addon, path: &Path) -> Result<(PathBuf, Parts)> {
        // TensorFlow's variables may also name the library's own folder, such as /usr/lib/x86_64-linux-gnu.
        let path = plain_real_path(path)?;
        let depth =
            self.layout.library_dirs.iter().filter(|dir| path.ends_with(dir)).map(|dir| dir.iter().count()).max();
        let root = path.ancestors().nth(depth.unwrap_or(0)).unwrap_or(&path);

        let include = holder(root, &self.layout.include_dirs, addon.header())?;
        let libraries = library_holder(root, &self.layout.library_dirs, &addon.to_string());
        let libraries = libraries.with_context(|| format!("it has no lib{addon}.so.N"))?;
        let mut parts = Parts::from_iter(parts_in("include", &include, &format!("{addon}*.h"))?);
        parts.extend(parts_in("lib64", &libraries, &format!("lib{addon}*"))?);
        // NVIDIA's Python packages leave out the name that the linker looks for.
        let versioned = major(addon, &parts).and_then(|major| parts.get(&format!("lib64/lib{addon}.so.{major}")));
        if let Some(library) = versioned.cloned() {
            parts.entry(format!("lib64/lib{addon}.so")).or_insert(library);
        }
        Ok((root.to_owned(), parts))
    }
}

type Parts = BTreeMap<String, PathBuf>;

fn major(addon: Addon, parts: &Parts) -> Option<u32> {
    let prefix = format!("lib64/lib{addon}.so.");
    parts.keys().filter_map(|place| place.strip_prefix(&prefix)?.split('.').next()?.parse().ok()).max()
}
