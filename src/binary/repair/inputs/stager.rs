//! Copies the named files and folders into the staged result, and lists the wheels among them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::{
    Copied, Inode, InputWheel, Inputs, create_private_folder, direct_way, directory_entry, inode, inodes_around,
    is_wheel, link_or_copy, may_be_edited,
};
use crate::base::error::{Hint, refuse};
use crate::base::staging;
use crate::binary::repair::attempt::FaultOf;
use crate::binary::repair::attributes;

const NAME_TAKEN_HINT: &str = "two inputs have this name: repair them apart";

/// Fills `Inputs`.
struct Stager<'a> {
    inputs: Inputs,
    is_excluded: &'a dyn Fn(&str) -> bool,
    left_out: &'a BTreeSet<PathBuf>,
    result: &'a Path,
    /// The staged result and each folder above it, which `--out` is among once it exists.
    folders_around_result: HashSet<Inode>,
    /// The first copy of each file that has several names and is never edited.
    first_copies: HashMap<Inode, PathBuf>,
}

impl Inputs {
    /// Creates the folder `result`. A named file goes to its top, and so do the contents of a named folder.
    pub fn stage(
        paths: &[&PathBuf],
        left_out: &BTreeSet<PathBuf>,
        is_excluded: &dyn Fn(&str) -> bool,
        result: &Path,
    ) -> Result<Self> {
        let top = Some((result.to_owned(), create_private_folder(result)?));
        let mut stager = Stager {
            inputs: Self { top, has_left_out_some: !left_out.is_empty(), ..Self::default() },
            is_excluded,
            left_out,
            result,
            folders_around_result: inodes_around(result),
            first_copies: HashMap::new(),
        };
        let mut seen = HashSet::new();
        for path in paths {
            if !seen.insert(path) {
                continue;
            }
            let added = match path.file_name() {
                Some(name) if !path.is_dir() => stager.add_file(path, &result.join(name), None),
                _ => stager.add_folder(path, result, None, &[]),
            };
            added.with_context(|| FaultOf::new("take", path))?;
        }
        Ok(stager.inputs)
    }
}

impl Stager<'_> {
    /// Copies a folder's contents to `copy`. A link that leads out of the folder is replaced by a copy of what it
    /// leads to, which will not be there on the target. `outer_folders` are the real folders whose links led here.
    fn add_folder(
        &mut self,
        folder: &Path,
        copy: &Path,
        above: Option<usize>,
        outer_folders: &[PathBuf],
    ) -> Result<()> {
        let real_folder = fs_err::canonicalize(folder)?;
        if outer_folders.contains(&real_folder) || copy.starts_with(&real_folder) {
            refuse!(
                "the link {} leads to a folder that holds it, or --out", folder.display();
                "remove the link, or name what you ship"
            );
        }
        let mut folders_so_far = outer_folders.to_vec();
        folders_so_far.push(real_folder.clone());
        // For each depth of the walk, the index of the folder that holds the entries at that depth.
        let mut holders = vec![above];
        let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !staging::is_private(entry.path())) {
            let entry = entry.hint("check the permissions")?;
            let path = entry.path();
            let inner_path = path.strip_prefix(folder)?;
            let to: PathBuf = copy.join(inner_path).components().collect();
            holders.truncate(entry.depth() + 1);
            let holder = holders[entry.depth()];
            if entry.depth() == 0 || entry.file_type().is_dir() {
                if self.folders_around_result.contains(&inode(path)?) {
                    refuse!("--out would write into {}, which is an input", path.display(); "choose a folder outside it");
                }
                fs_err::create_dir_all(&to).hint(NAME_TAKEN_HINT)?;
                holders.push(Some(self.inputs.copies.len()));
                self.inputs.copies.push(Copied { original: path.to_owned(), staged: to, folder: holder });
            } else if entry.path_is_symlink()
                && let Some(text) = text_of_kept_link(&real_folder, inner_path)?
            {
                fs_err::os::unix::fs::symlink(text, &to).hint(NAME_TAKEN_HINT)?;
                self.note_copy(path, &to, holder)?;
            } else if path.is_dir() {
                self.add_folder(path, &to, holder, &folders_so_far)?;
            } else {
                self.add_file(path, &to, holder)?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, copy: &Path, holder: Option<usize>) -> Result<()> {
        let real = fs_err::canonicalize(path)?;
        let is_new = self.inputs.directory_entries.insert(directory_entry(&real)?);
        // An excluded wheel is copied like any other file.
        if is_wheel(path) && !(self.is_excluded)(&path.to_string_lossy()) {
            if is_new && !self.left_out.contains(path) {
                self.inputs.wheels.push(InputWheel { path: path.into(), staged_folder: copy.with_file_name("") });
                self.inputs.copies.push(Copied { original: path.into(), staged: copy.into(), folder: holder });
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
        self.copy_file(&real, copy)
            .with_context(|| format!("cannot copy {}", path.display()))
            .hint("check the permissions")?;
        self.inputs.originals.insert(copy.into(), real);
        self.note_copy(path, copy, holder)
    }

    fn copy_file(&mut self, real: &Path, copy: &Path) -> Result<()> {
        if fs_err::metadata(real)?.nlink() > 1 && !may_be_edited(real)? {
            let first_copy = self.first_copies.entry(inode(real)?).or_insert_with(|| copy.to_owned());
            if first_copy != copy {
                return Ok(link_or_copy(first_copy, copy)?);
            }
        }
        Ok(attributes::copy_contents(real, copy)?)
    }

    fn note_copy(&mut self, original: &Path, staged: &Path, holder: Option<usize>) -> Result<()> {
        self.inputs.note_name(staged.strip_prefix(self.result)?, original);
        self.inputs.copies.push(Copied { original: original.into(), staged: staged.into(), folder: holder });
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
    Ok(Some(if never_leaves_folder { text } else { direct_way(&link, &real) }))
}
