//! The result of an audit, as JSON (`docs/reference/audit.md` has the schema) and as text.
//!
//! The text lists the findings by kind. Within a kind, the findings with one message form a group, and each group
//! lists its files and their symbols. Demangling is slow, so a symbol is demangled only when it is printed.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use serde::{Serialize, Serializer};

use super::exclusions::Exclusions;
use super::facts::FileKind;
use super::finding::{Finding, Problem, ProblemKind, Severity};
use super::policy::{Policy, Purpose};
use super::scan::{Scan, Unreadable};
use super::wording::{self, Wording};
use crate::base::names::{Arch, Name};
use crate::base::text::{count, shell_word};
use crate::base::ui::one_line;
use crate::base::version::Version;
use crate::catalog::Target;

const SCHEMA: u32 = 1;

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
    /// What sentences call the target: its name, or "the server" under `--root`.
    #[serde(skip)]
    system: String,
    oldest_target: Option<Name>,
    findings: Vec<WordedFinding>,
    pub unreadable: Vec<Unreadable>,
    pub files: Vec<AuditedFile>,
    /// The names of the ELF files that `--exclude` has kept out of `files`.
    pub excluded: Vec<String>,
    /// The files to exclude, if all that fails is a few libraries which nothing else needs.
    #[serde(skip)]
    pub(super) failing_plug_ins: Vec<String>,
    /// The missing libraries that `repair` leaves to the server.
    #[serde(skip)]
    usual_libraries: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct AuditedFile {
    file: String,
    kind: FileKind,
}

struct WordedFinding {
    finding: Finding,
    wording: Wording,
    remedy: String,
}

/// A finding as the JSON has it.
#[derive(Serialize)]
struct JsonFinding<'a> {
    severity: Severity,
    kind: ProblemKind,
    file: &'a str,
    symbol: Option<String>,
    raw_symbol: Option<&'a str>,
    needs: Option<&'a str>,
    limit: Option<&'a str>,
    message: &'a str,
    remedy: &'a str,
}

/// Writes the findings as lines of text, up to a number of each thing.
struct Listing<'a> {
    groups_per_kind: usize,
    files_per_group: usize,
    symbols_per_file: usize,
    demangle: &'a dyn Fn(&str) -> String,
    lines: Vec<String>,
}

impl Report {
    pub fn new(policy: &Policy, oldest_target: Option<&Target>, findings: Vec<Finding>, scan: &Scan) -> Self {
        let target = &policy.target;
        let is_real_server = policy.root.as_ref().is_some_and(|root| root.is_whole);
        let system = if is_real_server { "the server" } else { &target.name };
        let has_failure = findings.iter().any(|finding| policy.strict || finding.is_error());
        let (excluded, judged): (Vec<_>, Vec<_>) = scan.files.iter().partition(|file| file.is_excluded);
        let has_file_for_target = judged.iter().any(|file| file.is_for(target.arch));
        let verdict = if has_failure {
            Verdict::Fail
        } else if !has_file_for_target || !scan.unreadable.is_empty() {
            Verdict::Incomplete
        } else {
            Verdict::Pass
        };

        let word = |finding| WordedFinding::new(finding, system, &target.name, policy.purpose);
        let mut findings: Vec<_> = findings.into_iter().map(word).collect();
        findings.sort_by_cached_key(WordedFinding::place_in_report);
        findings.dedup_by(|a, b| a.place_in_report() == b.place_in_report());
        Self {
            schema: SCHEMA,
            verdict,
            target: target.name.clone(),
            arch: target.arch,
            system: system.into(),
            oldest_target: oldest_target.map(|oldest| oldest.name.clone()),
            findings,
            unreadable: scan.unreadable.clone(),
            excluded: excluded.iter().map(|file| file.path.clone()).collect(),
            failing_plug_ins: Vec::new(),
            usual_libraries: BTreeSet::new(),
            files: judged.iter().map(|file| AuditedFile { file: file.path.clone(), kind: file.kind }).collect(),
        }
    }

    pub fn has(&self, kind: ProblemKind) -> bool {
        self.findings.iter().any(|worded| worded.kind() == kind)
    }

    /// Rewords each missing library for which `reason_to_leave` has a reason. It stays an error, because nothing
    /// shows that the server has the library.
    pub fn explain_usual_libraries(&mut self, reason_to_leave: impl Fn(&Finding) -> Option<&'static str>) {
        for worded in &mut self.findings {
            if let Problem::MissingLibrary { library } = &worded.finding.problem
                && let Some(reason) = reason_to_leave(&worded.finding)
            {
                worded.remedy = format!("pass --allow, as `sysroot-forge repair` does by itself: {reason}");
                self.usual_libraries.insert(library.clone());
            }
        }
    }

    /// Whether a library is missing that could be shipped. A part of glibc could not.
    pub fn lacks_a_library_to_ship(&self) -> bool {
        self.findings.iter().any(|worded| matches!(worded.finding.problem, Problem::MissingLibrary { .. }))
    }

    /// Whether a file fails because it was built for a newer system, which is what `--retrofit` is for.
    pub fn shows_a_newer_system(&self) -> bool {
        use ProblemKind::{LoaderFeature, MissingSymbol, UnboundWeakImport, VersionTooNew};
        let lacks_part_of_glibc =
            |worded: &WordedFinding| matches!(worded.finding.problem, Problem::MissingGlibcLibrary { .. });
        let has_a_sign =
            [VersionTooNew, MissingSymbol, UnboundWeakImport, LoaderFeature].into_iter().any(|kind| self.has(kind));
        has_a_sign || self.findings.iter().any(lacks_part_of_glibc)
    }

    /// With `everything`, no list is cut short.
    pub fn text(&self, everything: bool) -> String {
        let mut lines = vec![self.verdict_line()];
        if !self.files.is_empty() {
            lines.push(format!("Oldest target that would do: {}", self.oldest_target.as_deref().unwrap_or("none")));
        }
        if !self.unreadable.is_empty() {
            lines.push(format!("{} could not be read", count(self.unreadable.len(), "file")));
        }
        if !self.excluded.is_empty() {
            lines.push(format!("--exclude left out {}", count(self.excluded.len(), "ELF file")));
        }
        lines.extend(Listing::new(everything, &wording::demangle).of(&self.findings));
        lines.extend(self.flags_that_may_help());
        lines.join("\n")
    }

    fn flags_that_may_help(&self) -> Vec<String> {
        let allow = |library: &String| format!("--allow {}", shell_word(globset::escape(library)));
        let allowing: Vec<_> = self.usual_libraries.iter().map(allow).collect();
        let excluding: Vec<_> = self.failing_plug_ins.iter().map(|name| Exclusions::flag_for(name)).collect();
        let mut lines = Vec::new();
        for (advice, flags) in [
            ("These libraries are optional, or are expected of the server. To leave them to it, pass:", allowing),
            ("No other file needs what fails. If that is an optional plug-in which you never load, pass:", excluding),
        ] {
            if !flags.is_empty() {
                lines.extend([String::new(), advice.into(), format!("  {}", one_line(&flags.join(" ")))]);
            }
        }
        lines
    }

    /// The lines that end the report of `repair`: the verdict, and the errors or else the number of warnings.
    pub fn brief(&self, everything: bool) -> Vec<String> {
        let (errors, warnings) = self.errors_and_warnings();
        let mut lines = Vec::new();
        if !self.files.is_empty() || !errors.is_empty() {
            lines.push(self.verdict_line());
        }
        if errors.is_empty() && !warnings.is_empty() {
            lines.push(format!("`sysroot-forge audit` on the result lists {}", count(warnings.len(), "warning")));
        }
        lines.extend(Listing::new(everything, &wording::demangle).of(errors));
        lines
    }

    /// The findings are sorted by kind, and the kinds that are errors come first.
    fn errors_and_warnings(&self) -> (&[WordedFinding], &[WordedFinding]) {
        let error_count = self.findings.partition_point(|worded| worded.finding.is_error());
        self.findings.split_at(error_count)
    }

    fn verdict_line(&self) -> String {
        let Self { system, arch, .. } = self;
        let (errors, warnings) = self.errors_and_warnings();
        let passed_over = warnings.iter().filter(|warning| warning.kind() == ProblemKind::OtherPlatform).count();
        let checked = self.files.len().saturating_sub(passed_over);
        let files = count(checked, "ELF file");
        let mut failing_files: HashSet<_> = errors.iter().map(|error| &error.finding.file).collect();
        for name in &self.excluded {
            failing_files.remove(name);
        }
        let outlook = if warnings.iter().any(|warning| warning.kind().depends_on_opener()) {
            format!("no error in {files} for {system} ({arch}), but loading depends on the program that opens them")
        } else {
            format!("{files} will load on {system} ({arch})")
        };
        match self.verdict {
            Verdict::Pass => format!("PASS: {outlook}"),
            Verdict::Fail if errors.is_empty() => {
                format!("FAIL: --strict allows no warning, and {files} gave {}", warnings.len())
            }
            // A wheel can fail by its name alone.
            Verdict::Fail if failing_files.len() > checked => {
                format!("FAIL: {} cannot be shipped for {system} ({arch})", count(failing_files.len(), "file"))
            }
            Verdict::Fail => {
                format!("FAIL: {} of {files} cannot be shipped for {system} ({arch})", failing_files.len())
            }
            Verdict::Incomplete if checked == 0 => "INCOMPLETE: no ELF file was checked".into(),
            Verdict::Incomplete => format!("INCOMPLETE: {outlook}"),
        }
    }
}

impl WordedFinding {
    fn new(finding: Finding, system: &str, target: &str, purpose: Purpose) -> Self {
        let wording = Wording::of(&finding.problem, system);
        let remedy = wording::remedy(&finding.problem, target, purpose);
        Self { finding, wording, remedy }
    }

    fn kind(&self) -> ProblemKind {
        self.finding.kind()
    }

    /// Within a kind, the lines are in the order in which a reader would sort them: by name and then by number.
    /// glibc's versions come before all others, and a higher number comes before a lower one.
    fn place_in_report(&self) -> impl Ord + use<> {
        let (name, number) = Version::split_off_end(&self.wording.needs);
        let Finding { file, symbol, .. } = &self.finding;
        let by_need = (name != "GLIBC", name.to_owned(), Reverse(number));
        (self.kind(), by_need, self.wording.limit.clone(), file.clone(), symbol.clone())
    }
}

impl Serialize for WordedFinding {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { finding, wording, remedy } = self;
        let json = JsonFinding {
            severity: finding.kind().severity(),
            kind: finding.kind(),
            file: &finding.file,
            symbol: finding.symbol.as_deref().map(wording::demangle),
            raw_symbol: finding.symbol.as_deref(),
            needs: unless_empty(&wording.needs),
            limit: unless_empty(&wording.limit),
            message: &wording.message,
            remedy,
        };
        json.serialize(serializer)
    }
}

fn unless_empty(text: &str) -> Option<&str> {
    if text.is_empty() { None } else { Some(text) }
}

impl<'a> Listing<'a> {
    fn new(everything: bool, demangle: &'a dyn Fn(&str) -> String) -> Self {
        let at_most = |number| if everything { usize::MAX } else { number };
        Self {
            groups_per_kind: at_most(8),
            files_per_group: at_most(4),
            symbols_per_file: at_most(4),
            demangle,
            lines: Vec::new(),
        }
    }

    fn of(mut self, sorted_findings: &[WordedFinding]) -> Vec<String> {
        for of_one_kind in sorted_findings.chunk_by(|a, b| a.kind() == b.kind()) {
            self.add_kind(of_one_kind);
        }
        self.lines
    }

    fn add_kind(&mut self, findings: &[WordedFinding]) {
        self.lines.push(String::new());
        let groups: Vec<_> = findings.chunk_by(|a, b| a.wording.message == b.wording.message).collect();
        for group in groups.iter().take(self.groups_per_kind) {
            self.add_group(group);
        }
        self.add_count_of_rest("", groups.len(), self.groups_per_kind, "more such group");
        let mut remedies = HashSet::new();
        for remedy in findings.iter().map(|worded| &worded.remedy).filter(|remedy| remedies.insert(*remedy)) {
            self.lines.push(format!("remedy: {remedy}"));
        }
    }

    fn add_group(&mut self, findings: &[WordedFinding]) {
        let first = &findings[0];
        self.lines.push(format!("{}: {}", first.kind().severity(), one_line(&first.wording.message)));
        let files: Vec<_> = findings.chunk_by(|a, b| a.finding.file == b.finding.file).collect();
        for of_one_file in files.iter().take(self.files_per_group) {
            self.add_file(of_one_file);
        }
        self.add_count_of_rest("  ", files.len(), self.files_per_group, "more file");
    }

    fn add_file(&mut self, findings: &[WordedFinding]) {
        self.lines.push(format!("  {}", one_line(&findings[0].finding.file)));
        let symbols = findings.iter().filter_map(|worded| worded.finding.symbol.as_deref());
        for symbol in symbols.take(self.symbols_per_file) {
            let readable = (self.demangle)(symbol);
            self.lines.push(format!("    {}", one_line(&readable)));
        }
        self.add_count_of_rest("    ", findings.len(), self.symbols_per_file, "more symbol");
    }

    fn add_count_of_rest(&mut self, indent: &str, total: usize, shown: usize, noun: &str) {
        if total > shown {
            self.lines.push(format!("{indent}and {} (--all lists them)", count(total - shown, noun)));
        }
    }
}

#[test]
fn the_text_demangles_only_the_symbols_that_it_prints() {
    let finding = |number| Finding::new("a.so", Problem::LeftToOpener).blaming(&format!("_Z5f{number}v"));
    let findings: Vec<_> =
        (1000..2000).map(|number| WordedFinding::new(finding(number), "el7", "el7", Purpose::Audit)).collect();
    let calls = std::cell::Cell::new(0);
    let counting = |symbol: &str| {
        calls.set(calls.get() + 1);
        wording::demangle(symbol)
    };
    let lines = Listing::new(false, &counting).of(&findings);
    assert_eq!(calls.get(), 4);
    assert_eq!(lines[6..8], ["    f1003()", "    and 996 more symbols (--all lists them)"]);
}
