//! An assembled payload as one file in the cache, so that a second toolchain needs no unpacking.
//! It is copied out, never hard-linked: damage to an output must not reach the cache.
//!
//! The file holds a line with the manifest's SHA-256 and length, the manifest, and then the payload's files in the
//! manifest's order. Each of these files is followed by its CRC-32.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use crc32fast::Hasher;
use fs_err::OpenOptions;
use rustix::fs::{FallocateFlags, fallocate};

use super::manifest::{Entry, Manifest};
use super::tree::create_file;
use crate::base::digest::{Sha256, copy_hashed};
use crate::base::names::InnerPath;
use crate::base::{error, parallel, ui};
use crate::fetch::store::Cache;

/// A second copy of a larger payload costs more disk and time than it saves.
const MAX_SAVED_BYTES: u64 = 1 << 30;
const BATCH_BYTES: u64 = 4 << 20;
const BUFFER_BYTES: usize = 256 << 10;
const CRC_BYTES: u64 = 4;
/// The first line has 64 hexadecimal digits, a space and a length. Only a damaged snapshot has a longer line.
const MAX_FIRST_LINE_BYTES: u64 = 100;

/// Neighbouring files, which one thread handles. The thread then reads one stretch of the snapshot, and seldom
/// contends with another thread for a folder.
struct Batch<'a> {
    /// The position of the first file in the snapshot.
    start: u64,
    files: Vec<StoredFile<'a>>,
}

struct StoredFile<'a> {
    path: &'a InnerPath,
    sha256: Sha256,
    size: u64,
    executable: bool,
}

/// Writes the folder `payload` to the cache entry `snapshot`, and drops the payloads that the cache no longer keeps.
pub fn save(cache: &Cache, snapshot: &Path, manifest: &Manifest, payload: &Path) -> Result<()> {
    if manifest.size() > MAX_SAVED_BYTES {
        return Ok(());
    }
    // If another run is writing this snapshot, the user is told what this run waits for.
    let what_is_waited_for = "the cache";
    let mut locked_file = cache.begin(snapshot, what_is_waited_for)?;
    if let Err(failure) = write_snapshot(&mut locked_file, snapshot, manifest, payload) {
        let _ = fs_err::remove_file(Cache::partial(snapshot));
        return Err(failure);
    }
    Ok(cache.drop_old_payloads()?)
}

/// Fills `file`, which is the snapshot's partial file, and renames it into place.
fn write_snapshot(file: &mut std::fs::File, snapshot: &Path, manifest: &Manifest, payload: &Path) -> Result<()> {
    let partial = Cache::partial(snapshot);
    let head = format!("{} {}\n{}", manifest.digest(), manifest.text().len(), manifest.text());
    file.set_len(0)?;
    // Writing into reserved space is quicker, but not every file system can reserve it.
    let _ = fallocate(&*file, FallocateFlags::KEEP_SIZE, 0, manifest.size());
    file.write_all(head.as_bytes())?;
    let batches = batches(manifest, head.len() as u64);
    parallel::try_map(&batches, parallel::cores(), |batch| write_batch(batch, payload, &partial))?;
    Ok(fs_err::rename(&partial, snapshot)?)
}

fn write_batch(batch: &Batch, payload: &Path, partial: &Path) -> Result<()> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, OpenOptions::new().write(true).open(partial)?);
    writer.seek(SeekFrom::Start(batch.start))?;
    for stored in &batch.files {
        let data = BufReader::with_capacity(BUFFER_BYTES, fs_err::File::open(payload.join(stored.path))?);
        let mut summing = CrcWriter { writer: &mut writer, crc: Hasher::new() };
        copy_buffered(data, &mut summing)?;
        let crc = summing.crc.finalize();
        writer.write_all(&crc.to_le_bytes())?;
    }
    Ok(writer.flush()?)
}

/// Dates the snapshot, if there is one. The cache drops payloads by this date, and a read-only cache drops none.
pub fn note_use(snapshot: &Path) {
    let _ = std::fs::File::open(snapshot).and_then(|file| file.set_modified(SystemTime::now()));
}

/// Creates the folder `payload` from the snapshot. Returns `None`, with nothing left at `payload`, if the snapshot is
/// missing or damaged, or if a `digest` is given and the snapshot has another.
pub fn restore(snapshot: &Path, digest: Option<Sha256>, payload: &Path) -> Result<Option<Manifest>> {
    if !snapshot.is_file() {
        return Ok(None);
    }
    match copy_out_if_wanted(snapshot, digest, payload) {
        // A full disk is no damage to the snapshot, and assembling the payload again would fail too.
        Err(failure) if !error::is_disk_full(&failure) => {
            ui::warn(format_args!("a cached payload is unusable ({}); assembling it again", error::one_line(&failure)));
            if payload.exists() {
                fs_err::remove_dir_all(payload)?;
            }
            Ok(None)
        }
        other => other,
    }
}

fn copy_out_if_wanted(snapshot: &Path, digest: Option<Sha256>, payload: &Path) -> Result<Option<Manifest>> {
    let (manifest, files_start) = read_manifest(snapshot)?;
    if digest.is_some_and(|digest| digest != manifest.digest()) {
        return Ok(None);
    }
    let check_sha256 = digest.is_some();
    copy_out(snapshot, &manifest, files_start, check_sha256, payload)?;
    Ok(Some(manifest))
}

/// The snapshot's manifest, and the position in the snapshot at which the files start.
fn read_manifest(snapshot: &Path) -> Result<(Manifest, u64)> {
    let mut file = BufReader::new(fs_err::File::open(snapshot)?);
    let (mut first_line, mut text) = (String::new(), String::new());
    (&mut file).take(MAX_FIRST_LINE_BYTES).read_line(&mut first_line)?;
    let (digest, length) = first_line.trim_end().split_once(' ').context("it is damaged")?;
    file.take(length.parse()?).read_to_string(&mut text)?;
    ensure!(Sha256::of(&text).to_string() == digest, "it is damaged");
    let start = (first_line.len() + text.len()) as u64;
    Ok((Manifest::parse(text)?, start))
}

/// Writes the payload's files. If a `forge.lock` has named the manifest's digest, that lock vouches for each file's
/// SHA-256, so the SHA-256 is checked. Otherwise the snapshot only vouches for itself, and the CRC finds damage in a
/// fraction of the time.
fn copy_out(snapshot: &Path, manifest: &Manifest, start: u64, check_sha256: bool, payload: &Path) -> Result<()> {
    let folders: BTreeSet<_> = manifest.entries.keys().map(|path| path.folder()).collect();
    for folder in folders {
        fs_err::create_dir_all(payload.join(folder))?;
    }
    parallel::try_map(&batches(manifest, start), parallel::cores(), |batch| {
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, fs_err::File::open(snapshot)?);
        reader.seek(SeekFrom::Start(batch.start))?;
        for stored in &batch.files {
            let data = (&mut reader).take(stored.size);
            let mut file =
                CrcWriter { writer: create_file(&payload.join(stored.path), stored.executable)?, crc: Hasher::new() };
            if check_sha256 {
                let (sha256, _) = copy_hashed(data, &mut file)?;
                ensure!(sha256 == stored.sha256, "it is damaged");
            } else {
                copy_buffered(data, &mut file)?;
            }
            let mut crc = [0; CRC_BYTES as usize];
            reader.read_exact(&mut crc)?;
            ensure!(crc == file.crc.finalize().to_le_bytes(), "it is damaged");
        }
        Ok(())
    })?;
    manifest.write_links_and_self(payload)
}

/// Keeps the CRC of what is written.
struct CrcWriter<W> {
    writer: W,
    crc: Hasher,
}

impl<W: Write> Write for CrcWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.writer.write(bytes)?;
        self.crc.update(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}

/// `io::copy` would pass everything through a small buffer of its own.
fn copy_buffered(mut from: impl BufRead, to: &mut impl Write) -> io::Result<()> {
    while let chunk @ [_, ..] = from.fill_buf()? {
        let count = chunk.len();
        to.write_all(chunk)?;
        from.consume(count);
    }
    Ok(())
}

/// Groups the manifest's files, of which the first is at `start` in the snapshot. A large file starts a new batch.
fn batches(manifest: &Manifest, mut start: u64) -> Vec<Batch<'_>> {
    let mut batches: Vec<Batch> = Vec::new();
    for (path, entry) in &manifest.entries {
        let Entry::File { sha256, size, executable } = *entry else { continue };
        let stored = StoredFile { path, sha256, size, executable };
        match batches.last_mut() {
            Some(batch) if start - batch.start < BATCH_BYTES && size < BATCH_BYTES => batch.files.push(stored),
            _ => batches.push(Batch { start, files: vec![stored] }),
        }
        start = start.saturating_add(size).saturating_add(CRC_BYTES);
    }
    batches
}
