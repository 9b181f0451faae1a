//! Finds the installed CUDA toolkit that a lock needs on this machine, and remembers where it was.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::payload;
use crate::base::error::{Hint, refuse};

use crate::toolchain::assemble::Manifest;
use crate::toolchain::choices::{Addon, AddonFolders};
use crate::toolchain::host::toolkit::Toolkit;
use crate::toolchain::spec::{AddonPlace, Spec};

/// The file that records the toolkit. It is an input of every compile, so that Bazel notices a change of toolkit.
pub const RECORD: &str = "local/cuda/TOOLKIT";

/// The text of that file: a line with the version, a line with the toolkit's folder, and a line for each add-on's
/// folder.
pub fn record(toolkit: &Toolkit) -> String {
    let addons: String =
        toolkit.addon_folders.iter().map(|(addon, path)| format!("{addon} {}\n", path.display())).collect();
    format!("{}\n{}\n{addons}", toolkit.version, toolkit.root.display())
}

/// The payload's CUDA files. Each has its place below `local/cuda`, and the target for a link from that place.
pub fn downloaded_parts(manifest: &Manifest) -> BTreeMap<String, PathBuf> {
    let mut parts = BTreeMap::new();
    for path in manifest.entries.keys() {
        let Some(in_cuda) = path.strip_prefix("cuda/") else { continue };
        let mut names: Vec<&str> = in_cuda.split('/').collect();
        // A subfolder of `include` gets a single link, as it does with an installed toolkit.
        if let Some(include) = names.iter().position(|name| *name == "include") {
            names.truncate(include + 2);
        }
        let place = names.join("/");
        let up_to_toolchain = "../".repeat(names.len() + 1);
        let target = format!("{up_to_toolchain}{}/cuda/{place}", payload::FOLDER);
        parts.insert(place, target.into());
    }
    parts
}

/// The installed toolkit of the toolchain in `folder`, if the toolchain uses an installed toolkit. The toolkit and
/// each add-on are taken from the folder `given` on the command line, or else from the folder that was last used on
/// this machine, or else from the folder in the lock.
pub fn find(folder: &Path, spec: &Spec, given: Option<&Path>, given_addons: &AddonFolders) -> Result<Option<Toolkit>> {
    let (Some(cuda), Some(locked_root)) = (&spec.cuda, spec.installed_cuda()) else {
        if given.is_some() || !given_addons.is_empty() {
            refuse!("this toolchain uses no installed CUDA toolkit"; "drop --cuda, --cudnn and --nccl, or run `make` with --cuda PATH");
        }
        return Ok(None);
    };
    let record = fs_err::read_to_string(folder.join(RECORD)).unwrap_or_default();
    // A record of another CUDA version is from an earlier lock, and is ignored.
    let record = record.strip_prefix(&format!("{}\n", cuda.version)).unwrap_or_default();
    let last_used = record.lines().next().map(Path::new).filter(|path| path.exists());
    let mut toolkit = Toolkit::find(given.or(last_used).unwrap_or(locked_root))
        .with_context(|| format!("this toolchain needs CUDA {} installed", cuda.version))
        .hint("point it at this machine's with `sysroot-forge sync DIR --cuda PATH`")?;
    if toolkit.version != cuda.version {
        refuse!(
            "{} holds CUDA {}, but the lock is for {}", toolkit.root.display(), toolkit.version, cuda.version;
            "pass --cuda with a CUDA {} toolkit, or run `make` again for this one", cuda.version
        );
    }

    for addon in [Addon::Cublas, Addon::Cudnn, Addon::Nccl] {
        if cuda.downloads(addon.name()) {
            if given_addons.get(addon).is_some() {
                refuse!("this toolchain downloads its {}", addon.title(); "drop --{addon}, or run `make` again with it");
            }
            continue;
        }
        let locked = cuda.addons.get(&addon);
        let last_used = record.lines().find_map(|line| line.strip_prefix(&format!("{addon} "))).map(Path::new);
        let locked_folder = locked.and_then(|place| place.path.as_deref());
        if let Some(given_folder) = given_addons.get(addon) {
            toolkit.add(addon, given_folder)?;
        } else {
            // A folder that this machine lacks is no fault, if the library is somewhere else.
            for remembered in [last_used, locked_folder].into_iter().flatten() {
                if toolkit.add(addon, remembered).is_ok() {
                    break;
                }
            }
        }
        if let Some(locked) = locked {
            check_addon(&toolkit, addon, locked)?;
        }
    }
    Ok(Some(toolkit))
}

/// Refuses a toolkit that lacks the add-on, or that has another major version of it than the lock.
fn check_addon(toolkit: &Toolkit, addon: Addon, locked: &AddonPlace) -> Result<()> {
    let (title, wanted) = (addon.title(), locked.major);
    let flag = if addon == Addon::Cublas { "cuda" } else { addon.name() };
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

/// A message that names what stops this toolkit from building the lock's TensorFlow fork. `None` if nothing does.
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
