//! Reads the platform tags in a wheel's file name, such as `manylinux_2_17_x86_64`.

use crate::base::names::Arch;
use crate::base::version::Version;
use crate::binary::loader::{Package, PackageKind};

/// A wheel's name has the project, its version, the Python, the ABI and the platforms, with dashes between them.
const MIN_NAME_PARTS: usize = 5;

/// The platform tags. A package that is no wheel, or is not named like one, has none.
pub fn tags(package: &Package) -> Vec<String> {
    let name = package.file_name().to_lowercase();
    // A browser saves a second download as `name (1).whl`.
    let stem = name.trim_end_matches(".whl").split([' ', '(']).next().unwrap_or_default();
    let parts: Vec<_> = stem.split('-').collect();
    if package.kind != PackageKind::Wheel || parts.len() < MIN_NAME_PARTS {
        return Vec::new();
    }
    let platforms = parts[parts.len() - 1];
    platforms.split('.').map(String::from).collect()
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
