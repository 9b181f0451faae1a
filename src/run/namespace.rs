//! Moves this process into a new root, through user and mount namespaces.
//!
//! `Namespace::create` gives the process mounts of its own. `Namespace::enter` then builds the root that a `Root`
//! describes in a folder in memory, and makes that folder `/`. No other process sees any of it.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use rustix::fs::StatVfsMountFlags;
use rustix::mount::{self, MountFlags, UnmountFlags};
use rustix::process::pivot_root;

use super::emulator::Emulator;
use super::root::Root;
use super::{identity, install};
use crate::base::error::Hint;
use crate::base::paths::below;

/// While the root is being built, the host's `/` lies here.
const HOST: &str = "/host";
/// While the root is being built, it lies here.
const NEW_ROOT: &str = "/target";
/// Each setting that denies namespaces, its denying value, and the value that allows them.
const SETTINGS: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
];

/// A folder in memory that only this process sees, and that goes when the program ends.
pub struct MemoryFolder(tempfile::TempDir);

impl MemoryFolder {
    /// Only a process with a namespace of its own may mount anything.
    pub fn new(_: &Namespace) -> Result<Self> {
        let folder = tempfile::tempdir().context("cannot create a temporary folder")?;
        mount_tmpfs(folder.path())?;
        Ok(Self(folder))
    }

    /// Where to create the contents. This folder does not exist yet.
    pub fn path(&self) -> PathBuf {
        self.0.path().join("contents")
    }

    /// Mounts the contents at a point in the new root, and removes the temporary folder from the host.
    fn move_to(self, point: &Path) -> Result<()> {
        let on_host = below(HOST, self.0.path());
        fs_err::create_dir_all(point)?;
        mount::mount_bind(below(HOST, &self.path()), point)?;
        mount::unmount(&on_host, UnmountFlags::DETACH)?;
        Ok(fs_err::remove_dir(on_host)?)
    }
}

impl Drop for MemoryFolder {
    fn drop(&mut self) {
        let _ = mount::unmount(self.0.path(), UnmountFlags::DETACH);
    }
}

/// Proof that this process has mounts of its own. Until `enter`, they are copies of the host's mounts.
pub struct Namespace {
    /// Whether the kernel has been told to hand the target's programs to the emulator.
    pub has_own_handler: bool,
}

impl Namespace {
    /// The kernel refuses this while another thread is running.
    pub fn create(emulator: Option<&Emulator>) -> Result<Self> {
        let advice = advice(|setting| std::fs::read_to_string(format!("/proc/sys/{}", setting.replace('.', "/"))).ok());
        // The cause goes in as text. For a limit of zero the kernel says ENOSPC, which would get a full disk's hint.
        let denied = |cause| anyhow!("this system does not allow the user namespace that `run` needs ({cause})");
        let registered = match emulator {
            Some(emulator) => identity::take_own_mounts_and(|superuser| emulator.register(superuser)),
            None => identity::take_own_mounts().map(|()| None),
        };
        let registered = registered.map_err(denied).hint(advice)?;
        Ok(Self { has_own_handler: matches!(registered, Some(Ok(()))) })
    }

    /// `install` holds the unpacked minimal install (a shell, utilities and locales), if the root is to have it.
    pub fn enter(self, root: &Root, install: Option<MemoryFolder>) -> Result<()> {
        build(root, install).context("cannot set up the target's root")
    }
}

/// The hint for a system that denies namespaces. `read` gives the value of a kernel setting.
fn advice(read: impl Fn(&str) -> Option<String>) -> String {
    match SETTINGS.iter().find(|(setting, denying, _)| read(setting).is_some_and(|value| value.trim() == *denying)) {
        Some((setting, _, allowing)) => format!("allow it with: sudo sysctl {setting}={allowing}"),
        None => "in a container, start it with --privileged; on Ubuntu 24.04, run: \
                 sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
            .into(),
    }
}

fn build(root: &Root, install: Option<MemoryFolder>) -> Result<()> {
    for path in &root.read_only {
        make_read_only(path).with_context(|| format!("cannot mount {} read-only", path.display()))?;
    }
    move_host_aside()?;
    mount_tmpfs(NEW_ROOT.as_ref())?;
    if let Some(install) = install {
        install.move_to(&in_new_root(install::FOLDER.as_ref()))?;
    }
    // Everything is created before a path of the host is mounted, so nothing is ever written to the host.
    create_folders(root)?;
    create_mount_points(root)?;
    create_contents(root)?;
    for (point, on_host) in root.mounts() {
        mount::mount_bind_recursive(below(HOST, on_host), in_new_root(point))
            .with_context(|| format!("cannot mount {}", on_host.display()))?;
    }
    // An outer folder comes first, so a folder inside it is gone by its turn.
    for folder in root.hidden.iter().filter(|folder| root.shows(folder) && in_new_root(folder).is_dir()) {
        mount::mount("tmpfs", in_new_root(folder), "tmpfs", MountFlags::RDONLY, None)
            .with_context(|| format!("cannot hide {}", folder.display()))?;
    }
    // A pivot onto the same folder leaves the old root mounted over the new root, from where it is detached.
    std::env::set_current_dir(NEW_ROOT)?;
    pivot_root(".", ".")?;
    Ok(mount::unmount(".", UnmountFlags::DETACH)?)
}

/// Mounts a path of the host over itself. Every later mount of that path, or of a folder above or below it, is a copy
/// of this mount, and so is read-only too.
fn make_read_only(path: &Path) -> io::Result<()> {
    mount::mount_bind_recursive(path, path)?;
    // A user namespace may not lift what the host's mount forbids, so those flags are stated again.
    let present = rustix::fs::statvfs(path)?.f_flag;
    let mut flags = MountFlags::BIND | MountFlags::RDONLY;
    flags.set(MountFlags::NOSUID, present.contains(StatVfsMountFlags::NOSUID));
    flags.set(MountFlags::NODEV, present.contains(StatVfsMountFlags::NODEV));
    flags.set(MountFlags::NOEXEC, present.contains(StatVfsMountFlags::NOEXEC));
    Ok(mount::mount_remount(path, flags, "")?)
}

/// Makes `/` a folder in memory that holds only `HOST` and `NEW_ROOT`. That folder is first mounted over `/dev`,
/// which every host has. The pivot uncovers `/dev` again, so every path of the host can be reached below `HOST`.
fn move_host_aside() -> Result<()> {
    let host_before_pivot = below("/dev", HOST.as_ref());
    mount_tmpfs("/dev".as_ref())?;
    fs_err::create_dir(&host_before_pivot)?;
    fs_err::create_dir(below("/dev", NEW_ROOT.as_ref()))?;
    Ok(pivot_root("/dev", &host_before_pivot)?)
}

fn create_folders(root: &Root) -> Result<()> {
    for folder in &root.folders {
        fs_err::create_dir_all(in_new_root(folder))?;
    }
    for path in root.links.keys().chain(root.files.keys()) {
        create_parent(path)?;
    }
    Ok(())
}

/// A folder can be mounted only on a folder, and a file only on a file.
fn create_mount_points(root: &Root) -> Result<()> {
    for (point, on_host) in root.mounts() {
        if below(HOST, on_host).is_dir() {
            fs_err::create_dir_all(in_new_root(point))?;
        } else {
            create_parent(point)?;
            fs_err::write(in_new_root(point), "")?;
        }
    }
    Ok(())
}

/// Creates the files, writable folders and links, except at paths that a mount from the host will cover.
fn create_contents(root: &Root) -> Result<()> {
    let is_free = |path: &Path| !root.shows(path) && !root.links.contains_key(path);
    for (path, bytes) in &root.files {
        if is_free(path) {
            fs_err::write(in_new_root(path), bytes)?;
        }
    }
    for folder in &root.writable_folders {
        // A folder below a link is left out too, because creating it would put a folder in the link's place.
        if folder.ancestors().all(is_free) {
            fs_err::create_dir_all(in_new_root(folder))?;
            fs_err::set_permissions(in_new_root(folder), Permissions::from_mode(0o1777))?;
        }
    }
    for (link, text) in &root.links {
        // If a folder is there, it holds something that was brought in, so the folder stays.
        if !root.shows(link) && !in_new_root(link).is_dir() {
            fs_err::os::unix::fs::symlink(text, in_new_root(link))?;
        }
    }
    Ok(())
}

fn create_parent(path_in_root: &Path) -> io::Result<()> {
    fs_err::create_dir_all(in_new_root(path_in_root.parent().unwrap_or(path_in_root)))
}

fn in_new_root(path: &Path) -> PathBuf {
    below(NEW_ROOT, path)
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
