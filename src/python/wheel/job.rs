//! One Python's build and tests, and what both need: the job's folders, the installer, and the project's own commands.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::environment::Variables;
use super::log::Log;
use super::project::Project;
use super::report::{Row, Tests};
use super::wheel_file::WheelFile;
use super::{Plan, Request, build, copy, test};
use crate::base::error;
use crate::base::text::shell_word;
use crate::base::{paths, staging, ui};
use crate::fetch::store::Store;
use crate::python::venv::Venv;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Installer {
    #[default]
    Pip,
    Uv,
}

pub struct Job<'a> {
    pub request: &'a Request,
    pub project: &'a Project,
    pub plan: &'a Plan,
    pub store: &'a Store,
    pub log: Log,
    /// An empty folder of this job's own.
    pub folder: PathBuf,
    pub cargo_folder: &'a Path,
}

/// A copy of the project.
pub struct Source {
    pub root: PathBuf,
    /// The folder in it that has `pyproject.toml` or `setup.py`.
    pub package: PathBuf,
}

impl Source {
    pub fn at(root: PathBuf, project: &Project) -> Self {
        Self { package: root.join(&project.package).components().collect(), root }
    }

    /// Fills in the placeholders of one of the project's shell commands.
    pub fn fill_in(&self, command: &str) -> String {
        let with_project = command.replace("{project}", &shell_word(self.root.display()));
        with_project.replace("{package}", &shell_word(self.package.display()))
    }
}

impl Job<'_> {
    /// A failed build or test is reported in the row. Only a failure that would hit every Python is an error.
    pub fn run(&self, earlier_wheel: Option<WheelFile>) -> Result<Row> {
        let source = self.copy_project()?;
        let mut row = Row { python: self.plan.for_host.name, wheel: earlier_wheel, tests: Tests::NotRun };
        if let Err(failure) = self.build_and_test(&source, &mut row) {
            if error::is_disk_full(&failure) {
                return Err(failure);
            }
            self.log.show_end()?;
            let advice = format!("the whole log is {}", self.log.path.display());
            ui::fail(&error::advise(failure.context(format!("Python {} gets no wheel", row.python)), advice));
        }
        // A build can take gigabytes. Only its wheel is still needed.
        for folder in [self.build_folder(), self.test_folder()] {
            if folder.exists() {
                staging::remove(&folder)?;
            }
        }
        Ok(row)
    }

    fn build_and_test(&self, source: &Source, row: &mut Row) -> Result<()> {
        let wheel = if let Some(wheel) = &row.wheel {
            self.log.announce(&format!("{} serves this Python too", wheel.name))?;
            wheel
        } else {
            row.wheel.insert(build::repaired_wheel(self, source)?)
        };
        if let Some(command) = &self.plan.settings.test_command {
            row.tests = Tests::Failed;
            test::run(self, source, wheel, command)?;
            row.tests = Tests::Passed;
        }
        Ok(())
    }

    /// The folder for all that the tests must not see.
    pub fn build_folder(&self) -> PathBuf {
        self.folder.join("build")
    }

    pub fn test_folder(&self) -> PathBuf {
        self.folder.join("test")
    }

    fn copy_project(&self) -> Result<Source> {
        let source = Source::at(self.build_folder().join("project"), self.project);
        let work_folders = self.folder.with_file_name("");
        let outputs = [paths::real_path(&self.request.out)?, paths::real_path(&self.request.log_dir)?, work_folders];
        copy::copy_tree(&self.project.root, &source.root, &outputs).context("cannot copy the project")?;
        copy::drop_byte_order_mark(&source.package.join("pyproject.toml"))?;
        Ok(source)
    }

    /// Runs one of the project's shell commands on the host, at the top of the copy.
    pub fn run_on_host(&self, setting: &str, command: &str, source: &Source, variables: &Variables) -> Result<()> {
        let mut shell = variables.command("/bin/sh", &source.root);
        self.log.run(setting, shell.arg("-c").arg(source.fill_in(command)))
    }

    /// The start of a command that installs packages into an environment.
    pub fn installer(&self, venv: &Venv, source: &Source, variables: &Variables) -> Command {
        let mut command;
        match self.request.installer {
            Installer::Pip => {
                command = variables.command(venv.python(), &source.root);
                // `-I` keeps the project's files from standing in for pip's modules.
                command.args(["-I", "-m", "pip", "install", "--no-compile", "--prefer-binary"]);
                command.args(["--disable-pip-version-check", "--no-input"]);
            }
            Installer::Uv => {
                command = variables.command("uv", &source.root);
                command.args(["pip", "install", "--python"]).arg(venv.python());
            }
        }
        command
    }

    /// The start of a command that runs this program again, with the same toolchain and cache.
    pub fn sysroot_forge(&self, name: &str, variables: &Variables, folder: &Path) -> Result<Command> {
        // This path still works if the program is upgraded during a long build.
        let mut command = variables.command("/proc/self/exe", folder);
        command.args([name, "--offline", "--cache-dir"]).arg(self.store.cache.root());
        command.arg("--toolchain").arg(paths::real_path(self.request.toolchain.folder())?);
        Ok(command)
    }
}
