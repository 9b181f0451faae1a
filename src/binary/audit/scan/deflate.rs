//! Inflates one large deflate stream on several cores, and finds places from which to read it again.
//!
//! Deflate has no index, and each block refers to the 32 KiB before it. But a block that starts on a
//! whole byte can be found by trying, and after a while its output no longer depends on what came
//! before. These are guesses; the stream's size and CRC-32 prove them.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::path::Path;

use crc32fast::Hasher;
use flate2::{Decompress, FlushDecompress};

use crate::base::parallel;

const HISTORY_BYTES: usize = 32 << 10;
const MAX_SEARCHED_BYTES: u64 = 2 << 20;
const MAX_UNSETTLED_BYTES: u64 = 4 << 20;

/// Raw deflate data at `start..end` of a file.
#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub file: &'a Path,
    pub start: u64,
    pub end: u64,
}

#[derive(Clone, Copy)]
pub struct EntryPoint {
    block: u64,
    /// How much of the block's output, and what follows it, may depend on earlier data.
    unsettled: u64,
    /// Where in the inflated data the first reliable byte lies.
    pub offset: u64,
}

impl Stream<'_> {
    pub fn beginning(self) -> EntryPoint {
        EntryPoint { block: self.start, unsettled: 0, offset: 0 }
    }

    /// The inflated data from `point.offset` on.
    pub fn open(self, point: EntryPoint) -> io::Result<Decoder> {
        let mut decoder = self.decoder(point.block, (point.block > self.start).then_some(0))?;
        io::copy(&mut (&mut decoder).take(point.unsettled), &mut io::sink())?;
        Ok(decoder)
    }

    /// Points about `spacing` bytes apart. `None` unless they give data of this size and CRC.
    pub fn entry_points(
        self,
        spacing: u64,
        size: u64,
        crc: u32,
        progress: impl Fn(u64) + Sync,
    ) -> Option<Vec<EntryPoint>> {
        let guesses: Vec<_> = (self.start..self.end).step_by(spacing as usize).skip(1).collect();
        let found = parallel::try_map(&guesses, parallel::cores(), |from| {
            Ok(Self { end: self.end.min(from + spacing), ..self }.find_point(*from)?)
        })
        .ok()?;
        let mut points: Vec<_> = [self.beginning()].into_iter().chain(found.into_iter().flatten()).collect();
        let spans: Vec<_> = (0..points.len()).map(|index| (points[index], points.get(index + 1).copied())).collect();
        let sums =
            parallel::try_map(&spans, parallel::cores(), |(from, to)| Ok(self.sum(*from, *to, size, &progress)?));

        let (mut whole, mut offset) = (Hasher::new(), 0);
        for (point, (length, sum)) in points.iter_mut().zip(sums.ok()?) {
            point.offset = offset;
            offset += length;
            whole.combine(&sum);
        }
        (offset == size && whole.finalize() == crc).then_some(points)
    }

    /// The length and CRC of the data between two points.
    fn sum(
        self,
        from: EntryPoint,
        to: Option<EntryPoint>,
        limit: u64,
        progress: impl Fn(u64),
    ) -> io::Result<(u64, Hasher)> {
        let (mut length, mut sum, mut buffer) = (0, Hasher::new(), vec![0; 256 << 10]);
        let mut add = |data: &mut dyn Read| loop {
            let count = data.read(&mut buffer)?;
            if count == 0 || length > limit {
                return io::Result::Ok(());
            }
            sum.update(&buffer[..count]);
            length += count as u64;
            progress(count as u64);
        };
        let end = to.map_or(self.end, |to| to.block);
        let mut decoder = Self { end, ..self }.open(from)?;
        add(&mut decoder)?;
        decoder.input.set_limit(self.end - end);
        add(&mut decoder.take(to.map_or(0, |to| to.unsettled)))?;
        Ok((length, sum))
    }

    /// The first block after `from`, if it settles soon.
    fn find_point(self, from: u64) -> io::Result<Option<EntryPoint>> {
        let mut bytes = Vec::new();
        self.input(from)?.take(MAX_SEARCHED_BYTES).read_to_end(&mut bytes)?;
        let mut probe = Decompress::new(false);
        let has_valid_header = |at: &usize| {
            probe.reset(false);
            probe.decompress(&bytes[*at..], &mut [], FlushDecompress::None).is_ok()
        };
        // The first three bits say: not the last block, and with codes of its own.
        let found = (0..bytes.len()).filter(|at| bytes[*at] & 0b111 == 0b100).find(has_valid_header);
        Ok(found.and_then(|at| self.settle(from + at as u64).ok()?))
    }

    /// Inflates after two different histories, until the outputs have agreed for a history's length.
    fn settle(self, block: u64) -> io::Result<Option<EntryPoint>> {
        let (mut first, mut second) = (self.decoder(block, Some(0))?, self.decoder(block, Some(0xff))?);
        let (mut one, mut other) = ([0; HISTORY_BYTES], [0; HISTORY_BYTES]);
        for unsettled in (0..MAX_UNSETTLED_BYTES).step_by(HISTORY_BYTES) {
            first.read_exact(&mut one)?;
            second.read_exact(&mut other)?;
            if one == other {
                return Ok(Some(EntryPoint { block, unsettled, offset: 0 }));
            }
        }
        Ok(None)
    }

    fn decoder(self, block: u64, history: Option<u8>) -> io::Result<Decoder> {
        let mut state = SPARE_STATE.take().unwrap_or_else(|| Decompress::new(false));
        state.reset(false);
        if let Some(filler) = history {
            state.set_dictionary(&[filler; HISTORY_BYTES])?;
        }
        Ok(Decoder { input: self.input(block)?, state: Some(state) })
    }

    pub fn input(self, from: u64) -> io::Result<Take<BufReader<File>>> {
        let (mut file, length) = (File::open(self.file)?, self.end - from);
        file.seek(SeekFrom::Start(from))?;
        Ok(BufReader::with_capacity(length.min(64 << 10) as usize, file).take(length))
    }
}

/// Unlike flate2's own reader, it can go on after its input has run out.
pub struct Decoder {
    input: Take<BufReader<File>>,
    /// `None` once it is dropped.
    state: Option<Decompress>,
}

thread_local! {
    /// A state is 47 kB and aligned, and glibc's allocator does not reuse such a block once small ones lie around it.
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
            let (read, written) = (state.total_in(), state.total_out());
            state.decompress(self.input.fill_buf()?, buffer, FlushDecompress::None)?;
            let (read, written) = (state.total_in() - read, state.total_out() - written);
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
    let stream = Stream { file: file.path(), start: 6, end: deflated.len() as u64 };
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
