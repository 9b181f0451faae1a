//! A TensorFlow checkout: its release, and what its `./configure` has recorded.

use std::path::Path;

use crate::base::text;
use crate::base::version::Version;

pub fn is_checkout(root: &Path) -> bool {
    root.join("tensorflow/tensorflow.bzl").is_file() || release(root).is_some()
}

/// The release of the checkout at `root`. From 2.20 a Starlark file of its own states the release. Before that, a
/// header and `tensorflow.bzl` did.
pub fn release(root: &Path) -> Option<Version> {
    let sources = root.join("tensorflow");
    release_in_starlark(&sources.join("tf_version.bzl"), "TF_VERSION")
        .or_else(|| release_in_header(&sources.join("core/public/version.h")))
        .or_else(|| release_in_starlark(&sources.join("tensorflow.bzl"), "VERSION"))
}

fn release_in_header(file: &Path) -> Option<Version> {
    let header = text::read(file).ok()?;
    let major = macro_value(&header, "TF_MAJOR_VERSION")?;
    let minor = macro_value(&header, "TF_MINOR_VERSION")?;
    Some(Version::new(major, minor))
}

/// The number in the header's line `#define NAME NUMBER`.
fn macro_value(header: &str, name: &str) -> Option<u32> {
    header.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["#define", defined, value, ..] if defined == name => value.parse().ok(),
        _ => None,
    })
}

/// 2.14 for a file with the line `VARIABLE = "2.14.1"`.
fn release_in_starlark(file: &Path, variable: &str) -> Option<Version> {
    let source = text::read(file).ok()?;
    let value = source.lines().find_map(|line| {
        let after_name = line.strip_prefix(variable)?;
        after_name.trim_start().strip_prefix('=')
    })?;
    let unquoted = value.trim().trim_start_matches(['"', '\'']);
    Version::parse_loosely(unquoted).ok().map(Version::series)
}

/// The list of GPUs that `./configure` was given, as it wrote it.
pub fn configured_gpus(root: &Path) -> Option<String> {
    let recorded = text::read(&root.join(".tf_configure.bazelrc")).ok()?;
    let (_, value) = recorded.lines().rev().find_map(|line| line.split_once("_CUDA_COMPUTE_CAPABILITIES="))?;
    Some(value.trim().trim_matches(['"', '\'']).to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_release_is_read_from_the_file_of_each_era() {
        let header = "\u{feff}#define TF_MAJOR_VERSION 1\r\n#define  TF_MINOR_VERSION\t15 // five\r\n";
        for (file, text, expected) in [
            ("core/public/version.h", header, Some("1.15")),
            ("tf_version.bzl", "TF_VERSION_SUFFIX = \"1\"\nTF_VERSION = \"2.22.0-rc1\"\n", Some("2.22")),
            ("tensorflow.bzl", "VERSION = '2.14.1'\nVERSION_MAJOR = VERSION.split(\".\")[0]\n", Some("2.14")),
            ("tensorflow.bzl", "VERSION = TF_VERSION\n", None),
        ] {
            let root = tempfile::tempdir().unwrap();
            std::fs::create_dir_all(root.path().join("tensorflow/core/public")).unwrap();
            std::fs::write(root.path().join("tensorflow").join(file), text).unwrap();
            assert_eq!(super::release(root.path()).map(|release| release.to_string()).as_deref(), expected);
        }
    }
}
