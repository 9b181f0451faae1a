//! Makes wheels, folders and binaries shippable. `inputs` stages them, `bundle` and `retrofit` plan each
//! binary's changes on the loader's model, `wheel` packs, and `publish` moves the result into place if it passes the audit.

mod binary;
mod bundle;
mod inputs;
mod licences;
mod report;
mod retrofit;
mod shipment;
mod sources;
mod wheel;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use report::Report;
pub use retrofit::archives as retrofit_archives;
pub use sources::Toolchain;

use crate::base::error::{Hint, refuse};
use crate::base::staging::Staging;
use crate::base::ui;
use crate::binary::audit::{self, Finding, Policy, Scan};
use crate::binary::loader::Loader;
use crate::fetch::store::Store;
use inputs::Inputs;
use retrofit::Retrofit;
use shipment::Shipment;
use sources::Sources;

pub struct Request {
    pub paths: Vec<PathBuf>,
    pub out: PathBuf,
    pub toolchain: Toolchain,
    pub library_path: Vec<PathBuf>,
    pub policy: Policy,
    /// With `--retrofit`, which may download libraries.
    pub store: Option<Store>,
}

pub fn repair(request: &Request) -> Result<Report> {
    let Request { out, policy, .. } = request;
    inputs::check(&request.paths, out)?;
    let staging = Staging::for_merging(&crate::base::paths::real_path(out)?)?;
    fs_err::create_dir(staging.path())?;
    let inputs = Inputs::stage(&request.paths, &staging.path())?;
    let shipments = ui::timed("planning", || plan(request, &inputs, &staging))?;
    let drafts = shipments.iter().map(|shipment| {
        let draft = shipment.write(&staging, &policy.target);
        draft.with_context(|| format!("cannot repair {}", shipment.label(out).display()))
    });
    let drafts = ui::timed("writing", || drafts.collect::<Result<Vec<_>>>())?;

    let labelled: Vec<_> =
        drafts.iter().zip(&shipments).map(|(draft, shipment)| (draft.path(), shipment.label(out))).collect();
    let scan = ui::timed("the audit", || scan_as(&labelled, policy))?;
    let files = scan.shipped(policy.target.arch);
    let findings = audit::judge(&scan, &files, &policy.target, policy);
    let mut outputs = Vec::new();
    if !findings.iter().any(Finding::is_error) {
        let mut tags = wheel::Tags::new(policy, |target| audit::judge(&scan, &files, target, policy))?;
        for (draft, shipment) in drafts.into_iter().zip(&shipments) {
            outputs.extend(shipment.finish(draft, &mut tags, &staging, out)?);
        }
        staging.merge_in(|old, new| inputs.should_replace(old, new))?;
    }
    Ok(Report::new(outputs, audit::Report::new(policy, None, findings, &scan)))
}

fn plan(request: &Request, inputs: &Inputs, staging: &Staging) -> Result<Vec<Shipment>> {
    let policy = &request.policy;
    let wheels = inputs.wheels.iter().map(|wheel| (&*wheel.path, &*wheel.path));
    let result = staging.path();
    let scan = scan_as(&wheels.chain([(&*result, &*request.out)]).collect::<Vec<_>>(), policy)?;
    if scan.files.is_empty() && inputs.wheels.is_empty() {
        refuse!("no program, shared library or wheel was found"; "name them, or a folder that holds them; unpack other archives first");
    }
    let (files, system) = (scan.shipped(policy.target.arch), policy.system(&policy.target));
    let loader = Loader::new(&files, &system, &[]);
    let sources = Sources::new(request);
    let retrofit = request.store.as_ref().map(|store| Retrofit::new(request, &system, store, staging)).transpose()?;
    let mut shipments = Shipment::all(scan, inputs, &result, policy.target.arch)?;
    for shipment in &mut shipments {
        bundle::bundle(shipment, &loader, &sources, policy)?;
        retrofit.as_ref().map_or(Ok(()), |retrofit| retrofit.apply(shipment))?;
    }
    Ok(shipments)
}

/// Reads the programs and libraries at each first path, and names them by the second.
fn scan_as(paths: &[(&Path, &Path)], policy: &Policy) -> Result<Scan> {
    let mut scan = audit::scan(&paths.iter().map(|(path, _)| path.into()).collect::<Vec<_>>(), &policy.tables)?;
    scan.keep_what_is_loaded();
    let renames: Vec<_> = paths.iter().map(|(path, label)| (path.to_string_lossy(), label.to_string_lossy())).collect();
    let names = scan.files.iter_mut().map(|file| &mut file.path);
    for name in names.chain(scan.unreadable.iter_mut().map(|unreadable| &mut unreadable.file)) {
        let renamed = renames.iter().find_map(|(path, label)| {
            let rest = name.strip_prefix(&**path).filter(|rest| rest.is_empty() || rest.starts_with(['/', '!']))?;
            Some(format!("{}{rest}", label.trim_end_matches('/')))
        });
        *name = renamed.unwrap_or_else(|| name.clone());
    }
    match scan.unreadable.first() {
        Some(first) => Err(anyhow::anyhow!("cannot read {}: {}", first.file, first.reason))
            .hint("if the file is damaged, copy or build it again"),
        None => Ok(scan),
    }
}
