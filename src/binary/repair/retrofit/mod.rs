//! Plans the changes that fit binaries for a newer system to the target.
//!
//! `private` gives a shipment its own newer libstdc++ or libz. `imports` binds each import that the target's glibc
//! lacks to an older equivalent, or to a polyfill: a function of ours that does the newer function's job. `supplies`
//! makes the libraries that those two steps bundle, and `rules` says which symbol gets which treatment.
//! An import that no rule covers is left alone, so the closing audit refuses it by name.

mod imports;
mod private;
mod rules;
mod supplies;

use anyhow::{Context, Result};
use object::elf;

pub use supplies::archives;

use super::binary::Binary;
use super::report::ChangeKind;
use super::shipment::Shipment;
use crate::base::staging::Staging;
use crate::binary::audit::Policy;
use crate::binary::loader::System;
use crate::fetch::store::Store;
use crate::toolchain::OpenedToolchain;
use imports::ImportFitter;
use rules::Rules;
use supplies::Supplies;

/// The symbol version by which a file with packed relocations keeps an older loader from starting it.
const PACKED_RELOCATIONS_VERSION: &str = "GLIBC_ABI_DT_RELR";

pub struct Retrofit<'a> {
    policy: &'a Policy,
    system: &'a System<'a>,
    rules: Rules,
    supplies: Supplies<'a>,
}

impl<'a> Retrofit<'a> {
    pub fn new(
        toolchain: &'a OpenedToolchain,
        policy: &'a Policy,
        system: &'a System,
        store: &'a Store,
        staging: &'a Staging,
    ) -> Result<Self> {
        let supplies = Supplies::new(toolchain, system.history, store, staging);
        Ok(Self { policy, system, rules: Rules::load()?, supplies })
    }

    pub fn apply(&self, shipment: &mut Shipment) -> Result<()> {
        for rule in &self.rules.private {
            if !self.policy.allows(&rule.library) && private::is_called_for(shipment, rule, self.system) {
                private::bundle(shipment, rule, &self.supplies)?;
            }
        }
        let fitter = ImportFitter { system: self.system, rules: &self.rules, supplies: &self.supplies };
        // The range leaves out the library of polyfills that this loop may bundle, which is built for the target.
        for index in 0..shipment.binaries.len() {
            let member = shipment.binaries[index].member.clone();
            fitter.fit(shipment, index).with_context(|| format!("cannot retrofit {member}"))?;
            self.fit_headers(&mut shipment.binaries[index]);
        }
        Ok(())
    }

    fn fit_headers(&self, binary: &mut Binary) {
        // A static program unpacks its own relocations, and its own glibc really needs the kernel in its note.
        if binary.facts.is_static_program() {
            return;
        }
        let target = &self.system.target;
        let has_packed_relocations = binary.facts.loadable.tags.contains_key(&elf::DT_RELR);
        if has_packed_relocations && target.glibc < self.rules.packed_relocations_from {
            binary.linkage.unpack_relocations = true;
            binary.linkage.versions.retain(|_, version| version.name != PACKED_RELOCATIONS_VERSION);
            binary.note(ChangeKind::Relocations, "DT_RELR", "DT_RELA");
        }
        // The note tells which kernel the glibc of the build machine needs, and nothing of the file's own code.
        if let (Some(needed), Some(targets)) = (binary.facts.loadable.oldest_kernel, target.kernel)
            && needed > targets
        {
            binary.linkage.oldest_kernel = Some(targets);
            binary.note(ChangeKind::Kernel, needed.to_string(), targets.to_string());
        }
    }
}
