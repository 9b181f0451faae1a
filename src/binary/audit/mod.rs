//! Tells whether files will load on a target. It reads nothing of the host but the files that it is given,
//! so the report is the same on any machine.
//!
//! `scan` finds the ELF files and reduces each to its `Facts`. The `Judge` returns the `Finding`s for a target:
//! `rules` judges each file alone, and `loading` judges it in a process of the loader's model. `platforms` sorts
//! out the files for other systems. `module_names` and `wheel_tags` check what Python's file names promise.
//! Findings are data, and only `report` and `wording` turn them into sentences.

#[cfg(test)]
mod cuda_builds;
mod exclusions;
mod facts;
mod finding;
mod judge;
mod loading;
mod module_names;
mod opaque;
mod platforms;
mod plug_ins;
mod policy;
mod processes;
mod report;
mod rules;
mod scan;
#[cfg(test)]
mod tests;
mod wheel_name;
mod wheel_tags;
mod wording;

use std::path::PathBuf;

use anyhow::Result;

pub use exclusions::Exclusions;
pub use facts::{Facts, FileKind};
pub use finding::{Finding, Problem};
pub use judge::Judge;
pub use policy::{Opener, Policy, Purpose};
pub use report::{Report, Verdict};
pub use scan::{Scan, scan, zip_member};

use crate::base::ui;

pub fn audit(paths: &[PathBuf], policy: &Policy) -> Result<Report> {
    let mut scan = ui::timed("reading", || scan(paths, &policy.history))?;
    scan.exclude(|name| policy.excluded.cover(name, paths));
    policy.excluded.warn_of_unused();
    let mut judge = Judge::new(&scan, policy);
    let mut findings = ui::timed("judging", || judge.findings_on(&policy.target).to_vec());
    findings.extend(wheel_tags::findings(&scan, &mut judge, policy));
    let oldest_target = judge.oldest_passing_target();
    let failing_plug_ins = plug_ins::that_fail(&scan, &findings);
    let mut report = Report::new(policy, oldest_target, findings, &scan);
    report.failing_plug_ins = failing_plug_ins;
    Ok(report)
}
