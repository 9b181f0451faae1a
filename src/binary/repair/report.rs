//! What a repair has changed, as JSON (`docs/reference/repair.md` has the schema) and as text.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::bundle::Explanation;
use crate::base::error;
use crate::base::text::{count, list};
use crate::base::ui::{self, one_line};
use crate::binary::audit::{self, Facts, Finding, Policy, Scan};
use crate::binary::loader::search_path;

pub const SCHEMA: u32 = 1;
const SYMBOLS_SHOWN: usize = 12;
/// The kinds of change for which the text only counts the files, each with its words.
const COUNTED_KINDS: [(ChangeKind, &str); 5] = [
    (ChangeKind::Stripped, "stripped the symbols"),
    (ChangeKind::Needed, "changed the needed libraries"),
    (ChangeKind::SearchPath, "changed the search path"),
    (ChangeKind::Relocations, "unpacked the relocations"),
    (ChangeKind::Kernel, "lowered the kernel version in the note"),
];

#[derive(Serialize)]
pub struct Report {
    schema: u32,
    /// Empty if the result would not load, because nothing is written then.
    pub outputs: Vec<Output>,
    /// The inputs that `--keep-going` has not written.
    pub left_out: Vec<String>,
    /// Whether an input was left out because the job could not be done for it.
    #[serde(skip)]
    pub is_incomplete: bool,
    #[serde(skip)]
    repaired_before: Vec<PathBuf>,
    pub audit: audit::Report,
    #[serde(flatten)]
    pub explanation: Explanation,
}

/// What one or more attempts have come to.
#[derive(Default)]
pub struct Results {
    pub outputs: Vec<Output>,
    /// The findings of the closing audit, and the files that it has judged.
    pub findings: Vec<Finding>,
    pub files: Vec<Facts>,
    pub explanation: Explanation,
    pub left_out: BTreeSet<PathBuf>,
    /// The trees that were not audited, because they have not changed since the same repair passed.
    pub repaired_before: Vec<PathBuf>,
    pub is_incomplete: bool,
}

/// One wheel that was written, or the folder with all other files.
#[derive(Serialize)]
pub struct Output {
    /// The wheel that this output was made from.
    pub input: Option<String>,
    pub path: String,
    pub changes: Vec<Change>,
}

/// `from` is empty for something that was added, and `to` for something that was removed.
#[derive(Clone, Serialize)]
pub struct Change {
    /// The changed file's path in its wheel or folder.
    pub file: String,
    pub kind: ChangeKind,
    pub from: String,
    pub to: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    /// A wheel's platform tags.
    Tag,
    /// A library was copied from a place on the host to a new name.
    Bundled,
    Needed,
    SearchPath,
    /// An import, written `name@version`, was bound to another symbol.
    Symbol,
    Relocations,
    /// The oldest kernel that the file's note asks for.
    Kernel,
    /// The members of a folder in a wheel were moved to the wheel's top.
    Moved,
    Stripped,
}

impl Results {
    pub fn has_errors(&self) -> bool {
        self.findings.iter().any(Finding::is_error)
    }

    pub fn append(&mut self, other: Self) {
        self.outputs.extend(other.outputs);
        self.findings.extend(other.findings);
        self.files.extend(other.files);
        self.explanation.append(other.explanation);
        self.repaired_before.extend(other.repaired_before);
    }

    /// Prints the failure of one input under `--keep-going`. A full disk is no input's fault, and ends the run.
    pub fn go_on_after(&mut self, failure: anyhow::Error) -> Result<()> {
        if error::is_disk_full(&failure) {
            return Err(failure);
        }
        ui::fail(&failure);
        self.is_incomplete = true;
        Ok(())
    }
}

impl Report {
    pub fn new(results: Results, policy: &Policy) -> Self {
        let Results { outputs, mut findings, files, explanation, left_out, repaired_before, is_incomplete } = results;
        explanation.name_originals(&mut findings);
        let mut scan = Scan::default();
        scan.files = files;
        scan.files.sort_by(|a, b| a.path.cmp(&b.path));
        // Each attempt of `--keep-going` may have bundled the same library.
        scan.files.dedup_by(|a, b| a.path == b.path);
        let left_out = left_out.iter().map(|input| input.display().to_string()).collect();
        Self {
            schema: SCHEMA,
            outputs,
            left_out,
            is_incomplete,
            repaired_before,
            audit: audit::Report::new(policy, None, findings, &scan),
            explanation,
        }
    }

    /// With `everything`, no list is cut short.
    pub fn text(&self, everything: bool) -> String {
        let mut lines = Vec::new();
        for tree in &self.repaired_before {
            lines.push(one_line(&format!("{}: unchanged since its last repair, which passed", tree.display())));
        }
        for output in &self.outputs {
            lines.extend(output.lines(everything).iter().map(|line| one_line(line)));
        }
        lines.extend(self.explanation.around(self.audit.brief(everything), everything));
        lines.join("\n")
    }
}

impl Output {
    /// The files whose search paths have been changed to lead to libraries near the file itself.
    pub fn files_that_search_beside_themselves(&self) -> BTreeSet<&str> {
        let starts_at_origin = |change: &&Change| change.to.split(':').any(search_path::starts_at_origin);
        self.changes_of(ChangeKind::SearchPath).filter(starts_at_origin).map(|change| change.file.as_str()).collect()
    }

    fn lines(&self, everything: bool) -> Vec<String> {
        if self.changes.is_empty() {
            return vec![format!("{}: unchanged", self.path)];
        }
        let mut lines = vec![self.path.clone()];
        let tags: Vec<_> = self.changes_of(ChangeKind::Tag).collect();
        match tags.first() {
            Some(tag) if self.input.is_some() => lines.push(format!("  tagged {}, was {}", tag.to, tag.from)),
            Some(tag) => lines.push(format!("  tagged {} {}", count(tags.len(), "installed package"), tag.to)),
            None => {}
        }
        for change in self.changes_of(ChangeKind::Bundled) {
            lines.push(format!("  bundled {} from {}", change.to, change.from));
        }
        for change in self.changes_of(ChangeKind::Moved) {
            lines.push(format!("  moved {} to the top of the wheel", change.from));
        }
        if let Some(symbols) = self.retrofitted_symbols(everything) {
            lines.push(format!("  retrofitted {symbols}"));
        }
        for (kind, words) in COUNTED_KINDS {
            let files: BTreeSet<_> = self.changes_of(kind).map(|change| &change.file).collect();
            if !files.is_empty() {
                lines.push(format!("  {words} of {}", count(files.len(), "file")));
            }
        }
        lines
    }

    fn changes_of(&self, kind: ChangeKind) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(move |change| change.kind == kind)
    }

    /// The names of the imports that were bound anew, without their versions.
    fn retrofitted_symbols(&self, everything: bool) -> Option<String> {
        let names: BTreeSet<_> =
            self.changes_of(ChangeKind::Symbol).filter_map(|change| change.from.split('@').next()).collect();
        if names.is_empty() {
            None
        } else if everything || names.len() <= SYMBOLS_SHOWN {
            Some(list(names))
        } else {
            Some(format!("{} and {} more", list(names.iter().take(SYMBOLS_SHOWN)), names.len() - SYMBOLS_SHOWN))
        }
    }
}
