//! Turns packed relocations (`DT_RELR`), which a loader before glibc 2.36 ignores, into ordinary ones.

use anyhow::{Context, Result};
use object::elf;
use object::read::elf::RelrIterator;
use object::write::elf::Rel;

use super::tables::Entries;
use super::{Editor, Table};
use crate::base::names::Arch;
use crate::elf::source::Source;
use crate::elf::{Header, LE, architecture, records};

impl Editor {
    pub(super) fn unpacked_relocations(&mut self, entries: &mut Entries) -> Result<Table> {
        let value = |tag| self.old.tags.get(&tag).copied().unwrap_or(0);
        let (packed_size, mut relative_count) = (value(elf::DT_RELRSZ), value(elf::DT_RELACOUNT));
        // Some linkers count the PLT's relocations, which follow, among these.
        let before_plt = value(elf::DT_JMPREL).checked_sub(value(elf::DT_RELA)).unwrap_or(u64::MAX);
        let plain_size = value(elf::DT_RELASZ).min(before_plt);
        let r_type = match architecture(&self.source.table(0, 20)?).context("it is for another processor")? {
            Arch::X86_64 => elf::R_X86_64_RELATIVE,
            Arch::Aarch64 => elf::R_AARCH64_RELATIVE,
        };
        let (packed, mut bytes) = (self.table(elf::DT_RELR, packed_size)?.1, Vec::new());
        for r_offset in RelrIterator::<Header>::new(LE, records(&packed)) {
            let word = self.memory().words(r_offset, 2)?;
            let r_addend = i64::from(word[0]) | i64::from(word[1]) << 32;
            self.encoder.relocation(&mut bytes, true, &Rel { r_offset, r_sym: 0, r_type, r_addend });
            relative_count = relative_count.saturating_add(1);
        }
        bytes.extend(self.table(elf::DT_RELA, plain_size)?.1);
        let replaced = [elf::DT_RELR, elf::DT_RELRSZ, elf::DT_RELRENT, elf::DT_RELACOUNT, elf::DT_RELAENT];
        entries.retain(|(tag, _)| !replaced.contains(tag));
        entries.extend([(elf::DT_RELACOUNT, relative_count), (elf::DT_RELAENT, self.encoder.rel_size(true))]);
        Ok(Table { tag: elf::DT_RELA, kind: elf::SHT_RELA, bytes, count: None })
    }
}
