//! Reads the relocations of a program or library. They tell which symbols the loader really looks up,
//! which may be fewer than the symbol table lists.

use std::collections::HashMap;

use anyhow::Result;
use object::LittleEndian;
use object::elf::{self, DynamicTag, Rela64};

use super::memory::Memory;
use super::{LE, records};

type Relocation = Rela64<LittleEndian>;
/// The value of each tag in a file's dynamic section.
pub type Tags = HashMap<DynamicTag, u64>;

const RELOCATION_BYTES: u64 = size_of::<Relocation>() as u64;
/// A large table is read in pieces of this size.
const PIECE_BYTES: u64 = RELOCATION_BYTES << 15;
/// The `object` crate asks this, because 64-bit MIPS lays out its relocations differently.
pub(super) const IS_MIPS: bool = false;

/// How relocations use a symbol. Of several uses, the last in this list counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    None,
    /// The symbol is only called, through the PLT, so the loader may put off looking it up.
    Call,
    Reference,
    /// A thread-local variable at a fixed offset, which must lie in each thread's static block.
    StaticTls,
    /// A program has its own copy of a library's variable.
    Copy,
}

/// How each symbol is used, by its index. The index 0 stands for the file's own hidden symbols, and is always there.
pub(super) fn uses(tags: &Tags, memory: &mut Memory, symbol_count: usize) -> Result<Vec<Use>> {
    let mut uses = vec![Use::None; symbol_count.max(1)];
    for_each(tags, memory, |relocation| {
        // The two architectures have different numbers for these types, so one match serves both.
        let this_use = match relocation.r_type(LE, IS_MIPS) {
            elf::R_X86_64_COPY | elf::R_AARCH64_COPY => Use::Copy,
            elf::R_X86_64_TPOFF64 | elf::R_AARCH64_TLS_TPREL => Use::StaticTls,
            elf::R_X86_64_JUMP_SLOT | elf::R_AARCH64_JUMP_SLOT => Use::Call,
            _ => Use::Reference,
        };
        if let Some(known_use) = uses.get_mut(relocation.r_sym(LE, IS_MIPS) as usize) {
            *known_use = this_use.max(*known_use);
        }
    })?;
    Ok(uses)
}

/// The length that the symbol table must have for every relocation's symbol to be in it.
pub(super) fn symbol_count(tags: &Tags, memory: &mut Memory) -> Result<u64> {
    let mut count = 0;
    for_each(tags, memory, |relocation| {
        let index = u64::from(relocation.r_sym(LE, IS_MIPS));
        count = count.max(index + 1);
    })?;
    Ok(count)
}

/// Visits the relocations that may name a symbol.
fn for_each(tags: &Tags, memory: &mut Memory, mut visit: impl FnMut(&Relocation)) -> Result<()> {
    // The main table begins with the relative relocations, which are most of it and name no symbol.
    let relative_count = tags.get(&elf::DT_RELACOUNT).copied().unwrap_or(0);
    let main_table = (elf::DT_RELA, elf::DT_RELASZ, relative_count.saturating_mul(RELOCATION_BYTES));
    let plt_table = (elf::DT_JMPREL, elf::DT_PLTRELSZ, 0);
    for (address_tag, size_tag, skipped_bytes) in [main_table, plt_table] {
        let (Some(&address), Some(&size)) = (tags.get(&address_tag), tags.get(&size_tag)) else { continue };
        if size == 0 {
            continue;
        }
        let offset = memory.offset(address)?;
        for start in (skipped_bytes..size).step_by(PIECE_BYTES as usize) {
            let piece = memory.source.table(offset.saturating_add(start), PIECE_BYTES.min(size - start))?;
            records(&piece).iter().for_each(&mut visit);
        }
    }
    Ok(())
}
