//! An installed CUDA toolkit, in NVIDIA's, conda's or a distribution's layout. The toolkit is read, and never run.
//!
//! Each layout scatters the files differently, so a `Toolkit` is a map of parts: from the place that a file has in
//! NVIDIA's layout to where the file really is. `search` says where to look, `addons` adds the libraries that are
//! installed apart, and `facts` sums the toolkit up for the planner.

mod addons;
mod facts;
mod search;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::error::Hint;
use crate::base::paths::entries;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::ToolkitNeed;
use crate::toolchain::choices::Addon;
pub use facts::ToolkitFacts;
use search::{ToolkitSearch, folder_with, folder_with_library, matcher};

/// The real path of each file or folder, by its place in NVIDIA's layout, such as `bin/nvcc`.
type Parts = BTreeMap<String, PathBuf>;

pub struct Toolkit {
    pub root: PathBuf,
    pub version: Version,
    pub parts: Parts,
    /// The folder of each add-on, such as cuDNN or NCCL, that was taken from another folder or asked for by name.
    pub addon_folders: BTreeMap<Addon, PathBuf>,
    search: ToolkitSearch,
}

impl Toolkit {
    pub fn find(path: &Path) -> Result<Self> {
        Self::find_parts(path).with_context(|| format!("cannot use the CUDA toolkit at {}", path.display())).hint(
            "name the folder that holds bin/nvcc, such as /usr/local/cuda or /usr, or a version for `make` to download",
        )
    }

    fn find_parts(path: &Path) -> Result<Self> {
        // People also name bin/nvcc itself, or include/cuda. Both lie two levels below the toolkit's root.
        let path = plain_real_path(path)?;
        let is_inside_toolkit = path.is_file() || path.ends_with("include/cuda");
        let levels_below_root = if is_inside_toolkit { 2 } else { 0 };
        let root = path.ancestors().nth(levels_below_root).unwrap_or(&path).to_owned();
        let search = ToolkitSearch::load()?;

        let mut parts = compiler_parts(&root, &search)?;
        let include = folder_with(&root, &search.include_dirs, "cuda_runtime_api.h")?;
        // Any other folder, such as /usr/include, may hold unrelated headers, so there CUDA's are picked by name.
        let holds_only_cuda = include.ends_with("include/cuda");
        let header_glob = if holds_only_cuda { "*" } else { &search.headers };
        parts.extend(parts_in("include", &include, header_glob)?);
        parts.extend(library_parts(&root, &search)?);
        add_cupti(&mut parts, &root, &search)?;

        // The header writes CUDA 12.4 as 12040.
        let number = number_after(&include.join("cuda_runtime_api.h"), "#define CUDART_VERSION");
        let number = number.context("its cuda_runtime_api.h states no version")?;
        let version = Version::new(number / 1000, number % 1000 / 10);
        Ok(Self { root, version, parts, addon_folders: BTreeMap::new(), search })
    }

    /// Older releases of TensorFlow miss a library's version if its `#define` is indented, as cuSOLVER's is in
    /// CUDA 11.8. Returns the header at `place` without such indents, or `None` if the header needs no change.
    pub fn mended_for_tensorflow(&self, place: &str) -> Option<String> {
        if !self.search.version_headers.iter().any(|known| known == place) {
            return None;
        }
        let header = text::read(self.parts.get(place)?).ok()?;
        let mut mended = String::new();
        for line in header.split_inclusive('\n') {
            let defines_version = line.trim_start().starts_with("#define CU") && line.contains("_VER_");
            mended += if defines_version { line.trim_start() } else { line };
        }
        if mended == header { None } else { Some(mended) }
    }

    /// What some GPU build of TensorFlow needs and this toolkit lacks. Each need lists only its missing files. A need
    /// that begins with a later CUDA than this toolkit's is left out.
    pub fn unmet_needs(&self) -> Vec<ToolkitNeed> {
        let mut needs = self.search.tensorflow_needs.clone();
        for need in &mut needs {
            need.files.retain(|file| !self.has(file));
        }
        needs.retain(|need| !need.files.is_empty() && need.cuda_from.is_none_or(|from| self.version >= from));
        needs
    }

    /// Whether a part matches this glob.
    pub fn has(&self, file: &str) -> bool {
        matcher(file).is_ok_and(|file| self.parts.keys().any(|place| file.is_match(place)))
    }
}

/// nvcc, the programs that nvcc runs, and the bitcode of the device's maths library.
fn compiler_parts(root: &Path, search: &ToolkitSearch) -> Result<Parts> {
    let mut parts = Parts::new();
    for tool in &search.required_tools {
        let folder = folder_with(root, &search.tool_dirs, tool)?;
        parts.insert(format!("bin/{tool}"), folder.join(tool));
    }
    for tool in &search.optional_tools {
        if let Ok(folder) = folder_with(root, &search.tool_dirs, tool) {
            parts.insert(format!("bin/{tool}"), folder.join(tool));
        }
    }
    let cicc_folder = folder_with(root, &search.tool_dirs, "cicc")?;
    parts.insert("nvvm/bin/cicc".into(), cicc_folder.join("cicc"));
    let libdevice_folder = folder_with(root, &search.libdevice_dirs, "libdevice.10.bc")?;
    parts.extend(parts_in("nvvm/libdevice", &libdevice_folder, "*.bc")?);
    Ok(parts)
}

/// The libraries beside CUDA's runtime, and a library that lets programs link against the driver.
fn library_parts(root: &Path, search: &ToolkitSearch) -> Result<Parts> {
    let runtime_folder = folder_with(root, &search.library_dirs, "libcudart_static.a")
        .or_else(|_| folder_with(root, &search.library_dirs, "libcudart.so"))?;
    let mut parts = parts_in("lib64", &runtime_folder, &search.libraries)?;
    // Some distributions ship no stub, but a program can be linked against the driver's own library instead.
    for driver in ["stubs/libcuda.so", "libcuda.so"] {
        if let Ok(folder) = folder_with(root, &search.library_dirs, driver) {
            parts.insert("lib64/stubs/libcuda.so".into(), folder.join(driver));
            break;
        }
    }
    Ok(parts)
}

/// Adds NVIDIA's profiling library in two places. TensorFlow looks in `extras/CUPTI`, while the library's Bazel
/// target and NVIDIA's newer layout have it among the other headers and libraries.
fn add_cupti(parts: &mut Parts, root: &Path, search: &ToolkitSearch) -> Result<()> {
    let mut cupti = Parts::new();
    if let Ok(folder) = folder_with(root, &search.include_dirs, "cupti.h") {
        cupti.extend(parts_in("include", &folder, &search.cupti_headers)?);
    }
    if let Some(folder) = folder_with_library(root, &search.library_dirs, "cupti") {
        cupti.extend(parts_in("lib64", &folder, &search.cupti_libraries)?);
    }
    for (place, real) in cupti {
        parts.insert(format!("extras/CUPTI/{place}"), real.clone());
        parts.entry(place).or_insert(real);
    }
    Ok(())
}

/// The entries of `folder` that match the glob, as parts below `place`. A dangling link is left out.
fn parts_in(place: &str, folder: &Path, glob: &str) -> Result<Parts> {
    let glob = matcher(glob)?;
    let mut parts = Parts::new();
    for (name, path) in entries(folder) {
        if glob.is_match(&name) && path.exists() {
            parts.insert(format!("{place}/{name}"), path);
        }
    }
    Ok(parts)
}

/// The path without links. A path that a lock or an rc file could not hold is refused.
fn plain_real_path(path: &Path) -> Result<PathBuf> {
    let path = fs_err::canonicalize(path)?;
    ensure!(
        path.to_str().is_some_and(|text| !text.contains(char::is_control)),
        "its path is not UTF-8, or holds a control character"
    );
    Ok(path)
}

/// The largest number that follows `start` on a line of the header.
fn number_after(header: &Path, start: &str) -> Option<u32> {
    let header = text::read(header).ok()?;
    let rests = header.lines().filter_map(|line| line.trim().strip_prefix(start));
    let next_words = rests.filter_map(|rest| rest.split_whitespace().next());
    next_words.filter_map(|word| word.parse().ok()).max()
}
