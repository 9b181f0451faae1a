//! The software bill of materials (SBOM) of a wheel: a CycloneDX document that lists the bundled libraries.
//! PEP 770 gives it its place in `.dist-info/sboms/`. It holds no date and no path of the host.

use anyhow::Result;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::base::digest::Sha256;
use crate::binary::repair::binary::Binary;
use crate::binary::repair::licences::CondaPackage;

/// The document's path below `.dist-info`.
pub const PATH: &str = "sboms/sysroot-forge.cdx.json";
/// The characters that a package URL writes with a percent sign.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// `release` is `project-1.0`. `earlier` is the document of an earlier repair, whose libraries are still in the wheel.
pub fn write(release: &str, bundled: &[&Binary], earlier: Option<&[u8]>) -> Result<Vec<u8>> {
    let earlier: Value = earlier.and_then(|bytes| serde_json::from_slice(bytes).ok()).unwrap_or_default();
    let mut components = earlier["components"].as_array().cloned().unwrap_or_default();
    for library in bundled {
        components.retain(|component| component["bom-ref"] != library.member.as_str());
        components.push(component(library)?);
    }
    let (project, version) = release.split_once('-').unwrap_or((release, ""));
    let wheels_url = package_url("pypi", &project.to_lowercase().replace(['_', '.'], "-"), version);
    let references: Vec<_> = components.iter().map(|component| &component["bom-ref"]).collect();
    let tool = json!({ "type": "application", "name": env!("CARGO_PKG_NAME"), "version": env!("CARGO_PKG_VERSION") });
    let document = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": {
                "type": "library", "bom-ref": wheels_url, "name": project, "version": version, "purl": wheels_url,
            },
            "tools": { "components": [tool] },
        },
        "components": components,
        "dependencies": [{ "ref": wheels_url, "dependsOn": references }],
    });
    Ok(serde_json::to_vec_pretty(&document)?)
}

fn component(library: &Binary) -> Result<Value> {
    let taken_from = library.name_of_input();
    let file_name = taken_from.rsplit('/').next().unwrap_or_default();
    let name = library.facts.image.soname.as_deref().unwrap_or(file_name);
    let mut component = json!({
        "type": "library",
        "bom-ref": library.member,
        "name": name,
        "evidence": { "occurrences": [{ "location": library.member }] },
    });
    let Some(original) = &library.original else { return Ok(component) };
    // The copy has been edited, so only the original's digest can be looked up anywhere.
    let hash = json!({ "alg": "SHA-256", "content": Sha256::of_file(original)?.to_string() });
    component["pedigree"] = json!({ "ancestors": [{ "type": "library", "name": name, "hashes": [hash] }] });
    if let Some(package) = CondaPackage::of_archive(file_name).or_else(|| CondaPackage::that_installed(original)) {
        component["purl"] = package_url("conda", &package.name, &package.version).into();
        component["version"] = package.version.into();
    }
    Ok(component)
}

fn package_url(kind: &str, name: &str, version: &str) -> String {
    format!("pkg:{kind}/{}@{}", utf8_percent_encode(name, ESCAPED), utf8_percent_encode(version, ESCAPED))
}
