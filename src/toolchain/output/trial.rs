//! Builds a small program with a toolchain, as proof that it works.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

const PROGRAM: &str = include_str!("../../../templates/verify.cc");

#[derive(Clone, Copy)]
pub enum Language {
    Cxx,
    Cuda,
}

/// Returns the program, which is written to `scratch`.
pub fn build(toolchain: &Path, language: Language, scratch: &Path) -> Result<PathBuf> {
    let [source, object, program] = ["main.cc", "main.o", "main"].map(|name| scratch.join(name));
    fs_err::write(&source, PROGRAM)?;
    let (language, libraries): (_, &[&str]) = match language {
        Language::Cxx => ("c++", &[]),
        Language::Cuda => ("cuda", &["-lcudart_static"]),
    };
    // By a relative path, as Bazel calls it, so that the folder's own name does not matter.
    let compiler = || {
        let mut command = Command::new("/bin/sh");
        command.arg("bin/crosstool_wrapper_driver_is_not_gcc").current_dir(toolchain);
        command
    };
    run(compiler().args(["-x", language, "-c"]).arg(&source).arg("-o").arg(&object))?;
    run(compiler().arg(&object).args(libraries).arg("-o").arg(&program))?;
    Ok(program)
}

fn run(command: &mut Command) -> Result<()> {
    let ran = command.output().context("the compiler does not start")?;
    ensure!(
        ran.status.success(),
        "a small program does not build:\n{}",
        String::from_utf8_lossy(&ran.stderr).trim_end()
    );
    Ok(())
}
