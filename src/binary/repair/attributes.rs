//! Copies a file's contents with their holes, and its owner, mode, ACL, capabilities and dates.
//!
//! A copy never grants more than its original. What cannot be carried over exactly is narrowed.

use std::fs::{File, Metadata, Permissions};
use std::io::{self, Read, Seek};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::Path;

use anyhow::Result;
use fs_err::os::unix::fs::OpenOptionsExt;
use rustix::buffer::spare_capacity;
use rustix::fs::{self as sys, AtFlags, CWD, SeekFrom, Timespec, Timestamps, XattrFlags};
use rustix::io::Errno;

use crate::base::ui;

pub const ALL_BITS: u32 = 0o7777;
const SET_USER_ID: u32 = 0o4000;
const SET_GROUP_ID: u32 = 0o2000;
const OWNER: u32 = 0o700;
const GROUP: u32 = 0o070;
const OTHERS: u32 = 0o007;
const GROUP_MAY_ENTER: u32 = 0o010;
const OTHERS_MAY_ENTER: u32 = 0o001;

const ACCESS_ACL: &str = "system.posix_acl_access";
/// The ACL that a folder hands down to new entries.
const DEFAULT_ACL: &str = "system.posix_acl_default";
const NFS_ACL: &str = "system.nfs4_acl";
const CAPABILITIES: &str = "security.capability";
/// Linux's limit for one extended attribute, and for the list of their names.
const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;
/// The unit in which `stat` counts the space that a file takes.
const BLOCK_BYTES: u64 = 512;

/// Creates a file that only this user may read and write.
pub fn copy_contents(original: &Path, copy: &Path) -> io::Result<()> {
    let mut from = fs_err::File::open(original)?.into_file();
    let mut to = fs_err::OpenOptions::new().write(true).create_new(true).mode(0o600).open(copy)?.into_file();
    let found = from.metadata()?;
    let may_have_holes = found.blocks() * BLOCK_BYTES < found.len();
    // Old kernels and some file systems cannot tell where the holes are.
    if may_have_holes && sys::seek(&from, SeekFrom::Hole(0)).is_ok() {
        copy_around_holes(&mut from, &mut to)?;
        return to.set_len(found.len());
    }
    io::copy(&mut from, &mut to).map(drop)
}

fn copy_around_holes(from: &mut File, to: &mut File) -> io::Result<()> {
    let mut end = 0;
    loop {
        let start = match sys::seek(&*from, SeekFrom::Data(end)) {
            Err(Errno::NXIO) => return Ok(()),
            found => found?,
        };
        end = sys::seek(&*from, SeekFrom::Hole(start))?;
        from.seek(io::SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(end - start), to)?;
    }
}

/// Gives `copy` the attributes of `original`, but no bit of a mode outside `allowed`. Capabilities count as the
/// set-user-ID bit. If `original` is a link and `copy` is not, the file behind the link counts.
pub fn give(original: &Path, copy: &Path, allowed: u32) -> Result<()> {
    let is_link = copy.is_symlink();
    let wanted = if is_link { fs_err::symlink_metadata(original)? } else { fs_err::metadata(original)? };
    // A change of owner clears the set-ID bits and the capabilities, so it comes first.
    let _ = lchown(copy, Some(wanted.uid()), Some(wanted.gid())).or_else(|_| lchown(copy, None, Some(wanted.gid())));
    if !is_link {
        give_access(original, &wanted, copy, allowed)?;
    }
    let dates = Timestamps {
        last_access: Timespec { tv_sec: wanted.atime(), tv_nsec: wanted.atime_nsec() },
        last_modification: Timespec { tv_sec: wanted.mtime(), tv_nsec: wanted.mtime_nsec() },
    };
    // A file system that keeps no dates loses nothing that matters to a loader.
    let _ = sys::utimensat(CWD, copy, &dates, AtFlags::SYMLINK_NOFOLLOW);
    Ok(())
}

fn give_access(original: &Path, wanted: &Metadata, copy: &Path, allowed: u32) -> Result<()> {
    let given = fs_err::metadata(copy)?;
    let (has_same_owner, has_same_group) = (given.uid() == wanted.uid(), given.gid() == wanted.gid());
    let mut mode = wanted.mode() & allowed;
    if wanted.is_dir() {
        // Later runs add files to the folder. Its owner could grant these bits at any time.
        mode |= OWNER;
    }
    if !has_same_owner {
        mode &= !SET_USER_ID;
    }
    if !has_same_group {
        mode = for_another_group(mode);
    }

    // The copy may have inherited ACLs from the folder in which it was made.
    for acl in [ACCESS_ACL, DEFAULT_ACL] {
        let _ = sys::removexattr(copy, acl);
    }
    let names = extended_attributes(original);
    let has = |name: &str| names.iter().any(|known| known == name);
    for name in names.iter().filter(|name| name.starts_with("user.") || *name == DEFAULT_ACL) {
        copy_extended_attribute(original, copy, name);
    }
    if has(ACCESS_ACL) && !(has_same_group && copy_extended_attribute(original, copy, ACCESS_ACL)) {
        // With an ACL the group's bits are only a limit, and the ACL may have shut single users out.
        mode &= !(GROUP | OTHERS);
    }
    fs_err::set_permissions(copy, Permissions::from_mode(mode))?;
    if has(NFS_ACL) && allowed == ALL_BITS && has_same_owner && has_same_group {
        copy_extended_attribute(original, copy, NFS_ACL);
    }

    let may_have_capabilities = has_same_owner && allowed & SET_USER_ID != 0;
    let has_lost_capabilities =
        has(CAPABILITIES) && !(may_have_capabilities && copy_extended_attribute(original, copy, CAPABILITIES));
    let has_lost_set_id = wanted.is_file() && wanted.mode() & !mode & (SET_USER_ID | SET_GROUP_ID) != 0;
    if has_lost_capabilities || has_lost_set_id {
        let privilege = if has_lost_set_id { "setuid or setgid bit" } else { "capabilities" };
        let reason = if allowed & SET_USER_ID == 0 {
            "it now finds libraries beside itself, which the loader forbids to a privileged program"
        } else {
            "only root can keep that"
        };
        ui::warn(format_args!("{} loses its {privilege} in the result: {reason}", original.display()));
    }
    Ok(())
}

/// With another group, users move between "the group" and "others". So both get only what both had.
fn for_another_group(mode: u32) -> u32 {
    let common = (mode >> 3) & mode & OTHERS;
    (mode & !(SET_GROUP_ID | GROUP | OTHERS)) | (common << 3) | common
}

/// The bits that are allowed to a file whose search path has been made to start at the file itself.
pub fn without_privileges(allowed: u32) -> u32 {
    allowed & !(SET_USER_ID | SET_GROUP_ID)
}

/// The bits that are allowed to an entry of the folder `original`, if the entry's copy goes into the folder
/// `present`, whose attributes stay as they are. Whoever could not enter `original` gets nothing.
pub fn allowed_in_other_folder(entry: &Metadata, original: &Path, present: Option<&Metadata>) -> Result<u32> {
    let folder = fs_err::metadata(original)?;
    if folder.mode() & OTHERS_MAY_ENTER != 0 {
        return Ok(ALL_BITS);
    }
    let has_acl = extended_attributes(original).iter().any(|name| name == ACCESS_ACL);
    let admits_group = |group: u32| folder.mode() & GROUP_MAY_ENTER != 0 && folder.gid() == group && !has_acl;
    let is_as_closed = |present: &Metadata| {
        present.mode() & OTHERS_MAY_ENTER == 0 && (present.mode() & GROUP_MAY_ENTER == 0 || admits_group(present.gid()))
    };
    Ok(if present.is_some_and(is_as_closed) {
        ALL_BITS
    } else if admits_group(entry.gid()) {
        ALL_BITS & !OTHERS
    } else {
        ALL_BITS & !(GROUP | OTHERS)
    })
}

/// The names of a file's extended attributes. A file system that has no such attributes gives none.
fn extended_attributes(path: &Path) -> Vec<String> {
    let mut names = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
    let _ = sys::listxattr(path, spare_capacity(&mut names));
    String::from_utf8_lossy(&names).split_terminator('\0').map(String::from).collect()
}

/// Returns whether the copy has the attribute now.
fn copy_extended_attribute(original: &Path, copy: &Path, name: &str) -> bool {
    let mut value = Vec::with_capacity(MAX_ATTRIBUTE_BYTES);
    sys::getxattr(original, name, spare_capacity(&mut value)).is_ok()
        && sys::setxattr(copy, name, &value, XattrFlags::empty()).is_ok()
}

#[test]
fn another_group_gets_only_what_both_the_group_and_others_had() {
    assert_eq!([0o2755, 0o750, 0o664, 0o604].map(for_another_group), [0o755, 0o700, 0o644, 0o600]);
}
