//! Data that was appended to a file after it was linked, and that no header describes.
//!
//! A program finds such data from the end of its file, or by offsets from the start. Data in a known format moves, and
//! the offsets in it are raised. Data in another format stays where it is, and is repeated at the new end. Then both
//! ways still lead to it.

use std::ops::Range;

use anyhow::Result;

use super::appended_zip;
use super::editor::{Editor, PIECE_BYTES};
use crate::base::error::refuse;
use crate::elf::source::Source;

/// The most that any of the formats here needs of the file's end.
const END_BYTES: u64 = 128;
/// SBCL ends its file with the offset of its image and this number, in eight bytes each.
const SBCL_MARK: &[u8] = b"LCBS\0\0\0\0";
/// OCaml ends its file with this and three digits of a version. It counts back from there.
const OCAML_MARK: &[u8] = b"Caml1999X";
const OCAML_END_BYTES: usize = 12;
/// PyInstaller ends its archive with a record that starts with this, and holds the archive's length.
const PYINSTALLER_MARK: &[u8] = b"MEI\x0c\x0b\x0a\x0b\x0e";
const PYINSTALLER_END_BYTES: usize = 88;
/// Deno 1 ends its file with this, and then with one, two or four offsets, depending on its release.
const DENO_MARK: &[u8] = b"d3n0l4nd";
const DENO_OFFSET_COUNTS: [usize; 3] = [1, 2, 4];
/// An AppImage has a file system directly behind its section headers.
const SQUASHFS_MARK: &[u8] = b"hsqs";
/// Linux's `sign-file` ends a file with this.
const SIGNATURE_MARK: &[u8] = b"~Module signature appended~\n";

pub struct Appended {
    pub range: Range<u64>,
    /// The offsets from the file's start that the data holds. `None` if the data's format is not known.
    stored_offsets: Option<Vec<StoredOffset>>,
}

/// A number in appended data that is an offset from the file's start.
pub struct StoredOffset {
    /// Where in the file the number lies.
    pub position: u64,
    pub value: u64,
    pub encoding: Encoding,
}

#[derive(Clone, Copy)]
pub enum Encoding {
    Little32,
    Little64,
    Big64,
}

impl Appended {
    /// The data from the offset `start` on. `None` if the file ends there.
    pub fn read(source: &mut dyn Source, start: u64) -> Result<Option<Self>> {
        let range = start..source.size();
        if range.is_empty() {
            return Ok(None);
        }
        let end_size = END_BYTES.min(range.end - start);
        let end = source.table(range.end - end_size, end_size)?;
        if end.ends_with(SIGNATURE_MARK) {
            refuse!(
                "a signature is appended to it, which no edit can keep true";
                "repair the file as it was before it was signed, and sign the result"
            );
        }
        let mut stored_offsets = match offsets_by_end(&end, range.end) {
            Some(offsets) => Some(offsets),
            None if source.peek(start, SQUASHFS_MARK.len() as u64)? == SQUASHFS_MARK => Some(Vec::new()),
            None => appended_zip::stored_offsets(source, start)?,
        };
        // An offset of something before the appended data stays true.
        if let Some(offsets) = &mut stored_offsets {
            offsets.retain(|offset| offset.value >= start);
        }
        Ok(Some(Self { range, stored_offsets }))
    }

    /// Data that holds no offsets from the file's start.
    pub fn found_from_the_end(range: Range<u64>) -> Self {
        Self { range, stored_offsets: Some(Vec::new()) }
    }

    /// Whether the data is still found if it leaves its place.
    pub fn can_move_by(&self, distance: u64) -> bool {
        distance == 0 || self.raised_offsets(distance).is_some()
    }

    /// Copies the data further into the file, and raises its offsets if it can move.
    pub fn copy_forward(&self, editor: &mut Editor, distance: u64) -> Result<()> {
        if distance == 0 {
            return Ok(());
        }
        // The copy may overlap the original, so the last piece goes first.
        let mut end = self.range.end;
        while end > self.range.start {
            let start = end.saturating_sub(PIECE_BYTES).max(self.range.start);
            let piece = editor.source.table(start, end - start)?;
            editor.write(start + distance, &piece)?;
            end = start;
        }
        for (position, bytes) in self.raised_offsets(distance).unwrap_or_default() {
            editor.write(position + distance, &bytes)?;
        }
        Ok(())
    }

    /// The position and the new bytes of each stored offset. `None` if they are unknown, or one no longer fits.
    fn raised_offsets(&self, distance: u64) -> Option<Vec<(u64, Vec<u8>)>> {
        let mut raised = Vec::new();
        for offset in self.stored_offsets.as_ref()? {
            let value = offset.value.checked_add(distance)?;
            let bytes = match offset.encoding {
                // To a zip, the highest number says that the offset is stored elsewhere.
                Encoding::Little32 => {
                    u32::try_from(value).ok().filter(|value| *value < u32::MAX)?.to_le_bytes().to_vec()
                }
                Encoding::Little64 => value.to_le_bytes().to_vec(),
                Encoding::Big64 => value.to_be_bytes().to_vec(),
            };
            raised.push((offset.position, bytes));
        }
        Some(raised)
    }
}

/// The stored offsets of the formats that are known by the file's last bytes.
fn offsets_by_end(end: &[u8], file_size: u64) -> Option<Vec<StoredOffset>> {
    let last = |count: usize| end.len().checked_sub(count).map_or(&[][..], |start| &end[start..]);
    let number_before_end = |count: usize, encoding| {
        let bytes = *last(count).first_chunk()?;
        let value =
            if matches!(encoding, Encoding::Big64) { u64::from_be_bytes(bytes) } else { u64::from_le_bytes(bytes) };
        Some(StoredOffset { position: file_size - count as u64, value, encoding })
    };
    if last(OCAML_END_BYTES).starts_with(OCAML_MARK) || last(PYINSTALLER_END_BYTES).starts_with(PYINSTALLER_MARK) {
        return Some(Vec::new());
    }
    if end.ends_with(SBCL_MARK) {
        return Some(vec![number_before_end(16, Encoding::Little64)?]);
    }
    let is_deno = |count: &usize| last(DENO_MARK.len() + 8 * count).starts_with(DENO_MARK);
    let count = DENO_OFFSET_COUNTS.into_iter().find(is_deno)?;
    (1..=count).map(|number| number_before_end(8 * number, Encoding::Big64)).collect()
}
