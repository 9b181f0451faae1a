//! Gives each needed name a file: the target's, one that is shipped already, or a bundled copy.

use anyhow::Result;

use super::binary::is_relative_to_origin;
use super::report::ChangeKind;
use super::shipment::{Form, Shipment};
use super::sources::Sources;
use crate::binary::audit::{FileKind, Policy};
use crate::binary::loader::{Loader, Place, Provenance};

/// What cannot be found is left as it is, for the audit to report.
pub fn bundle(shipment: &mut Shipment, loader: &Loader, sources: &Sources, policy: &Policy) -> Result<()> {
    let mut index = 0;
    while let Some(binary) = shipment.binaries.get_mut(index) {
        let needed = binary.facts.image.needed.clone();
        // A library that is left to the server may lie in a folder that the file names.
        let names_servers_folders = needed.iter().any(|name| policy.allows(name));
        let is_kept = |entry: &String| {
            is_relative_to_origin(entry) || names_servers_folders && entry.starts_with('/') && !sources.is_ours(entry)
        };
        binary.linkage.search_path.retain(is_kept);
        for name in needed {
            serve(shipment, index, &name, loader, sources)?;
        }
        index += 1;
    }
    Ok(())
}

fn serve(shipment: &mut Shipment, index: usize, name: &str, loader: &Loader, sources: &Sources) -> Result<()> {
    let binary = &mut shipment.binaries[index];
    let found = loader.library_for(&binary.facts.image, &binary.facts.place, name);
    let namesake = match found.provenance {
        Provenance::NotFound(namesake) => namesake.map(|id| loader.files.get(id).0.real()),
        Provenance::Shipped(_) if binary.is_bundled => found.place.map(|place| place.real()),
        _ => return Ok(()),
    };
    let is_in_wheel = matches!(shipment.form, Form::Wheel(_));
    // The Python that imports a module has these symbols, and a second copy would break it.
    if is_in_wheel && binary.facts.kind == FileKind::Library && name.starts_with("libpython") && namesake.is_none() {
        binary.linkage.needed.retain(|needed| needed != name);
        binary.note(ChangeKind::Needed, name, "");
        return Ok(());
    }
    let folders = sources.own_folders(binary);
    let on_host = sources.find(name, &folders, loader.system);
    let original = on_host.as_ref().and_then(|(path, _)| path.canonicalize().ok());
    let own_copy =
        shipment.binaries.iter().find(|other| !other.is_bundled && original.is_some() && other.original == original);
    let shipped: Option<Place> = own_copy.map(|copy| copy.facts.place.clone()).or(namesake);
    let library = match (shipped, on_host) {
        (Some(place), _) if place.package == shipment.binaries[index].facts.place.package => place.path,
        // Another wheel has it, and whether the two are installed together is not known.
        (Some(place), _) if is_in_wheel && place.package.is_some() => return Ok(()),
        (_, Some((path, facts))) => {
            let (added, is_new) = shipment.add(&sources.library(name, &path, facts)?, index)?;
            if is_new {
                shipment.binaries[added].inherited_folders = folders;
            }
            shipment.binaries[added].facts.place.path.clone()
        }
        (_, None) => return Ok(()),
    };
    let is_by_needed_name = loader.files.at(&Place::on_disk(library.with_file_name(name))).is_some() && !is_in_wheel;
    let library = if is_by_needed_name && !name.contains('/') { library.with_file_name(name) } else { library };
    shipment.binaries[index].link(name, &library);
    Ok(())
}
