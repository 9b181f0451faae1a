//! Where on this machine a library may be taken from.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Request;
use super::binary::Binary;
use super::licences::{self, Licence};
use crate::base::digest::Sha256;
use crate::base::ui;
use crate::binary::audit::{Facts, FileKind};
use crate::binary::loader::{Place, System, Tables};
use crate::elf::source::FileSource;

/// These open their other parts by name, which no table of theirs shows.
const OPENING_THEIR_PARTS: [&str; 3] = ["libcudnn.so", "libnvrtc.so", "libmkl_rt.so"];

/// Real paths.
pub struct Toolchain {
    pub folder: PathBuf,
    pub payload: PathBuf,
    pub prefixes: Vec<PathBuf>,
    /// In the order of the search.
    pub library_dirs: Vec<PathBuf>,
}

/// A library to bundle.
pub struct Library {
    pub path: PathBuf,
    pub facts: Facts,
    /// Its name in the result.
    pub name: String,
    /// Where the report says that it comes from.
    pub origin: String,
    pub licences: Vec<Licence>,
}

pub struct Sources<'a> {
    toolchain: &'a Toolchain,
    library_path: &'a [PathBuf],
}

/// `libyaml-0.so.2` becomes `libyaml-0-1a2b3c4d.so.2`, so that only equal libraries share a name.
pub fn name_with(name: &str, digest: Sha256) -> String {
    let (stem, ending) = name.split_at(name.find(".so").unwrap_or(name.len()));
    format!("{stem}-{digest:.8}{ending}")
}

pub fn read(path: &Path, tables: &Tables) -> Result<Option<Facts>> {
    Facts::read(&path.to_string_lossy(), &Place::on_disk(path), &mut FileSource::open(path)?, tables)
}

impl<'a> Sources<'a> {
    pub fn new(request: &'a Request) -> Self {
        Self { toolchain: &request.toolchain, library_path: &request.library_path }
    }

    /// Whether a folder is the toolchain's or a prefix's.
    pub fn is_ours(&self, folder: &str) -> bool {
        let real = Path::new(folder).canonicalize().unwrap_or_else(|_| folder.into());
        self.toolchain.prefixes.iter().chain([&self.toolchain.folder]).any(|ours| real.starts_with(ours))
    }

    /// What a file's search path names on this machine.
    pub fn own_folders(&self, binary: &Binary) -> Vec<PathBuf> {
        let origin = binary.original.as_deref().and_then(Path::parent);
        let expand = |entry: String| match entry.replace("${ORIGIN}", "$ORIGIN").strip_prefix("$ORIGIN") {
            Some(rest) => Some(origin?.join(rest.trim_start_matches('/'))),
            None => entry.starts_with('/').then(|| entry.into()),
        };
        binary.old_search_path().into_iter().filter_map(expand).chain(binary.inherited_folders.clone()).collect()
    }

    pub fn find(&self, needed: &str, own_folders: &[PathBuf], system: &System) -> Option<(PathBuf, Facts)> {
        let (needed, arch) = (Path::new(needed), system.target.arch);
        let name = needed.file_name()?.to_str()?;
        if system.tables.is_part_of_glibc(name) || name.starts_with("libc.") || name.starts_with("ld-") {
            return None;
        }
        // Only --library-path may lead to the host's own libraries, and nothing to CUDA's stubs.
        let is_hosts = |folder: &Path| {
            let rest = folder.strip_prefix("/usr").or(folder.strip_prefix("/")).unwrap_or(folder);
            ["lib", "lib64", &format!("lib/{arch}-linux-gnu")].iter().any(|dir| rest == Path::new(dir))
        };
        let own = needed.parent().filter(|_| needed.is_absolute()).into_iter().chain(own_folders.iter().map(|f| &**f));
        let own = own.filter_map(|folder| folder.canonicalize().ok()).filter(|folder| !is_hosts(folder));
        let folders = self.library_path.iter().cloned().chain(own).chain(self.toolchain.library_dirs.iter().cloned());
        folders.filter(|folder| !folder.ends_with("stubs")).map(|folder| folder.join(name)).find_map(|path| {
            let facts = path.is_file().then(|| read(&path, system.tables).ok())???;
            (facts.arch == Ok(arch) && facts.kind != FileKind::Object).then_some((path, facts))
        })
    }

    pub fn library(&self, needed: &str, path: &Path, facts: Facts) -> Result<Library> {
        let name = needed.rsplit('/').next().unwrap_or(needed);
        if OPENING_THEIR_PARTS.iter().any(|start| name.starts_with(start)) {
            ui::warn(format_args!("{name} opens more libraries by name as it runs, and those are not bundled"));
            ui::hint("leave it out with --allow, and depend on its maker's package");
        }
        let real = fs_err::canonicalize(path)?;
        let licences = licences::of(name, &real, self.toolchain)?;
        let (name, origin) = (name_with(name, Sha256::of_file(&real)?), path.display().to_string());
        Ok(Library { path: real, facts, name, origin, licences })
    }
}
