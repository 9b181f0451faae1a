//! Sorts what the user named: wheels stay where they are, and all else is copied into the result's folder.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::paths::real_path;
use crate::elf::source::{FileSource, Source};

#[derive(Default)]
pub struct Inputs {
    pub wheels: Vec<Wheel>,
    /// For each copy, the real path of its original.
    pub originals: HashMap<PathBuf, PathBuf>,
    /// The real path of every file that was read.
    pub read: HashSet<PathBuf>,
}

#[derive(Clone)]
pub struct Wheel {
    pub path: PathBuf,
    /// Its folder in the result.
    pub folder: PathBuf,
}

pub fn check(paths: &[PathBuf], out: &Path) -> Result<()> {
    if out.exists() && !out.is_dir() {
        refuse!("{} is not a folder", out.display(); "give --out a folder, which need not exist");
    }
    for path in paths {
        let real = fs_err::canonicalize(path).hint("check the path")?;
        if real_path(out)?.starts_with(&real) {
            refuse!("--out would write into {}, which is an input", path.display(); "choose a folder outside it");
        }
        let is_elf = || Ok::<_, anyhow::Error>(real.is_file() && FileSource::open(path)?.peek(0, 4)? == b"\x7fELF");
        if !real.is_dir() && !is_wheel(path) && !is_elf()? {
            refuse!(
                "{} is not a wheel, a program, a shared library or a folder", path.display();
                "unpack an archive first; other files go along if you name their folder"
            );
        }
    }
    Ok(())
}

fn is_wheel(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("whl")) && path.is_file()
}

impl Inputs {
    pub fn stage(paths: &[PathBuf], result: &Path) -> Result<Self> {
        let (mut inputs, mut seen) = (Self::default(), HashSet::new());
        for path in paths.iter().filter(|path| seen.insert(*path)) {
            let copied = match path.file_name().filter(|_| !path.is_dir()) {
                Some(name) => inputs.add_file(path, &result.join(name)),
                None => inputs.add_folder(path, result, &mut Vec::new()),
            };
            copied.with_context(|| format!("cannot take {}", path.display()))?;
        }
        Ok(inputs)
    }

    pub fn should_replace(&self, old: &Path, new: &Path) -> Result<bool> {
        if !self.read.contains(old) {
            return Ok(true);
        }
        if Sha256::of_file(old)? != Sha256::of_file(new)? {
            refuse!("the result would replace the input {}", old.display(); "choose another --out");
        }
        Ok(false)
    }

    /// Links that stay inside are kept. What any other leads to is copied, as it will not be there on the target.
    fn add_folder(&mut self, folder: &Path, copy: &Path, around: &mut Vec<PathBuf>) -> Result<()> {
        let top = fs_err::canonicalize(folder)?;
        if around.contains(&top) || copy.starts_with(&top) {
            refuse!("the link {} leads to a folder that holds it, or --out", folder.display(); "remove the link, or name what you ship");
        }
        around.push(top.clone());
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry.hint("check the permissions")?;
            let (path, inner) = (entry.path(), entry.path().strip_prefix(folder)?);
            let (to, real) = (copy.join(inner), path.canonicalize().ok());
            if entry.depth() == 0 || entry.file_type().is_dir() {
                fs_err::create_dir_all(&to).hint("two inputs have this name: repair them apart")?;
            } else if entry.path_is_symlink()
                && real.as_ref().is_none_or(|real| real.starts_with(&top) && !is_wheel(real))
            {
                let text = match real {
                    Some(real) if !stays_inside(&path.read_link()?, inner) => {
                        pathdiff::diff_paths(real, top.join(inner).with_file_name("")).unwrap_or_default()
                    }
                    _ => fs_err::read_link(path)?,
                };
                let text = if text.as_os_str().is_empty() { ".".into() } else { text };
                fs_err::os::unix::fs::symlink(text, to).hint("two inputs have this name: repair them apart")?;
            } else if path.is_dir() {
                self.add_folder(path, &to, around)?;
            } else {
                self.add_file(path, &to)?;
            }
        }
        around.pop();
        Ok(())
    }

    fn add_file(&mut self, path: &Path, copy: &Path) -> Result<()> {
        let real = fs_err::canonicalize(path)?;
        let is_new = self.read.insert(real.clone());
        if is_wheel(path) {
            self.wheels.extend(is_new.then(|| Wheel { path: path.into(), folder: copy.with_file_name("") }));
            return Ok(());
        }
        if !real.is_file() {
            refuse!("{} is not a file, a folder or a link", path.display(); "move it away, or name what you ship");
        }
        if copy.symlink_metadata().is_ok() {
            refuse!("another input also has a file named {}", path.display(); "repair them apart, or name a folder that holds both");
        }
        fs_err::copy(path, copy).hint("check the permissions")?;
        // Bazel's outputs are read-only, and the copy may be edited.
        let mode = fs_err::metadata(copy)?.permissions().mode();
        fs_err::set_permissions(copy, PermissionsExt::from_mode(mode | 0o200))?;
        self.originals.insert(copy.into(), real);
        Ok(())
    }
}

/// Whether a link at `inner` gets to its target without passing above the top folder.
fn stays_inside(text: &Path, inner: &Path) -> bool {
    text.is_relative() && text.iter().filter(|part| *part == "..").count() < inner.iter().count()
}
