//! The temporary files through which a scan reads what it cannot read in place.

use std::io::{self, Read};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::base::error::Hint;

/// Returns the copy and its size.
pub fn copy_of(data: &mut dyn Read) -> Result<(NamedTempFile, u64)> {
    let mut copy = NamedTempFile::new()
        .with_context(|| format!("cannot unpack it into {}", std::env::temp_dir().display()))
        .hint("set TMPDIR to a folder that you may write to")?;
    let size = io::copy(data, &mut copy)?;
    Ok((copy, size))
}
