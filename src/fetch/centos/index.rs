//! A repository's list of packages.
//!
//! `repodata/repomd.xml` gives the address, size and digest of the list, which is called `primary`, and may have a
//! signature beside it. A *base* is one address of the repository: each mirror of the vault gives one. The types whose
//! names end in `Xml` follow the elements of the two files.

use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::signature::Keys;
use crate::base::digest::Sha256;
use crate::base::error::{self, refuse};
use crate::base::names::InnerPath;
use crate::base::ui;
use crate::fetch::archive::decompress;
use crate::fetch::store::{Location, Store, Wanted};

const MAX_REPOMD_BYTES: u64 = 1 << 20;
const MAX_PRIMARY_BYTES: u64 = 1 << 30;

#[derive(Deserialize)]
#[serde(from = "PackageXml")]
pub struct Package {
    pub name: String,
    pub arch: String,
    pub version: rpm_version::Evr<'static>,
    pub size: u64,
    /// The source package that this package was built from, such as `zlib-1.2.7-18.el7.src.rpm`.
    pub source_rpm: String,
    /// The shared libraries that the package provides, such as `libz.so.1()(64bit)`.
    pub libraries: Vec<String>,
    /// The shared libraries and the packages that this package needs.
    pub requires: Vec<String>,
    checksum: Checksum,
    location: Href,
}

impl Package {
    /// The RPM's path below a base, and its digest.
    pub fn file(&self) -> Result<(InnerPath, Sha256)> {
        Ok((self.location.href.parse()?, self.checksum.sha256()?))
    }
}

/// The packages at the first base that has a good index. `None` if every base says that it has no repository.
pub fn read(bases: &[Location], keys: &Keys, store: &Store) -> Result<Option<Vec<Package>>> {
    let mut failures = String::new();
    for base in bases {
        match read_at(base, bases, keys, store) {
            Ok(None) => {}
            Ok(found) => {
                if !failures.is_empty() {
                    ui::warn(format_args!("using {base}, because these cannot be used:{failures}"));
                }
                return Ok(found);
            }
            Err(failure) if error::is_disk_full(&failure) || store.has_errands() => return Err(failure),
            Err(failure) => failures += &format!("\n  {base}: {}", error::one_line(&failure)),
        }
    }
    if failures.is_empty() {
        return Ok(None);
    }
    let first_step = if store.is_offline() { "drop --offline" } else { "check the network" };
    refuse!("cannot read the RPM repository from any of:{failures}"; "{first_step}, or pass --centos-mirror with another copy of the vault")
}

/// The packages that the `repomd.xml` at `base` lists. The list is pinned by digest, so it may come from any of
/// `bases`.
fn read_at(base: &Location, bases: &[Location], keys: &Keys, store: &Store) -> Result<Option<Vec<Package>>> {
    let Some(repomd) = read_index_file(&base.join("repodata/repomd.xml"), store)? else { return Ok(None) };
    if let Some(signature) = read_index_file(&base.join("repodata/repomd.xml.asc"), store)? {
        keys.verify_armoured(&signature, &repomd).context("the signature of repomd.xml is refused")?;
    }
    read_packages(&repomd, bases, store).map(Some)
}

/// A small file of a repository, or `None` if the repository lacks the file. The cache remembers a server's last
/// answer for `--offline`, and an empty entry records that the server had no such file.
fn read_index_file(location: &Location, store: &Store) -> Result<Option<Vec<u8>>> {
    if matches!(location, Location::Local(_)) {
        return store.read_small(location, MAX_REPOMD_BYTES);
    }
    let cache_entry = store.cache.index(&location.to_string());
    if store.is_offline()
        && let Ok(remembered) = fs_err::read(&cache_entry)
    {
        return Ok(if remembered.is_empty() { None } else { Some(remembered) });
    }
    let bytes = store.read_small(location, MAX_REPOMD_BYTES)?;
    store.cache.remember(&cache_entry, bytes.as_deref().unwrap_or_default());
    Ok(bytes)
}

fn read_packages(repomd: &[u8], bases: &[Location], store: &Store) -> Result<Vec<Package>> {
    let repomd: RepomdXml = quick_xml::de::from_reader(repomd).context("repomd.xml is not valid")?;
    let primary = repomd.data.iter().find(|data| data.kind == "primary").context("repomd.xml names no package list")?;
    let path: InnerPath = primary.location.href.parse()?;
    let size = primary.size.context("repomd.xml gives no size for the package list")?;
    let origins: Vec<_> = bases.iter().map(|base| base.join(&path)).collect();
    let wanted = Wanted { name: path.file_name(), size, sha256: primary.checksum.sha256()? };
    let file = store.verified(&wanted, &origins)?;
    parse_primary(&file)
}

pub fn parse_primary(file: &File) -> Result<Vec<Package>> {
    let xml = decompress(BufReader::new(file))?.take(MAX_PRIMARY_BYTES);
    let primary: PrimaryXml = quick_xml::de::from_reader(BufReader::new(xml))
        .context("the package list is not valid, or is larger than the limit of 1 GiB")?;
    Ok(primary.package)
}

#[derive(Deserialize)]
struct RepomdXml {
    data: Vec<DataXml>,
}

#[derive(Deserialize)]
struct DataXml {
    #[serde(rename = "@type")]
    kind: String,
    checksum: Checksum,
    location: Href,
    size: Option<u64>,
}

#[derive(Deserialize)]
struct Checksum {
    #[serde(rename = "@type")]
    kind: String,
    #[serde(rename = "$text")]
    value: String,
}

impl Checksum {
    fn sha256(&self) -> Result<Sha256> {
        ensure!(
            self.kind == "sha256",
            "its checksum is {}, and only sha256 is accepted: run createrepo with --checksum sha256",
            self.kind
        );
        self.value.trim().parse()
    }
}

#[derive(Deserialize)]
struct Href {
    #[serde(rename = "@href")]
    href: String,
}

#[derive(Deserialize)]
struct PrimaryXml {
    #[serde(default)]
    package: Vec<Package>,
}

#[derive(Deserialize)]
struct PackageXml {
    name: String,
    arch: String,
    version: VersionXml,
    checksum: Checksum,
    size: SizeXml,
    location: Href,
    format: FormatXml,
}

#[derive(Deserialize)]
struct VersionXml {
    #[serde(rename = "@epoch", default)]
    epoch: String,
    #[serde(rename = "@ver")]
    version: String,
    #[serde(rename = "@rel")]
    release: String,
}

#[derive(Deserialize)]
struct SizeXml {
    #[serde(rename = "@package")]
    package: u64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FormatXml {
    sourcerpm: String,
    provides: EntriesXml,
    requires: EntriesXml,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EntriesXml {
    entry: Vec<EntryXml>,
}

#[derive(Deserialize)]
struct EntryXml {
    #[serde(rename = "@name")]
    name: String,
}

impl EntriesXml {
    /// A package may be named with its architecture, as in `zlib(x86-64)`, which is cut off here.
    fn names(&self) -> Vec<String> {
        self.entry.iter().map(|entry| entry.name.trim_end_matches("(x86-64)").to_owned()).collect()
    }
}

impl From<PackageXml> for Package {
    fn from(xml: PackageXml) -> Self {
        // Kernel packages list tens of thousands of entries, none of which matter for linking, so few are kept.
        let is_library = |name: &str| name.ends_with("()(64bit)");
        let is_package = |name: &str| !name.contains(['(', '/']);
        let mut libraries = xml.format.provides.names();
        libraries.retain(|name| is_library(name));
        let mut requires = xml.format.requires.names();
        requires.retain(|name| is_library(name) || is_package(name));
        libraries.shrink_to_fit();
        requires.shrink_to_fit();
        Self {
            name: xml.name,
            arch: xml.arch,
            version: rpm_version::Evr::new(xml.version.epoch, xml.version.version, xml.version.release),
            size: xml.size.package,
            source_rpm: xml.format.sourcerpm,
            libraries,
            requires,
            checksum: xml.checksum,
            location: xml.location,
        }
    }
}
