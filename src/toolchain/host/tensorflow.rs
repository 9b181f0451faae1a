//! A TensorFlow checkout: its release, and what its `./configure` has recorded.

use std::path::Path;

use crate::base::text;
use crate::base::version::Version;

pub fn is_checkout(root: &Path) -> bool {
    root.join("tensorflow/tensorflow.bzl").is_file() || release(root).is_some()
}

/// The release has been stated in a header, and from 2.20 in a Starlark file of its own.
pub fn release(root: &Path) -> Option<Version> {
    let read = |file: &str| text::read(&root.join("tensorflow").join(file)).ok();
    let in_header = || {
        let header = read("core/public/version.h")?;
        Some(Version::new(macro_value(&header, "TF_MAJOR_VERSION")?, macro_value(&header, "TF_MINOR_VERSION")?))
    };
    let in_starlark = |file, name| Some(starlark_version(&read(file)?, name)?.series());
    in_starlark("tf_version.bzl", "TF_VERSION").or_else(in_header).or_else(|| in_starlark("tensorflow.bzl", "VERSION"))
}

fn macro_value(header: &str, name: &str) -> Option<u32> {
    header.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["#define", defined, value, ..] if defined == name => value.parse().ok(),
        _ => None,
    })
}

fn starlark_version(file: &str, name: &str) -> Option<Version> {
    let value = file.lines().find_map(|line| line.strip_prefix(name)?.trim_start().strip_prefix('='))?;
    Version::parse_loosely(value.trim().trim_start_matches(['"', '\''])).ok()
}

/// The list of GPUs that `./configure` was given, as it wrote it.
pub fn configured_gpus(root: &Path) -> Option<String> {
    let recorded = text::read(&root.join(".tf_configure.bazelrc")).ok()?;
    let value = recorded.lines().rev().find_map(|line| Some(line.split_once("_CUDA_COMPUTE_CAPABILITIES=")?.1))?;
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
