//! Debian's `pyconfig.h` only forwards to a copy under the host's multiarch folder, which a sysroot
//! hides. Those copies, and nothing else of the host's, are offered to builds.

use std::path::Path;

use crate::base::names::Arch;
use crate::base::paths::entries;

/// Each header's path as `pyconfig.h` includes it, with its bytes.
pub fn multiarch_headers(arch: Arch) -> Vec<(String, Vec<u8>)> {
    let multiarch = format!("{arch}-linux-gnu");
    let folders = entries(&Path::new("/usr/include").join(&multiarch));
    let pythons = folders.into_iter().filter(|(name, _)| name.starts_with("python"));
    pythons
        .filter_map(|(name, path)| {
            Some((format!("{multiarch}/{name}/pyconfig.h"), fs_err::read(path.join("pyconfig.h")).ok()?))
        })
        .collect()
}
