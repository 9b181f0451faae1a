//! From the name that someone typed to a target or a server.

use anyhow::Result;

use super::{Catalog, Server, Servers, TargetEntry};
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::text;
use crate::catalog::Target;

pub const SEPARATORS: [char; 5] = ['-', '_', '.', ' ', ':'];

/// Letter case and punctuation do not matter.
pub fn squeeze(name: &str) -> String {
    name.replace(SEPARATORS, "").to_lowercase()
}

enum Named<'a> {
    Target(&'a TargetEntry),
    Server(Server),
}

impl Catalog {
    /// A target that has a sysroot, by any of its names. A site's comes before a built-in one.
    pub fn target(&self, typed: &str) -> Result<&TargetEntry> {
        let is_named = |target: &&TargetEntry| target.names().any(|name| squeeze(name) == squeeze(typed));
        if let Some(target) = self.targets.iter().rfind(is_named) {
            return Ok(target);
        }
        let known = text::list(self.targets.iter().map(|target| &target.name));
        let guess = self.guess(typed)?.map_or(
            "`sysroot-forge list` shows other systems, and glibc2.N stands for any with that glibc".into(),
            |name| format!("did you mean `{name}`?"),
        );
        refuse!("there is no target or known system `{typed}`; the targets are {known}"; "{guess} (--arch sets the architecture, and --catalog FILE adds targets)")
    }

    /// The target that builds for this system, and the system if it is another one.
    pub fn target_for(&self, typed: &str, arch: Arch) -> Result<(&TargetEntry, Option<Server>)> {
        match self.look_up(typed, arch)? {
            Named::Server(server) => Ok((self.sysroot_for(&server, &Servers::load()?)?, Some(server))),
            Named::Target(target) => Ok((target, None)),
        }
    }

    /// The libraries of this target or server.
    pub fn describe(&self, typed: &str, arch: Arch) -> Result<Target> {
        match self.look_up(typed, arch)? {
            Named::Server(server) => server.describe(arch),
            Named::Target(target) => target.describe(arch, self),
        }
    }

    pub fn sysroot_for(&self, server: &Server, servers: &Servers) -> Result<&TargetEntry> {
        let sysroots = servers.sysroots.iter().map(|name| self.target(name)).collect::<Result<Vec<_>>>()?;
        match sysroots.into_iter().filter(|target| target.glibc <= server.glibc).max_by_key(|target| target.glibc) {
            Some(target) => Ok(target),
            None => refuse!(
                "{} has glibc {}, and no sysroot is that old", server.name, server.glibc;
                "the oldest is el6's; `audit` can still judge files for it"
            ),
        }
    }

    /// A point release, such as `centos7.9` or `Ubuntu 18.04.6 LTS`, has the glibc of its series.
    fn look_up(&self, typed: &str, arch: Arch) -> Result<Named<'_>> {
        let lowercase = typed.to_lowercase();
        let mut name = lowercase.trim_end_matches(" lts");
        loop {
            if let Ok(target) = self.target(name) {
                return Ok(Named::Target(target));
            }
            if let Some(server) = Servers::load()?.find(name, arch)? {
                return Ok(Named::Server(server));
            }
            match name.rsplit_once('.').filter(|(_, last)| last.parse::<u32>().is_ok()) {
                Some((series, _)) => name = series,
                None => return self.target(typed).map(Named::Target),
            }
        }
    }

    fn guess(&self, typed: &str) -> Result<Option<String>> {
        let (servers, wanted) = (Servers::load()?, squeeze(typed));
        let of_targets = self.targets.iter().flat_map(|target| target.names().map(|name| (name, &target.name)));
        let of_servers = servers.named.iter().flat_map(|server| server.names().map(|name| (name, &server.name)));
        // A name with another number is another system, however alike the two look.
        let digits = |name: &str| name.replace(|c: char| !c.is_ascii_digit(), "");
        let distance = |name: &str| strsim::damerau_levenshtein(&squeeze(name), &wanted);
        let is_alike =
            |name: &str| distance(name) <= 2 && (digits(&wanted).is_empty() || digits(name) == digits(&wanted));
        let nearest =
            of_targets.chain(of_servers).filter(|(name, _)| is_alike(name)).min_by_key(|(name, _)| distance(name));
        Ok(nearest.map(|(_, own_name)| own_name.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_gets_the_newest_sysroot_that_is_not_newer() {
        let catalog = Catalog::load(&[]).unwrap();
        for (typed, sysroot, glibc) in [
            ("Ubuntu 14.04", "el7", "2.19"),
            ("bionic", "el7", "2.27"),
            ("debian:10", "el8", "2.28"),
            ("ubuntu-22.04", "el9", "2.35"),
            ("AL2023", "el9", "2.34"),
            ("SLES 15 SP5", "el8", "2.31"),
            ("sles15.4", "el8", "2.31"),
            ("Ubuntu 18.04.6 LTS", "el7", "2.27"),
            ("centos7.9.2009", "el7", "2.17"),
            ("rockylinux:8.10", "el8", "2.28"),
            ("oracle7", "el7", "2.17"),
            ("Scientific Linux 6", "el6", "2.12"),
            ("manylinux_2_24", "el7", "2.24"),
            ("glibc2.16", "el6", "2.16"),
            ("glibc-2.42", "el9", "2.42"),
        ] {
            assert_eq!(&*catalog.target_for(typed, Arch::X86_64).unwrap().0.name, sysroot, "{typed}");
            assert_eq!(catalog.describe(typed, Arch::X86_64).unwrap().glibc.to_string(), glibc, "{typed}");
        }
        for typed in ["manylinux1", "glibc2.11", "glibc2.2.5", "glibc2.", "glibc3.1", "manylinux2020", "ubuntu12.04"] {
            assert!(catalog.target_for(typed, Arch::X86_64).is_err(), "{typed}");
        }
    }

    #[test]
    fn every_server_has_all_that_its_sysroot_has() {
        let (catalog, servers) = (Catalog::load(&[]).unwrap(), Servers::load().unwrap());
        for (server, arch) in servers.named.iter().flat_map(|server| [(server, Arch::X86_64), (server, Arch::Aarch64)])
        {
            let built_for = catalog.sysroot_for(server, &servers).unwrap().describe(arch, &catalog).unwrap();
            let own = server.describe(arch).unwrap();
            for (family, limit) in &built_for.ceilings {
                assert!(own.ceiling(family) >= Some(*limit), "{} {arch} {family}", server.name);
            }
            assert!(server.names().all(|name| catalog.describe(name, arch).unwrap().name == server.name));
        }
    }
}
