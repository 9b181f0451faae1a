//! Makes wheels, folders and binaries fit to ship. The inputs are never changed. A repair has these steps:
//!
//! 1. `inputs` copies everything but wheels into a staging folder.
//! 2. The binaries are sorted into `Shipment`s: one for each wheel, and one for all other files.
//! 3. `bundle` and `retrofit` plan the changes to each `Binary`. `sources` finds the libraries to bundle.
//! 4. `draft` writes each shipment with its changes, and the drafts are audited.
//! 5. If the audit finds no error, each wheel gets its tag, and the staging folder is merged into `--out`.

mod binary;
mod bundle;
#[cfg(test)]
mod bundle_tests;
mod draft;
mod inputs;
mod library;
mod licences;
mod report;
mod retrofit;
mod shipment;
mod sources;
mod wheel;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

pub use report::Report;
pub use retrofit::archives as retrofit_archives;

use crate::base::error::{Hint, refuse};
use crate::base::paths::real_path;
use crate::base::staging::Staging;
use crate::base::ui;
use crate::binary::audit::{self, Finding, Judge, Policy, Scan};
use crate::binary::loader::Loader;
use crate::fetch::store::Store;
use crate::toolchain::OpenedToolchain;
use bundle::Bundler;
use draft::Draft;
use inputs::Inputs;
use retrofit::Retrofit;
use shipment::Shipment;
use sources::Sources;

pub struct Request {
    pub paths: Vec<PathBuf>,
    pub out: PathBuf,
    pub toolchain: OpenedToolchain,
    /// `--library-path`: folders to take libraries from, before all others.
    pub library_path: Vec<PathBuf>,
    pub policy: Policy,
    /// Present with `--retrofit`, which may download libraries.
    pub retrofit_store: Option<Store>,
}

/// A file or folder to read, and the name that the user knows it by.
struct Labelled<'a> {
    path: &'a Path,
    label: &'a Path,
}

pub fn repair(request: &Request) -> Result<Report> {
    let Request { out, policy, .. } = request;
    let sources = Sources::new(&request.toolchain, &request.library_path)?;
    inputs::check(&request.paths, out)?;
    let staging = Staging::for_merging(&real_path(out)?)?;
    let inputs = Inputs::stage(&request.paths, &staging.path())?;
    let shipments = ui::timed("planning", || plan(request, &sources, &inputs, &staging))?;
    let drafts = ui::timed("writing", || write_drafts(request, &shipments, &staging))?;

    let written: Vec<_> = drafts.iter().map(|draft| Labelled { path: draft.path(), label: draft.label(out) }).collect();
    let scan = ui::timed("the audit", || scan_labelled(&written, policy))?;
    let mut judge = Judge::new(&scan, policy);
    let findings = judge.findings_on(&policy.target).to_vec();
    let mut outputs = Vec::new();
    if !findings.iter().any(Finding::is_error) {
        let mut tagger = wheel::Tagger::new(&policy.target, &mut judge)?;
        for draft in drafts {
            let output = draft.finish(&mut tagger, &staging, out)?;
            outputs.extend(output);
        }
        staging.merge_in(|present, staged| inputs.should_replace(present, staged))?;
    }
    Ok(Report::new(outputs, audit::Report::new(policy, None, findings, &scan)))
}

/// Decides every change. No binary is edited yet.
fn plan(request: &Request, sources: &Sources, inputs: &Inputs, staging: &Staging) -> Result<Vec<Shipment>> {
    let policy = &request.policy;
    let staged_folder = staging.path();
    let mut to_read: Vec<_> =
        inputs.wheels.iter().map(|wheel| Labelled { path: &wheel.path, label: &wheel.path }).collect();
    to_read.push(Labelled { path: &staged_folder, label: &request.out });
    let scan = scan_labelled(&to_read, policy)?;
    if scan.files.is_empty() && inputs.wheels.is_empty() {
        refuse!(
            "no program, shared library or wheel was found";
            "name them, or a folder that holds them; unpack other archives first"
        );
    }

    let files = scan.shipped(policy.target.arch);
    let system = policy.system(&policy.target);
    let bundler = Bundler { loader: &Loader::new(&files, &system, &[]), sources, policy };
    let retrofit = match &request.retrofit_store {
        Some(store) => Some(Retrofit::new(&request.toolchain, policy, &system, store, staging)?),
        None => None,
    };
    let mut shipments = Shipment::all(scan, inputs, &staged_folder, policy.target.arch)?;
    for shipment in &mut shipments {
        bundler.bundle(shipment)?;
        if let Some(retrofit) = &retrofit {
            retrofit.apply(shipment)?;
        }
    }
    Ok(shipments)
}

fn write_drafts<'a>(request: &Request, shipments: &'a [Shipment], staging: &Staging) -> Result<Vec<Draft<'a>>> {
    let mut drafts = Vec::new();
    for shipment in shipments {
        let draft = Draft::write(shipment, staging, &request.policy.target)
            .with_context(|| format!("cannot repair {}", shipment.label(&request.out).display()))?;
        drafts.push(draft);
    }
    Ok(drafts)
}

/// Reads the programs and libraries at some paths. Their names in a report begin with the labels.
fn scan_labelled(places: &[Labelled], policy: &Policy) -> Result<Scan> {
    let paths: Vec<_> = places.iter().map(|place| place.path.to_owned()).collect();
    let mut scan = audit::scan(&paths, &policy.history)?;
    scan.keep_what_is_loaded();
    if let Some(unreadable) = scan.unreadable.first() {
        let name = relabel(&unreadable.file, places);
        return Err(anyhow!("cannot read {name}: {}", unreadable.reason))
            .hint("if the file is damaged, copy or build it again");
    }
    for file in &mut scan.files {
        file.path = relabel(&file.path, places);
    }
    Ok(scan)
}

/// Replaces the path at the start of a file's name with that path's label.
fn relabel(name: &str, places: &[Labelled]) -> String {
    for Labelled { path, label } in places {
        if let Some(rest) = name.strip_prefix(&*path.to_string_lossy())
            && (rest.is_empty() || rest.starts_with(['/', '!']))
        {
            return format!("{}{rest}", label.to_string_lossy().trim_end_matches('/'));
        }
    }
    name.to_owned()
}
