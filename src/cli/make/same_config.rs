//! Notices another toolchain of the workspace that defines the same Bazel config.

use std::path::Path;

use crate::base::{text, ui};
use crate::toolchain::host::workspace::Workspace;
use crate::toolchain::lock::Lock;

/// Looks at the toolchains that `.bazelrc` imports. This is only a warning, because the new toolchain in `out` may be
/// about to replace the other.
pub fn warn_of_rivals(config: &str, out: &Path) {
    let root = Workspace::around(out).root;
    let Ok(rc) = text::read(&root.join(".bazelrc")) else { return };
    for folder in rc.lines().filter_map(imported_toolchain) {
        let Ok(real_folder) = root.join(folder).canonicalize() else { continue };
        let has_same_config = Lock::read(&real_folder).is_ok_and(|lock| lock.spec().config_name() == config);
        if has_same_config && real_folder != out {
            ui::warn(format_args!("{folder} defines --config={config} too, and Bazel cannot tell the two apart"));
            ui::hint("to use both toolchains, run this again with --name and another name");
        }
    }
}

/// The toolchain's folder, from the workspace's root, if the line imports a toolchain's rc file.
fn imported_toolchain(line: &str) -> Option<&str> {
    let (command, path) = line.trim().split_once(char::is_whitespace)?;
    let folder = path.trim().strip_prefix("%workspace%/")?.strip_suffix("/toolchain.bazelrc")?;
    matches!(command, "import" | "try-import").then_some(folder)
}
