//! Where a scan is: a file or a member, with the packages around it. Limits on their depth and size stop a zip bomb.

use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use tempfile::NamedTempFile;

use super::temporary;
use crate::base::error::refuse;
use crate::binary::audit::facts::Origin;
use crate::binary::loader::{Package, PackageKind, Place};

const MAX_DEPTH: usize = 4;
const MAX_NESTED_BYTES: u64 = 32 << 30;

/// A file, or a member of a package.
#[derive(Clone)]
pub struct Item {
    /// The item's name in the report.
    pub name: String,
    pub place: Place,
    /// The position and the length of the path that the user gave. `name` begins with that path.
    pub input: usize,
    pub input_bytes: usize,
    /// How many packages lie around the item.
    pub depth: usize,
    /// The bytes that have been unpacked from the outermost of those packages. All its members share this count.
    pub unpacked_bytes: Arc<AtomicU64>,
}

impl Item {
    /// This item as the package that its members lie in.
    pub fn as_package(&self, kind: PackageKind) -> Result<Package> {
        if self.depth >= MAX_DEPTH {
            refuse!("it lies in more than the limit of {MAX_DEPTH} archives"; "unpack it and name the files");
        }
        Ok(Package { name: self.name.as_str().into(), kind })
    }

    pub fn member(&self, package: &Package, path: &str) -> Self {
        Self {
            name: format!("{}!{path}", self.name),
            place: package.place(path),
            depth: self.depth + 1,
            ..self.clone()
        }
    }

    /// What is packed in this item with no name of its own. That counts as a package whose one member has no name.
    pub fn unnamed_member(&self) -> Result<Self> {
        let place = self.as_package(PackageKind::Apart)?.place("");
        Ok(Self { place, depth: self.depth + 1, ..self.clone() })
    }

    pub fn origin(&self) -> Origin<'_> {
        let below_input = self.name.get(self.input_bytes..).unwrap_or_default();
        Origin { path: &self.name, place: &self.place, input: self.input, below_input }
    }

    /// ELF files and zips are read out of order, so a stream that may hold code goes through a temporary file.
    pub fn copy_of(&self, data: &mut dyn Read) -> Result<NamedTempFile> {
        // One byte beyond the allowance is enough to show that the limit has been passed.
        let (copy, size) = temporary::copy_of(&mut data.take(self.allowance()? + 1))?;
        self.count_unpacked(size)?;
        Ok(copy)
    }

    pub fn count_unpacked(&self, bytes: u64) -> Result<()> {
        let total = self.unpacked_bytes.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        allowance_after(total).map(drop)
    }

    /// How many more bytes may be unpacked.
    fn allowance(&self) -> Result<u64> {
        allowance_after(self.unpacked_bytes.load(Ordering::Relaxed))
    }
}

fn allowance_after(unpacked_bytes: u64) -> Result<u64> {
    if unpacked_bytes > MAX_NESTED_BYTES {
        refuse!("its package unpacks to more than the limit of 32 GiB"; "unpack it and name the files");
    }
    Ok(MAX_NESTED_BYTES - unpacked_bytes)
}
