//! Which symbols the loader really looks up. It goes by the relocations, not by the symbol table.

use std::collections::HashMap;

use anyhow::Result;
use object::LittleEndian;
use object::elf::{self, DynamicTag, Rela64};

use super::dynamic::Loadable;
use super::source::{Memory, Source};
use super::{LE, records};

type Relocation = Rela64<LittleEndian>;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Use {
    #[default]
    None,
    /// Only through the PLT.
    Call,
    Reference,
    /// A thread-local variable at a fixed offset, which must lie in the static block.
    StaticTls,
    /// A program's own copy of a library's variable.
    Copy,
}

/// How each symbol is used, by its index. Index 0 stands for the file's own hidden symbols.
pub fn uses(file: &Loadable, source: &mut dyn Source) -> Result<Vec<Use>> {
    let mut uses = vec![Use::None; file.symbol_count().max(1)];
    each(&file.tags, &mut Memory { source, segments: &file.segments }, |entry| {
        // The two architectures number these apart.
        let this_use = match entry.r_type(LE, false) {
            elf::R_X86_64_COPY | elf::R_AARCH64_COPY => Use::Copy,
            elf::R_X86_64_TPOFF64 | elf::R_AARCH64_TLS_TPREL => Use::StaticTls,
            elf::R_X86_64_JUMP_SLOT | elf::R_AARCH64_JUMP_SLOT => Use::Call,
            _ => Use::Reference,
        };
        if let Some(known) = uses.get_mut(entry.r_sym(LE, false) as usize).filter(|known| **known < this_use) {
            *known = this_use;
        }
    })?;
    Ok(uses)
}

/// Visits the relocations that may name a symbol.
pub(super) fn each(
    tags: &HashMap<DynamicTag, u64>,
    memory: &mut Memory,
    mut visit: impl FnMut(&Relocation),
) -> Result<()> {
    const ENTRY_BYTES: u64 = size_of::<Relocation>() as u64;
    const STEP: u64 = ENTRY_BYTES << 15;
    let tag = |tag| tags.get(&tag).copied();
    let relative = tag(elf::DT_RELACOUNT).unwrap_or(0).saturating_mul(ENTRY_BYTES);
    for (address, size, skipped) in [(elf::DT_RELA, elf::DT_RELASZ, relative), (elf::DT_JMPREL, elf::DT_PLTRELSZ, 0)] {
        let (Some(address), Some(size @ 1..)) = (tag(address), tag(size)) else { continue };
        let offset = memory.offset(address)?;
        for start in (skipped..size).step_by(STEP as usize) {
            let table = memory.source.table(offset.saturating_add(start), STEP.min(size - start))?;
            records(&table).iter().for_each(&mut visit);
        }
    }
    Ok(())
}
