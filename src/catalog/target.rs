//! The system that a toolchain builds for, and the symbol versions that it provides.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::base::names::{Arch, Name, NamePath};
use crate::base::version::Version;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub name: Name,
    pub title: String,
    pub arch: Arch,
    pub glibc: Version,
    pub kernel: Option<Version>,
    pub library_dirs: Vec<NamePath>,
    /// Header folders besides `usr/include`.
    pub include_dirs: Vec<NamePath>,
    /// The symbol versions without a number, such as `CXXABI_FLOAT128`, that the target has.
    pub named_versions: Vec<Name>,
    /// The newest version of each family of symbol versions, such as `GLIBCXX`, that the target has.
    pub ceilings: BTreeMap<Name, Version>,
    /// Only `audit` is asked about another vendor's system, so a lock does not keep this.
    #[serde(skip)]
    pub vendor: Vendor,
}

/// Systems with one glibc differ in backports, in their libcrypt, and in the machines that they need.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Vendor {
    #[default]
    RedHat,
    Other,
}

/// An ELF version name of the system's libraries: `GLIBC_2.17`, or one with no number, like `GLIBC_PRIVATE`.
pub struct SymbolVersion<'a> {
    pub family: &'a str,
    pub number: Option<Version>,
}

impl<'a> SymbolVersion<'a> {
    /// Returns `None` for a version that belongs to none of glibc, libstdc++, libgcc and zlib.
    pub fn parse(name: &'a str) -> Option<Self> {
        let (family, rest) = name.split_once('_')?;
        if !matches!(family, "GLIBC" | "GLIBCXX" | "CXXABI" | "GCC" | "ZLIB") {
            return None;
        }
        Some(Self { family, number: rest.parse().ok() })
    }
}

impl Target {
    /// The name under which conda-forge's compilers know this architecture.
    pub fn triple(&self) -> String {
        format!("{}-conda-linux-gnu", self.arch)
    }

    /// `usr/lib64` for the payload's folder `sysroot/usr/lib64`. `None` for a folder that is not among the target's
    /// `library_dirs`.
    pub fn library_dir_at(&self, payload_folder: &str) -> Option<&NamePath> {
        let in_sysroot = payload_folder.strip_prefix("sysroot/")?;
        self.library_dirs.iter().find(|dir| ***dir == *in_sysroot)
    }

    /// The newest version of a family, such as `GLIBCXX`, that the target has.
    pub fn ceiling(&self, family: &str) -> Option<Version> {
        if family == "GLIBC" {
            return Some(self.glibc);
        }
        let (_, limit) = self.ceilings.iter().find(|(name, _)| &***name == family)?;
        Some(*limit)
    }

    /// Whether the target's C and C++ runtime defines this version.
    pub fn provides(&self, version: &str) -> bool {
        match SymbolVersion::parse(version) {
            Some(SymbolVersion { family, number: Some(number) }) => {
                self.ceiling(family).is_some_and(|limit| number <= limit)
            }
            _ => self.named_versions.iter().any(|name| &**name == version),
        }
    }

    /// The path that programs name as their interpreter.
    pub fn loader(&self) -> &'static str {
        match self.arch {
            Arch::X86_64 => "/lib64/ld-linux-x86-64.so.2",
            Arch::Aarch64 => "/lib/ld-linux-aarch64.so.1",
        }
    }
}
