//! Seeded mutations of real files. Whatever they hold, an audit ends with a report.

use std::io::Write;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

use super::*;
use crate::base::names::Arch;
use crate::elf::{generate, static_library};

const EDGES: [u64; 8] = [0, 1, 0x7f, 0xffff, 0x7fff_ffff, 0xffff_ffff, i64::MAX as u64, u64::MAX];

fn samples() -> Vec<Vec<u8>> {
    let maps = fs_err::read_to_string("/proc/self/maps").unwrap();
    let library = maps.lines().filter_map(|line| line.split_whitespace().nth(5)).find(|path| path.contains("libgcc_s"));
    let object = generate::forwarder(Arch::X86_64, "mine", "getrandom", false);
    let member = |name: &str| static_library::Member { name: name.into(), bytes: object.clone() };
    let archive = static_library::write(&[member("a.o"), member("one-with-a-long-name.o")]).unwrap();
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

/// `PROPTEST_CASES=1000000` turns this into a fuzzing run.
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

    let value = prop_oneof![any::<u64>(), prop::sample::select(&EDGES[..]), Just(0x1b1b)];
    let edit = (any::<Index>(), 0..4_usize, value, prop::sample::select(&[1_usize, 2, 4, 8][..]));
    let case = (any::<Index>(), prop::collection::vec(edit, 1..12), prop::option::weighted(0.1, any::<Index>()));
    let config = Config { failure_persistence: None, cases: Config::default().cases.max(2000), ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(&case, |(sample, edits, cut)| {
        let mut bytes = sample.get(&samples).clone();
        for (position, region, value, width) in edits {
            // Headers and tables lie near the two ends.
            let room = bytes.len() - 8;
            let near = position.index([room, 128, 4096, 8192][region].min(room));
            let at = if region == 3 { room - near } else { near } / width * width;
            bytes[at..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| 4 + cut.index(bytes.len())));
        // Without its first bytes a file is skipped, which tests nothing.
        bytes[..4].copy_from_slice(&sample.get(&samples)[..4]);
        prop_assert!(!check(&bytes).text(true).contains(|c: char| c.is_control() && c != '\n'));
        Ok(())
    });
    outcome.unwrap();
}
