//! By default ccache knows a compiler by its size and date. So the date of a script in `bin/` comes from
//! what it is: the same in equal toolchains, and different in others.

use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::base::digest::Sha256;
use crate::lock::Lock;

/// 1 January 2000. Some tools take zero to mean that there is no date.
pub const ORDINARY: u64 = 946_684_800;
/// About 17 years, so that every date lies in the past.
const SPREAD: u64 = 1 << 29;

/// In seconds since 1970.
pub fn of(lock: &Lock, path: &str) -> u64 {
    match lock.files.get(path).filter(|_| is_tool(path)) {
        Some(script) => ORDINARY + Sha256::of(format!("{script}{}", lock.payload.digest)).as_number() % SPREAD,
        None => ORDINARY,
    }
}

/// A date that cannot be set stays as it is, which costs only cache hits.
pub fn apply(folder: &Path, lock: &Lock) {
    for (path, recorded) in lock.files.iter().filter(|(path, _)| is_tool(path)) {
        let (script, date) = (folder.join(path), SystemTime::UNIX_EPOCH + Duration::from_secs(of(lock, path)));
        let is_dated = script.metadata().and_then(|found| found.modified()).is_ok_and(|found| found == date);
        if !is_dated && Sha256::of_file(&script).is_ok_and(|found| found == *recorded) {
            let _ = std::fs::File::open(&script).and_then(|file| file.set_modified(date));
        }
    }
}

fn is_tool(path: &str) -> bool {
    path.starts_with("bin/")
}
