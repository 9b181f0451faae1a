//! Judges one set of files on any number of targets, and remembers the findings for each target.

use std::collections::HashSet;

use super::finding::{Finding, Problem};
use super::policy::Policy;
use super::scan::Scan;
use super::{loading, module_names, platforms, rules};
use crate::binary::loader::{Files, Loader};
use crate::catalog::Target;

pub struct Judge<'a> {
    scan: &'a Scan,
    policy: &'a Policy,
    shipped: Files,
    judged: Vec<(Target, Vec<Finding>)>,
}

impl<'a> Judge<'a> {
    pub fn new(scan: &'a Scan, policy: &'a Policy) -> Self {
        Self { scan, policy, shipped: scan.shipped(policy.target.arch), judged: Vec::new() }
    }

    /// All that is wrong with the files on a target. The tags of wheels are not checked here.
    pub fn findings_on(&mut self, target: &Target) -> &[Finding] {
        if let Some(position) = self.judged.iter().position(|(judged, _)| judged == target) {
            return &self.judged[position].1;
        }
        let system = self.policy.system(target);
        let loader = Loader::new(&self.shipped, &system, &self.policy.library_path);
        let mut findings = rules::findings(self.scan, &self.shipped, target, &self.policy.history);
        findings.extend(loading::findings(self.scan, &loader, self.policy.opener.as_ref()));
        findings.extend(platforms::findings(self.scan, target));
        findings.extend(module_names::findings(self.scan, target.arch));
        drop_those_of_excluded_files(&mut findings, self.scan);
        self.judged.push((target.clone(), findings));
        &self.judged[self.judged.len() - 1].1
    }

    /// The oldest known target on which the files have no error.
    pub(super) fn oldest_passing_target(&mut self) -> Option<&'a Target> {
        if self.scan.files.iter().all(|file| file.is_excluded) {
            return None;
        }
        let policy = self.policy;
        policy.known_targets.iter().find(|target| !self.findings_on(target).iter().any(Finding::is_error))
    }
}

/// An excluded library keeps its errors if a judged file loads it, because the judged file then cannot load either.
/// `loading` reports every such need, and only the needs for a library with an error are kept.
fn drop_those_of_excluded_files(findings: &mut Vec<Finding>, scan: &Scan) {
    let excluded: HashSet<_> = scan.files.iter().filter(|file| file.is_excluded).map(|file| &file.path).collect();
    let mut failing = HashSet::new();
    let mut loaded = HashSet::new();
    for finding in findings.iter() {
        if let Problem::NeedsExcludedLibrary { library } = &finding.problem {
            loaded.insert(library.clone());
        } else if finding.is_error() && excluded.contains(&finding.file) {
            failing.insert(finding.file.clone());
        }
    }
    findings.retain(|finding| match &finding.problem {
        Problem::NeedsExcludedLibrary { library } => failing.contains(library),
        _ => !excluded.contains(&finding.file) || (finding.is_error() && loaded.contains(&finding.file)),
    });
}
