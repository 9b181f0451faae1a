//! Keeps the `.dist-info` folders of installed Python packages true. `WHEEL` states the tags by which pip and uv tell
//! whether a package suits the machine. `RECORD` is a CSV file with the path, digest and size of each of its files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;

use super::replacements::{Contents, Replacements};
use crate::base::version::Version;
use crate::binary::repair::report::{Change, ChangeKind};
use crate::catalog::{Target, WheelTag};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Tells which platform tags a target's pip takes.
struct Platforms {
    /// How a tag for the target's architecture ends.
    ending: String,
    glibc: Version,
    /// The old names of the tags that the target takes, such as `manylinux2014`.
    aliases: Vec<String>,
}

struct Retagged {
    metadata: String,
    old_platforms: Vec<String>,
}

/// Adds the new `WHEEL` and `RECORD` files of these packages, and returns the changes of tags.
pub fn update(packages: &[PathBuf], target: &Target, replacements: &mut Replacements) -> Result<Vec<Change>> {
    let platforms = Platforms::of(target)?;
    let mut changes = Vec::new();
    for package in packages {
        let path = package.join("WHEEL");
        let Some(wheel) = replacements.read_record(&path)? else { continue };
        if let Some(Retagged { metadata, old_platforms }) = platforms.retag(&String::from_utf8_lossy(&wheel.bytes)) {
            replacements.rewrite(wheel, metadata.as_bytes())?;
            let (from, to) = (old_platforms.join("."), platforms.targets_own());
            changes.push(Change { file: path.display().to_string(), kind: ChangeKind::Tag, from, to });
        }
    }
    if replacements.files.is_empty() {
        return Ok(changes);
    }
    for package in packages {
        let Some(record) = replacements.read_record(&package.join("RECORD"))? else { continue };
        let site_packages = package.with_file_name("");
        let updated = with_new_digests(&record.bytes, |listed| replacements.contents_of(&site_packages, listed));
        replacements.rewrite(record, &updated)?;
    }
    Ok(changes)
}

impl Platforms {
    fn of(target: &Target) -> Result<Self> {
        let aliases = WheelTag::up_to(target.glibc, target.arch)?.into_iter().filter_map(|tag| tag.alias).collect();
        Ok(Self { ending: format!("_{}", target.arch), glibc: target.glibc, aliases })
    }

    fn targets_own(&self) -> String {
        format!("manylinux_{}_{}{}", self.glibc.major(), self.glibc.minor(), self.ending)
    }

    /// Whether only the glibc keeps the target from taking this tag.
    fn is_too_new(&self, platform: &str) -> bool {
        let Some(name) = platform.strip_suffix(&self.ending) else { return false };
        match name.strip_prefix("manylinux_") {
            Some(glibc) => glibc.replace('_', ".").parse().is_ok_and(|glibc: Version| glibc > self.glibc),
            None => name.starts_with("manylinux") && !self.aliases.iter().any(|alias| alias == name),
        }
    }

    /// The text of a `WHEEL` file with the target's platform tag. `None` unless all its tags are too new.
    fn retag(&self, old_metadata: &str) -> Option<Retagged> {
        let mut lines: Vec<String> = Vec::new();
        let mut old_platforms = Vec::new();
        for line in old_metadata.trim_start_matches('\u{feff}').split_inclusive('\n') {
            let field = line.trim_end();
            let lowercase = field.to_lowercase();
            let Some((python_and_abi, platforms)) = lowercase.strip_prefix("tag:").and_then(|tag| tag.rsplit_once('-'))
            else {
                lines.push(line.to_owned());
                continue;
            };
            old_platforms.extend(platforms.split('.').map(String::from));
            let tag = format!("Tag: {}-{}", python_and_abi.trim_start(), self.targets_own());
            if !lines.iter().any(|known| known.trim_end() == tag) {
                lines.push(tag + &line[field.len()..]);
            }
        }
        old_platforms.sort();
        old_platforms.dedup();
        let is_too_new = !old_platforms.is_empty() && old_platforms.iter().all(|platform| self.is_too_new(platform));
        is_too_new.then(|| Retagged { metadata: lines.concat(), old_platforms })
    }
}

/// Changes only the rows of files that have new contents, so every other byte of the record stays.
fn with_new_digests(record: &[u8], new_contents: impl Fn(&Path) -> Option<Contents>) -> Vec<u8> {
    let mut updated = Vec::with_capacity(record.len());
    for line in record.split_inclusive(|byte| *byte == b'\n') {
        let row = line.trim_ascii_end();
        // Only the first of the three fields can hold a comma.
        let path_field = row.rsplitn(3, |byte| *byte == b',').nth(2).unwrap_or_default();
        match new_contents(&listed_path(path_field)) {
            Some(Contents { sha256, size }) => {
                updated.extend(path_field);
                updated.extend(format!(",sha256={},{size}", URL_SAFE_NO_PAD.encode(sha256.bytes())).bytes());
                updated.extend(&line[row.len()..]);
            }
            None => updated.extend(line),
        }
    }
    updated
}

fn listed_path(field: &[u8]) -> PathBuf {
    let field = field.strip_prefix(BYTE_ORDER_MARK).unwrap_or(field);
    match field {
        [b'"', quoted @ .., b'"'] => String::from_utf8_lossy(quoted).replace("\"\"", "\"").into(),
        _ => OsStr::from_bytes(field).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::digest::Sha256;

    fn retag_for_el6(metadata: &str) -> Option<String> {
        let aliases = vec!["manylinux1".into(), "manylinux2010".into()];
        let el6 = Platforms { ending: "_x86_64".into(), glibc: Version::new(2, 12), aliases };
        el6.retag(metadata).map(|retagged| retagged.metadata)
    }

    #[test]
    fn a_package_is_retagged_only_if_the_target_takes_none_of_its_tags() {
        let too_new = "\u{feff}Wheel-Version: 1.0\r\ntag: cp311-abi3-manylinux_2_28_x86_64\r\n\
            Tag: cp311-abi3-manylinux2014_x86_64.manylinux_2_17_x86_64\r\n\r\n";
        let expected = "Wheel-Version: 1.0\r\nTag: cp311-abi3-manylinux_2_12_x86_64\r\n\r\n";
        assert_eq!(retag_for_el6(too_new).as_deref(), Some(expected));
        for kept in ["any", "linux_x86_64", "manylinux_2_28_aarch64", "manylinux_2_5_x86_64", "manylinux2010_x86_64"] {
            assert_eq!(retag_for_el6(&format!("Tag: py3-none-{kept}\n")), None);
        }
        assert_eq!(retag_for_el6("Tag: py3-none-manylinux1_x86_64.manylinux_2_28_x86_64\n"), None);
    }

    #[test]
    fn a_record_changes_only_in_the_rows_of_changed_files() {
        let record = "\u{feff}a.so,md5=x,1\r\nb.py,sha256=y,2\r\n\"c, \"\"d\"\".so\",,\r\n\r\nRECORD,,";
        let empty = Contents { sha256: Sha256::of(""), size: 0 };
        let is_changed = |path: &Path| path == "a.so" || path == "c, \"d\".so";
        let updated = with_new_digests(record.as_bytes(), |path| is_changed(path).then_some(empty));
        let fields = "sha256=47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU,0";
        let expected =
            format!("\u{feff}a.so,{fields}\r\nb.py,sha256=y,2\r\n\"c, \"\"d\"\".so\",{fields}\r\n\r\nRECORD,,");
        assert_eq!(String::from_utf8(updated).unwrap(), expected);
    }
}
