//! Chooses what an import is bound to, if the target lacks it or has only an older behaviour under its name.

use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use anyhow::Result;

use super::rules::{ChangedRule, Cover, PrivateRule, Rules};
use super::supplies::Supplies;
use crate::binary::loader::search_path::Entry;
use crate::binary::loader::{Image, Import, System};
use crate::binary::repair::binary::Binary;
use crate::binary::repair::library::Library;
use crate::binary::repair::shipment::Shipment;

/// Under names of their own, the polyfills never take the place of a newer glibc's functions.
const POLYFILL_PREFIX: &str = "retrofit_";

pub struct Chooser<'a> {
    pub system: &'a System<'a>,
    pub rules: &'a Rules,
    pub supplies: &'a Supplies<'a>,
}

pub enum Replacement<'a> {
    /// A symbol of the target's glibc that does the same.
    Older { name: String, library: &'static str, version: &'static str },
    /// The polyfill of this name.
    Polyfill(String),
    /// A symbol of a private copy of another library.
    Borrowed { name: String, lender: &'a PrivateRule, library: Rc<Library> },
    /// A function of this name that stops the program. The user has said that it is never called.
    Tripwire(String),
    /// Nothing. The import is weak, so the file tests whether it is there.
    Absent,
}

impl<'a> Chooser<'a> {
    /// Whether an import is meant for glibc, libgcc or libcrypt, and the target's build does not define it.
    pub fn is_lacking(&self, binary: &Binary, import: &Import, shipment: &Shipment) -> bool {
        let System { target, history, .. } = self.system;
        let Some(version) = binary.facts.image.version_of(import) else {
            // An import with no version names no library, so only its name can tell that it is meant for glibc.
            let is_from_newer_glibc = history.loadable_since(import.hash).is_some_and(|since| since > target.glibc);
            let exports_it = |binary: &Binary| binary.facts.image.exports_name(&import.name);
            return is_from_newer_glibc && !shipment.binaries.iter().any(exports_it);
        };
        let library = version.needed_from.as_deref().unwrap_or_default();
        if !self.is_for_target_to_serve(library, binary, shipment) {
            return false;
        }
        self.system.library(library).is_none_or(|targets_build| !targets_build.defines(import, Some(&version.name)))
    }

    /// Whether a needed library is glibc's, or else has a lender and is not one that the binary finds in the shipment.
    pub fn is_for_target_to_serve(&self, library: &str, binary: &Binary, shipment: &Shipment) -> bool {
        if self.system.history.is_part_of_glibc(library) {
            return true;
        }
        let has_lender = self.rules.lender.iter().any(|lender| lender.lends_for.has(library));
        // A bundled library has a new name, by which the binary now needs it.
        let is_still_needed = binary.linkage.needed.iter().any(|name| name == library);
        has_lender && is_still_needed && !leads_to_shipped(binary, library, shipment)
    }

    /// The replacement for an import that the target lacks. `None` if there is none.
    pub fn for_lacking(&self, image: &Image, import: &Import, shipment: &Shipment) -> Result<Option<Replacement<'a>>> {
        let System { target, history, .. } = self.system;
        let name = import.name.as_str();
        if self.changes_of(image, import).next().is_some() {
            return self.polyfill(name);
        }
        let version = image.version_of(import);
        if let Some(version) = version
            && version.needed_from.as_deref().is_some_and(|library| history.is_part_of_glibc(library))
            && let Some((library, version)) = history.same_in_glibc(name, &version.name, target)
        {
            return Ok(Some(Replacement::Older { name: name.into(), library, version }));
        }
        let cover = self.rules.cover(name, version.map(|version| version.name.as_str()), target.arch);
        if let Some(Cover::Older(older)) = &cover
            && !self.would_overwrite_signgam(older, shipment)
            && let Some((library, version)) = history.newest_in_glibc(older, target)
        {
            return Ok(Some(Replacement::Older { name: older.clone(), library, version }));
        }
        // Without its version, a weak import would bind to any older function of its name, which may behave
        // differently. So it can be left unbound only if the target's glibc does not have the name at all.
        // And the test for it must be able to fail, which it cannot if the linker has given it an address.
        if import.weak && !import.has_fixed_address && history.newest_in_glibc(name, target).is_none() {
            return Ok(Some(Replacement::Absent));
        }
        if let Some(Cover::Older(function) | Cover::Polyfill(function)) = &cover
            && let Some(polyfill) = self.polyfill(function)?
        {
            return Ok(Some(polyfill));
        }
        let linked_library = version.and_then(|version| version.needed_from.as_deref()).unwrap_or_default();
        if let Some((lender, lent_name)) = self.rules.lender_of(name, linked_library, target.arch) {
            let library = self.supplies.private_library(lender)?;
            if library.facts.image.exports_name(&lent_name) {
                return Ok(Some(Replacement::Borrowed { name: lent_name, lender, library }));
            }
        }
        let tripwire = self.supplies.tripwires.function_for(name).filter(|_| !import.is_variable);
        Ok(tripwire.map(Replacement::Tripwire))
    }

    /// The rules by which an imported function behaves differently on the target than on a newer glibc.
    pub fn changes_of(&self, image: &Image, import: &Import) -> impl Iterator<Item = &'a ChangedRule> {
        let System { target, history, .. } = self.system;
        let version = image.version_of(import);
        let is_from_system = match version.and_then(|version| version.needed_from.as_deref()) {
            Some(library) => history.is_part_of_glibc(library) || library == "libstdc++.so.6",
            // An import with no version may be meant for any library, unless only a newer glibc has its name.
            None => history.loadable_since(import.hash).is_some_and(|since| since > target.glibc),
        };
        let spelt_with = |version: &str| format!("{}@{version}", import.name);
        self.rules.changed.iter().filter(move |rule| {
            let is_excepted = || version.is_some_and(|version| rule.except.contains(&spelt_with(&version.name)));
            let is_file_affected = || rule.only_if_file_defines.as_ref().is_none_or(|name| image.exports_name(name));
            let has_changed = is_from_system && rule.since > target.glibc && rule.names.has(&import.name);
            has_changed && !is_excepted() && is_file_affected()
        })
    }

    /// `None` if the library of polyfills has no such function, as on another architecture or with an old compiler.
    pub fn polyfill(&self, name: &str) -> Result<Option<Replacement<'a>>> {
        let polyfill = format!("{POLYFILL_PREFIX}{name}");
        let is_compiled = self.supplies.polyfills()?.facts.image.exports_name(&polyfill);
        Ok(is_compiled.then_some(Replacement::Polyfill(polyfill)))
    }

    /// An old `lgamma` writes to any variable named `signgam`, even one that the shipment defines for its own use.
    fn would_overwrite_signgam(&self, function: &str, shipment: &Shipment) -> bool {
        let defines_it = |binary: &Binary| binary.facts.image.exports_without_version("signgam");
        self.rules.sets_signgam.has(function) && shipment.binaries.iter().any(defines_it)
    }
}

/// Whether the search path that a binary came with leads to a library of the shipment. A library that lies elsewhere,
/// as conda's libgcc does for a package from pip, loses if another file has loaded the server's library first.
fn leads_to_shipped(binary: &Binary, soname: &str, shipment: &Shipment) -> bool {
    let image = &binary.facts.image;
    let search_path = image.runpath.as_deref().or(image.rpath.as_deref()).unwrap_or_default();
    let resolve = |entry| Entry::parse(entry).resolve(Some(binary.installed_path()));
    let folders: Vec<_> = search_path.split(':').filter_map(resolve).map(|path| without_dots(&path)).collect();
    let mut namesakes = shipment.binaries.iter().filter(|library| library.linkage.soname.as_deref() == Some(soname));
    namesakes.any(|library| folders.contains(&without_dots(&library.installed_path().with_file_name(""))))
}

fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => {
                plain.pop();
            }
            Component::CurDir => {}
            _ => plain.push(component),
        }
    }
    plain
}
