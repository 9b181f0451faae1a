//! Builds a small program with a toolchain, as proof that the toolchain works.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

const PROGRAM: &str = include_str!("../../../templates/verify.cc");
const ODD_UNIT: &str = include_str!("../../../templates/verify-odd-unit.s");
const WRAPPER: &str = "crosstool_wrapper_driver_is_not_gcc";

#[derive(Clone, Copy)]
pub enum Language {
    Cxx,
    Cuda,
}

/// The small program, compiled with debug info and linked.
pub struct Trial<'a> {
    toolchain: &'a Path,
    scratch: &'a Path,
    libraries: &'static [&'static str],
    object: PathBuf,
    pub program: PathBuf,
}

impl<'a> Trial<'a> {
    /// Every file is written to `scratch`.
    pub fn build(toolchain: &'a Path, language: Language, scratch: &'a Path) -> Result<Self> {
        let (language, libraries): (_, &[&str]) = match language {
            Language::Cxx => ("c++", &[]),
            Language::Cuda => ("cuda", &["-lcudart_static"]),
        };
        let [source, object, program] = ["main.cc", "main.o", "main"].map(|name| scratch.join(name));
        let trial = Self { toolchain, scratch, libraries, object, program };

        fs_err::write(&source, PROGRAM)?;
        let mut compiler = trial.tool(WRAPPER);
        compiler.args(["-g", "-x", language, "-c"]).arg(&source).arg("-o").arg(&trial.object);
        run(&mut compiler)?;
        trial.link(&[], &trial.program)?;
        Ok(trial)
    }

    /// Fails if the program's debug info cannot be read to its end. Wrongly aligned debug sections do harm only after
    /// a unit of odd length, so the program is also linked with such a unit added.
    pub fn check_debug_info(&self) -> Result<()> {
        let odd_unit = self.scratch.join("odd-unit.s");
        let longer_program = self.scratch.join("longer");
        fs_err::write(&odd_unit, ODD_UNIT)?;
        self.link(&[&odd_unit], &longer_program)?;

        for program in [&self.program, &longer_program] {
            let mut reader = self.tool("readelf");
            reader.args(["--debug-dump=info", "--dwarf-depth=1"]).arg(program);
            let read = run(&mut reader)?;
            let complaints = String::from_utf8_lossy(&read.stderr);
            ensure!(complaints.is_empty(), "what it builds has corrupt debug info:\n{}", complaints.trim_end());
        }
        Ok(())
    }

    fn link(&self, more_inputs: &[&Path], program: &Path) -> Result<()> {
        let mut linker = self.tool(WRAPPER);
        linker.arg(&self.object).args(more_inputs).args(self.libraries).arg("-o").arg(program);
        run(&mut linker)?;
        Ok(())
    }

    /// A command that runs a script of `bin/`. The script is called by a relative path, as Bazel calls it, so that
    /// the name of the toolchain's folder does not matter.
    fn tool(&self, name: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.arg(format!("bin/{name}")).current_dir(self.toolchain);
        command
    }
}

fn run(command: &mut Command) -> Result<Output> {
    let ran = command.output().context("the compiler does not start")?;
    let messages = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "a small program does not build:\n{}", messages.trim_end());
    Ok(ran)
}
