//! What a repair has changed, as JSON (`docs/repair.md` has the schema) and as text.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::text::{count, list};
use crate::base::ui::one_line;
use crate::binary::audit;

pub const SCHEMA: u32 = 1;
const SYMBOLS_SHOWN: usize = 12;
/// The kinds of change for which the text only counts the files, each with its words.
const COUNTED_KINDS: [(ChangeKind, &str); 4] = [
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
    pub audit: audit::Report,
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
}

impl Report {
    pub fn new(outputs: Vec<Output>, audit: audit::Report) -> Self {
        Self { schema: SCHEMA, outputs, audit }
    }

    /// With `everything`, no list is cut short.
    pub fn text(&self, everything: bool) -> String {
        let mut lines = Vec::new();
        for output in &self.outputs {
            lines.extend(output.lines(everything).iter().map(|line| one_line(line)));
        }
        lines.extend(self.audit.brief(everything));
        lines.join("\n")
    }
}

impl Output {
    fn lines(&self, everything: bool) -> Vec<String> {
        if self.changes.is_empty() {
            return vec![format!("{}: unchanged", self.path)];
        }
        let mut lines = vec![self.path.clone()];
        for change in self.changes_of(ChangeKind::Tag) {
            lines.push(format!("  tagged {}, was {}", change.to, change.from));
        }
        for change in self.changes_of(ChangeKind::Bundled) {
            lines.push(format!("  bundled {} from {}", change.to, change.from));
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
