//! Gives the root what a minimal install has: a shell, utilities, users, host names, locales and time zones.
//!
//! The programs and data are unpacked elsewhere and mounted at `FOLDER`, and the root gets links to them.
//! The files in `/etc` are written here, or copied from the host.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::root::Root;
use crate::base::user::User;
use crate::toolchain::assemble::Manifest;

/// Where the unpacked install lies in the root.
pub const FOLDER: &str = "/.install";
const TOOLS_IN_ROOT: &str = "/usr/bin";
/// For a target with another processor, this folder of the install has the glibc on which the tools run.
const TOOLS_GLIBC: &str = "tools-glibc";
/// Up to glibc 2.36, the x86_64 loader looks here before `/lib64`. The aarch64 loader does not look here.
const TOOLS_GLIBC_IN_ROOT: &str = "/lib64/x86_64";
/// The install's folders that glibc and programs look for at a fixed path, each with that path.
const FIXED_PLACES: [(&str, &str); 3] =
    [("gconv", "/usr/lib64/gconv"), ("locale", "/usr/lib/locale"), ("zoneinfo", "/usr/share/zoneinfo")];
/// These files of `/etc` tell of the machine and its network, not of its distribution, so the host's are right.
const COPIED_FROM_HOST: [&str; 5] = ["hosts", "localtime", "protocols", "resolv.conf", "services"];
/// Where Debian and Red Hat keep the trusted certificates. The root gets the host's certificates at both paths.
const CERTIFICATES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
/// The accounts that every server has. Each has a group with the same name and number.
const STANDARD_ACCOUNTS: [(&str, u32); 4] = [("root", 0), ("bin", 1), ("daemon", 2), ("nobody", 99)];

/// The names of what the root has been given. The default is a root with no install.
#[derive(Default)]
pub struct Install {
    tools: BTreeSet<String>,
    locales: BTreeSet<String>,
}

impl Install {
    /// `manifest` lists the unpacked files.
    pub fn add_to(root: &mut Root, manifest: &Manifest, libc_dir: &Path) -> Self {
        let mut install = Self::default();
        for path in manifest.entries.keys() {
            let name = path.file_name();
            let file = Path::new(FOLDER).join(path);
            if path.folder() == "bin" {
                install.tools.insert(name.into());
                root.links.entry(Path::new(TOOLS_IN_ROOT).join(name)).or_insert(file);
            } else if path.folder() == "libraries" {
                root.links.entry(libc_dir.join(name)).or_insert(file);
            } else if path.folder() == TOOLS_GLIBC {
                if name.starts_with("ld-linux") {
                    root.links.insert(Path::new("/lib64").join(name), file.clone());
                }
                root.links.insert(Path::new(TOOLS_GLIBC_IN_ROOT).join(name), file);
            } else if let Some(locale) = path.folder().strip_prefix("locale/") {
                install.locales.insert(locale.into());
            }
        }
        root.links.insert("/bin".into(), "usr/bin".into());
        root.links.insert("/etc/mtab".into(), "/proc/self/mounts".into());
        for (folder, fixed_path) in FIXED_PLACES {
            root.links.insert(fixed_path.into(), Path::new(FOLDER).join(folder));
        }
        add_accounts(root, &User::current());
        add_network_settings(root);
        root.writable_folders.insert("/var/tmp".into());
        install
    }

    /// The root's own build of a program, if `path` is a bare name or the host's standard path for that program.
    pub fn tool(&self, path: &Path) -> Option<PathBuf> {
        let folder = path.parent()?;
        let name = path.file_name()?.to_str()?;
        let is_standard_path = ["", "/bin", "/usr/bin"].iter().any(|standard| folder == Path::new(standard));
        (is_standard_path && self.tools.contains(name)).then(|| Path::new(TOOLS_IN_ROOT).join(name))
    }

    /// The root's locale that comes nearest to a value of `LANG` or the like.
    pub fn nearest_locale<'a>(&self, asked: &'a OsStr) -> Option<&'a str> {
        let asked = asked.to_str()?;
        // glibc keeps en_US.UTF-8 in the folder en_US.utf8.
        let (language, encoding) = asked.split_once('.').unwrap_or((asked, ""));
        let encoding = encoding.to_lowercase().replace('-', "");
        let folder = if encoding.is_empty() { language.to_owned() } else { format!("{language}.{encoding}") };
        if asked == "C" || asked == "POSIX" || self.locales.contains(&folder) {
            return Some(asked);
        }
        // An old glibc has no C.UTF-8, and the encoding matters more than the language.
        (encoding == "utf8" && self.locales.contains("en_US.utf8")).then_some("en_US.UTF-8")
    }
}

/// Writes the user and the standard accounts into `/etc`, and gives the user an empty home.
fn add_accounts(root: &mut Root, user: &User) {
    let home = user.home.clone().filter(|home| home.is_absolute()).unwrap_or_else(|| "/tmp".into());
    let mut users = vec![format!("{}:x:{}:{}::{}:/bin/bash\n", user.name, user.id, user.group_id, home.display())];
    let mut groups = vec![format!("{}:x:{}:\n", user.group, user.group_id)];
    for (name, id) in STANDARD_ACCOUNTS {
        if id != user.id {
            users.push(format!("{name}:x:{id}:{id}::/:/bin/sh\n"));
        }
        if id != user.group_id {
            groups.push(format!("{name}:x:{id}:\n"));
        }
    }
    root.files.insert("/etc/passwd".into(), users.concat().into_bytes());
    root.files.insert("/etc/group".into(), groups.concat().into_bytes());
    root.files.insert("/etc/nsswitch.conf".into(), b"passwd: files\ngroup: files\nhosts: files dns\n".to_vec());

    root.writable_folders.insert(home);
    // $HOME may differ from the account's home, as it does in a Bazel test.
    if let Some(stated_home) = std::env::home_dir()
        && stated_home.is_absolute()
    {
        root.writable_folders.insert(stated_home);
    }
}

fn add_network_settings(root: &mut Root) {
    for name in COPIED_FROM_HOST {
        let path = Path::new("/etc").join(name);
        if let Ok(bytes) = fs_err::read(&path) {
            root.files.insert(path, bytes);
        }
    }
    if let Some(certificates) = CERTIFICATES.iter().find_map(|path| fs_err::read(path).ok()) {
        for path in CERTIFICATES {
            root.files.insert(path.into(), certificates.clone());
        }
    }
    let hosts = root.files.entry("/etc/hosts".into()).or_default();
    let knows_localhost = String::from_utf8_lossy(hosts).split_whitespace().any(|name| name == "localhost");
    if !knows_localhost {
        hosts.extend(b"\n127.0.0.1 localhost\n::1 localhost\n");
    }
}
