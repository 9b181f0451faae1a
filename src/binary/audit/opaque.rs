//! The error for a file that is sound, but whose code an audit cannot read.

use std::fmt;

#[derive(Debug)]
pub enum Opaque {
    ThinArchive,
    LtoObject,
    /// An archive in a format that is not supported, with the words that name the format.
    Archive(&'static str),
    /// A zip's member that is encrypted.
    Encrypted,
    /// A zip's member whose compression is not supported.
    RareCompression,
    Upx,
    /// A program that unpacks or mounts an archive of its own when it runs, with the words that name the format.
    Carrier(&'static str),
}

impl Opaque {
    /// Whether the file's code runs as it is. `repair` may pass over any other opaque file, which no loader opens.
    pub fn is_runnable(&self) -> bool {
        matches!(self, Self::Upx | Self::Carrier(_))
    }

    pub fn next_step(&self) -> &'static str {
        match self {
            Self::ThinArchive | Self::LtoObject => "name what is linked from it, or leave it out with --exclude",
            Self::Archive(_) | Self::Encrypted | Self::RareCompression => {
                "unpack it and name the files, or leave it out with --exclude"
            }
            Self::Upx => "unpack it with `upx -d`, or leave it out with --exclude",
            Self::Carrier(_) => {
                "unpack it (an AppImage has --appimage-extract) and name the files, or leave it out with --exclude"
            }
        }
    }
}

impl fmt::Display for Opaque {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ThinArchive => f.pad("it is a thin archive, which holds no code: audit its objects"),
            Self::LtoObject => {
                f.pad("it is an LTO object, which holds no machine code yet: audit what is linked from it")
            }
            Self::Archive(what) => write!(f, "it is {what}, which audit cannot open"),
            Self::Encrypted => f.pad("it is encrypted"),
            Self::RareCompression => {
                f.pad("its compression is none of deflate, deflate64, bzip2, LZMA, xz and zstd, which audit can read")
            }
            Self::Upx => f.pad("it is packed with UPX, which hides what it needs"),
            Self::Carrier(what) => write!(f, "it carries {what}, which audit cannot open"),
        }
    }
}

impl std::error::Error for Opaque {}
