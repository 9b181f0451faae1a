//! From the name that someone typed to a target or a server.
//!
//! A target has a sysroot of its own. A server is a known system that has none: `make` builds for a server with the
//! sysroot of an older target, and `audit` judges files against the server's own limits.

use anyhow::Result;

use super::{Catalog, Server, Servers, TargetEntry};
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::text;
use crate::catalog::Target;

pub const SEPARATORS: [char; 5] = ['-', '_', '.', ' ', ':'];

/// The form in which names are compared, so that letter case and punctuation do not matter.
pub fn squeeze(name: &str) -> String {
    name.replace(SEPARATORS, "").to_lowercase()
}

/// Whether `name` is close enough to what was typed to be suggested, and if so how many edits lie between the two.
fn edits_to_suggest(name: &str, typed: &str) -> Option<usize> {
    const MAX_EDITS: usize = 2;
    // A name with another number is another system, however alike the two names look.
    let digits = |text: &str| text.replace(|c: char| !c.is_ascii_digit(), "");
    let has_other_number = !digits(typed).is_empty() && digits(name) != digits(typed);
    let edits = strsim::damerau_levenshtein(&squeeze(name), &squeeze(typed));
    if has_other_number || edits > MAX_EDITS {
        return None;
    }
    Some(edits)
}

enum Named<'a> {
    Target(&'a TargetEntry),
    Server(Server),
}

impl Catalog {
    /// A target that has a sysroot, by any of its names. A site's target wins over a built-in target.
    pub fn target(&self, typed: &str) -> Result<&TargetEntry> {
        let is_named = |target: &&TargetEntry| target.names().any(|name| squeeze(name) == squeeze(typed));
        if let Some(target) = self.targets.iter().rfind(is_named) {
            return Ok(target);
        }
        let known = text::list(self.targets.iter().map(|target| &target.name));
        let guess = match self.guess(typed)? {
            Some(name) => format!("did you mean `{name}`?"),
            None => "`sysroot-forge list` shows other systems, and glibc2.N stands for any with that glibc".into(),
        };
        refuse!("there is no target or known system `{typed}`; the targets are {known}"; "{guess} (--arch sets the architecture, and --catalog FILE adds targets)")
    }

    /// The target that builds for the named system. If the name is a server's, that server is returned too.
    pub fn target_for(&self, typed: &str, arch: Arch) -> Result<(&TargetEntry, Option<Server>)> {
        match self.look_up(typed, arch)? {
            Named::Server(server) => {
                let target = self.sysroot_for(&server, &Servers::load()?)?;
                Ok((target, Some(server)))
            }
            Named::Target(target) => Ok((target, None)),
        }
    }

    /// The glibc and the symbol versions of the named target or server.
    pub fn describe(&self, typed: &str, arch: Arch) -> Result<Target> {
        match self.look_up(typed, arch)? {
            Named::Server(server) => server.describe(arch),
            Named::Target(target) => target.describe(arch, self),
        }
    }

    /// Of the targets that `servers.toml` lists as sysroots for servers, the newest whose glibc is not newer than
    /// this server's.
    pub fn sysroot_for(&self, server: &Server, servers: &Servers) -> Result<&TargetEntry> {
        let sysroots = servers.sysroots.iter().map(|name| self.target(name)).collect::<Result<Vec<_>>>()?;
        let old_enough = sysroots.into_iter().filter(|target| target.glibc <= server.glibc);
        match old_enough.max_by_key(|target| target.glibc) {
            Some(target) => Ok(target),
            None => refuse!(
                "{} has glibc {}, and no sysroot is that old", server.name, server.glibc;
                "the oldest is el6's; `audit` can still judge files for it"
            ),
        }
    }

    /// Finds a target or a server. A point release, such as `centos7.9` or `Ubuntu 18.04.6 LTS`, has the glibc of its
    /// series, so numbers are cut from the end of the name until the name is known.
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
            match name.rsplit_once('.') {
                Some((series, last_part)) if last_part.parse::<u32>().is_ok() => name = series,
                // No shorter name is left to try, so `target` fails here, with the refusal for the name as typed.
                _ => return self.target(typed).map(Named::Target),
            }
        }
    }

    /// The main name of the target or server that the user has most likely misspelt.
    fn guess(&self, typed: &str) -> Result<Option<String>> {
        let servers = Servers::load()?;
        let mut spellings = Vec::new();
        for target in &self.targets {
            spellings.extend(target.names().map(|spelling| (spelling, &target.name)));
        }
        for server in &servers.named {
            spellings.extend(server.names().map(|spelling| (spelling, &server.name)));
        }

        let mut nearest = None;
        let mut fewest_edits = usize::MAX;
        for (spelling, main_name) in spellings {
            if let Some(edits) = edits_to_suggest(spelling, typed)
                && edits < fewest_edits
            {
                fewest_edits = edits;
                nearest = Some(main_name.to_string());
            }
        }
        Ok(nearest)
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
