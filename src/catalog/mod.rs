//! What exists: the tables in `sysroots/`, and a site's additions to them.

mod capabilities;
pub mod components;
pub mod cuda_libraries;
mod entries;
mod names;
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
pub use entries::{Clang, CudaBuild, CudaEra, CudaRelease, Gcc, Gpu, Offers, Tools};
pub use servers::{Server, Servers};
pub use target::{SymbolVersion, Target, Vendor};
pub use targets::{Repository, RepositoryPlace, TargetEntry};
pub use tensorflow::{PresetRun, TensorFlowRelease, TensorFlowTable, ToolkitNeed};
pub use wheel_tags::WheelTag;

use crate::base::error::{Hint, refuse};
use crate::base::names::{Arch, Name};
use crate::base::text;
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
    pub tensorflow: Option<TensorFlowTable>,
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
    tensorflow: Option<TensorFlowTable>,
}

impl Catalog {
    pub fn load(site_files: &[PathBuf]) -> Result<Self> {
        let mut catalog = Self::default();
        for file in BUILT_IN {
            catalog.add(file, Path::new("")).context("the built-in catalog is invalid")?;
        }
        for path in site_files {
            let folder = std::path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
            text::read(path)
                .and_then(|file| catalog.add(&file, &folder))
                .with_context(|| format!("cannot use the catalog {}", path.display()))
                .hint("docs/catalog.md describes the format")?;
            catalog.site_files.push(fs_err::canonicalize(&folder)?.join(path.file_name().unwrap_or_default()));
        }
        Ok(catalog)
    }

    /// Where the site's archives may lie.
    pub fn site_folders(&self) -> Vec<PathBuf> {
        self.site_files.iter().filter_map(|file| Some(file.parent()?.to_owned())).collect()
    }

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
        self.tensorflow = file.tensorflow.or(self.tensorflow.take());
        Ok(())
    }

    pub fn archive(&self, name: &Name, role: Role) -> Result<Archive> {
        match self.pins.get(name) {
            Some(pin) => pin.archive(name, role),
            None => refuse!("the catalog names `{name}` but does not pin it"; "add its size and sha256 under [pins]"),
        }
    }

    pub fn gccs_for(&self, arch: Arch) -> impl Iterator<Item = &Gcc> {
        self.gccs.iter().filter(move |gcc| gcc.arch == arch)
    }
}
