//! Builds, repairs and tests a project's wheels, for one Python after another.
//!
//! `project` reads what the project declares, and `cibuildwheel` reads its settings for wheels. `selection` chooses
//! the Pythons. Each Python gets a `job`: `build` makes and repairs a wheel in a `copy` of the project, and `test`
//! tries the wheel on the target. `log` runs the job's commands, and `report` gives the closing table.

mod build;
mod cibuildwheel;
mod copy;
mod environment;
mod job;
mod log;
mod project;
mod report;
mod selection;
mod test;
mod wheel_file;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use cibuildwheel::ConfigSetting;
pub use job::Installer;
pub use report::Report;

use super::installation::Installation;
use crate::base::error::{Hint, refuse};
use crate::base::names::Arch;
use crate::base::staging::Staging;
use crate::base::version::Version;
use crate::base::{paths, ui};
use crate::catalog::{Catalog, PythonName, Pythons};
use crate::fetch::store::Store;
use crate::toolchain::OpenedToolchain;
use crate::toolchain::assemble::minimal_install;
use cibuildwheel::Settings;
use job::Job;
use log::Log;
use project::Project;
use report::{Row, Tests};
use wheel_file::WheelFile;

/// The oldest glibc for which uv can choose wheels.
const OLDEST_GLIBC_OF_UV: Version = Version::new(2, 17);

/// What the user has asked `wheel` for. Most fields are the flags of the same names.
pub struct Request {
    /// A folder or an sdist.
    pub project: PathBuf,
    pub out: PathBuf,
    pub log_dir: PathBuf,
    pub toolchain: OpenedToolchain,
    pub pythons: Vec<PythonName>,
    pub installer: Installer,
    pub config_settings: Vec<ConfigSetting>,
    pub test_command: Option<String>,
    pub test_requires: Vec<String>,
    pub no_test: bool,
    pub wants_debug_info: bool,
    /// The flags to pass on to `repair`. Their paths are absolute.
    pub repair_flags: Vec<OsString>,
    /// The flags to pass on to the tests' `run`. Their paths are absolute.
    pub run_flags: Vec<OsString>,
}

/// What one Python's job needs, fetched before the first build starts.
struct Plan {
    /// cibuildwheel's name for the build, such as `cp312-manylinux_x86_64`.
    identifier: String,
    settings: Settings,
    /// The Python that runs the build and the installer on this machine.
    for_host: Installation,
    /// The Python that runs the tests, if the target has another architecture.
    for_other_arch: Option<Installation>,
}

pub fn build_all(request: &Request, store: &Store) -> Result<Report> {
    check(request)?;
    let work = Staging::beside(&new_work_folder_name()?).hint("set TMPDIR to a folder that you can write to")?;
    let project = Project::open(&request.project, &work)?;
    let plans = plan(request, &project, store)?;
    for folder in [&request.out, &request.log_dir] {
        fs_err::create_dir_all(folder).hint("name a folder that you can write to")?;
    }

    // Cargo's folder is shared, so that a project's crates are compiled once for all Pythons.
    let cargo_folder = work.work_folder()?;
    let mut rows: Vec<Row> = Vec::new();
    for (index, plan) in plans.iter().enumerate() {
        let name = plan.for_host.name;
        let title = format!("[{}/{}] Python {name}", index + 1, plans.len());
        let log = Log::create(&request.log_dir.join(format!("{}.log", plan.identifier)), title)?;
        let folder = work.work_folder()?;
        let job = Job { request, project: &project, plan, store, log, folder, cargo_folder: &cargo_folder };
        let earlier_wheel = rows.iter().filter_map(|row| row.wheel.as_ref()).find(|wheel| wheel.serves(name));
        let row = job.run(earlier_wheel.cloned())?;
        if let Some(wheel) = row.wheel.as_ref().filter(|wheel| row.has_passed() && !wheel.may_serve_other_pythons()) {
            wheel.copy_into(&request.out)?;
        }
        rows.push(row);
    }
    publish_shared_wheels(&mut rows, &request.out)?;
    Report::new(&rows, &request.out)
}

fn check(request: &Request) -> Result<()> {
    let target = request.toolchain.target();
    request.toolchain.payload()?;
    environment::check_plain(&paths::real_path(request.toolchain.folder())?, "move the toolchain or the cache")?;
    if request.installer == Installer::Uv && target.glibc < OLDEST_GLIBC_OF_UV {
        refuse!("uv cannot choose wheels for {}", target.name; "pass --installer pip");
    }
    Ok(())
}

/// A name that nobody can foresee, because other users may write to the same temporary folder.
fn new_work_folder_name() -> Result<PathBuf> {
    let temporary = paths::real_path(&std::env::temp_dir())?;
    let remedy = "set TMPDIR to another folder";
    environment::check_plain(&temporary, remedy)?;
    let reserved = tempfile::Builder::new().prefix("wheel-").tempfile_in(temporary).hint(remedy)?;
    Ok(reserved.path().to_owned())
}

fn plan(request: &Request, project: &Project, store: &Store) -> Result<Vec<Plan>> {
    let target = request.toolchain.target();
    let catalog = Catalog::load(&[])?;
    let pythons = Pythons::load()?;
    let targets_set = pythons.set_for(target, target.arch)?;
    let hosts_set = pythons.set_for(target, Arch::HOST)?;

    let mut chosen = Vec::new();
    for name in selection::choose(&request.pythons, project, targets_set, target.arch)? {
        let identifier = selection::identifier(name, target.arch);
        let mut settings = project.cibuildwheel.settings_for(&identifier)?;
        settings.override_with(request);
        chosen.push((targets_set.python(name, &catalog)?, identifier, settings));
    }
    let identifiers: Vec<_> = chosen.iter().map(|(_, identifier, _)| identifier.as_str()).collect();
    project.cibuildwheel.warn_of_what_is_not_honoured(&identifiers)?;

    let mut plans = Vec::new();
    for (python, identifier, settings) in chosen {
        let has_tests = settings.test_command.is_some();
        let for_host = Installation::cached(&hosts_set.python(python.name, &catalog)?, store)?;
        let is_cross = target.arch != hosts_set.arch;
        let for_other_arch = if is_cross && has_tests { Some(Installation::cached(&python, store)?) } else { None };
        plans.push(Plan { identifier, settings, for_host, for_other_arch });
    }
    if plans.iter().any(|plan| plan.settings.test_command.is_some()) {
        // The tests' `run` is started offline, so that no address or password goes onto its command line.
        store.archives(&minimal_install::archives(request.toolchain.resolved())?).context("cannot get a shell")?;
    }
    Ok(plans)
}

/// A wheel that serves several Pythons is written only if its tests have passed on each of them.
fn publish_shared_wheels(rows: &mut [Row], out: &Path) -> Result<()> {
    let failed: Vec<WheelFile> =
        rows.iter().filter(|row| !row.has_passed()).filter_map(|row| row.wheel.clone()).collect();
    let mut published = Vec::new();
    for row in rows {
        let Some(wheel) = row.wheel.clone().filter(WheelFile::may_serve_other_pythons) else { continue };
        if failed.contains(&wheel) {
            if row.has_passed() {
                ui::warn(format_args!(
                    "Python {} gets no wheel, because its wheel failed on another Python",
                    row.python
                ));
                row.tests = Tests::FailedElsewhere;
            }
        } else if !published.contains(&wheel) {
            wheel.copy_into(out)?;
            published.push(wheel);
        }
    }
    Ok(())
}
