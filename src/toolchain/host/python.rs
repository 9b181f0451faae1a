//! Debian's `pyconfig.h` only forwards to a copy under the host's multiarch folder, which a sysroot
//! hides. Those copies, and nothing else of the host's, are offered to builds.

use std::path::Path;

use crate::base::names::Arch;
use crate::base::paths::entries;

/// A copy of a header of the host's.
pub struct Header {
    /// The path by which `pyconfig.h` includes this header.
    pub path: String,
    pub bytes: Vec<u8>,
}

/// The real `pyconfig.h` of each Python whose headers the host has for this architecture.
pub fn multiarch_headers(arch: Arch) -> Vec<Header> {
    let multiarch = format!("{arch}-linux-gnu");
    let mut headers = Vec::new();
    for (name, folder) in entries(&Path::new("/usr/include").join(&multiarch)) {
        if name.starts_with("python")
            && let Ok(bytes) = fs_err::read(folder.join("pyconfig.h"))
        {
            headers.push(Header { path: format!("{multiarch}/{name}/pyconfig.h"), bytes });
        }
    }
    headers
}
