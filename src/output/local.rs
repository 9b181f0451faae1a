//! The files that hold this machine's paths: `local/` and `local.bazelrc`. Git ignores them, `pack`
//! leaves them out, and `sync` rewrites them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{owner, toolkit};
use crate::base::error::refuse;
use crate::base::names::InnerPath;
use crate::host::python;
use crate::host::toolkit::Toolkit;
use crate::lock::Lock;
use crate::{assemble, render};

/// Lists the others, so that they can be told from the user's own.
const INDEX: &str = "local/WRITTEN";

#[derive(PartialEq)]
enum Content {
    File(Vec<u8>),
    Link(PathBuf),
}

/// In this order, a killed run leaves no file that the index does not list.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    RemoveLeftOvers,
    UpdateIndex,
    WriteFiles,
}

pub struct LocalFiles(BTreeMap<InnerPath, Content>);

impl LocalFiles {
    /// For a toolchain that lives in `folder`.
    pub fn new(lock: &Lock, folder: &Path, toolkit: Option<&Toolkit>) -> Result<Self> {
        let mut files = Vec::new();
        if let Some(toolkit) = toolkit {
            // nvcc reads the profile beside the name that it was started by, so links give any
            // toolkit the layout of a downloaded one.
            for (place, real) in &toolkit.parts {
                let mended = lock.tensorflow.as_ref().and_then(|_| toolkit.mended_for_tensorflow(place));
                let content = mended.map_or_else(|| Content::Link(real.clone()), |text| Content::File(text.into()));
                files.push((format!("local/cuda/{place}"), content));
            }
            files.push(("local/cuda/bin/nvcc.profile".into(), Content::File(assemble::nvcc_profile(lock)?.into())));
            // TensorFlow's LOCAL_CUDA_PATH wants this name.
            files.push(("local/cuda/lib".into(), Content::Link("lib64".into())));
            files.push((toolkit::RECORD.into(), Content::File(toolkit::record(toolkit).into())));
        }
        if lock.uses_host_python() {
            let headers = python::multiarch_headers(lock.target.arch).into_iter();
            files.extend(headers.map(|(path, bytes)| (format!("local/include/{path}"), Content::File(bytes))));
        }
        if render::needs_local_rc(lock) {
            files.push(("local.bazelrc".into(), Content::File(render::local_rc(lock, folder)?.into())));
        }
        if !files.is_empty() {
            let index: String = files.iter().map(|(path, _)| format!("{path}\n")).collect();
            files.push((INDEX.into(), Content::File(index.into())));
        }
        Ok(Self(files.into_iter().map(|(path, content)| Ok((path.parse()?, content))).collect::<Result<_>>()?))
    }

    /// The paths that are not as they should be.
    pub fn stale(&self, folder: &Path) -> Vec<InnerPath> {
        let found = |path: &InnerPath| {
            let path = folder.join(path);
            path.read_link().map(Content::Link).or_else(|_| std::fs::read(&path).map(Content::File)).ok()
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
            (false, false) => Step::RemoveLeftOvers,
            (_, true) => Step::UpdateIndex,
            (true, false) => Step::WriteFiles,
        });
        for path in &stale {
            let on_disk = folder.join(path);
            if on_disk.symlink_metadata().is_ok() {
                fs_err::remove_file(&on_disk)?;
            }
            let Some(content) = self.0.get(path) else { continue };
            fs_err::create_dir_all(folder.join(path.folder()))?;
            match content {
                Content::File(bytes) => fs_err::write(&on_disk, bytes)?,
                Content::Link(target) => fs_err::os::unix::fs::symlink(target, &on_disk)?,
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
