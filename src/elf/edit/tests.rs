//! Edits of the host's `/bin/true`.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use anyhow::Result;

use super::headers::Headers;
use super::{Linkage, PrivateExports, apply, has_appended_data};
use crate::base::mutation;
use crate::base::version::Version;
use crate::elf::dynamic::Loadable;

const DATA_BYTES: usize = 200_000;

fn sample() -> Vec<u8> {
    fs_err::read("/bin/true").unwrap()
}

fn without_section_headers(mut bytes: Vec<u8>) -> Vec<u8> {
    let segments_end = Headers::read(&mut bytes.as_slice()).unwrap().loads().map(|load| load.end()).max().unwrap();
    bytes.truncate(segments_end as usize);
    bytes[40..48].fill(0);
    bytes[60..64].fill(0);
    bytes
}

fn edited(bytes: &[u8], linkage: &Linkage) -> Result<Vec<u8>> {
    let file = tempfile::NamedTempFile::new()?;
    fs_err::write(&file, bytes)?;
    apply(file.path(), linkage)?;
    Ok(fs_err::read(&file)?)
}

/// The sample's own linkage, with a search path and so many more needed names.
fn linkage_with(search_path: &str, more_needs: usize) -> Linkage {
    let file = Loadable::read(&mut sample().as_slice()).unwrap();
    let needed = [file.needed, vec!["libm.so.6".into(); more_needs]].concat();
    Linkage { needed, versions: file.versions, search_path: vec![search_path.into()], ..Linkage::default() }
}

fn assert_runs(bytes: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let (written, program) = (folder.path().join("written"), folder.path().join("true"));
    fs_err::write(&written, bytes).unwrap();
    fs_err::set_permissions(&written, PermissionsExt::from_mode(0o755)).unwrap();
    // A file that this process has had open for writing may be open in a child that another test has forked.
    assert!(Command::new("cp").arg(&written).arg(&program).status().unwrap().success());
    assert!(Command::new(program).status().unwrap().success());
}

fn data() -> Vec<u8> {
    (0..DATA_BYTES).map(|index| (index % 251) as u8 + 1).collect()
}

#[test]
fn editing_again_and_again_adds_one_segment_and_stops_growing() {
    let with_data = [sample(), data()].concat();
    let bare = without_section_headers(sample());
    let bare_with_data = [bare.clone(), data()].concat();
    for original in [sample(), with_data, bare, bare_with_data] {
        let segment_count = |bytes: &[u8]| Headers::read(&mut &*bytes).unwrap().segments.len();
        let mut bytes = original.clone();
        let mut sizes = Vec::new();
        for round in 0..24 {
            // Some of these strings and dynamic sections fit in their old places, and some do not.
            let search_path = format!("/{round:02}{}", "x".repeat([10, 9000, 300][round % 3]));
            let linkage = linkage_with(&search_path, [0, 12][round % 2]);
            bytes = edited(&bytes, &linkage).unwrap();
            let file = Loadable::read(&mut bytes.as_slice()).unwrap();
            assert!(
                file.rpath == Some(search_path) && file.needed == linkage.needed && file.versions == linkage.versions
            );
            assert_eq!(segment_count(&bytes), segment_count(&original) + 1, "{sizes:?}");
            assert_runs(&bytes);
            sizes.push(bytes.len());
        }
        assert_eq!(sizes[12..18], sizes[18..]);
    }
}

#[test]
fn data_in_an_unknown_format_stays_in_place_and_also_ends_the_file() {
    let (start, original) = (sample().len(), [sample(), data()].concat());
    let bytes = edited(&original, &linkage_with("/new", 0)).unwrap();
    assert!(bytes[start..].starts_with(&data()) && bytes.ends_with(&data()));
    let section_table = Headers::read(&mut bytes.as_slice()).unwrap().section_table();
    assert_eq!(section_table.end as usize, bytes.len() - DATA_BYTES);
    assert!(has_appended_data(&mut bytes.as_slice()).unwrap() && !has_appended_data(&mut sample().as_slice()).unwrap());
}

#[test]
fn data_in_a_known_format_moves_and_its_offsets_follow() {
    type Build = fn(u64) -> Vec<u8>;
    let formats: [Build; 5] = [
        |start| [data(), start.to_le_bytes().into(), b"LCBS\0\0\0\0".into()].concat(),
        |start| [data(), b"d3n0l4nd".into(), start.to_be_bytes().into(), (start + 9).to_be_bytes().into()].concat(),
        |_| [data(), b"Caml1999X031".into()].concat(),
        |_| [data(), b"MEI\x0c\x0b\x0a\x0b\x0e".into(), vec![1; 80]].concat(),
        |_| [b"hsqs".into(), data()].concat(),
    ];
    for appended_at in formats {
        let old_start = sample().len();
        let original = [sample(), appended_at(old_start as u64)].concat();
        let bytes = edited(&original, &linkage_with("/new", 0)).unwrap();
        let new_start = old_start + (64 << 10);
        assert!(bytes[new_start..] == appended_at(new_start as u64));
    }
}

#[test]
fn mutated_files_never_panic_the_editor() {
    let mut linkage = Linkage { needed: vec!["libnew.so".into()], unpack_relocations: true, ..Linkage::default() };
    linkage.run_resolvers_last = true;
    linkage.oldest_kernel = Some(Version::new(2, 6));
    let version = linkage.define_version("NEW").unwrap();
    linkage.private_exports = Some(PrivateExports { version, stay_unique: Vec::new() });
    let once = edited(&sample(), &linkage).unwrap();
    let file = Loadable::read(&mut once.as_slice()).unwrap();
    assert!(file.needed == linkage.needed && file.versions == linkage.versions);

    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("member", zip::write::SimpleFileOptions::default().large_file(true)).unwrap();
    let with_zip = [sample(), zip.finish().unwrap().into_inner()].concat();
    let file = tempfile::NamedTempFile::new().unwrap();
    mutation::of_bytes(&[sample(), once, with_zip, without_section_headers(sample())], |bytes| {
        fs_err::write(&file, bytes).unwrap();
        drop(apply(file.path(), &linkage));
    });
}
