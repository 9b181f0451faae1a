//! The dates of the scripts in `bin/`. By default ccache knows a compiler by its size and date. So a script's date is
//! derived from the toolchain's contents: equal toolchains get the same date, and unequal toolchains different dates.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::base::digest::Sha256;
use crate::toolchain::lock::Lock;

/// 1 January 2000, the date of every file that is not a script. It is not zero, because some tools take zero to mean
/// that there is no date.
pub const ORDINARY: u64 = 946_684_800;
/// About 17 years, so that every date lies in the past.
const SPREAD: u64 = 1 << 29;

/// The date for the file at `path`, in seconds since 1970. `prefixes` are this machine's folders, which may differ
/// between clones of one lock.
pub fn of(lock: &Lock, prefixes: &[PathBuf], path: &str) -> u64 {
    let script_digest = match lock.files.get(path) {
        Some(digest) if is_script(path) => digest,
        _ => return ORDINARY,
    };
    let prefixes: String = prefixes.iter().map(|folder| format!("\n{}", folder.display())).collect();
    let identity = Sha256::of(format!("{script_digest}{}{prefixes}", lock.payload.digest));
    ORDINARY + identity.as_number() % SPREAD
}

/// Gives each script that has not been edited its date. A date that cannot be set costs only ccache's hits, and is no
/// error.
pub fn apply(folder: &Path, lock: &Lock, prefixes: &[PathBuf]) {
    for (path, recorded) in lock.files.iter().filter(|(path, _)| is_script(path)) {
        let script = folder.join(path);
        let date = SystemTime::UNIX_EPOCH + Duration::from_secs(of(lock, prefixes, path));
        let is_dated = script.metadata().and_then(|found| found.modified()).is_ok_and(|found| found == date);
        if !is_dated && Sha256::of_file(&script).is_ok_and(|found| found == *recorded) {
            let _ = std::fs::File::open(&script).and_then(|file| file.set_modified(date));
        }
    }
}

fn is_script(path: &str) -> bool {
    path.starts_with("bin/")
}
