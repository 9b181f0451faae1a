//! Mends and checks an unpacked sysroot.

use anyhow::{Result, anyhow};

use crate::base::error::{Hint, refuse};
use crate::catalog::Target;
use crate::toolchain::assemble::manifest::Entry;
use crate::toolchain::assemble::tree::Tree;

const MAX_SCRIPT_BYTES: u64 = 4096;

/// Turns `/lib64/libc.so.6` into `libc.so.6` in each library that is really a linker script. The linker puts the
/// sysroot before an absolute path only if the script's real path is inside that sysroot, and in Bazel's sandbox the
/// real path is outside.
pub fn bare_linker_scripts(tree: &mut Tree) -> Result<()> {
    let libraries =
        tree.paths_where(|path| path.starts_with("sysroot/") && (path.ends_with(".so") || path.ends_with(".a")));
    for path in libraries {
        if !matches!(tree.entry(&path), Some(Entry::File { size: ..MAX_SCRIPT_BYTES, .. })) {
            continue;
        }
        let script = String::from_utf8(tree.read(&path)?).unwrap_or_default();
        if (script.contains("GROUP") || script.contains("INPUT")) && !script.contains('\0') {
            tree.put(&path, with_bare_names(&script).as_bytes(), false)?;
        }
    }
    Ok(())
}

/// The linker script with each absolute path cut down to its file name.
fn with_bare_names(script: &str) -> String {
    let mut bare = String::new();
    for word in script.split_inclusive(|c: char| c.is_whitespace() || "(),\"".contains(c)) {
        // In a linker script, `=/lib` is a path in the sysroot, and `/*` opens a comment.
        let is_path = word.trim_start_matches('=').starts_with('/') && !word.starts_with("/*");
        match word.rsplit_once('/') {
            Some((_, file_name)) if is_path => bare += file_name,
            _ => bare += word,
        }
    }
    bare
}

/// Refuses a sysroot whose glibc is not the target's. A newer glibc would build programs that fail only on the
/// server.
pub fn check_glibc(tree: &Tree, target: &Target) -> Result<()> {
    let header = tree
        .read("sysroot/usr/include/features.h")
        .map_err(|_| anyhow!("the sysroot's archives hold no usr/include/features.h"))
        .hint("a sysroot needs glibc's headers; if its archive has a top folder, name it with `root` in the pin")?;
    let header = String::from_utf8_lossy(&header);
    let mut definitions = header.lines().filter_map(|line| line.strip_prefix("#define"));
    let minor = definitions.find_map(|definition| definition.trim().strip_prefix("__GLIBC_MINOR__"));
    let minor = minor.unwrap_or("?").trim();
    if minor != target.glibc.minor().to_string() {
        refuse!(
            "the sysroot holds glibc 2.{minor}, but {} has glibc {}", target.name, target.glibc;
            "correct the target's `glibc`, or use the sysroot that belongs to it"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn absolute_paths_become_bare_names_and_comments_stay() {
        let script = "/* GNU ld script */\r\nGROUP ( /lib64/libc.so.6,\"/usr/lib/a.a\" AS_NEEDED(=/lib/ld.so) -lm )\n";
        assert_eq!(
            super::with_bare_names(script),
            "/* GNU ld script */\r\nGROUP ( libc.so.6,\"a.a\" AS_NEEDED(ld.so) -lm )\n"
        );
    }
}
