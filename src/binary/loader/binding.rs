//! What stops a process whose files have been found: versions, symbols and the limits of `dlopen`.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use super::image::{Exports, Image, Import};
use super::order;
use super::process::{Loader, Object, Process};
use super::system::System;
use crate::elf::dynamic::VersionEntry;

/// The spare static thread-local storage of a process, 1,664 bytes, and the most that alignment adds.
const STATIC_TLS_ROOM: u64 = 1664 + 64;

pub enum Fault<'a> {
    NoVersion {
        version: &'a VersionEntry,
        library: &'a Object,
    },
    /// `library` is where the link found a versioned symbol.
    Undefined {
        import: &'a Import,
        library: Option<&'a Object>,
    },
    /// A function of libm's, which it does not name, is looked up before libm is ready.
    EarlyMaths(&'a Import),
    RefusesDlopen,
    /// With the bytes that the opened libraries take together.
    NoStaticTls(u64),
}

impl Loader<'_> {
    pub fn faults<'a>(&self, process: &'a Process, index: usize) -> Vec<Fault<'a>> {
        let image = &*process.objects[index].image;
        let (mut faults, mut lacking) = (Vec::new(), HashSet::new());
        // The loader goes by the list of versions, whether or not a symbol uses them.
        for version in image.versions.values().filter(|version| !version.weak) {
            let Some(library) = linked_library(process, index, version).map(|at| &process.objects[at]) else {
                continue;
            };
            let mut own = library.image.own_versions().peekable();
            if own.peek().is_some() && !own.any(|own| own == version.name) {
                lacking.insert(version.index);
                faults.extend(
                    (!self.system.has_unlisted(&version.name)).then_some(Fault::NoVersion { version, library }),
                );
            }
        }
        for import in self.unsettled_imports(process, index).iter().map(|at| &image.imports[*at]) {
            let version = image.version_of(import);
            let linked = version.and_then(|version| linked_library(process, index, version));
            if !import.version.is_some_and(|version| lacking.contains(&version))
                && !self.binds(process, index, import, linked)
            {
                faults.push(Fault::Undefined { import, library: linked.map(|at| &process.objects[at]) });
            }
            faults.extend(needs_maths_early(self.system, process, index, import).then_some(Fault::EarlyMaths(import)));
        }
        let early =
            image.optional_imports.iter().filter(|import| needs_maths_early(self.system, process, index, import));
        faults.extend(early.map(Fault::EarlyMaths));
        if let Some(first) = process.opened_from.filter(|first| index >= *first) {
            faults.extend(image.refuses_dlopen.then_some(Fault::RefusesDlopen));
            if image.static_tls_bytes > 0 {
                let bytes = process.objects[first..]
                    .iter()
                    .map(|object| object.image.static_tls_bytes)
                    .fold(0, u64::saturating_add);
                faults.extend((bytes > STATIC_TLS_ROOM).then_some(Fault::NoStaticTls(bytes)));
            }
        }
        faults
    }

    /// Most imports are defined by the libraries that a file names, in whichever process it is.
    fn unsettled_imports(&self, process: &Process, index: usize) -> Rc<[usize]> {
        let Object { image, libraries, .. } = &process.objects[index];
        let own_libraries = || libraries.iter().map(|at| &process.objects[*at].image);
        let is_settled = |import: &Import| match image.version_of(import) {
            None => own_libraries().any(|library| library.defines(import, None)),
            Some(version) => named_library(process, index, version).is_some_and(|at| {
                let library = &process.objects[at].image;
                library.defines(import, Some(&version.name)) && !self.aborts_at(library)
            }),
        };
        let key = [image].into_iter().chain(own_libraries()).map(Arc::as_ptr).collect();
        let work_out = || (0..image.imports.len()).filter(|at| !is_settled(&image.imports[*at])).collect();
        self.unsettled.borrow_mut().entry(key).or_insert_with(work_out).clone()
    }

    /// Whether a versioned import of this library's fails because the library has lost all its versions.
    fn aborts_at(&self, library: &Image) -> bool {
        library.versions.is_empty() && is_listed(library) && self.system.checks_assertions()
    }

    fn binds(&self, process: &Process, index: usize, import: &Import, linked: Option<usize>) -> bool {
        let version = process.objects[index].image.version_of(import).map(|version| version.name.as_str());
        // A program's copy of a variable is filled from another file's.
        for (at, Object { image, .. }) in process.objects.iter().enumerate().filter(|(at, _)| *at != index) {
            let is_linked = linked == Some(at);
            if is_linked && !is_listed(image) {
                return true;
            }
            if image.defines(import, version) {
                return !(is_linked && self.aborts_at(image));
            }
            if is_linked && self.system.stops_at_linked_library() {
                return false;
            }
        }
        import.weak
    }
}

fn needs_maths_early(system: &System, process: &Process, index: usize, import: &Import) -> bool {
    let Some(&libm) = process.by_name.get("libm.so.6") else { return false };
    let is_at_once = process.opened_from.is_some() || !import.is_lazy;
    let is_libms = || !process.objects[..libm].iter().any(|object| object.image.defines(import, None));
    let comes_first = || {
        let order = if system.sorts_depth_first() { order::depth_first(process) } else { order::by_moving(process) };
        order.contains(&libm) && order.iter().find(|at| [index, libm].contains(at)) == Some(&index)
    };
    import.version.is_none()
        && is_at_once
        && process.objects[libm].image.indirect_maths.contains(&import.hash)
        && is_libms()
        && comes_first()
}

fn is_listed(image: &Image) -> bool {
    matches!(image.exports, Exports::Listed(_))
}

fn linked_library(process: &Process, index: usize, version: &VersionEntry) -> Option<usize> {
    named_library(process, index, version).or_else(|| process.by_name.get(version.needed_from.as_ref()?).copied())
}

fn named_library(process: &Process, index: usize, version: &VersionEntry) -> Option<usize> {
    let (object, name) = (&process.objects[index], version.needed_from.as_ref()?);
    object.libraries.get(object.image.needed.iter().position(|needed| needed == name)?).copied()
}
