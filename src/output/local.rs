//! The files that hold this machine's paths: `local/` and `local.bazelrc`. Git ignores them, `pack`
//! leaves them out, and `sync` rewrites them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::error::{Hint, refuse};
use crate::base::names::InnerPath;
use crate::host::python;
use crate::host::toolkit::Toolkit;
use crate::lock::Lock;
use crate::{assemble, render};

/// Lists the others, so that they can be told from the user's own.
const INDEX: &str = "local/WRITTEN";
/// The toolkit's version and folder. As an input of every compile, it makes Bazel notice a change.
const TOOLKIT: &str = "local/cuda/TOOLKIT";

#[derive(PartialEq)]
enum Content {
    File(Vec<u8>),
    Link(PathBuf),
}

pub struct LocalFiles(BTreeMap<InnerPath, Content>);

impl LocalFiles {
    /// For a toolchain that lives in `folder`.
    pub fn new(lock: &Lock, folder: &Path, toolkit: Option<&Toolkit>) -> Result<Self> {
        let mut files = Vec::new();
        if let Some(toolkit) = toolkit {
            // nvcc reads the profile beside the name that it was started by, so links give any
            // toolkit the layout of a downloaded one.
            files.extend(
                toolkit.parts.iter().map(|(place, real)| (format!("local/cuda/{place}"), Content::Link(real.clone()))),
            );
            files.push(("local/cuda/bin/nvcc.profile".into(), Content::File(assemble::nvcc_profile(lock)?.into())));
            files.push((
                TOOLKIT.into(),
                Content::File(format!("{}\n{}\n", toolkit.version, toolkit.root.display()).into()),
            ));
        }
        if lock.uses_host_python() {
            let headers = python::multiarch_headers(lock.target.arch).into_iter();
            files.extend(headers.map(|(path, bytes)| (format!("local/include/{path}"), Content::File(bytes))));
        }
        if render::needs_local_rc(lock) {
            let rc = render::local_rc(lock, folder, toolkit.map(|toolkit| toolkit.root.as_path()))?;
            files.push(("local.bazelrc".into(), Content::File(rc.into())));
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
        let ours = written(folder);
        if let Some(path) =
            stale.iter().find(|path| !ours.contains(path) && folder.join(path).symlink_metadata().is_ok())
        {
            refuse!("{path} in the toolchain's folder is yours, and sysroot-forge needs that name"; "rename it");
        }
        // The index comes first, so that a killed run leaves no file that it does not list.
        stale.sort_by_key(|path| (self.0.contains_key(path), (**path == *INDEX) != self.0.contains_key(path)));
        for path in &stale {
            let on_disk = folder.join(path);
            if on_disk.symlink_metadata().is_ok() {
                fs_err::remove_file(&on_disk)?;
            }
            let Some(content) = self.0.get(path) else { continue };
            fs_err::create_dir_all(folder.join(path.folder()))?;
            match content {
                Content::File(bytes) => fs_err::write(on_disk, bytes)?,
                Content::Link(target) => fs_err::os::unix::fs::symlink(target, on_disk)?,
            }
        }
        Ok(!stale.is_empty())
    }
}

pub fn written(folder: &Path) -> Vec<InnerPath> {
    let Ok(index) = fs_err::read_to_string(folder.join(INDEX)) else { return Vec::new() };
    index.lines().chain([INDEX]).filter(|path| path.starts_with("local")).filter_map(|path| path.parse().ok()).collect()
}

/// The installed toolkit that a lock needs: the one given, the one last used here, or the lock's own.
pub fn toolkit(folder: &Path, lock: &Lock, given: Option<&Path>) -> Result<Option<Toolkit>> {
    let (Some(cuda), Some(default)) = (&lock.cuda, lock.installed_cuda()) else {
        if given.is_some() {
            refuse!("this toolchain uses no installed CUDA toolkit"; "drop --cuda, or run `make` with --cuda PATH");
        }
        return Ok(None);
    };
    let record = fs_err::read_to_string(folder.join(TOOLKIT)).unwrap_or_default();
    let last = record.strip_prefix(&format!("{}\n", cuda.version)).map(|path| Path::new(path.trim_end_matches('\n')));
    let toolkit = Toolkit::find(given.or(last.filter(|path| path.exists())).unwrap_or(default))
        .with_context(|| format!("this toolchain needs CUDA {} installed", cuda.version))
        .hint("point it at this machine's with `sysroot-forge sync DIR --cuda PATH`")?;
    if toolkit.version != cuda.version {
        refuse!(
            "{} holds CUDA {}, but the lock is for {}", toolkit.root.display(), toolkit.version, cuda.version;
            "pass --cuda with a CUDA {} toolkit, or run `make` again for this one", cuda.version
        );
    }
    Ok(Some(toolkit))
}
