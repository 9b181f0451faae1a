//! The libraries that the program's root has: the target's, stand-ins for those that the payload
//! lacks, those that are shipped with the program, and NVIDIA's driver.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Request;
use super::root::Root;
use crate::base::error::refuse;
use crate::base::paths::entries;
use crate::base::{text, ui};

const PAYLOAD: &str = "/.toolchain";
const DRIVER_DIRS: [&str; 5] =
    ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/local/nvidia/lib64", "/usr/lib/wsl/lib", "/usr/lib"];

/// Returns the folder that has libc.
pub fn add(root: &mut Root, request: &Request) -> Result<PathBuf> {
    let Request { toolchain, manifest, payload, .. } = request;
    let target = &toolchain.spec.target;
    root.bind(payload.clone(), PAYLOAD.into());
    let mut by_name = BTreeMap::new();
    for path in manifest.entries.keys().filter(|path| path.file_name().contains(".so")) {
        if let Some(dir) = target.library_dir_at(path.folder()) {
            root.links.insert(Path::new("/").join(dir).join(path.file_name()), Path::new(PAYLOAD).join(path));
            by_name.entry(path.file_name()).or_insert((dir, path));
        }
    }
    let loader_name = target.loader().rsplit('/').next().unwrap_or_default();
    let (_, loader) = by_name.get(loader_name).with_context(|| format!("the sysroot has no {loader_name}"))?;
    root.links.insert(target.loader().into(), Path::new(PAYLOAD).join(loader));
    let libc_dir = Path::new("/").join(by_name.get("libc.so.6").context("the sysroot has no libc.so.6")?.0);

    let is_stand_in =
        |name: &&str| !by_name.contains_key(name) && manifest.entries.contains_key(&*format!("stand-ins/{name}"));
    let offered = toolchain.components().into_iter().flat_map(|component| &component.stand_ins);
    let stand_ins: Vec<_> = offered.map(String::as_str).filter(is_stand_in).collect();
    root.links
        .extend(stand_ins.iter().map(|name| (libc_dir.join(name), Path::new(PAYLOAD).join("stand-ins").join(name))));
    if !stand_ins.is_empty() {
        let (name, glibc, stand_ins) = (&target.name, target.glibc, text::list(stand_ins));
        ui::status(format_args!(
            "Running on {name}'s glibc {glibc}, with newer stand-ins for {stand_ins} (`audit` checks their versions)"
        ));
    }
    let shipped = [payload.join(request.paths.runtime_shared)].into_iter().chain(request.shipped_library_dirs.clone());
    let mut seen = BTreeSet::new();
    for (name, path) in shipped.flat_map(|folder| entries(&folder)) {
        let inside = libc_dir.join(&name);
        let is_targets = by_name.contains_key(name.as_str()) || root.links.contains_key(&inside);
        let Ok(real) = path.canonicalize() else { continue };
        if !name.contains(".so") || is_targets || !seen.insert(name) {
            continue;
        }
        if let Ok(own) = real.strip_prefix(payload) {
            root.links.insert(inside, Path::new(PAYLOAD).join(own));
        } else if real.parent() == path.parent() {
            root.links.insert(inside, path);
        } else if real.is_file() {
            // An installed toolkit's file may lie among the host's own libraries, so it comes alone.
            root.bind(real, inside);
        }
    }
    if request.gpu {
        for (name, path) in driver_libraries()? {
            root.bind(fs_err::canonicalize(path)?, libc_dir.join(name));
        }
    }
    Ok(libc_dir)
}

/// The variables that name files of the toolchain, and `--preload`.
pub fn environment(root: &mut Root, request: &Request) -> Result<Vec<(String, OsString)>> {
    let of_components = request.toolchain.components().into_iter().flat_map(|component| &component.run_environment);
    let mut variables: Vec<_> =
        of_components.map(|(name, path)| (name.clone(), Path::new(PAYLOAD).join(path).into_os_string())).collect();
    let preloaded =
        request.preload.iter().map(|library| preloaded(root, request, library)).collect::<Result<Vec<_>>>()?;
    if !preloaded.is_empty() {
        variables.push(("LD_PRELOAD".into(), std::env::join_paths(preloaded)?));
    }
    Ok(variables)
}

fn preloaded(root: &mut Root, request: &Request, library: &Path) -> Result<PathBuf> {
    let own = Path::new(request.paths.runtime_preload).join(library);
    if library.parent() == Some("".as_ref()) && request.payload.join(&own).exists() {
        return Ok(Path::new(PAYLOAD).join(own));
    }
    if !library.is_file() || library.to_string_lossy().contains([' ', ':']) {
        refuse!(
            "cannot preload {}", library.display();
            "give a file whose path has no blank or colon, or a name from payload/{}", request.paths.runtime_preload
        );
    }
    root.expose(library)?;
    Ok(std::path::absolute(library)?)
}

fn driver_libraries() -> Result<Vec<(String, PathBuf)>> {
    let search_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&search_path).chain(DRIVER_DIRS.map(PathBuf::from));
    let Some(folder) = folders.find(|folder| folder.join("libcuda.so.1").is_file() && !folder.ends_with("stubs"))
    else {
        refuse!(
            "--gpu found no libcuda.so.1 in LD_LIBRARY_PATH or {}", text::list(DRIVER_DIRS);
            "install NVIDIA's driver, or add its folder to LD_LIBRARY_PATH"
        );
    };
    let is_driver =
        |name: &str| ["libcuda.so", "libnvidia-", "libdxcore.so"].iter().any(|start| name.starts_with(start));
    Ok(entries(&folder).into_iter().filter(|(name, path)| is_driver(name) && path.is_file()).collect())
}
