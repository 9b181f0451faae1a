//! Chooses a wheel's platform tag. The wheel is audited against the limits of each manylinux tag, and gets the
//! oldest tag that passes.

use std::path::Path;

use anyhow::Result;

use crate::binary::audit::{Finding, Judge};
use crate::binary::repair::bundle::excuse_for;
use crate::catalog::{Target, WheelTag};

pub struct Tagger<'a, 'files> {
    target: &'a Target,
    /// The tags that the target accepts, oldest first.
    candidates: Vec<WheelTag>,
    /// Judges the repaired files of all wheels together.
    judge: &'a mut Judge<'files>,
}

impl<'a, 'files> Tagger<'a, 'files> {
    pub fn new(target: &'a Target, judge: &'a mut Judge<'files>) -> Result<Self> {
        Ok(Self { target, candidates: WheelTag::up_to(target.glibc, target.arch)?, judge })
    }

    /// Whether a platform tag is for a Linux with glibc on the target's processor, however new.
    pub(super) fn is_for_targets_kind(&self, tag: &str) -> bool {
        let is_for_glibc = tag.starts_with("linux_") || tag.starts_with("manylinux");
        is_for_glibc && tag.ends_with(&format!("_{}", self.target.arch))
    }

    /// The oldest true tag, after its older spelling such as `manylinux2014` if it has one.
    /// `wheel` is the path with which the names of the wheel's members begin in the findings.
    pub(super) fn oldest_true_tags(&mut self, wheel: &Path) -> Vec<String> {
        let member_prefix = format!("{}!", wheel.display());
        let passes = |tag: &&WheelTag| {
            let findings = self.judge.findings_on(&promised_system(tag, self.target));
            let counts = |finding: &Finding| finding.file.starts_with(&member_prefix) && excuse_for(finding).is_none();
            !findings.iter().any(|finding| finding.is_error() && counts(finding))
        };
        // The wheel has passed the audit on the target, so a tag for the target's own glibc is always true.
        let glibc = self.candidates.iter().find(passes).map_or(self.target.glibc, |tag| tag.glibc);

        let arch = self.target.arch;
        let mut tags = Vec::new();
        if let Some(WheelTag { alias: Some(alias), .. }) = self.candidates.iter().find(|tag| tag.glibc == glibc) {
            tags.push(format!("{alias}_{arch}"));
        }
        tags.push(format!("manylinux_{}_{}_{arch}", glibc.major(), glibc.minor()));
        tags
    }
}

/// The target, with only what a tag promises of its libraries.
fn promised_system(tag: &WheelTag, target: &Target) -> Target {
    Target {
        glibc: tag.glibc,
        ceilings: tag.ceilings[&target.arch].clone(),
        named_versions: tag.named_versions.clone(),
        ..target.clone()
    }
}
