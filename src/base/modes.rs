//! File modes. A toolchain has the same modes for every user, so that its tree and Bazel's cache keys are the same too.

use std::sync::OnceLock;

use rustix::fs::Mode;
use rustix::process::umask;

static USERS_MASK: OnceLock<Mode> = OnceLock::new();
const STANDARD_MASK: Mode = Mode::from_raw_mode(0o022);

/// Sets this process's umask to the usual 022, and remembers the user's own umask.
pub fn use_standard() {
    users_mask();
    umask(STANDARD_MASK);
}

/// Does some work under the usual umask, for a command that goes on to write the user's files or to start a program.
pub fn with_standard<T>(work: impl FnOnce() -> T) -> T {
    users_mask();
    let earlier = umask(STANDARD_MASK);
    let result = work();
    umask(earlier);
    result
}

/// The mode that the user's own umask gives a new folder.
pub fn users_own_for_folders() -> u32 {
    0o777 & !users_mask().as_raw_mode()
}

fn users_mask() -> Mode {
    // The only way to read a umask on old kernels is to set it.
    *USERS_MASK.get_or_init(|| {
        let own = umask(STANDARD_MASK);
        umask(own);
        own
    })
}
