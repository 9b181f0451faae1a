//! Renames files into a tree in such a way that the change can be taken back, even if it was cut short.
//!
//! Each run that changes the tree has a numbered folder in `.sysroot-forge/originals`. That folder holds a list of the
//! run's steps, and a hard link to each replaced file, named by the step's number. The list is called `unfinished.json`
//! from before the first step until after the last. Taking a run back needs no free space, and can be repeated.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::LIBRARY_FOLDER;
use super::replacements::{Contents, Replacements};
use crate::base::error::{Hint, refuse};
use crate::base::staging::{self, ORIGINALS};
use crate::base::{paths, ui};
use crate::binary::repair::attributes::{self, ALL_BITS};
use crate::binary::repair::bundle::holds_library;
use crate::binary::repair::inputs;
use crate::elf::dynamic::Loadable;
use crate::elf::source::FileSource;
use crate::toolchain::output::owner;

const FORMAT: u32 = 1;
const UNFINISHED: &str = "unfinished.json";
const FINISHED: &str = "finished.json";

pub struct Journal {
    /// A real path.
    tree: PathBuf,
    folder: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct List {
    format: u32,
    steps: Vec<Step>,
}

#[derive(Serialize, Deserialize)]
struct Step {
    /// The file's path in the tree.
    path: PathBuf,
    is_new: bool,
    written: Contents,
}

struct Run {
    number: u32,
    folder: PathBuf,
}

impl Journal {
    pub fn of(tree: &Path) -> Result<Self> {
        let folder = tree.join(ORIGINALS);
        for own_folder in [&folder, &tree.join(LIBRARY_FOLDER)] {
            if paths::real_path(own_folder)? != *own_folder {
                refuse!("{} lies behind a link", own_folder.display(); "put the folder itself in the link's place");
            }
        }
        Ok(Self { tree: tree.to_owned(), folder })
    }

    /// Changes the tree. `finish` or `take_back_unfinished` must follow.
    pub fn apply(&self, replacements: &Replacements) -> Result<()> {
        if replacements.files.is_empty() {
            return Ok(());
        }
        let mut files: Vec<_> = replacements.files.iter().collect();
        // A program that starts meanwhile finds each new library before any file needs it.
        files.sort_by_key(|(_, replacement)| replacement.replaces.is_some());

        let run = self.begin_run()?;
        let mut steps = Vec::new();
        for (path, replacement) in &files {
            let is_new = replacement.replaces.is_none();
            if !is_new {
                keep_original(&self.tree.join(path), &run.original(steps.len()))?;
            }
            steps.push(Step { path: (*path).clone(), is_new, written: replacement.contents });
        }
        let draft = run.folder.join("draft.json");
        fs_err::write(&draft, serde_json::to_vec_pretty(&List { format: FORMAT, steps })?)?;
        owner::give(&draft, &fs_err::metadata(&self.tree)?);
        fs_err::rename(draft, run.folder.join(UNFINISHED))?;

        for (path, replacement) in files {
            let in_tree = self.tree.join(path);
            self.create_folders(&in_tree.with_file_name(""))?;
            fs_err::rename(&replacement.staged, in_tree)?;
        }
        Ok(())
    }

    pub fn finish(&self) -> Result<()> {
        if let Some(run) = self.runs()?.first()
            && !run.is_finished()
        {
            fs_err::rename(run.folder.join(UNFINISHED), run.folder.join(FINISHED))?;
            // A failure only leaves less room on the disk.
            let _ = self.drop_needless_originals();
        }
        Ok(())
    }

    /// Leaves the tree as it was before a run that was killed or that failed.
    pub fn take_back_unfinished(&self) -> Result<()> {
        for run in self.runs()?.iter().filter(|run| !run.is_finished()) {
            ui::status("Taking back the half of an earlier repair");
            self.take_back(run)?;
        }
        self.remove_empty_folders(&self.folder);
        Ok(())
    }

    /// Takes back every run, and returns how many files are their originals again.
    pub fn undo(&self) -> Result<usize> {
        self.take_back_unfinished()?;
        let runs = self.runs()?;
        self.check_no_file_is_stranded(&runs)?;
        let mut restored = Vec::new();
        for run in &runs {
            // After a kill, the next run of any kind completes this.
            fs_err::rename(run.folder.join(FINISHED), run.folder.join(UNFINISHED))?;
            restored.extend(self.take_back(run)?);
        }
        self.remove_empty_folders(&self.folder);
        restored.sort();
        restored.dedup();
        Ok(restored.len())
    }

    /// Returns the paths of the restored files. A file that was removed or replaced since the run is left as it is.
    fn take_back(&self, run: &Run) -> Result<Vec<PathBuf>> {
        let mut restored = Vec::new();
        for (index, step) in run.steps()?.into_iter().enumerate().rev() {
            let (in_tree, original) = (self.tree.join(&step.path), run.original(index));
            let is_as_written = self.is_as_written(&step)?;
            if step.is_new {
                if is_as_written {
                    fs_err::remove_file(&in_tree)?;
                }
                self.remove_empty_folders(&in_tree.with_file_name(""));
            } else if is_as_written && original.symlink_metadata().is_ok() {
                fs_err::rename(original, in_tree)?;
                restored.push(step.path);
            }
        }
        staging::remove(&run.folder)?;
        Ok(restored)
    }

    fn is_as_written(&self, step: &Step) -> Result<bool> {
        let in_tree = self.tree.join(&step.path);
        // Behind a link, the path would name a file of some other tree.
        let is_real = in_tree.canonicalize().is_ok_and(|real| real == in_tree);
        let has_size = in_tree.metadata().is_ok_and(|found| found.is_file() && found.len() == step.written.size);
        Ok(is_real && has_size && Contents::of(&in_tree)? == step.written)
    }

    /// Refuses if a repaired file was edited further, say by `strip`, and would lose the libraries that it needs.
    fn check_no_file_is_stranded(&self, runs: &[Run]) -> Result<()> {
        // For each path, the file that would be there once all later runs have been taken back.
        let mut restored: HashMap<PathBuf, PathBuf> = HashMap::new();
        for run in runs {
            for (index, step) in run.steps()?.into_iter().enumerate().filter(|(_, step)| !step.is_new) {
                let in_tree = self.tree.join(&step.path);
                let (file, is_as_written) = match restored.get(&step.path) {
                    Some(original) => (original, Contents::of(original).is_ok_and(|found| found == step.written)),
                    None => (&in_tree, self.is_as_written(&step)?),
                };
                if is_as_written {
                    restored.insert(step.path, run.original(index));
                } else if needs_bundled_libraries(file) {
                    refuse!(
                        "{} was changed after the repair, and needs the libraries that would be removed", in_tree.display();
                        "install its package again, or move the file away"
                    );
                }
            }
        }
        Ok(())
    }

    /// Removes the originals that no undo can reach, because their packages have been removed or installed again.
    /// An equal size stands for equal contents here, because a false match only keeps an original.
    fn drop_needless_originals(&self) -> Result<()> {
        let size_of = |path: &Path| path.symlink_metadata().ok().map(|found| found.len());
        // For each path, the size of the file that is there once all later runs have been taken back.
        let mut sizes = HashMap::new();
        for run in self.runs()? {
            for (index, step) in run.steps()?.into_iter().enumerate() {
                let size = sizes.entry(step.path).or_insert_with_key(|path| size_of(&self.tree.join(path)));
                if *size == Some(step.written.size) {
                    *size = size_of(&run.original(index));
                } else {
                    let _ = fs_err::remove_file(run.original(index));
                }
            }
        }
        Ok(())
    }

    /// The last run comes first.
    fn runs(&self) -> Result<Vec<Run>> {
        let entries = match fs_err::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.hint("run this as the user who repaired the folder before")?,
        };
        let mut runs = Vec::new();
        for entry in entries {
            let entry = entry?;
            if let (Ok(number), true) = (entry.file_name().to_string_lossy().parse(), entry.file_type()?.is_dir()) {
                runs.push(Run { number, folder: entry.path() });
            }
        }
        runs.sort_by_key(|run| std::cmp::Reverse(run.number));
        Ok(runs)
    }

    fn begin_run(&self) -> Result<Run> {
        let number = self.runs()?.first().map_or(1, |last| last.number.saturating_add(1));
        let run = Run { number, folder: self.folder.join(number.to_string()) };
        self.create_folders(&self.folder)?;
        // An original may come from a folder that is closed to other users.
        inputs::create_private_folder(&run.folder)?;
        owner::give(&run.folder, &fs_err::metadata(&self.tree)?);
        Ok(run)
    }

    /// New folders are like the tree's own, so that whoever shares the tree shares them too.
    fn create_folders(&self, folder: &Path) -> Result<()> {
        let missing: Vec<_> = folder.ancestors().take_while(|folder| !folder.exists()).collect();
        for folder in missing.into_iter().rev() {
            fs_err::create_dir(folder)?;
            attributes::give(&self.tree, folder, ALL_BITS)?;
        }
        Ok(())
    }

    /// Removes a folder of ours and the folders above it, as far as they are empty.
    fn remove_empty_folders(&self, folder: &Path) {
        let top = self.folder.with_file_name("");
        for folder in folder.ancestors().take_while(|folder| folder.starts_with(&top)) {
            let _ = fs_err::remove_dir(folder);
        }
    }
}

impl Run {
    fn original(&self, step_index: usize) -> PathBuf {
        self.folder.join(step_index.to_string())
    }

    /// Another user's run cannot be looked into, and is left to that user.
    fn is_finished(&self) -> bool {
        self.folder.join(FINISHED).try_exists().unwrap_or(true)
    }

    /// A run that was killed before it wrote its list has taken no step.
    fn steps(&self) -> Result<Vec<Step>> {
        let file = self.folder.join(if self.is_finished() { FINISHED } else { UNFINISHED });
        let text = match fs_err::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            text => text.hint("run this as the user who repaired the folder")?,
        };
        parse(&text).with_context(|| format!("cannot use {}", file.display())).hint(format!(
            "use the release of sysroot-forge that wrote it, or give up those originals by removing {}",
            self.folder.display()
        ))
    }
}

fn parse(text: &[u8]) -> Result<Vec<Step>> {
    let List { format, steps } = serde_json::from_slice(text)?;
    anyhow::ensure!(format == FORMAT, "it has format {format}");
    let stays_inside = |step: &Step| step.path.components().all(|part| matches!(part, Component::Normal(_)));
    anyhow::ensure!(steps.iter().all(stays_inside), "it names a file outside the folder");
    Ok(steps)
}

/// With a hard link the original takes no more space, and a program that has it open over NFS keeps it.
fn keep_original(file: &Path, kept: &Path) -> Result<()> {
    if std::fs::hard_link(file, kept).is_ok() {
        return Ok(());
    }
    // Linux may refuse a link to another user's file, and some file systems have no hard links.
    match file.read_link() {
        Ok(text) => fs_err::os::unix::fs::symlink(text, kept)?,
        Err(_) => attributes::copy_contents(file, kept)?,
    }
    attributes::give(file, kept, ALL_BITS)
}

/// Only an ELF file or a jar can need the bundled libraries.
fn needs_bundled_libraries(file: &Path) -> bool {
    searches_library_folder(file) || holds_library(file, &searches_library_folder).unwrap_or(false)
}

fn searches_library_folder(file: &Path) -> bool {
    let read = || Loadable::read(&mut FileSource::open(file)?);
    let Ok(loadable) = read() else { return false };
    [loadable.rpath, loadable.runpath].iter().flatten().any(|search_path| search_path.contains(LIBRARY_FOLDER))
}

#[test]
fn a_list_cannot_name_a_file_outside_the_tree() {
    let list = |path: &str| {
        let written = format!(r#"{{"sha256": "{}", "size": 0}}"#, "0".repeat(64));
        format!(r#"{{"format": 1, "steps": [{{"path": "{path}", "is_new": true, "written": {written}}}]}}"#)
    };
    assert!(parse(list("lib/a.so").as_bytes()).is_ok());
    assert!(parse(list("../a.so").as_bytes()).is_err() && parse(list("/a.so").as_bytes()).is_err());
}
