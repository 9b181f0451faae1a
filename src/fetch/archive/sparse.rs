//! Gives a sparse member of a POSIX tar its holes back. The `tar` crate does that only for GNU's older format.
//!
//! Such a member holds only its parts that are not holes, and a map of the parts' offsets and sizes. GNU tar has had
//! three versions of this. In 0.0 and 0.1 the map is in the member's extended header, and in 1.0 before its data.

use std::io::{self, Read};

use anyhow::{Context, Result, ensure};

const BLOCK_BYTES: usize = 512;
const MAX_PARTS: u64 = 1_000_000;
const DAMAGED: &str = "the map of a sparse member is damaged";

pub struct Sparse {
    /// The member's real name. The header has a made-up name, for a tar that knows no holes.
    pub name: Option<String>,
    pub size: u64,
    /// Each part's offset and size, in turn. It is empty if the map lies before the data.
    map: Vec<u64>,
}

impl Sparse {
    /// `None` for an ordinary member.
    pub fn of(entry: &mut tar::Entry<impl Read>) -> Result<Option<Self>> {
        if !entry.header().entry_type().is_file() {
            return Ok(None);
        }
        let Some(fields) = entry.pax_extensions()? else { return Ok(None) };
        let (mut name, mut size, mut map) = (None, None, Vec::new());
        for field in fields.flatten() {
            let Some(key) = field.key_bytes().strip_prefix(b"GNU.sparse.") else { continue };
            let value = String::from_utf8_lossy(field.value_bytes());
            match key {
                b"name" => name = Some(value.into_owned()),
                b"size" | b"realsize" => size = Some(value.parse().context(DAMAGED)?),
                b"offset" | b"numbytes" | b"map" => {
                    for number in value.split(',') {
                        map.push(number.parse().context(DAMAGED)?);
                    }
                }
                _ => {}
            }
        }
        Ok(size.map(|size| Self { name, size, map }))
    }

    /// The member's real bytes. `stored` gives the bytes that the tar holds for it.
    pub fn expand<R: Read>(self, mut stored: R) -> Result<Expanded<R>> {
        let map = if self.map.is_empty() { read_map(&mut stored).context(DAMAGED)? } else { self.map };
        let mut parts = Vec::new();
        let mut end = 0;
        for &[offset, size] in map.as_chunks().0 {
            ensure!(offset >= end, DAMAGED);
            end = offset.checked_add(size).filter(|end| *end <= self.size).context(DAMAGED)?;
            parts.push((offset, end));
        }
        // A last, empty part makes the hole at the end like any other hole.
        parts.push((self.size, self.size));
        parts.reverse();
        Ok(Expanded { stored, parts, position: 0 })
    }
}

/// Reads the count of parts and then their numbers, each on a line, and the padding up to a whole block.
fn read_map(stored: &mut impl Read) -> Result<Vec<u64>> {
    let mut numbers: Vec<u64> = Vec::new();
    let mut digits = String::new();
    loop {
        let mut block = [0; BLOCK_BYTES];
        stored.read_exact(&mut block)?;
        for byte in block {
            if byte != b'\n' {
                digits.push(byte.into());
                continue;
            }
            numbers.push(std::mem::take(&mut digits).parse()?);
            ensure!(numbers[0] <= MAX_PARTS, "it has more than the limit of {MAX_PARTS} parts");
            if numbers.len() as u64 > 2 * numbers[0] {
                return Ok(numbers.split_off(1));
            }
        }
        ensure!(digits.len() < BLOCK_BYTES, "a number has no end");
    }
}

pub struct Expanded<R> {
    stored: R,
    /// The start and the end of each part that has not been passed, last first.
    parts: Vec<(u64, u64)>,
    position: u64,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.parts.last().is_some_and(|(_, end)| *end <= self.position) {
            self.parts.pop();
        }
        let Some(&(start, end)) = self.parts.last() else { return Ok(0) };
        let is_in_hole = self.position < start;
        let bytes_left = if is_in_hole { start - self.position } else { end - self.position };
        let count = bytes_left.min(buffer.len() as u64) as usize;
        if is_in_hole {
            buffer[..count].fill(0);
        } else {
            self.stored.read_exact(&mut buffer[..count])?;
        }
        self.position += count as u64;
        Ok(count)
    }
}
