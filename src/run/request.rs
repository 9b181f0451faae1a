//! What the user has asked `run` for. Each field is the flag of the same name.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::toolchain::OpenedToolchain;

pub struct Request {
    pub toolchain: OpenedToolchain,
    /// Files and folders of the host that the program is to see, at the same paths.
    pub bind: Vec<PathBuf>,
    /// Like `bind`, together with everything that links in these folders lead to.
    pub follow_links: Vec<PathBuf>,
    pub preload: Vec<PathBuf>,
    /// Whether to bring in the host's NVIDIA driver.
    pub gpu: bool,
    /// Whether to leave out the minimal install.
    pub bare: bool,
    /// Whether to leave out the prefixes and the libraries to ship, which a server does not have.
    pub as_deployed: bool,
    /// Whether the system calls that the target's kernel lacks are to fail.
    pub old_kernel: bool,
    /// The program and its arguments.
    pub command: Vec<OsString>,
}
