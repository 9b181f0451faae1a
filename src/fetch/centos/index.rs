//! A repository's repodata: `repomd.xml`, its signature, and the package list that it pins.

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
    pub source_rpm: String,
    pub libraries: Vec<String>,
    pub requires: Vec<String>,
    checksum: Checksum,
    location: Href,
}

impl Package {
    pub fn file(&self) -> Result<(InnerPath, Sha256)> {
        Ok((self.location.href.parse()?, self.checksum.sha256()?))
    }
}

/// The packages at the first place that has a good index. `None` if every place says it has no repository.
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
            Err(failure) if error::is_disk_full(&failure) => return Err(failure),
            Err(failure) => failures += &format!("\n  {base}: {}", error::one_line(&failure)),
        }
    }
    if failures.is_empty() {
        return Ok(None);
    }
    let first_step = if store.is_offline() { "drop --offline" } else { "check the network" };
    refuse!("cannot read the RPM repository from any of:{failures}"; "{first_step}, or pass --centos-mirror with another copy of the vault")
}

fn read_at(base: &Location, bases: &[Location], keys: &Keys, store: &Store) -> Result<Option<Vec<Package>>> {
    let Some((repomd, signature)) = read_repomd(base, store)? else { return Ok(None) };
    if let Some(signature) = signature {
        keys.verify_armoured(&signature, &repomd).context("the signature of repomd.xml is refused")?;
    }
    read_packages(&repomd, bases, store).map(Some)
}

type Repomd = (Vec<u8>, Option<Vec<u8>>);

fn read_repomd(base: &Location, store: &Store) -> Result<Option<Repomd>> {
    let read = |name: &str| -> Result<Option<Vec<u8>>> {
        let location = base.join(name);
        if matches!(location, Location::Local(_)) {
            return store.read_small(&location, MAX_REPOMD_BYTES);
        }
        // An empty entry records that the server has no such file.
        let remembered = store.cache.index(&location.to_string());
        if let Some(bytes) = fs_err::read(&remembered).ok().filter(|_| store.is_offline()) {
            return Ok(Some(bytes).filter(|bytes| !bytes.is_empty()));
        }
        let bytes = store.read_small(&location, MAX_REPOMD_BYTES)?;
        store.cache.remember(&remembered, bytes.as_deref().unwrap_or_default());
        Ok(bytes)
    };
    read("repodata/repomd.xml")?.map(|repomd| Ok((repomd, read("repodata/repomd.xml.asc")?))).transpose()
}

fn read_packages(repomd: &[u8], bases: &[Location], store: &Store) -> Result<Vec<Package>> {
    let repomd: RepomdXml = quick_xml::de::from_reader(repomd).context("repomd.xml is not valid")?;
    let primary = repomd.data.iter().find(|data| data.kind == "primary").context("repomd.xml names no package list")?;
    let path: InnerPath = primary.location.href.parse()?;
    let size = primary.size.context("repomd.xml gives no size for the package list")?;
    let origins: Vec<_> = bases.iter().map(|base| base.join(&path)).collect();
    parse_primary(
        &store.verified(&Wanted { name: path.file_name(), size, sha256: primary.checksum.sha256()? }, &origins)?,
    )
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

impl From<PackageXml> for Package {
    fn from(xml: PackageXml) -> Self {
        // Kernel packages list tens of thousands of entries, none of which matter for linking.
        let is_library = |name: &str| name.ends_with("()(64bit)");
        let names = |entries: EntriesXml| {
            entries.entry.into_iter().map(|entry| entry.name.trim_end_matches("(x86-64)").to_owned())
        };
        Self {
            name: xml.name,
            arch: xml.arch,
            version: rpm_version::Evr::new(xml.version.epoch, xml.version.version, xml.version.release),
            size: xml.size.package,
            source_rpm: xml.format.sourcerpm,
            libraries: names(xml.format.provides).filter(|name| is_library(name)).collect(),
            requires: names(xml.format.requires)
                .filter(|name| is_library(name) || !name.contains(['(', '/']))
                .collect(),
            checksum: xml.checksum,
            location: xml.location,
        }
    }
}
