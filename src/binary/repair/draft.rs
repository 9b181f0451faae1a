//! Carries out the plan for a shipment, in two steps. `write` edits and bundles the files, which gives a draft that
//! can be audited. If the audit passes, `finish` gives a wheel its tag and its place in the staged result.

use std::cmp::Reverse;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::attempt::FaultOf;
use super::binary::Binary;
use super::inputs::Inputs;
use super::report::{Change, ChangeKind, Output};
use super::shipment::{Form, Shipment};
use super::wheel::{Edits, Tagger, UntaggedWheel};
use crate::base::parallel;
use crate::base::staging::{self, Staging};
use crate::catalog::Target;

pub struct Draft<'a> {
    shipment: &'a Shipment,
    written: Written<'a>,
}

enum Written<'a> {
    Folder(&'a Path),
    Wheel(UntaggedWheel<'a>),
}

impl<'a> Draft<'a> {
    pub fn write(shipment: &'a Shipment, inputs: &Inputs, staging: &Staging, target: &Target) -> Result<Self> {
        let written = match &shipment.form {
            Form::Folder(folder) => {
                write_folder(shipment, inputs, folder)?;
                Written::Folder(folder)
            }
            Form::Wheel(wheel) => {
                let edits = Edits {
                    binaries: shipment.binaries_to_edit(),
                    licences: &shipment.licences,
                    changes: shipment.changes(),
                };
                let untagged = wheel.write_untagged(edits, staging, target);
                Written::Wheel(untagged.with_context(|| FaultOf::new("repair", &wheel.input.path))?)
            }
        };
        Ok(Self { shipment, written })
    }

    /// The folder or wheel to audit.
    pub fn path(&self) -> &Path {
        match &self.written {
            Written::Folder(folder) => folder,
            Written::Wheel(wheel) => &wheel.path,
        }
    }

    /// What messages call the draft.
    pub fn label(&self, out: &'a Path) -> &'a Path {
        self.shipment.label(out)
    }

    /// Returns what the report says of this shipment. A folder with no binaries is not worth a mention.
    pub fn finish(self, tagger: &mut Tagger, staging: &Staging, out: &Path) -> Result<Option<Output>> {
        let has_binaries = !self.shipment.binaries.is_empty();
        let mut changes = self.shipment.changes();
        let Written::Wheel(untagged) = self.written else {
            let output = Output { input: None, path: out.display().to_string(), changes };
            return Ok(has_binaries.then_some(output));
        };

        let wheel = untagged.wheel;
        let old_platforms = &wheel.name.platforms;
        let platforms = wheel.true_platforms(tagger, has_binaries);
        if platforms != *old_platforms {
            let (from, to) = (old_platforms.join("."), platforms.join("."));
            changes.push(Change { file: wheel.metadata_member(), kind: ChangeKind::Tag, from, to });
        }
        let input = wheel.input.path.display().to_string();
        let staged_path =
            untagged.tag(platforms, staging).with_context(|| FaultOf::new("repair", &wheel.input.path))?;
        let final_path = out.join(staged_path.strip_prefix(staging.path())?);
        Ok(Some(Output { input: Some(input), path: final_path.display().to_string(), changes }))
    }
}

fn write_folder(shipment: &Shipment, inputs: &Inputs, folder: &Path) -> Result<()> {
    let mut binaries = shipment.binaries_to_edit();
    // The largest file starts first, so that the other files are written meanwhile.
    let size_of =
        |binary: &Binary| binary.original.as_ref().and_then(|path| path.metadata().ok()).map(|found| found.len());
    binaries.sort_by_cached_key(|binary| Reverse(size_of(binary)));
    parallel::try_map(&binaries, parallel::cores(), |binary| {
        let original = || Some(binary.original.as_ref()?.display().to_string());
        let name = || inputs.name_of(&binary.member).or_else(original).unwrap_or_default();
        write_binary(binary, inputs).with_context(|| FaultOf { action: "edit", file: name() })
    })?;
    for jar in shipment.jars_to_edit() {
        let name = || inputs.name_of(&jar.member(folder)).unwrap_or_default();
        jar.rewrite().with_context(|| FaultOf { action: "edit", file: name() })?;
    }
    let licence_folder = folder.join(&shipment.library_folder).with_file_name("licenses");
    for (name, text) in &shipment.licences {
        let path = licence_folder.join(name);
        fs_err::create_dir_all(path.with_file_name(""))?;
        // An input at this path may share its inode with other staged files.
        staging::remove(&path)?;
        fs_err::write(path, text)?;
    }
    Ok(())
}

/// Edits a binary in the staged folder. The inputs are there already, but a bundled library is copied in first.
fn write_binary(binary: &Binary, inputs: &Inputs) -> Result<()> {
    let path = binary.installed_path();
    inputs.make_editable(path)?;
    if binary.is_bundled
        && let Some(original) = &binary.original
    {
        fs_err::create_dir_all(path.with_file_name(""))?;
        fs_err::copy(original, path)?;
        fs_err::set_permissions(path, PermissionsExt::from_mode(binary.bundled_mode()?))?;
    }
    binary.apply(path)
}
