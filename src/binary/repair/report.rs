//! What was changed, as JSON (`docs/repair.md` has the schema) and as text.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::base::text::{count, list};
use crate::base::ui::one_line;
use crate::binary::audit;

pub const SCHEMA: u32 = 1;
const SYMBOLS_SHOWN: usize = 12;

#[derive(Serialize)]
pub struct Report {
    schema: u32,
    /// Empty if the result would not load.
    pub outputs: Vec<Output>,
    pub audit: audit::Report,
}

#[derive(Serialize)]
pub struct Output {
    /// The wheel that it was made from.
    pub input: Option<String>,
    pub path: String,
    pub changes: Vec<Change>,
}

#[derive(Clone, Serialize)]
pub struct Change {
    pub file: String,
    pub kind: ChangeKind,
    pub from: String,
    pub to: String,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Tag,
    Bundled,
    Needed,
    SearchPath,
    Symbol,
    Relocations,
    Kernel,
}

impl Report {
    pub fn new(outputs: Vec<Output>, audit: audit::Report) -> Self {
        Self { schema: SCHEMA, outputs, audit }
    }

    pub fn text(&self, everything: bool) -> String {
        let mut lines: Vec<_> =
            self.outputs.iter().flat_map(|output| output.lines(everything)).map(|line| one_line(&line)).collect();
        lines.extend(self.audit.brief(everything));
        lines.join("\n")
    }
}

impl Output {
    fn lines(&self, everything: bool) -> Vec<String> {
        let shown = if everything { usize::MAX } else { SYMBOLS_SHOWN };
        let of_kind = |kind| self.changes.iter().filter(move |change| change.kind == kind);
        let mut lines = vec![format!("{}{}", self.path, if self.changes.is_empty() { ": unchanged" } else { "" })];
        lines.extend(of_kind(ChangeKind::Tag).map(|change| format!("  tagged {}, was {}", change.to, change.from)));
        lines
            .extend(of_kind(ChangeKind::Bundled).map(|change| format!("  bundled {} from {}", change.to, change.from)));
        let symbols: BTreeSet<_> =
            of_kind(ChangeKind::Symbol).filter_map(|change| change.from.split('@').next()).collect();
        if !symbols.is_empty() {
            let rest = (symbols.len() > shown).then(|| format!(" and {} more", symbols.len() - shown));
            lines.push(format!("  retrofitted {}{}", list(symbols.iter().take(shown)), rest.unwrap_or_default()));
        }
        for (kind, what) in [
            (ChangeKind::Needed, "changed the needed libraries"),
            (ChangeKind::SearchPath, "changed the search path"),
            (ChangeKind::Relocations, "unpacked the relocations"),
            (ChangeKind::Kernel, "lowered the kernel version in the note"),
        ] {
            let files: BTreeSet<_> = of_kind(kind).map(|change| &change.file).collect();
            lines.extend((!files.is_empty()).then(|| format!("  {what} of {}", count(files.len(), "file"))));
        }
        lines
    }
}
