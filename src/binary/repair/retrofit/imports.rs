//! Binds each import that the target's glibc or libgcc lacks to something that the target can serve.
//! Then the symbol versions that no import uses any more are dropped from the file.

use std::collections::BTreeSet;

use anyhow::Result;

use super::rules::{Rules, VersionRule};
use super::supplies::Supplies;
use crate::base::version::Version;
use crate::binary::loader::{Image, Import, System};
use crate::binary::repair::binary::Binary;
use crate::binary::repair::report::ChangeKind;
use crate::binary::repair::shipment::Shipment;
use crate::elf::edit::Symbol;

/// Under names of their own, the polyfills never take the place of a newer glibc's functions.
const POLYFILL_PREFIX: &str = "retrofit_";
/// From this glibc on, libc holds what libpthread held.
const THREADS_IN_LIBC_FROM: Version = Version::new(2, 34);

pub struct ImportFitter<'a> {
    pub system: &'a System<'a>,
    pub rules: &'a Rules,
    pub supplies: &'a Supplies<'a>,
}

/// What an import that the target lacks is bound to instead.
enum Replacement<'a> {
    /// A symbol of the target's glibc that does the same.
    Older { name: &'a str, library: &'static str, version: &'static str },
    /// The polyfill of this name.
    Polyfill(String),
    /// Nothing. The import is weak, so the file tests whether it is there.
    Absent,
}

impl ImportFitter<'_> {
    /// Plans the changes to the imports of the shipment's binary at `index`.
    pub fn fit(&self, shipment: &mut Shipment, index: usize) -> Result<()> {
        let image = shipment.binaries[index].facts.image.clone();
        // These sets hold indexes of symbol versions: the versions that replaced imports had, and the versions that
        // imports have after the change.
        let mut formerly_used = BTreeSet::new();
        let mut still_used = BTreeSet::new();
        for import in &image.imports {
            let Some(replacement) = self.replacement(&image, import, shipment)? else {
                still_used.extend(import.version);
                continue;
            };
            if matches!(replacement, Replacement::Polyfill(_)) {
                self.link_polyfills(shipment, index)?;
            }
            let new_version = rebind(&mut shipment.binaries[index], import, replacement)?;
            still_used.extend(new_version);
            formerly_used.extend(import.version);
        }
        self.drop_versions(&mut shipment.binaries[index], &formerly_used, &still_used);
        Ok(())
    }

    /// `None` if the import needs no replacement, or has none.
    fn replacement<'a>(
        &'a self,
        image: &Image,
        import: &'a Import,
        shipment: &Shipment,
    ) -> Result<Option<Replacement<'a>>> {
        if !self.is_lacking(image, import, shipment) {
            return Ok(None);
        }
        let name = import.name.as_str();
        let version = image.version_of(import).map(|version| version.name.as_str());
        let rule = self.rules.for_import(name, version);
        if let Some(older) = rule.and_then(|rule| self.older_equivalent(rule, name, shipment)) {
            return Ok(Some(older));
        }
        // Without its version, a weak import would bind to any older function of its name, which may behave
        // differently. So it can be left unbound only if the target's glibc does not have the name at all.
        if import.weak && self.system.history.newest_in_glibc(name, &self.system.target).is_none() {
            return Ok(Some(Replacement::Absent));
        }
        if !rule.is_some_and(|rule| rule.has_polyfill(name)) {
            return Ok(None);
        }
        // Some polyfills are left out of their library if the toolchain's compiler is too old for them.
        let polyfill = format!("{POLYFILL_PREFIX}{name}");
        let is_compiled = self.supplies.polyfills()?.facts.image.exports_name(&polyfill);
        Ok(is_compiled.then_some(Replacement::Polyfill(polyfill)))
    }

    /// Whether an import is meant for glibc or libgcc, and the target's build does not define it.
    fn is_lacking(&self, image: &Image, import: &Import, shipment: &Shipment) -> bool {
        let System { target, history, .. } = self.system;
        let Some(version) = image.version_of(import) else {
            // An import with no version names no library, so only its name can tell that it is meant for glibc.
            let is_from_newer_glibc = history.loadable_since(import.hash).is_some_and(|since| since > target.glibc);
            let exports_it = |binary: &Binary| binary.facts.image.exports_name(&import.name);
            return is_from_newer_glibc && !shipment.binaries.iter().any(exports_it);
        };
        let library = version.needed_from.as_deref().unwrap_or_default();
        let is_targets_libgcc = library == "libgcc_s.so.1" && !shipment.has_library(library);
        if !history.is_part_of_glibc(library) && !is_targets_libgcc {
            return false;
        }
        self.system.library(library).is_some_and(|targets_build| !targets_build.defines(import, Some(&version.name)))
    }

    fn older_equivalent<'a>(
        &self,
        rule: &'a VersionRule,
        name: &'a str,
        shipment: &Shipment,
    ) -> Option<Replacement<'a>> {
        // Some older functions write to a global variable, as `lgamma` does to `signgam`. They would overwrite a
        // variable of that name that the shipment defines for its own use.
        if let Some(variable) = &rule.older_unless_it_defines
            && shipment.binaries.iter().any(|binary| binary.facts.image.exports_without_version(variable))
        {
            return None;
        }
        let name = rule.equivalent(name)?;
        let (library, version) = self.system.history.newest_in_glibc(name, &self.system.target)?;
        Some(Replacement::Older { name, library, version })
    }

    /// Bundles the library of polyfills, and makes the binary at `index` load it.
    fn link_polyfills(&self, shipment: &mut Shipment, index: usize) -> Result<()> {
        let library = self.supplies.polyfills()?;
        let bundled = shipment.bundle(&library, index);
        let binary = &mut shipment.binaries[index];
        binary.add_search_path_to(&bundled.installed_path);
        binary.also_need(&library.name);
        Ok(())
    }

    /// The loader insists on every version that a file lists, whether or not a symbol uses it. So an unused version
    /// goes if it is too new for the target, or if its imports have been bound to something else.
    fn drop_versions(&self, binary: &mut Binary, formerly_used: &BTreeSet<u16>, still_used: &BTreeSet<u16>) {
        let targets_glibc = self.system.target.glibc;
        let mut expects_threads_in_libc = false;
        for (index, version) in binary.linkage.versions.clone() {
            let release = version.name.strip_prefix("GLIBC_").and_then(|number| number.parse::<Version>().ok());
            let is_too_new = version.needed_from.is_some() && release.is_some_and(|release| release > targets_glibc);
            if is_too_new && release.is_some_and(|release| release >= THREADS_IN_LIBC_FROM) {
                expects_threads_in_libc = true;
            }
            if (is_too_new || formerly_used.contains(&index)) && !still_used.contains(&index) {
                binary.linkage.versions.remove(&index);
            }
        }
        if expects_threads_in_libc && targets_glibc < THREADS_IN_LIBC_FROM {
            binary.also_need("libpthread.so.0");
        }
    }
}

/// Plans and reports the change of one import. Returns the index of the import's new version, if it gets one.
fn rebind(binary: &mut Binary, import: &Import, replacement: Replacement) -> Result<Option<u16>> {
    let (new_symbol, reported_as) = match replacement {
        Replacement::Older { name, library, version } => {
            binary.also_need(library);
            // An import with no version stays so.
            let index = match import.version {
                Some(_) => Some(binary.linkage.need_version(library, version)?),
                None => None,
            };
            (Symbol::new(name, index), format!("{name}@{version}"))
        }
        Replacement::Polyfill(name) => (Symbol::new(&name, None), name),
        Replacement::Absent => (Symbol::new(&import.name, None), import.name.clone()),
    };
    let old_spelling = match binary.facts.image.version_of(import) {
        Some(version) => format!("{}@{}", import.name, version.name),
        None => import.name.clone(),
    };
    binary.note(ChangeKind::Symbol, old_spelling, reported_as);
    let new_version = new_symbol.version;
    binary.linkage.rebound.insert(Symbol::new(&import.name, import.version), new_symbol);
    Ok(new_version)
}
