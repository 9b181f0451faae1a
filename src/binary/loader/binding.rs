//! Finds what stops a process after its files have been found: a symbol version that a library lacks, an import
//! that nothing defines, and the limits of `dlopen`.
//!
//! Each version that a file needs names the library in which the linker found it. That library is called the
//! linked library here. Objects are given by their indexes in the process.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use super::image::{Image, Import, LIBM};
use super::order;
use super::process::{Object, Process};
use super::system::System;
use crate::elf::dynamic::VersionEntry;

/// The static thread-local storage that glibc keeps spare for the libraries that a process opens later.
pub const SPARE_STATIC_TLS_BYTES: u64 = 1664;
/// Rounding for alignment can add up to this much to the spare storage.
const STATIC_TLS_ROUNDING_BYTES: u64 = 64;

pub enum Fault<'a> {
    /// The linked library does not define a version that the file needs.
    NoVersion { version: &'a VersionEntry, library: &'a Object },
    /// Nothing defines an import. `library` is the linked library, if the import has a version.
    Undefined { import: &'a Import, library: Option<&'a Object> },
    /// Nothing defines a weak import, and yet its address is not null. The program's test for the function succeeds,
    /// and the call then jumps to address 0.
    UnboundWeak(&'a Import),
    /// The file uses an indirect function of libm without needing libm. The loader then runs libm's code before
    /// it has relocated libm, and crashes.
    EarlyMaths(&'a Import),
    /// The file comes in by `dlopen`, which it forbids.
    RefusesDlopen,
    /// The opened libraries together take this many bytes of static thread-local storage, which do not fit.
    NoStaticTls(u64),
}

pub struct Binder<'a> {
    system: &'a System<'a>,
    /// The answers of `unsettled_imports`. A key holds the address of an object's image, and then the addresses of
    /// its libraries' images. A value holds positions in the object's list of imports.
    unsettled: RefCell<HashMap<Vec<*const Image>, Rc<[usize]>>>,
}

impl<'a> Binder<'a> {
    pub fn new(system: &'a System<'a>) -> Self {
        Self { system, unsettled: RefCell::default() }
    }

    /// All that is wrong with one object of a process.
    pub fn faults<'p>(&self, process: &'p Process, index: usize) -> Vec<Fault<'p>> {
        let image = &*process.objects[index].image;
        let mut faults = Vec::new();

        let lacking = lacking_versions(process, index);
        for &(version, library) in &lacking {
            // Without the target's files, a library is modelled from the symbol history, which may end too early.
            if !self.system.has_unrecorded_version(&version.name) {
                faults.push(Fault::NoVersion { version, library });
            }
        }

        let lacking_indexes = indexes_of(&lacking);
        for import in self.unsettled_imports(process, index) {
            // The fault of a lacking version covers the imports at that version.
            let is_covered = import.version.is_some_and(|version| lacking_indexes.contains(&version));
            let linked = image.version_of(import).and_then(|version| linked_library(process, index, version));
            if !is_covered && !self.binds(process, index, import, linked) {
                faults.push(if import.weak && import.has_fixed_address {
                    Fault::UnboundWeak(import)
                } else {
                    Fault::Undefined { import, library: linked.map(|linked| &process.objects[linked]) }
                });
            }
            if self.needs_maths_early(process, index, import) {
                faults.push(Fault::EarlyMaths(import));
            }
        }
        for import in &image.optional_imports {
            if import.has_fixed_address && !self.binds(process, index, import, None) {
                faults.push(Fault::UnboundWeak(import));
            }
            if self.needs_maths_early(process, index, import) {
                faults.push(Fault::EarlyMaths(import));
            }
        }

        faults.extend(dlopen_faults(process, index));
        faults
    }

    /// Whether an object's faults follow from the libraries that it names, whatever else the process has.
    pub fn depends_only_on_own_libraries(&self, process: &Process, index: usize) -> bool {
        let image = &*process.objects[index].image;
        // All opened libraries share the spare static storage, so any other library can use it up.
        if image.static_tls_bytes > 0 {
            return false;
        }
        // If the object does not name a linked library, only another object can bring that library in.
        let mut needed_versions = image.versions.values().filter(|version| version.needed_from.is_some());
        if needed_versions.any(|version| own_library(process, index, version).is_none()) {
            return false;
        }
        // `Fault::EarlyMaths` depends on whether any object loads libm, and on the order of all objects.
        if let Some(libm) = self.system.library(LIBM)
            && image.optional_imports.iter().any(|import| libm.indirect_maths.contains(&import.hash))
        {
            return false;
        }
        // Any other object may define an unsettled import. That matters unless the import's version is a fault anyway.
        let lacking_indexes = indexes_of(&lacking_versions(process, index));
        let is_covered = |import: &&Import| import.version.is_some_and(|version| lacking_indexes.contains(&version));
        self.unsettled_imports(process, index).iter().all(is_covered)
    }

    /// The imports of an object that the libraries which it names do not define. Only these few imports need a
    /// search of the whole process. The answer is remembered, because one file is part of many processes.
    fn unsettled_imports<'p>(&self, process: &'p Process, index: usize) -> Vec<&'p Import> {
        let object = &process.objects[index];
        let imports = &object.image.imports;
        let mut key = vec![Arc::as_ptr(&object.image)];
        key.extend(object.libraries.iter().map(|library| Arc::as_ptr(&process.objects[*library].image)));

        let is_unsettled = |position: &usize| !self.is_settled(process, index, &imports[*position]);
        let mut remembered = self.unsettled.borrow_mut();
        let positions = remembered.entry(key).or_insert_with(|| (0..imports.len()).filter(is_unsettled).collect());
        positions.iter().map(|position| &imports[*position]).collect()
    }

    /// Whether a library that the object names defines the import, so that no search of the process is needed.
    fn is_settled(&self, process: &Process, index: usize, import: &Import) -> bool {
        let object = &process.objects[index];
        let Some(version) = object.image.version_of(import) else {
            return object.libraries.iter().any(|library| process.objects[*library].image.defines(import, None));
        };
        let Some(library) = own_library(process, index, version) else { return false };
        let library = &process.objects[library].image;
        library.defines(import, Some(&version.name)) && !self.aborts_at(library)
    }

    /// Searches the whole process for an import's definition, and returns whether the loader is satisfied.
    fn binds(&self, process: &Process, index: usize, import: &Import, linked: Option<usize>) -> bool {
        let version = process.objects[index].image.version_of(import);
        let version_name = version.map(|version| version.name.as_str());
        for (candidate, Object { image, .. }) in process.objects.iter().enumerate() {
            // A program defines its own copy of a library's variable, but the loader needs the original.
            if candidate == index {
                continue;
            }
            let is_linked = linked == Some(candidate);
            // A linked library that is not at hand is trusted to have what the linker found in it.
            if is_linked && !image.has_listed_exports() {
                return true;
            }
            if image.defines(import, version_name) {
                let aborts = is_linked && self.aborts_at(image);
                return !aborts;
            }
            if is_linked && self.system.stops_at_linked_library() {
                return false;
            }
        }
        import.weak && !import.has_fixed_address
    }

    /// Whether the loader aborts when it finds a versioned import's name in this linked library. The loader asserts
    /// that a library which had versions at link time still has some.
    fn aborts_at(&self, linked_library: &Image) -> bool {
        let has_lost_its_versions = linked_library.has_listed_exports() && linked_library.versions.is_empty();
        has_lost_its_versions && self.system.checks_assertions()
    }

    /// Whether the loader looks this import up in libm before it has relocated libm. See `Fault::EarlyMaths`.
    fn needs_maths_early(&self, process: &Process, index: usize, import: &Import) -> bool {
        let Some(libm) = process.named(LIBM) else { return false };
        // An import with a version was linked with its library, so the loader relocates that library first.
        if import.version.is_some() || !process.objects[libm].image.indirect_maths.contains(&import.hash) {
            return false;
        }
        let waits_for_first_call = import.is_lazy && process.first_opened.is_none();
        if waits_for_first_call {
            return false;
        }
        let is_defined_before_libm = process.objects[..libm].iter().any(|object| object.image.defines(import, None));
        !is_defined_before_libm && self.is_relocated_before(process, index, libm)
    }

    fn is_relocated_before(&self, process: &Process, object: usize, other: usize) -> bool {
        let order =
            if self.system.sorts_depth_first() { order::depth_first(process) } else { order::by_moving(process) };
        let position_of = |wanted: usize| order.iter().position(|index| *index == wanted);
        match (position_of(object), position_of(other)) {
            (Some(own_position), Some(others_position)) => own_position <= others_position,
            // An object that is not in the order was relocated when the program started.
            _ => false,
        }
    }
}

/// Each version that an object needs and does not get, with the linked library. The loader goes by the file's
/// list of versions, whether or not a symbol uses them.
fn lacking_versions(process: &Process, index: usize) -> Vec<(&VersionEntry, &Object)> {
    let mut lacking = Vec::new();
    for version in process.objects[index].image.versions.values() {
        let Some(linked) = linked_library(process, index, version) else { continue };
        let library = &process.objects[linked];
        // The loader only warns of a weak version, and of a library that has no versions at all.
        let has_versions = library.image.own_versions().next().is_some();
        if !version.weak && has_versions && !library.image.defines_version(&version.name) {
            lacking.push((version, library));
        }
    }
    lacking
}

fn indexes_of(versions: &[(&VersionEntry, &Object)]) -> HashSet<u16> {
    versions.iter().map(|(version, _)| version.index).collect()
}

fn dlopen_faults(process: &Process, index: usize) -> Vec<Fault<'static>> {
    let mut faults = Vec::new();
    let first_opened = match process.first_opened {
        Some(first_opened) if index >= first_opened => first_opened,
        _ => return faults,
    };
    let image = &process.objects[index].image;
    if image.refuses_dlopen {
        faults.push(Fault::RefusesDlopen);
    }
    if image.static_tls_bytes > 0 {
        let sizes = process.objects[first_opened..].iter().map(|object| object.image.static_tls_bytes);
        let total_bytes = sizes.fold(0, u64::saturating_add);
        if total_bytes > SPARE_STATIC_TLS_BYTES + STATIC_TLS_ROUNDING_BYTES {
            faults.push(Fault::NoStaticTls(total_bytes));
        }
    }
    faults
}

/// The linked library of a version that an object needs. `None` for a version that the object defines itself.
fn linked_library(process: &Process, index: usize, version: &VersionEntry) -> Option<usize> {
    let name = version.needed_from.as_ref()?;
    own_library(process, index, version).or_else(|| process.named(name))
}

/// Like `linked_library`, but only if the object also names that library among those that it needs.
fn own_library(process: &Process, index: usize, version: &VersionEntry) -> Option<usize> {
    let object = &process.objects[index];
    let name = version.needed_from.as_ref()?;
    let position = object.image.needed.iter().position(|needed| needed == name)?;
    object.libraries.get(position).copied()
}
