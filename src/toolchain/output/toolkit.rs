//! Finds the installed CUDA toolkit that a lock needs on this machine, and remembers where it was.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::payload;
use crate::base::error::{Hint, refuse};
use crate::base::names::InnerPath;

use crate::toolchain::assemble::Manifest;
use crate::toolchain::choices::{Addon, AddonFolders};
use crate::toolchain::host::toolkit::Toolkit;
use crate::toolchain::spec::{AddonPlace, Spec};

/// The toolkit's version and folders. As an input of every compile, it makes Bazel notice a change.
pub const RECORD: &str = "local/cuda/TOOLKIT";

pub fn record(toolkit: &Toolkit) -> String {
    let addons: String =
        toolkit.addon_folders.iter().map(|(addon, path)| format!("{addon} {}\n", path.display())).collect();
    format!("{}\n{}\n{addons}", toolkit.version, toolkit.root.display())
}

/// The payload's CUDA libraries, as links from their places in `local/cuda`.
pub fn downloaded_parts(manifest: &Manifest) -> BTreeMap<String, PathBuf> {
    let part = |path: &InnerPath| {
        let place = path.strip_prefix("cuda/")?;
        // A folder of headers is one link, as an installed toolkit's is.
        let depth = place.split('/').position(|name| name == "include").map_or(usize::MAX, |at| at + 2);
        let names: Vec<_> = place.split('/').take(depth).collect();
        let place = names.join("/");
        let link = format!("{}{}/cuda/{place}", "../".repeat(names.len() + 1), payload::FOLDER);
        Some((place, link.into()))
    };
    manifest.entries.keys().filter_map(part).collect()
}

/// Each folder is the one given, the one last used here, or the lock's own.
pub fn find(folder: &Path, spec: &Spec, given: Option<&Path>, given_addons: &AddonFolders) -> Result<Option<Toolkit>> {
    let (Some(cuda), Some(default)) = (&spec.cuda, spec.installed_cuda()) else {
        if given.is_some() || !given_addons.is_empty() {
            refuse!("this toolchain uses no installed CUDA toolkit"; "drop --cuda, --cudnn and --nccl, or run `make` with --cuda PATH");
        }
        return Ok(None);
    };
    let record = fs_err::read_to_string(folder.join(RECORD)).unwrap_or_default();
    let record = record.strip_prefix(&format!("{}\n", cuda.version)).unwrap_or_default();
    let last_used = record.lines().next().map(Path::new).filter(|path| path.exists());
    let mut toolkit = Toolkit::find(given.or(last_used).unwrap_or(default))
        .with_context(|| format!("this toolchain needs CUDA {} installed", cuda.version))
        .hint("point it at this machine's with `sysroot-forge sync DIR --cuda PATH`")?;
    if toolkit.version != cuda.version {
        refuse!(
            "{} holds CUDA {}, but the lock is for {}", toolkit.root.display(), toolkit.version, cuda.version;
            "pass --cuda with a CUDA {} toolkit, or run `make` again for this one", cuda.version
        );
    }

    for addon in [Addon::Cublas, Addon::Cudnn, Addon::Nccl] {
        if cuda.downloads(&addon.to_string()) {
            if given_addons.get(addon).is_some() {
                refuse!("this toolchain downloads its {}", addon.title(); "drop --{addon}, or run `make` again with it");
            }
            continue;
        }
        let locked = cuda.addons.get(&addon);
        let last_used = record.lines().find_map(|line| line.strip_prefix(&format!("{addon} "))).map(Path::new);
        let mut remembered = last_used.into_iter().chain(locked.and_then(|place| place.path.as_deref()));
        match given_addons.get(addon) {
            Some(path) => toolkit.add(addon, path)?,
            // A folder that this machine lacks is no fault, if the library is somewhere else.
            None => drop(remembered.find(|path| toolkit.add(addon, path).is_ok())),
        }
        locked.map_or(Ok(()), |place| check_addon(&toolkit, addon, place))?;
    }
    Ok(Some(toolkit))
}

fn check_addon(toolkit: &Toolkit, addon: Addon, locked: &AddonPlace) -> Result<()> {
    let (title, wanted) = (addon.title(), locked.major);
    let flag = if addon == Addon::Cublas { "cuda".into() } else { addon.to_string() };
    match toolkit.addon_major(addon) {
        Some(found) if found == wanted => Ok(()),
        Some(found) => refuse!(
            "this machine has {title} {found}, but the lock is for {wanted}";
            "pass --{flag} with a folder that holds {title} {wanted}, or run `make` again for this one"
        ),
        None => refuse!(
            "this toolchain needs {title} {wanted} installed";
            "point it at this machine's with `sysroot-forge sync DIR --{flag} PATH`"
        ),
    }
}

/// What stops this toolkit from building the lock's TensorFlow fork.
pub fn shortfall(spec: &Spec, toolkit: &Toolkit) -> Option<String> {
    let fork = spec.tensorflow_fork()?;
    let cuda = spec.cuda.as_ref()?;
    let lacks = cuda.missing_for_tensorflow(&toolkit.unmet_needs(), fork.version, fork.hermetic_cuda)?;
    Some(format!(
        "TensorFlow {} needs what the CUDA toolkit at {} lacks: {lacks}",
        fork.version,
        toolkit.root.display()
    ))
}
