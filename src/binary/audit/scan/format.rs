//! Tells from its first bytes whether a file may hold machine code.

use std::fmt;

use crate::binary::loader::Layout;

pub const HEAD_BYTES: u64 = 262;
const TAR_ENDINGS: [&str; 5] = [".tar", ".tgz", ".txz", ".tbz2", ".tzst"];
const COMPRESSED: [&[u8]; 4] = [b"\x1f\x8b\x08", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh"];
const UNSUPPORTED: [(&[u8], &str); 4] = [
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive"),
    (b"Rar!\x1a\x07", "a RAR archive"),
    (b"hsqs", "a SquashFS image"),
    (b"07070100", "a cpio archive"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Elf,
    StaticLibrary,
    ThinArchive,
    LtoObject,
    Zip(Layout),
    /// With the ending by which `archive::read` knows it.
    Package(&'static str, Layout),
    Compressed,
    Unsupported(&'static str),
}

impl Format {
    pub fn of(head: &[u8], name: &str) -> Option<Self> {
        let name = name.rsplit(['/', '!']).next().unwrap_or_default().to_lowercase();
        let is_named_tar = TAR_ENDINGS.iter().any(|ending| name.ends_with(ending));
        let is_compressed = COMPRESSED.iter().any(|start| head.starts_with(start));
        let has = |start: &[u8]| head.starts_with(start);
        Some(match () {
            () if has(b"\x7fELF") => Self::Elf,
            () if has(b"!<arch>\ndebian-binary") => Self::Package("deb", Layout::System),
            () if has(b"!<arch>\n") => Self::StaticLibrary,
            () if has(b"!<thin>\n") => Self::ThinArchive,
            // Under other names, bitcode is a GPU's library.
            () if has(b"BC\xc0\xde") && [".o", ".obj", ".lo", ")"].iter().any(|ending| name.ends_with(ending)) => {
                Self::LtoObject
            }
            () if has(b"\xed\xab\xee\xdb") => Self::Package("rpm", Layout::System),
            () if has(b"PK\x03\x04") && name.ends_with(".conda") => Self::Package("conda", Layout::Conda),
            () if name.ends_with(".whl") => Self::Zip(Layout::Wheel),
            () if has(b"PK\x03\x04") => Self::Zip(Layout::Apart),
            () if is_compressed && name.ends_with(".tar.bz2") => Self::Package("tar", Layout::Conda),
            () if head.get(257..262) == Some(b"ustar") => Self::Package("tar", Layout::Apart),
            () if is_compressed && (is_named_tar || name.contains(".tar.")) => Self::Package("tar", Layout::Apart),
            () if is_compressed => Self::Compressed,
            () if [".tar.lz", ".tar.lz4", ".tar.lzma", ".tar.z"].iter().any(|ending| name.ends_with(ending)) => {
                Self::Unsupported("a tarball with a rare compression")
            }
            () => Self::Unsupported(UNSUPPORTED.iter().find(|(start, _)| has(start))?.1),
        })
    }
}

/// A file that is sound, but whose code cannot be read. No loader opens one.
#[derive(Debug)]
pub enum Opaque {
    ThinArchive,
    LtoObject,
    Archive(&'static str),
}

impl fmt::Display for Opaque {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ThinArchive => f.pad("it is a thin archive, which holds no code: audit its objects"),
            Self::LtoObject => {
                f.pad("it is an LTO object, which holds no machine code yet: audit what is linked from it")
            }
            Self::Archive(what) => write!(f, "it is {what}, which audit cannot open: unpack it and audit the files"),
        }
    }
}
