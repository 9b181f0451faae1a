//! Seeded mutations of each format. Whatever they hold, reading ends, and no path escapes.

use std::io::{self, Write};
use std::path::{Component, Path};

use super::*;
use crate::base::mutation;

const PATHS: [&str; 2] = ["usr/include/a.h", "usr/lib64/libb.so"];

fn tar() -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(4);
    tar.append_data(&mut header, PATHS[0], &b"text"[..]).unwrap();
    header.set_size(0);
    header.set_entry_type(tar::EntryType::Symlink);
    tar.append_link(&mut header, PATHS[1], "../long".repeat(20)).unwrap();
    tar.into_inner().unwrap()
}

fn conda() -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    zip.start_file("pkg.tar.zst", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&zstd::encode_all(tar().as_slice(), 1).unwrap()).unwrap();
    zip.finish().unwrap().into_inner()
}

fn rpm() -> Vec<u8> {
    let mut bytes = vec![0xed, 0xab, 0xee, 0xdb, 3, 0];
    bytes.resize(96, 0);
    bytes[79] = 5;
    // The signature and the header each hold one string: tag, type, offset and count, then its text.
    for _ in 0..2 {
        bytes.extend([0x8ead_e801_u32, 0, 1, 8, 1000, 6, 0, 1].iter().flat_map(|number| number.to_be_bytes()));
        bytes.extend(b"package\0");
    }
    let members = PATHS.into_iter().zip([0o100_644, 0o120_777]);
    let members = members.map(|(path, mode)| (cpio::NewcBuilder::new(path).mode(mode), io::Cursor::new("text")));
    bytes.extend(cpio::write_cpio(members, Vec::new()).unwrap());
    bytes
}

#[test]
fn an_rpm_header_with_a_wild_size_or_offset_is_refused() {
    for (at, cause) in [(96 + 8, "over the limit"), (96 + 24, "outside itself"), (96 + 28, "outside itself")] {
        let mut bytes = rpm();
        bytes[at] = 0x7f;
        let failure = read_rpm_metadata(&mut bytes.as_slice()).unwrap_err();
        assert!(format!("{failure:#}").contains(cause), "{failure:#}");
    }
}

#[test]
fn mutated_archives_never_panic_or_escape() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (name, sample) in [("a.tar", tar()), ("a.conda", conda()), ("a.rpm", rpm())] {
        let paths_in = |bytes: &[u8]| {
            fs_err::write(&file, bytes).unwrap();
            let mut paths = Vec::new();
            let outcome = read(file.as_file(), name, &mut |path, content| {
                assert!(Path::new(&*path).components().all(|part| matches!(part, Component::Normal(_))), "{path}");
                if let Content::File { data, .. } = content {
                    io::copy(data, &mut io::sink())?;
                }
                paths.push(path.to_string());
                Ok(())
            });
            outcome.map(|()| paths)
        };
        assert_eq!(paths_in(&sample).unwrap(), PATHS);
        mutation::of_bytes(&[sample], |bytes| drop(paths_in(bytes)));
    }
}
