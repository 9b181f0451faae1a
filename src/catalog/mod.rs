//! What exists: the tables in `sysroots/`, and a site's additions to them. A site is the user's own organisation.
//!
//! `Catalog` holds what a site's `--catalog` file may add to: pins and compilers (`entries`), targets (`targets`) and
//! TensorFlow's presets (`tensorflow`). `names` finds a target by what the user typed. The tables of `capabilities`,
//! `components`, `cuda_libraries`, `pythons`, `servers` and `wheel_tags` are built in, and each is loaded where it
//! is needed.

mod capabilities;
pub mod components;
pub mod cuda_libraries;
mod cxx_abi;
mod entries;
mod gpu_arch;
mod names;
mod pythons;
mod servers;
mod target;
mod targets;
mod tensorflow;
mod wheel_tags;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

pub use capabilities::{Answers, Capabilities};
pub use cxx_abi::CxxAbi;
pub use entries::{Clang, CudaBuild, CudaEra, CudaRelease, Gcc, Gpu, Offers, Tools};
pub use gpu_arch::GpuArch;
pub use pythons::{PinnedPython, PythonContents, PythonName, PythonSet, Pythons};
pub use servers::{Server, Servers};
pub use target::{SymbolVersion, Target, Vendor};
pub use targets::TargetEntry;
pub use tensorflow::{PresetRun, TensorFlowPresets, TensorFlowRelease, ToolkitNeed};
pub use wheel_tags::WheelTag;

use crate::base::error::{Hint, refuse};
use crate::base::names::{Arch, Name};
use crate::base::text;
use crate::base::version::Version;
use crate::fetch::{Archive, Role};
use entries::Pin;
use targets::WrittenTarget;

const FORMAT: u32 = 1;
const BUILT_IN: [&str; 6] = [
    include_str!("../../sysroots/pins.toml"),
    include_str!("../../sysroots/targets.toml"),
    include_str!("../../sysroots/compilers.toml"),
    include_str!("../../sysroots/cuda.toml"),
    include_str!("../../sysroots/cuda-builds.toml"),
    include_str!("../../sysroots/tensorflow.toml"),
];

#[derive(Default)]
pub struct Catalog {
    pins: BTreeMap<Name, Pin>,
    pub targets: Vec<TargetEntry>,
    pub gccs: Vec<Gcc>,
    pub clangs: Vec<Clang>,
    pub tools: BTreeMap<Arch, Tools>,
    pub cuda_eras: Vec<CudaEra>,
    pub cudas: Vec<CudaRelease>,
    pub cuda_builds: Vec<CudaBuild>,
    pub gpus: Vec<Gpu>,
    pub tensorflow: Option<TensorFlowPresets>,
    /// The site's catalog files, in their real folders.
    pub site_files: Vec<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CatalogFile {
    #[serde(rename = "format")]
    _format: u32,
    pins: BTreeMap<Name, Pin>,
    target: Vec<WrittenTarget>,
    gcc: Vec<Gcc>,
    clang: Vec<Clang>,
    tools: BTreeMap<Arch, Tools>,
    cuda_era: Vec<CudaEra>,
    cuda: Vec<CudaRelease>,
    cuda_build: Vec<CudaBuild>,
    gpu: Vec<Gpu>,
    tensorflow: Option<TensorFlowPresets>,
}

impl Catalog {
    /// The built-in catalog, with the site's files added in order.
    pub fn load(site_files: &[PathBuf]) -> Result<Self> {
        let mut catalog = Self::default();
        for file in BUILT_IN {
            catalog.add(file, Path::new("")).context("the built-in catalog is invalid")?;
        }
        for path in site_files {
            let absolute = std::path::absolute(path)?;
            let folder = absolute.parent().unwrap_or(Path::new(""));
            let added = text::read(path).and_then(|file| catalog.add(&file, folder));
            added
                .with_context(|| format!("cannot use the catalog {}", path.display()))
                .hint("docs/reference/catalog.md describes the format")?;

            let real_folder = fs_err::canonicalize(folder)?;
            catalog.site_files.push(real_folder.join(path.file_name().unwrap_or_default()));
        }
        Ok(catalog)
    }

    /// The folders of the site's catalog files, where the site's own archives may lie.
    pub fn site_folders(&self) -> Vec<PathBuf> {
        self.site_files.iter().filter_map(|file| Some(file.parent()?.to_owned())).collect()
    }

    /// Adds the rows in the text of one file, whose relative paths start at `folder`. A target replaces an earlier
    /// target of the same name.
    fn add(&mut self, file: &str, folder: &Path) -> Result<()> {
        let file: CatalogFile = text::parse_versioned(file, FORMAT)?;
        self.pins.extend(file.pins);
        for written in file.target {
            let target = written.complete(self, folder)?;
            self.targets.retain(|known| !known.name.eq_ignore_ascii_case(&target.name));
            self.targets.push(target);
        }
        self.gccs.extend(file.gcc);
        self.clangs.extend(file.clang);
        self.tools.extend(file.tools);
        self.cuda_eras.extend(file.cuda_era);
        self.cuda_eras.sort_by_key(|era| era.from);
        self.cudas.extend(file.cuda);
        self.cuda_builds.extend(file.cuda_build);
        self.gpus.extend(file.gpu);
        if file.tensorflow.is_some() {
            self.tensorflow = file.tensorflow;
        }
        Ok(())
    }

    /// The pinned archive of this name, for use in this role.
    pub fn archive(&self, name: &Name, role: Role) -> Result<Archive> {
        match self.pins.get(name) {
            Some(pin) => pin.archive(name, role),
            None => refuse!("the catalog names `{name}` but does not pin it"; "add its size and sha256 under [pins]"),
        }
    }

    /// The era to which this version of CUDA belongs. `None` if the version is older than every era.
    pub fn cuda_era(&self, cuda: Version) -> Option<&CudaEra> {
        self.cuda_eras.iter().rfind(|era| era.from <= cuda)
    }

    pub fn gccs_for(&self, arch: Arch) -> impl Iterator<Item = &Gcc> {
        self.gccs.iter().filter(move |gcc| gcc.arch == arch)
    }
}
