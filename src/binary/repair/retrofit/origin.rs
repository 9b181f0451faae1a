//! Tells whether a file may have been built for a newer glibc than the target's, and so may expect its behaviour.
//!
//! No header says which glibc a file was built with. A file that needs a newer symbol shows it, but a small library
//! may need none. So such a library is judged by the company that it keeps.

use object::elf;

use super::rules::ChangedRule;
use super::supplies;
use crate::base::version::Version;
use crate::binary::loader::{Image, System};
use crate::binary::repair::binary::Binary;
use crate::binary::repair::shipment::Shipment;
use crate::elf::LE;
use crate::elf::dynamic::VersionEntry;

/// From this glibc on, libc holds what these libraries held.
pub const THREADS_IN_LIBC_FROM: Version = Version::new(2, 34);
const MERGED_INTO_LIBC: [&str; 4] = ["libpthread.so.0", "libdl.so.2", "librt.so.1", "libutil.so.1"];
/// A file with more code than this would need some newer symbol if it had been built for a newer glibc.
const MOST_CODE_OF_SMALL_FILE: u64 = 8 << 20;

/// The release of glibc that a needed symbol version names.
pub fn needed_release(version: &VersionEntry) -> Option<Version> {
    version.needed_from.as_ref()?;
    version.name.strip_prefix("GLIBC_")?.parse().ok()
}

/// Whether any of a shipment's files needs a newer glibc than the target's, or has a library of a retrofit.
pub fn is_for_newer_system(shipment: &Shipment, system: &System) -> bool {
    let is_supplied = |binary: &Binary| supplies::is_compiled_here(binary) || super::private::is_private_copy(binary);
    shipment.binaries.iter().any(|binary| needs_newer_glibc(binary, system) || is_supplied(binary))
}

/// Whether a file of a shipment for a newer system may itself be from that system.
pub fn may_be_newer(binary: &Binary, system: &System) -> bool {
    // A copy of a part of glibc works only with the rest of that glibc, and must stay as it is.
    if binary.facts.image.soname.as_deref().is_some_and(|name| system.history.is_part_of_glibc(name)) {
        return false;
    }
    let segments = binary.facts.loadable.segments_of(elf::PT_LOAD);
    let code = segments.filter(|segment| segment.p_flags.get(LE).0 & elf::PF_X.0 != 0);
    let code_bytes = code.map(|segment| segment.p_filesz.get(LE)).fold(0, u64::saturating_add);
    code_bytes <= MOST_CODE_OF_SMALL_FILE || binary.needs_editing()
}

/// False if a file was surely linked before glibc made the change, because it takes symbols from libpthread or its kin.
pub fn may_expect(image: &Image, change: &ChangedRule) -> bool {
    let is_from_merged = |version: &VersionEntry| MERGED_INTO_LIBC.iter().any(|name| version.is_needed_from(name));
    change.since < THREADS_IN_LIBC_FROM || !image.versions.values().any(is_from_merged)
}

pub fn needs_newer_glibc(binary: &Binary, system: &System) -> bool {
    binary.facts.image.versions.values().filter_map(needed_release).any(|release| release > system.target.glibc)
}
