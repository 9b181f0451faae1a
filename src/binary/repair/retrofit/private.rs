//! Gives a shipment a private copy of a newer libstdc++ or libz, or of a library that lends single symbols.
//!
//! A process may also hold the target's older build of that library. So that the two never mix, the copy gets a name
//! of its own, and each of its symbol versions gets a private name. The library's users are changed to ask for those.

use anyhow::{Context, Result};

use super::origin;
use super::rules::PrivateRule;
use super::supplies::Supplies;
use crate::binary::audit::FileKind;
use crate::binary::loader::{Image, Import, System};
use crate::binary::repair::binary::Binary;
use crate::binary::repair::library::{Library, digest_in_name};
use crate::binary::repair::shipment::Shipment;
use crate::elf::edit::{PrivateExports, Symbol};

/// In the private copy, the symbols that had no version get a version that is named after this word.
const BASE_VERSION: &str = "BASE";
const PRIVATE_VERSION_START: &str = "PRIVATE_";

/// Whether the shipment's users of the rule's library should change to a private copy. They all change together,
/// because they hand each other the library's objects.
pub fn is_called_for(shipment: &Shipment, rule: &PrivateRule, system: &System) -> bool {
    if shipment.has_library(&rule.library) {
        return false;
    }
    // All wheels must share the library's state, even a wheel for which the target's build would do.
    // PyTorch, for one, takes inline functions of the C++ library from NVIDIA's wheels, which have older tags.
    // So must the files that have been added to a folder since an earlier run gave it a copy.
    if rule.has_state && (shipment.is_wheel() || shipment.binaries.iter().any(|binary| is_copy_of(rule, binary))) {
        return true;
    }
    let has_newer_static_copy = |binary: &Binary| {
        let shows_it = |name: &String| binary.facts.image.exports_without_version(name);
        rule.shows_static_copy.as_ref().is_some_and(shows_it) && origin::needs_newer_glibc(binary, system)
    };
    let mut images = shipment.binaries.iter().map(|binary| &binary.facts.image);
    images.any(|image| is_user(image, rule) && needs_newer_build(image, rule, system))
        || shipment.binaries.iter().any(has_newer_static_copy)
}

/// Bundles the private copy, and makes each user of the library use the copy.
pub fn bundle(shipment: &mut Shipment, rule: &PrivateRule, supplies: &Supplies) -> Result<()> {
    // The range leaves out the copies that this loop adds.
    for index in 0..shipment.binaries.len() {
        if !is_user(&shipment.binaries[index].facts.image, rule) {
            continue;
        }
        let library = supplies.private_library(rule)?;
        let bundled = shipment.bundle(&library, index);
        if bundled.is_new {
            make_private(&mut shipment.binaries[bundled.index], &library, rule)?;
        }
        let user = &mut shipment.binaries[index];
        user.serve_need_with(&rule.library, &bundled.installed_path);
        bind_to_private(user, &library, rule)?;
    }
    Ok(())
}

/// Makes the binary at the index `user` load a private copy of a lender. Returns the index of the version at which the
/// binary is to import the lender's symbol `name`, in the place of `import`.
pub fn borrow(
    shipment: &mut Shipment,
    user: usize,
    import: &Import,
    name: &str,
    lender: &PrivateRule,
    library: &Library,
) -> Result<Option<u16>> {
    let bundled = shipment.bundle(library, user);
    if bundled.is_new {
        make_private(&mut shipment.binaries[bundled.index], library, lender)?;
    }
    let user = &mut shipment.binaries[user];
    user.add_search_path_to(&bundled.installed_path);
    user.also_need(&library.name);
    let Some(linked_version) = user.facts.image.version_of(import) else { return Ok(None) };
    let lent = &library.facts.image;
    let offered: Vec<_> = lent.versions_of_export(name).filter_map(|index| lent.versions.get(&index?)).collect();
    let version = offered.iter().find(|version| version.name == linked_version.name).or(offered.last());
    let version_name = version.map_or(BASE_VERSION, |version| &version.name);
    user.linkage.need_version(&library.name, &private_version(library, version_name)).map(Some)
}

/// Whether a binary is a private copy of a library, from this run or from an earlier run.
pub fn is_private_copy(binary: &Binary) -> bool {
    let mut own_versions = binary.linkage.versions.values().filter(|version| version.needed_from.is_none());
    own_versions.any(|version| version.name.starts_with(PRIVATE_VERSION_START))
}

fn is_copy_of(rule: &PrivateRule, binary: &Binary) -> bool {
    let stem = rule.library.split(".so").next().unwrap_or_default();
    binary.linkage.soname.as_deref().is_some_and(|name| name.starts_with(stem)) && is_private_copy(binary)
}

/// Whether a file uses the rule's library for more than the symbols that all copies share. What a toolchain of ours
/// builds takes only those symbols from the target's C++ library, and so needs no newer build.
fn is_user(image: &Image, rule: &PrivateRule) -> bool {
    if !image.needed.contains(&rule.library) {
        return false;
    }
    let imports: Vec<_> = image.imports.iter().filter(|import| is_from_library(image, import, rule)).collect();
    let is_shared =
        |import: &&Import| rule.from_system.contains(&import.name) || rule.stay_unique.contains(&import.name);
    // If no import names the library by its version, the file may use anything in it.
    imports.is_empty() || !imports.iter().all(is_shared)
}

fn is_from_library(image: &Image, import: &Import, rule: &PrivateRule) -> bool {
    image.version_of(import).is_some_and(|version| version.is_needed_from(&rule.library))
}

/// Whether a file needs a symbol version that the target's build of the library lacks.
fn needs_newer_build(image: &Image, rule: &PrivateRule, system: &System) -> bool {
    let Some(targets_build) = system.library(&rule.library) else { return true };
    let mut needed_versions = image.versions.values().filter(|version| version.is_needed_from(&rule.library));
    needed_versions.any(|version| !targets_build.defines_version(&version.name))
}

fn private_version(library: &Library, version: &str) -> String {
    format!("{PRIVATE_VERSION_START}{}_{version}", digest_in_name(&library.name))
}

/// Plans the changes to the bundled copy itself.
fn make_private(copy: &mut Binary, library: &Library, rule: &PrivateRule) -> Result<()> {
    for version in copy.linkage.versions.values_mut() {
        if version.needed_from.is_none() {
            version.name = private_version(library, &version.name);
        }
    }
    let base_version = copy.linkage.define_version(&private_version(library, BASE_VERSION))?;
    copy.linkage.private_exports =
        Some(PrivateExports { version: base_version, stay_unique: rule.stay_unique.clone() });
    for name in &rule.from_system {
        for version in library.facts.image.versions_of_export(name).flatten() {
            bind_to_system(copy, rule, name, version)?;
        }
    }
    if rule.has_state {
        // The library does without its locks if it starts in a process that has no libpthread.
        copy.also_need("libpthread.so.0");
    }
    Ok(())
}

/// Plans the changes to the imports of a file that already needs the copy by the copy's new name.
fn bind_to_private(user: &mut Binary, library: &Library, rule: &PrivateRule) -> Result<()> {
    for version in user.linkage.versions.values_mut() {
        if version.is_needed_from(&library.name) {
            version.name = private_version(library, &version.name);
        }
    }
    let image = user.facts.image.clone();
    // A file with no versions at all has no table in which an import could be given a version.
    let can_take_versions = !image.versions.is_empty();
    for import in &image.imports {
        let name = &import.name;
        if let Some(version) = image.version_of(import) {
            if !version.is_needed_from(&rule.library) {
                continue;
            }
            if rule.from_system.contains(name) {
                bind_to_system(user, rule, name, version.index)?;
            } else if user.facts.kind == FileKind::Program && rule.stay_unique.contains(name) {
                // A program may hold the variable itself. Both builds find it there only if it has no version.
                user.linkage.rebound.insert(Symbol::new(name, Some(version.index)), Symbol::new(name, None));
            }
        } else if can_take_versions && library.facts.image.exports_without_version(name) {
            let base_version = user.linkage.need_version(&library.name, &private_version(library, BASE_VERSION))?;
            user.linkage.rebound.insert(Symbol::new(name, None), Symbol::new(name, Some(base_version)));
        }
    }
    Ok(())
}

/// Turns a symbol into an import from the target's build of the library, at the version that the symbol has now.
fn bind_to_system(binary: &mut Binary, rule: &PrivateRule, name: &str, old_index: u16) -> Result<()> {
    let old_version = binary.facts.image.versions.get(&old_index).context("its symbol versions are damaged")?;
    let new_index = binary.linkage.need_version(&rule.library, &old_version.name)?;
    binary.also_need(&rule.library);
    binary.linkage.rebound.insert(Symbol::new(name, Some(old_index)), Symbol::new(name, Some(new_index)));
    Ok(())
}
