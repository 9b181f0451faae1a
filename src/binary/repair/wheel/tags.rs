//! The oldest manylinux tag that is true of a wheel: the first whose limits it passes the audit on.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use crate::binary::audit::{Finding, Policy};
use crate::catalog::{Target, WheelTag};

pub struct Tags<Judge> {
    target: Target,
    rows: Vec<WheelTag>,
    judge: Judge,
    /// For the rows that have been tried, the files that fail.
    failing: Vec<HashSet<String>>,
}

impl<Judge: Fn(&Target) -> Vec<Finding>> Tags<Judge> {
    pub fn new(policy: &Policy, judge: Judge) -> Result<Self> {
        let target = policy.target.clone();
        let rows = WheelTag::up_to(target.glibc, target.arch)?;
        Ok(Self { target, rows, judge, failing: Vec::new() })
    }

    /// With its older spelling, in order. The target's own is true at the least.
    pub fn oldest_true(&mut self, wheel: &Path) -> Vec<String> {
        let members = format!("{}!", wheel.display());
        let oldest = (0..self.rows.len()).find(|at| !self.failing(*at).iter().any(|file| file.starts_with(&members)));
        let glibc = oldest.map_or(self.target.glibc, |at| self.rows[at].glibc);
        let alias = self.rows.iter().find(|row| row.glibc == glibc).and_then(|row| row.alias.clone());
        let names = alias.into_iter().chain([format!("manylinux_{}_{}", glibc.major(), glibc.minor())]);
        names.map(|name| format!("{name}_{}", self.target.arch)).collect()
    }

    fn failing(&mut self, at: usize) -> &HashSet<String> {
        if at == self.failing.len() {
            let WheelTag { glibc, ceilings, named_versions, .. } = &self.rows[at];
            let (ceilings, named_versions) = (ceilings[&self.target.arch].clone(), named_versions.clone());
            let findings = (self.judge)(&Target { glibc: *glibc, ceilings, named_versions, ..self.target.clone() });
            self.failing.push(findings.into_iter().filter(Finding::is_error).map(|finding| finding.file).collect());
        }
        &self.failing[at]
    }
}
