//! The log of one Python's job. Every command of the job is run from here, with its output sent to the log.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::base::error::Hint;
use crate::base::text::shell_word;
use crate::base::ui;

const LINES_TO_SHOW: usize = 25;

pub struct Log {
    pub path: PathBuf,
    /// What progress messages call the job.
    pub title: String,
    file: fs_err::File,
}

impl Log {
    pub fn create(path: &Path, title: String) -> Result<Self> {
        let file = fs_err::File::create(path).hint("choose another --log-dir")?;
        Ok(Self { path: path.to_owned(), title, file })
    }

    /// Tells the user and the log what happens next.
    pub fn announce(&self, stage: &str) -> Result<()> {
        ui::status(format_args!("{}: {stage}", self.title));
        self.note(&format!("\n== {stage}"))
    }

    pub fn note(&self, line: &str) -> Result<()> {
        Ok(writeln!(&self.file, "{line}")?)
    }

    /// Runs a command that must succeed. `what` names the command in an error.
    pub fn run(&self, what: &str, command: &mut Command) -> Result<()> {
        command.stdout(self.file.file().try_clone()?);
        self.output_of(what, command).map(drop)
    }

    /// Like `run`, but the command's standard output is returned and not logged.
    pub fn output_of(&self, what: &str, command: &mut Command) -> Result<Vec<u8>> {
        let program = command.get_program().display().to_string();
        let arguments: Vec<_> = command.get_args().map(|word| shell_word(word.display())).collect();
        self.note(&format!("$ {} {}", shell_word(&program), arguments.join(" ")))?;
        command.stdin(Stdio::null()).stderr(self.file.file().try_clone()?);
        let output = ui::timed(what, || command.output()).with_context(|| format!("cannot start {program}"))?;
        ensure!(output.status.success(), "{what} failed ({})", output.status);
        Ok(output.stdout)
    }

    /// Shows the end of the log, which usually has the cause of a failure.
    pub fn show_end(&self) -> Result<()> {
        let bytes = fs_err::read(&self.path)?;
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<_> = text.lines().collect();
        for line in &lines[lines.len().saturating_sub(LINES_TO_SHOW)..] {
            ui::status(format_args!("  | {line}"));
        }
        Ok(())
    }
}
