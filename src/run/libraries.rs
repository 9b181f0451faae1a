//! Gives the root its libraries: the target's own, stand-ins for libraries that the sysroot lacks, the libraries
//! that would be shipped with a program, and NVIDIA's driver.
//!
//! The whole payload is mounted read-only in the root, and the root's library folders hold links into it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::request::Request;
use super::root::Root;
use crate::base::error::refuse;
use crate::base::{paths, text, ui};
use crate::toolchain::{OpenedToolchain, PresentPayload};

const PAYLOAD_IN_ROOT: &str = "/.toolchain";
const DRIVER_DIRS: [&str; 5] =
    ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/local/nvidia/lib64", "/usr/lib/wsl/lib", "/usr/lib"];
/// How the names of the driver's libraries begin. The last library is part of the driver under Windows' WSL.
const DRIVER_LIBRARIES: [&str; 3] = ["libcuda.so", "libnvidia-", "libdxcore.so"];

pub struct Libraries<'a> {
    toolchain: &'a OpenedToolchain,
    payload: PresentPayload,
}

/// One of the target's own libraries, by its paths in the root.
struct TargetLibrary {
    /// The library folder in which the loader finds it.
    folder: PathBuf,
    /// The file in the mounted payload.
    file: PathBuf,
}

/// The target's own libraries, by their file names.
type TargetLibraries<'a> = BTreeMap<&'a str, TargetLibrary>;

impl<'a> Libraries<'a> {
    pub fn of(toolchain: &'a OpenedToolchain) -> Result<Self> {
        Ok(Self { toolchain, payload: toolchain.payload()? })
    }

    /// Returns the root's folder that has libc. All libraries but the target's own go into that folder too.
    pub fn add_to(&self, root: &mut Root, request: &Request) -> Result<PathBuf> {
        root.bind_read_only(self.payload.folder.clone(), PAYLOAD_IN_ROOT.into());
        root.read_only.extend(self.payload_behind_links());
        let targets_own = self.add_targets_own(root);

        let loader_path = self.toolchain.target().loader();
        let loader_name = loader_path.rsplit('/').next().unwrap_or_default();
        let loader = targets_own.get(loader_name).with_context(|| format!("the sysroot has no {loader_name}"))?;
        root.links.insert(loader_path.into(), loader.file.clone());

        let libc_dir = &targets_own.get("libc.so.6").context("the sysroot has no libc.so.6")?.folder;
        self.add_stand_ins(root, libc_dir, &targets_own);
        if !request.as_deployed {
            self.add_shipped(root, libc_dir, &targets_own);
        }
        if request.gpu {
            add_driver(root, libc_dir)?;
        }
        Ok(libc_dir.clone())
    }

    /// In Bazel's sandbox each file of the payload is a link. This is the folder that holds the real files.
    fn payload_behind_links(&self) -> Option<PathBuf> {
        let (path, _) = self.payload.manifest.entries.iter().find(|(path, _)| path.file_name().starts_with("crt1."))?;
        let real_file = self.payload.folder.join(path).canonicalize().ok()?;
        let real_folder = real_file.ancestors().nth(path.split('/').count())?;
        (real_folder.join(path) == real_file).then(|| real_folder.to_owned())
    }

    fn add_targets_own(&self, root: &mut Root) -> TargetLibraries<'_> {
        let mut libraries = TargetLibraries::new();
        for path in self.payload.manifest.entries.keys() {
            let name = path.file_name();
            if name.contains(".so")
                && let Some(dir) = self.toolchain.target().library_dir_at(path.folder())
            {
                let library = TargetLibrary { folder: Path::new("/").join(dir), file: in_mounted_payload(path) };
                root.links.insert(library.folder.join(name), library.file.clone());
                libraries.entry(name).or_insert(library);
            }
        }
        libraries
    }

    /// A stand-in is a newer build of a library that every server has and the sysroot lacks.
    fn add_stand_ins(&self, root: &mut Root, libc_dir: &Path, targets_own: &TargetLibraries) {
        let mut added = Vec::new();
        for component in self.toolchain.resolved().components() {
            for name in &component.stand_ins {
                let path = format!("stand-ins/{name}");
                if !targets_own.contains_key(name.as_str()) && self.payload.manifest.entries.contains_key(path.as_str())
                {
                    root.links.insert(libc_dir.join(name), in_mounted_payload(path));
                    added.push(name);
                }
            }
        }
        if !added.is_empty() {
            let target = self.toolchain.target();
            ui::status(format_args!(
                "Running on {}'s glibc {}, with newer stand-ins for {} (`audit` checks their versions)",
                target.name,
                target.glibc,
                text::list(added)
            ));
        }
    }

    /// Adds the libraries that `repair` would bundle, so that a program runs before it has been repaired.
    /// Of two libraries with one name, the library that came first stays.
    fn add_shipped(&self, root: &mut Root, libc_dir: &Path, targets_own: &TargetLibraries) {
        let mut seen_names = BTreeSet::new();
        for folder in self.toolchain.shipped_library_dirs() {
            for (name, path) in paths::entries(&folder) {
                let in_root = libc_dir.join(&name);
                let is_taken = targets_own.contains_key(name.as_str()) || root.links.contains_key(&in_root);
                let Ok(real) = path.canonicalize() else { continue };
                if !name.contains(".so") || is_taken || !seen_names.insert(name) {
                    continue;
                }
                if let Ok(in_payload) = real.strip_prefix(&self.payload.folder) {
                    root.links.insert(in_root, in_mounted_payload(in_payload));
                } else if real.parent() == path.parent() {
                    // The file lies in the listed folder itself, outside the payload, so that folder is in a prefix.
                    // Each prefix is mounted in the root at its own path, so a link to that path is enough.
                    root.links.insert(in_root, path);
                } else if real.is_file() {
                    // An installed CUDA toolkit's file may lie among the host's own libraries, so it comes in alone.
                    root.bind_read_only(real, in_root);
                }
            }
        }
    }

    /// Hides the prefixes and the libraries to ship, which an absolute search path could still reach through the
    /// toolchain's folder or the working folder. A prefix stays if the program or a `--bind` lies in it.
    pub fn hide_what_a_server_lacks(&self, root: &mut Root, request: &Request, program: &Path, working_folder: &Path) {
        let asked_for = request.bind.iter().map(PathBuf::as_path).chain([program]);
        let asked_for: Vec<_> = asked_for.filter_map(|path| path.canonicalize().ok()).collect();
        // A prefix that is gone needs no hiding.
        let prefixes = self.toolchain.prefixes().unwrap_or_default();
        let mut folders: Vec<_> = prefixes.iter().filter_map(|prefix| prefix.canonicalize().ok()).collect();
        folders.extend(self.toolchain.shipped_library_dirs());
        let holds_what_was_asked_for = |folder: &&PathBuf| asked_for.iter().any(|path| path.starts_with(folder));
        let kept: Vec<_> = folders.iter().filter(holds_what_was_asked_for).collect();
        for folder in &folders {
            let in_payload = folder.strip_prefix(&self.payload.folder).ok();
            let is_kept = in_payload.is_none() && kept.iter().any(|kept| folder.starts_with(kept));
            if !is_kept && !working_folder.starts_with(folder) {
                root.hidden.insert(folder.clone());
                root.hidden.extend(in_payload.map(in_mounted_payload));
            }
        }
    }

    /// The variables that name files of the toolchain, and `LD_PRELOAD` for the libraries of `--preload`.
    pub fn environment(&self, root: &mut Root, preload: &[PathBuf]) -> Result<Vec<(String, OsString)>> {
        let mut variables = Vec::new();
        for component in self.toolchain.resolved().components() {
            for (name, path) in &component.run_environment {
                variables.push((name.clone(), in_mounted_payload(path).into_os_string()));
            }
        }
        let mut preloaded = Vec::new();
        for library in preload {
            preloaded.push(self.add_preloaded(root, library)?);
        }
        if !preloaded.is_empty() {
            variables.push(("LD_PRELOAD".into(), std::env::join_paths(preloaded)?));
        }
        Ok(variables)
    }

    /// Returns the library's path in the root. A bare name may be one of the toolchain's, such as `libasan.so`.
    fn add_preloaded(&self, root: &mut Root, library: &Path) -> Result<PathBuf> {
        let preload_dir = self.toolchain.preload_dir();
        let is_bare_name = library.parent() == Some(Path::new(""));
        let in_payload = preload_dir.join(library);
        if is_bare_name && self.payload.folder.join(&in_payload).exists() {
            return Ok(in_mounted_payload(in_payload));
        }
        // The loader splits LD_PRELOAD at blanks and colons.
        if !library.is_file() || library.to_string_lossy().contains([' ', ':']) {
            refuse!(
                "cannot preload {}", library.display();
                "give a file whose path has no blank or colon, or a name from payload/{}", preload_dir.display()
            );
        }
        root.expose(library)?;
        Ok(std::path::absolute(library)?)
    }
}

/// The path in the root of a file of the payload.
fn in_mounted_payload(path: impl AsRef<Path>) -> PathBuf {
    Path::new(PAYLOAD_IN_ROOT).join(path)
}

fn add_driver(root: &mut Root, libc_dir: &Path) -> Result<()> {
    for (name, path) in paths::entries(&driver_folder()?) {
        if DRIVER_LIBRARIES.iter().any(|start| name.starts_with(start)) && path.is_file() {
            root.bind_read_only(fs_err::canonicalize(path)?, libc_dir.join(name));
        }
    }
    Ok(())
}

/// The host's folder that has NVIDIA's driver. CUDA's stub of the driver does not count.
fn driver_folder() -> Result<PathBuf> {
    let library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    for folder in std::env::split_paths(&library_path).chain(DRIVER_DIRS.map(PathBuf::from)) {
        if folder.join("libcuda.so.1").is_file() && !folder.ends_with("stubs") {
            return Ok(folder);
        }
    }
    refuse!(
        "--gpu found no libcuda.so.1 in LD_LIBRARY_PATH or {}", text::list(DRIVER_DIRS);
        "install NVIDIA's driver, or add its folder to LD_LIBRARY_PATH"
    )
}
