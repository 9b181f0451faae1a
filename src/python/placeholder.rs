//! A conda package is built in a folder with a very long name, the placeholder. Whoever installs the package replaces
//! that name in the files that `info/paths.json` lists. OpenSSL finds its certificates that way.

use std::path::Path;

use anyhow::{Context, Result};
use memchr::memmem;
use serde::Deserialize;

use crate::base::names::InnerPath;

/// The length of the channel's placeholders, and so of the longest folder that fits into a binary file.
pub const LONGEST_FOLDER: usize = 255;

#[derive(Deserialize)]
pub struct PackagePaths {
    paths: Vec<PackagePath>,
}

#[derive(Deserialize)]
struct PackagePath {
    #[serde(rename = "_path")]
    path: InnerPath,
    prefix_placeholder: Option<String>,
    file_mode: Option<FileMode>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum FileMode {
    Text,
    Binary,
}

impl PackagePaths {
    /// Makes the package's files in `folder` name `final_folder`. Files that were not unpacked are skipped.
    pub fn replace_placeholders(&self, folder: &Path, final_folder: &str) -> Result<()> {
        for PackagePath { path, prefix_placeholder, file_mode } in &self.paths {
            let Some(placeholder) = prefix_placeholder else { continue };
            let file = folder.join(path);
            if !file.is_file() {
                continue;
            }
            let mut bytes = fs_err::read(&file)?;
            if *file_mode == Some(FileMode::Binary) {
                replace_in_c_strings(&mut bytes, placeholder, final_folder)
                    .with_context(|| format!("the folder's name does not fit into {path}"))?;
            } else {
                bytes = replace(&bytes, placeholder, final_folder);
            }
            fs_err::write(file, bytes)?;
        }
        Ok(())
    }
}

fn replace(bytes: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut replaced = Vec::new();
    let mut copied = 0;
    for found in memmem::find_iter(bytes, old) {
        replaced.extend(&bytes[copied..found]);
        replaced.extend(new.as_bytes());
        copied = found + old.len();
    }
    replaced.extend(&bytes[copied..]);
    replaced
}

/// Nothing in a binary file may move, so each shortened string is filled up with zeros. `None` if `new` is too long.
fn replace_in_c_strings(bytes: &mut [u8], old: &str, new: &str) -> Option<()> {
    old.len().checked_sub(new.len())?;
    let mut done = 0;
    while let Some(distance) = memmem::find(&bytes[done..], old.as_bytes()) {
        let start = done + distance;
        let end = memchr::memchr(0, &bytes[start..]).map_or(bytes.len(), |length| start + length);
        let mut string = replace(&bytes[start..end], old, new);
        string.resize(end - start, 0);
        bytes[start..end].copy_from_slice(&string);
        done = end;
    }
    Some(())
}

#[test]
fn a_binary_file_keeps_its_size_and_the_rest_of_each_string() {
    let mut bytes = *b"a\0/place/x:/place/y\0b\0-L/place";
    assert_eq!(replace_in_c_strings(&mut bytes, "/place", "/p"), Some(()));
    assert_eq!(&bytes, b"a\0/p/x:/p/y\0\0\0\0\0\0\0\0\0b\0-L/p\0\0\0\0");
    assert_eq!(replace_in_c_strings(&mut bytes, "/p", "/longer"), None);
}
