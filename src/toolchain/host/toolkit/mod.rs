//! An installed CUDA toolkit, in NVIDIA's, conda's or a distribution's layout. It is read, never run.

mod addons;
mod layout;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::base::error::Hint;
use crate::base::paths::entries;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::cuda_libraries;
use crate::catalog::{SymbolVersion, ToolkitNeed};
use crate::elf::dynamic::Loadable;
use crate::elf::source::FileSource;
use crate::toolchain::choices::Addon;
use crate::toolchain::plan::ToolkitFacts;
use layout::{Layout, holder, library_holder, matcher};

pub struct Toolkit {
    pub root: PathBuf,
    pub version: Version,
    /// Its parts, by the paths that they have in NVIDIA's layout.
    pub parts: BTreeMap<String, PathBuf>,
    /// The libraries that were taken from another folder, or asked for by name.
    pub addon_folders: BTreeMap<Addon, PathBuf>,
    layout: Layout,
}

impl Toolkit {
    pub fn find(path: &Path) -> Result<Self> {
        Self::find_parts(path).with_context(|| format!("cannot use the CUDA toolkit at {}", path.display())).hint(
            "name the folder that holds bin/nvcc, such as /usr/local/cuda or /usr, or a version for `make` to download",
        )
    }

    fn find_parts(path: &Path) -> Result<Self> {
        // People also name bin/nvcc itself, or include/cuda.
        let path = plain_real_path(path)?;
        let is_part = path.is_file() || path.ends_with("include/cuda");
        let root = path.ancestors().nth(if is_part { 2 } else { 0 }).unwrap_or(&path).to_owned();
        let layout = Layout::load()?;

        let mut parts = BTreeMap::new();
        for tool in &layout.required_tools {
            parts.insert(format!("bin/{tool}"), holder(&root, &layout.tool_dirs, tool)?.join(tool));
        }
        for tool in &layout.optional_tools {
            parts.extend(holder(&root, &layout.tool_dirs, tool).map(|dir| (format!("bin/{tool}"), dir.join(tool))));
        }
        parts.insert("nvvm/bin/cicc".into(), holder(&root, &layout.tool_dirs, "cicc")?.join("cicc"));
        parts.extend(parts_in("nvvm/libdevice", &holder(&root, &layout.libdevice_dirs, "libdevice.10.bc")?, "*.bc")?);

        let include = holder(&root, &layout.include_dirs, "cuda_runtime_api.h")?;
        parts.extend(parts_in(
            "include",
            &include,
            if include.ends_with("include/cuda") { "*" } else { &layout.headers },
        )?);
        let libraries = holder(&root, &layout.library_dirs, "libcudart_static.a")
            .or_else(|_| holder(&root, &layout.library_dirs, "libcudart.so"))?;
        parts.extend(parts_in("lib64", &libraries, &layout.libraries)?);
        // Some distributions ship no stub, but the driver's own library links as well.
        let driver = ["stubs/libcuda.so", "libcuda.so"]
            .iter()
            .find_map(|file| Some(holder(&root, &layout.library_dirs, file).ok()?.join(file)));
        parts.extend(driver.map(|driver| ("lib64/stubs/libcuda.so".into(), driver)));

        if let Ok(folder) = holder(&root, &layout.include_dirs, "cupti.h") {
            parts.extend(parts_in("extras/CUPTI/include", &folder, &layout.cupti_headers)?);
        }
        if let Some(folder) = library_holder(&root, &layout.library_dirs, "cupti") {
            parts.extend(parts_in("extras/CUPTI/lib64", &folder, &layout.cupti_libraries)?);
        }
        // Its label, and NVIDIA's newer layout, have it among the others too.
        for (place, real) in parts.clone() {
            if let Some(place) = place.strip_prefix("extras/CUPTI/") {
                parts.entry(place.to_owned()).or_insert(real);
            }
        }

        let number = number_after(&include.join("cuda_runtime_api.h"), "#define CUDART_VERSION");
        let number = number.context("its cuda_runtime_api.h states no version")?;
        let version = Version::new(number / 1000, number % 1000 / 10);
        Ok(Self { root, version, parts, addon_folders: BTreeMap::new(), layout })
    }

    pub fn facts(&self) -> ToolkitFacts {
        let host_config = self.parts.get("include/crt").map(|crt| crt.join("host_config.h"));
        let libraries = self.parts.iter().filter(|(place, _)| place.contains("lib64/lib") && place.contains(".so"));
        let whole = cuda_libraries::all().iter().filter(|library| library.files.iter().all(|file| self.has(file)));
        ToolkitFacts {
            version: self.version,
            newest_gcc: host_config.and_then(|header| number_after(&header, "#if __GNUC__ >")),
            libraries: libraries.filter_map(|(_, path)| needed_glibc(path)).collect(),
            has: whole.map(|library| library.name.clone()).collect(),
            addons: self.addons(),
            unmet_needs: self.unmet_needs(),
        }
    }

    /// Older releases of TensorFlow miss a library's version if its `#define` is indented, as
    /// cuSOLVER's is in CUDA 11.8. This is such a header without those indents.
    pub fn mended_for_tensorflow(&self, place: &str) -> Option<String> {
        let header =
            self.parts.get(place).filter(|_| self.layout.version_headers.iter().any(|known| known == place))?;
        let header = text::read(header).ok()?;
        let is_version = |line: &str| line.trim_start().starts_with("#define CU") && line.contains("_VER_");
        let mended: String =
            header.split_inclusive('\n').map(|line| if is_version(line) { line.trim_start() } else { line }).collect();
        (mended != header).then_some(mended)
    }

    /// What some GPU build of TensorFlow needs and this toolkit lacks, each with only its missing files.
    pub fn unmet_needs(&self) -> Vec<ToolkitNeed> {
        let mut needs = self.layout.tensorflow_needs.clone();
        needs.iter_mut().for_each(|need| need.files.retain(|file| !self.has(file)));
        needs.retain(|need| !need.files.is_empty() && need.cuda_from.is_none_or(|from| self.version >= from));
        needs
    }

    /// Whether a part matches this glob.
    pub fn has(&self, file: &str) -> bool {
        matcher(file).is_ok_and(|file| self.parts.keys().any(|place| file.is_match(place)))
    }
}

/// The folder's files that match, by the paths that they get below `place`.
fn parts_in(place: &str, folder: &Path, pattern: &str) -> Result<Vec<(String, PathBuf)>> {
    let pattern = matcher(pattern)?;
    let wanted = entries(folder).into_iter().filter(|(name, path)| pattern.is_match(name) && path.exists());
    Ok(wanted.map(|(name, path)| (format!("{place}/{name}"), path)).collect())
}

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
    header.lines().filter_map(|line| line.trim().strip_prefix(start)?.split_whitespace().next()?.parse().ok()).max()
}

fn needed_glibc(library: &Path) -> Option<(String, Version)> {
    let file = Loadable::read(&mut FileSource::open(library).ok()?).ok()?;
    let needs = file.versions.values().filter_map(|version| SymbolVersion::parse(&version.name));
    let glibc = needs.filter(|version| version.family == "GLIBC").filter_map(|version| version.number).max()?;
    Some((file.soname.or_else(|| Some(library.file_name()?.to_str()?.to_owned()))?, glibc))
}
