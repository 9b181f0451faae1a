//! Entries of a zip file, and of a `.conda` package, which is a zip of two tarballs.

use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Context, Result, ensure};

use super::{Content, SparseFiles, Totals, Visitor, decompress, entry_path, tarball};

const MAX_LINK_BYTES: u64 = 4096;

pub fn read(file: BufReader<&File>, visit: &mut Visitor) -> Result<()> {
    let mut zip = zip::ZipArchive::new(file).context("it is cut short, or is not a zip file")?;
    let mut totals = Totals::default();
    for index in 0..zip.len() {
        let mut member = zip.by_index(index)?;
        let size = member.size();
        totals.admit(size)?;
        if member.is_dir() {
            continue;
        }
        let path = entry_path(&String::from_utf8_lossy(member.name_raw()))?;
        if member.is_symlink() {
            let target = std::io::read_to_string(member.take(MAX_LINK_BYTES))?;
            visit(path, Content::Symlink(target))?;
        } else {
            let executable = member.unix_mode().is_some_and(|mode| mode & 0o100 != 0);
            visit(path, Content::File { data: &mut (&mut member).take(size), executable })?;
        }
    }
    Ok(())
}

/// Visits the entries of both tarballs: the package's files, and its metadata with the licences.
pub fn read_conda(file: BufReader<&File>, sparse_files: SparseFiles, visit: &mut Visitor) -> Result<()> {
    let mut zip = zip::ZipArchive::new(file)?;
    let mut tarballs = 0;
    for index in 0..zip.len() {
        let member = zip.by_index(index)?;
        if member.name_raw().ends_with(b".tar.zst") {
            tarballs += 1;
            let tar_stream = decompress(BufReader::with_capacity(128 << 10, member))?;
            tarball::read(tar_stream, sparse_files, visit)?;
        }
    }
    ensure!(tarballs > 0, "it holds no .tar.zst, so it is not a conda package");
    Ok(())
}
