//! Loads each program and library in the loader's model, and words what goes wrong.

use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::Policy;
use super::facts::{Facts, FileKind};
use super::finding::{Finding, Problem};
use super::scan::Scan;
use crate::base::error::Hint;
use crate::base::names::Arch;
use crate::binary::loader::{
    Fault, FileId, Files, Image, Import, Layout, Loader, Object, Place, Process, Provenance, System,
};
use crate::catalog::SymbolVersion;
use crate::elf::dynamic::VersionEntry;

/// How the names of the C++ library and of libatomic begin. A proper link gives each a version.
const RUNTIME_PREFIXES: [&str; 6] = ["_ZSt", "_ZNSt", "_ZNKSt", "_ZNSs", "_ZNKSs", "__atomic_"];

/// The program that opens the libraries.
pub struct Host {
    image: Arc<Image>,
    place: Option<Place>,
}

impl Host {
    pub fn read(program: &Path, arch: Arch) -> Result<Self> {
        let image = Image::open(program, arch)
            .with_context(|| format!("cannot use {} as the program that loads them", program.display()))
            .hint("give --loaded-by the program's own file, not a script that starts it")?;
        Ok(Self { image: image.into(), place: Some(Place::on_disk(program).real()) })
    }

    fn like(image: Image) -> Self {
        Self { image: image.into(), place: None }
    }
}

/// How much is known of the process that a file is loaded into.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Program,
    /// Its host is known, but not what else that has opened.
    KnownHost,
    UnknownHost,
}

struct Judge<'a> {
    scan: &'a Scan,
    loader: Loader<'a>,
    given_host: Option<&'a Host>,
    python: Host,
    unknown_host: Host,
    findings: HashSet<Finding>,
    /// The files that a search path leads to, or that Python imports.
    reachable: HashSet<FileId>,
    out_of_reach: HashSet<OutOfReach>,
}

/// A shipped library that a file needs and cannot find. It may have been loaded by then.
#[derive(PartialEq, Eq, Hash)]
struct OutOfReach {
    needed_by: String,
    name: String,
    library: FileId,
    /// Whether that is so even if nothing else among the files leads to it.
    may_be_loaded: bool,
}

pub fn findings(scan: &Scan, files: &Files, system: &System, policy: &Policy) -> Vec<Finding> {
    let mut judge = Judge {
        scan,
        loader: Loader::new(files, system, &policy.library_path),
        given_host: policy.host.as_ref(),
        python: Host::like(Image::python()),
        unknown_host: Host::like(Image::unknown_host()),
        findings: HashSet::new(),
        reachable: HashSet::new(),
        out_of_reach: HashSet::new(),
    };
    // A library that another file needs is judged there, because it may rely on that file's search path.
    let loadable: Vec<_> = scan.loadable(system.target.arch).collect();
    let needed: HashSet<&str> = loadable.iter().flat_map(|(_, file)| &file.image.needed).map(|name| &**name).collect();
    let is_needed = |file: &Facts| {
        file.image.soname.as_deref().into_iter().chain([file.file_name()]).any(|name| needed.contains(name))
    };
    let is_entry = |file: &Facts| file.kind == FileKind::Program || file.image.is_python_module;
    let (first, later): (Vec<_>, Vec<_>) =
        loadable.into_iter().partition(|(_, file)| is_entry(file) || !is_needed(file));
    let mut first: VecDeque<_> = first.into_iter().map(|(id, _)| id).collect();
    let (mut later, mut judged) = (later.into_iter().map(|(id, _)| id), HashSet::new());
    while let Some(id) = first.pop_front().or_else(|| later.next()) {
        if (is_entry(&scan.files[id.0]) || !judge.reachable.contains(&id)) && judged.insert(id) {
            first.extend(judge.load(id));
        }
    }
    judge.finish()
}

impl Judge<'_> {
    /// Returns the shipped files that it needs and does not find.
    fn load(&mut self, id: FileId) -> Vec<FileId> {
        let file = &self.scan.files[id.0];
        let (process, scope) = self.process_of(id, file);
        let is_surely_opened = file.image.is_python_module || self.given_host.is_some();
        let mut not_found = Vec::new();
        for (index, object) in process.objects.iter().enumerate() {
            let path = match object.provenance {
                Provenance::Shipped(own) => {
                    self.reachable.extend((own != id || file.image.is_python_module).then_some(own));
                    self.scan.files[own.0].path.clone()
                }
                Provenance::LibraryPath => object.place.iter().map(|place| place.path.display().to_string()).collect(),
                Provenance::NotFound(stand_in) => {
                    not_found.extend(stand_in);
                    continue;
                }
                Provenance::Server | Provenance::Host => continue,
            };
            self.note_libraries(&process, object, &path, scope);
            for fault in self.loader.faults(&process, index) {
                let unopenable = if is_surely_opened { Problem::NotOpenable } else { Problem::LinkOnly };
                let findings = match fault {
                    Fault::NoVersion { version, library } => self.no_version(object, &path, version, library),
                    Fault::Undefined { import, library: Some(library) } => {
                        Vec::from_iter(self.undefined_in(library, object, &path, import))
                    }
                    Fault::Undefined { import, library: None } => {
                        Vec::from_iter(self.undefined(&process, scope, &path, import))
                    }
                    Fault::EarlyMaths(import) => {
                        vec![Finding::new(Problem::UnlinkedMaths, &path, "libm.so.6", "").blaming(&import.name)]
                    }
                    Fault::RefusesDlopen => vec![Finding::new(unopenable, &path, "it was linked with -z nodlopen", "")],
                    Fault::NoStaticTls(bytes) => {
                        let cause =
                            format!("{bytes} bytes of static thread-local storage do not fit in the spare 1664");
                        vec![Finding::new(unopenable, &path, cause, "")]
                    }
                };
                self.findings.extend(findings);
            }
            let is_private = |import: &&Import| {
                object.image.version_of(import).is_some_and(|version| version.name == "GLIBC_PRIVATE")
            };
            for import in object.image.imports.iter().filter(is_private) {
                let limit = format!("GLIBC_{}", self.loader.system.target.glibc);
                self.findings
                    .insert(Finding::new(Problem::PrivateVersion, &path, "GLIBC_PRIVATE", limit).blaming(&import.name));
            }
        }
        not_found
    }

    fn process_of(&self, id: FileId, file: &Facts) -> (Process, Scope) {
        let at = |place: Place| Object::new(&file.image, Provenance::Shipped(id), Some(place));
        if file.kind == FileKind::Program {
            return (self.loader.start(at(file.place.real())), Scope::Program);
        }
        let is_for_python = file.image.is_python_module || file.place.layout() == Some(Layout::Wheel);
        let (host, scope) = match self.given_host.or(is_for_python.then_some(&self.python)) {
            Some(host) => (host, Scope::KnownHost),
            None => (&self.unknown_host, Scope::UnknownHost),
        };
        let open = |place| self.loader.open(Object::new(&host.image, Provenance::Host, host.place.clone()), at(place));
        // A library's $ORIGIN is the folder of the path that opens it, which may be a link's or its own.
        let process = open(file.place.clone());
        let lacks_one = process.objects.iter().any(|object| matches!(object.provenance, Provenance::NotFound(_)));
        (if lacks_one && file.place.path.is_symlink() { open(file.place.real()) } else { process }, scope)
    }

    fn note_libraries(&mut self, process: &Process, object: &Object, path: &str, scope: Scope) {
        for (name, library) in object.image.needed.iter().zip(&object.libraries) {
            match process.objects[*library].provenance {
                Provenance::NotFound(None) => {
                    self.findings.insert(Finding::new(Problem::MissingLibrary, path, name, ""));
                }
                Provenance::NotFound(Some(library)) if scope == Scope::Program => {
                    let found_at = &self.scan.files[library.0].path;
                    self.findings.insert(Finding::new(Problem::UnreachableLibrary, path, name, found_at));
                }
                Provenance::NotFound(Some(library)) => {
                    let is_in_another = object.place.as_ref().map(|place| &place.package)
                        != Some(&self.scan.files[library.0].place.package);
                    let may_be_loaded = scope == Scope::UnknownHost || is_in_another;
                    self.out_of_reach.insert(OutOfReach {
                        needed_by: path.into(),
                        name: name.clone(),
                        library,
                        may_be_loaded,
                    });
                }
                _ => {}
            }
        }
    }

    fn no_version(&self, object: &Object, path: &str, version: &VersionEntry, library: &Object) -> Vec<Finding> {
        let target = &self.loader.system.target;
        let parsed = SymbolVersion::parse(&version.name);
        let ceiling =
            parsed.as_ref().and_then(|version| Some(format!("{}_{}", version.family, target.ceiling(version.family)?)));
        let is_numbered = parsed.is_some_and(|version| version.number.is_some());
        let library_name = version.needed_from.clone().unwrap_or_default();
        let (kind, limit) = match (library.provenance, ceiling) {
            (Provenance::Server, Some(ceiling)) if is_numbered && !target.provides(&version.name) => {
                (Problem::VersionTooNew, ceiling)
            }
            (Provenance::Server, ceiling) => (Problem::UnknownVersion, ceiling.unwrap_or(library_name)),
            _ => (Problem::MissingVersion, library_name),
        };
        let finding = Finding::new(kind, path, &version.name, limit);
        let users = object.image.imports.iter().filter(|import| import.version == Some(version.index));
        let blamed: Vec<_> = users.map(|import| finding.clone().blaming(&import.name)).collect();
        if blamed.is_empty() { vec![finding] } else { blamed }
    }

    /// An import with a version.
    fn undefined_in(&self, library: &Object, object: &Object, path: &str, import: &Import) -> Option<Finding> {
        let System { target, tables, .. } = self.loader.system;
        let version = object.image.version_of(import)?;
        let name = version.needed_from.as_deref()?;
        Some(if library.provenance == Provenance::Server && tables.is_part_of_glibc(name) {
            let since = tables.versioned_since(name, import.hash, &version.name).filter(|since| *since > target.glibc);
            Finding::newer_glibc(path, &import.name, since, target)
        } else {
            Finding::new(Problem::UndefinedSymbol, path, &version.name, name).blaming(&import.name)
        })
    }

    /// An import with no version.
    fn undefined(&self, process: &Process, scope: Scope, path: &str, import: &Import) -> Option<Finding> {
        let System { target, tables, .. } = self.loader.system;
        let is_shipped = scope != Scope::Program && self.loader.files.any_exports(import.hash);
        if let Some(since) = tables.loadable_since(import.hash).filter(|since| *since > target.glibc && !is_shipped) {
            return Some(Finding::newer_glibc(path, &import.name, Some(since), target));
        }
        if process.has_unknown_library() {
            return None;
        }
        let cxx_versions: Vec<_> = tables.cxx_versions(import.hash).collect();
        let is_runtime =
            !cxx_versions.is_empty() || RUNTIME_PREFIXES.iter().any(|prefix| import.name.starts_with(prefix));
        let too_new = cxx_versions
            .first()
            .filter(|_| !is_shipped && !cxx_versions.iter().any(|version| target.provides(version)));
        let finding = match (too_new, scope) {
            (Some(version), _) => Finding::new(Problem::MissingSymbol, path, version, "libstdc++"),
            (_, Scope::UnknownHost) if is_runtime && !is_shipped => {
                Finding::new(Problem::UnlinkedRuntime, path, "", "")
            }
            (_, Scope::UnknownHost) => Finding::new(Problem::LeftToHost, path, "", ""),
            _ if is_shipped => Finding::new(Problem::LoadOrder, path, "a library that it does not name", ""),
            _ => Finding::new(Problem::UndefinedSymbol, path, "", ""),
        };
        Some(finding.blaming(&import.name))
    }

    fn finish(self) -> Vec<Finding> {
        let word = |OutOfReach { needed_by, name, library, may_be_loaded }| {
            let file = &self.scan.files[library.0];
            let has_that_name =
                self.loader.files.at(&file.place.with_path(file.place.path.with_file_name(&name))) == Some(library);
            if !may_be_loaded && !self.reachable.contains(&library) {
                Finding::new(Problem::UnreachableLibrary, &needed_by, name, &file.path)
            } else if has_that_name {
                Finding::new(Problem::LoadOrder, &needed_by, name, "")
            } else {
                Finding::new(Problem::MisnamedLibrary, &needed_by, name, file.file_name())
            }
        };
        self.out_of_reach.into_iter().map(word).chain(self.findings).collect()
    }
}
