//! The libraries that the program's root has: the target's, stand-ins for those that the payload
//! lacks, and NVIDIA's driver.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Request;
use super::root::Root;
use crate::base::error::refuse;
use crate::base::{text, ui};
use crate::host;

const PAYLOAD: &str = "/.toolchain";
const DRIVER_DIRS: [&str; 5] =
    ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/local/nvidia/lib64", "/usr/lib/wsl/lib", "/usr/lib"];

pub fn add(root: &mut Root, request: &Request) -> Result<()> {
    let Request { target, manifest, payload, .. } = request;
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
    let stand_ins: Vec<_> = request.stand_ins.iter().map(String::as_str).filter(is_stand_in).collect();
    root.links
        .extend(stand_ins.iter().map(|name| (libc_dir.join(name), Path::new(PAYLOAD).join("stand-ins").join(name))));
    if !stand_ins.is_empty() {
        let (name, glibc, stand_ins) = (&target.name, target.glibc, text::list(stand_ins));
        ui::status(format_args!(
            "Running on {name}'s glibc {glibc}, with newer stand-ins for {stand_ins} (`audit` checks their versions)"
        ));
    }
    if request.gpu {
        for (name, path) in driver_libraries()? {
            root.bind(fs_err::canonicalize(path)?, libc_dir.join(name));
        }
    }
    Ok(())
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
    Ok(host::entries(&folder).into_iter().filter(|(name, path)| is_driver(name) && path.is_file()).collect())
}
