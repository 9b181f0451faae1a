//! Text files as people save them, and the versioned TOML formats among them.

use std::fmt::Display;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::refuse;

const MAX_TEXT_BYTES: u64 = 4 << 20;

/// Reads a small text file, without its byte-order mark and with Unix line ends.
pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    fs_err::File::open(path)?.take(MAX_TEXT_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_TEXT_BYTES, "{} is larger than the limit of 4 MiB", path.display());
    let text = decode(bytes).with_context(|| format!("{} is not UTF-8 or UTF-16 text", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn decode(bytes: Vec<u8>) -> Option<String> {
    let unit = match bytes.as_slice() {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return String::from_utf8(bytes).ok(),
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    String::from_utf16(&units).ok()
}

/// Parses TOML whose `format` key must be one that this release knows.
pub fn parse_versioned<T: DeserializeOwned>(text: &str, newest: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        format: Option<u32>,
    }
    // A newer file may not parse as this release's types, so its number is read first.
    match parse_toml::<Head>(text)?.format {
        Some(format) if format > newest => refuse!(
            "it has format {format}, and this release reads up to format {newest}";
            "install a newer sysroot-forge"
        ),
        Some(1..) => parse_toml(text),
        _ => refuse!("it does not state its format"; "its first line must be `format = {newest}`"),
    }
}

/// The parser's own report quotes the line, which may hold a password.
fn parse_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        anyhow!("line {}: {}", 1 + before.filter(|byte| *byte == b'\n').count(), error.message())
    })
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One word for a POSIX shell. Bazel's rc files read these quotes the same way, backslashes aside.
pub fn shell_word(word: impl Display) -> String {
    let word = word.to_string();
    if !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "_./+-=,:@".contains(c)) {
        return word;
    }
    format!("'{}'", word.replace('\'', r"'\''"))
}
