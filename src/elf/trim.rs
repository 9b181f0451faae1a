//! Cuts a program down to what the loader reads, while it streams past.

use std::io::{self, Cursor, Read};

use object::LittleEndian;
use object::elf::{self, ProgramHeader64};

use super::{Header, LE, records};

/// Anything that is not a program or shared library passes through whole.
pub fn trimmed<'a>(file: &'a mut dyn Read) -> io::Result<impl Read + 'a> {
    let mut start = Vec::new();
    file.take(4096).read_to_end(&mut start)?;
    let length = drop_sections(&mut start).unwrap_or(u64::MAX);
    Ok(Cursor::new(start).chain(file).take(length))
}

fn drop_sections(start: &mut [u8]) -> Option<u64> {
    let header = *records::<Header>(start).first().filter(|_| super::is_64_bit_little_endian(start))?;
    let segments = records::<ProgramHeader64<LittleEndian>>(start.get(header.e_phoff.get(LE) as usize..)?);
    let segments = segments.get(..header.e_phnum.get(LE).into())?;
    let end = segments.iter().map(|segment| segment.p_offset.get(LE).saturating_add(segment.p_filesz.get(LE))).max()?;

    let (header, _) = object::from_bytes_mut::<Header>(start).ok()?;
    header.e_shoff.set(LE, 0);
    header.e_shnum.set(LE, 0);
    header.e_shstrndx.set(LE, elf::SHN_UNDEF);
    Some(end)
}

#[test]
fn mutated_programs_never_panic_or_grow() {
    crate::base::mutation::of_bytes(&[fs_err::read("/bin/true").unwrap()], |mut bytes| {
        let size = bytes.len() as u64;
        let copied = trimmed(&mut bytes).and_then(|mut file| io::copy(&mut file, &mut io::sink()));
        assert!(copied.unwrap() <= size);
    });
}
