//! Tells from a file's first bytes, and if need be from its name, whether the file may hold machine code.

use std::ops::Range;

use crate::binary::loader::PackageKind;

/// The size of a tar's first header, which is the most that is looked at.
pub const HEAD_BYTES: u64 = 512;
const TAR_CHECKSUM: Range<usize> = 148..156;
const TAR_MARK: &[u8] = b"ustar";
const TAR_MARK_OFFSET: usize = 257;
const TAR_ENDINGS: [&str; 5] = [".tar", ".tgz", ".txz", ".tbz2", ".tzst"];
const RARE_COMPRESSION_ENDINGS: [&str; 6] = [".lz", ".lz4", ".lzma", ".lzo", ".br", ".z"];
/// Under a rare compression, only a name with one of these endings is taken to hold code.
const CODE_ENDINGS: [&str; 3] = [".tar", ".cpio", ".so"];
/// Such a file may begin with a launcher of any kind, and be a zip all the same.
const ZIP_ENDINGS: [&str; 8] = [".zip", ".jar", ".war", ".ear", ".pyz", ".pex", ".par", ".egg"];
/// The name of a static library's member ends with a bracket.
const OBJECT_ENDINGS: [&str; 4] = [".o", ".obj", ".lo", ")"];
const LLVM_BITCODE_START: &[u8] = b"BC\xc0\xde";
const RPM_START: &[u8] = b"\xed\xab\xee\xdb";
const ZIP_START: &[u8] = b"PK\x03\x04";
/// How gzip, xz, zstd and bzip2 begin.
const COMPRESSED_STARTS: [&[u8]; 4] = [b"\x1f\x8b\x08", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh"];
const UNSUPPORTED_STARTS: [(&[u8], &str); 3] =
    [(b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive"), (b"Rar!\x1a\x07", "a RAR archive"), (b"hsqs", "a SquashFS image")];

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
    /// A file that holds code only if an archive follows its own text.
    Script,
    /// One compressed file.
    Compressed,
    /// An archive that cannot be opened, with the words that name its format.
    Unsupported(&'static str),
}

impl Format {
    /// `None` for a file that holds no code. `path` is the file's name in the report.
    pub fn of(head: &[u8], path: &str) -> Option<Self> {
        let name = path.rsplit(['/', '!']).next().unwrap_or_default().to_lowercase();
        let format = Self::of_code(head, &name).or_else(|| Self::of_archive(head, &name));
        let may_be_launcher = head.starts_with(b"#!") || ends_with_any(&name, &ZIP_ENDINGS);
        format.or(may_be_launcher.then_some(Self::Script))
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
        // pzstd begins with a frame that a reader skips.
        let has_skippable_frame = matches!(head, [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]);
        let is_compressed = has_skippable_frame || COMPRESSED_STARTS.iter().any(|start| head.starts_with(start));
        let has_tar_mark = head.get(TAR_MARK_OFFSET..).is_some_and(|rest| rest.starts_with(TAR_MARK));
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
        } else if has_tar_checksum(head) || (is_named_as_tar && (is_compressed || has_tar_mark)) {
            Some(Self::Package("tar", PackageKind::Apart))
        } else if is_compressed {
            Some(Self::Compressed)
        } else if has_cpio_header(head, b"070701") || has_cpio_header(head, b"070702") {
            Some(Self::Package("cpio", PackageKind::Apart))
        } else if has_cpio_header(head, b"070707") || has_binary_cpio_header(head) {
            Some(Self::Unsupported("a cpio archive in an old format"))
        } else if has_rare_compression(name) {
            Some(Self::Unsupported("a file with a rare compression"))
        } else {
            let (_, format_name) = UNSUPPORTED_STARTS.iter().find(|(start, _)| head.starts_with(start))?;
            Some(Self::Unsupported(format_name))
        }
    }
}

/// Whether a name is that of a plain archive or a compressed file, and not that of a wheel, a jar or another package.
pub fn is_named_as_data_archive(path: &str) -> bool {
    let name = path.to_lowercase();
    ends_with_any(&name, &TAR_ENDINGS) || ends_with_any(&name, &[".zip", ".cpio", ".gz", ".bz2", ".xz", ".zst"])
}

/// The oldest tars have no mark, and any text may have the mark's letters at its offset. So the checksum decides.
/// It is the sum of the header's bytes, with blanks in the place of the checksum itself.
fn has_tar_checksum(head: &[u8]) -> bool {
    let Some(header) = head.get(..HEAD_BYTES as usize) else { return false };
    let field = String::from_utf8_lossy(&header[TAR_CHECKSUM]);
    let Ok(stated) = u32::from_str_radix(field.trim_matches([' ', '\0']), 8) else { return false };
    let sum = |bytes: &[u8]| bytes.iter().copied().map(u32::from).sum::<u32>();
    stated == sum(header) - sum(&header[TAR_CHECKSUM]) + sum(&[b' '; 8]) && header.contains(&0)
}

/// A header in text is a mark and then at least 70 digits. The first member's name ends with a zero byte.
fn has_cpio_header(head: &[u8], mark: &[u8]) -> bool {
    let fields = head.strip_prefix(mark).and_then(|rest| rest.get(..70));
    fields.is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit)) && head.contains(&0)
}

/// The mark of `cpio`'s default format has only two bytes, so the first member's name must also have its stated size.
fn has_binary_cpio_header(head: &[u8]) -> bool {
    const HEADER_BYTES: usize = 26;
    let Some((header, rest)) = head.split_at_checked(HEADER_BYTES) else { return false };
    let stated_name_bytes = match header[..2] {
        [0xc7, 0x71] => u16::from_le_bytes([header[20], header[21]]),
        [0x71, 0xc7] => u16::from_be_bytes([header[20], header[21]]),
        _ => return false,
    };
    let name_bytes = rest.iter().position(|byte| *byte == 0).map(|length| length + 1);
    name_bytes == Some(stated_name_bytes.into())
}

fn has_rare_compression(name: &str) -> bool {
    let stem = RARE_COMPRESSION_ENDINGS.iter().find_map(|ending| name.strip_suffix(ending));
    stem.is_some_and(|stem| ends_with_any(stem, &CODE_ENDINGS)) || ends_with_any(name, &[".tlz", ".taz"])
}

fn ends_with_any(name: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| name.ends_with(ending))
}
