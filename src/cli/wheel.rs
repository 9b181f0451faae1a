//! `wheel`: build, repair and test a project's wheels.

use std::ffi::OsString;
use std::path::{PathBuf, absolute};

use anyhow::Result;

use super::toolchain_flags::ToolchainFlags;
use super::{Global, Outcome};
use crate::base::error::Hint;
use crate::base::ui;
use crate::catalog::PythonName;
use crate::python::wheel::{self, ConfigSetting, Installer, Request};

const EXAMPLES: &str = "\
Examples:
  sysroot-forge wheel --target el7 --python 3.10,3.13,3.14t --out wheelhouse
  sysroot-forge wheel --target el7 --arch aarch64 example-1.0.tar.gz --out wheelhouse
  sysroot-forge wheel --toolchain ./toolchain --test-requires pytest --test-command 'pytest {project}' --out wheelhouse

Exit status: 0 every wheel was written, 1 a build or a test failed, 2 the job could not be done.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct WheelArgs {
    /// The project's folder, or an sdist
    #[arg(default_value = ".")]
    project: PathBuf,

    #[command(flatten)]
    toolchain: ToolchainFlags,

    /// The Pythons to build for, such as 3.10,3.14t [default: all from 3.9 on that the project allows]
    #[arg(long, short, value_name = "VERSIONS", value_delimiter = ',')]
    python: Vec<PythonName>,

    /// The folder for the wheels; what else it holds is kept
    #[arg(long, short, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,

    /// The folder for each build's log [default: FOLDER/.logs]
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    log_dir: Option<PathBuf>,

    /// What installs the packages that builds and tests need
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    installer: Installer,

    /// A setting for the project's build backend (repeatable)
    #[arg(long, short = 'C', value_name = "KEY=VALUE", allow_hyphen_values = true)]
    config_setting: Vec<ConfigSetting>,

    #[command(flatten)]
    tests: TestFlags,

    #[command(flatten)]
    repair: RepairFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Testing")]
struct TestFlags {
    /// A shell command that tests the installed wheel; {project} stands for a copy of the source
    #[arg(long, value_name = "COMMAND")]
    test_command: Option<String>,

    /// A package that the tests need (repeatable)
    #[arg(long, value_name = "REQUIREMENT")]
    test_requires: Vec<String>,

    /// Let the tests use this machine's NVIDIA driver
    #[arg(long)]
    gpu: bool,

    /// Another file or folder for the tests to see, at the same path (repeatable)
    #[arg(long, value_name = "PATH")]
    bind: Vec<PathBuf>,

    /// Run no tests
    #[arg(long, conflicts_with_all = ["test_command", "test_requires", "gpu", "bind"])]
    no_test: bool,
}

impl TestFlags {
    /// The flags for the tests' `run`, which starts in another folder.
    fn words_for_run(&self) -> Result<Vec<OsString>> {
        let mut words = Vec::new();
        if self.gpu {
            words.push("--gpu".into());
        }
        for path in &self.bind {
            fs_err::metadata(path).hint("give --bind a file or folder that exists")?;
            words.extend(["--bind".into(), absolute(path)?.into()]);
        }
        Ok(words)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Repairing")]
struct RepairFlags {
    /// Take the symbol tables and debug info out of each binary
    #[arg(long)]
    strip: bool,

    /// Compile with debug info, and save it in this folder; implies --strip
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    debug_out: Option<PathBuf>,

    /// A folder to take libraries from, before all others (repeatable)
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    library_path: Vec<PathBuf>,

    /// A library to leave out, because it will be there at run time (repeatable)
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
}

impl RepairFlags {
    /// The same flags, for a `repair` that runs in another folder.
    fn to_words(&self) -> Result<Vec<OsString>> {
        let mut words = Vec::new();
        if self.strip {
            words.push("--strip".into());
        }
        if let Some(folder) = &self.debug_out {
            words.extend(["--debug-out".into(), absolute(folder)?.into()]);
        }
        for folder in &self.library_path {
            words.extend(["--library-path".into(), absolute(folder)?.into()]);
        }
        words.extend(self.allow.iter().map(|pattern| format!("--allow={pattern}").into()));
        Ok(words)
    }
}

pub fn run(args: WheelArgs, global: &Global) -> Result<Outcome> {
    let WheelArgs { project, toolchain, python, out, log_dir, installer, config_setting, tests, repair } = args;
    super::audit::check_library_path(&repair.library_path)?;
    let request = Request {
        project,
        log_dir: log_dir.unwrap_or_else(|| out.join(".logs")),
        out,
        toolchain: toolchain.open(global)?,
        pythons: python,
        installer,
        config_settings: config_setting,
        run_flags: tests.words_for_run()?,
        test_command: tests.test_command,
        test_requires: tests.test_requires,
        no_test: tests.no_test,
        wants_debug_info: repair.debug_out.is_some(),
        repair_flags: repair.to_words()?,
    };
    let report = wheel::build_all(&request, &global.store(&[])?)?;
    ui::result(&report.text)?;
    if !report.has_passed {
        return Ok(Outcome::FoundProblem);
    }
    if !report.has_run_tests && !request.no_test {
        ui::hint("no wheel was tested: pass --test-command, or set test-command in [tool.cibuildwheel]");
    }
    Ok(Outcome::Fine)
}
