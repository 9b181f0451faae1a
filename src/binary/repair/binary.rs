//! One program or library of the result, and the changes that are planned for it.
//!
//! `facts` describes the file as it is, and never changes. `linkage` starts out saying the same, and is changed
//! step by step into what the file is to become.

use std::path::{Path, PathBuf};

use super::report::{Change, ChangeKind};
use crate::binary::audit::Facts;
use crate::binary::loader::search_path::{self, Entry};
use crate::elf::edit::Linkage;

pub struct Binary {
    /// The file's path in its wheel or folder.
    pub member: String,
    pub facts: Facts,
    /// The real path of the file on the host that this is a copy of. `None` for a wheel's own member.
    pub original: Option<PathBuf>,
    /// Whether the repair has added this file.
    pub is_bundled: bool,
    pub linkage: Linkage,
    /// For a bundled library, the folders on the host in which the file that needs it looks for libraries.
    pub inherited_folders: Vec<PathBuf>,
    /// The changes to report, apart from a change of the search path.
    changes: Vec<Change>,
}

impl Binary {
    pub fn new(member: String, facts: Facts, original: Option<PathBuf>) -> Self {
        let linkage = present_linkage(&facts);
        Self { member, facts, original, is_bundled: false, linkage, inherited_folders: Vec::new(), changes: Vec::new() }
    }

    /// Where the file lies once it is installed.
    pub fn installed_path(&self) -> &Path {
        &self.facts.place.path
    }

    pub fn needs_editing(&self) -> bool {
        self.linkage != present_linkage(&self.facts)
    }

    /// The folders on the host in which the original looks for libraries, and then the folders that it inherits.
    pub fn folders_on_host(&self) -> Vec<PathBuf> {
        let entries = present_search_path(&self.facts);
        let resolve = |entry: &String| Entry::parse(entry).resolve(self.original.as_deref());
        let mut folders: Vec<_> = entries.iter().filter_map(resolve).collect();
        folders.extend_from_slice(&self.inherited_folders);
        folders
    }

    /// Records a change for the report.
    pub fn note(&mut self, kind: ChangeKind, from: impl Into<String>, to: impl Into<String>) {
        self.changes.push(Change { file: self.member.clone(), kind, from: from.into(), to: to.into() });
    }

    /// Makes the search path lead to the library that is installed at this path.
    pub fn add_search_path_to(&mut self, library: &Path) {
        let entry = search_path::entry_leading_to(library, self.installed_path());
        self.add_search_path_entry(entry.clone());
        // The libraries of a wheel's programs lie in `NAME.data/data/libexec/`, which pip installs beside `bin/`.
        // auditwheel follows a search path in the unpacked wheel instead, so it needs a second entry through `data/`.
        if self.member.contains(".data/scripts/") {
            self.add_search_path_entry(entry.replacen("/../libexec/", "/../data/libexec/", 1));
        }
    }

    fn add_search_path_entry(&mut self, entry: String) {
        let search_path = &mut self.linkage.search_path;
        if !search_path.iter().any(|known| known.trim_end_matches('/') == entry) {
            search_path.push(entry);
        }
    }

    /// Makes the library that is installed at this path serve a needed name.
    pub fn serve_need_with(&mut self, needed: &str, library: &Path) {
        self.add_search_path_to(library);
        let file_name = library.file_name().unwrap_or_default().to_string_lossy();
        if file_name != needed {
            self.linkage.rename_needed(needed, &file_name);
            self.note(ChangeKind::Needed, needed, file_name);
        }
    }

    /// Adds a needed name. It goes before libc, because libc has empty versions of some of libpthread's functions.
    pub fn also_need(&mut self, library: &str) {
        let needed = &mut self.linkage.needed;
        if needed.iter().any(|name| name == library) {
            return;
        }
        let position = needed.iter().position(|name| name == "libc.so.6").unwrap_or(needed.len());
        needed.insert(position, library.into());
        self.note(ChangeKind::Needed, "", library);
    }

    pub fn drop_need(&mut self, library: &str) {
        self.linkage.needed.retain(|name| name != library);
        self.note(ChangeKind::Needed, library, "");
    }

    pub fn all_changes(&self) -> Vec<Change> {
        let mut changes = self.changes.clone();
        let from = present_search_path(&self.facts).join(":");
        let to = self.linkage.search_path.join(":");
        if from != to {
            changes.push(Change { file: self.member.clone(), kind: ChangeKind::SearchPath, from, to });
        }
        changes
    }
}

fn present_linkage(facts: &Facts) -> Linkage {
    Linkage {
        soname: facts.image.soname.clone(),
        needed: facts.image.needed.clone(),
        search_path: present_search_path(facts),
        versions: facts.image.versions.clone(),
        oldest_kernel: facts.loadable.oldest_kernel,
        ..Linkage::default()
    }
}

fn present_search_path(facts: &Facts) -> Vec<String> {
    match facts.image.runpath.as_ref().or(facts.image.rpath.as_ref()) {
        Some(entries) if !entries.is_empty() => entries.split(':').map(String::from).collect(),
        _ => Vec::new(),
    }
}
