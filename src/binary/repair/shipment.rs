//! A shipment is the binaries that are shipped as one, and so share their bundled libraries.
//! Each wheel is a shipment, and all files outside wheels together are another.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::attempt::FaultOf;
use super::binary::Binary;
use super::inputs::Inputs;
use super::library::Library;
use super::report::{Change, ChangeKind};
use super::wheel::Wheel;
use crate::base::names::Arch;
use crate::base::ui;
use crate::binary::audit::{Facts, Scan};
use crate::binary::loader::Place;

pub struct Shipment {
    pub form: Form,
    /// Bundling only appends to this list, so an index keeps its meaning.
    pub binaries: Vec<Binary>,
    /// The texts of the bundled libraries' licences, by their paths below the folder of licences.
    pub licences: BTreeMap<String, Vec<u8>>,
    /// Where a folder's bundled libraries go, from that folder.
    pub library_folder: String,
}

pub enum Form {
    /// The staged copy of the files.
    Folder(PathBuf),
    Wheel(Wheel),
}

/// The bundled copy of a library.
pub struct Bundled {
    /// The copy's index among the shipment's binaries.
    pub index: usize,
    /// False if the shipment had this copy already.
    pub is_new: bool,
    pub installed_path: PathBuf,
}

impl Shipment {
    pub fn new(form: Form, binaries: Vec<Binary>) -> Self {
        Self { form, binaries, licences: BTreeMap::new(), library_folder: "lib".into() }
    }

    /// Sorts the scanned binaries into shipments. The first shipment is the staged folder.
    pub fn all(scan: Scan, inputs: &Inputs, staged_folder: &Path, arch: Arch) -> Result<Vec<Self>> {
        let mut in_folder = Vec::new();
        let mut by_package: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for facts in scan.files.into_iter().filter(|facts| facts.is_for(arch) && !facts.is_excluded) {
            if let Some(package) = facts.place.package.clone() {
                let member = facts.path.strip_prefix(&format!("{}!", package.name)).unwrap_or_default().to_owned();
                by_package.entry(package.name).or_default().push(Binary::new(member, facts, None));
                continue;
            }
            // Only a file that was copied here may be edited, and not one that a link leads to.
            let place = facts.place.real();
            if let Some(original) = inputs.originals.get(&place.path) {
                let member = place.path.strip_prefix(staged_folder)?.to_string_lossy().into_owned();
                in_folder.push(Binary::new(member, Facts { place, ..facts }, Some(original.clone())));
            }
        }
        // The members of other packages than these wheels are audited, but cannot be edited.
        let mut shipments = vec![Self::new(Form::Folder(staged_folder.into()), in_folder)];
        for input in &inputs.wheels {
            let wheel = Wheel::open(input).with_context(|| FaultOf::new("repair", &input.path))?;
            let binaries = by_package.remove(&wheel.package.name).unwrap_or_default();
            shipments.push(Self::new(Form::Wheel(wheel), binaries));
        }
        Ok(shipments)
    }

    pub fn is_wheel(&self) -> bool {
        matches!(self.form, Form::Wheel(_))
    }

    /// What messages call the shipment.
    pub fn label<'a>(&'a self, out: &'a Path) -> &'a Path {
        match &self.form {
            Form::Folder(_) => out,
            Form::Wheel(wheel) => &wheel.input.path,
        }
    }

    /// Puts a copy of a library where a relative search path of the binary at the index `user` can lead.
    pub fn bundle(&mut self, library: &Library, user: usize) -> Bundled {
        let member = match &self.form {
            Form::Folder(_) => format!("{}/{}", self.library_folder, library.name),
            Form::Wheel(wheel) => format!("{}/{}", wheel.library_folder_for(&self.binaries[user].member), library.name),
        };
        let present = self.binaries.iter().position(|binary| binary.member == member);
        let index = present.unwrap_or_else(|| self.add_copy(library, member));
        Bundled { index, is_new: present.is_none(), installed_path: self.binaries[index].installed_path().to_owned() }
    }

    /// Returns the index of the new binary.
    fn add_copy(&mut self, library: &Library, member: String) -> usize {
        let place = match &self.form {
            Form::Folder(folder) => Place::on_disk(folder.join(&member)),
            Form::Wheel(wheel) => wheel.package.place(&member),
        };
        let mut copy = Binary::new(member, Facts { place, ..library.facts.clone() }, Some(library.path.clone()));
        copy.is_bundled = true;
        copy.linkage.soname = Some(library.name.clone());
        // The original's search path fits only the place where the original lies.
        copy.linkage.search_path.clear();
        copy.note(ChangeKind::Bundled, &library.taken_from, &library.name);
        self.binaries.push(copy);

        if library.licences.is_empty() {
            ui::warn(format_args!("no licence was found for {}, which is bundled", library.taken_from));
            ui::hint("put it in share/licenses/NAME beside that library's folder, and it will go along");
        }
        for licence in &library.licences {
            self.licences.insert(format!("{}/{}", library.name, licence.name), licence.text.clone());
        }
        self.binaries.len() - 1
    }

    /// Whether one of the shipment's binaries has this SONAME.
    pub fn has_library(&self, soname: &str) -> bool {
        self.binaries.iter().any(|binary| binary.linkage.soname.as_deref() == Some(soname))
    }

    pub fn binaries_to_edit(&self) -> Vec<&Binary> {
        self.binaries.iter().filter(|binary| binary.needs_editing()).collect()
    }

    pub fn changes(&self) -> Vec<Change> {
        self.binaries.iter().flat_map(Binary::all_changes).collect()
    }
}
