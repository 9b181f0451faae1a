//! Inflates one large deflate stream on several cores, and finds places from which to read it again.
//!
//! Deflate has no index, and each block refers to the 32 KiB before it. But a block that starts on a
//! whole byte can be found by trying, and after a while its output no longer depends on what came
//! before. Such a place is an `EntryPoint`. It is a guess, until the data from all entry points
//! together proves to have the stream's size and CRC-32.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::path::Path;

use crc32fast::Hasher;
use flate2::{Decompress, FlushDecompress};

use crate::base::parallel;

const HISTORY_BYTES: usize = 32 << 10;
/// How far a block is looked for, in compressed bytes.
const MAX_SEARCHED_BYTES: u64 = 2 << 20;
/// How much output may depend on earlier data before a block is given up.
const MAX_UNSETTLED_BYTES: u64 = 4 << 20;
/// Raw deflate data has no zlib header.
const HAS_ZLIB_HEADER: bool = false;

/// Raw deflate data at `start..end` of a file.
#[derive(Clone, Copy)]
pub struct Deflated<'a> {
    pub file: &'a Path,
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Copy)]
pub struct EntryPoint {
    /// The offset in the file at which a block starts.
    block: u64,
    /// How many inflated bytes, counted from the start of the block, may depend on the data before the block.
    unsettled: u64,
    /// Where in the inflated data the first reliable byte lies.
    pub offset: u64,
}

impl Deflated<'_> {
    pub fn beginning(self) -> EntryPoint {
        EntryPoint { block: self.start, unsettled: 0, offset: 0 }
    }

    /// The inflated data from `point.offset` on.
    pub fn open(self, point: EntryPoint) -> io::Result<Decoder> {
        // In the middle of the stream the history is not known. Any will do, because what depends on it is skipped.
        let history_filler = if point.block > self.start { Some(0) } else { None };
        let mut decoder = self.decoder(point.block, history_filler)?;
        io::copy(&mut (&mut decoder).take(point.unsettled), &mut io::sink())?;
        Ok(decoder)
    }

    /// Entry points about `spacing` compressed bytes apart. `None` unless they give data of this size and CRC.
    /// `progress` is told the size of each piece that is inflated.
    pub fn entry_points(
        self,
        spacing: u64,
        size: u64,
        crc: u32,
        progress: impl Fn(u64) + Sync,
    ) -> Option<Vec<EntryPoint>> {
        let mut points = self.guess_entry_points(spacing)?;
        let indexes: Vec<_> = (0..points.len()).collect();
        let sum_span = |index: &usize| {
            let next = points.get(index + 1).copied();
            Ok(self.sum_between(points[*index], next, size, &progress)?)
        };
        let spans = parallel::try_map(&indexes, parallel::cores(), sum_span).ok()?;

        let mut whole = Sum::default();
        for (point, span) in points.iter_mut().zip(spans) {
            point.offset = whole.size;
            whole.size += span.size;
            whole.crc.combine(&span.crc);
        }
        let is_proven = whole.size == size && whole.crc.finalize() == crc;
        is_proven.then_some(points)
    }

    /// The beginning, and at most one entry point in each further `spacing` bytes. Their `offset`s are not yet known.
    fn guess_entry_points(self, spacing: u64) -> Option<Vec<EntryPoint>> {
        let starts: Vec<_> = (self.start..self.end).step_by(spacing as usize).skip(1).collect();
        let search_from = |start: &u64| {
            let stretch = Self { end: self.end.min(start + spacing), ..self };
            Ok(stretch.find_entry_point(*start)?)
        };
        let found = parallel::try_map(&starts, parallel::cores(), search_from).ok()?;
        let mut points = vec![self.beginning()];
        points.extend(found.into_iter().flatten());
        Some(points)
    }

    /// Sums up the data from one entry point to the next, or to the end. It gives up after `max_size` bytes.
    fn sum_between(
        self,
        from: EntryPoint,
        to: Option<EntryPoint>,
        max_size: u64,
        progress: impl Fn(u64),
    ) -> io::Result<Sum> {
        let mut sum = Sum::default();
        let next_block = to.map_or(self.end, |to| to.block);
        let mut decoder = Self { end: next_block, ..self }.open(from)?;
        sum.add(&mut decoder, max_size, &progress)?;
        // Only this decoder has the history for the unsettled bytes of the next entry point. Its input has run out at
        // that point's block, so it is now given the rest of the stream.
        if let Some(to) = to {
            decoder.input.set_limit(self.end - next_block);
            sum.add(decoder.take(to.unsettled), max_size, &progress)?;
        }
        Ok(sum)
    }

    /// The entry point at the first block after the offset `from`, if that block's output settles soon.
    fn find_entry_point(self, from: u64) -> io::Result<Option<EntryPoint>> {
        let mut bytes = Vec::new();
        self.input(from)?.take(MAX_SEARCHED_BYTES).read_to_end(&mut bytes)?;
        let mut probe = Decompress::new(HAS_ZLIB_HEADER);
        for start in 0..bytes.len() {
            // These three bits say that the block is not the last, and that it has codes of its own.
            if bytes[start] & 0b111 != 0b100 {
                continue;
            }
            // With no room for output, the probe reads only the block's header.
            probe.reset(HAS_ZLIB_HEADER);
            if probe.decompress(&bytes[start..], &mut [], FlushDecompress::None).is_ok() {
                // An error here only shows that the guess was wrong.
                return Ok(self.settle(from + start as u64).unwrap_or(None));
            }
        }
        Ok(None)
    }

    /// Inflates from a block after two different histories, until the outputs have agreed for a history's length.
    /// From there on, the output cannot depend on the history.
    fn settle(self, block: u64) -> io::Result<Option<EntryPoint>> {
        let mut after_zeros = self.decoder(block, Some(0))?;
        let mut after_ones = self.decoder(block, Some(0xff))?;
        let mut first_output = [0; HISTORY_BYTES];
        let mut second_output = [0; HISTORY_BYTES];
        for unsettled in (0..MAX_UNSETTLED_BYTES).step_by(HISTORY_BYTES) {
            after_zeros.read_exact(&mut first_output)?;
            after_ones.read_exact(&mut second_output)?;
            if first_output == second_output {
                return Ok(Some(EntryPoint { block, unsettled, offset: 0 }));
            }
        }
        Ok(None)
    }

    /// A decoder that starts at a block. With a filler, it takes the data before the block to be all that byte.
    fn decoder(self, block: u64, history_filler: Option<u8>) -> io::Result<Decoder> {
        let mut state = SPARE_STATE.take().unwrap_or_else(|| Decompress::new(HAS_ZLIB_HEADER));
        state.reset(HAS_ZLIB_HEADER);
        if let Some(filler) = history_filler {
            state.set_dictionary(&[filler; HISTORY_BYTES])?;
        }
        Ok(Decoder { input: self.input(block)?, state: Some(state) })
    }

    /// The file's own bytes, from the offset `from` to the end of the data.
    pub fn input(self, from: u64) -> io::Result<Take<BufReader<File>>> {
        let mut file = File::open(self.file)?;
        file.seek(SeekFrom::Start(from))?;
        let length = self.end - from;
        let buffer_bytes = length.min(64 << 10) as usize;
        Ok(BufReader::with_capacity(buffer_bytes, file).take(length))
    }
}

/// The size and CRC-32 of some inflated data.
#[derive(Default)]
struct Sum {
    size: u64,
    crc: Hasher,
}

impl Sum {
    fn add(&mut self, mut data: impl Read, max_size: u64, progress: impl Fn(u64)) -> io::Result<()> {
        let mut buffer = vec![0; 256 << 10];
        loop {
            let count = data.read(&mut buffer)?;
            if count == 0 || self.size > max_size {
                return Ok(());
            }
            self.crc.update(&buffer[..count]);
            self.size += count as u64;
            progress(count as u64);
        }
    }
}

/// Inflates as it is read. Unlike flate2's own reader, it can go on when it is given more input after running out.
pub struct Decoder {
    input: Take<BufReader<File>>,
    /// `None` only while the decoder is being dropped.
    state: Option<Decompress>,
}

thread_local! {
    /// The state of this thread's last decoder, kept for the next decoder. A state is an aligned block of 47 kB, and
    /// glibc's allocator does not reuse such a block once small blocks lie around it, so memory would grow.
    static SPARE_STATE: Cell<Option<Decompress>> = const { Cell::new(None) };
}

impl Drop for Decoder {
    fn drop(&mut self) {
        SPARE_STATE.set(self.state.take());
    }
}

impl Read for Decoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(state) = &mut self.state else { return Ok(0) };
        loop {
            let read_before = state.total_in();
            let written_before = state.total_out();
            state.decompress(self.input.fill_buf()?, buffer, FlushDecompress::None)?;
            let read = state.total_in() - read_before;
            let written = state.total_out() - written_before;
            self.input.consume(read as usize);
            if written > 0 || read == 0 {
                return Ok(written as usize);
            }
        }
    }
}

#[test]
fn entry_points_give_the_same_bytes_and_damage_gives_none() {
    use std::io::Write;
    // Words that repeat, so that blocks do refer to what came before them.
    let word = |index: u32| (crc32fast::hash(&index.wrapping_mul(index).to_le_bytes()) % 50_000).to_le_bytes();
    let data: Vec<u8> = (0..2 << 20).flat_map(word).collect();
    let mut encoder = flate2::write::DeflateEncoder::new(b"before".to_vec(), flate2::Compression::default());
    encoder.write_all(&data).unwrap();
    let (mut deflated, file) = (encoder.finish().unwrap(), tempfile::NamedTempFile::new().unwrap());
    fs_err::write(&file, &deflated).unwrap();
    let stream = Deflated { file: file.path(), start: 6, end: deflated.len() as u64 };
    let find = || stream.entry_points(1 << 20, data.len() as u64, crc32fast::hash(&data), |_| {});

    let points = find().unwrap();
    assert!(points.iter().any(|point| point.unsettled > 0));
    for point in points {
        let mut rest = Vec::new();
        stream.open(point).unwrap().read_to_end(&mut rest).unwrap();
        assert!(rest == data[point.offset as usize..]);
    }
    deflated[2 << 20] ^= 1;
    fs_err::write(&file, &deflated).unwrap();
    assert!(find().is_none());
}
