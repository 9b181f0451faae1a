//! Gives the root what a minimal install has: a shell, utilities, users, names, locales and time zones.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::root::Root;
use crate::base::user::User;
use crate::toolchain::assemble::Manifest;

/// Where it lies in the root.
pub const FOLDER: &str = "/.install";
/// Its folders that glibc and programs look for by a fixed path.
const PLACES: [(&str, &str); 3] =
    [("gconv", "/usr/lib64/gconv"), ("locale", "/usr/lib/locale"), ("zoneinfo", "/usr/share/zoneinfo")];
/// These tell of the machine and its network, not of its distribution.
const FROM_HOST: [&str; 5] = ["hosts", "localtime", "protocols", "resolv.conf", "services"];
/// The machine's trusted certificates, where Debian and Red Hat keep them.
const CERTIFICATES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
const ACCOUNTS: [(&str, u32); 4] = [("root", 0), ("bin", 1), ("daemon", 2), ("nobody", 99)];

#[derive(Default)]
pub struct Install {
    tools: BTreeSet<String>,
    locales: BTreeSet<String>,
}

impl Install {
    pub fn add_to(root: &mut Root, manifest: &Manifest, libc_dir: &Path, can_start_tools: bool) -> Self {
        let mut install = Self::default();
        for path in manifest.entries.keys() {
            let link = match (path.folder(), path.file_name()) {
                ("bin", tool) if can_start_tools => {
                    install.tools.insert(tool.into());
                    Path::new("/usr/bin").join(tool)
                }
                ("libraries", library) => libc_dir.join(library),
                (folder, _) => {
                    install.locales.extend(folder.strip_prefix("locale/").map(String::from));
                    continue;
                }
            };
            root.links.entry(link).or_insert_with(|| Path::new(FOLDER).join(path));
        }
        root.links.insert("/bin".into(), "usr/bin".into());
        root.links.extend(PLACES.map(|(own, path)| (path.into(), Path::new(FOLDER).join(own))));
        add_settings(root, &User::current());
        install
    }

    /// The root's own build of a program that the host has under this path.
    pub fn tool(&self, path: &Path) -> Option<PathBuf> {
        let is_systems = ["", "/bin", "/usr/bin"].iter().any(|folder| path.parent() == Some(folder.as_ref()));
        let name = path.file_name()?.to_str().filter(|name| is_systems && self.tools.contains(*name))?;
        Some(Path::new("/usr/bin").join(name))
    }

    /// The root's nearest to a value of `LANG` or the like. Old glibc has no C.UTF-8.
    pub fn locale<'a>(&self, asked: &'a OsStr) -> Option<&'a str> {
        let asked = asked.to_str()?;
        let (language, encoding) = asked.split_once('.').unwrap_or((asked, ""));
        let encoding = encoding.to_lowercase().replace('-', "");
        let name = format!("{language}.{encoding}");
        if ["C", "POSIX"].contains(&asked) || self.locales.contains(name.trim_end_matches('.')) {
            return Some(asked);
        }
        (encoding == "utf8" && self.locales.contains("en_US.utf8")).then_some("en_US.UTF-8")
    }
}

fn add_settings(root: &mut Root, user: &User) {
    let home = user.home.clone().filter(|home| home.is_absolute()).unwrap_or_else(|| "/tmp".into());
    let mut passwd = format!("{}:x:{}:{}::{}:/bin/bash\n", user.name, user.id, user.group_id, home.display());
    let mut group = format!("{}:x:{}:\n", user.group, user.group_id);
    for (name, id) in ACCOUNTS {
        passwd.extend((id != user.id).then(|| format!("{name}:x:{id}:{id}::/:/bin/sh\n")));
        group.extend((id != user.group_id).then(|| format!("{name}:x:{id}:\n")));
    }
    let own = [
        ("passwd", passwd),
        ("group", group),
        ("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n".into()),
    ];
    let copied =
        FROM_HOST.into_iter().filter_map(|name| Some((name, fs_err::read(Path::new("/etc").join(name)).ok()?)));
    for (name, bytes) in own.map(|(name, text)| (name, text.into_bytes())).into_iter().chain(copied) {
        root.files.insert(Path::new("/etc").join(name), bytes);
    }
    if let Some(bundle) = CERTIFICATES.iter().find_map(|path| fs_err::read(path).ok()) {
        root.files.extend(CERTIFICATES.map(|path| (path.into(), bundle.clone())));
    }
    let hosts = root.files.entry("/etc/hosts".into()).or_default();
    if !String::from_utf8_lossy(hosts).split_whitespace().any(|name| name == "localhost") {
        hosts.extend(b"\n127.0.0.1 localhost\n::1 localhost\n");
    }
    let stated_home = std::env::home_dir().filter(|home| home.is_absolute());
    root.empty_folders.extend([home, "/var/tmp".into()].into_iter().chain(stated_home));
}
