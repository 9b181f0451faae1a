//! Notices a program whose code names its dynamic section as `_DYNAMIC`, after that section has had to move.
//!
//! Such code goes on reading the old copy, in which the loader leaves no address of its list of libraries. Most such
//! code only tests that `_DYNAMIC` exists, as the sanitizers do, so the file is not refused.

use std::ops::Range;

use anyhow::Result;
use object::elf;

use super::editor::{Editor, PIECE_BYTES};
use super::headers::{Extent, Headers};
use crate::elf::LE;
use crate::elf::source::Source;

/// The bytes of `lea` or `mov` with a 64-bit register and an address that is relative to the next instruction.
const INSTRUCTION_BYTES: usize = 7;

/// Only x86-64 code is searched, and only for relative addresses.
pub fn is_named_by_code(editor: &mut Editor, new: &Headers) -> Result<bool> {
    let dynamic_of = |headers: &Headers| headers.segments_of(elf::PT_DYNAMIC).next().map(Extent::of_segment);
    let (Some(old), Some(moved)) = (dynamic_of(&editor.headers), dynamic_of(new)) else { return Ok(false) };
    let is_x86_64 = editor.headers.file_header.e_machine.get(LE) == elf::EM_X86_64;
    if old.address == moved.address || !is_x86_64 || !editor.headers.is_program() {
        return Ok(false);
    }
    let executable = editor.headers.segments_of(elf::PT_LOAD).filter(|load| load.p_flags.contains(elf::PF_X));
    let code_extents: Vec<_> = executable.map(Extent::of_segment).collect();
    for code in code_extents {
        for start in (0..code.size).step_by(PIECE_BYTES as usize) {
            // The pieces overlap, so that no instruction is cut in two.
            let length = (PIECE_BYTES + INSTRUCTION_BYTES as u64).min(code.size - start);
            let piece = editor.source.peek(code.offset + start, length)?;
            if names_address_in(&piece, code.address + start, &old.in_memory()) {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn names_address_in(code: &[u8], code_address: u64, wanted: &Range<u64>) -> bool {
    for (position, bytes) in code.windows(INSTRUCTION_BYTES).enumerate() {
        // A prefix for 64 bits, the operation `mov` or `lea`, the operands, and the distance.
        let [0x48 | 0x4c, 0x8b | 0x8d, operands, a, b, c, d] = *bytes else { continue };
        let is_relative = operands & 0b1100_0111 == 0b0000_0101;
        let next_instruction = code_address.wrapping_add((position + INSTRUCTION_BYTES) as u64);
        let named = next_instruction.wrapping_add_signed(i32::from_le_bytes([a, b, c, d]).into());
        if is_relative && wanted.contains(&named) {
            return true;
        }
    }
    false
}
