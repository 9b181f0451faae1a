//! Compares the platform tags in a wheel's name with what its files need.

use super::Policy;
use super::facts::{Facts, FileKind};
use super::finding::{Finding, Problem, Severity};
use super::rules::Judge;
use crate::base::version::Version;
use crate::spec::Target;

pub fn findings<'a>(wheel: &'a str, files: &'a [Facts], judge: &Judge<'a>, policy: &Policy) -> Vec<Finding<'a>> {
    let name = wheel.rsplit('/').next().unwrap_or(wheel).to_lowercase();
    let parts: Vec<_> = name.trim_end_matches(".whl").split('-').collect();
    let [_, _, _, _, .., tags] = parts[..] else { return Vec::new() };
    let is_member = |file: &&Facts| {
        file.kind != FileKind::Object && file.path.strip_prefix(wheel).is_some_and(|rest| rest.starts_with('!'))
    };

    let mut findings = Vec::new();
    for tag in tags.split('.') {
        for file in files.iter().filter(is_member) {
            if let Some(needs) = unmet_need(tag, file, judge, policy) {
                findings.push(Finding::new(Problem::WheelTagUntrue, &file.path, needs, tag));
            }
        }
    }
    let oldest = tags.split('.').map(|tag| (promised_glibc(tag), tag)).min();
    if let Some((_, tag)) = oldest.filter(|(glibc, _)| glibc.is_some_and(|glibc| glibc > policy.target.glibc)) {
        findings.push(Finding::new(Problem::WheelTagTooNew, wheel, tag, &policy.target.name));
    }
    findings
}

/// The newest thing that the file needs beyond what the tag promises.
fn unmet_need(tag: &str, file: &Facts, judge: &Judge, policy: &Policy) -> Option<String> {
    let arch = file.arch.as_ref().ok()?;
    if !tag.ends_with(&arch.to_string()) {
        return Some(format!("Linux on {arch}"));
    }
    let glibc = promised_glibc(tag)?;
    // Between two targets, the newer one's C++ limits are the only ones that are certain.
    let like = policy.known.iter().find(|known| known.glibc >= glibc);
    let promised = match like {
        Some(like) => Target { glibc, ..like.clone() },
        None => Target { glibc, ceilings: Default::default(), ..policy.target.clone() },
    };
    let errors =
        judge.too_new(file, &promised).into_iter().filter(|finding| finding.kind.severity() == Severity::Error);
    errors
        .map(|finding| finding.needs)
        .max_by_key(|needs| (needs.starts_with("GLIBC_"), super::report::version_order(needs)))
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
