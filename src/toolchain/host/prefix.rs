//! A folder of libraries that the user built or installed.

use std::path::Path;

use anyhow::Result;

use crate::base::error::refuse;

/// Refuses a folder that cannot serve as a `--prefix`.
pub fn check(folder: &Path) -> Result<()> {
    if !folder.is_dir() {
        refuse!(
            "the prefix {} is not a folder", folder.display();
            "check the path, or create the folder: it may stay empty until you install into it"
        );
    }
    let signs_of_glibc = ["include/features.h", "usr/include/features.h", "lib/libc.so.6", "lib64/libc.so.6"];
    if signs_of_glibc.iter().any(|file| folder.join(file).exists()) {
        refuse!(
            "the prefix {} holds a glibc, which would hide the target's", folder.display();
            "name a folder that holds only libraries built for the target; a whole sysroot goes in a --catalog file"
        );
    }
    Ok(())
}
