//! Judges one set of files on any number of targets, and remembers the findings for each target.

use super::finding::Finding;
use super::policy::Policy;
use super::scan::Scan;
use super::{loading, rules};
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
        self.judged.push((target.clone(), findings));
        &self.judged[self.judged.len() - 1].1
    }

    /// The oldest known target on which the files have no error.
    pub(super) fn oldest_passing_target(&mut self) -> Option<&'a Target> {
        if self.scan.files.is_empty() {
            return None;
        }
        let policy = self.policy;
        policy.known_targets.iter().find(|target| !self.findings_on(target).iter().any(Finding::is_error))
    }
}
