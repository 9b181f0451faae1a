//! The files that hold this machine's paths: `local/` and `local.bazelrc`. Git ignores them, `pack`
//! leaves them out, and `sync` rewrites them.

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

/// Lists the others, so that they can be told from the user's own.
const INDEX: &str = "local/WRITTEN";
/// Keeps Bazel's `//...` out of the prefixes, which may hold BUILD files.
const NO_BAZEL_PACKAGES: &str =
    "local/prefix/DONT_FOLLOW_SYMLINKS_WHEN_TRAVERSING_THIS_DIRECTORY_VIA_A_RECURSIVE_TARGET_PATTERN";

#[derive(PartialEq)]
enum LocalFile {
    Bytes(Vec<u8>),
    Link(PathBuf),
}

/// In this order, a killed run leaves no file that the index does not list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    RemoveLeftOvers,
    UpdateIndex,
    WriteFiles,
}

pub struct LocalFiles(BTreeMap<InnerPath, LocalFile>);

impl LocalFiles {
    /// For a toolchain that will live in `folder`, and whose payload is now in the toolchain at `staged`.
    pub fn new(
        lock: &Lock,
        folder: &Path,
        staged: &Path,
        toolkit: Option<&Toolkit>,
        prefixes: &[PathBuf],
    ) -> Result<Self> {
        let (spec, mut files) = (lock.spec(), Vec::new());
        if let Some(toolkit) = toolkit {
            // nvcc reads the profile beside the name that it was started by, so links give any
            // toolkit the layout of a downloaded one.
            let manifest = payload::manifest(staged, lock);
            let downloaded = manifest.as_ref().map(toolkit::downloaded_parts).unwrap_or_default();
            for (place, link) in &downloaded {
                files.push((format!("local/cuda/{place}"), LocalFile::Link(link.clone())));
            }
            for (place, real) in toolkit.parts.iter().filter(|(place, _)| !downloaded.contains_key(*place)) {
                let mended = spec.tensorflow.as_ref().and_then(|_| toolkit.mended_for_tensorflow(place));
                let content =
                    mended.map_or_else(|| LocalFile::Link(real.clone()), |text| LocalFile::Bytes(text.into()));
                files.push((format!("local/cuda/{place}"), content));
            }
            files.push((
                "local/cuda/bin/nvcc.profile".into(),
                LocalFile::Bytes(assemble::nvcc_profile(lock.resolved(), toolkit.has("include/cccl"))?.into()),
            ));
            // TensorFlow's LOCAL_CUDA_PATH wants this name.
            files.push(("local/cuda/lib".into(), LocalFile::Link("lib64".into())));
            files.push((toolkit::RECORD.into(), LocalFile::Bytes(toolkit::record(toolkit).into())));
        }
        if spec.hands_payload_cuda_to_tensorflow() {
            // TensorFlow's LOCAL_CUDA_PATH wants the libraries in `lib`, where the payload has `lib64`.
            for (name, in_payload) in [("bin", "bin"), ("include", "include"), ("lib", "lib64"), ("nvvm", "nvvm")] {
                let target = Path::new("../..").join(spec.cuda_dir()).join(in_payload);
                files.push((format!("local/cuda/{name}"), LocalFile::Link(target)));
            }
        }
        for (paths, prefix) in render::PrefixPaths::all(spec).into_iter().zip(prefixes) {
            files.push((paths.folder, LocalFile::Link(prefix.clone())));
        }
        if !prefixes.is_empty() {
            files.push((NO_BAZEL_PACKAGES.into(), LocalFile::Bytes(Vec::new())));
        }
        if spec.uses_host_python() {
            for header in python::multiarch_headers(spec.target.arch) {
                files.push((format!("local/include/{}", header.path), LocalFile::Bytes(header.bytes)));
            }
        }
        if let Some(rc) = render::local_rc(&lock.payload, folder)? {
            files.push(("local.bazelrc".into(), LocalFile::Bytes(rc.into())));
        }
        if !files.is_empty() {
            let index: String = files.iter().map(|(path, _)| format!("{path}\n")).collect();
            files.push((INDEX.into(), LocalFile::Bytes(index.into())));
        }
        Ok(Self(files.into_iter().map(|(path, content)| Ok((path.parse()?, content))).collect::<Result<_>>()?))
    }

    /// The paths that are not as they should be.
    pub fn stale(&self, folder: &Path) -> Vec<InnerPath> {
        let found = |path: &InnerPath| {
            let path = folder.join(path);
            path.read_link().map(LocalFile::Link).or_else(|_| std::fs::read(&path).map(LocalFile::Bytes)).ok()
        };
        let differing = self.0.iter().filter(|(path, content)| found(path).as_ref() != Some(content));
        let left_over = written(folder).into_iter().filter(|path| !self.0.contains_key(path));
        differing.map(|(path, _)| path.clone()).chain(left_over).collect()
    }

    /// Brings the folder up to date. False if it was already.
    pub fn write(&self, folder: &Path) -> Result<bool> {
        let mut stale = self.stale(folder);
        let (ours, toolchains) = (written(folder), fs_err::metadata(folder)?);
        if let Some(path) =
            stale.iter().find(|path| !ours.contains(path) && folder.join(path).symlink_metadata().is_ok())
        {
            refuse!("{path} in the toolchain's folder is yours, and sysroot-forge needs that name"; "rename it");
        }
        stale.sort_by_key(|path| match (self.0.contains_key(path), **path == *INDEX) {
            (false, false) => Stage::RemoveLeftOvers,
            (_, true) => Stage::UpdateIndex,
            (true, false) => Stage::WriteFiles,
        });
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
            on_disk.ancestors().take_while(|made| *made != folder).for_each(|made| owner::give(made, &toolchains));
        }
        Ok(!stale.is_empty())
    }
}

pub fn written(folder: &Path) -> Vec<InnerPath> {
    let Ok(index) = fs_err::read_to_string(folder.join(INDEX)) else { return Vec::new() };
    index.lines().chain([INDEX]).filter(|path| path.starts_with("local")).filter_map(|path| path.parse().ok()).collect()
}
