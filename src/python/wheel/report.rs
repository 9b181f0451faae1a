//! The table with which `wheel` ends.

use std::path::Path;

use anyhow::Result;

use super::wheel_file::WheelFile;
use crate::base::table::TextTable;
use crate::base::text;
use crate::catalog::PythonName;

/// How one Python's job ended.
pub struct Row {
    pub python: PythonName,
    /// `None` if the wheel could not be built or repaired.
    pub wheel: Option<WheelFile>,
    pub tests: Tests,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Tests {
    NotRun,
    Passed,
    Failed,
    /// This Python shares its wheel with a Python on which the tests failed.
    FailedElsewhere,
}

impl Row {
    pub fn has_passed(&self) -> bool {
        self.wheel.is_some() && matches!(self.tests, Tests::NotRun | Tests::Passed)
    }
}

pub struct Report {
    pub text: String,
    pub has_passed: bool,
    pub has_run_tests: bool,
}

impl Report {
    pub fn new(rows: &[Row], out: &Path) -> Result<Self> {
        let mut table = TextTable::new(&["Python", "Wheel", "Size", "Tests"]);
        let mut written = Vec::new();
        for row in rows {
            let (name, size) = match &row.wheel {
                None => ("none: the build failed".into(), "-".into()),
                Some(_) if !row.has_passed() => ("none: the tests failed".into(), "-".into()),
                Some(wheel) => {
                    if !written.contains(&wheel) {
                        written.push(wheel);
                    }
                    (wheel.name.clone(), size_in_words(fs_err::metadata(&wheel.path)?.len()))
                }
            };
            let tests = match row.tests {
                Tests::NotRun => "not run",
                Tests::Passed => "passed",
                Tests::Failed => "FAILED",
                Tests::FailedElsewhere => "FAILED on another Python",
            };
            table.add(vec![row.python.to_string(), name, size, tests.into()]);
        }
        Ok(Self {
            text: format!("{}Wrote {} to {}.", table.aligned(), text::count(written.len(), "wheel"), out.display()),
            has_passed: rows.iter().all(Row::has_passed),
            has_run_tests: rows.iter().any(|row| row.tests != Tests::NotRun),
        })
    }
}

fn size_in_words(bytes: u64) -> String {
    if bytes < 10_000_000 { format!("{} kB", bytes.div_ceil(1000)) } else { format!("{} MB", bytes / 1_000_000) }
}
