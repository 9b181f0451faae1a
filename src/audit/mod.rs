//! Tells whether files will load on a target. It reads them and nothing else of the host, so the
//! report is the same anywhere: `scan` finds ELF, `facts` reduces each file, `rules` judges them.

#[cfg(test)]
mod cuda_builds;
mod deflate;
mod facts;
mod finding;
mod glibc;
#[cfg(test)]
mod glibc_tables;
mod report;
mod rules;
mod scan;
#[cfg(test)]
mod tests;
mod wheel_tags;
mod zip_member;

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet};

pub use report::{Report, Verdict};

use crate::base::error::Hint;
use crate::catalog::Catalog;
use crate::spec::Target;
use finding::Severity;
use glibc::GlibcSymbols;
use rules::Judge;

pub struct Policy {
    target: Target,
    /// Every target of that architecture, oldest first.
    known: Vec<Target>,
    allowed: GlobSet,
    /// The libraries that this target has besides those of every system.
    libraries: HashSet<String>,
    glibc: GlibcSymbols,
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
        Ok(Self {
            glibc: GlibcSymbols::load(target.arch)?,
            target,
            known,
            allowed: globs.build()?,
            libraries: HashSet::new(),
        })
    }

    pub fn with_libraries(self, libraries: HashSet<String>) -> Self {
        Self { libraries, ..self }
    }
}

pub fn audit(paths: &[PathBuf], policy: &Policy) -> Result<Report> {
    let scan = scan::scan(paths, &policy.glibc)?;
    let judge = Judge::new(&scan, policy);
    let mut findings: Vec<_> = scan.files.iter().flat_map(|file| judge.findings(file, &policy.target)).collect();
    for wheel in &scan.wheels {
        findings.extend(wheel_tags::findings(wheel, &scan.files, &judge, policy));
    }
    let loads_on = |target: &&Target| {
        let mut findings = scan.files.iter().flat_map(|file| judge.findings(file, target));
        findings.all(|finding| finding.kind.severity() == Severity::Warning)
    };
    let oldest = policy.known.iter().find(loads_on).filter(|_| !scan.files.is_empty());
    Ok(Report::new(&policy.target, oldest, findings, &scan))
}
