//! File modes. A toolchain has the same modes for every user, so that its tree and Bazel's cache keys are the same too.

use std::sync::OnceLock;

use rustix::fs::Mode;

static USERS_MASK: OnceLock<Mode> = OnceLock::new();

/// Sets this process's umask to the usual 022, and remembers the user's own umask.
pub fn use_standard() {
    USERS_MASK.get_or_init(|| rustix::process::umask(Mode::from_raw_mode(0o022)));
}

/// The mode that the user's own umask gives a new folder.
pub fn users_own_for_folders() -> u32 {
    use_standard();
    0o777 & !USERS_MASK.get().map_or(0o022, |mask| mask.as_raw_mode())
}
