//! Finds the licence of a bundled library, by the conventions of the place that it comes from.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use walkdir::WalkDir;

use super::sources::Toolchain;

use crate::base::paths::entries;

const MAX_LICENCE_BYTES: u64 = 4 << 20;
const NAMES: [&str; 6] = ["licen", "copying", "copyright", "notice", "runtime.library.exception", "eula"];
/// Libraries whose package is not named after them.
const PACKAGES: [(&str, &str); 10] = [
    ("stdc", "stdcxx"),
    ("atomic", "gcc"),
    ("quadmath", "gcc"),
    ("omp", "llvm-openmp"),
    ("z", "zlib"),
    ("cudart", "cuda-cudart"),
    ("cupti", "cuda-cupti"),
    ("nvrtc", "cuda-nvrtc"),
    ("nvtoolsext", "cuda-nvtx"),
    ("cublaslt", "cublas"),
];

#[derive(Clone)]
pub struct Licence {
    pub name: String,
    pub text: Vec<u8>,
}

/// A conda environment's record of one package.
#[derive(Deserialize)]
struct Installed {
    files: Vec<PathBuf>,
    extracted_package_dir: PathBuf,
}

pub fn of(name: &str, library: &Path, toolchain: &Toolchain) -> Result<Vec<Licence>> {
    if library.starts_with(&toolchain.payload) {
        return in_folders(named_like(name, &toolchain.payload.join("licenses")), usize::MAX);
    }
    // The folder above lib/ or lib/<triple>/.
    let is_lib = |folder: &&Path| folder.file_name().is_some_and(|name| name == "lib" || name == "lib64");
    let prefix = library.ancestors().take(4).find(is_lib).and_then(Path::parent);
    let of_prefix = prefix.into_iter().flat_map(|prefix| {
        let shelves = ["share/licenses", "share/doc"].map(|shelf| named_like(name, &prefix.join(shelf)));
        conda_package(prefix, library).into_iter().chain(shelves.concat())
    });
    let found = in_folders(of_prefix, 3)?;
    if found.is_empty() { in_folders(library.parent().into_iter().chain(prefix).map(Into::into), 1) } else { Ok(found) }
}

pub fn in_folders(folders: impl IntoIterator<Item = PathBuf>, depth: usize) -> Result<Vec<Licence>> {
    let mut licences = Vec::new();
    for folder in folders {
        for entry in WalkDir::new(&folder).max_depth(depth).sort_by_file_name().into_iter().flatten() {
            let name = entry.path().strip_prefix(&folder)?.to_string_lossy().into_owned();
            let is_licence = NAMES.iter().any(|word| name.to_lowercase().contains(word));
            if is_licence && entry.path().metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_LICENCE_BYTES)
            {
                licences.push(Licence { name, text: fs_err::read(entry.path())? });
            }
        }
    }
    Ok(licences)
}

/// The folders of a shelf that are named after a library: `yaml` or `libyaml-0-2` for `libyaml-0.so.2`.
fn named_like(library: &str, shelf: &Path) -> Vec<PathBuf> {
    let bare = |name: &str| name.trim_start_matches("lib").to_lowercase();
    let stem: String = bare(library).chars().take_while(char::is_ascii_alphabetic).collect();
    let package = PACKAGES.iter().find(|(known, _)| *known == stem).map_or(&*stem, |(_, package)| package);
    let is_its =
        |name: &str| bare(name).strip_prefix(package).is_some_and(|rest| !rest.starts_with(char::is_alphabetic));
    entries(shelf).into_iter().filter(|(name, _)| !stem.is_empty() && is_its(name)).map(|(_, path)| path).collect()
}

fn conda_package(prefix: &Path, library: &Path) -> Option<PathBuf> {
    let inner = library.strip_prefix(prefix).ok()?;
    let records = entries(&prefix.join("conda-meta")).into_iter();
    let mut packages =
        records.filter_map(|(_, path)| serde_json::from_slice::<Installed>(&fs_err::read(path).ok()?).ok());
    Some(
        packages
            .find(|package| package.files.iter().any(|file| file == inner))?
            .extracted_package_dir
            .join("info/licenses"),
    )
}
