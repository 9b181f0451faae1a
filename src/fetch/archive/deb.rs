//! Entries of a Debian package: an `ar` file whose `data.tar` member holds the files.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};

use anyhow::{Context, Result};
use object::ReadCache;
use object::read::archive::ArchiveFile;

use super::{SparseFiles, Visitor, decompress, tarball};

pub fn read(mut file: &File, sparse_files: SparseFiles, visit: &mut Visitor) -> Result<()> {
    let headers = ReadCache::new(file);
    let package = ArchiveFile::parse(&headers).ok().context("it is not a Debian package")?;
    let data = package.members().map_while(Result::ok).find(|member| member.name().starts_with(b"data.tar"));
    let data = data.context("it has no data.tar, so it is cut short or is not a Debian package")?;
    let (start, size) = data.file_range();
    file.seek(SeekFrom::Start(start))?;
    let tar_stream = decompress(BufReader::new(file.take(size)))?;
    tarball::read(tar_stream, sparse_files, visit)
}
