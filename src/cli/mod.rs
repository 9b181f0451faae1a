//! The command line. Each command is one file, with its flags and one function that orchestrates.

mod audit;
mod bazel_repository;
mod cache;
mod global;
mod list;
mod make;
mod mirror;
mod old_recipe;
mod pack;
mod repair;
mod run;
mod sync;
mod toolchain_flags;
mod venv;
mod verify;
mod wheel;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand, ValueEnum};

use crate::base::error::Hint;
use crate::base::staging;
use crate::base::ui;
use global::Global;

const EXAMPLES: &str = "\
Examples:
  sysroot-forge make el7 --out ./toolchain
  sysroot-forge wheel --target el7 --out wheelhouse
  sysroot-forge repair --toolchain ./toolchain dist/*.whl --out wheelhouse
  sysroot-forge audit --target el7 dist/*.whl
  sysroot-forge run --toolchain ./toolchain -- ./my-program

Exit status: 0 fine, 1 a check found a problem, 2 the job could not be done.";

/// Build on a modern Linux host for CentOS 6, CentOS 7 and their successors
#[derive(Parser)]
#[command(name = "sysroot-forge", version, after_help = EXAMPLES, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Download, verify and assemble a toolchain, and write its Bazel and CMake files
    Make(Box<make::MakeArgs>),
    /// Restore a toolchain's payload from its forge.lock
    Sync(sync::SyncArgs),
    /// Check a toolchain against its lock, then build and audit a small program
    Verify(verify::VerifyArgs),
    /// Tell whether binaries, folders or wheels will load on a target
    Audit(audit::AuditArgs),
    /// Run a program on the target's own glibc
    Run(run::RunArgs),
    /// Bundle the libraries that a target lacks, and give wheels their true tag
    Repair(repair::RepairArgs),
    /// Build, repair and test a Python project's wheels for a target
    Wheel(Box<wheel::WheelArgs>),
    /// Make a virtual environment whose Python runs on this machine and on a target
    Venv(venv::VenvArgs),
    /// Write a toolchain as one reproducible archive
    Pack(pack::PackArgs),
    /// Copy the archives that toolchains need into one folder
    Mirror(mirror::MirrorArgs),
    /// Show the targets, compilers, and the versions of CUDA, TensorFlow and Python
    List(list::ListArgs),
    /// Show or empty the download cache
    #[command(subcommand, after_help = "Example:\n  sysroot-forge cache clean")]
    Cache(cache::CacheCommand),
    /// Fill a repository for the Bazel module
    #[command(hide = true)]
    BazelRepository(Box<bazel_repository::RepositoryArgs>),
    /// Print a completion script for a shell
    #[command(after_help = "Example:\n  source <(sysroot-forge completions bash)")]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Write a manual page for each command
    #[command(after_help = "Example:\n  sysroot-forge man --out ~/.local/share/man/man1")]
    Man {
        /// The folder for the pages
        #[arg(long, short, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
        out: PathBuf,
    },
}

/// How a command ends. The numbers are the exit statuses.
#[derive(Clone, Copy)]
enum Outcome {
    Fine = 0,
    FoundProblem = 1,
    Incomplete = 2,
}

#[derive(Clone, Copy, Debug, Default, ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

/// Runs the command line of this process, and returns its exit status.
#[must_use]
pub fn main() -> ExitCode {
    staging::clear_up_if_interrupted();
    let Cli { command, global } = Cli::try_parse().unwrap_or_else(|error| as_typed(error).exit());
    ui::set_verbosity(global.verbosity());
    let outcome = ui::timed("the command", || dispatch(command, &global)).unwrap_or_else(|failure| {
        ui::fail(&failure);
        Outcome::Incomplete
    });
    ExitCode::from(outcome as u8)
}

/// The error for the command line as the user typed it. clap's usage line repeats every flag that clap has read,
/// even from the environment, so a mistaken command line is parsed again without the environment.
fn as_typed(error: clap::Error) -> clap::Error {
    let is_help_or_version = !error.use_stderr();
    if is_help_or_version {
        return error;
    }
    let without_environment = Cli::command().mut_args(|flag| flag.env(None));
    match without_environment.try_get_matches() {
        Err(typed_error) => typed_error,
        // The mistake is in a variable.
        Ok(_) => error,
    }
}

fn dispatch(command: Command, global: &Global) -> Result<Outcome> {
    match command {
        Command::Make(args) => make::run(&args, global),
        Command::Sync(args) => sync::run(&args, global),
        Command::Verify(args) => verify::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Run(args) => run::run(args, global),
        Command::Repair(args) => repair::run(args, global),
        Command::Wheel(args) => wheel::run(*args, global),
        Command::Venv(args) => venv::run(&args, global),
        Command::Pack(args) => pack::run(&args),
        Command::Mirror(args) => mirror::run(&args, global),
        Command::List(args) => list::run(&args),
        Command::Cache(args) => cache::run(&args, global),
        Command::BazelRepository(args) => bazel_repository::run(&args, global),
        Command::Completions { shell } => print_completions(shell),
        Command::Man { out } => write_manual(&out),
    }
}

fn print_completions(shell: clap_complete::Shell) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "sysroot-forge", &mut script);
    ui::result(String::from_utf8(script)?.trim_end())?;
    Ok(Outcome::Fine)
}

fn write_manual(folder: &Path) -> Result<Outcome> {
    let command = Cli::command().disable_help_subcommand(true);
    let written = fs_err::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
    written.context("cannot write the manual pages").hint("name a folder that you may write in")?;
    Ok(Outcome::Fine)
}

#[test]
fn every_commands_help_has_an_example() {
    let mut pending = vec![Cli::command()];
    while let Some(command) = pending.pop() {
        let closing_text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(command.is_hide_set() || closing_text.starts_with("Example"), "{}", command.get_name());
        pending.extend(command.get_subcommands().cloned());
    }
}
