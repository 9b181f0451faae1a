//! A copy of a server's own libraries, in a folder that stands for the server's `/`.
//! The model finds libraries in it as the server's loader would, so it also reads the copy's `ld.so.conf`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::Glob;

use super::image::Image;
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::version::Version;
use crate::base::{paths, text};
use crate::catalog::{SymbolVersion, Target};

/// Ends a configuration that includes itself.
const MAX_INCLUDE_DEPTH: usize = 2;

pub struct ServerRoot {
    top: PathBuf,
    arch: Arch,
    /// The folders that the server's loader searches, in order, by their paths on the server.
    folders: Vec<PathBuf>,
    /// Whether the copy has all of the server's libraries. A sysroot may lack some that every server has.
    pub is_whole: bool,
}

impl ServerRoot {
    pub fn whole(top: &Path, arch: Arch) -> Result<Self> {
        Ok(Self { is_whole: true, ..Self::sysroot(top, arch)? })
    }

    pub fn sysroot(top: &Path, arch: Arch) -> Result<Self> {
        let mut root = Self { top: top.to_owned(), arch, folders: Vec::new(), is_whole: false };
        root.read_configuration(Path::new("/etc/ld.so.conf"), 0);
        for built_in in ["lib64", &format!("lib/{arch}-linux-gnu"), "lib"] {
            root.folders.push(Path::new("/").join(built_in));
            root.folders.push(Path::new("/usr").join(built_in));
        }
        if root.library("libc.so.6").is_none() {
            refuse!(
                "{} has no libc.so.6 for {arch} in lib64, usr/lib64 or Debian's folders", top.display();
                "give the folder that stands for the server's /, and check --arch"
            );
        }
        Ok(root)
    }

    /// A library by its name, or by its absolute path on the server.
    pub fn library(&self, name: &str) -> Option<Image> {
        self.folders.iter().find_map(|folder| {
            let path = self.on_host(&folder.join(name))?;
            Image::open(&path, self.arch).ok()
        })
    }

    pub fn glibc(&self) -> Version {
        self.newest_version("libc.so.6", "GLIBC").unwrap_or(Version::new(2, 0))
    }

    /// The target `like`, with the newest symbol versions that this server's libraries really have.
    pub fn describe(&self, like: Target) -> Target {
        let mut target = Target { glibc: self.glibc(), ..like };
        for (family, ceiling) in &mut target.ceilings {
            let library = match &**family {
                "GCC" => "libgcc_s.so.1",
                "ZLIB" => "libz.so.1",
                _ => "libstdc++.so.6",
            };
            if let Some(newest) = self.newest_version(library, family) {
                *ceiling = newest;
            }
        }
        target
    }

    /// The highest number among a library's versions of one family, such as 3.4.19 for `GLIBCXX`.
    fn newest_version(&self, library: &str, family: &str) -> Option<Version> {
        let image = self.library(library)?;
        let versions = image.own_versions().filter_map(SymbolVersion::parse);
        let of_family = versions.filter(|version| version.family == family);
        of_family.filter_map(|version| version.number).max()
    }

    /// Adds the folders that a file like `ld.so.conf` lists. A file that cannot be read lists none.
    fn read_configuration(&mut self, path_on_server: &Path, depth: usize) {
        let Some(path) = self.on_host(path_on_server) else { return };
        if depth > MAX_INCLUDE_DEPTH || !path.is_file() {
            return;
        }
        for line in text::read(&path).unwrap_or_default().lines() {
            let without_comment = line.split('#').next().unwrap_or_default().trim();
            if let Some(pattern) = without_comment.strip_prefix("include ") {
                let pattern = path_on_server.with_file_name(pattern.trim());
                for included in self.files_matching(&pattern).unwrap_or_default() {
                    self.read_configuration(&included, depth + 1);
                }
            } else if without_comment.starts_with('/') {
                self.folders.push(without_comment.into());
            }
        }
    }

    /// The paths on the server that match a pattern with wildcards in its last part.
    fn files_matching(&self, pattern: &Path) -> Option<Vec<PathBuf>> {
        let folder = pattern.parent()?;
        let name_pattern = pattern.file_name()?.to_str()?;
        let matcher = Glob::new(name_pattern).ok()?.compile_matcher();
        let mut matching = Vec::new();
        for (name, _) in paths::entries(&self.on_host(folder)?) {
            if matcher.is_match(&name) {
                matching.push(folder.join(name));
            }
        }
        Some(matching)
    }

    /// Where a path of the server lies on the host. Absolute links stay inside the copy.
    fn on_host(&self, path_on_server: &Path) -> Option<PathBuf> {
        let link_text = |path: &Path| paths::below(&self.top, path).read_link().ok();
        let real_path = paths::follow_links_in_tree(path_on_server, link_text)?;
        Some(paths::below(&self.top, &real_path))
    }
}
