//! The error for a file that is sound, but whose code an audit cannot read. No loader opens such a file,
//! so `repair` may pass over it.

use std::fmt;

#[derive(Debug)]
pub enum Opaque {
    ThinArchive,
    LtoObject,
    /// An archive in a format that is not supported, with the words that name the format.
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
