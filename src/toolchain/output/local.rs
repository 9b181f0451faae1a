//! The files that hold this machine's paths: `local/` and `local.bazelrc`. Git ignores them, `pack` leaves them out,
//! and `sync` rewrites them.
//!
//! `LocalFiles` is what these files should be. `stale` compares that with the disk, and `write` makes the disk agree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{owner, payload, toolkit};
use crate::base::error::refuse;
use crate::base::names::InnerPath;
use crate::toolchain::assemble;
use crate::toolchain::host::python;
use crate::toolchain::host::toolkit::Toolkit;
use crate::toolchain::lock::Lock;
use crate::toolchain::render;
use crate::toolchain::spec::Spec;

/// This file lists the other local files, so that they can be told from the user's own files.
const INDEX: &str = "local/WRITTEN";
/// Keeps Bazel's `//...` out of the prefixes, which may hold BUILD files.
const NO_BAZEL_PACKAGES: &str =
    "local/prefix/DONT_FOLLOW_SYMLINKS_WHEN_TRAVERSING_THIS_DIRECTORY_VIA_A_RECURSIVE_TARGET_PATTERN";

#[derive(PartialEq)]
enum LocalFile {
    Bytes(Vec<u8>),
    Link(PathBuf),
}

/// The order of writing. In this order, a killed run leaves no file that the index does not list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    RemoveLeftOvers,
    UpdateIndex,
    WriteFiles,
}

pub struct LocalFiles(BTreeMap<InnerPath, LocalFile>);

impl LocalFiles {
    /// For a toolchain that will live in `folder`, and whose payload is now in the toolchain at `staged`.
    /// `prefixes` holds this machine's folder for each `--prefix`, in the order of the flags.
    pub fn new(
        lock: &Lock,
        folder: &Path,
        staged: &Path,
        toolkit: Option<&Toolkit>,
        prefixes: &[PathBuf],
    ) -> Result<Self> {
        let spec = lock.spec();
        let mut files = FileList::default();
        if let Some(toolkit) = toolkit {
            files.add_installed_toolkit(toolkit, lock, staged)?;
        }
        if spec.hands_payload_cuda_to_tensorflow() {
            files.add_payload_cuda_for_tensorflow(spec);
        }
        for (paths, prefix) in render::PrefixPaths::all(spec).into_iter().zip(prefixes) {
            files.add_link(paths.folder, prefix);
        }
        if !prefixes.is_empty() {
            files.add_file(NO_BAZEL_PACKAGES, "");
        }
        if spec.uses_host_python() {
            for header in python::multiarch_headers(spec.target.arch) {
                files.add_file(format!("local/include/{}", header.path), header.bytes);
            }
        }
        if let Some(rc) = render::local_rc(&lock.payload, folder)? {
            files.add_file("local.bazelrc", rc);
        }
        files.add_index();

        let mut by_path = BTreeMap::new();
        for (path, content) in files.0 {
            by_path.insert(path.parse()?, content);
        }
        Ok(Self(by_path))
    }

    /// The paths that are missing or wrong, and the paths that an earlier run wrote and that are no longer wanted.
    pub fn stale(&self, folder: &Path) -> Vec<InnerPath> {
        let mut stale = Vec::new();
        for (path, wanted) in &self.0 {
            if LocalFile::read(&folder.join(path)).as_ref() != Some(wanted) {
                stale.push(path.clone());
            }
        }
        for path in written(folder) {
            if !self.0.contains_key(&path) {
                stale.push(path);
            }
        }
        stale
    }

    fn stage_of(&self, path: &InnerPath) -> Stage {
        if **path == *INDEX {
            Stage::UpdateIndex
        } else if self.0.contains_key(path) {
            Stage::WriteFiles
        } else {
            Stage::RemoveLeftOvers
        }
    }

    /// Brings the folder up to date, and returns whether anything had to change.
    pub fn write(&self, folder: &Path) -> Result<bool> {
        let mut stale = self.stale(folder);
        let written_before = written(folder);
        let toolchain_ownership = fs_err::metadata(folder)?;
        let is_the_users =
            |path: &&InnerPath| !written_before.contains(path) && folder.join(path).symlink_metadata().is_ok();
        if let Some(path) = stale.iter().find(is_the_users) {
            refuse!("{path} in the toolchain's folder is yours, and sysroot-forge needs that name"; "rename it");
        }
        stale.sort_by_key(|path| self.stage_of(path));
        for path in &stale {
            let on_disk = folder.join(path);
            if on_disk.symlink_metadata().is_ok() {
                fs_err::remove_file(&on_disk)?;
            }
            let Some(content) = self.0.get(path) else { continue };
            fs_err::create_dir_all(folder.join(path.folder()))?;
            match content {
                LocalFile::Bytes(bytes) => fs_err::write(&on_disk, bytes)?,
                LocalFile::Link(target) => fs_err::os::unix::fs::symlink(target, &on_disk)?,
            }
            for file_or_folder in on_disk.ancestors().take_while(|ancestor| *ancestor != folder) {
                owner::give(file_or_folder, &toolchain_ownership);
            }
        }
        Ok(!stale.is_empty())
    }
}

impl LocalFile {
    fn read(path: &Path) -> Option<Self> {
        if let Ok(target) = path.read_link() {
            return Some(Self::Link(target));
        }
        std::fs::read(path).ok().map(Self::Bytes)
    }
}

/// Local files with their paths, in the order in which the index lists them.
#[derive(Default)]
struct FileList(Vec<(String, LocalFile)>);

impl FileList {
    fn add_file(&mut self, path: impl Into<String>, bytes: impl Into<Vec<u8>>) {
        self.0.push((path.into(), LocalFile::Bytes(bytes.into())));
    }

    fn add_link(&mut self, path: impl Into<String>, target: impl Into<PathBuf>) {
        self.0.push((path.into(), LocalFile::Link(target.into())));
    }

    /// Fills `local/cuda` with links to the toolkit's parts, and to the libraries that the payload adds. nvcc reads
    /// the profile beside the name that it was started by, so links give any toolkit the layout of a downloaded toolkit.
    fn add_installed_toolkit(&mut self, toolkit: &Toolkit, lock: &Lock, staged: &Path) -> Result<()> {
        let downloaded = match payload::manifest(staged, lock) {
            Ok(manifest) => toolkit::downloaded_parts(&manifest),
            // `verify` must be able to go on without a payload, and reports the missing payload itself.
            Err(_) => BTreeMap::new(),
        };
        // A place is the path that a part has in NVIDIA's layout, such as `bin/nvcc`.
        for (place, target) in &downloaded {
            self.add_link(format!("local/cuda/{place}"), target);
        }
        for (place, real_path) in &toolkit.parts {
            if downloaded.contains_key(place) {
                continue;
            }
            let path = format!("local/cuda/{place}");
            if lock.spec().tensorflow.is_some()
                && let Some(mended_header) = toolkit.mended_for_tensorflow(place)
            {
                self.add_file(path, mended_header);
            } else {
                self.add_link(path, real_path);
            }
        }
        let profile = assemble::nvcc_profile(lock.resolved(), toolkit.has("include/cccl"))?;
        self.add_file("local/cuda/bin/nvcc.profile", profile);
        // TensorFlow's LOCAL_CUDA_PATH wants the libraries in `lib`.
        self.add_link("local/cuda/lib", "lib64");
        self.add_file(toolkit::RECORD, toolkit::record(toolkit));
        Ok(())
    }

    /// TensorFlow's LOCAL_CUDA_PATH wants the libraries in `lib`, where the payload has `lib64`.
    fn add_payload_cuda_for_tensorflow(&mut self, spec: &Spec) {
        // The links lie in `local/cuda`, two levels below the toolchain's folder.
        let payload_cuda = Path::new("../..").join(spec.cuda_dir());
        for (name, in_payload) in [("bin", "bin"), ("include", "include"), ("lib", "lib64"), ("nvvm", "nvvm")] {
            self.add_link(format!("local/cuda/{name}"), payload_cuda.join(in_payload));
        }
    }

    fn add_index(&mut self) {
        if !self.0.is_empty() {
            let index: String = self.0.iter().map(|(path, _)| format!("{path}\n")).collect();
            self.add_file(INDEX, index);
        }
    }
}

/// The local files that an earlier run wrote in this toolchain, as its index lists them.
pub fn written(folder: &Path) -> Vec<InnerPath> {
    let Ok(index) = fs_err::read_to_string(folder.join(INDEX)) else { return Vec::new() };
    let listed = index.lines().chain([INDEX]);
    // These files may be removed, so an edited index must not be able to name any other file.
    let local = listed.filter(|path| path.starts_with("local/") || *path == "local.bazelrc");
    local.filter_map(|path| path.parse().ok()).collect()
}
