//! Turns package names into pinned RPMs.
//!
//! `index` reads each repository's list of packages, and `select` picks from the lists. Each picked RPM is then
//! downloaded, and `signature` checks it against its repository's keys. Only then does it become an `Archive` of a lock.

mod index;
mod repository;
mod select;
mod signature;
#[cfg(test)]
mod tests;

use std::fs::File;

use anyhow::{Context, Result, ensure};

use crate::base::error::{Hint, refuse};
use crate::base::names::Name;
use crate::base::{parallel, text, ui};
use crate::fetch::store::{Location, Store, Wanted};
use crate::fetch::{Archive, Origin, Role};
use index::Package;
pub use repository::{Repository, RepositoryPlace};
use select::{Found, Index};
use signature::Keys;

/// A repository that is ready to be read: `bases` are the addresses that may serve it.
struct Served<'a> {
    repository: &'a Repository,
    bases: Vec<Location>,
    keys: Keys,
}

/// The `base` packages are taken as they are. The `extra` packages also bring the packages that they need to link.
pub fn resolve(repositories: &[Repository], base: &[Name], extra: &[Name], store: &Store) -> Result<Vec<Archive>> {
    ui::status("Reading the RPM repositories");
    let served = repositories.iter().map(|repository| Served::new(repository, store)).collect::<Result<Vec<_>>>()?;
    let lists =
        parallel::try_map(&served, parallel::cores(), |served| index::read(&served.bases, &served.keys, store))?;
    let mut places = String::new();
    for (served, list) in served.iter().zip(&lists) {
        let bases = text::list(&served.bases);
        match list {
            Some(packages) => places += &format!("\n  {bases} ({})", text::count(packages.len(), "package")),
            None => {
                places += &format!("\n  {bases} (no repository there)");
                ui::warn(format_args!("there is no repository at {bases}, so any newer builds in it are not used"));
            }
        }
    }

    let index = Index::new(lists.iter().map(|list| list.as_deref().unwrap_or_default()));
    if let Some(missing) = base.iter().chain(extra).find(|name| index.newest(name).is_none()) {
        let nearest = match index.nearest_name(missing) {
            Some(name) => format!("did you mean `{name}`? Otherwise, "),
            None => String::new(),
        };
        refuse!(
            "no x86_64 package named {missing} is in:{places}";
            "{nearest}check that --centos-mirror has the vault's layout, or add a repository with --catalog"
        );
    }
    let chosen = index.choose(base, extra);
    for Found { package, .. } in &chosen {
        ui::detail(format_args!("{} {}: the newest in the repositories", package.name, package.version));
    }
    select::mismatches(&chosen).iter().for_each(ui::warn);
    store.fetch_each(&chosen, |found| served[found.repository].pin(found.package, store))
}

impl<'a> Served<'a> {
    fn new(repository: &'a Repository, store: &Store) -> Result<Self> {
        let bases = match &repository.place {
            RepositoryPlace::Vault(path) => store.vault_mirrors()?.iter().map(|mirror| mirror.join(path)).collect(),
            RepositoryPlace::Site(location) => vec![location.clone()],
        };
        Ok(Self { repository, bases, keys: Keys::parse(&repository.keys)? })
    }

    /// Downloads the package, checks its signature, and describes it for the lock.
    fn pin(&self, package: &Package, store: &Store) -> Result<Archive> {
        let (path, sha256) =
            package.file().with_context(|| format!("the repository's entry for {} is unusable", package.name))?;
        let name: Name = path.file_name().parse()?;
        ensure!(name.ends_with(".rpm"), "the repository lists {name}, which is not an RPM");
        let origins: Vec<_> = self.bases.iter().map(|base| base.join(&path)).collect();
        let file = store.verified(&Wanted { name: &name, size: package.size, sha256 }, &origins)?;
        let signer = verify_rpm(&file, package, &self.keys)
            .with_context(|| format!("{name} is refused"))
            .hint("use a mirror of CentOS's own RPMs; a site's repository and key go in a --catalog file")?;
        let origin = match &self.repository.place {
            RepositoryPlace::Vault(base) => Origin::CentosVault { path: format!("{base}/{path}").parse()? },
            RepositoryPlace::Site(base) => Origin::Site { url: base.join(&path).public_url() },
        };
        Ok(Archive { name, role: Role::RPM, size: package.size, sha256, root: None, signer: Some(signer), origin })
    }
}

/// Returns the fingerprint of the key that signed the RPM. An unsigned index could list any genuine RPM under this
/// name, so the RPM's signed header must agree with the index.
fn verify_rpm(file: &File, listed: &Package, keys: &Keys) -> Result<Name> {
    let (metadata, signer) = signature::verify_signed(file, keys)?;
    let (name, arch, version) = (metadata.get_name()?, metadata.get_arch()?, metadata.get_evr()?);
    ensure!(
        name == listed.name && arch == listed.arch && version.cmp(&listed.version).is_eq(),
        "the repository lists it as {} {}, but it is {name} {version} for {arch}",
        listed.name,
        listed.version
    );
    Ok(signer)
}
