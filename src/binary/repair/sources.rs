//! Finds a library to bundle on the host. The search goes through `--library-path`, then the folders that the needing
//! file names, and then the toolchain's folders. The host's own libraries are built for the host, so only
//! `--library-path` may lead to those.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::bundle::warn_of_host_paths;
use super::library::{self, Library};
use super::licences;
use crate::base::digest::Sha256;
use crate::base::names::Arch;
use crate::base::paths::real_path;
use crate::base::ui;
use crate::binary::audit::Facts;
use crate::binary::loader::System;
use crate::toolchain::OpenedToolchain;

/// These libraries open their other parts with `dlopen`, so nothing in their headers shows that they need them.
const OPENING_THEIR_PARTS: [&str; 3] = ["libcudnn.so", "libnvrtc.so", "libmkl_rt.so"];

/// All paths but those of `library_path` are real paths.
#[derive(Default)]
pub struct Sources {
    pub library_path: Vec<PathBuf>,
    /// The toolchain's folders of libraries, in the order of the search.
    pub toolchain_library_dirs: Vec<PathBuf>,
    /// The toolchain's folder and its prefixes.
    pub toolchain_trees: Vec<PathBuf>,
    pub payload: PathBuf,
}

/// A file on the host that can serve a needed name.
pub struct Candidate {
    pub path: PathBuf,
    facts: Facts,
}

impl Sources {
    pub fn new(toolchain: &OpenedToolchain, library_path: &[PathBuf]) -> Result<Self> {
        let payload = toolchain.payload()?.folder;
        let mut toolchain_trees = vec![real_path(toolchain.folder())?];
        for prefix in toolchain.prefixes()? {
            toolchain_trees.push(real_path(&prefix)?);
        }
        let mut toolchain_library_dirs = toolchain.shipped_library_dirs();
        toolchain_library_dirs.extend(toolchain.sysroot_library_dirs());
        Ok(Self { library_path: library_path.to_vec(), toolchain_library_dirs, toolchain_trees, payload })
    }

    /// Whether a folder lies in the toolchain or in one of its prefixes.
    pub fn lies_in_toolchain(&self, folder: &Path) -> bool {
        let real = folder.canonicalize().unwrap_or_else(|_| folder.into());
        self.toolchain_trees.iter().any(|tree| real.starts_with(tree))
    }

    /// The first file that can serve a needed name. `needers_folders` are the folders that the needing file names.
    pub fn find(&self, needed: &str, needers_folders: &[PathBuf], system: &System) -> Option<Candidate> {
        let needed = Path::new(needed);
        let name = needed.file_name()?.to_str()?;
        // A C library works only with its own loader. The last two tests also cover musl's.
        if system.history.is_part_of_glibc(name) || name.starts_with("libc.") || name.starts_with("ld-") {
            return None;
        }
        for folder in self.folders_to_search(needed, needers_folders, system.target.arch) {
            let path = folder.join(name);
            if path.is_file()
                && let Ok(Some(facts)) = library::read_facts(&path, system.history)
                && facts.is_loadable_on(system.target.arch)
            {
                return Some(Candidate { path, facts });
            }
        }
        None
    }

    fn folders_to_search(&self, needed: &Path, needers_folders: &[PathBuf], arch: Arch) -> Vec<PathBuf> {
        let mut named_folders = needers_folders.to_vec();
        if needed.is_absolute() {
            named_folders.insert(0, needed.with_file_name(""));
        }
        let mut folders = self.library_path.clone();
        for named in named_folders {
            if let Ok(real) = named.canonicalize()
                && !is_system_folder(&real, arch)
            {
                folders.push(real);
            }
        }
        folders.extend_from_slice(&self.toolchain_library_dirs);
        // CUDA's stubs are for the linker, and hold no code.
        folders.retain(|folder| !folder.ends_with("stubs"));
        folders
    }

    /// Gives a candidate its draft name and its licences.
    pub fn prepare(&self, needed: &str, candidate: Candidate) -> Result<Library> {
        let name = needed.rsplit('/').next().unwrap_or(needed);
        let real = fs_err::canonicalize(&candidate.path)?;
        Ok(Library {
            licences: licences::of_library(name, &real, &self.payload)?,
            name: library::name_with_digest(name, Sha256::of_file(&real)?),
            taken_from: candidate.path.display().to_string(),
            facts: candidate.facts,
            path: real,
        })
    }

    /// Warns of what a library will miss once it is bundled.
    pub fn warn_of_missing_parts(&self, library: &Library) -> Result<()> {
        let name = library.taken_from.rsplit('/').next().unwrap_or_default();
        if OPENING_THEIR_PARTS.iter().any(|start| name.starts_with(start)) {
            ui::warn(format_args!("{name} opens more libraries by name as it runs, and those are not bundled"));
            ui::hint("leave it out with --allow, and depend on its maker's package");
        }
        // A payload's libraries were built elsewhere, so they cannot name the payload's folder.
        if library.path.starts_with(&self.payload) { Ok(()) } else { warn_of_host_paths(library) }
    }
}

/// Whether a real path is one of the folders that hold the host's own libraries.
fn is_system_folder(folder: &Path, arch: Arch) -> bool {
    let Ok(below_top) = folder.strip_prefix("/usr").or(folder.strip_prefix("/")) else { return false };
    ["lib", "lib64", &format!("lib/{arch}-linux-gnu")].iter().any(|name| below_top == Path::new(name))
}
