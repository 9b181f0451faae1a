//! Installs a repaired wheel into a fresh environment, and runs the project's tests on the target's libraries.
//!
//! Installing happens on the host, where the network and the compilers are. Only the tests run on the target.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::copy;
use super::environment::Variables;
use super::job::{Installer, Job, Source};
use super::wheel_file::WheelFile;
use crate::base::error::Hint;
use crate::base::names::InnerPath;
use crate::base::text::shell_word;
use crate::python::venv::Venv;

pub fn run(job: &Job, built_source: &Source, wheel: &WheelFile, command: &str) -> Result<()> {
    let settings = &job.plan.settings;
    job.log.announce("installing")?;
    let folder = job.test_folder();
    fs_err::create_dir(&folder)?;
    // The source moves, so that a wheel which names the place of its build fails here and not on a server.
    let source = Source::at(folder.join("project"), job.project);
    fs_err::rename(&built_source.root, &source.root)?;
    wheel.copy_into(&folder)?;
    let wheel_path = folder.join(&wheel.name);

    let venv = Venv::create(&folder.join("environment"), &job.plan.for_host)?;
    venv.choose_wheels_for(job.request.toolchain.target())?;
    let variables = Variables::for_venv(job, &venv, &source)?;
    let variables = variables.after_assignments(job, "`test-environment`", &settings.test_environment, &source)?;
    if let Some(before_test) = &settings.before_test {
        let for_pip = variables.pretending_to_be(job.request.toolchain.target().arch);
        job.run_on_host("`before-test`", before_test, &source, &for_pip)?;
    }
    install(job, &venv, &source, &variables, &wheel_path)?;

    job.log.announce(&format!("testing on {}", job.request.toolchain.target().name))?;
    let python = job.plan.for_other_arch.as_ref().unwrap_or(&job.plan.for_host);
    venv.switch_to(python)?;
    // In an empty folder, the tests import the installed package and not the source.
    let working_folder = folder.join("tests");
    fs_err::create_dir(&working_folder)?;
    for path in &settings.test_sources {
        let inner_path = path.parse::<InnerPath>().context("`test-sources` must name paths inside the project")?;
        let original = source.root.join(&inner_path);
        ensure!(original.exists(), "`test-sources` names {path}, which the project's folder or sdist lacks");
        copy::copy_tree(&original, &working_folder.join(&inner_path), &[])?;
    }
    let script = source.fill_in(command).replace("{wheel}", &shell_word(wheel_path.display()));
    let mut run = job.sysroot_forge("run", &variables, &working_folder)?;
    run.arg("--as-deployed").args(&job.request.run_flags).arg("--bind").arg(&folder).arg("--bind").arg(&python.folder);
    job.log.run("the test command", run.args(["--", "/bin/sh", "-c", &script])).hint(
        "the tests start in an empty folder, and have only the wheel and what --test-requires names; \
         if they import the source in place of the wheel, give pytest --import-mode=append",
    )
}

/// Installs the wheel and all that its tests need, each as a wheel that loads on the target.
fn install(job: &Job, venv: &Venv, source: &Source, variables: &Variables, wheel: &Path) -> Result<()> {
    let settings = &job.plan.settings;
    let mut wheel_with_extras = wheel.as_os_str().to_owned();
    if !settings.test_extras.is_empty() {
        wheel_with_extras.push(format!("[{}]", settings.test_extras));
    }
    job.log.run("installing the wheel", installer_for_target(job, venv, source, variables).arg(wheel_with_extras))?;

    let mut requirements = settings.test_requires.clone();
    for group in &settings.test_groups {
        requirements.extend(job.project.requirements_of_group(group, 0)?);
    }
    if requirements.is_empty() {
        return Ok(());
    }
    // These get a command of their own, because they may hold flags such as `--no-deps` or `--require-hashes`.
    let mut install = installer_for_target(job, venv, source, variables);
    job.log.run("installing the tests' requirements", install.args(requirements))
}

fn installer_for_target(job: &Job, venv: &Venv, source: &Source, variables: &Variables) -> Command {
    let target = job.request.toolchain.target();
    match job.request.installer {
        Installer::Pip => job.installer(venv, source, &variables.pretending_to_be(target.arch)),
        Installer::Uv => {
            let mut install = job.installer(venv, source, variables);
            let (major, minor) = (target.glibc.major(), target.glibc.minor());
            install.arg(format!("--python-platform={}-manylinux_{major}_{minor}", target.arch));
            install
        }
    }
}
