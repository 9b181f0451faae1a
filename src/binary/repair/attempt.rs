//! Plans, writes and audits the repair of staged inputs. Nothing outside the staging folder is changed.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::bundle::{Bundler, Explanation, Stripper};
use super::draft::Draft;
use super::inputs::{self, Inputs};
use super::report::Results;
use super::retrofit::Retrofit;
use super::shipment::{Form, Shipment};
use super::sources::Sources;
use super::{Destination, Request, in_place, wheel};
use crate::base::error::{Hint, refuse};
use crate::base::paths::real_path;
use crate::base::staging::Staging;
use crate::base::{text, ui};
use crate::binary::audit::{self, Finding, Judge, Scan};
use crate::binary::loader::Loader;

pub struct Attempt<'a> {
    pub request: &'a Request,
    pub sources: &'a Sources,
    pub inputs: &'a Inputs,
    pub staging: &'a Staging,
    /// The folder that the result is for, as the user wrote it.
    pub out: &'a Path,
}

/// The context of an error that one input has caused. It tells `--keep-going` which input to leave out.
#[derive(Debug)]
pub struct FaultOf {
    /// What could not be done to the file, such as "read".
    pub action: &'static str,
    /// The file's name among the inputs.
    pub file: String,
}

/// A file or folder to read, and the name that the user knows it by.
struct Labelled<'a> {
    path: &'a Path,
    label: &'a Path,
}

impl FaultOf {
    pub fn new(action: &'static str, file: &Path) -> Self {
        Self { action, file: file.display().to_string() }
    }
}

impl fmt::Display for FaultOf {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot {} {}", self.action, self.file)
    }
}

impl Attempt<'_> {
    /// If the results have no error, the staging folder holds all that is to be published.
    pub fn run(&self) -> Result<Results> {
        let policy = &self.request.policy;
        let stripper = self.stripper()?;
        let shipments = ui::timed("planning", || self.plan(stripper.as_ref()))?;
        let drafts = ui::timed("writing", || self.write_drafts(&shipments))?;

        let written: Vec<_> =
            drafts.iter().map(|draft| Labelled { path: draft.path(), label: draft.label(self.out) }).collect();
        let mut scan = ui::timed("reading the result", || self.scan(&written))?;
        let mut judge = Judge::new(&scan, policy);
        let (findings, explanation) = ui::timed("judging", || self.findings(&mut judge));
        if findings.iter().any(Finding::is_error) {
            // The result will never exist, so the files are judged again under their inputs' names.
            for file in &mut scan.files {
                file.path = self.input_name(&file.path);
            }
            let (findings, _) = self.findings(&mut Judge::new(&scan, policy));
            let explanation = Explanation::of_failure(&findings, &shipments, self.out, &|name| self.input_name(name));
            return Ok(Results { findings, explanation, files: scan.files, ..Results::default() });
        }

        let mut tagger = wheel::Tagger::new(&policy.target, &mut judge)?;
        let mut outputs = Vec::new();
        for draft in drafts {
            let output = draft.finish(&mut tagger, self.staging, self.out)?;
            outputs.extend(output);
        }
        if let Some(stripper) = stripper {
            stripper.publish()?;
        }
        Ok(Results { outputs, findings, explanation, files: scan.files, ..Results::default() })
    }

    /// The findings that count, and the explanation of those that are only about what is left to the server.
    fn findings(&self, judge: &mut Judge) -> (Vec<Finding>, Explanation) {
        let mut findings = judge.findings_on(&self.request.policy.target).to_vec();
        let explanation = Explanation::excusing(&mut findings);
        (findings, explanation)
    }

    fn stripper(&self) -> Result<Option<Stripper>> {
        let Request { toolchain, strip, debug_out, .. } = self.request;
        strip.then(|| Stripper::new(toolchain, self.staging, debug_out.as_deref())).transpose()
    }

    /// Decides every change. No binary is edited yet.
    fn plan(&self, stripper: Option<&Stripper>) -> Result<Vec<Shipment>> {
        let Self { request, sources, inputs, staging, out } = *self;
        let policy = &request.policy;
        let is_in_place = request.destination == Destination::InPlace;
        let staged_folder = staging.path();
        let mut to_read: Vec<_> =
            inputs.wheels.iter().map(|wheel| Labelled { path: &wheel.path, label: &wheel.path }).collect();
        to_read.push(Labelled { path: &staged_folder, label: out });
        let scan = self.scan(&to_read)?;
        // An environment of pure Python has nothing to repair, and a script that installs and repairs must go on.
        if scan.files.is_empty() && inputs.wheels.is_empty() && !is_in_place && !inputs.is_incomplete() {
            refuse!(
                "no program, shared library or wheel was found";
                "name them, or a folder that holds them; unpack other archives first"
            );
        }

        let files = scan.shipped(policy.target.arch);
        let system = policy.system(&policy.target);
        let bundler = Bundler { loader: &Loader::new(&files, &system, &[]), sources, policy };
        let retrofit = match &request.retrofit_store {
            Some(store) => Some(
                Retrofit::new(&request.toolchain, policy, &system, store, staging)?
                    .accepting(&request.accepted_missing)?,
            ),
            None => None,
        };
        let mut shipments = Shipment::all(scan, inputs, &staged_folder, policy.target.arch)?;
        for shipment in &mut shipments {
            if is_in_place {
                shipment.library_folder = in_place::LIBRARY_FOLDER.into();
            }
            if retrofit.is_some() {
                shipment.take_in_jars(&real_path(out)?);
            }
            bundler.bundle(shipment)?;
            if let Some(retrofit) = &retrofit {
                retrofit.apply(shipment).with_context(|| self.fault_of(shipment))?;
            }
            if is_in_place {
                in_place::keep_this_machines_folders(shipment);
            }
            if let Some(stripper) = stripper {
                stripper.plan(shipment).with_context(|| self.fault_of(shipment))?;
            }
            shipment.settle_names()?;
        }
        Ok(shipments)
    }

    fn write_drafts<'a>(&self, shipments: &'a [Shipment]) -> Result<Vec<Draft<'a>>> {
        let write = |shipment| Draft::write(shipment, self.inputs, self.staging, &self.request.policy.target);
        shipments.iter().map(write).collect()
    }

    /// Blames a whole shipment. The files outside wheels are blamed on the inputs that they come from.
    fn fault_of(&self, shipment: &Shipment) -> FaultOf {
        let files: Vec<&PathBuf> = match &shipment.form {
            Form::Wheel(wheel) => vec![&wheel.input.path],
            Form::Folder(_) if self.request.destination == Destination::InPlace => {
                return FaultOf::new("repair", self.out);
            }
            Form::Folder(_) => self.request.paths.iter().filter(|path| !inputs::is_wheel(path)).collect(),
        };
        FaultOf { action: "repair", file: text::list(files.iter().map(|file| file.display())) }
    }

    /// Reads the programs and libraries at some paths. Their names in a report begin with the labels.
    fn scan(&self, places: &[Labelled]) -> Result<Scan> {
        let paths: Vec<_> = places.iter().map(|place| place.path.to_owned()).collect();
        let mut scan = audit::scan(&paths, &self.request.policy.history)?;
        scan.keep_what_is_loaded();
        // The scan names a file by the first path that leads to it, such as conda's link `lib/python3.1`.
        let mut names_by_link = HashMap::new();
        let file_names = scan.files.iter_mut().map(|file| &mut file.path);
        for name in file_names.chain(scan.unreadable.iter_mut().map(|unreadable| &mut unreadable.file)) {
            let by_link = relabel(name, places);
            *name = relabel(&self.without_links(name), places);
            if *name != by_link {
                names_by_link.insert(name.clone(), by_link);
            }
        }
        // The scan has sorted the files by their paths in work folders, whose names are random.
        scan.files.sort_by(|a, b| a.path.cmp(&b.path));
        scan.unreadable.sort_by(|a, b| a.file.cmp(&b.file));
        let is_link_excluded = |name: &str| names_by_link.get(name).is_some_and(|by_link| self.is_excluded(by_link));
        scan.exclude(|name| self.is_excluded(name) || is_link_excluded(name));
        if let Some(unreadable) = scan.unreadable.first() {
            return Err(anyhow!("{}", unreadable.reason))
                .hint(unreadable.hint())
                .context(FaultOf { action: "read", file: self.input_name(&unreadable.file) });
        }
        Ok(scan)
    }

    /// A staged file's name in the scan, with the links on its way resolved.
    fn without_links(&self, name: &str) -> String {
        let staged_folder = self.staging.path();
        let archive_ends = name.match_indices('!').map(|(position, _)| position);
        let resolve = |end: usize| {
            let (on_disk, in_archive) = name.split_at(end);
            let real = Path::new(on_disk).canonicalize().ok().filter(|real| real.starts_with(&staged_folder))?;
            Some(format!("{}{in_archive}", real.display()))
        };
        archive_ends.chain([name.len()]).find_map(resolve).unwrap_or_else(|| name.to_owned())
    }

    fn is_excluded(&self, name: &str) -> bool {
        match self.name_of_original(name) {
            Some(original) => self.request.excludes(&original),
            // Any other file outside wheels has been bundled, and must load.
            None => name.contains('!') && self.request.excludes(name),
        }
    }

    /// What the user calls the file from which a file of the result was made.
    fn input_name(&self, name: &str) -> String {
        self.name_of_original(name).unwrap_or_else(|| name.to_owned())
    }

    /// `None` for a wheel's member and for a bundled library, which are not staged copies.
    fn name_of_original(&self, name: &str) -> Option<String> {
        let member = name.strip_prefix(label_text(self.out).as_str())?.strip_prefix('/')?;
        self.inputs.name_of(member)
    }
}

/// Replaces the path at the start of a file's name with that path's label.
fn relabel(name: &str, places: &[Labelled]) -> String {
    for Labelled { path, label } in places {
        if let Some(rest) = name.strip_prefix(&*path.to_string_lossy())
            && (rest.is_empty() || rest.starts_with(['/', '!']))
        {
            return format!("{}{rest}", label_text(label));
        }
    }
    name.to_owned()
}

fn label_text(label: &Path) -> String {
    label.to_string_lossy().trim_end_matches('/').to_owned()
}
