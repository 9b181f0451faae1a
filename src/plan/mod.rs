//! From flags and catalog to a lock. This is pure: every impossible combination is refused here,
//! before anything is downloaded.

mod compiler;
mod cuda;
mod tensorflow;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::assemble::NEWEST_RECIPE;
use crate::base::error::refuse;
use crate::base::names::Name;
use crate::base::version::Version;
use crate::catalog::{Catalog, TargetEntry, ToolkitNeed};
use crate::lock::{self, Addon, AddonPlace, Bazel, BazelPackage, CatalogPath, Choices, Lock, Role};

const NEWEST_BAZEL: Version = Version::new(9, 0);

/// What `make` found on this machine.
pub struct Surroundings {
    pub package: BazelPackage,
    /// With the file that pins it.
    pub bazel_version: Option<(Version, &'static str)>,
    pub catalogs: Vec<CatalogPath>,
    pub in_tensorflow: bool,
    pub tensorflow_release: Option<Version>,
    pub toolkit: Option<ToolkitFacts>,
}

impl Surroundings {
    /// No workspace and no installed toolkit.
    pub fn plain() -> Result<Self> {
        Ok(Self {
            package: "//toolchain".parse()?,
            bazel_version: None,
            catalogs: Vec::new(),
            in_tensorflow: false,
            tensorflow_release: None,
            toolkit: None,
        })
    }
}

#[derive(Clone)]
pub struct ToolkitFacts {
    pub version: Version,
    pub newest_gcc: Option<u32>,
    /// Each shared library, with the glibc that it needs.
    pub libraries: BTreeMap<String, Version>,
    pub addons: BTreeMap<Addon, AddonPlace>,
    pub unmet_needs: Vec<ToolkitNeed>,
}

pub struct Plan {
    /// Still without its RPMs, rendered files and payload digest.
    pub lock: Lock,
    /// The RPMs to look up, by package name.
    pub rpms: Vec<Name>,
    pub bazel_chosen_by: String,
    pub warnings: Vec<String>,
}

/// The question that each part of the planner answers a piece of.
struct Request<'a> {
    catalog: &'a Catalog,
    target: &'a TargetEntry,
    choices: &'a Choices,
    found: &'a Surroundings,
}

pub fn plan(catalog: &Catalog, target: &TargetEntry, choices: &Choices, found: &Surroundings) -> Result<Plan> {
    let request = Request { catalog, target, choices, found };
    let arch = choices.arch.unwrap_or_default();
    let sysroot = target.sysroot(arch)?;
    let mut warnings = Vec::new();

    let preset = tensorflow::Preset::choose(&request, &mut warnings)?;
    let cuda = cuda::choose(&request, preset.as_ref(), &mut warnings)?;
    let compiler = compiler::choose(&request, preset.as_ref(), cuda.as_ref())?;
    let (bazel_version, bazel_chosen_by) = match (choices.bazel, found.bazel_version, &preset) {
        (Some(version), ..) => (version, "from --bazel".into()),
        (None, Some((version, file)), _) => (version, format!("from {file}")),
        (None, None, Some(preset)) => (preset.release.bazel, "as that TensorFlow uses".into()),
        (None, None, None) => (NEWEST_BAZEL, "the newest; set --bazel or .bazelversion for another".into()),
    };

    let mut pins: Vec<(&Name, Role)> = Vec::new();
    let mut rpms = Vec::new();
    let tools = catalog.tools.get(&arch).with_context(|| format!("the catalog has no binutils for {arch}"))?;
    if let Some(number) = compiler.locked.devtoolset {
        let toolset = format!("devtoolset-{number}-libstdc++-devel");
        for name in ["glibc", "glibc-devel", "glibc-headers", "libgcc", "libstdc++", &toolset] {
            rpms.push(name.parse()?);
        }
    } else if let Some(package) = choices.packages.first() {
        refuse!("--package {package} needs a sysroot made of RPMs"; "add --devtoolset N (el6 and el7)");
    } else {
        pins.extend(sysroot.sysroot.iter().map(|name| (name, Role::Sysroot)));
        pins.push((&compiler.gcc.libstdcxx, Role::Libstdcxx));
        pins.extend(tools.stand_ins.iter().map(|name| (name, Role::StandIn)));
    }
    pins.extend(tools.zlib.iter().map(|name| (name, Role::StandIn)));
    pins.extend(sysroot.kernel_headers.iter().map(|name| (name, Role::Sysroot)));
    pins.extend([(&tools.binutils, Role::Binutils), (&compiler.gcc.libgcc, Role::Libgcc)]);
    match compiler.clang {
        Some(clang) => pins.extend(clang.archives.iter().map(|name| (name, Role::Clang))),
        None => pins.extend(compiler.gcc.compiler.iter().map(|name| (name, Role::Gcc))),
    }
    pins.extend(cuda.iter().flat_map(|cuda| cuda.archives).map(|name| (name, Role::Cuda)));
    pins.sort_by_key(|(_, role)| *role);

    let lock = Lock {
        format: lock::FORMAT,
        recipe: NEWEST_RECIPE,
        payload_sha256: None,
        catalogs: found.catalogs.clone(),
        choices: choices.clone(),
        target: target.describe(arch, catalog)?,
        compiler: lock::Compiler { gold: tools.gold, ..compiler.locked },
        tensorflow: preset.as_ref().map(|preset| preset.locked(cuda.as_ref().map(|cuda| &cuda.locked))),
        cuda: cuda.map(|cuda| cuda.locked),
        bazel: Bazel {
            version: bazel_version,
            package: choices.bazel_package.clone().unwrap_or(found.package.clone()),
        },
        archives: pins.into_iter().map(|(name, role)| catalog.archive(name, role)).collect::<Result<_>>()?,
        files: BTreeMap::new(),
    };
    if let Some(preset) = preset {
        preset.review(&lock, catalog, &mut warnings)?;
    }
    Ok(Plan { lock, rpms, bazel_chosen_by, warnings })
}
