//! Reads the tags in a wheel's file name, such as `manylinux_2_17_x86_64`.

use crate::base::names::Arch;
use crate::base::version::Version;
use crate::binary::loader::{Package, PackageKind};

/// A wheel's name has the project, its version, the Python, the ABI and the platforms, with dashes between them.
const MIN_NAME_PARTS: usize = 5;

/// The Pythons that one of a wheel's tags admits. A version is written as in a module's name, such as `313t`.
pub enum Python {
    Only(String),
    /// The stable ABI.
    From(String),
    Any,
}

impl Python {
    pub fn oldest_version(&self) -> Option<&str> {
        match self {
            Self::Only(version) | Self::From(version) => Some(version),
            Self::Any => None,
        }
    }
}

/// The tags for the Python, the ABI and the platform. A package that is no wheel, or is not named like one, has none.
fn all_tags(package: &Package) -> [Vec<String>; 3] {
    let name = package.file_name().to_lowercase();
    // A browser saves a second download as `name (1).whl`.
    let stem = name.trim_end_matches(".whl").split([' ', '(']).next().unwrap_or_default();
    let parts: Vec<_> = stem.split('-').collect();
    match parts.last_chunk() {
        Some(tags) if package.kind == PackageKind::Wheel && parts.len() >= MIN_NAME_PARTS => {
            tags.map(|set| set.split('.').map(String::from).collect())
        }
        _ => Default::default(),
    }
}

/// The platform tags.
pub fn tags(package: &Package) -> Vec<String> {
    let [_, _, platforms] = all_tags(package);
    platforms
}

pub fn pythons(package: &Package) -> Vec<Python> {
    let [pythons, abis, _] = all_tags(package);
    let mut admitted = Vec::new();
    for python in &pythons {
        for abi in &abis {
            admitted.push(match (python.strip_prefix("cp"), abi.strip_prefix("cp")) {
                (_, Some(version)) => Python::Only(version.into()),
                (Some(version), None) if abi.starts_with("abi3") => Python::From(version.into()),
                (Some(version), None) => Python::Only(version.into()),
                (None, None) => Python::Any,
            });
        }
    }
    admitted
}

pub fn names_linux(package: &Package) -> bool {
    tags(package).iter().any(|tag| tag.contains("linux"))
}

pub fn is_for_another_architecture(package: &Package, arch: Arch) -> bool {
    let tags = tags(package);
    !tags.is_empty() && tags.iter().all(|tag| tag.contains("linux") && !names_architecture(tag, arch))
}

pub fn names_architecture(tag: &str, arch: Arch) -> bool {
    tag.ends_with(&arch.to_string())
}

/// The oldest glibc on which a manylinux tag promises that the wheel works.
pub fn promised_glibc(tag: &str) -> Option<Version> {
    let words: Vec<_> = tag.split('_').collect();
    match words[..] {
        ["manylinux1", ..] => Some(Version::new(2, 5)),
        ["manylinux2010", ..] => Some(Version::new(2, 12)),
        ["manylinux2014", ..] => Some(Version::new(2, 17)),
        ["manylinux", major, minor, ..] => Some(Version::new(major.parse().ok()?, minor.parse().ok()?)),
        _ => None,
    }
}
