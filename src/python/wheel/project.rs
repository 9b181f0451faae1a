//! The project to build: where its source lies, and what its `pyproject.toml` declares.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pep440_rs::VersionSpecifiers;
use serde::Deserialize;

use super::cibuildwheel::Configuration;
use super::copy;
use crate::base::error::{Hint, refuse};
use crate::base::staging::Staging;
use crate::base::{paths, text};
use crate::catalog::PythonName;

/// How deep dependency groups may include each other. This also ends a cycle.
const MAX_GROUP_DEPTH: usize = 32;

pub struct Project {
    /// The folder that is copied for each build. It is never written to.
    pub root: PathBuf,
    /// The folder that has `pyproject.toml` or `setup.py`, from `root`.
    pub package: PathBuf,
    pub build_system: BuildSystem,
    pub cibuildwheel: Configuration,
    requires_python: Option<VersionSpecifiers>,
    dependency_groups: BTreeMap<String, Vec<GroupEntry>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Pyproject {
    build_system: BuildSystem,
    project: Metadata,
    dependency_groups: BTreeMap<String, Vec<GroupEntry>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct Metadata {
    requires_python: Option<String>,
}

#[derive(Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct BuildSystem {
    pub requires: Vec<String>,
    pub build_backend: String,
    pub backend_path: Vec<String>,
}

impl Default for BuildSystem {
    /// What pip assumes of a project that has only a `setup.py`.
    fn default() -> Self {
        let requires = vec!["setuptools>=40.8.0".into()];
        Self { requires, build_backend: "setuptools.build_meta:__legacy__".into(), backend_path: Vec::new() }
    }
}

/// An entry of a dependency group (PEP 735).
#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "kebab-case")]
enum GroupEntry {
    Requirement(String),
    Group { include_group: String },
}

impl Project {
    /// `path` is a folder, or an sdist, which is unpacked among the work folders.
    pub fn open(path: &Path, work: &Staging) -> Result<Self> {
        let given = fs_err::canonicalize(path).hint("name a project's folder or an sdist")?;
        let (root, package) = if given.is_dir() {
            split_at_repository(given)?
        } else {
            let unpacked = copy::unpack_sdist(path, &work.work_folder()?)
                .with_context(|| format!("cannot unpack {}", path.display()))
                .hint("name a project's folder, or an sdist such as NAME-VERSION.tar.gz")?;
            (unpacked, PathBuf::new())
        };
        let folder = root.join(&package);
        let file = folder.join("pyproject.toml");
        if !file.exists() && !folder.join("setup.py").exists() {
            refuse!("{} has no pyproject.toml or setup.py", path.display(); "name the folder that has them, or an sdist");
        }
        let read = || {
            let file_text = if file.exists() { text::read(&file)? } else { String::new() };
            let Pyproject { build_system, project, dependency_groups } = toml::from_str(&file_text)?;
            let requires_python = match project.requires_python {
                Some(written) => Some(written.parse().context("its requires-python is invalid")?),
                None => requirement_of_setuptools(&folder),
            };
            let cibuildwheel = Configuration::read(&file_text)?;
            anyhow::Ok(Self { root, package, build_system, cibuildwheel, requires_python, dependency_groups })
        };
        read().with_context(|| format!("cannot use the pyproject.toml of {}", path.display())).hint("correct that file")
    }

    /// The project's requirement, if this Python does not meet it.
    pub fn requirement_against(&self, python: PythonName) -> Option<&VersionSpecifiers> {
        // A wheel serves a whole series, so `>=3.9.2` lets 3.9 pass.
        let late_release =
            pep440_rs::Version::new([python.series.major().into(), python.series.minor().into(), 99_u64]);
        self.requires_python.as_ref().filter(|required| !required.contains(&late_release))
    }

    /// The requirements of a dependency group and of the groups that it includes.
    pub fn requirements_of_group(&self, name: &str, depth: usize) -> Result<Vec<String>> {
        let normal = |name: &str| name.to_lowercase().replace(['_', '.'], "-");
        let found = self.dependency_groups.iter().find(|(known, _)| normal(known) == normal(name));
        let Some((_, entries)) = found.filter(|_| depth < MAX_GROUP_DEPTH) else {
            refuse!("the dependency group `{name}` is missing or includes itself"; "correct [dependency-groups]");
        };
        let mut requirements = Vec::new();
        for entry in entries {
            match entry {
                GroupEntry::Requirement(requirement) => requirements.push(requirement.clone()),
                GroupEntry::Group { include_group } => {
                    requirements.extend(self.requirements_of_group(include_group, depth + 1)?);
                }
            }
        }
        Ok(requirements)
    }
}

/// A package in a larger repository may need the files beside it. So if the working folder is the top of a git
/// repository and holds the package, the whole repository is copied, as cibuildwheel does.
fn split_at_repository(package: PathBuf) -> Result<(PathBuf, PathBuf)> {
    let working_folder = paths::real_path(Path::new("."))?;
    let is_repository = |folder: &Path| folder.join(".git").exists();
    match package.strip_prefix(&working_folder) {
        Ok(below) if is_repository(&working_folder) && !is_repository(&package) => Ok((working_folder, below.into())),
        _ => Ok((package, PathBuf::new())),
    }
}

/// The requirement of an older project, where one of its files spells the requirement out on one line.
fn requirement_of_setuptools(folder: &Path) -> Option<VersionSpecifiers> {
    let places =
        [("PKG-INFO", "Requires-Python:"), ("setup.cfg", "python_requires="), ("setup.py", "python_requires=")];
    places.iter().find_map(|(file, key)| {
        let without_blanks = text::read(&folder.join(file)).ok()?.replace([' ', '\t'], "");
        let value = without_blanks.lines().find_map(|line| line.strip_prefix(key))?;
        value.trim_matches([',', '"', '\'']).parse().ok()
    })
}
