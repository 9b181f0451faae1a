//! What is shipped as one, and so shares its bundled libraries: a wheel, or all that is outside wheels.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::binary::Binary;
use super::inputs::Inputs;
use super::licences::Licence;
use super::report::{Change, ChangeKind, Output};
use super::sources::Library;
use super::wheel::{self, Tags, Wheel};
use crate::base::names::Arch;
use crate::base::staging::Staging;
use crate::base::{parallel, ui};
use crate::binary::audit::{Facts, Finding, Scan};
use crate::binary::loader::Place;
use crate::catalog::Target;
use crate::elf::edit;

pub struct Shipment {
    pub form: Form,
    pub binaries: Vec<Binary>,
    /// By their paths below the folder of licences.
    pub licences: BTreeMap<String, Vec<u8>>,
}

pub enum Form {
    /// The staged copy.
    Folder(PathBuf),
    Wheel(Wheel),
}

/// A shipment as it is audited.
pub enum Draft {
    Folder(PathBuf),
    Wheel(wheel::Draft),
}

impl Draft {
    pub fn path(&self) -> &Path {
        match self {
            Self::Folder(path) => path,
            Self::Wheel(draft) => &draft.path,
        }
    }
}

impl Shipment {
    pub fn all(scan: Scan, inputs: &Inputs, result: &Path, arch: Arch) -> Result<Vec<Self>> {
        let mut binaries = BTreeMap::<_, Vec<_>>::new();
        for facts in scan.files.into_iter().filter(|facts| facts.arch == Ok(arch)) {
            let binary = if let Some(package) = &facts.place.package {
                let member = facts.path.strip_prefix(&format!("{}!", package.name)).unwrap_or_default().to_owned();
                Binary::new(member, facts, None)
            } else {
                let place = facts.place.real();
                let Some(original) = inputs.originals.get(&place.path).cloned() else { continue };
                let member = place.path.strip_prefix(result)?.to_string_lossy().into_owned();
                Binary::new(member, Facts { place, ..facts }, Some(original))
            };
            let package = binary.facts.place.package.as_ref().map(|package| package.name.clone());
            binaries.entry(package).or_default().push(binary);
        }
        let mut forms = vec![Form::Folder(result.into())];
        for input in &inputs.wheels {
            let wheel = Wheel::open(input).with_context(|| format!("cannot repair {}", input.path.display()))?;
            forms.push(Form::Wheel(wheel));
        }
        let shipment = |form: Form| {
            let package = form.place("").package.map(|package| package.name);
            Self { binaries: binaries.remove(&package).unwrap_or_default(), form, licences: BTreeMap::new() }
        };
        Ok(forms.into_iter().map(shipment).collect())
    }

    /// What messages call it.
    pub fn label<'a>(&'a self, out: &'a Path) -> &'a Path {
        match &self.form {
            Form::Folder(_) => out,
            Form::Wheel(wheel) => &wheel.input.path,
        }
    }

    /// Bundles a library where the binary at `user` can reach it. Returns its index, and whether it is new.
    pub fn add(&mut self, library: &Library, user: usize) -> Result<(usize, bool)> {
        let folder = match &self.form {
            Form::Folder(_) => "lib".into(),
            Form::Wheel(wheel) => wheel.library_folder_for(&self.binaries[user].member),
        };
        let member = format!("{folder}/{}", library.name);
        if let Some(index) = self.binaries.iter().position(|binary| binary.member == member) {
            return Ok((index, false));
        }
        let facts = Facts { place: self.form.place(&member), ..library.facts.clone() };
        let mut binary = Binary { is_bundled: true, ..Binary::new(member, facts, Some(library.path.clone())) };
        binary.linkage.soname = Some(library.name.clone());
        binary.linkage.search_path.clear();
        binary.note(ChangeKind::Bundled, &library.origin, &library.name);
        self.binaries.push(binary);
        if library.licences.is_empty() {
            ui::warn(format_args!("no licence was found for {}, which is bundled", library.origin));
            ui::hint("put it in share/licenses/NAME beside that library's folder, and it will go along");
        }
        for Licence { name, text } in &library.licences {
            self.licences.insert(format!("{}/{name}", library.name), text.clone());
        }
        Ok((self.binaries.len() - 1, true))
    }

    /// Whether it brings a library of this name itself.
    pub fn has(&self, library: &str) -> bool {
        self.binaries.iter().any(|binary| binary.linkage.soname.as_deref() == Some(library))
    }

    pub fn changes(&self) -> Vec<Change> {
        self.binaries.iter().flat_map(Binary::all_changes).collect()
    }

    pub fn write(&self, staging: &Staging, target: &Target) -> Result<Draft> {
        let folder = match &self.form {
            Form::Wheel(wheel) => return Ok(Draft::Wheel(wheel.draft(self, staging, target)?)),
            Form::Folder(folder) => folder,
        };
        let edited: Vec<_> = self.binaries.iter().filter(|binary| binary.needs_editing()).collect();
        parallel::try_map(&edited, parallel::cores(), |binary| {
            let path = &binary.facts.place.path;
            if let Some(original) = binary.original.as_ref().filter(|_| binary.is_bundled) {
                fs_err::create_dir_all(path.with_file_name(""))?;
                fs_err::copy(original, path)?;
                fs_err::set_permissions(path, PermissionsExt::from_mode(0o755))?;
            }
            edit::apply(path, &binary.linkage).with_context(|| format!("cannot edit {}", binary.member))
        })?;
        for (name, text) in &self.licences {
            let path = folder.join("licenses").join(name);
            fs_err::create_dir_all(path.with_file_name(""))?;
            fs_err::write(path, text)?;
        }
        Ok(Draft::Folder(folder.clone()))
    }

    pub fn finish(
        &self,
        draft: Draft,
        tags: &mut Tags<impl Fn(&Target) -> Vec<Finding>>,
        staging: &Staging,
        out: &Path,
    ) -> Result<Option<Output>> {
        let (Form::Wheel(wheel), Draft::Wheel(draft)) = (&self.form, draft) else {
            let output = Output { input: None, path: out.display().to_string(), changes: self.changes() };
            return Ok((!self.binaries.is_empty()).then_some(output));
        };
        let is_for_linux = !self.binaries.is_empty() || wheel.name.platforms.iter().any(|tag| tag.contains("linux"));
        let platforms = if is_for_linux { tags.oldest_true(&wheel.input.path) } else { wheel.name.platforms.clone() };
        let mut changes = self.changes();
        if platforms != wheel.name.platforms {
            let (from, to) = (wheel.name.platforms.join("."), platforms.join("."));
            changes.push(Change { file: wheel.metadata_member(), kind: ChangeKind::Tag, from, to });
        }
        let input = wheel.input.path.display().to_string();
        let written = wheel.finish(draft, platforms, staging).with_context(|| format!("cannot repair {input}"))?;
        let path = out.join(written.strip_prefix(staging.path())?).display().to_string();
        Ok(Some(Output { input: Some(input), path, changes }))
    }
}

impl Form {
    /// Where a member lies once it is installed.
    pub fn place(&self, member: &str) -> Place {
        match self {
            Self::Folder(folder) => Place::on_disk(folder.join(member)),
            Self::Wheel(wheel) => wheel.package.place(member),
        }
    }
}
