//! Made-up programs and libraries for unit tests, which so need no compiler.

use std::sync::Arc;

use globset::GlobSet;

use super::files::{FileId, Files};
use super::history::SymbolHistory;
use super::image::{Export, Exports, Image, Import, NameHash};
use super::place::{Package, PackageKind};
use super::system::System;
use crate::base::names::Arch;
use crate::catalog::Catalog;
use crate::elf::dynamic::VersionEntry;

/// Calls `check` with the system of a built-in target.
pub fn on_target<T>(name: &str, check: impl FnOnce(&System) -> T) -> T {
    let catalog = Catalog::load(&[]).unwrap();
    let target = catalog.describe(name, Arch::X86_64).unwrap();
    let history = SymbolHistory::load(Arch::X86_64).unwrap();
    check(&System::new(target, &history, None, &GlobSet::empty()))
}

/// Ships the images in one folder of one archive, each under its SONAME. Their ids count from 0.
pub fn shipped(images: impl IntoIterator<Item = Image>) -> Files {
    let package = Package { name: "sample.tar".into(), kind: PackageKind::Apart };
    let mut files = Files::new(Arch::X86_64);
    for (number, image) in images.into_iter().enumerate() {
        let place = package.place(image.soname.as_deref().unwrap());
        files.add(FileId(number), &place, &Arc::new(image));
    }
    files
}

impl Image {
    pub fn sample(soname: &str, needed: &[&str]) -> Self {
        Self {
            soname: Some(soname.into()),
            needed: needed.iter().map(ToString::to_string).collect(),
            ..Self::default()
        }
    }

    /// Gives the file a search path to its own folder.
    pub fn searching_beside_itself(self) -> Self {
        Self { runpath: Some("$ORIGIN".into()), ..self }
    }

    /// `version` is the linked library and the version's name.
    pub fn with_import(mut self, name: &str, version: Option<(&str, &str)>) -> Self {
        let version = version.map(|(library, version)| self.add_version(Some(library), version));
        let hash = NameHash::of(name.as_bytes());
        self.add_import(Import {
            name: name.into(),
            hash,
            version,
            weak: false,
            is_lazy: false,
            has_fixed_address: false,
            is_variable: false,
        });
        self
    }

    pub fn with_export(mut self, name: &str, version: Option<&str>) -> Self {
        let version = version.map(|version| self.add_version(None, version));
        let Exports::Listed(mut exports) = std::mem::take(&mut self.exports) else { unreachable!() };
        exports.push(Export { name: NameHash::of(name.as_bytes()), version, by_name_alone: true });
        Self { exports: Exports::listed(exports), ..self }
    }

    fn add_version(&mut self, library: Option<&str>, name: &str) -> u16 {
        let index = self.versions.len() as u16 + 2;
        let needed_from = library.map(String::from);
        self.versions.insert(index, VersionEntry { index, name: name.into(), needed_from, weak: false });
        index
    }
}
