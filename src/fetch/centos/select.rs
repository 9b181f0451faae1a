//! Picks the newest build of each package, and the packages that it needs to link.
//!
//! This is far less than a package manager does: a sysroot needs libraries and headers, and no tools or data.
//! Packages that were built from the same source package, such as `zlib` and `zlib-devel`, are *siblings*.

use std::collections::{BTreeMap, VecDeque};

use super::index::Package;
use crate::base::names::Name;

/// These packages are never chosen to meet a need, because the toolchain has their files from elsewhere.
const NEVER_FOLLOWED: [&str; 4] = ["kernel-headers", "libstdc++-devel", "glibc-common", "gcc"];
/// The base RPMs or the pinned sysroot hold these packages' files, so only a sibling's need brings the packages in.
const IN_EVERY_SYSROOT: [&str; 3] = ["glibc", "glibc-devel", "glibc-headers"];
/// A name that is more edits away from what was typed is not suggested.
const MAX_EDITS: usize = 3;

#[derive(Clone, Copy)]
pub struct Found<'a> {
    /// The position of the package's repository among the lists that `Index::new` was given.
    pub repository: usize,
    pub package: &'a Package,
}

/// The newest x86_64 build of each package in some repositories.
pub struct Index<'a> {
    newest: BTreeMap<&'a str, Found<'a>>,
}

impl<'a> Index<'a> {
    pub fn new(repositories: impl Iterator<Item = &'a [Package]>) -> Self {
        let mut newest: BTreeMap<&str, Found> = BTreeMap::new();
        for (repository, packages) in repositories.enumerate() {
            for package in packages.iter().filter(|package| matches!(package.arch.as_str(), "x86_64" | "noarch")) {
                let known = newest.get(package.name.as_str());
                if known.is_none_or(|known| known.package.version < package.version) {
                    newest.insert(&package.name, Found { repository, package });
                }
            }
        }
        Self { newest }
    }

    /// The package of this name. Letter case matters only where two packages differ in nothing else.
    pub fn newest(&self, name: &str) -> Option<Found<'a>> {
        if let Some(exact) = self.newest.get(name) {
            return Some(*exact);
        }
        self.newest.values().find(|found| found.package.name.eq_ignore_ascii_case(name)).copied()
    }

    /// The package that the user has most likely misspelt.
    pub fn nearest_name(&self, typed: &str) -> Option<&str> {
        let edits = |known: &str| strsim::damerau_levenshtein(known, typed);
        let nearest = self.newest.keys().copied().min_by_key(|known| edits(known))?;
        if edits(nearest) <= MAX_EDITS { Some(nearest) } else { None }
    }

    /// The `base` packages, the `extra` packages, and all that the extra packages need to link, in order of name.
    /// Every sysroot gets `base`, and `extra` is what the user has asked for. The caller has refused unknown names.
    /// A base package's needs are never followed, even if the user names it, because they lead to SELinux's tools.
    pub fn choose(&self, base: &[Name], extra: &[Name]) -> Vec<Found<'a>> {
        let mut chosen: BTreeMap<&str, Found> = BTreeMap::new();
        for found in base.iter().filter_map(|name| self.newest(name)) {
            chosen.insert(&found.package.name, found);
        }
        let mut pending: VecDeque<Found> = extra.iter().filter_map(|name| self.newest(name)).collect();
        while let Some(found) = pending.pop_front() {
            let package = found.package;
            let was_chosen = chosen.insert(&package.name, found).is_some();
            if was_chosen {
                continue;
            }
            for need in &package.requires {
                let is_met = chosen.values().chain(&pending).any(|other| other.package.libraries.contains(need));
                if !is_met
                    && let Some(provider) = self.provider_for_linking(package, need)
                    && !is_in_toolchain_already(provider.package, package)
                {
                    pending.push_back(provider);
                }
            }
        }
        chosen.into_values().collect()
    }

    /// The package that meets a need of `package`, if the need is for headers, a sibling or a shared library.
    fn provider_for_linking(&self, package: &Package, need: &String) -> Option<Found<'a>> {
        if let Some(named) = self.newest.get(need.as_str()) {
            let holds_headers = need.ends_with("-devel") || need.ends_with("-headers");
            if holds_headers || are_siblings(named.package, package) {
                return Some(*named);
            }
        }
        // Where several packages have the library, a sibling wins, and then the shortest name, which is
        // usually the plain package and not a variant of it.
        let providers = self.newest.values().filter(|other| other.package.libraries.contains(need));
        providers.min_by_key(|other| (!are_siblings(other.package, package), other.package.name.len())).copied()
    }
}

/// Whether the toolchain has the files of `provider` without its RPM. Only a sibling of glibc brings in glibc's RPMs,
/// because a sibling such as `glibc-static` fits only its own build of glibc.
fn is_in_toolchain_already(provider: &Package, needed_by: &Package) -> bool {
    let name = provider.name.as_str();
    NEVER_FOLLOWED.contains(&name) || (IN_EVERY_SYSROOT.contains(&name) && !are_siblings(provider, needed_by))
}

fn are_siblings(first: &Package, second: &Package) -> bool {
    source_name(first) == source_name(second)
}

/// `zlib` for a package that was built from `zlib-1.2.7-18.el7.src.rpm`.
fn source_name(package: &Package) -> &str {
    package.source_rpm.rsplitn(3, '-').last().unwrap_or_default()
}

/// A warning for each pair of chosen siblings that come from different builds, as only an incomplete mirror has.
pub fn mismatches(chosen: &[Found]) -> Vec<String> {
    let packages = || chosen.iter().map(|found| found.package);
    let mut warnings = Vec::new();
    for package in packages() {
        let first = packages().find(|other| are_siblings(other, package)).unwrap_or(package);
        if first.source_rpm != package.source_rpm {
            warnings.push(format!(
                "the newest {} is {}, but the newest {} is {}: the mirror may be incomplete",
                first.name, first.version, package.name, package.version
            ));
        }
    }
    warnings
}
