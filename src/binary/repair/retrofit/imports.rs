//! Binds a file's imports to their replacements: first those that the target lacks, and then those whose behaviour
//! glibc has changed since. Then the symbol versions and libraries that no import uses any more are dropped.

use std::collections::BTreeSet;

use anyhow::Result;
use object::elf::DynamicTag;

use super::origin;
use super::private;
use super::refusals::Refusals;
use super::replacement::{Chooser, Replacement};
use crate::base::names::Arch;
use crate::base::version::Version;
use crate::binary::loader::Import;
use crate::binary::repair::binary::Binary;
use crate::binary::repair::library::Library;
use crate::binary::repair::report::ChangeKind;
use crate::binary::repair::shipment::Shipment;
use crate::elf::edit::Symbol;

/// A file that was linked with `-z mark-plt` has this tag, and relocations that a loader before the release misreads.
const MARKED_PLT: (DynamicTag, Version) = (DynamicTag(0x7000_0000), Version::new(2, 36));

/// The work on one binary of a shipment.
pub struct ImportFitter<'a, 's> {
    chooser: &'a Chooser<'a>,
    shipment: &'s mut Shipment,
    index: usize,
    /// The imports that have been replaced, as they were.
    replaced: BTreeSet<Symbol>,
    /// The indexes of the symbol versions that the replacements have.
    new_versions: BTreeSet<u16>,
    has_polyfills: bool,
}

impl<'a, 's> ImportFitter<'a, 's> {
    pub fn new(chooser: &'a Chooser<'a>, shipment: &'s mut Shipment, index: usize) -> Self {
        Self {
            chooser,
            shipment,
            index,
            replaced: BTreeSet::new(),
            new_versions: BTreeSet::new(),
            has_polyfills: false,
        }
    }

    /// Plans all changes to the binary's imports. `is_among_newer` says that the shipment is for a newer system.
    pub fn fit(mut self, is_among_newer: bool, refusals: &mut Refusals) -> Result<()> {
        if self.has_marked_plt() {
            refusals.note_version("GLIBC_ABI_DT_X86_64_PLT", self.binary());
            return Ok(());
        }
        self.replace_lacking(refusals)?;
        if is_among_newer && origin::may_be_newer(self.binary(), self.chooser.system) {
            self.replace_changed(true)?;
        }
        if self.has_polyfills {
            self.replace_changed(false)?;
        }
        self.drop_versions();
        self.drop_lacking_libraries();
        refusals.note_lacking_marks(self.binary(), self.chooser.system);
        Ok(())
    }

    fn binary(&self) -> &Binary {
        &self.shipment.binaries[self.index]
    }

    fn has_marked_plt(&self) -> bool {
        let (tag, understood_from) = MARKED_PLT;
        let target = &self.chooser.system.target;
        target.arch == Arch::X86_64
            && target.glibc < understood_from
            && self.binary().facts.loadable.tags.contains_key(&tag)
    }

    fn replace_lacking(&mut self, refusals: &mut Refusals) -> Result<()> {
        let image = self.binary().facts.image.clone();
        // An optional import is as good as any other if the file cannot tell that it is absent.
        let never_null = image.optional_imports.iter().filter(|import| import.has_fixed_address);
        for import in image.imports.iter().chain(never_null) {
            if !self.chooser.is_lacking(self.binary(), import, self.shipment) {
                continue;
            }
            match self.chooser.for_lacking(&image, import, self.shipment)? {
                Some(replacement) => self.replace(import, replacement)?,
                None => refusals.note_import(import, self.binary()),
            }
        }
        Ok(())
    }

    fn replace_changed(&mut self, only_vital: bool) -> Result<()> {
        let image = self.binary().facts.image.clone();
        let chooser = self.chooser;
        for import in image.imports.iter().chain(&image.optional_imports) {
            let mut changes = chooser.changes_of(&image, import);
            let matters = changes.any(|rule| (rule.is_vital || !only_vital) && origin::may_expect(&image, rule));
            if matters
                && !self.replaced.contains(&Symbol::new(&import.name, import.version))
                && let Some(polyfill) = chooser.polyfill(&import.name)?
            {
                self.replace(import, polyfill)?;
            }
        }
        Ok(())
    }

    /// Plans and reports the change of one import.
    fn replace(&mut self, import: &Import, replacement: Replacement) -> Result<()> {
        let supplies = self.chooser.supplies;
        let (new_symbol, reported_as) = match replacement {
            Replacement::Older { name, library, version } => {
                let binary = &mut self.shipment.binaries[self.index];
                binary.also_need(library);
                // An import with no version stays so.
                let index = match import.version {
                    Some(_) => Some(binary.linkage.need_version(library, version)?),
                    None => None,
                };
                (Symbol::new(&name, index), format!("{name}@{version}"))
            }
            Replacement::Polyfill(name) => {
                if !self.has_polyfills {
                    self.link(&*supplies.polyfills()?);
                    self.has_polyfills = true;
                }
                (Symbol::new(&name, None), name)
            }
            Replacement::Tripwire(name) => {
                self.link(&*supplies.tripwire_library()?);
                (Symbol::new(&name, None), name)
            }
            Replacement::Borrowed { name, lender, library } => {
                let version = private::borrow(self.shipment, self.index, import, &name, lender, &library)?;
                (Symbol::new(&name, version), format!("{name} of {}", library.name))
            }
            Replacement::Absent => (Symbol::new(&import.name, None), import.name.clone()),
        };
        let binary = &mut self.shipment.binaries[self.index];
        binary.note(ChangeKind::Symbol, spelling(import, binary), reported_as);
        let old_symbol = Symbol::new(&import.name, import.version);
        self.new_versions.extend(new_symbol.version);
        self.replaced.insert(old_symbol.clone());
        binary.linkage.rebound.insert(old_symbol, new_symbol);
        Ok(())
    }

    /// Bundles a library, and makes the binary load it.
    fn link(&mut self, library: &Library) {
        let bundled = self.shipment.bundle(library, self.index);
        let binary = &mut self.shipment.binaries[self.index];
        binary.add_search_path_to(&bundled.installed_path);
        binary.also_need(&library.name);
    }

    /// The loader insists on every version that a file lists, whether or not a symbol uses it. So an unused version
    /// goes if it is too new for the target, or if its imports have been bound to something else.
    fn drop_versions(&mut self) {
        let binary = &mut self.shipment.binaries[self.index];
        let formerly_used: BTreeSet<_> = self.replaced.iter().filter_map(|symbol| symbol.version).collect();
        let mut still_used = self.new_versions.clone();
        for import in &binary.facts.image.imports {
            let may_be_replaced = import.version.is_some_and(|index| formerly_used.contains(&index));
            if !may_be_replaced || !self.replaced.contains(&Symbol::new(&import.name, import.version)) {
                still_used.extend(import.version);
            }
        }

        let targets_glibc = self.chooser.system.target.glibc;
        let mut expects_threads_in_libc = false;
        for (index, version) in binary.linkage.versions.clone() {
            let too_new = origin::needed_release(&version).filter(|release| *release > targets_glibc);
            expects_threads_in_libc |= too_new.is_some_and(|release| release >= origin::THREADS_IN_LIBC_FROM);
            if (too_new.is_some() || formerly_used.contains(&index)) && !still_used.contains(&index) {
                binary.linkage.versions.remove(&index);
            }
        }
        if expects_threads_in_libc && targets_glibc < origin::THREADS_IN_LIBC_FROM {
            binary.also_need("libpthread.so.0");
        }
    }

    /// Drops the need for a library such as libmvec, which the target lacks, once no import is taken from it.
    fn drop_lacking_libraries(&mut self) {
        for library in self.binary().linkage.needed.clone() {
            let is_used = self.binary().linkage.versions.values().any(|version| version.is_needed_from(&library));
            if !is_used
                && self.chooser.is_for_target_to_serve(&library, self.binary(), self.shipment)
                && self.chooser.system.library(&library).is_none()
            {
                self.shipment.binaries[self.index].drop_need(&library);
            }
        }
    }
}

/// An import as the reports write it, such as `memcpy@GLIBC_2.14`.
pub fn spelling(import: &Import, binary: &Binary) -> String {
    match binary.facts.image.version_of(import) {
        Some(version) => format!("{}@{}", import.name, version.name),
        None => import.name.clone(),
    }
}
