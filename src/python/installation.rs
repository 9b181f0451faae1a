//! A pinned Python, unpacked: the interpreter, its standard library and headers, and the libraries that it loads.
//!
//! pip is unpacked into the installation too, and every virtual environment uses that copy until it installs its own.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err::os::unix::fs::{OpenOptionsExt, symlink};
use globset::GlobSet;
use walkdir::WalkDir;

use super::placeholder::{LONGEST_FOLDER, PackagePaths};
use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::base::names::InnerPath;
use crate::base::version::Version;
use crate::base::{modes, parallel, paths, ui};
use crate::catalog::{PinnedPython, PythonContents, PythonName, Pythons};
use crate::fetch::Archive;
use crate::fetch::archive::{self, Content};
use crate::fetch::store::{Cache, Store};

pub const CROSS_BUILD_MODULE: &str = "_forge_cross_build";
const CROSS_BUILD_SCRIPT: &str = include_str!("scripts/cross_build.py");
/// Lists the files of a cached installation, so that a missing file is noticed.
const FILE_LIST: &str = "FILES";

pub struct Installation {
    /// An absolute path.
    pub folder: PathBuf,
    pub name: PythonName,
    pub version: Version,
    /// While this file is open, `cache clean` leaves the installation alone.
    _in_use: Option<File>,
}

impl Installation {
    /// Unpacks the Python into `staged`, as the Python must be once that folder has been renamed to `folder`.
    pub fn stage(python: &PinnedPython, store: &Store, staged: &Path, folder: &Path) -> Result<Self> {
        let final_folder = checked_name(folder)?;
        let contents = Pythons::load()?.contents;
        let keep = paths::globs(&[contents.keep.as_slice(), &python.also_keep].concat())?;
        let unpacker = Unpacker { keep, drop: paths::globs(&contents.drop)?, staged, final_folder };
        let files = store.archives(&python.archives)?;
        let archives: Vec<_> = python.archives.iter().zip(&files).collect();
        parallel::try_map(&archives, parallel::cores(), |(archive, file)| {
            unpacker.unpack(archive, file).with_context(|| format!("cannot unpack {}", archive.name))
        })?;

        let standard_library = staged.join(library_folder(python.name));
        replace_build_settings(&standard_library, &contents)?;
        unpack_pip(&standard_library, &staged.join("pip"))?;
        fs_err::write(standard_library.join(format!("{CROSS_BUILD_MODULE}.py")), CROSS_BUILD_SCRIPT)?;
        // This reaches the environments that other tools make, such as `build` and uv.
        fs_err::write(standard_library.join("sitecustomize.py"), format!("import {CROSS_BUILD_MODULE}\n"))?;
        Ok(Self::at(folder, python, None))
    }

    /// The cache's installation of this Python, which is made on first use.
    pub fn cached(python: &PinnedPython, store: &Store) -> Result<Self> {
        let entry = store.cache.python(identity(python, &store.cache)?);
        let provide = || {
            let folder = paths::real_path(&entry)?;
            let fill = |staged: &Path| stage_with_file_list(python, store, staged, &folder);
            let in_use = store.cache.provide_folder(&entry, is_whole, fill)?;
            anyhow::Ok(Self::at(&folder, python, Some(in_use.lock)))
        };
        modes::with_standard(provide).with_context(|| format!("cannot get Python {}", python.name))
    }

    fn at(folder: &Path, python: &PinnedPython, in_use: Option<File>) -> Self {
        Self { folder: folder.to_owned(), name: python.name, version: python.version, _in_use: in_use }
    }

    pub fn interpreter(&self) -> PathBuf {
        self.folder.join(format!("bin/python{}", self.name.series))
    }

    /// The folder from which pip can be imported.
    pub fn pip_folder(&self) -> PathBuf {
        self.folder.join("pip")
    }
}

/// The standard library's folder in an installation, and the folder of `site-packages` in an environment.
pub fn library_folder(name: PythonName) -> String {
    format!("lib/python{name}")
}

/// The folder's name goes into string literals of Python and C, and into search paths, with no escaping.
fn checked_name(folder: &Path) -> Result<&str> {
    let is_special = |character: char| character.is_control() || "\"'\\`$:".contains(character);
    match folder.to_str() {
        Some(name) if name.len() <= LONGEST_FOLDER && !name.contains(is_special) => Ok(name),
        _ => refuse!(
            "Python cannot be installed in {}", ui::one_line(&folder.to_string_lossy());
            "choose a path of at most {LONGEST_FOLDER} bytes of UTF-8, with no quote, backslash, colon or $"
        ),
    }
}

/// A digest of all that decides an installation's files. Some of the files name the cache's own path.
fn identity(python: &PinnedPython, cache: &Cache) -> Result<Sha256> {
    let cache_folder = paths::real_path(cache.root())?;
    let contents = (Pythons::load()?.contents, &python.also_keep);
    let inputs = (&python.archives, contents, CROSS_BUILD_SCRIPT, cache_folder.to_string_lossy());
    Ok(Sha256::of(serde_json::to_vec(&inputs)?))
}

/// Clusters purge old files from the disks where caches lie.
fn is_whole(folder: &Path) -> bool {
    let Ok(listed) = fs_err::read_to_string(folder.join(FILE_LIST)) else { return false };
    listed.lines().all(|file| folder.join(file).exists())
}

fn stage_with_file_list(python: &PinnedPython, store: &Store, staged: &Path, folder: &Path) -> Result<()> {
    Installation::stage(python, store, staged, folder)?;
    let mut listed = String::new();
    for entry in WalkDir::new(staged) {
        let entry = entry?;
        if entry.file_type().is_file() {
            listed += &format!("{}\n", entry.path().strip_prefix(staged)?.display());
        }
    }
    Ok(fs_err::write(staged.join(FILE_LIST), listed)?)
}

struct Unpacker<'a> {
    keep: GlobSet,
    drop: GlobSet,
    staged: &'a Path,
    final_folder: &'a str,
}

impl Unpacker<'_> {
    fn unpack(&self, archive: &Archive, file: &File) -> Result<()> {
        let mut package_paths: Option<PackagePaths> = None;
        archive::read(file, &archive.name, &mut |path, content| match content {
            Content::File { data, .. } if &*path == "info/paths.json" => {
                package_paths = Some(serde_json::from_str(&io::read_to_string(data)?)?);
                Ok(())
            }
            _ => match self.place_for(&path, archive) {
                Some(place) => self.write(&place, content),
                None => Ok(()),
            },
        })?;
        package_paths.context("it has no info/paths.json")?.replace_placeholders(self.staged, self.final_folder)
    }

    /// `None` for a file that is left out.
    fn place_for(&self, path: &InnerPath, archive: &Archive) -> Option<PathBuf> {
        if let Some(licence) = path.strip_prefix("info/licenses/") {
            return Some(self.staged.join("share/licenses").join(archive.package()).join(licence));
        }
        let is_kept = self.keep.is_match(path) && !self.drop.is_match(path);
        is_kept.then(|| self.staged.join(path))
    }

    fn write(&self, place: &Path, content: Content) -> Result<()> {
        fs_err::create_dir_all(place.with_file_name(""))?;
        match content {
            Content::File { data, executable } => write_file(place, data, executable)?,
            Content::Symlink(text) => symlink(text, place)?,
            Content::HardLink(original) => drop(fs_err::copy(self.staged.join(original), place)?),
        }
        Ok(())
    }
}

/// Creates a file that does not exist yet.
pub fn write_file(path: &Path, data: &mut dyn io::Read, is_executable: bool) -> io::Result<()> {
    let mode = if is_executable { 0o777 } else { 0o666 };
    let file = fs_err::OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    let mut buffered = io::BufWriter::with_capacity(128 << 10, file);
    io::copy(data, &mut buffered)?;
    buffered.flush()
}

/// `sysconfig` reads its values from a generated module. A statement at that module's end replaces some of them.
fn replace_build_settings(standard_library: &Path, contents: &PythonContents) -> Result<()> {
    let modules = paths::entries(standard_library);
    let found = modules.iter().find(|(name, _)| name.starts_with("_sysconfigdata_"));
    let (_, module) = found.context("Python's archive has no settings for sysconfig")?;
    let settings = serde_json::to_string_pretty(&contents.build_settings)?;
    let mut file = fs_err::OpenOptions::new().append(true).open(module)?;
    Ok(writeln!(file, "\nbuild_time_vars.update({settings})")?)
}

/// Every CPython carries a wheel of pip.
fn unpack_pip(standard_library: &Path, folder: &Path) -> Result<()> {
    let wheels = paths::entries(&standard_library.join("ensurepip/_bundled"));
    let (_, wheel) = wheels.iter().find(|(name, _)| name.starts_with("pip-")).context("Python's archive has no pip")?;
    Ok(zip::ZipArchive::new(io::BufReader::new(fs_err::File::open(wheel)?))?.extract(folder)?)
}
