//! The catalog's rows for pins, compilers and CUDA. The files in `sysroots/` explain each field.
//!
//! A row names its archives, and a `Pin` gives each name a size and a digest. The planner collects the `offers` of
//! the rows that it chooses, and each component takes the archives that are offered under the component's roles.

use std::collections::BTreeMap;
use std::slice::from_ref;

use anyhow::Result;
use serde::{Deserialize, Deserializer};

use super::GpuArch;
use crate::base::digest::Sha256;
use crate::base::names::{Arch, Name, NamePath};
use crate::base::version::Version;
use crate::fetch::{Archive, Origin, PublicUrl, Role};

const CHANNEL: &str = "conda-forge";

/// The archives that a row has for components, by their role.
pub type Offers = BTreeMap<Role, Vec<Name>>;

/// Joins the archives in a row's own fields with the row's `offers` table, which wins where both have a role.
fn join_offers(own_fields: &[(&'static str, &[Name])], listed: &Offers) -> Offers {
    let mut offers = Offers::new();
    for (role, archives) in own_fields {
        offers.insert(Role::named(role), archives.to_vec());
    }
    offers.extend(listed.clone());
    offers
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

/// Reads a pin's `root`. People copy the folder's name from `tar t`, which may print `./x/` or `/x`.
fn folder_in_archive<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<NamePath>, D::Error> {
    let written = String::deserialize(deserializer)?;
    let parts: Vec<_> = written.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.is_empty() {
        return Ok(None);
    }
    let folder = parts.join("/").parse().map_err(serde::de::Error::custom)?;
    Ok(Some(folder))
}

impl Pin {
    /// The archive as a lock records it. A site's own sysroot gets a role of its own, because its layout may differ.
    pub fn archive(&self, name: &Name, role: Role) -> Result<Archive> {
        let origin = match &self.subdir {
            Some(subdir) => Origin::Conda { channel: CHANNEL.parse()?, subdir: subdir.clone() },
            None => Origin::Site { url: self.url.clone() },
        };
        let is_site_sysroot = role == Role::SYSROOT && self.subdir.is_none();
        let role = if is_site_sysroot { Role::SITE_SYSROOT } else { role };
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
        let own_fields = [
            ("gcc", self.compiler.as_slice()),
            ("libgcc", from_ref(&self.libgcc)),
            ("libstdcxx", from_ref(&self.libstdcxx)),
        ];
        join_offers(&own_fields, &self.offers)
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
        join_offers(&[("clang", &self.archives)], &self.offers)
    }
}

/// The archives that go with every compiler for one architecture.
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
        join_offers(&[("binutils", from_ref(&self.binutils)), ("stand-in", &self.stand_ins)], &self.offers)
    }
}

/// What holds for every CUDA version from `from` until the next era, whether downloaded or installed.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaEra {
    pub from: Version,
    pub newest_gcc: u32,
    pub library_glibc: Version,
    pub cudart_glibc: Version,
    /// The numbers of the oldest and of the newest GPU architecture that nvcc accepts.
    pub gpu_range: (u32, u32),
    pub gpu_archs: Vec<GpuArch>,
}

/// GPU architectures, and the versions of CUDA that can compile for them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpu {
    pub archs: Vec<GpuArch>,
    pub cuda_from: Version,
    pub cuda_before: Option<Version>,
}

/// A CUDA toolkit that `make` can download.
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
        join_offers(&[("cuda", &self.archives)], &self.offers)
    }
}

/// One downloadable build of one of NVIDIA's libraries.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaBuild {
    pub library: Name,
    pub version: Version,
    cuda: Vec<Version>,
    /// The symbol versions, such as `GLIBC_2.27`, without which the build does not load.
    pub needs: Vec<Name>,
    pub archives: Vec<Name>,
}

impl CudaBuild {
    pub fn is_for(&self, cuda: Version) -> bool {
        self.cuda.iter().any(|series| cuda.starts_with(*series))
    }
}
