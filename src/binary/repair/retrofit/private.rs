//! Bundles a newer libstdc++ or libz, under a name and symbol versions that no other copy has.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::io;

use anyhow::{Context, Result};

use super::table::{Private, Table};
use super::{Retrofit, made_once};
use crate::base::names::Arch;
use crate::binary::loader::Image;
use crate::binary::repair::binary::Binary;
use crate::binary::repair::licences;
use crate::binary::repair::shipment::{Form, Shipment};
use crate::binary::repair::sources::{self, Library, name_with};
use crate::catalog::Catalog;
use crate::elf::edit::{PrivateExports, Symbol};
use crate::fetch::archive::{self, Content};
use crate::fetch::{Archive, Role};

/// The private version of the symbols that have none.
const BASE: &str = "BASE";

/// All that `--retrofit` may download.
pub fn archives(arch: Arch) -> Result<Vec<Archive>> {
    Table::load()?.private.iter().map(|row| archive_of(row, arch)).collect()
}

fn archive_of(row: &Private, arch: Arch) -> Result<Archive> {
    let (catalog, start) = (Catalog::load(&[])?, format!("{}-", row.package));
    let mut names = catalog.tools.get(&arch).into_iter().flat_map(|tools| &tools.newest_libraries);
    let name = names.find(|name| name.starts_with(&start)).with_context(|| format!("no {} is pinned", row.package))?;
    catalog.archive(name, Role::named("private"))
}

fn private_version(library: &Library, version: &str) -> String {
    let digest = library.name.split(".so").next().and_then(|stem| stem.rsplit('-').next()).unwrap_or_default();
    format!("PRIVATE_{digest}_{version}")
}

impl Retrofit<'_> {
    /// All of a shipment's files move together, because they hand each other the library's objects.
    pub(super) fn use_private_library(
        &self,
        shipment: &mut Shipment,
        row: &Private,
        cell: &OnceCell<Library>,
    ) -> Result<()> {
        let users = (0..shipment.binaries.len()).filter(|at| uses(&shipment.binaries[*at].facts.image, row));
        let users: Vec<_> = users.collect();
        // So do all wheels: PyTorch takes inline functions of the C++ library from NVIDIA's, which have older tags.
        let is_wheel = matches!(shipment.form, Form::Wheel(_));
        let needs_newer = users.iter().any(|at| self.needs_newer(&shipment.binaries[*at].facts.image, row));
        if shipment.has(&row.library)
            || self.request.policy.allows(&row.library)
            || !(needs_newer || row.has_state && is_wheel)
        {
            return Ok(());
        }
        for user in users {
            let library = made_once(cell, || self.unpack(row))?;
            let (added, is_new) = shipment.add(library, user)?;
            if is_new {
                make_private(&mut shipment.binaries[added], library, row)?;
            }
            let path = shipment.binaries[added].facts.place.path.clone();
            shipment.binaries[user].link(&row.library, &path);
            bind_to_private(&mut shipment.binaries[user], library, row)?;
        }
        Ok(())
    }

    fn needs_newer(&self, image: &Image, row: &Private) -> bool {
        let Some(targets) = self.system.library(&row.library) else { return true };
        let mut needed = image.versions.values().filter(|version| version.needed_from.as_ref() == Some(&row.library));
        needed.any(|version| !targets.own_versions().any(|own| own == version.name))
    }

    fn unpack(&self, row: &Private) -> Result<Library> {
        let (archive, folder) = (archive_of(row, self.system.target.arch)?, self.staging.work_folder()?);
        let (path, licence_folder) = (folder.join("library"), folder.join("licenses"));
        fs_err::create_dir(&licence_folder)?;
        let file = self.store.archives(std::slice::from_ref(&archive))?.remove(0);
        archive::read(&file, &archive.name, &mut |inner, content| {
            let Content::File { data, .. } = content else { return Ok(()) };
            let is_library =
                inner.folder() == "lib" && inner.file_name().starts_with(&row.library) && !inner.ends_with(".py");
            let to = if is_library { path.clone() } else { licence_folder.join(inner.file_name()) };
            if is_library || inner.contains("/licenses/") {
                io::copy(data, &mut fs_err::File::create(to)?)?;
            }
            Ok(())
        })?;
        self.run_tool("strip", [OsStr::new("library")].into_iter(), &folder)?;
        let facts = sources::read(&path, self.system.tables)?.context("the archive holds no library")?;
        // Every wheel gets this name, so a process loads one copy.
        let name = name_with(&row.library, archive.sha256);
        Ok(Library {
            path,
            facts,
            name,
            origin: archive.name.to_string(),
            licences: licences::in_folders([licence_folder], 1)?,
        })
    }
}

/// What a toolchain of ours builds takes only exception state from the system's library.
fn uses(image: &Image, row: &Private) -> bool {
    let is_from_it = |import: &&crate::binary::loader::Import| {
        image.version_of(import).is_some_and(|version| version.needed_from.as_ref() == Some(&row.library))
    };
    let mut imports = image.imports.iter().filter(is_from_it).peekable();
    let is_shared = |name| row.from_system.contains(name) || row.stay_unique.contains(name);
    image.needed.contains(&row.library) && (imports.peek().is_none() || imports.any(|import| !is_shared(&import.name)))
}

fn make_private(copy: &mut Binary, library: &Library, row: &Private) -> Result<()> {
    let image = &library.facts.image;
    for version in copy.linkage.versions.values_mut().filter(|version| version.needed_from.is_none()) {
        version.name = private_version(library, &version.name);
    }
    let version = copy.linkage.define_version(&private_version(library, BASE))?;
    copy.linkage.private_exports = Some(PrivateExports { version, stay_unique: row.stay_unique.clone() });
    for name in &row.from_system {
        for index in image.versions_of_export(name).flatten() {
            bind_to_system(copy, row, name, index)?;
        }
    }
    if row.has_state {
        // It leaves out its locks if it starts in a process that has no libpthread.
        copy.also_need("libpthread.so.0");
    }
    Ok(())
}

fn bind_to_private(user: &mut Binary, library: &Library, row: &Private) -> Result<()> {
    for version in
        user.linkage.versions.values_mut().filter(|version| version.needed_from.as_ref() == Some(&library.name))
    {
        version.name = private_version(library, &version.name);
    }
    let image = user.facts.image.clone();
    for import in &image.imports {
        let is_base = || library.facts.image.versions_of_export(&import.name).any(|version| version.is_none());
        match image.version_of(import) {
            Some(version)
                if row.from_system.contains(&import.name) && version.needed_from.as_ref() == Some(&row.library) =>
            {
                bind_to_system(user, row, &import.name, version.index)?;
            }
            None if is_base() && !image.versions.is_empty() => {
                let version = Some(user.linkage.need_version(&library.name, &private_version(library, BASE))?);
                let name = import.name.clone();
                user.linkage.rebound.insert(Symbol { name: name.clone(), version: None }, Symbol { name, version });
            }
            _ => {}
        }
    }
    Ok(())
}

fn bind_to_system(binary: &mut Binary, row: &Private, name: &str, old_version: u16) -> Result<()> {
    let old = binary.facts.image.versions.get(&old_version).context("its symbol versions are damaged")?.name.clone();
    binary.also_need(&row.library);
    let new = Symbol { name: name.into(), version: Some(binary.linkage.need_version(&row.library, &old)?) };
    binary.linkage.rebound.insert(Symbol { name: name.into(), version: Some(old_version) }, new);
    Ok(())
}
