//! Moves this process into a new root, through user and mount namespaces.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::process::{getegid, geteuid, pivot_root};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::root::Root;
use crate::base::error::Hint;
use crate::base::paths::below;

/// Each setting that denies namespaces, its denying value, and the value that allows them.
const SETTINGS: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
];

/// A folder in memory that only this process sees, and that goes when the program ends.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new(_: &Namespace) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        mount_tmpfs(folder.path())?;
        Ok(Self(folder))
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("contents")
    }

    fn move_to(self, point: &Path) -> Result<()> {
        let own = below("/host", self.0.path());
        fs_err::create_dir_all(point)?;
        mount::mount_bind(below("/host", &self.path()), point)?;
        mount::unmount(&own, UnmountFlags::DETACH)?;
        Ok(fs_err::remove_dir(own)?)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = mount::unmount(self.0.path(), UnmountFlags::DETACH);
    }
}

/// Mounts of this process's own. So far they are the host's.
pub struct Namespace(());

impl Namespace {
    /// No other thread may be running.
    pub fn create() -> Result<Self> {
        let advice = advice(|setting| std::fs::read_to_string(format!("/proc/sys/{}", setting.replace('.', "/"))).ok());
        // As text, because the kernel's word for a limit of zero would be taken for a full disk.
        let denied = |cause| anyhow!("this system does not allow the user namespace that `run` needs ({cause})");
        unshare().map(Self).map_err(denied).hint(advice)
    }

    pub fn enter(self, root: &Root, install: Option<Scratch>) -> Result<()> {
        build(root, install).context("cannot set up the target's root")
    }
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

fn build(root: &Root, install: Option<Scratch>) -> Result<()> {
    // A first pivot uncovers /dev again, so that every host path can be reached under /host.
    mount_tmpfs("/dev".as_ref())?;
    fs_err::create_dir("/dev/host")?;
    fs_err::create_dir("/dev/target")?;
    pivot_root("/dev", "/dev/host")?;
    mount_tmpfs("/target".as_ref())?;
    let inside = |path: &Path| below("/target", path);
    install.map_or(Ok(()), |install| install.move_to(&inside(super::install::FOLDER.as_ref())))?;

    // Everything is created before a host path is mounted, so nothing is ever written to the host.
    let parents = root.links.keys().chain(root.files.keys()).filter_map(|path| path.parent());
    for folder in root.folders.iter().map(PathBuf::as_path).chain(parents) {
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
    let is_free = |path: &Path| !root.shows(path) && !root.links.contains_key(path);
    for (path, bytes) in root.files.iter().filter(|(path, _)| is_free(path)) {
        fs_err::write(inside(path), bytes)?;
    }
    for folder in root.empty_folders.iter().filter(|folder| folder.ancestors().all(is_free)) {
        fs_err::create_dir_all(inside(folder))?;
        fs_err::set_permissions(inside(folder), Permissions::from_mode(0o1777))?;
    }
    // A folder that holds something which was brought in takes a link's place.
    for (link, text) in root.links.iter().filter(|(link, _)| !root.shows(link) && !inside(link).is_dir()) {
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

fn mount_tmpfs(point: &Path) -> Result<()> {
    mount::mount("tmpfs", point, "tmpfs", MountFlags::NOSUID, None).context("cannot mount a tmpfs")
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
