//! An assembled payload as one file in the cache, so that a second toolchain needs no unpacking.
//! It is copied out, never hard-linked: damage to an output must not reach the cache.
//!
//! Layout: a line with the manifest's SHA-256 and length, the manifest, then each file in its order.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::manifest::{Entry, Manifest};
use super::tree::write_file;
use crate::base::digest::Sha256;
use crate::base::{error, exclusive, parallel, ui};
use crate::store::Cache;

pub fn save(cache: &Cache, snapshot: &Path, manifest: &Manifest, payload: &Path) -> Result<()> {
    cache.prepare_for(snapshot)?;
    let partial = Cache::partial(snapshot);
    let mut file = exclusive::acquire_file(&partial, "the cache")?;
    let mut write = || -> io::Result<()> {
        file.set_len(0)?;
        file.write_all(format!("{} {}\n{}", manifest.digest(), manifest.text().len(), manifest.text()).as_bytes())?;
        for (path, _) in manifest.entries.iter().filter(|(_, entry)| matches!(entry, Entry::File { .. })) {
            io::copy(&mut std::fs::File::open(payload.join(path))?, &mut file)?;
        }
        fs_err::rename(&partial, snapshot)
    };
    write().inspect_err(|_| drop(fs_err::remove_file(&partial)))?;
    Ok(cache.drop_old_payloads()?)
}

/// `None`, with nothing left at `payload`, if there is no intact snapshot with this digest.
pub fn restore(snapshot: &Path, digest: Option<Sha256>, payload: &Path) -> Result<Option<Manifest>> {
    if !snapshot.is_file() {
        return Ok(None);
    }
    let restored = read_manifest(snapshot).and_then(|(manifest, start)| {
        let is_wanted = digest.is_none_or(|digest| digest == manifest.digest());
        is_wanted.then(|| copy_out(snapshot, &manifest, start, payload).map(|()| manifest)).transpose()
    });
    match restored {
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

fn read_manifest(snapshot: &Path) -> Result<(Manifest, u64)> {
    let mut file = BufReader::new(fs_err::File::open(snapshot)?);
    let (mut head, mut text) = (String::new(), String::new());
    (&mut file).take(100).read_line(&mut head)?;
    let (digest, length) = head.trim_end().split_once(' ').context("it is damaged")?;
    file.take(length.parse()?).read_to_string(&mut text)?;
    ensure!(Sha256::of(&text).to_string() == digest, "it is damaged");
    let start = (head.len() + text.len()) as u64;
    Ok((Manifest::parse(text)?, start))
}

fn copy_out(snapshot: &Path, manifest: &Manifest, mut offset: u64, payload: &Path) -> Result<()> {
    const BATCH_BYTES: u64 = 4 << 20;
    let folders: BTreeSet<_> = manifest.entries.keys().map(|path| path.folder()).collect();
    folders.iter().try_for_each(|folder| fs_err::create_dir_all(payload.join(folder)))?;

    // Neighbours go to one thread: they are one read, and threads do not contend for a folder.
    let mut batches: Vec<(u64, Vec<_>)> = Vec::new();
    for (path, entry) in &manifest.entries {
        let Entry::File { size, executable, .. } = *entry else { continue };
        let file = (path, entry, size, executable);
        match batches.last_mut().filter(|(start, _)| offset - start < BATCH_BYTES && size < BATCH_BYTES) {
            Some((_, batch)) => batch.push(file),
            None => batches.push((offset, vec![file])),
        }
        offset = offset.saturating_add(size);
    }
    parallel::try_map(&batches, parallel::cores(), |(start, batch)| {
        let mut reader = BufReader::with_capacity(64 << 10, fs_err::File::open(snapshot)?);
        reader.seek(SeekFrom::Start(*start))?;
        for &(path, entry, size, executable) in batch {
            ensure!(
                write_file(&payload.join(path), &mut (&mut reader).take(size), executable)? == *entry,
                "it is damaged"
            );
        }
        Ok(())
    })?;
    manifest.write_links_and_self(payload)
}
