//! Fits binaries that were built for a newer system to the target. An import that the table does not
//! cover is left alone, so the closing audit refuses it by name.

mod imports;
mod private;
mod stand_ins;
mod table;

use std::cell::OnceCell;

use anyhow::{Context, Result};
use object::elf;

pub use private::archives;

use super::Request;
use super::binary::Binary;
use super::report::ChangeKind;
use super::shipment::Shipment;
use super::sources::Library;
use crate::base::staging::Staging;
use crate::binary::audit::FileKind;
use crate::binary::loader::System;
use crate::fetch::store::Store;
use table::Table;

const PACKED_RELOCATIONS: &str = "GLIBC_ABI_DT_RELR";

pub struct Retrofit<'a> {
    request: &'a Request,
    system: &'a System<'a>,
    store: &'a Store,
    staging: &'a Staging,
    table: Table,
    /// Each is made when it is first needed.
    stand_ins: OnceCell<Library>,
    private_libraries: Vec<OnceCell<Library>>,
}

impl<'a> Retrofit<'a> {
    pub fn new(request: &'a Request, system: &'a System, store: &'a Store, staging: &'a Staging) -> Result<Self> {
        let table = Table::load()?;
        let private_libraries = table.private.iter().map(|_| OnceCell::new()).collect();
        Ok(Self { request, system, store, staging, table, stand_ins: OnceCell::new(), private_libraries })
    }

    pub fn apply(&self, shipment: &mut Shipment) -> Result<()> {
        for (row, library) in self.table.private.iter().zip(&self.private_libraries) {
            self.use_private_library(shipment, row, library)?;
        }
        // Libraries that are bundled on the way need no fitting: they are built for the target.
        for index in 0..shipment.binaries.len() {
            let member = shipment.binaries[index].member.clone();
            self.fit_imports(shipment, index).with_context(|| format!("cannot retrofit {member}"))?;
            self.fit_format(&mut shipment.binaries[index]);
        }
        Ok(())
    }

    fn fit_format(&self, binary: &mut Binary) {
        let (loadable, target) = (&binary.facts.loadable, &self.system.target);
        // A static program has its own start-up code, and its own need of the kernel.
        if binary.facts.kind == FileKind::Program && loadable.interpreter.is_none() {
            return;
        }
        let kernels = loadable.oldest_kernel.zip(target.kernel).filter(|(needed, kernel)| needed > kernel);
        if loadable.tags.contains_key(&elf::DT_RELR) && target.glibc < self.table.packed_relocations_from {
            binary.linkage.unpack_relocations = true;
            binary.linkage.versions.retain(|_, version| version.name != PACKED_RELOCATIONS);
            binary.note(ChangeKind::Relocations, "DT_RELR", "DT_RELA");
        }
        // The note tells what the glibc that it was linked with needs, not what the file does.
        if let Some((needed, kernel)) = kernels {
            binary.linkage.oldest_kernel = Some(kernel);
            binary.note(ChangeKind::Kernel, needed.to_string(), kernel.to_string());
        }
    }
}

fn made_once(cell: &OnceCell<Library>, make: impl FnOnce() -> Result<Library>) -> Result<&Library> {
    match cell.get() {
        Some(library) => Ok(library),
        None => make().map(|library| cell.get_or_init(|| library)),
    }
}
