//! One program or library of the result, and the changes that are planned for it.
//!
//! `facts` describes the file as it is, and never changes. `linkage` starts out saying the same, and is changed
//! step by step into what the file is to become.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::bundle::{JarMember, Stripper};
use super::report::{Change, ChangeKind};
use crate::binary::audit::Facts;
use crate::binary::loader::search_path::{self, Entry};
use crate::elf::edit::{self, Linkage};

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
    /// For a bundled library, the index in the shipment of the first binary that needed it.
    pub first_user: Option<usize>,
    /// For a library that was taken from the host, the name that it has until `bundle::settle_names`.
    pub draft_name: Option<String>,
    /// The links in other folders by which the file can be opened.
    pub other_paths: Vec<PathBuf>,
    pub in_jar: Option<JarMember>,
    /// For a jar's library, the folder that is being repaired and the absolute path that this folder will have.
    pub folder_and_final_path: Option<(PathBuf, PathBuf)>,
    /// Present if the file is to be stripped.
    pub stripper: Option<Arc<Stripper>>,
    /// The changes to report, apart from a change of the search path.
    changes: Vec<Change>,
}

impl Binary {
    pub fn new(member: String, facts: Facts, original: Option<PathBuf>) -> Self {
        let linkage = present_linkage(&facts);
        Self {
            member,
            facts,
            original,
            is_bundled: false,
            linkage,
            inherited_folders: Vec::new(),
            first_user: None,
            draft_name: None,
            other_paths: Vec::new(),
            in_jar: None,
            folder_and_final_path: None,
            stripper: None,
            changes: Vec::new(),
        }
    }

    /// Where the file lies once it is installed.
    pub fn installed_path(&self) -> &Path {
        &self.facts.place.path
    }

    pub fn needs_editing(&self) -> bool {
        self.is_bundled || self.stripper.is_some() || self.has_new_linkage()
    }

    fn has_new_linkage(&self) -> bool {
        self.linkage != present_linkage(&self.facts)
    }

    /// Makes the planned changes to the file at `path`, which is a copy of the binary as it is.
    pub fn apply(&self, path: &Path) -> Result<()> {
        if let Some(stripper) = &self.stripper {
            stripper.strip(self, path)?;
        }
        if self.has_new_linkage() {
            edit::apply(path, &self.linkage)?;
        }
        Ok(())
    }

    /// The mode for a bundled copy. It grants others nothing that the original does not, and its owner may edit it.
    pub fn bundled_mode(&self) -> Result<u32> {
        let Some(original) = &self.original else { return Ok(0o755) };
        Ok(fs_err::metadata(original)?.permissions().mode() & 0o755 | 0o600)
    }

    /// What messages call the file that this binary is made from.
    pub fn name_of_input(&self) -> String {
        if let Some(bundling) = self.changes.iter().find(|change| change.kind == ChangeKind::Bundled) {
            return as_seen_from_here(Path::new(&bundling.from));
        }
        let Some(original) = &self.original else { return self.facts.path.clone() };
        let mut parts = vec![as_seen_from_here(original)];
        if let Some(member) = &self.in_jar {
            parts.extend_from_slice(&member.names);
        }
        parts.join("!")
    }

    /// Whether one of this binary's needed names is the name of `library`.
    pub fn needs(&self, library: &Self) -> bool {
        let file_name = library.member.rsplit(['/', '!']).next();
        let names_it =
            |name: &String| Some(name.as_str()) == file_name || Some(name) == library.linkage.soname.as_ref();
        self.linkage.needed.iter().any(names_it)
    }

    /// For a jar's library, the result's folder, if the repair adds an absolute path into that folder.
    pub fn newly_tied_folder(&self) -> Option<&Path> {
        let (_, final_path) = self.folder_and_final_path.as_ref()?;
        let present = present_search_path(&self.facts);
        self.linkage.search_path.iter().any(|entry| !present.contains(entry)).then_some(final_path)
    }

    /// Whether the repair has taken an entry out of the search path.
    pub fn has_lost_search_path_entry(&self) -> bool {
        present_search_path(&self.facts).iter().any(|entry| !self.linkage.search_path.contains(entry))
    }

    /// Puts each text that may hold the name of a bundled library through `renamed`.
    pub fn rename_bundled_libraries(&mut self, renamed: &impl Fn(&str) -> String) {
        for name in self.linkage.needed.clone() {
            self.linkage.rename_needed(&name, &renamed(&name));
        }
        for entry in &mut self.linkage.search_path {
            *entry = renamed(entry);
        }
        if self.draft_name.take().is_some() {
            let new_member = renamed(&self.member);
            // Only the last parts of the path are the library's own, and they are the same as the member's.
            let path = &mut self.facts.place.path;
            let own_parts: Vec<_> = new_member.rsplit('/').take(2).collect();
            for _ in &own_parts {
                path.pop();
            }
            path.extend(own_parts.iter().rev());
            self.member = new_member;
            self.linkage.soname = self.linkage.soname.as_deref().map(renamed);
        }
        for change in &mut self.changes {
            change.file.clone_from(&self.member);
            change.to = renamed(&change.to);
        }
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
        if let Some((folder, final_path)) = &self.folder_and_final_path {
            let inner_path = library.strip_prefix(folder).unwrap_or(library);
            let library_folder = final_path.join(inner_path).with_file_name("");
            let entry = library_folder.to_string_lossy().trim_end_matches('/').to_owned();
            return self.add_search_path_entry(entry);
        }
        let entry = search_path::entry_leading_to(library, self.installed_path());
        self.add_search_path_entry(entry.clone());
        // The libraries of a wheel's programs lie in `NAME.data/data/libexec/`, which pip installs beside `bin/`.
        // auditwheel follows a search path in the unpacked wheel instead, so it needs a second entry through `data/`.
        if self.member.contains(".data/scripts/") {
            self.add_search_path_entry(entry.replacen("/../libexec/", "/../data/libexec/", 1));
        }
        self.add_search_paths_from_links_to(library);
    }

    /// Makes the search path lead to a library from each other folder in which the file can be opened.
    pub fn add_search_paths_from_links_to(&mut self, library: &Path) {
        for other_path in self.other_paths.clone() {
            self.add_search_path_entry(search_path::entry_leading_to(library, &other_path));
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

/// A path below the working folder is shown from there, as the user has most likely typed it.
fn as_seen_from_here(path: &Path) -> String {
    let working_folder = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(working_folder).unwrap_or(path).display().to_string()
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
