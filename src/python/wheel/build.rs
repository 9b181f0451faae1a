//! Builds a wheel through the project's own backend (PEP 517), in an environment of its own, and repairs the wheel.

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::environment::Variables;
use super::job::{Job, Source};
use super::wheel_file::WheelFile;
use crate::python::venv::Venv;

const CALL_BACKEND: &str = include_str!("../scripts/call_backend.py");

struct Build<'a> {
    job: &'a Job<'a>,
    source: &'a Source,
    venv: Venv,
    variables: Variables,
}

pub fn repaired_wheel(job: &Job, source: &Source) -> Result<WheelFile> {
    job.log.announce("building")?;
    let venv = Venv::create(&job.build_folder().join("environment"), &job.plan.for_host)?;
    let mut variables = Variables::for_venv(job, &venv, source)?;
    variables.add_compiler_flags(job, source)?;
    let build = Build { job, source, venv, variables };
    let built = build.wheel()?;

    job.log.announce("repairing")?;
    let repaired_folder = job.folder.join("repaired");
    let mut repair = job.sysroot_forge("repair", &build.variables, &job.folder)?;
    repair.args(&job.request.repair_flags).arg("--out").arg(&repaired_folder).arg(&built.path);
    job.log.run("the repair", &mut repair)?;
    WheelFile::only_one_in(&repaired_folder)
}

impl Build<'_> {
    fn wheel(&self) -> Result<WheelFile> {
        let job = self.job;
        if let Some(command) = &job.plan.settings.before_build {
            job.run_on_host("`before-build`", command, self.source, &self.variables)?;
        }
        self.install(&job.project.build_system.requires)?;
        let config_settings = self.config_settings();
        let further_requirements = self.call_hook("get_requires_for_build_wheel", &json!([config_settings]))?;
        self.install(&serde_json::from_value::<Vec<String>>(further_requirements)?)?;

        let folder = job.build_folder().join("built");
        fs_err::create_dir(&folder)?;
        self.call_hook("build_wheel", &json!([folder, config_settings]))?;
        WheelFile::only_one_in(&folder)
    }

    /// The build's tools run on the host, so they may be any wheels that load there.
    fn install(&self, requirements: &[String]) -> Result<()> {
        if requirements.is_empty() {
            return Ok(());
        }
        let mut install = self.job.installer(&self.venv, self.source, &self.variables);
        self.job.log.run("installing the build's requirements", install.arg("--").args(requirements))
    }

    /// A key that is given several times has a list as its value.
    fn config_settings(&self) -> Value {
        let all = &self.job.plan.settings.config_settings;
        let mut by_key = Map::new();
        for setting in all {
            let of_key = all.iter().filter(|other| other.key == setting.key);
            let mut values: Vec<_> = of_key.map(|other| Value::from(self.fill_in(&other.value))).collect();
            by_key.insert(setting.key.clone(), if values.len() == 1 { values.remove(0) } else { values.into() });
        }
        // meson-python would build in a folder with a random name, which debug info records.
        if self.job.project.build_system.build_backend == "mesonpy" && !by_key.contains_key("builddir") {
            by_key.entry("build-dir").or_insert(".mesonpy-build".into());
        }
        by_key.into()
    }

    /// No shell reads a setting's value, so the paths need no quotes.
    fn fill_in(&self, value: &str) -> String {
        let with_project = value.replace("{project}", &self.source.root.to_string_lossy());
        with_project.replace("{package}", &self.source.package.to_string_lossy())
    }

    fn call_hook(&self, hook: &str, arguments: &Value) -> Result<Value> {
        let job = self.job;
        let build_system = &job.project.build_system;
        let call = json!({
            "backend": build_system.build_backend,
            "backend_path": build_system.backend_path,
            "hook": hook,
            "arguments": arguments,
        });
        let (script, call_file) = (job.build_folder().join("call_backend.py"), job.build_folder().join(hook));
        fs_err::write(&script, CALL_BACKEND)?;
        fs_err::write(&call_file, call.to_string())?;

        let variables = self.variables.pretending_to_be(job.request.toolchain.target().arch);
        let mut python = variables.command(self.venv.python(), &self.source.package);
        job.log.run(&format!("the backend's {hook}"), python.arg(script).arg(&call_file))?;
        Ok(serde_json::from_slice(&fs_err::read(call_file)?)?)
    }
}
