//! Tells the user why a retrofit leaves some imports as they are. The closing audit then refuses those files.

use std::collections::{BTreeMap, BTreeSet};

use super::imports::spelling;
use super::rules::Rules;
use crate::base::{text, ui};
use crate::binary::loader::{Import, System};
use crate::binary::repair::binary::Binary;
use crate::elf::dynamic::GLIBC_PRIVATE;

const REASON_FOR_UNKNOWN: &str =
    "it is not among the symbols that this release knows, which end at glibc 2.43 and GCC 15";
const REASON_FOR_PRIVATE: &str = "it is private to the glibc that the file was built with";
/// The symbol versions that begin so mark features of the loader, and have no symbols.
const MARK_PREFIX: &str = "GLIBC_ABI_";

pub struct Refusals<'a> {
    rules: &'a Rules,
    /// By the spellings of the symbols.
    refused: BTreeMap<String, Refused<'a>>,
    /// The refused names that are functions, which the user may accept.
    functions: BTreeSet<String>,
}

struct Refused<'a> {
    reason: &'a str,
    first_file: String,
    file_count: usize,
}

impl<'a> Refusals<'a> {
    pub fn new(rules: &'a Rules) -> Self {
        Self { rules, refused: BTreeMap::new(), functions: BTreeSet::new() }
    }

    pub fn note_import(&mut self, import: &Import, binary: &Binary) {
        let is_private = binary.facts.image.version_of(import).is_some_and(|version| version.name == GLIBC_PRIVATE);
        let reason = if is_private { REASON_FOR_PRIVATE } else { self.reason_for(&import.name) };
        self.note(spelling(import, binary), reason, binary);
        if !import.is_variable {
            self.functions.insert(import.name.clone());
        }
    }

    pub fn note_version(&mut self, version: &str, binary: &Binary) {
        self.note(version.to_owned(), self.reason_for(version), binary);
    }

    /// Notes each feature of the loader that a binary asks for, that the target lacks, and that has no cover.
    pub fn note_lacking_marks(&mut self, binary: &Binary, system: &System) {
        for version in binary.linkage.versions.values() {
            let is_mark = version.needed_from.is_some() && version.name.starts_with(MARK_PREFIX);
            if is_mark && self.rules.reason_to_refuse(&version.name).is_some() && !system.target.provides(&version.name)
            {
                self.note_version(&version.name, binary);
            }
        }
    }

    fn reason_for(&self, name: &str) -> &'a str {
        self.rules.reason_to_refuse(name).unwrap_or(REASON_FOR_UNKNOWN)
    }

    fn note(&mut self, spelling: String, reason: &'a str, binary: &Binary) {
        let first = || Refused { reason, first_file: binary.member.clone(), file_count: 0 };
        self.refused.entry(spelling).or_insert_with(first).file_count += 1;
    }

    pub fn warn(&self) {
        for (symbol, Refused { reason, first_file, file_count }) in &self.refused {
            let mut files = ui::one_line(first_file);
            if *file_count > 1 {
                files += &format!(" and {}", text::count(file_count - 1, "other file"));
            }
            ui::warn(format_args!("{}, in {files}, cannot be retrofitted: {reason}", ui::one_line(symbol)));
        }
        if !self.functions.is_empty() {
            let flag = |name: &String| format!("--accept-missing {}", text::shell_word(ui::one_line(name)));
            let flags: Vec<_> = self.functions.iter().map(flag).collect();
            ui::hint(format_args!("if your program never makes such a call, pass {}", flags.join(" ")));
        }
    }
}
