//! The rows of `list`. Whether choices go together is found by asking the planner, so `list` cannot disagree with
//! `make`. The names of the fields are the released JSON.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::catalog::{Catalog, CxxAbi, PresetRun, PythonName, Pythons, Servers, TargetEntry, cuda_libraries};
use crate::toolchain::choices::{Choices, CudaChoice, LibraryChoice};
use crate::toolchain::plan::{self, Surroundings};
use crate::toolchain::spec::Spec;

#[derive(Serialize)]
pub struct Listing {
    schema: u32,
    pub targets: Vec<TargetRow>,
    pub servers: Vec<ServerRow>,
    pub cuda: Vec<CudaRow>,
    pub tensorflow: Vec<TensorFlowRow>,
    pub python: Vec<PythonRow>,
}

/// The Pythons that `venv` and `wheel` have for targets with this glibc or a later glibc.
#[derive(Serialize)]
pub struct PythonRow {
    pub glibc: Version,
    pub arch: Arch,
    pub pythons: Vec<PythonName>,
}

/// One target on one architecture, with the major versions that `--gcc`, `--clang` and `--devtoolset` accept for it.
#[derive(Serialize)]
pub struct TargetRow {
    pub name: Name,
    pub arch: Arch,
    pub title: String,
    aliases: Vec<Name>,
    pub glibc: Version,
    pub default_gcc: Option<u32>,
    pub gcc: Vec<u32>,
    pub clang: Vec<u32>,
    pub devtoolset: Vec<u32>,
}

#[derive(Serialize)]
pub struct ServerRow {
    pub name: Name,
    pub title: String,
    aliases: Vec<Name>,
    pub glibc: Version,
    /// The target that `make` builds with.
    pub target: Name,
}

#[derive(Serialize)]
pub struct CudaRow {
    pub version: Version,
    pub gcc: Vec<u32>,
    pub clang: Vec<u32>,
    /// The targets on which NVIDIA's shared libraries load.
    pub library_targets: Vec<Name>,
    /// Each library of `--cuda-libraries`, with the targets that can have the library.
    pub libraries: BTreeMap<Name, Vec<Name>>,
}

#[derive(Serialize)]
pub struct TensorFlowRow {
    pub version: Version,
    pub bazel: Version,
    pub cuda: Version,
    pub gcc: u32,
    pub cxx_abi: CxxAbi,
    pub standard: u32,
    /// What has been built with the preset and loaded into the official wheel.
    pub run: Option<PresetRun>,
}

impl Listing {
    pub fn new(catalog: &Catalog) -> Result<Self> {
        let planner = Planner { catalog, found: Surroundings::plain()? };
        let mut targets = Vec::new();
        for target in &catalog.targets {
            for arch in target.arch.keys() {
                targets.push(planner.target_row(target, *arch));
            }
        }
        let cuda = catalog.cudas.iter().filter_map(|cuda| planner.cuda_row(cuda.release.series())).collect();
        let sets = Pythons::load()?.sets;
        let python = sets.iter().map(|set| PythonRow { glibc: set.glibc, arch: set.arch, pythons: set.names() });
        let (servers, tensorflow) = (server_rows(catalog)?, tensorflow_rows(catalog));
        Ok(Self { schema: 1, targets, servers, cuda, tensorflow, python: python.collect() })
    }
}

fn server_rows(catalog: &Catalog) -> Result<Vec<ServerRow>> {
    let servers = Servers::load()?;
    let mut rows = Vec::new();
    for server in &servers.named {
        let target = catalog.sysroot_for(server, &servers)?;
        rows.push(ServerRow {
            name: server.name.clone(),
            title: server.title.clone(),
            aliases: server.aliases.clone(),
            glibc: server.glibc,
            target: target.name.clone(),
        });
    }
    Ok(rows)
}

fn tensorflow_rows(catalog: &Catalog) -> Vec<TensorFlowRow> {
    let Some(presets) = &catalog.tensorflow else { return Vec::new() };
    let mut rows = Vec::new();
    for (version, preset) in presets.each() {
        rows.push(TensorFlowRow {
            version,
            bazel: preset.bazel,
            cuda: preset.cuda,
            gcc: preset.gcc,
            cxx_abi: preset.cxx_abi,
            standard: preset.standard,
            run: preset.run,
        });
    }
    rows
}

/// Tries choices on the planner, as on a host with no workspace and no installed CUDA.
struct Planner<'a> {
    catalog: &'a Catalog,
    found: Surroundings,
}

impl Planner<'_> {
    /// What `make` would make. `None` if `make` would refuse these choices.
    fn try_choices(&self, target: &TargetEntry, choices: &Choices) -> Option<Spec> {
        let plan = plan::plan(self.catalog, target, choices, &self.found).ok()?;
        Some(plan.spec)
    }

    /// Tries the major version of every known compiler, and returns the versions that `make` accepts.
    /// `choices_with` gives the choices that ask for one major version.
    fn accepted_majors(&self, target: &TargetEntry, choices_with: impl Fn(Option<u32>) -> Choices) -> Vec<u32> {
        let mut majors = BTreeSet::new();
        majors.extend(self.catalog.gccs.iter().map(|gcc| gcc.version.major()));
        majors.extend(self.catalog.clangs.iter().map(|clang| clang.version.major()));
        majors.retain(|major| self.try_choices(target, &choices_with(Some(*major))).is_some());
        Vec::from_iter(majors)
    }

    fn target_row(&self, target: &TargetEntry, arch: Arch) -> TargetRow {
        let base = Choices { arch: Some(arch), ..Choices::default() };
        TargetRow {
            name: target.name.clone(),
            arch,
            title: target.title.clone(),
            aliases: target.aliases.clone(),
            glibc: target.glibc,
            default_gcc: self.try_choices(target, &base).map(|spec| spec.compiler.gcc.major()),
            gcc: self.accepted_majors(target, |gcc| Choices { gcc, ..base.clone() }),
            clang: self.accepted_majors(target, |clang| Choices { clang, ..base.clone() }),
            devtoolset: self.accepted_majors(target, |devtoolset| Choices { devtoolset, ..base.clone() }),
        }
    }

    /// `None` if the libraries of this CUDA load on no target.
    fn cuda_row(&self, version: Version) -> Option<CudaRow> {
        let base = Choices { cuda: Some(CudaChoice::Pinned(version)), ..Choices::default() };
        let era = self.catalog.cuda_era(version)?;
        let targets: Vec<_> = self.catalog.targets.iter().filter(|target| target.glibc >= era.library_glibc).collect();
        let first_target = targets.first()?;

        let mut libraries = BTreeMap::new();
        for library in cuda_libraries::all() {
            let choices = Choices { cuda_libraries: vec![LibraryChoice::One(library.name.clone())], ..base.clone() };
            libraries.insert(library.name.clone(), self.accepting_targets(&choices));
        }
        Some(CudaRow {
            version,
            gcc: self.accepted_majors(first_target, |gcc| Choices { gcc, ..base.clone() }),
            clang: self.accepted_majors(first_target, |clang| Choices { clang, ..base.clone() }),
            library_targets: targets.iter().map(|target| target.name.clone()).collect(),
            libraries,
        })
    }

    fn accepting_targets(&self, choices: &Choices) -> Vec<Name> {
        let accepting = self.catalog.targets.iter().filter(|target| self.try_choices(target, choices).is_some());
        accepting.map(|target| target.name.clone()).collect()
    }
}
