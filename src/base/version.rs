//! Dotted version numbers, where `2.17` equals `2.17.0`.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use anyhow::{Result, anyhow};

const MAX_PARTS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct Version {
    parts: [u32; MAX_PARTS],
    /// How many of the parts the text had. The other parts are zero.
    written: usize,
}

super::serde_as_text!(Version);

impl Version {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { parts: [major, minor, 0, 0], written: 2 }
    }

    pub fn major(self) -> u32 {
        self.parts[0]
    }

    pub fn minor(self) -> u32 {
        self.parts[1]
    }

    /// `12.4` for `12.4.131`.
    pub fn series(self) -> Self {
        Self::new(self.major(), self.minor())
    }

    /// Whether this version begins with the numbers written in `prefix`.
    pub fn starts_with(self, prefix: Self) -> bool {
        self.parts.starts_with(&prefix.parts[..prefix.written])
    }

    /// Splits `GLIBC_2.9` or `Linux 3.2` into the name and the number, so that 2.9 can be sorted before 2.14.
    /// Text that does not end with a number is all name.
    pub fn split_off_end(text: &str) -> (&str, Option<Self>) {
        if let Some((name, number)) = text.rsplit_once(['_', ' '])
            && let Ok(number) = number.parse()
        {
            return (name, Some(number));
        }
        (text, None)
    }

    /// Reads what people type or pin: `v2.15`, `7.x`, `8.0.0rc1`.
    pub fn parse_loosely(text: &str) -> Result<Self> {
        let rest = text.trim().trim_start_matches(['v', 'V']);
        let end = rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len());
        rest[..end].trim_end_matches('.').parse().map_err(|_| not_a_version(text))
    }
}

fn not_a_version(text: &str) -> anyhow::Error {
    anyhow!("`{text}` is not a version number such as 7 or 2.15.1")
}

impl FromStr for Version {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut version = Self { parts: [0; MAX_PARTS], written: 0 };
        for part in text.split('.') {
            // Rust would read `+1` as a number.
            let number = part.parse().ok().filter(|_| !part.starts_with('+'));
            match (version.parts.get_mut(version.written), number) {
                (Some(slot), Some(number)) => *slot = number,
                _ => return Err(not_a_version(text)),
            }
            version.written += 1;
        }
        Ok(version)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.parts[..self.written].iter().map(u32::to_string).collect();
        f.pad(&parts.join("."))
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        self.parts.cmp(&other.parts)
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version {
    fn eq(&self, other: &Self) -> bool {
        self.parts == other.parts
    }
}

impl Eq for Version {}

impl Hash for Version {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.parts.hash(state);
    }
}
