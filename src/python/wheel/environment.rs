//! The environment variables of a job's commands: the user's, then the toolchain's `env.sh`, then the project's own.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;

use super::job::{Job, Source};
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::paths::real_path;
use crate::base::ui;
use crate::python::venv::Venv;

/// These would bring another Python's modules or settings into the job.
const OF_OTHER_PYTHONS: [&str; 5] =
    ["PYTHONHOME", "PYTHONPATH", "_PYTHON_HOST_PLATFORM", "_PYTHON_SYSCONFIGDATA_NAME", "CONDA_PREFIX"];
/// The first GCC that can hide a folder's name from `__FILE__`, and not only from debug info.
const FIRST_GCC_WITH_FILE_PREFIX_MAP: u32 = 8;

#[derive(Clone)]
pub struct Variables(BTreeMap<OsString, OsString>);

/// Build tools pass paths to shells with no quotes, so a path that they will see must need none.
pub fn check_plain(folder: &Path, remedy: &str) -> Result<()> {
    let name = folder.to_string_lossy();
    if name.contains(|character: char| character.is_whitespace() || "\"'`$\\&;|<>()#*?:=".contains(character)) {
        refuse!("build tools would misread the path {}", ui::one_line(&name); "{remedy}");
    }
    Ok(())
}

impl Variables {
    /// The variables for commands that use this environment and the toolchain.
    pub fn for_venv(job: &Job, venv: &Venv, source: &Source) -> Result<Self> {
        let toolchain = real_path(job.request.toolchain.folder())?;
        let mut variables = Self(std::env::vars_os().collect());
        for name in OF_OTHER_PYTHONS {
            variables.0.remove(OsStr::new(name));
        }
        // Makefiles often name `gcc`. In a cross build, that name must go on meaning the host's compiler.
        if job.request.toolchain.target().arch == Arch::HOST {
            variables.put_first_on_path(&toolchain.join("bin"));
        }
        variables.put_first_on_path(&venv.bin());
        variables.set("VIRTUAL_ENV", &venv.folder);
        // A cached wheel may come from another compiler, and a wheel built here must not reach other builds.
        variables.set("PIP_NO_CACHE_DIR", "1");
        // Cargo would not notice that the objects in the user's own folder come from another linker.
        variables.set("CARGO_TARGET_DIR", job.cargo_folder);
        // Many projects make their compiled parts mandatory when they see this.
        variables.set("CIBUILDWHEEL", "1");
        variables.set("CIBUILDWHEEL_BUILD_IDENTIFIER", &job.plan.identifier);
        // The manylinux images set this, and projects' settings use it.
        variables.set("AUDITWHEEL_ARCH", job.request.toolchain.target().arch.to_string());

        let with_toolchain = variables.after_script(job, "env.sh", ". ./env.sh || exit", &toolchain)?;
        with_toolchain.after_assignments(job, "`environment`", &job.plan.settings.environment, source)
    }

    /// The variables after a shell has read assignments such as `A=1 B="$A $(pwd)"`.
    pub fn after_assignments(self, job: &Job, setting: &str, assignments: &str, source: &Source) -> Result<Self> {
        if assignments.trim().is_empty() {
            return Ok(self);
        }
        self.after_script(job, setting, &format!("set -ae\n{assignments}"), &source.root)
    }

    fn after_script(&self, job: &Job, what: &str, script: &str, folder: &Path) -> Result<Self> {
        let mut shell = self.command("/bin/sh", folder);
        // Only the closing list of variables goes to the standard output.
        let whole_script = format!("exec 3>&1 >&2\n{script}\nunset PWD\nexec /usr/bin/env -0 >&3");
        shell.arg("-c").arg(whole_script).stdout(Stdio::piped());
        let listing = job.log.output_of(what, &mut shell)?;
        let mut variables = BTreeMap::new();
        for assignment in listing.split(|byte| *byte == 0) {
            if let Some(equals) = assignment.iter().position(|byte| *byte == b'=') {
                let (name, value) = (&assignment[..equals], &assignment[equals + 1..]);
                variables.insert(OsStr::from_bytes(name).into(), OsStr::from_bytes(value).into());
            }
        }
        Ok(Self(variables))
    }

    /// Asks every kind of backend for debug info, and for objects that do not name this machine's folders.
    pub fn add_compiler_flags(&mut self, job: &Job, source: &Source) -> Result<()> {
        let wants_same_bytes = self.0.contains_key(OsStr::new("SOURCE_DATE_EPOCH"));
        if !wants_same_bytes && !job.request.wants_debug_info {
            return Ok(());
        }
        let mut flags = prefix_maps(job, source)?;
        if job.request.wants_debug_info {
            flags += " -g";
            self.set("SKBUILD_INSTALL_STRIP", "false");
            self.set("CARGO_PROFILE_RELEASE_DEBUG", "true");
            self.set("CARGO_PROFILE_RELEASE_STRIP", "false");
        }
        // scikit-build-core would build in a folder with a random name.
        self.set("SKBUILD_BUILD_DIR", job.build_folder().join("cmake"));

        // CFLAGS would replace setuptools' own flags, such as -O3. CPPFLAGS adds to them, and Meson reads it too.
        let users_flags = self.get("CPPFLAGS");
        self.set("CPPFLAGS", format!("{flags} {users_flags}"));
        // CMake does not read CPPFLAGS.
        let mut cmake = format!("include([==[{}]==])\n", self.get("CMAKE_TOOLCHAIN_FILE"));
        cmake += &format!("set(CMAKE_C_FLAGS_INIT \"{flags}\")\nset(CMAKE_CXX_FLAGS_INIT \"{flags}\")\n");
        let cmake_file = job.build_folder().join("toolchain.cmake");
        fs_err::write(&cmake_file, cmake)?;
        self.set("CMAKE_TOOLCHAIN_FILE", cmake_file);
        Ok(())
    }

    /// Makes the pinned Python of the host answer as if it ran on the target's architecture.
    pub fn pretending_to_be(&self, arch: Arch) -> Self {
        let mut variables = self.clone();
        if arch != Arch::HOST {
            variables.set("_PYTHON_HOST_PLATFORM", format!("linux-{arch}"));
        }
        variables
    }

    pub fn command(&self, program: impl AsRef<OsStr>, folder: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.0).current_dir(folder);
        command
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.0.insert(name.into(), value.as_ref().into());
    }

    fn get(&self, name: &str) -> String {
        self.0.get(OsStr::new(name)).map(|value| value.to_string_lossy().into_owned()).unwrap_or_default()
    }

    fn put_first_on_path(&mut self, folder: &Path) {
        let mut path = OsString::from(folder);
        path.push(":");
        path.push(self.0.get(OsStr::new("PATH")).map_or(OsStr::new("/usr/bin:/bin"), OsString::as_os_str));
        self.set("PATH", path);
    }
}

/// Flags that give fixed names to the job's folders. Where two of the flags match a path, the later flag wins.
fn prefix_maps(job: &Job, source: &Source) -> Result<String> {
    let toolchain = &job.request.toolchain;
    let compiler = &toolchain.resolved().spec.compiler;
    let maps_all_paths = compiler.clang.is_some() || compiler.gcc.major() >= FIRST_GCC_WITH_FILE_PREFIX_MAP;
    let flag = if maps_all_paths { "-ffile-prefix-map" } else { "-fdebug-prefix-map" };
    // The toolchain's folder and the work folders were checked before the first job.
    check_plain(&job.plan.for_host.folder, "choose another --cache-dir")?;
    let names = [
        (real_path(toolchain.folder())?, "/toolchain"),
        (job.plan.for_host.folder.clone(), "/python"),
        (job.cargo_folder.to_owned(), "/cargo"),
        (job.build_folder(), "/build"),
        (source.root.clone(), "."),
    ];
    let flags = names.map(|(folder, name)| format!("{flag}={}={name}", folder.display()));
    Ok(flags.join(" "))
}
