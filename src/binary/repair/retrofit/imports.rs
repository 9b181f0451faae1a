//! Binds each import that the target's glibc or libgcc lacks to an older equivalent, or to a stand-in.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Retrofit, stand_ins};
use crate::base::version::Version;
use crate::binary::loader::{Image, Import};
use crate::binary::repair::binary::Binary;
use crate::binary::repair::report::ChangeKind;
use crate::binary::repair::shipment::Shipment;
use crate::elf::edit::Symbol;

const THREADS_IN_LIBC_FROM: Version = Version::new(2, 34);

enum Replacement<'a> {
    Older {
        name: &'a str,
        library: &'static str,
        version: &'static str,
    },
    StandIn,
    /// The file tests whether it is there.
    Absent,
}

impl Retrofit<'_> {
    pub(super) fn fit_imports(&self, shipment: &mut Shipment, index: usize) -> Result<()> {
        let image = shipment.binaries[index].facts.image.clone();
        let (mut lost, mut still_needed) = (BTreeSet::new(), BTreeSet::new());
        for import in &image.imports {
            let is_lacking = self.is_lacking(&image, import, shipment);
            let Some(replacement) = is_lacking.then(|| self.replacement(&image, import, shipment)).flatten() else {
                still_needed.extend(import.version);
                continue;
            };
            let stand_in = format!("{}{}", stand_ins::PREFIX, import.name);
            if matches!(replacement, Replacement::StandIn) {
                // Some need a newer compiler than the toolchain's.
                let library = self.stand_ins()?;
                if !library.facts.image.exports_name(&stand_in) {
                    still_needed.extend(import.version);
                    continue;
                }
                let added = shipment.add(library, index)?.0;
                let path = shipment.binaries[added].facts.place.path.clone();
                shipment.binaries[index].reach(&path);
                shipment.binaries[index].also_need(&library.name);
            }
            let binary = &mut shipment.binaries[index];
            let (new, wording) = match replacement {
                Replacement::Older { name, library, version } => {
                    binary.also_need(library);
                    let index = import.version.map(|_| binary.linkage.need_version(library, version)).transpose()?;
                    still_needed.extend(index);
                    (Symbol { name: name.into(), version: index }, format!("{name}@{version}"))
                }
                Replacement::StandIn => (Symbol { name: stand_in.clone(), version: None }, stand_in),
                Replacement::Absent => (Symbol { name: import.name.clone(), version: None }, import.name.clone()),
            };
            let old_version = image.version_of(import).map(|version| format!("@{}", version.name));
            binary.note(ChangeKind::Symbol, import.name.clone() + &old_version.unwrap_or_default(), wording);
            binary.linkage.rebound.insert(Symbol { name: import.name.clone(), version: import.version }, new);
            lost.extend(import.version);
        }
        self.drop_versions(&mut shipment.binaries[index], &lost, &still_needed);
        Ok(())
    }

    /// The loader insists on every listed version, whether or not a symbol uses it.
    fn drop_versions(&self, binary: &mut Binary, lost: &BTreeSet<u16>, still_needed: &BTreeSet<u16>) {
        let (target, mut has_threads_in_libc) = (&self.system.target, false);
        binary.linkage.versions.retain(|index, version| {
            let glibc = version.name.strip_prefix("GLIBC_").and_then(|number| number.parse::<Version>().ok());
            let is_too_new = version.needed_from.is_some() && glibc.is_some_and(|glibc| glibc > target.glibc);
            has_threads_in_libc |= is_too_new && glibc >= Some(THREADS_IN_LIBC_FROM);
            still_needed.contains(index) || !(is_too_new || lost.contains(index))
        });
        if has_threads_in_libc && target.glibc < THREADS_IN_LIBC_FROM {
            binary.also_need("libpthread.so.0");
        }
    }

    fn is_lacking(&self, image: &Image, import: &Import, shipment: &Shipment) -> bool {
        let Some(version) = image.version_of(import) else {
            let since = self.system.tables.loadable_since(import.hash);
            let is_shipped = || shipment.binaries.iter().any(|binary| binary.facts.image.exports_name(&import.name));
            return since.is_some_and(|since| since > self.system.target.glibc) && !is_shipped();
        };
        let library = version.needed_from.as_deref().unwrap_or_default();
        let is_systems =
            self.system.tables.is_part_of_glibc(library) || library == "libgcc_s.so.1" && !shipment.has(library);
        is_systems && self.system.library(library).is_some_and(|library| !library.defines(import, Some(&version.name)))
    }

    fn replacement<'a>(&'a self, image: &Image, import: &'a Import, shipment: &Shipment) -> Option<Replacement<'a>> {
        let (name, version) = (&*import.name, image.version_of(import).map(|version| &*version.name));
        let on_target = |name| self.system.tables.newest_in_glibc(name, &self.system.target);
        let symbols = self.table.symbols_with(name, version);
        let is_defined_here = |own: &String| {
            let mut images = shipment.binaries.iter().map(|binary| &binary.facts.image);
            images.any(|image| image.versions_of_export(own).any(|version| version.is_none()))
        };
        let equivalent = symbols
            .filter(|symbols| !symbols.older_unless_it_defines.as_ref().is_some_and(is_defined_here))
            .and_then(|symbols| symbols.equivalent(name));
        if let Some((name, (library, version))) = equivalent.and_then(|name| Some((name, on_target(name)?))) {
            return Some(Replacement::Older { name, library, version });
        }
        if import.weak && on_target(name).is_none() {
            return Some(Replacement::Absent);
        }
        symbols?.has_stand_in(name).then_some(Replacement::StandIn)
    }
}
