//! Tells whether files will load on a target. `scan` finds ELF, `facts` reduces each file, `rules` judges
//! it alone and `loading` with the others. Nothing else of the host is read, so the report is the same anywhere.

#[cfg(test)]
mod cuda_builds;
mod facts;
mod finding;
mod loading;
mod report;
mod rules;
mod scan;
#[cfg(test)]
mod tests;
mod wheel_tags;

use std::path::PathBuf;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet};

pub use facts::{Facts, FileKind};
pub use finding::{Finding, Problem};
pub use loading::Host;
pub use report::{Report, Verdict};
pub use scan::{Scan, scan, zip_member};

use crate::base::error::Hint;
use crate::base::ui;
use crate::binary::loader::{Files, ServerRoot, System, Tables};
use crate::catalog::{Catalog, Target};

pub struct Policy {
    pub target: Target,
    /// Every target of that architecture, oldest first.
    known: Vec<Target>,
    pub tables: Tables,
    allowed: GlobSet,
    /// The target's own libraries, where they are at hand.
    pub root: Option<ServerRoot>,
    pub host: Option<Host>,
    pub library_path: Vec<PathBuf>,
    pub strict: bool,
}

impl Policy {
    pub fn new(target: Target, catalog: &Catalog, allowed: &[String]) -> Result<Self> {
        let others = catalog.targets.iter().filter(|other| other.name != target.name);
        let mut known: Vec<_> = others.filter_map(|other| other.describe(target.arch, catalog).ok()).collect();
        known.push(target.clone());
        known.sort_by_key(|target| target.glibc);
        let mut globs = GlobSet::builder();
        for pattern in allowed {
            globs.add(Glob::new(pattern).context("--allow has a bad pattern").hint("write it like 'libcudart.so.*'")?);
        }
        let (tables, allowed) = (Tables::load(target.arch)?, globs.build()?);
        Ok(Self { target, known, tables, allowed, root: None, host: None, library_path: Vec::new(), strict: false })
    }

    pub fn allows(&self, library: &str) -> bool {
        self.allowed.is_match(library)
    }

    pub fn system(&self, target: &Target) -> System<'_> {
        System::new(target.clone(), &self.tables, self.root.as_ref().filter(|_| *target == self.target), &self.allowed)
    }
}

pub fn audit(paths: &[PathBuf], policy: &Policy) -> Result<Report> {
    let scan = ui::timed("reading", || scan::scan(paths, &policy.tables))?;
    let files = scan.shipped(policy.target.arch);
    let judge = |target: &Target| judge(&scan, &files, target, policy);
    let mut judged = Judged { judge: &judge, done: Vec::new() };
    let mut findings = ui::timed("judging", || judged.on(&policy.target).to_vec());
    findings.extend(wheel_tags::findings(&scan, &mut judged, policy));
    let mut candidates = policy.known.iter().filter(|_| !scan.files.is_empty());
    let oldest = candidates.find(|target| !judged.on(target).iter().any(Finding::is_error));
    Ok(Report::new(policy, oldest, findings, &scan))
}

/// All but what concerns the tags of wheels.
pub fn judge(scan: &Scan, files: &Files, target: &Target, policy: &Policy) -> Vec<Finding> {
    let mut findings = rules::findings(scan, files, target, &policy.tables);
    findings.extend(loading::findings(scan, files, &policy.system(target), policy));
    findings
}

/// The findings for each target that has been asked about.
struct Judged<'a> {
    judge: &'a dyn Fn(&Target) -> Vec<Finding>,
    done: Vec<(Target, Vec<Finding>)>,
}

impl Judged<'_> {
    fn on(&mut self, target: &Target) -> &[Finding] {
        let index = self.done.iter().position(|(done, _)| done == target).unwrap_or_else(|| {
            self.done.push((target.clone(), (self.judge)(target)));
            self.done.len() - 1
        });
        &self.done[index].1
    }
}
