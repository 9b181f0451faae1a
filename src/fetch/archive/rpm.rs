//! Entries of an RPM. The scripts that an RPM runs when it is installed are never looked at.
//!
//! An RPM is a fixed lead, a header with the signatures, a header with the metadata, and a compressed cpio archive.

use std::io::{BufRead, Read};

use anyhow::{Context, Result, ensure};

use super::{ExactLength, Visitor, decompress, newc};

const MAX_HEADER_BYTES: u64 = 64 << 20;
const LEAD_BYTES: u64 = 96;
const RECORD_BYTES: u64 = 16;

/// Reads the lead and both headers, and leaves `file` at the cpio archive.
pub fn read_metadata(file: &mut impl BufRead) -> Result<rpm::PackageMetadata> {
    parse_metadata(file).context("it is cut short, or is not an RPM")
}

fn parse_metadata(file: &mut impl BufRead) -> Result<rpm::PackageMetadata> {
    let lead = next_bytes(file, LEAD_BYTES)?;
    let signature_header = checked_header(file)?;
    let padding_bytes = signature_header.len().next_multiple_of(8) - signature_header.len();
    let padding = next_bytes(file, padding_bytes as u64)?;
    let main_header = checked_header(file)?;
    let bytes = [lead, signature_header, padding, main_header].concat();
    Ok(rpm::PackageMetadata::parse(&mut bytes.as_slice())?)
}

/// Reads the bytes of one header: an intro, an index, and the data into which the index points. The `rpm` crate
/// trusts a header's sizes and offsets and panics on a wrong value, so they are checked here. No signature vouches
/// for them yet.
fn checked_header(file: &mut impl Read) -> Result<Vec<u8>> {
    let intro = next_bytes(file, RECORD_BYTES)?;
    let index_bytes = number_in_record(&intro, 2) * RECORD_BYTES;
    let data_bytes = number_in_record(&intro, 3);
    ensure!(index_bytes + data_bytes <= MAX_HEADER_BYTES, "its header is over the limit of 64 MiB");

    let index = next_bytes(file, index_bytes)?;
    let mut all_items = 0;
    for record in index.chunks_exact(RECORD_BYTES as usize) {
        let offset = number_in_record(record, 2);
        let items = number_in_record(record, 3);
        all_items += items;
        ensure!(offset + items <= data_bytes && all_items <= data_bytes, "its header points outside itself");
    }
    let data = next_bytes(file, data_bytes)?;
    Ok([intro, index, data].concat())
}

/// The intro and each entry of the index are a record of four big-endian numbers. `position` counts from 0.
fn number_in_record(record: &[u8], position: usize) -> u64 {
    let (numbers, _) = record.as_chunks();
    u32::from_be_bytes(numbers[position]).into()
}

fn next_bytes(file: &mut impl Read, count: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ExactLength { inner: file.take(count), left: count }.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Visits the RPM's files and links. Folders and devices are skipped.
pub fn read(mut file: impl BufRead, visit: &mut Visitor) -> Result<()> {
    read_metadata(&mut file)?;
    newc::read(decompress(file)?, visit)?;
    Ok(())
}
