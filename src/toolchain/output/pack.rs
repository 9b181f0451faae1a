//! A toolchain as one archive, whose bytes depend on nothing but its files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::Result;
use tar::{EntryType, Header};

use super::{payload, script_dates};
use crate::base::error::refuse;
use crate::base::text;
use crate::toolchain::assemble::{Entry, Manifest};
use crate::toolchain::lock::{self, Lock};
use crate::toolchain::render;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Xz,
    Zstd,
}

impl Compression {
    pub fn of(file: &Path) -> Result<Self> {
        let name = file.to_string_lossy().to_lowercase();
        let endings = [(".tar.gz", Self::Gzip), (".tgz", Self::Gzip), (".tar.xz", Self::Xz), (".tar.zst", Self::Zstd)];
        match endings.into_iter().find(|(ending, _)| name.ends_with(ending)) {
            Some((_, compression)) => Ok(compression),
            None => {
                refuse!("cannot tell the format of {}", file.display(); "end its name with .tar.gz, .tar.xz or .tar.zst")
            }
        }
    }
}

pub fn write(toolchain: &Path, lock: &Lock, manifest: &Manifest, compression: Compression, file: &File) -> Result<()> {
    let file = BufWriter::new(file);
    let tar = |stream: &mut dyn Write| write_tar(toolchain, lock, manifest, stream);
    let mut file = match compression {
        Compression::Gzip => {
            let mut stream = flate2::write::GzEncoder::new(file, flate2::Compression::default());
            tar(&mut stream)?;
            stream.finish()?
        }
        Compression::Xz => {
            let mut stream = xz2::write::XzEncoder::new(file, 3);
            tar(&mut stream)?;
            stream.finish()?
        }
        Compression::Zstd => {
            let mut stream = zstd::Encoder::new(file, 9)?;
            tar(&mut stream)?;
            stream.finish()?
        }
    };
    Ok(file.flush()?)
}

fn write_tar(toolchain: &Path, lock: &Lock, manifest: &Manifest, stream: &mut dyn Write) -> Result<()> {
    let top = Path::new(&lock.spec().config_name()).to_owned();
    let mut tar = tar::Builder::new(stream);
    let mut texts = BTreeMap::new();
    for path in lock.files.keys().map(|path| &**path).chain([lock::FILE_NAME]) {
        texts.insert(path.to_owned(), text::read(&toolchain.join(path))?);
    }
    texts.insert("MODULE.bazel".into(), render::packed_module_file(&lock.payload)?);
    texts.extend(manifest.own_files().map(|(name, text)| (format!("{}/{name}", payload::FOLDER), text)));
    for (path, text) in texts {
        let mut header = header(EntryType::Regular, text.len() as u64, render::is_script(&text));
        header.set_mtime(script_dates::of(lock, &[], &path));
        tar.append_data(&mut header, top.join(path), text.as_bytes())?;
    }
    for (path, entry) in &manifest.entries {
        let path = Path::new(payload::FOLDER).join(path);
        let (on_disk, name) = (toolchain.join(&path), top.join(&path));
        match *entry {
            Entry::File { size, executable, .. } => {
                tar.append_data(&mut header(EntryType::Regular, size, executable), name, fs_err::File::open(on_disk)?)?;
            }
            Entry::Link(_) => {
                tar.append_link(&mut header(EntryType::Symlink, 0, true), name, fs_err::read_link(on_disk)?)?
            }
        }
    }
    Ok(tar.finish()?)
}

fn header(kind: EntryType, size: u64, executable: bool) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(size);
    header.set_mode(if executable { 0o755 } else { 0o644 });
    header.set_mtime(script_dates::ORDINARY);
    header.set_uid(0);
    header.set_gid(0);
    header
}
