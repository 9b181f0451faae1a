//! Checks the platform tags of wheels. A tag is untrue if one of the wheel's files would not load on the system
//! that the tag promises. A true tag may still keep the wheel from PyPI or from the target.

use std::collections::{BTreeMap, HashMap};

use super::facts::Facts;
use super::finding::{Finding, Problem, Requirement};
use super::judge::Judge;
use super::policy::Policy;
use super::scan::Scan;
use super::wheel_name::{self, promised_glibc};
use crate::base::names::Arch;
use crate::base::version::Version;
use crate::binary::loader::Package;
use crate::catalog::Target;

/// For each file, by its name in the report, one requirement that some system does not meet.
type Unmet = HashMap<String, Requirement>;

pub fn findings(scan: &Scan, judge: &mut Judge, policy: &Policy) -> Vec<Finding> {
    let arch = policy.target.arch;
    let mut findings = Vec::new();
    let mut unmet_by_glibc: BTreeMap<Version, Unmet> = BTreeMap::new();
    for (wheel, members) in loadable_members(scan, arch) {
        let tags = wheel_name::tags(wheel);
        for tag in &tags {
            for file in &members {
                let unmet = if !wheel_name::names_architecture(tag, arch) {
                    Some(Requirement::Linux(arch))
                } else if let Some(glibc) = promised_glibc(tag) {
                    let judge_there = || newest_unmet(judge.findings_on(&promised_target(glibc, policy)));
                    unmet_by_glibc.entry(glibc).or_insert_with(judge_there).get(&file.path).cloned()
                } else {
                    None
                };
                if let Some(unmet) = unmet {
                    findings.push(Finding::new(&file.path, Problem::WheelTagUntrue { tag: tag.clone(), unmet }));
                }
            }
        }
        if !wheel_name::is_for_another_architecture(wheel, arch)
            && let Some(problem) = obstacle_to_installing(&tags, &policy.target)
        {
            findings.push(Finding::new(&wheel.name, problem));
        }
    }
    findings
}

/// Every wheel, with its programs and libraries for this architecture.
fn loadable_members(scan: &Scan, arch: Arch) -> HashMap<&Package, Vec<&Facts>> {
    let mut wheels: HashMap<_, _> = scan.wheels.iter().map(|wheel| (wheel, Vec::new())).collect();
    for (_, file) in scan.loadable(arch).filter(|(_, file)| !file.is_excluded) {
        if let Some(package) = &file.place.package
            && let Some(members) = wheels.get_mut(package)
        {
            members.push(file);
        }
    }
    wheels
}

/// What keeps a wheel with these tags from PyPI, or keeps pip from installing it on the target.
fn obstacle_to_installing(tags: &[String], target: &Target) -> Option<Problem> {
    if let Some(tag) = tags.iter().find(|tag| tag.starts_with("linux_")) {
        return Some(Problem::WheelTagLocal { tag: tag.clone() });
    }
    let manylinux_tags = tags.iter().filter_map(|tag| Some((promised_glibc(tag)?, tag)));
    if let Some((glibc, oldest_tag)) = manylinux_tags.min() {
        let is_too_new = glibc > target.glibc;
        return is_too_new.then(|| Problem::WheelTagTooNew { tag: oldest_tag.clone(), target: target.name.clone() });
    }
    let musl_tag = tags.iter().find(|tag| tag.starts_with("musllinux"))?;
    Some(Problem::WheelTagForMusl { tag: musl_tag.clone(), target: target.name.clone() })
}

/// The system that a tag for this glibc promises. If no known target has just that glibc, the next newer target
/// gives the limits of the C++ library, because a file that passes those limits may be right.
fn promised_target(glibc: Version, policy: &Policy) -> Target {
    match policy.known_targets.iter().find(|known| known.glibc >= glibc) {
        Some(next_newer) => Target { glibc, ..next_newer.clone() },
        None => Target { glibc, ceilings: BTreeMap::new(), ..policy.target.clone() },
    }
}

/// For each file, the most telling of the requirements that these findings show to be unmet.
fn newest_unmet(findings: &[Finding]) -> Unmet {
    let mut newest = Unmet::new();
    for finding in findings {
        let Some(requirement) = finding.problem.unmet_requirement() else { continue };
        if newest.get(&finding.file).is_none_or(|known| rank(known) <= rank(&requirement)) {
            newest.insert(finding.file.clone(), requirement);
        }
    }
    newest
}

/// A symbol version of glibc tells most, because a tag names a glibc. Within a family, the highest number wins.
fn rank(requirement: &Requirement) -> (bool, &str, Option<Version>) {
    match requirement {
        Requirement::SymbolVersion(version) => {
            let (family, number) = Version::split_off_end(version);
            (version.starts_with("GLIBC_"), family, number)
        }
        Requirement::Glibc(release) => (false, "glibc", *release),
        Requirement::Linux(_) => (false, "", None),
    }
}
