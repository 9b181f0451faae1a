//! A repair into `--out`. With `--keep-going`, the inputs that fail are left out and the repair starts again, because
//! the other inputs may have relied on them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Request;
use super::attempt::{Attempt, FaultOf};
use super::inputs::{self, Inputs};
use super::report::Results;
use super::sources::Sources;
use crate::base::paths::real_path;
use crate::base::staging::Staging;
use crate::base::text::shell_word;
use crate::base::ui;

/// The file or folder that marks each kind of environment whose scripts and settings hold its own path.
const ENVIRONMENT_MARKS: [(&str, &str); 2] =
    [("conda-meta", "a conda environment"), ("pyvenv.cfg", "a virtual environment")];

pub fn repair(request: &Request, sources: &Sources, out: &Path) -> Result<Results> {
    let mut all = Results::default();
    loop {
        let left_out = all.left_out.clone();
        let culprits = match try_without(&left_out, request, sources, out) {
            Ok(mut results) => {
                let culprits = if request.keep_going { failing_inputs(&results, request) } else { BTreeSet::new() };
                if culprits.is_empty() || culprits.is_subset(&left_out) {
                    all.append(results);
                    return Ok(all);
                }
                // The other inputs' files are reported after the next attempt.
                let is_reported_now =
                    |name: &str| input_of(name, request).is_none_or(|input| culprits.contains(&input));
                results.files.retain(|file| is_reported_now(&file.path));
                results.findings.retain(|finding| is_reported_now(&finding.file));
                all.append(results);
                culprits
            }
            Err(failure) => {
                let culprit = failure.downcast_ref::<FaultOf>().and_then(|fault| input_of(&fault.file, request));
                match culprit {
                    Some(input) if request.keep_going && !left_out.contains(&input) => {
                        all.go_on_after(failure)?;
                        BTreeSet::from([input])
                    }
                    _ => return Err(failure),
                }
            }
        };
        all.left_out.extend(culprits);
        if request.paths.iter().all(|path| all.left_out.contains(path)) {
            return Ok(all);
        }
    }
}

/// Repairs all other inputs, and publishes the result if it passes.
fn try_without(left_out: &BTreeSet<PathBuf>, request: &Request, sources: &Sources, out: &Path) -> Result<Results> {
    let paths: Vec<_> = request.paths.iter().filter(|path| !left_out.contains(*path)).collect();
    inputs::check(&paths, out)?;
    let real_out = real_path(out)?;
    let staging = Staging::for_merging(&real_out)?;
    let inputs = Inputs::stage(&paths, left_out, &|name| request.excludes(name), &staging.path())?;
    let results = Attempt { request, sources, inputs: &inputs, staging: &staging, out }.run()?;
    let is_all_left_out = inputs.is_incomplete() && results.outputs.is_empty();
    if !results.has_errors() && !is_all_left_out {
        inputs.give_attributes(&results.outputs, &real_out)?;
        staging.merge_in(|present, staged| inputs.should_replace(present, staged))?;
        for path in paths {
            warn_if_environment(path, out);
        }
    }
    Ok(results)
}

fn warn_if_environment(input: &Path, out: &Path) {
    if let Some((_, kind)) = ENVIRONMENT_MARKS.iter().find(|(mark, _)| input.join(mark).exists()) {
        let (input, out) = (input.display(), out.display());
        ui::warn(format_args!(
            "{input} is {kind}, so the scripts and settings of its copy in {out} still name {input}"
        ));
        ui::hint(format_args!("repair it where it lies, with: --in-place {}", shell_word(input)));
    }
}

/// The inputs that hold a file with an error, or that need a bundled library with an error.
fn failing_inputs(results: &Results, request: &Request) -> BTreeSet<PathBuf> {
    let errors = results.findings.iter().filter(|finding| finding.is_error());
    let mut pending: Vec<&str> = errors.map(|error| error.file.as_str()).collect();
    let mut seen = BTreeSet::new();
    let mut inputs = BTreeSet::new();
    while let Some(name) = pending.pop() {
        if !seen.insert(name) {
            continue;
        }
        if let Some(input) = input_of(name, request) {
            inputs.insert(input);
            continue;
        }
        let library = name.rsplit('/').next().unwrap_or(name);
        let users = results.files.iter().filter(|file| file.image.needed.iter().any(|needed| needed == library));
        pending.extend(users.map(|user| user.path.as_str()));
    }
    inputs
}

/// The input that holds the file with this name in a report. A wheel is an input of its own, even in a named folder.
fn input_of(name: &str, request: &Request) -> Option<PathBuf> {
    let archive_ends = name.match_indices('!').map(|(position, _)| position);
    let mut on_disk = archive_ends.chain([name.len()]).map(|end| Path::new(&name[..end]));
    on_disk.find_map(|file| {
        let named = request.paths.iter().find(|path| file.starts_with(path))?;
        Some(if inputs::is_wheel(file) { file.to_owned() } else { named.clone() })
    })
}
