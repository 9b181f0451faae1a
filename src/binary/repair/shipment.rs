//! A shipment is the binaries that are shipped as one, and so share their bundled libraries.
//! Each wheel is a shipment, and all files outside wheels together are another.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::attempt::FaultOf;
use super::binary::Binary;
use super::bundle::{self, Jar, JarMember};
use super::inputs::Inputs;
use super::library::Library;
use super::report::{Change, ChangeKind};
use super::wheel::Wheel;
use crate::base::error::refuse;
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
    /// Where a folder's bundled libraries go, from that folder. A wheel has its own rule.
    pub library_folder: String,
    /// The libraries in jars, which are left as they are unless `take_in_jars` is called.
    jar_members: Vec<Binary>,
}

pub enum Form {
    /// The staged copy of the files.
    Folder(PathBuf),
    Wheel(Box<Wheel>),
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
        Self { form, binaries, licences: BTreeMap::new(), library_folder: "lib".into(), jar_members: Vec::new() }
    }

    /// Sorts the scanned binaries into shipments. The first shipment is the staged folder.
    pub fn all(scan: Scan, inputs: &Inputs, staged_folder: &Path, arch: Arch) -> Result<Vec<Self>> {
        let mut in_folder = Vec::new();
        let mut jar_members = Vec::new();
        let mut by_package: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for facts in scan.files.into_iter().filter(|facts| facts.is_for(arch) && !facts.is_excluded) {
            if let Some(in_jar) = JarMember::at(&facts.place)
                && let Some(original) = inputs.originals.get(&in_jar.jar)
            {
                let jar = in_jar.jar.strip_prefix(staged_folder)?.display();
                let mut binary =
                    Binary::new(format!("{jar}!{}", in_jar.names.join("!")), facts, Some(original.clone()));
                binary.in_jar = Some(in_jar);
                jar_members.push(binary);
                continue;
            }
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
        bundle::note_other_paths(&mut in_folder, staged_folder);
        // The members of other packages than these wheels and jars are audited, but cannot be edited.
        let mut shipments = vec![Self { jar_members, ..Self::new(Form::Folder(staged_folder.into()), in_folder) }];
        for input in &inputs.wheels {
            let wheel = Wheel::open(input).with_context(|| FaultOf::new("repair", &input.path))?;
            let binaries = by_package.remove(&wheel.package.name).unwrap_or_default();
            shipments.push(Self::new(Form::Wheel(Box::new(wheel)), binaries));
        }
        Ok(shipments)
    }

    /// Makes the libraries in jars part of the plan. `final_path` is the absolute path that the folder will have.
    pub fn take_in_jars(&mut self, final_path: &Path) {
        let Form::Folder(folder) = &self.form else { return };
        for mut binary in self.jar_members.drain(..) {
            binary.folder_and_final_path = Some((folder.clone(), final_path.to_owned()));
            self.binaries.push(binary);
        }
    }

    /// Ends the planning: the bundled libraries get their final names.
    pub fn settle_names(&mut self) -> Result<()> {
        bundle::settle_names(self);
        if let Some(final_path) = self.binaries.iter().find_map(Binary::newly_tied_folder) {
            if final_path.to_str().is_none_or(|text| text.contains([':', '$'])) {
                refuse!(
                    "a jar's library must find its bundled libraries in {}, which a search path cannot name", final_path.display();
                    "choose a folder whose path is UTF-8 and has no `:` or `$`"
                );
            }
            let folder = ui::one_line(&final_path.to_string_lossy());
            ui::warn(format_args!("the libraries in jars find their bundled libraries by the absolute path {folder}"));
            ui::hint("if you move that folder, repair it again in its new place");
        }
        Ok(())
    }

    /// A binary's name in the audit of the result. `out` is what that audit calls the folder.
    pub fn name_in_audit(&self, binary: &Binary, out: &Path) -> String {
        match &self.form {
            Form::Wheel(wheel) => format!("{}!{}", wheel.input.path.display(), wheel.new_name_of(&binary.member)),
            Form::Folder(_) if binary.is_bundled => out.join(&binary.member).display().to_string(),
            Form::Folder(_) => binary.facts.path.clone(),
        }
    }

    /// The path in the wheel or folder by which the scan has found an input, which may be the path of a link.
    pub fn path_as_scanned(&self, binary: &Binary, out: &Path) -> String {
        match Path::new(&binary.facts.path).strip_prefix(out) {
            Ok(inner_path) if !self.is_wheel() => inner_path.display().to_string(),
            _ => binary.member.clone(),
        }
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
        let folder = match &self.form {
            Form::Folder(_) => self.library_folder.clone(),
            Form::Wheel(wheel) => wheel.library_folder_for(&self.binaries[user].member),
        };
        let member = format!("{folder}/{}", library.bundled_path());
        let present = self.binaries.iter().position(|binary| binary.member == member);
        let index = present.unwrap_or_else(|| self.add_copy(library, member, user));
        Bundled { index, is_new: present.is_none(), installed_path: self.binaries[index].installed_path().to_owned() }
    }

    /// Returns the index of the new binary.
    fn add_copy(&mut self, library: &Library, member: String, user: usize) -> usize {
        let place = match &self.form {
            Form::Folder(folder) => Place::on_disk(folder.join(&member)),
            Form::Wheel(wheel) => wheel.package.place(&member),
        };
        let mut copy = Binary::new(member, Facts { place, ..library.facts.clone() }, Some(library.path.clone()));
        copy.is_bundled = true;
        copy.first_user = Some(user);
        copy.linkage.soname = Some(library.name_to_keep().unwrap_or(&library.name).to_owned());
        // The original's search path fits only the place where the original lies.
        copy.linkage.search_path.clear();
        copy.note(ChangeKind::Bundled, &library.taken_from, library.bundled_path());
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

    /// Whether one of the shipment's binaries has this SONAME. A jar's library does not count, because it serves no other file.
    pub fn has_library(&self, soname: &str) -> bool {
        self.binaries.iter().any(|binary| binary.in_jar.is_none() && binary.linkage.soname.as_deref() == Some(soname))
    }

    /// The binaries to edit or to bundle, apart from those in jars.
    pub fn binaries_to_edit(&self) -> Vec<&Binary> {
        self.binaries.iter().filter(|binary| binary.in_jar.is_none() && binary.needs_editing()).collect()
    }

    pub fn jars_to_edit(&self) -> Vec<Jar<'_>> {
        Jar::all_to_edit(&self.binaries)
    }

    pub fn changes(&self) -> Vec<Change> {
        let mut changes: Vec<_> = self.binaries.iter().flat_map(Binary::all_changes).collect();
        if let Form::Wheel(wheel) = &self.form
            && !changes.is_empty()
        {
            changes.extend(wheel.move_of_purelib());
        }
        changes
    }
}
