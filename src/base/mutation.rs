//! Seeded damage to sample files, for tests of parsers. `PROPTEST_CASES=1000000` makes it a fuzzing run.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};

const EDGES: [u64; 8] = [0, 1, 0x7f, 0xffff, 0x7fff_ffff, 0xffff_ffff, i64::MAX as u64, u64::MAX];
const WORDS: [&str; 16] =
    ["", "0", "-1", "4294967296", "..", "/", "../x", "é", "\\u001b", "\\n", "'", "$(x)", "{{", "1.", "true", "x86_64"];

fn run<S: Strategy>(cases: u32, strategy: &S, check: impl Fn(S::Value)) {
    let asked_for = std::env::var_os("PROPTEST_CASES").map(|_| Config::default().cases);
    let config = Config { failure_persistence: None, cases: asked_for.unwrap_or(cases), ..Config::default() };
    let mut runner = TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let outcome = runner.run(strategy, |value| {
        check(value);
        Ok(())
    });
    outcome.unwrap();
}

/// Overwrites a few numbers of a sample, and sometimes cuts it short.
pub fn of_bytes(samples: &[Vec<u8>], check: impl Fn(&[u8])) {
    let value = prop_oneof![any::<u64>(), prop::sample::select(&EDGES[..]), Just(0x1b1b)];
    let edit = (any::<Index>(), 0..4_usize, value, prop::sample::select(&[1_usize, 2, 4, 8][..]));
    let case = (any::<Index>(), prop::collection::vec(edit, 1..12), prop::option::weighted(0.1, any::<Index>()));
    run(2000, &case, |(sample, edits, cut)| {
        let mut bytes = sample.get(samples).clone();
        for (position, region, value, width) in edits {
            // Headers and tables lie near the two ends.
            let room = bytes.len() - 8;
            let near = position.index([room, 128, 4096, 8192][region].min(room));
            let at = if region == 3 { room - near } else { near } / width * width;
            bytes[at..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
        bytes.truncate(cut.map_or(usize::MAX, |cut| 4 + cut.index(bytes.len())));
        // Without its first bytes a file is not recognised, which tests nothing.
        bytes[..4].copy_from_slice(&sample.get(samples)[..4]);
        check(&bytes);
    });
}

/// Replaces a word or two of a sample, so that most results still have its syntax.
pub fn of_text(samples: &[&str], check: impl Fn(&str)) {
    let edit = (any::<Index>(), prop::sample::select(&WORDS[..]));
    run(100, &(any::<Index>(), prop::collection::vec(edit, 1..3)), |(sample, edits)| {
        let mut pieces: Vec<_> =
            sample.get(samples).split_inclusive(['"', ' ', '\t', '\n']).map(String::from).collect();
        for (position, word) in edits {
            let piece = position.get_mut(&mut pieces);
            *piece = word.chars().chain(piece.chars().last()).collect();
        }
        check(&pieces.concat());
    });
}
