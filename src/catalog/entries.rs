//! The rows of the catalog's tables. The files in `sysroots/` explain each field.

use std::collections::BTreeMap;
use std::slice::from_ref;

use anyhow::Result;
use serde::{Deserialize, Deserializer};

use crate::base::digest::Sha256;
use crate::base::names::{Arch, Name, NamePath};
use crate::base::version::Version;
use crate::fetch::{Archive, Origin, PublicUrl, Role};
use crate::toolchain::choices::GpuArch;

const CHANNEL: &str = "conda-forge";

/// The archives that a row has for components, by their role.
pub type Offers = BTreeMap<Role, Vec<Name>>;

fn with_own(more: &Offers, own: &[(&'static str, &[Name])]) -> Offers {
    own.iter().map(|(role, names)| (Role::named(role), names.to_vec())).chain(more.clone()).collect()
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    size: u64,
    sha256: Sha256,
    /// Set for a package of the channel; otherwise the archive is the site's own.
    subdir: Option<Name>,
    url: Option<PublicUrl>,
    #[serde(default, deserialize_with = "folder_in_archive")]
    root: Option<NamePath>,
}

/// People copy this from `tar t`, which may print `./x/` or `/x`.
fn folder_in_archive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<NamePath>, D::Error> {
    let written = String::deserialize(deserializer)?;
    let parts: Vec<_> = written.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    (!parts.is_empty()).then(|| parts.join("/").parse()).transpose().map_err(serde::de::Error::custom)
}

impl Pin {
    pub fn archive(&self, name: &Name, role: Role) -> Result<Archive> {
        let (role, origin) = match &self.subdir {
            Some(subdir) => (role, Origin::Conda { channel: CHANNEL.parse()?, subdir: subdir.clone() }),
            None if role == Role::SYSROOT => (Role::SITE_SYSROOT, Origin::Site { url: self.url.clone() }),
            None => (role, Origin::Site { url: self.url.clone() }),
        };
        let root = self.root.clone();
        Ok(Archive { name: name.clone(), role, size: self.size, sha256: self.sha256, root, signer: None, origin })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gcc {
    pub version: Version,
    pub arch: Arch,
    #[serde(default)]
    pub default: bool,
    #[serde(default)]
    pub static_extras: bool,
    pub sanitizer_glibc: Option<Version>,
    pub cxx_headers: NamePath,
    compiler: Vec<Name>,
    pub libgcc: Name,
    pub libstdcxx: Name,
    #[serde(default)]
    offers: Offers,
}

impl Gcc {
    pub fn offers(&self) -> Offers {
        let Self { compiler, libgcc, libstdcxx, offers, .. } = self;
        with_own(offers, &[("gcc", compiler), ("libgcc", from_ref(libgcc)), ("libstdcxx", from_ref(libstdcxx))])
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Clang {
    pub version: Version,
    pub gcc: u32,
    pub gcc_with_cuda: u32,
    pub sanitizer_glibc: Option<Version>,
    pub openmp_glibc: Option<Version>,
    pub newest_cuda: Version,
    archives: Vec<Name>,
    #[serde(default)]
    offers: Offers,
}

impl Clang {
    pub fn offers(&self) -> Offers {
        with_own(&self.offers, &[("clang", &self.archives)])
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tools {
    binutils: Name,
    #[serde(default)]
    pub gold: bool,
    stand_ins: Vec<Name>,
    #[serde(default)]
    offers: Offers,
    #[cfg_attr(not(test), allow(dead_code, reason = "only the generator of the symbol tables reads it"))]
    pub newest_sysroot: Name,
    #[serde(default)]
    pub newest_libraries: Vec<Name>,
}

impl Tools {
    pub fn offers(&self) -> Offers {
        with_own(&self.offers, &[("binutils", from_ref(&self.binutils)), ("stand-in", &self.stand_ins)])
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaEra {
    pub from: Version,
    pub newest_gcc: u32,
    pub library_glibc: Version,
    pub cudart_glibc: Version,
    pub gpu_range: (u32, u32),
    pub gpu_archs: Vec<GpuArch>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    pub archs: Vec<GpuArch>,
    pub cuda_from: Version,
    pub cuda_before: Option<Version>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaRelease {
    pub release: Version,
    archives: Vec<Name>,
    #[serde(default)]
    offers: Offers,
}

impl CudaRelease {
    pub fn offers(&self) -> Offers {
        with_own(&self.offers, &[("cuda", &self.archives)])
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaBuild {
    pub library: Name,
    pub version: Version,
    cuda: Vec<Version>,
    pub needs: Vec<Name>,
    pub archives: Vec<Name>,
}

impl CudaBuild {
    pub fn is_for(&self, cuda: Version) -> bool {
        self.cuda.iter().any(|series| cuda.starts_with(*series))
    }
}
