//! Judges each program and library in a process of the loader's model, and turns the model's faults into findings.
//!
//! Programs, Python modules and libraries that nothing needs get a process of their own. A library that is found in
//! such a process is judged there, because it may rely on the search path and the symbols of the file that needs it.
//! The libraries that are left over get a process of their own at the end.

use std::collections::{HashSet, VecDeque};

use super::facts::{Facts, FileKind};
use super::finding::{Ceiling, DlopenObstacle, Finding, Problem};
use super::policy::Opener;
use super::processes::{Processes, Scope};
use super::scan::Scan;
use crate::binary::loader::{Fault, FileId, Import, Loader, Object, Process, Provenance, System};
use crate::catalog::SymbolVersion;
use crate::elf::dynamic::{GLIBC_PRIVATE, VersionEntry};

/// How the names of the C++ library and of libatomic begin. A proper link gives each such import a version.
const RUNTIME_PREFIXES: [&str; 6] = ["_ZSt", "_ZNSt", "_ZNKSt", "_ZNSs", "_ZNKSs", "__atomic_"];

/// The state of one pass over all files, for one target.
struct Pass<'a> {
    scan: &'a Scan,
    loader: &'a Loader<'a>,
    processes: Processes<'a>,
    /// Whether the user has named the program that opens the libraries.
    has_given_opener: bool,
    findings: HashSet<Finding>,
    /// The files that a search path leads to, or that Python imports.
    reachable: HashSet<FileId>,
    out_of_reach: HashSet<OutOfReach>,
}

/// One object that is being judged, in its process.
struct Subject<'a> {
    process: &'a Process,
    scope: Scope,
    object: &'a Object,
    /// The object's name in the report.
    path: String,
    /// Whether the process's library is known to come in by `dlopen`, and not by being linked to a program.
    is_surely_opened: bool,
}

/// A shipped library that another library needs and cannot find. That does no harm if the needed library has been
/// loaded earlier, so it is judged only when all processes are known.
#[derive(PartialEq, Eq, Hash)]
struct OutOfReach {
    needed_by: String,
    needed_name: String,
    library: FileId,
    /// Whether code that the audit does not see may have loaded the library.
    may_be_loaded_unseen: bool,
}

pub fn findings(scan: &Scan, loader: &Loader, given_opener: Option<&Opener>) -> Vec<Finding> {
    let mut pass = Pass {
        scan,
        loader,
        processes: Processes::new(loader, given_opener),
        has_given_opener: given_opener.is_some(),
        findings: HashSet::new(),
        reachable: HashSet::new(),
        out_of_reach: HashSet::new(),
    };
    let (mut first, mut left_over) = order_of_judging(scan, loader.system);
    let mut judged = HashSet::new();
    while let Some(id) = first.pop_front().or_else(|| left_over.pop_front()) {
        let needs_own_process = is_entry_point(scan.file(id)) || !pass.reachable.contains(&id);
        if needs_own_process && judged.insert(id) {
            let not_found = pass.judge_process_of(id);
            first.extend(not_found);
        }
    }
    pass.finish()
}

/// The files to judge first, and the libraries that some other file needs.
fn order_of_judging(scan: &Scan, system: &System) -> (VecDeque<FileId>, VecDeque<FileId>) {
    let mut needed_names = HashSet::new();
    let judged_files = || scan.loadable(system.target.arch).filter(|(_, file)| !file.is_excluded);
    for (_, file) in judged_files() {
        needed_names.extend(file.image.needed.iter().map(String::as_str));
    }
    let mut first = VecDeque::new();
    let mut needed = VecDeque::new();
    for (id, file) in judged_files() {
        let is_needed_by_soname = file.image.soname.as_deref().is_some_and(|soname| needed_names.contains(soname));
        let is_needed = is_needed_by_soname || needed_names.contains(file.file_name());
        if is_needed && !is_entry_point(file) {
            needed.push_back(id);
        } else {
            first.push_back(id);
        }
    }
    (first, needed)
}

/// Whether a file is loaded for its own sake, even if another file also needs it.
fn is_entry_point(file: &Facts) -> bool {
    file.kind == FileKind::Program || file.image.is_python_module
}

impl Pass<'_> {
    /// Judges a file and the libraries that it finds. Returns the shipped files that are needed and not found.
    fn judge_process_of(&mut self, id: FileId) -> Vec<FileId> {
        let file = self.scan.file(id);
        let (process, scope) = self.processes.of(id, file.kind);
        let is_surely_opened = file.image.is_python_module || self.has_given_opener;
        for (index, object) in process.objects.iter().enumerate() {
            if let Provenance::Shipped(found) = object.provenance
                && (found != id || file.image.is_python_module)
            {
                self.reachable.insert(found);
            }
            let Some(path) = self.path_if_judged(object) else { continue };
            if matches!(object.provenance, Provenance::Shipped(found) if self.scan.file(found).is_excluded) {
                self.findings.insert(Finding::new(&file.path, Problem::NeedsExcludedLibrary { library: path.clone() }));
            }
            let subject = Subject { process: &process, scope, object, path, is_surely_opened };
            self.note_libraries_not_found(&subject);
            self.note_private_imports(&subject);
            for fault in self.processes.binder.faults(&process, index) {
                let findings = self.findings_for(&subject, &fault);
                self.findings.extend(findings);
            }
        }
        process.namesakes().filter(|namesake| !self.scan.file(*namesake).is_excluded).collect()
    }

    /// An object's name in the report. `None` for an object that is not the user's to mend, or is judged elsewhere.
    fn path_if_judged(&self, object: &Object) -> Option<String> {
        match object.provenance {
            Provenance::Shipped(id) => Some(self.scan.file(id).path.clone()),
            Provenance::LibraryPath => Some(object.place.as_ref()?.path.display().to_string()),
            Provenance::Server | Provenance::Opener | Provenance::Namesake(_) | Provenance::Missing => None,
        }
    }

    fn note_libraries_not_found(&mut self, subject: &Subject) {
        let Subject { process, object, path, .. } = subject;
        for (name, library) in object.image.needed.iter().zip(&object.libraries) {
            match process.objects[*library].provenance {
                Provenance::Missing if self.loader.system.history.is_part_of_glibc(name) => {
                    self.findings.insert(Finding::new(path, Problem::MissingGlibcLibrary { library: name.clone() }));
                }
                Provenance::Missing => {
                    self.findings.insert(Finding::new(path, Problem::MissingLibrary { library: name.clone() }));
                }
                Provenance::Namesake(namesake) => self.note_out_of_reach(subject, name, namesake),
                _ => {}
            }
        }
    }

    fn note_out_of_reach(&mut self, subject: &Subject, needed_name: &str, library: FileId) {
        let shipped = self.scan.file(library);
        // Nothing is loaded before a program starts.
        if subject.scope == Scope::Program {
            let problem = Problem::UnreachableLibrary { library: needed_name.into(), shipped_as: shipped.path.clone() };
            self.findings.insert(Finding::new(&subject.path, problem));
            return;
        }
        let needers_place = subject.object.place.as_ref();
        let is_in_same_package = needers_place.is_some_and(|place| place.package == shipped.place.package);
        self.out_of_reach.insert(OutOfReach {
            needed_by: subject.path.clone(),
            needed_name: needed_name.into(),
            library,
            may_be_loaded_unseen: subject.scope == Scope::UnknownOpener || !is_in_same_package,
        });
    }

    fn note_private_imports(&mut self, subject: &Subject) {
        let image = &subject.object.image;
        for import in &image.imports {
            if image.version_of(import).is_some_and(|version| version.name == GLIBC_PRIVATE) {
                let problem = Problem::PrivateVersion { targets_glibc: self.loader.system.target.glibc };
                self.findings.insert(Finding::new(&subject.path, problem).blaming(&import.name));
            }
        }
    }

    fn findings_for(&self, subject: &Subject, fault: &Fault) -> Vec<Finding> {
        let finding = |problem| Finding::new(&subject.path, problem);
        let not_openable = if subject.is_surely_opened { Problem::NotOpenable } else { Problem::LinkOnly };
        match *fault {
            Fault::NoVersion { version, library } => {
                let finding = finding(self.lacking_version(version, library));
                blame_imports_at(version, subject.object, finding)
            }
            Fault::Undefined { import, library } => {
                let problem = match library {
                    Some(library) => self.undefined_with_version(subject, import, library),
                    None => self.undefined_without_version(subject, import),
                };
                problem.map_or(Vec::new(), |problem| vec![finding(problem).blaming(&import.name)])
            }
            Fault::UnboundWeak(import) => {
                let is_glibcs_name = self.loader.system.history.loadable_since(import.hash).is_some();
                // A library that is not at hand may define any other name.
                if !is_glibcs_name && subject.process.has_unknown_library() {
                    return Vec::new();
                }
                vec![finding(Problem::UnboundWeakImport).blaming(&import.name)]
            }
            Fault::EarlyMaths(import) => vec![finding(Problem::UnlinkedMaths).blaming(&import.name)],
            Fault::RefusesDlopen => vec![finding(not_openable(DlopenObstacle::Forbidden))],
            Fault::NoStaticTls(bytes) => vec![finding(not_openable(DlopenObstacle::StaticTls { bytes }))],
        }
    }

    /// Tells why `library` lacks a version that a file needs from it.
    fn lacking_version(&self, needed: &VersionEntry, library: &Object) -> Problem {
        let target = &self.loader.system.target;
        let version = needed.name.clone();
        let library_name = needed.needed_from.clone().unwrap_or_default();
        if library.provenance != Provenance::Server {
            return Problem::MissingVersion { version, library: library_name };
        }
        let Some(SymbolVersion { family, number }) = SymbolVersion::parse(&needed.name) else {
            return Problem::UnknownVersion { version, library: library_name, ceiling: None };
        };
        let ceiling = target.ceiling(family).map(|number| Ceiling { family: family.into(), number });
        match ceiling {
            Some(ceiling) if number.is_some() && !target.provides(&version) => {
                Problem::VersionTooNew { version, ceiling }
            }
            _ => Problem::UnknownVersion { version, library: library_name, ceiling },
        }
    }

    /// Tells why an import is not in `library`, where the linker found it.
    fn undefined_with_version(&self, subject: &Subject, import: &Import, library: &Object) -> Option<Problem> {
        let System { target, history, .. } = self.loader.system;
        let version = subject.object.image.version_of(import)?;
        let library_name = version.needed_from.as_deref()?;
        let is_targets_glibc = library.provenance == Provenance::Server && history.is_part_of_glibc(library_name);
        // A private symbol may change in any release, so no release can be named as its first.
        if is_targets_glibc && version.name != GLIBC_PRIVATE {
            let since = history.versioned_since(library_name, import.hash, &version.name);
            let later_release = since.filter(|since| *since > target.glibc);
            return Some(Problem::MissingGlibcSymbol { since: later_release, targets: target.glibc });
        }
        Some(Problem::UndefinedAtVersion { version: version.name.clone(), library: library_name.into() })
    }

    /// Tells why nothing in the process defines an import. `None` if a library that is not at hand may define it.
    fn undefined_without_version(&self, subject: &Subject, import: &Import) -> Option<Problem> {
        let System { target, history, .. } = self.loader.system;
        // The program that opens a library may have opened any other shipped library before.
        let may_be_loaded_earlier = subject.scope != Scope::Program && self.loader.files.any_exports(import.hash);
        let since = history.loadable_since(import.hash);
        if !may_be_loaded_earlier && since.is_some_and(|since| since > target.glibc) {
            return Some(Problem::MissingGlibcSymbol { since, targets: target.glibc });
        }
        if subject.process.has_unknown_library() {
            return None;
        }
        let is_opener_unknown = subject.scope == Scope::UnknownOpener;
        if may_be_loaded_earlier {
            return Some(if is_opener_unknown { Problem::LeftToOpener } else { Problem::LoadOrder { library: None } });
        }
        let cxx_versions = history.cxx_versions(import.hash);
        if let Some(version) = cxx_versions.first()
            && !cxx_versions.iter().any(|version| target.provides(version))
        {
            return Some(Problem::MissingCxxSymbol { version });
        }
        if !is_opener_unknown {
            return Some(Problem::UndefinedSymbol);
        }
        let has_runtime_prefix = RUNTIME_PREFIXES.iter().any(|prefix| import.name.starts_with(prefix));
        let is_from_runtime = has_runtime_prefix || !cxx_versions.is_empty();
        Some(if is_from_runtime { Problem::UnlinkedRuntime } else { Problem::LeftToOpener })
    }

    fn finish(self) -> Vec<Finding> {
        let mut findings: Vec<_> = self.out_of_reach.iter().map(|need| self.judge_out_of_reach(need)).collect();
        findings.extend(self.findings);
        findings
    }

    fn judge_out_of_reach(&self, need: &OutOfReach) -> Finding {
        let shipped = self.scan.file(need.library);
        let library = need.needed_name.clone();
        let may_be_loaded = need.may_be_loaded_unseen || self.reachable.contains(&need.library);
        let under_needed_name = shipped.place.with_path(shipped.place.path.with_file_name(&library));
        let problem = if !may_be_loaded {
            Problem::UnreachableLibrary { library, shipped_as: shipped.path.clone() }
        } else if self.loader.files.at(&under_needed_name) == Some(need.library) {
            Problem::LoadOrder { library: Some(library) }
        } else {
            Problem::MisnamedLibrary { library, file_name: shipped.file_name().into() }
        };
        Finding::new(&need.needed_by, problem)
    }
}

/// A copy of the finding for each import at this version. A version that no import uses gets the finding itself.
fn blame_imports_at(version: &VersionEntry, object: &Object, finding: Finding) -> Vec<Finding> {
    let imports = object.image.imports.iter().filter(|import| import.version == Some(version.index));
    let blamed: Vec<_> = imports.map(|import| finding.clone().blaming(&import.name)).collect();
    if blamed.is_empty() { vec![finding] } else { blamed }
}
