//! Finds out whether all that fails is a few libraries which nothing else needs. Those may be optional plug-ins.

use std::collections::{BTreeSet, HashSet};

use super::facts::{Facts, FileKind};
use super::finding::Finding;
use super::scan::Scan;

/// With more files than this, the failure is hardly that of a plug-in.
const MAX_FILES: usize = 40;

/// The names of the files that `--exclude` must name for the audit to pass: the failing files and all that need them.
/// There are none if a program is among those files, or if those files are half of all.
pub(super) fn that_fail(scan: &Scan, findings: &[Finding]) -> Vec<String> {
    let errors = findings.iter().filter(|finding| finding.is_error());
    let failing: HashSet<_> = errors.map(|error| error.file.as_str()).collect();
    let mut pending: Vec<_> = scan.files.iter().filter(|file| failing.contains(file.path.as_str())).collect();
    // The other errors are those of whole wheels.
    if pending.len() != failing.len() {
        return Vec::new();
    }
    let judged: Vec<_> = scan.files.iter().filter(|file| !file.is_excluded).collect();
    let mut names = BTreeSet::new();
    while let Some(file) = pending.pop() {
        if file.is_excluded || !names.insert(file.path.clone()) {
            continue;
        }
        if file.kind != FileKind::Library || names.len() > MAX_FILES || 2 * names.len() > judged.len() {
            return Vec::new();
        }
        pending.extend(judged.iter().filter(|other| needs(other, file)));
    }
    names.into_iter().collect()
}

fn needs(needer: &Facts, library: &Facts) -> bool {
    let is_its_name = |name: &String| name == library.file_name() || Some(name) == library.image.soname.as_ref();
    needer.image.needed.iter().any(is_its_name)
}
