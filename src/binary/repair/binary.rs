//! One program or library of the result, and the changes that are planned for it.

use std::path::{Path, PathBuf};

use super::report::{Change, ChangeKind};
use crate::binary::audit::Facts;
use crate::elf::edit::Linkage;

pub struct Binary {
    /// Its path in the wheel or the folder.
    pub member: String,
    pub facts: Facts,
    /// The file on this machine that it is a copy of.
    pub original: Option<PathBuf>,
    pub is_bundled: bool,
    pub linkage: Linkage,
    pub changes: Vec<Change>,
    /// Where the file that led to it found its libraries.
    pub inherited_folders: Vec<PathBuf>,
}

pub fn is_relative_to_origin(entry: &str) -> bool {
    ["$ORIGIN", "${ORIGIN}"].iter().any(|origin| entry.starts_with(origin))
}

impl Binary {
    pub fn new(member: String, facts: Facts, original: Option<PathBuf>) -> Self {
        let linkage = as_it_is(&facts);
        Self { member, facts, original, is_bundled: false, linkage, changes: Vec::new(), inherited_folders: Vec::new() }
    }

    pub fn needs_editing(&self) -> bool {
        self.linkage != as_it_is(&self.facts)
    }

    pub fn old_search_path(&self) -> Vec<String> {
        as_it_is(&self.facts).search_path
    }

    pub fn note(&mut self, kind: ChangeKind, from: impl Into<String>, to: impl Into<String>) {
        self.changes.push(Change { file: self.member.clone(), kind, from: from.into(), to: to.into() });
    }

    /// Lets its search path lead to a library that is installed at this path.
    pub fn reach(&mut self, library: &Path) {
        let way = pathdiff::diff_paths(library.with_file_name(""), self.facts.place.path.with_file_name(""));
        let entry = Path::new("$ORIGIN").join(way.unwrap_or_default());
        let entry = entry.to_string_lossy().trim_end_matches('/').to_owned();
        // auditwheel follows a search path in the unpacked wheel, where scripts/ lies beside data/.
        let unpacked =
            self.member.contains(".data/scripts/").then(|| entry.replacen("/../libexec/", "/../data/libexec/", 1));
        for entry in [entry].into_iter().chain(unpacked) {
            if !self.linkage.search_path.iter().any(|known| known.trim_end_matches('/') == entry) {
                self.linkage.search_path.push(entry);
            }
        }
    }

    /// Lets the library at this path serve a needed name.
    pub fn link(&mut self, needed: &str, library: &Path) {
        self.reach(library);
        let name = library.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if name != needed {
            let of_versions = self.linkage.versions.values_mut().filter_map(|version| version.needed_from.as_mut());
            for mention in self.linkage.needed.iter_mut().chain(of_versions).filter(|mention| *mention == needed) {
                mention.clone_from(&name);
            }
            self.note(ChangeKind::Needed, needed, name);
        }
    }

    /// A library goes before libc, which has empty versions of some of libpthread's functions.
    pub fn also_need(&mut self, library: &str) {
        let needed = &mut self.linkage.needed;
        if !needed.iter().any(|name| name == library) {
            needed.insert(needed.iter().position(|name| name == "libc.so.6").unwrap_or(needed.len()), library.into());
            self.note(ChangeKind::Needed, "", library);
        }
    }

    pub fn all_changes(&self) -> Vec<Change> {
        let (from, to) = (self.old_search_path().join(":"), self.linkage.search_path.join(":"));
        let search_path = Change { file: self.member.clone(), kind: ChangeKind::SearchPath, from, to };
        self.changes.iter().cloned().chain((search_path.from != search_path.to).then_some(search_path)).collect()
    }
}

fn as_it_is(Facts { image, loadable, .. }: &Facts) -> Linkage {
    let search_path = image.runpath.iter().chain(&image.rpath).filter(|path| !path.is_empty());
    Linkage {
        soname: image.soname.clone(),
        needed: image.needed.clone(),
        search_path: search_path.flat_map(|path| path.split(':')).map(String::from).collect(),
        versions: image.versions.clone(),
        oldest_kernel: loadable.oldest_kernel,
        ..Linkage::default()
    }
}
