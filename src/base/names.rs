//! Checked names and paths. They are safe to join to a folder, and a `Name` needs no quoting in
//! any generated file.

use std::fmt;
use std::ops::Deref;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

macro_rules! checked_text {
    ($type:ident) => {
        super::serde_as_text!($type);

        impl Deref for $type {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl AsRef<Path> for $type {
            fn as_ref(&self) -> &Path {
                self.0.as_ref()
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

/// The name of a target, package or archive.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(String);
checked_text!(Name);

impl FromStr for Name {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        ensure!(
            text.len() <= 200
                && text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "._+-~".contains(c)),
            "`{text}` is not a usable name: start with a letter or digit, and use at most 200 letters, digits and . _ + - ~"
        );
        Ok(Self(text.into()))
    }
}

/// A relative path made of names, such as `usr/lib64`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NamePath(String);
checked_text!(NamePath);

impl FromStr for NamePath {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim_end_matches('/');
        for part in text.split('/') {
            part.parse::<Name>()?;
        }
        Ok(Self(text.into()))
    }
}

/// Any relative path that stays inside its folder, with no `.` or empty parts.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct InnerPath(String);
checked_text!(InnerPath);

impl InnerPath {
    pub fn folder(&self) -> &str {
        self.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn file_name(&self) -> &str {
        self.rsplit_once('/').map_or(self, |(_, name)| name)
    }
}

impl std::borrow::Borrow<str> for InnerPath {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl FromStr for InnerPath {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<_> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        ensure!(!text.starts_with('/') && !parts.contains(&".."), "the path `{text}` escapes its folder");
        ensure!(!parts.is_empty(), "a path is empty");
        ensure!(text.len() <= 4096, "a path is longer than the limit of 4096 bytes");
        Ok(Self(parts.join("/")))
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "snake_case")]
pub enum Arch {
    #[default]
    #[value(name = "x86_64", aliases = ["amd64", "x86-64", "k8"])]
    X86_64,
    #[value(alias = "arm64")]
    Aarch64,
}

impl Arch {
    /// The architecture of every host.
    pub const HOST: Self = Self::X86_64;
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::X86_64 => "x86_64",
            Self::Aarch64 => "aarch64",
        })
    }
}
