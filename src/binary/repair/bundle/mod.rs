//! Plans how each name that a binary needs will be served. The first of these that applies is taken:
//!
//! 1. The target has the library, or the binary's search path already leads to it. Nothing changes.
//! 2. The shipment has the library somewhere else. The binary gets a search path to it.
//! 3. The host has the library. A copy is bundled, and the copy's own needs are served in their turn.
//!
//! The second step also applies to the libraries that a binary's notes say it opens with `dlopen`.
//!
//! A need that none of these serves is left as it is, for the closing audit to report. So is a library that belongs to
//! the server: `server_libraries` lists those, and `explanation` takes them out of the audit's errors.
//!
//! A shipment is a wheel or folder that is being repaired, and its inputs are the files that it had before the repair.

mod explanation;
mod host_paths;
mod jar;
mod links;
mod names;
mod server_libraries;
mod strip;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use explanation::Explanation;
pub use host_paths::warn_of as warn_of_host_paths;
pub use jar::{Jar, JarMember, holds_library};
pub use links::note_other_paths;
pub use names::settle as settle_names;
pub use server_libraries::excuse_for;
pub use strip::Stripper;

use super::binary::Binary;
use super::library::{has_digest, is_one_per_process};
use super::shipment::Shipment;
use super::sources::{Candidate, Sources};
use crate::binary::audit::{FileKind, Policy, Purpose};
use crate::binary::loader::search_path::{self, Entry};
use crate::binary::loader::{Image, Loader, Place, Provenance};
use server_libraries::Bundling;

pub struct Bundler<'a> {
    /// Knows the inputs of all shipments as they are before any edit.
    pub loader: &'a Loader<'a>,
    pub sources: &'a Sources,
    pub policy: &'a Policy,
}

/// What the loader's model says of one needed name.
enum Need {
    Served,
    /// The target has a build of the library that will do.
    ServedByTarget,
    /// The binary finds an input at this path. When it was opened by a link, it may have found that input only through
    /// an entry that its search path has lost.
    ServedBefore(PathBuf),
    /// The binary will not find the library, but an input at this place has the name.
    InputHasName(Place),
    Unserved,
}

/// Where the files of a shipment take their libraries from.
#[derive(Default)]
struct Providers {
    /// The needs that are left to the server, each as the index of a binary and a needed name.
    server: Vec<(usize, String)>,
    /// For a needed name, the installed path of the copy to which some binary has been led.
    copies: HashMap<String, PathBuf>,
}

impl Bundler<'_> {
    pub fn bundle(&self, shipment: &mut Shipment) -> Result<()> {
        let is_retrofit = self.policy.purpose == Purpose::Retrofit;
        let mut needs_newer_release = is_retrofit;
        // These needs are the server's to serve, unless it turns out that they call for a newer release.
        let mut undecided = Vec::new();
        let mut providers = Providers::default();
        // The list of binaries grows as libraries are bundled.
        let mut index = 0;
        while let Some(binary) = shipment.binaries.get_mut(index) {
            self.remove_host_folders(binary);
            let (file, is_bundled) = (binary.facts.path.clone(), binary.is_bundled);
            for name in binary.facts.image.needed.clone() {
                let bundling =
                    server_libraries::group_of(&name, &file).map_or(Bundling::IfFound, |group| group.bundled);
                let may_bundle = bundling == Bundling::IfFound || (bundling == Bundling::UnderRetrofit && is_retrofit);
                self.serve(shipment, index, &name, may_bundle, &mut providers)?;
                if bundling == Bundling::IfNewer {
                    // A bundled library was built against the release that lies beside it, and not for the server's.
                    needs_newer_release |= is_bundled;
                    undecided.push((index, name));
                }
            }
            self.lead_to_opened_inputs(&mut shipment.binaries[index]);
            // All users change to the bundled copy together, because they hand each other its objects.
            if needs_newer_release {
                for (user, name) in undecided.drain(..) {
                    self.serve(shipment, user, &name, true, &mut providers)?;
                }
            }
            index += 1;
        }
        self.share_copies(shipment, &providers);
        Ok(())
    }

    /// A process holds only the first library of a name that it loads. So if one binary needs a copy of a library, no
    /// other binary may bring in the server's build.
    fn share_copies(&self, shipment: &mut Shipment, providers: &Providers) {
        for (index, name) in &providers.server {
            let binary = &shipment.binaries[*index];
            let may_change = binary.in_jar.is_none() && binary.linkage.needed.contains(name);
            if may_change && let Some(copy) = providers.copies.get(name) {
                self.link(shipment, *index, name, copy);
            }
        }
    }

    /// Removes the entries of a search path that name folders of the host.
    ///
    /// If a file needs a library that was named with `--allow`, it keeps its absolute entries, because the server may
    /// have the library there. Entries that lead into the toolchain or a prefix are always removed.
    fn remove_host_folders(&self, binary: &mut Binary) {
        // Such an entry is no reason to rewrite a jar, unless an earlier repair has written it and it may be stale.
        let is_tied_to_folder = binary.facts.image.needed.iter().any(|name| has_digest(name));
        if binary.in_jar.is_some() && !is_tied_to_folder {
            return;
        }
        let needs_allowed_library = binary.facts.image.needed.iter().any(|name| self.policy.allows(name));
        binary.linkage.search_path.retain(|entry| match Entry::parse(entry) {
            Entry::Absolute(folder) => needs_allowed_library && !self.sources.lies_in_toolchain(folder),
            _ => search_path::starts_at_origin(entry),
        });
    }

    /// Serves one needed name of the binary at `index`. Unless `may_bundle`, only an input can serve it.
    fn serve(
        &self,
        shipment: &mut Shipment,
        index: usize,
        name: &str,
        may_bundle: bool,
        providers: &mut Providers,
    ) -> Result<()> {
        let binary = &shipment.binaries[index];
        if !binary.linkage.needed.iter().any(|needed| needed == name) {
            return Ok(());
        }
        let input_with_name = match self.examine(binary, name) {
            Need::Served => return Ok(()),
            Need::ServedByTarget => {
                providers.server.push((index, name.into()));
                return Ok(());
            }
            Need::ServedBefore(library) => {
                shipment.binaries[index].add_search_paths_from_links_to(&library);
                return Ok(());
            }
            // A jar's own code loads that jar's libraries in the right order, from places of its own choice.
            Need::InputHasName(place) if binary.in_jar.is_some() => {
                if place.package.is_none() && is_bundled_copy(&place.path) {
                    shipment.binaries[index].add_search_path_to(&place.path);
                }
                return Ok(());
            }
            Need::InputHasName(place) => Some(place),
            Need::Unserved => None,
        };
        // The Python that imports a module has libpython's symbols, and a second copy of them would break it.
        let is_library_in_wheel = shipment.is_wheel() && binary.facts.kind == FileKind::Library;
        if is_library_in_wheel && name.starts_with("libpython") && input_with_name.is_none() {
            shipment.binaries[index].drop_need(name);
            return Ok(());
        }

        let folders_on_host = binary.folders_on_host();
        let on_host = self.sources.find(name, &folders_on_host, self.loader.system);
        // A copy that keeps its name does no harm beside another package's copy, and stays if that package is removed.
        let is_dispensable =
            |input: &Place| is_one_per_process(name) && is_in_other_package(input, &binary.facts.place);
        let input_with_name = input_with_name.filter(|input| on_host.is_none() || !is_dispensable(input));
        // The very file that the binary finds on the host is a better guess than any input with the same name.
        let same_file = on_host.as_ref().and_then(|candidate| input_copied_from(candidate, shipment));
        if let Some(input) = same_file.or(input_with_name) {
            if input.package == binary.facts.place.package {
                self.link(shipment, index, name, &input.path);
                providers.copies.insert(name.into(), input.path);
                return Ok(());
            }
            // Another wheel has the library, and whether the two wheels are installed together is not known.
            if shipment.is_wheel() && input.package.is_some() {
                return Ok(());
            }
        }

        let Some(candidate) = on_host.filter(|_| may_bundle) else {
            if !may_bundle {
                providers.server.push((index, name.into()));
            }
            return Ok(());
        };
        let library = self.sources.prepare(name, candidate)?;
        let bundled = shipment.bundle(&library, index);
        if bundled.is_new {
            self.sources.warn_of_missing_parts(&library)?;
            let copy = &mut shipment.binaries[bundled.index];
            // The copy's own needs are looked for on the host in these folders too.
            copy.inherited_folders = folders_on_host;
            copy.draft_name = Some(library.name);
        }
        self.link(shipment, index, name, &bundled.installed_path);
        providers.copies.insert(name.into(), bundled.installed_path);
        Ok(())
    }

    /// Gives a binary a search path to each input that its notes say it opens. The name lies in the binary's code, and
    /// cannot be changed, so only a file or link of that very name can serve.
    fn lead_to_opened_inputs(&self, binary: &mut Binary) {
        for name in binary.facts.loadable.opened_by_name.clone() {
            let Need::InputHasName(input) = self.examine(binary, &name) else { continue };
            let by_name = input.with_path(input.path.with_file_name(&name));
            if input.package == binary.facts.place.package && self.loader.files.at(&by_name).is_some() {
                binary.add_search_path_to(&by_name.path);
            }
        }
    }

    fn examine(&self, binary: &Binary, name: &str) -> Need {
        let found = self.loader.library_for(&binary.facts.image, &binary.facts.place, name);
        match (found.provenance, found.place) {
            (Provenance::Missing, _) => Need::Unserved,
            (Provenance::Namesake(_), Some(place)) => Need::InputHasName(place.real()),
            // The model has used the original's search path, which the bundled copy no longer has.
            (Provenance::Shipped(_), Some(place)) if binary.is_bundled => Need::InputHasName(place.real()),
            (Provenance::Shipped(_), Some(place))
                if binary.has_lost_search_path_entry() && binary.in_jar.is_none() && !name.contains('/') =>
            {
                Need::ServedBefore(place.path)
            }
            (Provenance::Server, _) => match self.newer_input(binary, name, &found.image) {
                Some(place) => Need::InputHasName(place),
                None => Need::ServedByTarget,
            },
            _ => Need::Served,
        }
    }

    /// An input that has the symbol versions which a binary needs, if the server's build of the library lacks them.
    /// An add-on in a conda environment, for one, leaves it to its opener to load that environment's libstdc++.
    fn newer_input(&self, binary: &Binary, name: &str, servers_build: &Image) -> Option<Place> {
        let Loader { files, system, .. } = self.loader;
        if system.history.is_part_of_glibc(name) || self.policy.allows(name) {
            return None;
        }
        let has_needed_versions = |library: &Image| {
            let mut needed = binary.facts.image.versions.values().filter(|version| version.is_needed_from(name));
            needed.all(|version| library.defines_version(&version.name))
        };
        let input = files.namesake(name, &binary.facts.place)?;
        let is_better = !has_needed_versions(servers_build) && has_needed_versions(files.image(input));
        (is_better && files.place(input).package == binary.facts.place.package).then(|| files.place(input).real())
    }

    /// Makes the binary at `index` find the library that is installed at `library` when it needs `name`.
    fn link(&self, shipment: &mut Shipment, index: usize, name: &str, library: &Path) {
        // A wheel has no links, so there only the library's own file name can serve.
        let by_needed_name = if shipment.is_wheel() { None } else { self.input_beside(library, name) };
        shipment.binaries[index].serve_need_with(name, by_needed_name.as_deref().unwrap_or(library));
    }

    /// An input with the needed name in a library's folder, such as the link `libz.so.1` beside `libz.so.1.2`.
    /// With it, the binary can keep its needed name.
    fn input_beside(&self, library: &Path, name: &str) -> Option<PathBuf> {
        let beside = Place::on_disk(library.with_file_name(name));
        let is_input = !name.contains('/') && self.loader.files.at(&beside).is_some();
        is_input.then_some(beside.path)
    }
}

/// Whether an earlier repair has put this library here, which then has a digest in its name or in its folder's name.
fn is_bundled_copy(library: &Path) -> bool {
    library.iter().rev().take(2).any(|part| has_digest(&part.to_string_lossy()))
}

/// Whether two files lie in different archives, or in different folders of a Python's `site-packages`.
fn is_in_other_package(one: &Place, other: &Place) -> bool {
    let python_package = |place: &Place| {
        let mut from_site_packages = place.path.iter().skip_while(|part| *part != "site-packages");
        from_site_packages.nth(1).map(ToOwned::to_owned)
    };
    one.package != other.package || (one.package.is_none() && python_package(one) != python_package(other))
}

/// The place of the shipment's own copy of a file on the host, if that file was among the inputs.
fn input_copied_from(candidate: &Candidate, shipment: &Shipment) -> Option<Place> {
    let original = candidate.path.canonicalize().ok()?;
    let is_its_copy = |binary: &&Binary| !binary.is_bundled && binary.original.as_ref() == Some(&original);
    let copy = shipment.binaries.iter().find(is_its_copy)?;
    Some(copy.facts.place.clone())
}
