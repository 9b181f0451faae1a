//! The Bazel that a workspace pins, read as Bazelisk and the wrappers around it do.

use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::base::error::Hint;
use crate::base::text;
use crate::base::version::Version;

/// These publish a tool of their own under Bazelisk's `FORK/VERSION`. It reads the next line.
const WRAPPERS: [&str; 3] = ["buildbuddy-io", "aspect", "aspect-build"];
const MOVING: [&str; 5] = ["latest", "last_green", "last_downstream_green", "last_rc", "rolling"];

/// The version, and the file that names it. `None` also for a moving one, such as `latest`.
pub fn pinned(root: &Path) -> Result<Option<(Version, &'static str)>> {
    let read = |name: &str| if root.join(name).is_file() { text::read(&root.join(name)) } else { Ok(String::new()) };
    from_files(&read(".bazeliskrc")?, &read(".bazelversion")?)
        .with_context(|| format!("cannot tell which Bazel {} uses", root.display()))
        .hint("name its version with --bazel")
}

fn from_files(bazeliskrc: &str, bazelversion: &str) -> Result<Option<(Version, &'static str)>> {
    let settings = bazeliskrc.lines().filter_map(|line| line.split_once('='));
    let setting = settings.filter(|(name, _)| name.trim() == "USE_BAZEL_VERSION").map(|(_, value)| value).next_back();
    let lines = setting
        .map(|line| (line, ".bazeliskrc"))
        .into_iter()
        .chain(bazelversion.lines().map(|line| (line, ".bazelversion")));

    let mut wrapper = None;
    for (line, file) in lines.map(|(line, file)| (line.trim(), file)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let lower = line.to_lowercase();
        let (fork, name) = lower.split_once('/').unwrap_or(("bazelbuild", &lower));
        if WRAPPERS.contains(&fork) {
            wrapper = Some((line, file));
        } else if is_moving(name) {
            return Ok(None);
        } else {
            let is_path = matches!(fork, "" | "~" | "." | "..");
            let version = release(name).filter(|_| !is_path);
            return Ok(Some((version.with_context(|| format!("`{line}` in {file} names no release of Bazel"))?, file)));
        }
    }
    match wrapper {
        Some((line, file)) => {
            bail!("`{line}` in {file} names a wrapper, and no line after it names a release of Bazel")
        }
        None => Ok(None),
    }
}

fn is_moving(name: &str) -> bool {
    MOVING.contains(&name) || name.strip_prefix("latest-").is_some_and(|offset| offset.parse::<u32>().is_ok())
}

/// A commit's hash or a date may start with digits too, but not with one or two and then a dot.
fn release(name: &str) -> Option<Version> {
    let major = name.trim_start_matches('v').split('.').next()?;
    let is_major = major.len() <= 2 && major.parse::<u32>().is_ok();
    is_major.then(|| Version::parse_loosely(name).ok())?
}

#[test]
fn every_spelling_gives_its_release_or_is_refused() {
    let read = |rc, file| from_files(rc, file).map(|found| found.map(|(version, _)| version.to_string()));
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
