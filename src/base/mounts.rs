//! Mount points. Nothing may be removed or moved across one: what lies there belongs to someone else.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A mount point at or below this real path.
pub fn find_within(path: &Path) -> Option<PathBuf> {
    let device = |path: &Path| path.symlink_metadata().ok().map(|found| found.dev());
    let is_other_device =
        device(path).is_some_and(|own| path.parent().and_then(device).is_some_and(|above| above != own));
    if is_other_device && path.is_dir() {
        return Some(path.to_owned());
    }
    in_this_process(path).into_iter().next()
}

/// The mount points below this real path. A file can be a mount point too.
pub fn below(path: &Path) -> Vec<PathBuf> {
    in_this_process(path).into_iter().filter(|point| point != path).collect()
}

fn in_this_process(path: &Path) -> Vec<PathBuf> {
    // Only this table shows a bind mount from the same file system.
    let table = std::fs::read("/proc/self/mountinfo").unwrap_or_default();
    // The path loses bytes that are not UTF-8 in the same way as the table does, so that the two still match.
    in_table(&String::from_utf8_lossy(&table), Path::new(&*path.to_string_lossy()))
}

/// The mount points at or below `path` in the text of `/proc/self/mountinfo`.
fn in_table(table: &str, path: &Path) -> Vec<PathBuf> {
    const MOUNT_POINT_FIELD: usize = 4;
    // The kernel writes these characters in octal. The backslash goes last, so that no text is unescaped twice.
    let escapes = [("\\040", " "), ("\\011", "\t"), ("\\012", "\n"), ("\\134", "\\")];
    let unescaped =
        |field: &str| escapes.iter().fold(field.to_owned(), |text, (code, plain)| text.replace(code, plain));
    let points = table
        .lines()
        .filter_map(|line| line.split(' ').nth(MOUNT_POINT_FIELD))
        .map(|field| PathBuf::from(unescaped(field)));
    points.filter(|point| point.starts_with(path)).collect()
}

#[test]
fn a_mount_is_found_by_whole_names_with_their_blanks() {
    let table = "1 0 8:1 / / rw - ext4 /dev/a rw\n2 1 8:1 /vol /my\\040t/sdk rw - ext4 /dev/a rw\n";
    assert_eq!(in_table(table, Path::new("/my t")), [Path::new("/my t/sdk")]);
    assert!(in_table(table, Path::new("/my t/sd")).is_empty());
    assert!(in_table(table, Path::new("/my t/sdk/below")).is_empty());
}
