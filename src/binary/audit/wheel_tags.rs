//! Compares the platform tags in a wheel's name with what its files need.

use std::collections::HashMap;

use super::facts::{Facts, FileKind};
use super::finding::{Finding, Problem};
use super::report::version_order;
use super::scan::Scan;
use super::{Judged, Policy};
use crate::base::names::Arch;
use crate::base::version::Version;
use crate::binary::loader::{Layout, Package};
use crate::catalog::Target;

/// A browser saves a second download as `name (1).whl`.
fn tags(wheel: &Package) -> Vec<String> {
    let name = wheel.file_name().to_lowercase();
    let stem = name.trim_end_matches(".whl").split([' ', '(']).next().unwrap_or_default();
    match stem.split('-').collect::<Vec<_>>()[..] {
        [_, _, _, _, .., tags] if wheel.layout == Layout::Wheel => tags.split('.').map(String::from).collect(),
        _ => Vec::new(),
    }
}

pub fn is_for_another_architecture(wheel: &Package, arch: Arch) -> bool {
    let tags = tags(wheel);
    !tags.is_empty() && tags.iter().all(|tag| tag.contains("linux") && !tag.ends_with(&arch.to_string()))
}

pub fn findings(scan: &Scan, judged: &mut Judged, policy: &Policy) -> Vec<Finding> {
    let mut wheels: HashMap<&Package, Vec<&Facts>> = scan.wheels.iter().map(|wheel| (wheel, Vec::new())).collect();
    for file in scan.files.iter().filter(|file| file.kind != FileKind::Object && file.arch == Ok(policy.target.arch)) {
        if let Some(members) = file.place.package.as_ref().and_then(|package| wheels.get_mut(package)) {
            members.push(file);
        }
    }
    let (mut findings, mut needs_beyond) = (Vec::new(), HashMap::new());
    for (wheel, members) in wheels {
        let tags = tags(wheel);
        for (tag, file) in tags.iter().flat_map(|tag| members.iter().map(move |file| (tag, file))) {
            let needs = if tag.ends_with(&policy.target.arch.to_string()) {
                promised_glibc(tag).and_then(|glibc| {
                    let beyond = || newest_needs(judged.on(&promised_target(glibc, policy)));
                    needs_beyond.entry(glibc.to_string()).or_insert_with(beyond).get(&file.path).cloned()
                })
            } else {
                Some(format!("Linux on {}", policy.target.arch))
            };
            findings.extend(needs.map(|needs| Finding::new(Problem::WheelTagUntrue, &file.path, needs, tag)));
        }
        if !is_for_another_architecture(wheel, policy.target.arch) {
            findings.extend(obstacle(wheel, &tags, &policy.target));
        }
    }
    findings
}

/// What keeps the wheel from PyPI or from the target.
fn obstacle(wheel: &Package, tags: &[String], target: &Target) -> Option<Finding> {
    let local = tags.iter().find(|tag| tag.starts_with("linux_"));
    let oldest = tags.iter().filter_map(|tag| Some((promised_glibc(tag)?, tag))).min();
    let musl = tags.iter().find(|tag| tag.starts_with("musllinux"));
    let (kind, tag, limit) = match (local, oldest, musl) {
        (Some(tag), ..) => (Problem::WheelTagUnportable, tag, "PyPI will not take it".into()),
        (_, Some((glibc, tag)), _) if glibc > target.glibc => (Problem::WheelTagTooNew, tag, target.name.to_string()),
        (_, None, Some(tag)) => {
            (Problem::WheelTagUnportable, tag, format!("pip will not install it on {}", target.name))
        }
        _ => return None,
    };
    Some(Finding::new(kind, &wheel.name, tag, limit))
}

/// Between two targets, the newer one's C++ limits are the only ones that are certain.
fn promised_target(glibc: Version, policy: &Policy) -> Target {
    match policy.known.iter().find(|known| known.glibc >= glibc) {
        Some(like) => Target { glibc, ..like.clone() },
        None => Target { glibc, ceilings: Default::default(), ..policy.target.clone() },
    }
}

/// For each file, the newest thing that it needs of the system and does not get.
fn newest_needs(findings: &[Finding]) -> HashMap<String, String> {
    let is_of_system = |kind| matches!(kind, Problem::VersionTooNew | Problem::UnknownVersion | Problem::MissingSymbol);
    let mut unmet: Vec<_> = findings.iter().filter(|finding| is_of_system(finding.kind)).collect();
    unmet.sort_by_cached_key(|finding| (finding.needs.starts_with("GLIBC_"), version_order(&finding.needs)));
    unmet.into_iter().map(|finding| (finding.file.clone(), finding.needs.clone())).collect()
}

fn promised_glibc(tag: &str) -> Option<Version> {
    match tag.split('_').collect::<Vec<_>>()[..] {
        ["manylinux1", ..] => Some(Version::new(2, 5)),
        ["manylinux2010", ..] => Some(Version::new(2, 12)),
        ["manylinux2014", ..] => Some(Version::new(2, 17)),
        ["manylinux", major, minor, ..] => Some(Version::new(major.parse().ok()?, minor.parse().ok()?)),
        _ => None,
    }
}
