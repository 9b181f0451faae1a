//! Plans the changes that fit binaries for a newer system to the target.
//!
//! `private` gives a shipment its own newer libstdc++ or libz. `imports` binds each import that the target's glibc
//! lacks, or that behaves differently there, to what `replacement` chooses: mostly an older equivalent, or a polyfill,
//! which is a function of ours that does the newer function's job. `supplies` makes the libraries that those steps
//! bundle, and `rules` says which symbol gets which treatment. An import that no rule covers is left alone:
//! `refusals` says why, and the closing audit refuses it by name.

mod imports;
mod kept;
mod names;
mod origin;
mod private;
mod refusals;
mod replacement;
mod rules;
mod supplies;
mod tripwires;

use anyhow::{Context, Result};
use object::elf;

pub use supplies::archives;

use super::binary::Binary;
use super::report::ChangeKind;
use super::shipment::Shipment;
use crate::base::staging::Staging;
use crate::base::version::Version;
use crate::binary::audit::Policy;
use crate::binary::loader::System;
use crate::fetch::store::Store;
use crate::toolchain::OpenedToolchain;
use imports::ImportFitter;
use refusals::Refusals;
use replacement::Chooser;
use rules::Rules;
use supplies::Supplies;
use tripwires::Tripwires;

/// The symbol version by which a file with packed relocations keeps an older loader from starting it.
const PACKED_RELOCATIONS_VERSION: &str = "GLIBC_ABI_DT_RELR";
/// The first target whose loader binds a file's PLT before it runs the resolvers of the file's indirect functions.
const RESOLVERS_RUN_LAST_FROM: Version = Version::new(2, 17);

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

    /// Lets files import these functions although nothing covers them. A call of such a function stops the program.
    pub fn accepting(mut self, missing_functions: &[String]) -> Result<Self> {
        self.supplies.tripwires = Tripwires::for_symbols(missing_functions)?;
        Ok(self)
    }

    pub fn apply(&self, shipment: &mut Shipment) -> Result<()> {
        for rule in &self.rules.private {
            if !self.policy.allows(&rule.library) && private::is_called_for(shipment, rule, self.system) {
                private::bundle(shipment, rule, &self.supplies)?;
            }
        }
        let chooser = Chooser { system: self.system, rules: &self.rules, supplies: &self.supplies };
        let is_for_newer_system = origin::is_for_newer_system(shipment, self.system);
        let mut refusals = Refusals::new(&self.rules);
        // The list of binaries grows as libraries are bundled, and a lender may itself be too new for the target.
        let mut index = 0;
        while let Some(binary) = shipment.binaries.get(index) {
            if !supplies::is_compiled_here(binary) {
                let member = binary.member.clone();
                let fitter = ImportFitter::new(&chooser, shipment, index);
                fitter.fit(is_for_newer_system, &mut refusals).with_context(|| format!("cannot retrofit {member}"))?;
                self.fit_headers(&mut shipment.binaries[index]);
            }
            index += 1;
        }
        refusals.warn();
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
        // This changes only the order of relocations, which is no reason to edit a file that needs nothing else.
        if target.glibc < RESOLVERS_RUN_LAST_FROM && binary.needs_editing() {
            binary.linkage.run_resolvers_last = true;
        }
    }
}
