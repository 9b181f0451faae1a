//! Seeded mutations of real files. Whatever they hold, an audit ends with a report.

use std::io::Write;

use super::*;
use crate::base::mutation;
use crate::base::names::Arch;
use crate::catalog::Catalog;
use crate::elf::{generate, static_library};

fn samples() -> Vec<Vec<u8>> {
    let maps = fs_err::read_to_string("/proc/self/maps").unwrap();
    let library = maps.lines().filter_map(|line| line.split_whitespace().nth(5)).find(|path| path.contains("libgcc_s"));
    let object = generate::forwarder(Arch::X86_64, "mine", "getrandom", false);
    let member = |name: &str| static_library::Member { name: name.into(), bytes: object.clone() };
    let archive =
        static_library::write(&[member("a.o"), member("one-with-a-long-name.o")], static_library::IndexPadding::Inside)
            .unwrap();
    let mut samples =
        vec![fs_err::read(library.unwrap()).unwrap(), fs_err::read("/bin/true").unwrap(), object, archive];
    for method in [zip::CompressionMethod::Stored, zip::CompressionMethod::Deflated] {
        let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
        for (index, bytes) in samples[1..4].iter().enumerate() {
            zip.start_file(index, zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
            zip.write_all(bytes).unwrap();
        }
        samples.push(zip.finish().unwrap().into_inner());
    }
    samples
}

#[test]
fn mutated_files_never_panic_or_inject_escapes() {
    let catalog = Catalog::load(&[]).unwrap();
    let policy =
        Policy::new(catalog.target("el7").unwrap().describe(Arch::X86_64, &catalog).unwrap(), &catalog, &[]).unwrap();
    let (samples, file) = (samples(), tempfile::NamedTempFile::new().unwrap());
    let check = |bytes: &[u8]| {
        fs_err::write(&file, bytes).unwrap();
        audit(&[file.path().to_owned()], &policy).unwrap()
    };
    assert!(
        samples
            .iter()
            .map(|sample| check(sample))
            .all(|report| report.unreadable.is_empty() && !report.files.is_empty())
    );

    mutation::of_bytes(&samples, |bytes| {
        assert!(!check(bytes).text(true).contains(|c: char| c.is_control() && c != '\n'));
    });
}
