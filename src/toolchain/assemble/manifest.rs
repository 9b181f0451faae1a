//! The list of a payload's files. Its SHA-256 is the payload's digest.

use std::collections::BTreeMap;
use std::fmt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Result, bail};
use walkdir::WalkDir;

use crate::base::digest::Sha256;
use crate::base::names::InnerPath;
use crate::base::parallel;

/// With the digest, this names a file by which Bazel tells a current payload from a stale one.
pub const STAMP_PREFIX: &str = "sha256-";

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    File {
        sha256: Sha256,
        size: u64,
        executable: bool,
    },
    /// To a file, by its path from the payload's root.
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
        let line = |(path, entry): (&InnerPath, &Entry)| match entry {
            Entry::File { sha256, size, executable } => {
                format!("{path}\t{}\t{size}\t{sha256}\n", if *executable { "program" } else { "file" })
            }
            Entry::Link(target) => format!("{path}\tlink\t{target}\n"),
        };
        Self { text: entries.iter().map(line).collect(), entries }
    }

    pub fn parse(text: String) -> Result<Self> {
        let parse_line = |line: &str| match line.split('\t').collect::<Vec<_>>()[..] {
            [path, "link", target] => Ok((path.parse()?, Entry::Link(target.parse()?))),
            [path, kind, size, sha256] => Ok((
                path.parse()?,
                Entry::File { sha256: sha256.parse()?, size: size.parse()?, executable: kind == "program" },
            )),
            _ => bail!("the manifest is damaged"),
        };
        Ok(Self { entries: text.lines().map(parse_line).collect::<Result<_>>()?, text })
    }

    /// The manifest in a payload, if it is the one with this digest.
    pub fn read(payload: &Path, digest: Option<Sha256>) -> Option<Self> {
        let path = payload.join(Self::FILE_NAME);
        let is_expected =
            path.is_file() && digest.is_none_or(|digest| Sha256::of_file(&path).is_ok_and(|found| found == digest));
        is_expected.then(|| Self::parse(fs_err::read_to_string(path).ok()?).ok())?
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn digest(&self) -> Sha256 {
        Sha256::of(&self.text)
    }

    pub fn size(&self) -> u64 {
        self.entries.values().map(|entry| if let Entry::File { size, .. } = entry { *size } else { 0 }).sum()
    }

    /// The two files that describe the payload, and so cannot be listed in it.
    pub fn own_files(&self) -> [(String, String); 2] {
        [(Self::FILE_NAME.to_owned(), self.text.clone()), (self.stamp(), format!("{}\n", self.digest()))]
    }

    pub fn stamp(&self) -> String {
        format!("{STAMP_PREFIX}{}", self.digest())
    }

    pub fn write_links_and_self(&self, payload: &Path) -> Result<()> {
        for (path, entry) in &self.entries {
            if let Entry::Link(target) = entry {
                fs_err::os::unix::fs::symlink(link_text(path, target), payload.join(path))?;
            }
        }
        self.own_files().iter().try_for_each(|(name, text)| Ok(fs_err::write(payload.join(name), text)?))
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
        differences
            .extend(expected.keys().map(|path| Difference { change: Change::Missing, path: path.to_string().into() }));
        let changed = parallel::try_map(&present, parallel::cores(), |(path, entry)| {
            Ok((!is_intact(payload, path, entry))
                .then(|| Difference { change: Change::Changed, path: path.to_string().into() }))
        })?;
        differences.extend(changed.into_iter().flatten());
        differences.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(differences)
    }
}

fn is_intact(payload: &Path, path: &InnerPath, entry: &Entry) -> bool {
    let on_disk = payload.join(path);
    match entry {
        Entry::Link(target) => on_disk.read_link().is_ok_and(|found| found == Path::new(&link_text(path, target))),
        Entry::File { sha256, size, executable } => {
            on_disk.symlink_metadata().is_ok_and(|found| {
                found.is_file() && found.len() == *size && (found.mode() & 0o100 != 0) == *executable
            }) && Sha256::of_file(&on_disk).is_ok_and(|found| found == *sha256)
        }
    }
}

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
