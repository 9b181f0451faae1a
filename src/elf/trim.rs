//! Cuts a program down to what the loader reads, while it streams past.

use std::io::{self, Cursor, Read};

use object::LittleEndian;
use object::elf::{self, ProgramHeader64};

use super::{Header, LE, records};

/// The program headers must lie within this many bytes of the file's start, or the file is not trimmed.
const START_BYTES: u64 = 4096;

/// Anything that is not a program or shared library passes through whole.
pub fn trimmed<'a>(file: &'a mut dyn Read) -> io::Result<impl Read + 'a> {
    let mut start = Vec::new();
    file.take(START_BYTES).read_to_end(&mut start)?;
    let length = drop_sections(&mut start).unwrap_or(u64::MAX);
    Ok(Cursor::new(start).chain(file).take(length))
}

/// Makes the file header in `start` say that there are no sections, and returns the offset at which the last segment
/// ends. `None`, with no change, if `start` holds no program headers.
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
fn a_trimmed_program_is_smaller_and_still_runs() {
    let folder = tempfile::tempdir().unwrap();
    let (whole, mut cut) = (fs_err::read("/bin/echo").unwrap(), Vec::new());
    trimmed(&mut whole.as_slice()).unwrap().read_to_end(&mut cut).unwrap();
    assert!(cut.len() < whole.len());
    fs_err::write(folder.path().join("bytes"), cut).unwrap();
    // A file that this process has had open for writing may be busy in a child forked meanwhile.
    let mut shell = std::process::Command::new("sh");
    let ran = shell.args(["-c", "install bytes echo && ./echo runs"]).current_dir(&folder).output().unwrap();
    assert_eq!(ran.stdout, b"runs\n");
}

#[test]
fn mutated_programs_change_only_in_their_header_and_length() {
    crate::base::mutation::of_bytes(&[fs_err::read("/bin/true").unwrap()], |whole| {
        let mut cut = Vec::new();
        trimmed(&mut &*whole).unwrap().read_to_end(&mut cut).unwrap();
        let after_header = size_of::<Header>().min(cut.len());
        assert!(cut[after_header..] == whole[after_header..cut.len()]);
    });
}
