//! A repair of an installed tree where it lies: a virtual environment, a conda environment or any other folder.
//!
//! `survey` finds the tree's binaries, and `shadow` stages hard links to them, so the tree is not copied. The usual
//! repair then works on that shadow. `replacements` collects the files that have changed there, and `python` and
//! `conda` add the package managers' records of those files. `journal` renames them all into the tree, and keeps the
//! originals. No file of the tree is ever opened for writing, so caches and running programs keep what they have.

mod conda;
mod journal;
mod python;
mod replacements;
mod shadow;
mod survey;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Request;
use super::attempt::{Attempt, FaultOf};
use super::report::{Output, Results};
use super::shipment::Shipment;
use super::sources::Sources;
use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::interrupt::Postponed;
use crate::base::staging::{self, Staging};
use crate::base::text::count;
use crate::base::{modes, ui};
use crate::binary::loader::search_path;
use crate::fetch::store::Cache;
use journal::Journal;
use replacements::Replacements;
use shadow::Shadow;
use survey::Survey;

/// Where bundled libraries go. npm would remove a visible folder from `node_modules`, and `lib` is conda's own.
pub const LIBRARY_FOLDER: &str = ".sysroot-forge/lib";

/// Lets a repair stop early at a tree that has not changed since the same repair passed.
pub struct Shortcut {
    pub cache: Cache,
    /// A digest of all that decides the outcome, apart from the tree.
    pub settings: Sha256,
}

/// A folder that this run has to itself.
struct Tree<'a> {
    /// As the user wrote it.
    name: &'a Path,
    real: PathBuf,
    _lock: File,
}

/// A tree whose repair has passed the audit, and is not yet published.
struct Prepared<'a> {
    tree: &'a Tree<'a>,
    replacements: Replacements,
    /// The tree as it will be.
    survey: Survey,
    _staging: Staging,
}

pub fn repair(request: &Request, sources: &Sources) -> Result<Results> {
    let trees = lock_trees(&request.paths)?;
    // Whoever may read a tree must be able to read the libraries that are added to it.
    modes::with_standard(|| {
        let mut all = Results::default();
        let mut passed = Vec::new();
        for tree in &trees {
            match prepare(tree, request, sources) {
                Ok((results, prepared)) => {
                    if results.has_errors() && request.keep_going {
                        all.left_out.insert(tree.name.to_owned());
                    }
                    all.append(results);
                    passed.extend(prepared);
                }
                Err(failure) if request.keep_going => {
                    all.go_on_after(failure)?;
                    all.left_out.insert(tree.name.to_owned());
                }
                Err(failure) => return Err(failure),
            }
        }
        if all.has_errors() && !request.keep_going {
            all.outputs.clear();
        } else {
            ui::timed("publishing", || publish(&passed))?;
            if let Some(Shortcut { cache, settings }) = &request.shortcut {
                for Prepared { tree, survey, .. } in &passed {
                    cache.remember(&cache.checked(&tree.real), &survey.fingerprint(*settings).bytes());
                }
            }
        }
        Ok(all)
    })
}

/// Brings back the files that repairs have replaced in these trees. Returns a line for each tree.
pub fn undo(paths: &[PathBuf]) -> Result<Vec<String>> {
    let trees = lock_trees(paths)?;
    let mut lines = Vec::new();
    for tree in &trees {
        Staging::clear_abandoned_in(&tree.real);
        let _whole = Postponed::signals();
        let restored = Journal::of(&tree.real).and_then(|journal| journal.undo());
        let name = tree.name.display();
        lines.push(match restored.with_context(|| format!("cannot undo the repair of {name}"))? {
            0 => format!("{name}: nothing to undo"),
            files => format!("{name}: brought back {}", count(files, "original file")),
        });
    }
    Ok(lines)
}

/// The tree stays on this machine, so the folders that a search path names outside the tree may well be of use.
/// Puts back the entries that bundling has removed, behind the entries that the audit follows.
pub fn keep_this_machines_folders(shipment: &mut Shipment) {
    for binary in shipment.binaries.iter_mut().filter(|binary| !binary.is_bundled) {
        let image = &binary.facts.image;
        let Some(text) = image.runpath.as_ref().or(image.rpath.as_ref()).filter(|text| !text.is_empty()) else {
            continue;
        };
        let present: Vec<_> = text.split(':').map(String::from).collect();
        let planned = &mut binary.linkage.search_path;
        if planned.iter().all(|entry| present.contains(entry)) {
            *planned = present;
            continue;
        }
        for entry in present {
            if !search_path::starts_at_origin(&entry) && !planned.contains(&entry) {
                planned.push(entry);
            }
        }
    }
}

/// Waits until no other run works on these folders.
fn lock_trees(paths: &[PathBuf]) -> Result<Vec<Tree<'_>>> {
    let mut folders = Vec::new();
    for path in paths {
        let real = fs_err::canonicalize(path).hint("check the path")?;
        if !real.is_dir() {
            refuse!(
                "{} is not a folder, and only a folder is repaired in place", path.display();
                "name the folder of the whole application or environment, or use --out"
            );
        }
        folders.push((real, path));
    }
    // Two runs that lock in one order cannot wait for each other.
    folders.sort();
    folders.dedup_by(|later, earlier| later.0 == earlier.0);
    let mut trees: Vec<Tree> = Vec::new();
    for (real, name) in folders {
        if let Some(outer) = trees.iter().find(|outer| real.starts_with(&outer.real)) {
            refuse!("{} lies inside {}", name.display(), outer.name.display(); "name only the outer folder");
        }
        trees.push(Tree { name, _lock: staging::lock_folder(&real)?, real });
    }
    Ok(trees)
}

/// Does all of a tree's repair but the publishing. Nothing is prepared if the result would not load, or is known already.
fn prepare<'a>(tree: &'a Tree, request: &Request, sources: &Sources) -> Result<(Results, Option<Prepared<'a>>)> {
    let cannot_repair = || FaultOf::new("repair", tree.name);
    Journal::of(&tree.real).and_then(|journal| journal.take_back_unfinished()).with_context(cannot_repair)?;
    let mut survey = ui::timed("finding the binaries", || Survey::of(tree, request))?;
    if let Some(Shortcut { cache, settings }) = &request.shortcut
        && fs_err::read(cache.checked(&tree.real)).is_ok_and(|known| known == survey.fingerprint(*settings).bytes())
    {
        Staging::clear_abandoned_in(&tree.real);
        return Ok((Results { repaired_before: vec![tree.name.to_owned()], ..Results::default() }, None));
    }
    let staging = Staging::inside(&tree.real)?;
    let shadow = Shadow::stage(tree, &survey, request, &staging.path())?;
    let mut results = Attempt { request, sources, inputs: &shadow.inputs, staging: &staging, out: tree.name }.run()?;
    if results.has_errors() {
        return Ok((results, None));
    }

    let unchanged = || Output { input: None, path: tree.name.display().to_string(), changes: Vec::new() };
    let mut output = results.outputs.pop().unwrap_or_else(unchanged);
    let mut collect = || {
        let mut replacements = Replacements::new(&tree.real, staging.work_folder()?);
        replacements.add_changes_in(&shadow, &output)?;
        let is_bundled_already =
            |file: &Path| file.starts_with(LIBRARY_FOLDER) && !replacements.files.contains_key(file);
        output.changes.retain(|change| !is_bundled_already(Path::new(&change.file)));
        output.changes.extend(python::update(&survey.python_packages, &request.policy.target, &mut replacements)?);
        conda::update(&mut replacements)?;
        replacements.check()?;
        anyhow::Ok(replacements)
    };
    let replacements = ui::timed("updating the records", &mut collect).with_context(cannot_repair)?;
    results.outputs.push(output);
    survey.foresee(&replacements)?;
    Ok((results, Some(Prepared { tree, replacements, survey, _staging: staging })))
}

/// Changes all of the trees, or none.
fn publish(passed: &[Prepared]) -> Result<()> {
    let _whole = Postponed::signals();
    let mut journals = Vec::new();
    for Prepared { tree, replacements, .. } in passed {
        let journal = Journal::of(&tree.real)?;
        let applied = journal.apply(replacements);
        journals.push(journal);
        if let Err(failure) = applied {
            let is_taken_back = journals.iter().all(|journal| journal.take_back_unfinished().is_ok());
            let state = if is_taken_back { "nothing was changed" } else { "it is half changed" };
            return Err(failure)
                .hint("mend that, and run the same command again")
                .with_context(|| format!("cannot repair {}, and {state}", tree.name.display()));
        }
    }
    journals.iter().try_for_each(Journal::finish)
}
