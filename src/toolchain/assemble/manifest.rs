//! The list of a payload's files, which is kept in the payload as `MANIFEST`. Its SHA-256 is the payload's digest.
//!
//! Each line holds, with tabs between them, either `PATH file|program SIZE SHA256` or `PATH link TARGET`.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail};
use walkdir::WalkDir;

use crate::base::digest::Sha256;
use crate::base::names::InnerPath;
use crate::base::parallel;

/// The stamp's name is this prefix and the payload's digest.
pub const STAMP_PREFIX: &str = "sha256-";

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    File {
        sha256: Sha256,
        size: u64,
        executable: bool,
    },
    /// A link to a file, which is named by its path from the payload's root.
    Link(InnerPath),
}

pub struct Manifest {
    pub entries: BTreeMap<InnerPath, Entry>,
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Missing,
    Changed,
    NotExecutable,
    Extra,
}

pub struct Difference {
    pub change: Change,
    pub path: std::path::PathBuf,
}

impl Manifest {
    pub const FILE_NAME: &str = "MANIFEST";

    pub fn new(entries: BTreeMap<InnerPath, Entry>) -> Self {
        let text = entries.iter().map(|(path, entry)| write_line(path, entry)).collect();
        Self { entries, text }
    }

    pub fn parse(text: String) -> Result<Self> {
        let entries = text.lines().map(parse_line).collect::<Result<_>>()?;
        Ok(Self { entries, text })
    }

    /// The manifest in a payload. `None` if it is missing or damaged, or if a `digest` is given and the manifest has
    /// another.
    pub fn read(payload: &Path, digest: Option<Sha256>) -> Option<Self> {
        let path = payload.join(Self::FILE_NAME);
        if !path.is_file() {
            return None;
        }
        if let Some(expected) = digest
            && Sha256::of_file(&path).ok()? != expected
        {
            return None;
        }
        let text = fs_err::read_to_string(path).ok()?;
        Self::parse(text).ok()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn digest(&self) -> Sha256 {
        Sha256::of(&self.text)
    }

    /// The bytes of all the payload's files.
    pub fn size(&self) -> u64 {
        let sizes = self.entries.values().map(|entry| match entry {
            Entry::File { size, .. } => *size,
            Entry::Link(_) => 0,
        });
        sizes.sum()
    }

    /// The name and the text of the two files that describe the payload, and so cannot be listed in the manifest.
    pub fn own_files(&self) -> [(String, String); 2] {
        [(Self::FILE_NAME.to_owned(), self.text.clone()), (self.stamp(), format!("{}\n", self.digest()))]
    }

    /// The name of the file by which Bazel tells a current payload from a stale payload.
    pub fn stamp(&self) -> String {
        format!("{STAMP_PREFIX}{}", self.digest())
    }

    /// Completes a payload whose regular files are on disk already.
    pub fn write_links_and_self(&self, payload: &Path) -> Result<()> {
        for (path, entry) in &self.entries {
            if let Entry::Link(target) = entry {
                fs_err::os::unix::fs::symlink(link_text(path, target), payload.join(path))?;
            }
        }
        for (name, text) in self.own_files() {
            fs_err::write(payload.join(name), text)?;
        }
        Ok(())
    }

    /// Reads every file of the payload, and lists what is not as it should be.
    pub fn compare(&self, payload: &Path) -> Result<Vec<Difference>> {
        let mut expected = self.entries.clone();
        for (name, text) in self.own_files() {
            expected.insert(
                name.parse()?,
                Entry::File { sha256: Sha256::of(&text), size: text.len() as u64, executable: false },
            );
        }
        let mut differences = Vec::new();
        let mut present = Vec::new();
        for found in WalkDir::new(payload).min_depth(1) {
            let found = found?;
            let path = found.path().strip_prefix(payload)?;
            if !found.file_type().is_dir() {
                match path.to_str().and_then(|path| expected.remove_entry(path)) {
                    Some(listed) => present.push(listed),
                    None => differences.push(Difference { change: Change::Extra, path: path.to_owned() }),
                }
            }
        }
        // What is still expected was not found on disk.
        for path in expected.keys() {
            differences.push(Difference { change: Change::Missing, path: path.to_string().into() });
        }
        let verdicts =
            parallel::try_map(&present, parallel::cores(), |(path, entry)| Ok(is_intact(payload, path, entry)))?;
        for ((path, _), is_intact) in present.iter().zip(verdicts) {
            if !is_intact {
                differences.push(Difference { change: Change::Changed, path: path.to_string().into() });
            }
        }
        differences.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(differences)
    }
}

fn write_line(path: &InnerPath, entry: &Entry) -> String {
    match entry {
        Entry::File { sha256, size, executable } => {
            let kind = if *executable { "program" } else { "file" };
            format!("{path}\t{kind}\t{size}\t{sha256}\n")
        }
        Entry::Link(target) => format!("{path}\tlink\t{target}\n"),
    }
}

fn parse_line(line: &str) -> Result<(InnerPath, Entry)> {
    let fields: Vec<&str> = line.split('\t').collect();
    match fields[..] {
        [path, "link", target] => Ok((path.parse()?, Entry::Link(target.parse()?))),
        [path, kind, size, sha256] => {
            let entry = Entry::File { sha256: sha256.parse()?, size: size.parse()?, executable: kind == "program" };
            Ok((path.parse()?, entry))
        }
        _ => bail!("the manifest is damaged"),
    }
}

fn is_intact(payload: &Path, path: &InnerPath, entry: &Entry) -> bool {
    let on_disk = payload.join(path);
    match entry {
        Entry::Link(target) => on_disk.read_link().is_ok_and(|found| found == Path::new(&link_text(path, target))),
        Entry::File { sha256, size, executable } => {
            let Ok(found) = on_disk.symlink_metadata() else { return false };
            let is_executable = found.mode() & 0o100 != 0;
            if !found.is_file() || found.len() != *size || is_executable != *executable {
                return false;
            }
            Sha256::of_file(&on_disk).is_ok_and(|digest| digest == *sha256)
        }
    }
}

/// What the link at `path` holds on disk: the relative path from the link's folder to `target`.
fn link_text(path: &InnerPath, target: &InnerPath) -> String {
    let from: Vec<_> = path.folder().split_terminator('/').collect();
    let to: Vec<_> = target.split('/').collect();
    let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
    "../".repeat(from.len() - shared) + &to[shared..].join("/")
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Missing => "missing",
            Self::Changed => "changed",
            Self::NotExecutable => "not executable",
            Self::Extra => "extra",
        })
    }
}

#[test]
fn mutated_manifests_are_refused_or_stay_inside_the_payload() {
    let sample = format!("bin/a\tprogram\t3\t{}\nlib/b\tlink\tbin/a\n", Sha256::of("abc"));
    assert_eq!(Manifest::parse(sample.clone()).unwrap().size(), 3);
    crate::base::mutation::of_text(&[&sample], |text| {
        for (path, entry) in Manifest::parse(text.into()).map(|manifest| manifest.entries).unwrap_or_default() {
            let target = if let Entry::Link(target) = entry { target } else { path.clone() };
            assert!([path, target].iter().all(|path| path.split('/').all(|part| !["", ".."].contains(&part))));
        }
    });
}
