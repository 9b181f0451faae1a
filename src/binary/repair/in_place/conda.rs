//! Keeps a conda environment's records true. Each JSON file in `conda-meta` lists one package's files, with the digest
//! that each had once it was installed. `conda doctor` compares those digests with the files.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::replacements::Replacements;
use crate::base::error::Hint;
use crate::base::paths;

const RECORDS: &str = "conda-meta";

pub fn is_environment(folder: &Path) -> bool {
    folder.join(RECORDS).is_dir()
}

/// Whether a folder holds the copy of glibc that conda's compilers link against. No loader reads that copy.
pub fn is_sysroot(folder: &Path) -> bool {
    let triple = folder.parent().and_then(Path::file_name).unwrap_or_default();
    folder.ends_with("sysroot") && triple.to_string_lossy().contains("-conda")
}

/// Adds the new records of the packages whose files change, in each environment that the tree holds.
pub fn update(replacements: &mut Replacements) -> Result<()> {
    let mut environments: Vec<_> =
        replacements.files.keys().flat_map(|path| path.ancestors().skip(1)).map(Path::to_owned).collect();
    environments.sort();
    environments.dedup();
    environments.retain(|folder| is_environment(&replacements.tree.join(folder)));
    for environment in environments {
        let records = environment.join(RECORDS);
        for (name, _) in paths::entries(&replacements.tree.join(&records)) {
            let path = records.join(name);
            if path.extension().is_some_and(|ending| ending == "json") {
                update_record(&environment, &path, replacements)?;
            }
        }
    }
    Ok(())
}

fn update_record(environment: &Path, path: &Path, replacements: &mut Replacements) -> Result<()> {
    let Some(record) = replacements.read_record(path)? else { return Ok(()) };
    let text = String::from_utf8_lossy(&record.bytes);
    let mut package: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .with_context(|| format!("{} is damaged", path.display()))
        .hint("install that package again")?;
    let Some(Value::Array(files)) = package.pointer_mut("/paths_data/paths") else { return Ok(()) };
    let mut has_changed = false;
    for file in files {
        let listed = file["_path"].as_str().map(Path::new);
        if let Some(contents) = listed.and_then(|listed| replacements.contents_of(environment, listed)) {
            // The field `sha256` describes the file in the package, and stays.
            file["sha256_in_prefix"] = contents.sha256.to_string().into();
            file["size_in_bytes"] = contents.size.into();
            has_changed = true;
        }
    }
    if has_changed {
        replacements.rewrite(record, &serde_json::to_vec_pretty(&package)?)?;
    }
    Ok(())
}
