//! Takes in what the user named. Wheels are only listed, because they are rewritten from where they lie.
//! Everything else is copied into the staged result, where it can be edited.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::paths::real_path;
use crate::elf::source::{FileSource, Source};

const NAME_TAKEN_HINT: &str = "two inputs have this name: repair them apart";
const OWNER_MAY_WRITE: u32 = 0o200;

#[derive(Default)]
pub struct Inputs {
    pub wheels: Vec<InputWheel>,
    /// For each copy in the staged result, the real path of its original.
    pub originals: HashMap<PathBuf, PathBuf>,
    /// The real path of every input file.
    real_paths: HashSet<PathBuf>,
}

#[derive(Clone)]
pub struct InputWheel {
    pub path: PathBuf,
    /// The folder of the staged result that the repaired wheel goes into.
    pub staged_folder: PathBuf,
}

/// Refuses, before anything is written, an input that cannot be repaired or that `out` lies in.
pub fn check(paths: &[PathBuf], out: &Path) -> Result<()> {
    if out.exists() && !out.is_dir() {
        refuse!("{} is not a folder", out.display(); "give --out a folder, which need not exist");
    }
    for path in paths {
        let real = fs_err::canonicalize(path).hint("check the path")?;
        if real_path(out)?.starts_with(&real) {
            refuse!("--out would write into {}, which is an input", path.display(); "choose a folder outside it");
        }
        if !real.is_dir() && !is_wheel(path) && !is_elf(path)? {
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

fn is_elf(path: &Path) -> Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let start = FileSource::open(path)?.peek(0, 4)?;
    Ok(start == b"\x7fELF")
}

impl Inputs {
    /// Creates the folder `result`. A named file goes to its top, and so do the contents of a named folder.
    pub fn stage(paths: &[PathBuf], result: &Path) -> Result<Self> {
        fs_err::create_dir(result)?;
        let mut inputs = Self::default();
        let mut seen = HashSet::new();
        for path in paths {
            if !seen.insert(path) {
                continue;
            }
            let added = match path.file_name() {
                Some(name) if !path.is_dir() => inputs.add_file(path, &result.join(name)),
                _ => inputs.add_folder(path, result, &[]),
            };
            added.with_context(|| format!("cannot take {}", path.display()))?;
        }
        Ok(inputs)
    }

    /// Whether a staged file is to replace a file that is present in `--out`. An input is never replaced.
    pub fn should_replace(&self, present: &Path, staged: &Path) -> Result<bool> {
        if !self.real_paths.contains(present) {
            return Ok(true);
        }
        if Sha256::of_file(present)? != Sha256::of_file(staged)? {
            refuse!("the result would replace the input {}", present.display(); "choose another --out");
        }
        Ok(false)
    }

    /// Copies a folder's contents to `copy`. A link that leads out of the folder is replaced by a copy of what it
    /// leads to, which will not be there on the target. `outer_folders` are the real folders whose links led here.
    fn add_folder(&mut self, folder: &Path, copy: &Path, outer_folders: &[PathBuf]) -> Result<()> {
        let real_folder = fs_err::canonicalize(folder)?;
        if outer_folders.contains(&real_folder) || copy.starts_with(&real_folder) {
            refuse!(
                "the link {} leads to a folder that holds it, or --out", folder.display();
                "remove the link, or name what you ship"
            );
        }
        let mut folders_so_far = outer_folders.to_vec();
        folders_so_far.push(real_folder.clone());
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let entry = entry.hint("check the permissions")?;
            let path = entry.path();
            let inner_path = path.strip_prefix(folder)?;
            let to = copy.join(inner_path);
            if entry.depth() == 0 || entry.file_type().is_dir() {
                fs_err::create_dir_all(&to).hint(NAME_TAKEN_HINT)?;
            } else if entry.path_is_symlink()
                && let Some(text) = text_of_kept_link(&real_folder, inner_path)?
            {
                fs_err::os::unix::fs::symlink(text, to).hint(NAME_TAKEN_HINT)?;
            } else if path.is_dir() {
                self.add_folder(path, &to, &folders_so_far)?;
            } else {
                self.add_file(path, &to)?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, copy: &Path) -> Result<()> {
        let real = fs_err::canonicalize(path)?;
        let is_new = self.real_paths.insert(real.clone());
        if is_wheel(path) {
            if is_new {
                self.wheels.push(InputWheel { path: path.into(), staged_folder: copy.with_file_name("") });
            }
            return Ok(());
        }
        if !real.is_file() {
            refuse!("{} is not a file, a folder or a link", path.display(); "move it away, or name what you ship");
        }
        if copy.symlink_metadata().is_ok() {
            refuse!(
                "another input also has a file named {}", path.display();
                "repair them apart, or name a folder that holds both"
            );
        }
        fs_err::copy(path, copy).hint("check the permissions")?;
        // Bazel's outputs are read-only, and the copy may be edited.
        let mode = fs_err::metadata(copy)?.permissions().mode();
        fs_err::set_permissions(copy, PermissionsExt::from_mode(mode | OWNER_MAY_WRITE))?;
        self.originals.insert(copy.into(), real);
        Ok(())
    }
}

/// The text for the copy of the link at `inner_path` of a folder. `None` if the copy cannot be a link.
fn text_of_kept_link(real_folder: &Path, inner_path: &Path) -> Result<Option<PathBuf>> {
    let link = real_folder.join(inner_path);
    let text = fs_err::read_link(&link)?;
    // A link that leads nowhere is kept as it is.
    let Ok(real) = link.canonicalize() else { return Ok(Some(text)) };
    // A wheel may get another name, so a link to it would lead nowhere.
    if !real.starts_with(real_folder) || is_wheel(&real) {
        return Ok(None);
    }
    let steps_up = text.iter().filter(|part| *part == "..").count();
    let never_leaves_folder = text.is_relative() && steps_up < inner_path.iter().count();
    if never_leaves_folder {
        return Ok(Some(text));
    }
    let direct_way = pathdiff::diff_paths(real, link.with_file_name("")).unwrap_or_default();
    Ok(Some(if direct_way.as_os_str().is_empty() { ".".into() } else { direct_way }))
}
