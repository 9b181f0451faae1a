//! Which glibc has which symbol. The tables in `sysroots/symbols/` come from the real sysroots.

use std::collections::HashMap;

use anyhow::Result;

use crate::base::names::Arch;
use crate::base::version::Version;

/// The tables know nothing of later releases.
pub const NEWEST: Version = Version::new(2, 39);

#[derive(Default)]
pub struct GlibcSymbols {
    libraries: HashMap<&'static str, Version>,
    symbols: HashMap<&'static [u8], Vec<Offer>>,
}

struct Offer {
    /// `None` for a function that is linked in from `libc_nonshared.a`.
    version: Option<Version>,
    since: Version,
}

impl GlibcSymbols {
    pub fn load(arch: Arch) -> Result<Self> {
        let table = match arch {
            Arch::X86_64 => include_str!("../../sysroots/symbols/x86_64.txt"),
            Arch::Aarch64 => include_str!("../../sysroots/symbols/aarch64.txt"),
        };
        let mut known = Self::default();
        for (name, words) in table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(' '))
        {
            for word in words.split(' ') {
                let (version, since) = word.split_once('>').unwrap_or((word, word));
                if version == "library" {
                    known.libraries.insert(name, since.parse()?);
                } else {
                    let offer = Offer { version: version.parse().ok(), since: since.parse()? };
                    known.symbols.entry(name.as_bytes()).or_default().push(offer);
                }
            }
        }
        Ok(known)
    }

    /// The oldest glibc with this shared library.
    pub fn library_since(&self, soname: &str) -> Option<Version> {
        self.libraries.get(soname).copied()
    }

    pub fn has_name(&self, name: &[u8]) -> bool {
        self.symbols.contains_key(name)
    }

    /// The oldest glibc in which the loader finds this name, or the linker if `at_link_time`.
    pub fn name_since(&self, name: &str, at_link_time: bool) -> Option<Version> {
        self.offers(name).filter(|offer| at_link_time || offer.version.is_some()).map(|offer| offer.since).min()
    }

    /// The oldest glibc that defines this name at exactly this version.
    pub fn versioned_since(&self, name: &str, version: Version) -> Option<Version> {
        self.offers(name).find(|offer| offer.version == Some(version)).map(|offer| offer.since)
    }

    fn offers(&self, name: &str) -> impl Iterator<Item = &Offer> {
        self.symbols.get(name.as_bytes()).into_iter().flatten()
    }
}
