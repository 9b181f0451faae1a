//! Gives this process mounts of its own, and a user namespace where that is needed. The user keeps the same ids.

use std::fs::File;
use std::io::{self, Read, Write};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{self, MountPropagationFlags};
use rustix::process::{Pid, WaitOptions, getegid, geteuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

const ID_MAPS: [&str; 2] = ["uid_map", "gid_map"];

/// Proof that this process is the superuser of a user namespace that it has just created. What such a process
/// registers with the kernel holds only for itself and its children.
pub struct OwnSuperuser(());

#[derive(Clone, Copy)]
struct Ids {
    user: u32,
    group: u32,
}

impl Ids {
    const SUPERUSER: Self = Self { user: 0, group: 0 };

    fn current() -> Self {
        Self { user: geteuid().as_raw(), group: getegid().as_raw() }
    }
}

pub fn take_own_mounts() -> io::Result<()> {
    // The superuser can unshare the mounts alone. In a user namespace it would lose some of its rights,
    // so a user namespace is only the second choice.
    if unshare(UnshareFlags::NEWNS).is_err() {
        let ids = Ids::current();
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
        map_one_user(ids, ids)?;
    }
    keep_mounts_private()
}

/// Like `take_own_mounts`, and calls `act` on the way. Returns `None` if there is no user namespace to be had.
pub fn take_own_mounts_and<T>(act: impl FnOnce(&OwnSuperuser) -> T) -> io::Result<Option<T>> {
    let ids = Ids::current();
    let is_superuser = ids.user == Ids::SUPERUSER.user;
    let mapper = if is_superuser { Some(Mapper::start()?) } else { None };
    if unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS).is_err() {
        drop(mapper);
        return take_own_mounts().map(|()| None);
    }
    let has_all_users = mapper.is_some_and(Mapper::map_all_users);
    if !has_all_users {
        map_one_user(Ids::SUPERUSER, ids)?;
    }
    keep_mounts_private()?;
    let outcome = act(&OwnSuperuser(()));
    if !has_all_users {
        // A second namespace, inside the first, turns the superuser back into the user.
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)?;
        map_one_user(ids, Ids::SUPERUSER)?;
    }
    Ok(Some(outcome))
}

/// The kernel refuses a user namespace to a process with several threads. The threads of a download that has just
/// ended take a moment to go.
fn unshare(flags: UnshareFlags) -> rustix::io::Result<()> {
    const ATTEMPTS: usize = 100;
    for _ in 0..ATTEMPTS {
        // SAFETY: only unsharing the file table is unsafe, and no caller asks for that.
        match unsafe { unshare_unsafe(flags) } {
            Err(Errno::INVAL) => std::thread::sleep(Duration::from_millis(10)),
            outcome => return outcome,
        }
    }
    Err(Errno::INVAL)
}

fn map_one_user(inside: Ids, outside: Ids) -> io::Result<()> {
    fs_err::write("/proc/self/setgroups", "deny")?;
    fs_err::write("/proc/self/uid_map", format!("{} {} 1", inside.user, outside.user))?;
    fs_err::write("/proc/self/gid_map", format!("{} {} 1", inside.group, outside.group))
}

fn keep_mounts_private() -> io::Result<()> {
    Ok(mount::mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?)
}

/// A child that stays outside the new user namespace, because only from there can all users be mapped into it.
/// Without that map, the superuser would lose its right to other users' files.
struct Mapper {
    child: Option<Pid>,
    /// A byte tells the child to write the maps. If the pipe is closed instead, the child just ends.
    signal: Option<io::PipeWriter>,
}

impl Mapper {
    fn start() -> io::Result<Self> {
        let own_folder = File::open("/proc/self")?;
        let mut maps = Vec::new();
        for name in ID_MAPS {
            maps.push((name, unchanged_ids(&fs_err::read_to_string(format!("/proc/self/{name}"))?)));
        }
        let (mut wait, signal) = io::pipe()?;
        // SAFETY: the child only makes system calls. It takes no lock and no memory, and ends with `_exit`.
        match unsafe { libc::fork() } {
            -1 => Err(io::Error::last_os_error()),
            0 => {
                drop(signal);
                let write = |(name, text): &(&str, String)| {
                    let map = rustix::fs::openat(&own_folder, *name, OFlags::WRONLY, Mode::empty());
                    map.and_then(|map| rustix::io::write(map, text.as_bytes())).is_ok()
                };
                let has_mapped = wait.read_exact(&mut [0]).is_ok() && maps.iter().all(write);
                // SAFETY: this ends the child at once, so that it runs none of the parent's destructors.
                unsafe { libc::_exit(i32::from(!has_mapped)) }
            }
            child => Ok(Self { child: Pid::from_raw(child), signal: Some(signal) }),
        }
    }

    /// Returns whether that was allowed.
    fn map_all_users(mut self) -> bool {
        let is_told = self.signal.as_mut().is_some_and(|signal| signal.write_all(&[0]).is_ok());
        self.wait();
        // The child's exit status is lost if this process was started with SIGCHLD ignored, so the map itself tells.
        is_told && fs_err::read("/proc/self/gid_map").is_ok_and(|map| !map.is_empty())
    }

    fn wait(&mut self) {
        self.signal = None;
        if let Some(child) = self.child.take() {
            let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
        }
    }
}

impl Drop for Mapper {
    fn drop(&mut self) {
        self.wait();
    }
}

/// A map that gives each id of the present map the same number in a new namespace.
fn unchanged_ids(present_map: &str) -> String {
    let mut map = String::new();
    for line in present_map.lines() {
        if let [first, _outside, count] = line.split_whitespace().collect::<Vec<_>>()[..] {
            map += &format!("{first} {first} {count}\n");
        }
    }
    map
}
