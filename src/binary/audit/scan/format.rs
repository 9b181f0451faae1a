//! Tells from a file's first bytes, and if need be from its name, whether the file may hold machine code.

use crate::binary::loader::PackageKind;

/// A tar's mark is the last thing that is looked at. It ends at this offset.
pub const HEAD_BYTES: u64 = 262;
const TAR_MARK: &[u8] = b"ustar";
const TAR_MARK_OFFSET: usize = 257;
const TAR_ENDINGS: [&str; 5] = [".tar", ".tgz", ".txz", ".tbz2", ".tzst"];
const RARE_TAR_ENDINGS: [&str; 4] = [".tar.lz", ".tar.lz4", ".tar.lzma", ".tar.z"];
/// The name of a static library's member ends with a bracket.
const OBJECT_ENDINGS: [&str; 4] = [".o", ".obj", ".lo", ")"];
const LLVM_BITCODE_START: &[u8] = b"BC\xc0\xde";
const RPM_START: &[u8] = b"\xed\xab\xee\xdb";
const ZIP_START: &[u8] = b"PK\x03\x04";
/// How gzip, xz, zstd and bzip2 begin.
const COMPRESSED_STARTS: [&[u8]; 4] = [b"\x1f\x8b\x08", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh"];
const UNSUPPORTED_STARTS: [(&[u8], &str); 4] = [
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive"),
    (b"Rar!\x1a\x07", "a RAR archive"),
    (b"hsqs", "a SquashFS image"),
    (b"07070100", "a cpio archive"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Elf,
    StaticLibrary,
    /// A static library that only names its objects.
    ThinArchive,
    LtoObject,
    Zip(PackageKind),
    /// A package that is read as a stream, with the file ending by which `archive::read` knows its format.
    Package(&'static str, PackageKind),
    /// One compressed file.
    Compressed,
    /// An archive that cannot be opened, with the words that name its format.
    Unsupported(&'static str),
}

impl Format {
    /// `None` for a file that holds no code. `path` is the file's name in the report.
    pub fn of(head: &[u8], path: &str) -> Option<Self> {
        let name = path.rsplit(['/', '!']).next().unwrap_or_default().to_lowercase();
        Self::of_code(head, &name).or_else(|| Self::of_archive(head, &name))
    }

    /// What compilers write, and the Debian package, which begins like a static library.
    fn of_code(head: &[u8], name: &str) -> Option<Self> {
        if head.starts_with(b"\x7fELF") {
            Some(Self::Elf)
        } else if head.starts_with(b"!<arch>\ndebian-binary") {
            Some(Self::Package("deb", PackageKind::System))
        } else if head.starts_with(b"!<arch>\n") {
            Some(Self::StaticLibrary)
        } else if head.starts_with(b"!<thin>\n") {
            Some(Self::ThinArchive)
        } else if head.starts_with(LLVM_BITCODE_START) && ends_with_any(name, &OBJECT_ENDINGS) {
            // Under any other name, bitcode is a library for a GPU.
            Some(Self::LtoObject)
        } else {
            None
        }
    }

    fn of_archive(head: &[u8], name: &str) -> Option<Self> {
        let is_zip = head.starts_with(ZIP_START);
        let is_compressed = COMPRESSED_STARTS.iter().any(|start| head.starts_with(start));
        let is_plain_tar = head.get(TAR_MARK_OFFSET..).is_some_and(|rest| rest.starts_with(TAR_MARK));
        let is_named_as_tar = ends_with_any(name, &TAR_ENDINGS) || name.contains(".tar.");
        if head.starts_with(RPM_START) {
            Some(Self::Package("rpm", PackageKind::System))
        } else if is_zip && name.ends_with(".conda") {
            Some(Self::Package("conda", PackageKind::Conda))
        } else if name.ends_with(".whl") {
            // The name alone decides, so that a damaged wheel is reported and not skipped.
            Some(Self::Zip(PackageKind::Wheel))
        } else if is_zip {
            Some(Self::Zip(PackageKind::Apart))
        } else if is_compressed && name.ends_with(".tar.bz2") {
            // This is the ending of conda's older package format.
            Some(Self::Package("tar", PackageKind::Conda))
        } else if is_plain_tar || (is_compressed && is_named_as_tar) {
            Some(Self::Package("tar", PackageKind::Apart))
        } else if is_compressed {
            Some(Self::Compressed)
        } else if ends_with_any(name, &RARE_TAR_ENDINGS) {
            Some(Self::Unsupported("a tarball with a rare compression"))
        } else {
            let (_, format_name) = UNSUPPORTED_STARTS.iter().find(|(start, _)| head.starts_with(start))?;
            Some(Self::Unsupported(format_name))
        }
    }
}

fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}
