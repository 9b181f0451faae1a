use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::index::parse_primary;
use super::select::Index;
use super::signature::{Keys, verify_signed};
use crate::catalog::Catalog;

fn built_in_keys() -> Keys {
    let targets = Catalog::load(&[]).unwrap().targets;
    let keys = targets.into_iter().flat_map(|target| target.repositories).flat_map(|repository| repository.keys);
    Keys::parse(&keys.collect::<Vec<_>>()).unwrap()
}

fn files_named_by(variable: &str, ending: &str) -> Vec<PathBuf> {
    let folder = std::env::var_os(variable)
        .unwrap_or_else(|| panic!("set {variable}: docs/maintainers/maintaining.md says to what"));
    let paths = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    let files: Vec<_> = paths.filter(|path| path.to_string_lossy().ends_with(ending)).collect();
    assert!(!files.is_empty(), "{variable} holds no {ending}");
    files
}

#[test]
fn the_built_in_keys_have_the_published_fingerprints() {
    let mut fingerprints = built_in_keys().fingerprints();
    fingerprints.sort();
    fingerprints.dedup();
    let published = [
        "6341AB2753D78A78A7C27BB124C6A8A7F4A80EB5",
        "C1DAC52D1664E8A4386DBA430946FCA2C105B9DE",
        "C4DBD535B1FBBA14F8BA64A84EB84E71F2EE9D55",
    ];
    assert_eq!(fingerprints, published);
}

#[test]
#[ignore = "needs rpm"]
fn version_order_agrees_with_rpm() {
    let mut runner = TestRunner::deterministic();
    let pair = ("[01][01.ab_~^+]{0,4}", "(0|1|9|10|007|a|Z|el7|[._~^+]){0,3}", "(0|1|9|10|007|a|Z|el7|[._~^+]){0,3}");
    let pairs: Vec<_> = (0..2000)
        .map(|_| pair.new_tree(&mut runner).unwrap().current())
        .map(|(shared, left, right)| (format!("{shared}{left}"), format!("{shared}{right}")))
        .collect();
    let script: String =
        pairs.iter().map(|(left, right)| format!("%{{lua:print(rpm.vercmp('{left}','{right}'))}} ")).collect();
    let answers = String::from_utf8(Command::new("rpm").args(["--eval", &script]).output().unwrap().stdout).unwrap();
    let answers: Vec<i8> = answers.split_whitespace().map(|answer| answer.parse().unwrap()).collect();
    assert_eq!(answers.len(), pairs.len());
    for ((left, right), answer) in pairs.iter().zip(answers) {
        let version = |text: &str| rpm_version::Evr::new("0".to_owned(), text.to_owned(), "1".to_owned());
        assert_eq!(version(left).cmp(&version(right)) as i8, answer, "{left} against {right}");
    }
}

#[test]
#[ignore = "needs CENTOS_RPMS"]
fn by_hand_genuine_rpms_verify_and_altered_ones_do_not() {
    let (keys, altered) = (built_in_keys(), tempfile::NamedTempFile::new().unwrap());
    for rpm in files_named_by("CENTOS_RPMS", ".rpm") {
        verify_signed(&File::open(&rpm).unwrap(), &keys).unwrap();
        let mut entries = 0;
        crate::fetch::archive::read(&File::open(&rpm).unwrap(), "genuine.rpm", &mut |_, _| {
            entries += 1;
            Ok(())
        })
        .unwrap();
        assert!(entries > 0, "{}", rpm.display());

        let mut bytes = std::fs::read(&rpm).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        std::fs::write(&altered, bytes).unwrap();
        assert!(
            format!("{:#}", verify_signed(&altered.reopen().unwrap(), &keys).unwrap_err())
                .contains("altered after signing")
        );
    }
}

#[test]
#[ignore = "needs CENTOS_REPODATA"]
fn by_hand_real_repodata_gives_what_a_package_needs_to_link() {
    let packages =
        parse_primary(&File::open(&files_named_by("CENTOS_REPODATA", "primary.xml.gz")[0]).unwrap()).unwrap();
    let index = Index::new([packages.as_slice()].into_iter());
    let base = ["glibc", "glibc-devel", "glibc-headers", "libgcc", "libstdc++"].map(|name| name.parse().unwrap());
    let choose = |name: &str| -> Vec<_> {
        let chosen = index.choose(&base, &[name.parse().unwrap()]);
        assert!(chosen.iter().all(|found| found.package.arch != "i686" && found.package.file().is_ok()));
        chosen
            .iter()
            .map(|found| found.package.name.as_str())
            .filter(|name| !base.iter().any(|base| **base == **name))
            .collect()
    };
    assert_eq!(choose("zlib-devel"), ["zlib", "zlib-devel"]);
    let openssl = choose("openssl-devel");
    assert!(
        ["openssl-libs", "krb5-devel", "krb5-libs", "zlib"].iter().all(|name| openssl.contains(name)),
        "{openssl:?}"
    );
    assert!(!openssl.contains(&"bash") && !openssl.contains(&"perl"), "{openssl:?}");
}
