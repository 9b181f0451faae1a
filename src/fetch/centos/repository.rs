//! An RPM repository as a catalog describes it: where it is, and whose signatures its packages must have.

use crate::base::names::NamePath;
use crate::fetch::store::Location;

#[derive(Clone)]
pub struct Repository {
    pub place: RepositoryPlace,
    /// Armoured OpenPGP keys.
    pub keys: Vec<String>,
}

#[derive(Clone)]
pub enum RepositoryPlace {
    /// A path below any mirror of the CentOS vault.
    Vault(NamePath),
    /// A folder or a web address from a site's own catalog.
    Site(Location),
}
