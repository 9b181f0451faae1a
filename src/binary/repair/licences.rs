//! Finds the licences of a bundled library, by the conventions of the place that the library comes from:
//! a toolchain's payload, a conda environment, or any other prefix with `lib` and `share`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use walkdir::WalkDir;

use crate::base::paths;

const MAX_LICENCE_BYTES: u64 = 4 << 20;
/// A file is taken for a licence if its path has one of these words.
const LICENCE_WORDS: [&str; 6] = ["licen", "copying", "copyright", "notice", "runtime.library.exception", "eula"];
/// The libraries whose package is not named after them: how each name begins after `lib`, and the package.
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
/// How far below a package's folder of documents a licence is looked for.
const DOCUMENTS_DEPTH: usize = 3;

#[derive(Clone)]
pub struct Licence {
    /// The file's path below the folder in which it was found.
    pub name: String,
    pub text: Vec<u8>,
}

/// A conda environment's record of one installed package.
#[derive(Deserialize)]
struct CondaRecord {
    #[serde(default)]
    name: String,
    #[serde(default)]
    version: String,
    files: Vec<PathBuf>,
    extracted_package_dir: PathBuf,
}

/// The conda package that a library comes from.
pub struct CondaPackage {
    pub name: String,
    pub version: String,
}

impl CondaPackage {
    /// Reads a file name such as `libzlib-1.3.1-hb9d3cd8_2.conda`.
    pub fn of_archive(file_name: &str) -> Option<Self> {
        let stem = file_name.strip_suffix(".conda").or(file_name.strip_suffix(".tar.bz2"))?;
        let (name_and_version, _build) = stem.rsplit_once('-')?;
        let (name, version) = name_and_version.rsplit_once('-')?;
        Some(Self { name: name.into(), version: version.into() })
    }

    /// `None` unless the library at this real path lies in a conda environment.
    pub fn that_installed(library: &Path) -> Option<Self> {
        let CondaRecord { name, version, .. } = conda_record(prefix_of(library)?, library)?;
        (!name.is_empty()).then_some(Self { name, version })
    }
}

/// The licences of the library with this needed name, whose real path is `library`.
pub fn of_library(name: &str, library: &Path, payload: &Path) -> Result<Vec<Licence>> {
    if library.starts_with(payload) {
        return in_folders(&package_folders(name, &payload.join("licenses")), usize::MAX);
    }
    let mut nearby_folders = vec![library.with_file_name("")];
    if let Some(prefix) = prefix_of(library) {
        let record = conda_record(prefix, library);
        let mut documents = Vec::from_iter(record.map(|record| record.extracted_package_dir.join("info/licenses")));
        documents.extend(package_folders(name, &prefix.join("share/licenses")));
        documents.extend(package_folders(name, &prefix.join("share/doc")));
        let licences = in_folders(&documents, DOCUMENTS_DEPTH)?;
        if !licences.is_empty() {
            return Ok(licences);
        }
        nearby_folders.push(prefix.to_owned());
    }
    in_folders(&nearby_folders, 1)
}

/// The licences in these folders. With a `depth` of 1, no subfolder is searched.
pub fn in_folders(folders: &[PathBuf], depth: usize) -> Result<Vec<Licence>> {
    let mut licences = Vec::new();
    for folder in folders {
        let walk = WalkDir::new(folder).max_depth(depth).sort_by_file_name();
        for entry in walk.into_iter().flatten() {
            let path = entry.path();
            let name = path.strip_prefix(folder)?.to_string_lossy().into_owned();
            let is_named_as_licence = LICENCE_WORDS.iter().any(|word| name.to_lowercase().contains(word));
            if is_named_as_licence
                && path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_LICENCE_BYTES)
            {
                licences.push(Licence { name, text: fs_err::read(path)? });
            }
        }
    }
    Ok(licences)
}

/// The folder above the `lib` or `lib64` that holds a library, at most two subfolders down.
pub fn prefix_of(library: &Path) -> Option<&Path> {
    let is_lib = |folder: &&Path| folder.file_name().is_some_and(|name| name == "lib" || name == "lib64");
    let lib = library.ancestors().take(4).find(is_lib)?;
    lib.parent()
}

/// The subfolders of `parent` that are named after a library's package: `yaml` or `libyaml-0-2` for `libyaml-0.so.2`.
fn package_folders(library: &str, parent: &Path) -> Vec<PathBuf> {
    let without_lib = |name: &str| name.trim_start_matches("lib").to_lowercase();
    let stem: String = without_lib(library).chars().take_while(char::is_ascii_alphabetic).collect();
    if stem.is_empty() {
        return Vec::new();
    }
    let package = match PACKAGES.iter().find(|(known_stem, _)| *known_stem == stem) {
        Some((_, package)) => package,
        None => stem.as_str(),
    };
    let mut folders = Vec::new();
    for (name, path) in paths::entries(parent) {
        if let Some(rest) = without_lib(&name).strip_prefix(package)
            && !rest.starts_with(char::is_alphabetic)
        {
            folders.push(path);
        }
    }
    folders
}

/// If `prefix` is a conda environment, the record of the package that installed the library.
fn conda_record(prefix: &Path, library: &Path) -> Option<CondaRecord> {
    let inner_path = library.strip_prefix(prefix).ok()?;
    for (_, path) in paths::entries(&prefix.join("conda-meta")) {
        let Ok(json) = fs_err::read(path) else { continue };
        let Ok(record) = serde_json::from_slice::<CondaRecord>(&json) else { continue };
        if record.files.iter().any(|file| file == inner_path) {
            return Some(record);
        }
    }
    None
}
