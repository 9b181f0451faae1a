//! Moves this process into a new root, through user and mount namespaces.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::process::{getegid, geteuid, pivot_root};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::root::Root;
use crate::base::error::Hint;

/// Each setting that denies namespaces, its denying value, and the value that allows them.
const SETTINGS: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
];

pub fn enter(root: &Root) -> Result<()> {
    let advice = advice(|setting| std::fs::read_to_string(format!("/proc/sys/{}", setting.replace('.', "/"))).ok());
    // As text, because the kernel's word for a limit of zero would be taken for a full disk.
    let denied = |cause| anyhow!("this system does not allow the user namespace that `run` needs ({cause})");
    unshare().map_err(denied).hint(advice)?;
    build(root).context("cannot set up the target's root")
}

fn advice(read: impl Fn(&str) -> Option<String>) -> String {
    match SETTINGS.iter().find(|(setting, denying, _)| read(setting).is_some_and(|value| value.trim() == *denying)) {
        Some((setting, _, allowing)) => format!("allow it with: sudo sysctl {setting}={allowing}"),
        None => "in a container, start it with --privileged; on Ubuntu 24.04, run: \
                 sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
            .into(),
    }
}

fn unshare() -> io::Result<()> {
    // SAFETY: only unsharing the file table is unsafe, and these flags do not.
    let unshare = |flags| unsafe { unshare_unsafe(flags) };
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    // Root needs no user namespace, and would lose its right to other users' files in one.
    if unshare(UnshareFlags::NEWNS).is_err() {
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
        fs_err::write("/proc/self/setgroups", "deny")?;
        fs_err::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs_err::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    Ok(mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

fn build(root: &Root) -> Result<()> {
    // A first pivot uncovers /dev again, so that every host path can be reached under /host.
    mount_tmpfs("/dev")?;
    fs_err::create_dir("/dev/host")?;
    fs_err::create_dir("/dev/target")?;
    pivot_root("/dev", "/dev/host")?;
    mount_tmpfs("/target")?;

    // Everything is created before anything is mounted, so nothing is ever written to the host.
    let inside = |path: &Path| below("/target", path);
    for folder in root.folders.iter().map(PathBuf::as_path).chain(root.links.keys().filter_map(|link| link.parent())) {
        fs_err::create_dir_all(inside(folder))?;
    }
    for (point, host) in root.mounts() {
        if below("/host", host).is_dir() {
            fs_err::create_dir_all(inside(point))?;
        } else {
            fs_err::create_dir_all(inside(point.parent().unwrap_or(point)))?;
            fs_err::write(inside(point), "")?;
        }
    }
    for (link, text) in root.links.iter().filter(|(link, _)| !root.shows(link)) {
        fs_err::os::unix::fs::symlink(text, inside(link))?;
    }
    for (point, host) in root.mounts() {
        mount::mount_bind_recursive(below("/host", host), inside(point))
            .with_context(|| format!("cannot mount {}", host.display()))?;
    }

    std::env::set_current_dir("/target")?;
    pivot_root(".", ".")?;
    Ok(mount::unmount(".", UnmountFlags::DETACH)?)
}

fn mount_tmpfs(point: &str) -> Result<()> {
    mount::mount("tmpfs", point, "tmpfs", MountFlags::NOSUID, None).context("cannot mount a tmpfs")
}

fn below(folder: &str, path: &Path) -> PathBuf {
    Path::new(folder).join(path.strip_prefix("/").unwrap_or(path))
}

#[cfg(test)]
mod tests {
    #[test]
    fn advice_names_the_setting_that_denies() {
        let ubuntu = super::advice(|setting| Some(if setting.contains("max") { "63000\n" } else { "1\n" }.into()));
        assert_eq!(ubuntu, "allow it with: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0");
        let centos = super::advice(|setting| setting.contains("max").then(|| "0\n".into()));
        assert_eq!(centos, "allow it with: sudo sysctl user.max_user_namespaces=15000");
    }
}
