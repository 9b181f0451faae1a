//! What the report adds to the closing audit: the libraries that were left to the server, and after a failure the
//! way to each failing file and the flags that would leave it out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use serde::Serialize;

use super::server_libraries::excuse_for;
use crate::base::text::{count, list};
use crate::base::ui::one_line;
use crate::binary::audit::{Exclusions, FileKind, Finding};
use crate::binary::repair::binary::Binary;
use crate::binary::repair::shipment::Shipment;

const NAMES_SHOWN: usize = 8;
const CHAINS_SHOWN: usize = 8;
/// More failing files than this are hardly a plug-in.
const MAX_EXCLUDED_FILES: usize = 20;

#[derive(Default, Serialize)]
pub struct Explanation {
    left_to_server: Vec<LeftToServer>,
    /// For each bundled library that fails, the files that led to it, from an input to that library.
    chains: Vec<Vec<String>>,
    /// The repair would pass if `--exclude` named these files.
    #[serde(skip)]
    files_to_exclude: Vec<String>,
    /// For each bundled library of a result that was not written, the place that it was to be taken from.
    #[serde(skip)]
    origins: HashMap<String, String>,
}

/// The libraries that were left to the server for one reason.
#[derive(Serialize)]
struct LeftToServer {
    names: BTreeSet<String>,
    reason: &'static str,
    /// The files that need those libraries.
    files: BTreeSet<String>,
}

/// A binary of the planned result.
#[derive(Clone, Copy)]
struct Planned<'a> {
    shipment: &'a Shipment,
    binary: &'a Binary,
}

/// Every planned binary, by its name in the findings.
type ByName<'a> = HashMap<String, Planned<'a>>;

impl Explanation {
    /// Takes out the findings that are only about what is left to the server.
    pub fn excusing(findings: &mut Vec<Finding>) -> Self {
        Self { left_to_server: take_excused(findings), ..Self::default() }
    }

    /// Explains the errors of a result in the folder `out`. `input_name` gives the name that the findings have for a
    /// file of that result.
    pub fn of_failure(
        findings: &[Finding],
        shipments: &[Shipment],
        out: &Path,
        input_name: &dyn Fn(&str) -> String,
    ) -> Self {
        let mut by_name = ByName::new();
        let mut origins = HashMap::new();
        for shipment in shipments {
            for binary in &shipment.binaries {
                let name = input_name(&shipment.name_in_audit(binary, out));
                if binary.is_bundled {
                    origins.insert(name.clone(), binary.name_of_input());
                }
                by_name.insert(name, Planned { shipment, binary });
            }
        }
        let errors = findings.iter().filter(|finding| finding.is_error());
        let failing: BTreeSet<_> = errors.map(|error| error.file.clone()).collect();
        let failing_binaries = failing.iter().filter_map(|name| by_name.get(name));
        Self {
            left_to_server: Vec::new(),
            chains: failing_binaries.filter(|planned| planned.binary.is_bundled).map(Planned::chain).collect(),
            files_to_exclude: files_to_exclude(&failing, &by_name, out).unwrap_or_default(),
            origins,
        }
    }

    pub fn append(&mut self, other: Self) {
        self.left_to_server.extend(other.left_to_server);
        self.chains.extend(other.chains);
        self.files_to_exclude.extend(other.files_to_exclude);
        self.origins.extend(other.origins);
    }

    /// Makes the findings name the original of each bundled library whose copy was never written.
    pub fn name_originals(&self, findings: &mut [Finding]) {
        for finding in findings {
            if let Some(origin) = self.origins.get(&finding.file) {
                finding.file.clone_from(origin);
            }
        }
    }

    /// Completes the lines of the closing audit. With `everything`, no list is cut short.
    pub fn around(&self, mut lines: Vec<String>, everything: bool) -> Vec<String> {
        if !self.left_to_server.is_empty() {
            if let Some(verdict) = lines.iter_mut().find(|line| line.starts_with("PASS: ")) {
                let has_condition = verdict.contains("depends on");
                verdict.push_str(if has_condition {
                    " and on what is left to the server"
                } else {
                    ", if the server has what is left to it"
                });
            }
            lines.push("Left to the server, and not checked:".into());
            lines.extend(self.left_to_server.iter().map(|left| left.line(everything)));
        }
        if !self.chains.is_empty() {
            lines.push(String::new());
        }
        let shown = if everything { usize::MAX } else { CHAINS_SHOWN };
        for chain in self.chains.iter().take(shown) {
            let sentence = chain.join(", which needs ").replacen(", which needs ", " needs ", 1);
            lines.push(one_line(&sentence));
        }
        if self.chains.len() > shown {
            lines.push(format!("and {} (--all lists them)", count(self.chains.len() - shown, "more such chain")));
        }
        lines
    }

    pub fn hints(&self) -> Vec<String> {
        let flags: Vec<_> = self.files_to_exclude.iter().map(|file| Exclusions::flag_for(file)).collect();
        let flags = flags.join(" ");
        if flags.is_empty() {
            return Vec::new();
        }
        vec![one_line(&format!("if you can do without what fails, such as an optional plug-in, add: {flags}"))]
    }
}

impl LeftToServer {
    fn line(&self, everything: bool) -> String {
        let names = if everything || self.names.len() <= NAMES_SHOWN {
            list(&self.names)
        } else {
            format!("{} and {} more", list(self.names.iter().take(NAMES_SHOWN)), self.names.len() - NAMES_SHOWN)
        };
        one_line(&format!("  {names}, for {}: {}", count(self.files.len(), "file"), self.reason))
    }
}

fn take_excused(findings: &mut Vec<Finding>) -> Vec<LeftToServer> {
    let mut by_reason = BTreeMap::new();
    findings.retain(|finding| {
        let Some((name, group)) = excuse_for(finding) else { return true };
        let reason = group.reason.as_str();
        let empty = || LeftToServer { names: BTreeSet::new(), reason, files: BTreeSet::new() };
        let left = by_reason.entry(reason).or_insert_with(empty);
        left.names.insert(name.to_owned());
        left.files.insert(finding.file.clone());
        false
    });
    by_reason.into_values().collect()
}

impl Planned<'_> {
    fn chain(&self) -> Vec<String> {
        let user_of = |binary: &&Binary| binary.first_user.map(|index| &self.shipment.binaries[index]);
        let mut chain: Vec<_> = std::iter::successors(Some(self.binary), user_of).map(Binary::name_of_input).collect();
        chain.reverse();
        chain
    }
}

/// The failing inputs, and the inputs that load a failing file. `None` if those cannot be optional plug-ins, because
/// a program is among them, or because they are all that a wheel or folder has.
fn files_to_exclude(failing: &BTreeSet<String>, by_name: &ByName, out: &Path) -> Option<Vec<String>> {
    let mut lost = failing.clone();
    let mut pending: Vec<_> = failing.iter().collect();
    while let Some(name) = pending.pop() {
        let library = by_name.get(name)?.binary;
        if library.facts.kind == FileKind::Program || lost.len() > 2 * MAX_EXCLUDED_FILES {
            return None;
        }
        for (users_name, user) in by_name {
            if user.binary.needs(library) && lost.insert(users_name.clone()) {
                pending.push(users_name);
            }
        }
    }
    let mut files = Vec::new();
    for name in &lost {
        let Planned { shipment, binary } = by_name[name];
        let is_spared = |(other_name, other): (&String, &Planned)| {
            std::ptr::eq(other.shipment, shipment) && !other.binary.is_bundled && !lost.contains(other_name)
        };
        if files.len() > MAX_EXCLUDED_FILES || !by_name.iter().any(is_spared) {
            return None;
        }
        if !binary.is_bundled {
            files.push(shipment.path_as_scanned(binary, out));
        }
    }
    Some(files)
}
