//! A copy of a server's own libraries, in a folder that stands for its `/`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::Glob;

use super::image::Image;
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::paths::entries;
use crate::base::paths::follow_links_in_tree;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::{SymbolVersion, Target};

const MAX_INCLUDE_DEPTH: usize = 2;

pub struct ServerRoot {
    top: PathBuf,
    arch: Arch,
    /// In the order of the search.
    folders: Vec<PathBuf>,
    /// A sysroot is not: it may lack libraries that every server has.
    pub is_whole: bool,
}

impl ServerRoot {
    pub fn open(top: &Path, arch: Arch, is_whole: bool) -> Result<Self> {
        let mut root = Self { top: top.to_owned(), arch, folders: Vec::new(), is_whole };
        root.read_configuration(Path::new("/etc/ld.so.conf"), 0);
        for name in ["lib64".to_owned(), format!("lib/{arch}-linux-gnu"), "lib".to_owned()] {
            root.folders.extend(["/", "/usr"].map(|prefix| Path::new(prefix).join(&name)));
        }
        if root.library("libc.so.6").is_none() {
            refuse!(
                "{} has no libc.so.6 for {arch} in lib64, usr/lib64 or Debian's folders", top.display();
                "give the folder that stands for the server's /, and check --arch"
            );
        }
        Ok(root)
    }

    /// A library by its name, or by its absolute path.
    pub fn library(&self, name: &str) -> Option<Image> {
        self.folders.iter().find_map(|folder| Image::open(&self.on_disk(&folder.join(name))?, self.arch).ok())
    }

    pub fn glibc(&self) -> Version {
        self.newest_version("libc.so.6", "GLIBC").unwrap_or(Version::new(2, 0))
    }

    /// `like`, with the versions that this server's libraries have.
    pub fn describe(&self, like: Target) -> Target {
        let mut target = Target { glibc: self.glibc(), ..like };
        for (family, ceiling) in &mut target.ceilings {
            let library = match &**family {
                "GCC" => "libgcc_s.so.1",
                "ZLIB" => "libz.so.1",
                _ => "libstdc++.so.6",
            };
            *ceiling = self.newest_version(library, family).unwrap_or(*ceiling);
        }
        target
    }

    fn newest_version(&self, library: &str, family: &str) -> Option<Version> {
        let image = self.library(library)?;
        let versions = image.own_versions().filter_map(SymbolVersion::parse);
        versions.filter(|version| version.family == family).filter_map(|version| version.number).max()
    }

    fn read_configuration(&mut self, path: &Path, depth: usize) {
        let readable = self.on_disk(path).filter(|path| path.is_file() && depth <= MAX_INCLUDE_DEPTH);
        let lines = readable.and_then(|path| text::read(&path).ok()).unwrap_or_default();
        for line in lines.lines().filter_map(|line| line.split('#').next()).map(str::trim) {
            if let Some(pattern) = line.strip_prefix("include ") {
                for included in self.matching(&path.with_file_name(pattern.trim())).unwrap_or_default() {
                    self.read_configuration(&included, depth + 1);
                }
            } else if line.starts_with('/') {
                self.folders.push(line.into());
            }
        }
    }

    fn matching(&self, pattern: &Path) -> Option<Vec<PathBuf>> {
        let (folder, glob) = (pattern.parent()?, Glob::new(pattern.file_name()?.to_str()?).ok()?.compile_matcher());
        let names = entries(&self.on_disk(folder)?).into_iter().map(|(name, _)| name);
        Some(names.filter(|name| glob.is_match(name)).map(|name| folder.join(name)).collect())
    }

    /// Absolute links stay inside the copy.
    fn on_disk(&self, path: &Path) -> Option<PathBuf> {
        let below_top = |path: &Path| self.top.join(path.strip_prefix("/").unwrap_or(path));
        Some(below_top(&follow_links_in_tree(path, |path| below_top(path).read_link().ok())?))
    }
}
