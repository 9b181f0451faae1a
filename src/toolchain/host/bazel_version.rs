//! The Bazel that a workspace pins, read as Bazelisk and the wrappers around it do.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::base::error::Hint;
use crate::base::text;
use crate::base::version::Version;

/// Bazelisk lets a line name `FORK/VERSION`. These forks publish a wrapper of their own and no Bazel, and the wrapper
/// takes Bazel's version from the next line.
const WRAPPERS: [&str; 3] = ["buildbuddy-io", "aspect", "aspect-build"];
const MOVING: [&str; 5] = ["latest", "last_green", "last_downstream_green", "last_rc", "rolling"];

/// The version of Bazel that a workspace asks for.
pub struct PinnedBazel {
    pub version: Version,
    /// The name of the file that states the version.
    pub file: &'static str,
}

/// A line that may name a version, and the name of the file that the line is from.
struct Line<'a> {
    text: &'a str,
    file: &'static str,
}

/// The Bazel that the workspace at `root` pins. `None` if it pins none, or a moving version such as `latest`.
pub fn pinned(root: &Path) -> Result<Option<PinnedBazel>> {
    let bazeliskrc = read_if_present(&root.join(".bazeliskrc"))?;
    let bazelversion = read_if_present(&root.join(".bazelversion"))?;
    from_files(&bazeliskrc, &bazelversion)
        .with_context(|| format!("cannot tell which Bazel {} uses", root.display()))
        .hint("name its version with --bazel")
}

fn read_if_present(file: &Path) -> Result<String> {
    if file.is_file() { text::read(file) } else { Ok(String::new()) }
}

/// The lines in the order in which they count: the last setting in `.bazeliskrc`, then `.bazelversion`.
fn version_lines<'a>(bazeliskrc: &'a str, bazelversion: &'a str) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    let mut settings = bazeliskrc.lines().filter_map(|line| line.split_once('='));
    if let Some((_, value)) = settings.rfind(|(name, _)| name.trim() == "USE_BAZEL_VERSION") {
        lines.push(Line { text: value.trim(), file: ".bazeliskrc" });
    }
    for line in bazelversion.lines() {
        lines.push(Line { text: line.trim(), file: ".bazelversion" });
    }
    lines.retain(|line| !line.text.is_empty() && !line.text.starts_with('#'));
    lines
}

fn from_files(bazeliskrc: &str, bazelversion: &str) -> Result<Option<PinnedBazel>> {
    let mut wrapper_line = None;
    for line in version_lines(bazeliskrc, bazelversion) {
        let lowercase = line.text.to_lowercase();
        let (fork, name) = lowercase.split_once('/').unwrap_or(("bazelbuild", &lowercase));
        if WRAPPERS.contains(&fork) {
            wrapper_line = Some(line);
            continue;
        }
        if is_moving(name) {
            return Ok(None);
        }
        // A line such as `/opt/7.4.1` or `~/bin/bazel` is the path of a program, and not `FORK/VERSION`.
        let is_path = matches!(fork, "" | "~" | "." | "..");
        return match release(name) {
            Some(version) if !is_path => Ok(Some(PinnedBazel { version, file: line.file })),
            _ => bail!("`{}` in {} names no release of Bazel", line.text, line.file),
        };
    }
    if let Some(Line { text, file }) = wrapper_line {
        bail!("`{text}` in {file} names a wrapper, and no line after it names a release of Bazel");
    }
    Ok(None)
}

fn is_moving(name: &str) -> bool {
    MOVING.contains(&name) || name.strip_prefix("latest-").is_some_and(|offset| offset.parse::<u32>().is_ok())
}

/// The release that a name such as `7.4.1` stands for. A commit's hash or a date may start with digits too, but not
/// with only one or two digits before the first dot.
fn release(name: &str) -> Option<Version> {
    let major = name.trim_start_matches('v').split('.').next()?;
    let is_major = major.len() <= 2 && major.parse::<u32>().is_ok();
    if is_major { Version::parse_loosely(name).ok() } else { None }
}

#[test]
fn every_spelling_gives_its_release_or_is_refused() {
    let read = |rc, file| from_files(rc, file).map(|found| found.map(|pinned| pinned.version.to_string()));
    for (file, release) in [
        ("7.4.1\n", "7.4.1"),
        ("# pinned\n\n 7.x \n6.0.0", "7"),
        ("8.0.0rc1", "8.0.0"),
        ("9.0.0-pre.20250121.1", "9.0.0"),
        ("our-fork/6.5.0", "6.5.0"),
        ("buildbuddy-io/5.0.321\n7.4.1", "7.4.1"),
        ("BuildBuddy-IO/latest\n6.5.0", "6.5.0"),
        ("aspect/2025.08.0\n8.1.1", "8.1.1"),
    ] {
        assert_eq!(read("", file).unwrap().as_deref(), Some(release), "{file}");
    }
    for moving in ["", "latest", "latest-1", "LAST_GREEN", "our-fork/latest", "aspect/5.9.0\nrolling"] {
        assert_eq!(read("", moving).unwrap(), None, "{moving}");
    }
    for no_release in ["5a3f0c9d1e2b4a5f6c7d8e9f0a1b2c3d4e5f6a7b", "buildbuddy-io/5.0.321", "/opt/7.4.1", "x/2025.08.0"]
    {
        assert!(read("", no_release).is_err(), "{no_release}");
    }
    assert_eq!(read("USE_BAZEL_VERSION=6.5.0", "7.4.1").unwrap().as_deref(), Some("6.5.0"));
    assert_eq!(read("USE_BAZEL_VERSION = aspect/5.9.0", "7.4.1").unwrap().as_deref(), Some("7.4.1"));
}
