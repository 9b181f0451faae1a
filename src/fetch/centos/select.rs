//! Picks the newest build of each package, and the packages that it needs to link.

use std::collections::{BTreeMap, VecDeque};

use super::index::Package;
use crate::base::names::Name;

/// The toolchain has its own of these.
const NEVER_FOLLOWED: [&str; 4] = ["kernel-headers", "libstdc++-devel", "glibc-common", "gcc"];
/// Another library's need of these is met already, by RPMs or by the pinned sysroot.
const IN_EVERY_SYSROOT: [&str; 3] = ["glibc", "glibc-devel", "glibc-headers"];

/// A package, with the position of its repository.
pub type Found<'a> = (usize, &'a Package);

pub struct Index<'a> {
    newest: BTreeMap<&'a str, Found<'a>>,
}

impl<'a> Index<'a> {
    pub fn new(repositories: impl Iterator<Item = &'a [Package]>) -> Self {
        let mut newest: BTreeMap<&str, Found> = BTreeMap::new();
        for (repository, packages) in repositories.enumerate() {
            for package in packages.iter().filter(|package| matches!(package.arch.as_str(), "x86_64" | "noarch")) {
                if newest.get(package.name.as_str()).is_none_or(|(_, known)| known.version < package.version) {
                    newest.insert(&package.name, (repository, package));
                }
            }
        }
        Self { newest }
    }

    pub fn newest(&self, name: &str) -> Option<Found<'a>> {
        let any_case = || self.newest.values().find(|(_, package)| package.name.eq_ignore_ascii_case(name));
        self.newest.get(name).or_else(any_case).copied()
    }

    pub fn nearest_name(&self, name: &str) -> Option<&str> {
        let distances = self.newest.keys().map(|known| (strsim::damerau_levenshtein(known, name), *known));
        distances.min().filter(|(distance, _)| *distance <= 3).map(|(_, known)| known)
    }

    /// In order of name. The base packages' own needs are not followed: they lead to SELinux tools.
    pub fn choose(&self, base: &[Name], extra: &[Name]) -> Vec<Found<'a>> {
        let find = |names: &[Name]| names.iter().filter_map(|name| self.newest(name)).collect::<VecDeque<_>>();
        let mut chosen: BTreeMap<&str, Found> =
            find(base).into_iter().map(|found| (found.1.name.as_str(), found)).collect();
        let mut pending = find(extra);
        while let Some(found @ (_, package)) = pending.pop_front() {
            if chosen.insert(&package.name, found).is_some() {
                continue;
            }
            for need in &package.requires {
                if !chosen.values().chain(&pending).any(|(_, have)| have.libraries.contains(need)) {
                    let replaces_glibc = |(_, other): &Found| {
                        IN_EVERY_SYSROOT.contains(&other.name.as_str()) && source_name(other) != source_name(package)
                    };
                    pending.extend(self.provider_for_linking(package, need).filter(|found| !replaces_glibc(found)));
                }
            }
        }
        chosen.into_values().collect()
    }

    /// Shared libraries, headers, and siblings from the same source count; tools and data do not.
    fn provider_for_linking(&self, package: &Package, need: &String) -> Option<Found<'a>> {
        let is_sibling = |other: &Package| source_name(other) == source_name(package);
        let by_name = self
            .newest
            .get(need.as_str())
            .filter(|(_, other)| need.ends_with("-devel") || need.ends_with("-headers") || is_sibling(other));
        let by_library = || {
            let providers = self.newest.values().filter(|(_, other)| other.libraries.contains(need));
            providers.min_by_key(|(_, other)| (!is_sibling(other), other.name.len()))
        };
        by_name.or_else(by_library).copied().filter(|(_, other)| !NEVER_FOLLOWED.contains(&other.name.as_str()))
    }
}

fn source_name(package: &Package) -> &str {
    package.source_rpm.rsplitn(3, '-').last().unwrap_or_default()
}

/// Siblings from different builds, which only an incomplete mirror has.
pub fn mismatches(chosen: &[Found]) -> Vec<String> {
    let describe = |(_, package): &Found| {
        let (_, first) = chosen.iter().find(|(_, other)| source_name(other) == source_name(package))?;
        (first.source_rpm != package.source_rpm).then(|| {
            format!(
                "the newest {} is {}, but the newest {} is {}: the mirror may be incomplete",
                first.name, first.version, package.name, package.version
            )
        })
    };
    chosen.iter().filter_map(describe).collect()
}
