//! The result of an audit, as JSON (`docs/audit.md` has the schema) and as text.

use std::cmp::Reverse;

use serde::Serialize;

use super::finding::{Finding, Problem, Severity, demangle};
use super::scan::{Scan, Unreadable};
use super::{Policy, facts};
use crate::base::names::{Arch, Name};
use crate::base::text::count;
use crate::base::ui::one_line;
use crate::base::version::Version;
use crate::catalog::Target;

const SCHEMA: u32 = 1;
/// How many groups of a kind, files of a group and symbols of a file the short report shows.
const SHOWN: [usize; 3] = [8, 4, 4];

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// Nothing wrong was found, but not everything could be checked.
    Incomplete,
}

#[derive(Serialize)]
pub struct Report {
    schema: u32,
    pub verdict: Verdict,
    target: Name,
    arch: Arch,
    /// What the text calls the system.
    #[serde(skip)]
    system: String,
    oldest_target: Option<Name>,
    findings: Vec<ReportedFinding>,
    pub unreadable: Vec<Unreadable>,
    pub files: Vec<File>,
}

#[derive(Serialize)]
pub struct File {
    file: String,
    kind: facts::FileKind,
}

#[derive(Clone, Serialize)]
struct ReportedFinding {
    severity: Severity,
    kind: Problem,
    file: String,
    symbol: Option<String>,
    raw_symbol: Option<String>,
    needs: Option<String>,
    limit: Option<String>,
    message: String,
    remedy: String,
}

/// Sorts `GLIBC_2.9` before `GLIBC_2.14`.
pub fn version_order(text: &str) -> (String, Option<Version>) {
    let split =
        text.rsplit_once(['_', ' ']).and_then(|(family, number)| Some((family.to_owned(), Some(number.parse().ok()?))));
    split.unwrap_or((text.to_owned(), None))
}

impl Report {
    pub fn new(policy: &Policy, oldest: Option<&Target>, mut findings: Vec<Finding>, scan: &Scan) -> Self {
        let target = &policy.target;
        let system = if policy.root.as_ref().is_some_and(|root| root.is_whole) { "the server" } else { &target.name };
        findings.sort_by_cached_key(|Finding { kind, file, symbol, needs, limit }| {
            let (family, number) = version_order(needs);
            (*kind, family != "GLIBC", family, Reverse(number), limit.clone(), file.clone(), symbol.clone())
        });
        findings.dedup();
        let findings: Vec<_> =
            findings.into_iter().map(|finding| ReportedFinding::new(finding, system, &target.name)).collect();
        let verdict = if findings.iter().any(|entry| policy.strict || entry.severity == Severity::Error) {
            Verdict::Fail
        } else if scan.files.is_empty() || !scan.unreadable.is_empty() {
            Verdict::Incomplete
        } else {
            Verdict::Pass
        };
        Self {
            schema: SCHEMA,
            verdict,
            target: target.name.clone(),
            arch: target.arch,
            system: system.into(),
            oldest_target: oldest.map(|oldest| oldest.name.clone()),
            findings,
            unreadable: scan.unreadable.clone(),
            files: scan.files.iter().map(|file| File { file: file.path.clone(), kind: file.kind }).collect(),
        }
    }

    pub fn has(&self, kind: Problem) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }

    pub fn text(&self, everything: bool) -> String {
        [self.heading(), Self::listing(&self.findings, everything)].concat().join("\n")
    }

    /// The verdict and the errors, and how many warnings there are.
    pub fn brief(&self, everything: bool) -> Vec<String> {
        let (errors, warnings): (Vec<_>, Vec<_>) =
            self.findings.iter().cloned().partition(|finding| finding.severity == Severity::Error);
        let mut lines = Vec::from_iter(self.heading().into_iter().next().filter(|_| !self.files.is_empty()));
        if errors.is_empty() && !warnings.is_empty() {
            lines.push(format!("`sysroot-forge audit` on the result lists {}", count(warnings.len(), "warning")));
        }
        [lines, Self::listing(&errors, everything)].concat()
    }

    fn listing(findings: &[ReportedFinding], everything: bool) -> Vec<String> {
        let [groups_shown, files_shown, symbols_shown] = if everything { [usize::MAX; 3] } else { SHOWN };
        let mut lines = Vec::new();
        for kind in findings.chunk_by(|a, b| a.kind == b.kind) {
            let groups: Vec<_> = kind.chunk_by(|a, b| a.message == b.message).collect();
            lines.push(String::new());
            for group in groups.iter().take(groups_shown) {
                lines.push(format!("{}: {}", group[0].severity, one_line(&group[0].message)));
                let files: Vec<_> = group.chunk_by(|a, b| a.file == b.file).collect();
                for entries in files.iter().take(files_shown) {
                    lines.push(format!("  {}", one_line(&entries[0].file)));
                    let symbols = entries.iter().filter_map(|entry| entry.symbol.as_deref());
                    lines.extend(symbols.take(symbols_shown).map(|symbol| format!("    {}", one_line(symbol))));
                    lines.extend(more("    ", entries.len(), symbols_shown, "more symbol"));
                }
                lines.extend(more("  ", files.len(), files_shown, "more file"));
            }
            lines.extend(more("", groups.len(), groups_shown, "more such group"));
            lines.push(format!("remedy: {}", kind[0].remedy));
        }
        lines
    }

    fn heading(&self) -> Vec<String> {
        let Self { system, arch, .. } = self;
        let files = count(self.files.len(), "ELF file");
        let errors = self.findings.iter().filter(|entry| entry.severity == Severity::Error);
        let failing = errors.map(|entry| &entry.file).collect::<std::collections::HashSet<_>>().len();
        let outlook = if self.findings.iter().any(|entry| entry.kind.depends_on_host()) {
            format!("no error in {files} for {system} ({arch}), but loading depends on the program that opens them")
        } else {
            format!("{files} will load on {system} ({arch})")
        };
        let mut lines = vec![match self.verdict {
            Verdict::Pass => format!("PASS: {outlook}"),
            Verdict::Fail if failing == 0 => {
                format!("FAIL: --strict allows no warning, and {files} gave {}", self.findings.len())
            }
            Verdict::Fail => format!("FAIL: {failing} of {files} cannot be shipped for {system} ({arch})"),
            Verdict::Incomplete if self.files.is_empty() => "INCOMPLETE: no ELF file was checked".into(),
            Verdict::Incomplete => format!("INCOMPLETE: {outlook}"),
        }];
        if !self.files.is_empty() {
            lines.push(format!("Oldest target that would do: {}", self.oldest_target.as_deref().unwrap_or("none")));
        }
        if !self.unreadable.is_empty() {
            lines.push(format!("{} could not be read", count(self.unreadable.len(), "file")));
        }
        lines
    }
}

fn more(indent: &str, total: usize, shown: usize, noun: &str) -> Option<String> {
    (total > shown).then(|| format!("{indent}and {} (--all lists them)", count(total - shown, noun)))
}

impl ReportedFinding {
    fn new(Finding { kind, file, symbol, needs, limit }: Finding, system: &str, target: &str) -> Self {
        let stated = |text: String| (!text.is_empty()).then_some(text);
        Self {
            severity: kind.severity(),
            kind,
            file,
            symbol: symbol.as_deref().map(demangle),
            raw_symbol: symbol,
            message: kind.describe(&needs, &limit, system),
            remedy: kind.remedy(target),
            needs: stated(needs),
            limit: stated(limit),
        }
    }
}
