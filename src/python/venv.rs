//! A virtual environment (PEP 405), written without running Python, so that it can be for another architecture.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use fs_err::os::unix::fs::symlink;

use super::installation::{CROSS_BUILD_MODULE, Installation, library_folder, write_file};
use crate::base::error::refuse;
use crate::base::paths;
use crate::base::staging::{self, Staging};
use crate::base::text::shell_word;
use crate::catalog::{PinnedPython, Target};
use crate::fetch::store::Store;

const ACTIVATE: &str = include_str!("scripts/activate.sh");
const PIP_SCRIPT: &str = "#!/bin/sh\nexec \"${0%/*}/python\" -m pip \"$@\"\n";

pub struct Venv {
    /// An absolute path.
    pub folder: PathBuf,
    site_packages: PathBuf,
}

/// Makes an environment for the target that holds its own Python, and so needs nothing of the cache.
pub fn make_self_contained(folder: &Path, python: &PinnedPython, target: &Target, store: &Store) -> Result<()> {
    let real_folder = paths::real_path(folder)?;
    if real_folder.is_file() || !paths::entries(&real_folder).is_empty() {
        refuse!("{} exists already", folder.display(); "remove it, or name a new or empty folder");
    }
    staging::check_replaceable(&real_folder)?;
    let staging = Staging::beside(&real_folder)?;
    let staged = staging.path();
    let installation = Installation::stage(python, store, &staged.join("python"), &real_folder.join("python"))?;
    let venv = Venv::write(&staged, &real_folder, &installation)?;
    venv.choose_wheels_for(target)?;
    staging.swap_in()
}

impl Venv {
    pub fn create(folder: &Path, installation: &Installation) -> Result<Self> {
        Self::write(folder, folder, installation)
    }

    /// Writes into `folder` an environment that works once it lies at `final_folder`.
    fn write(folder: &Path, final_folder: &Path, installation: &Installation) -> Result<Self> {
        let site_packages = folder.join(library_folder(installation.name)).join("site-packages");
        let venv = Self { folder: folder.to_owned(), site_packages };
        fs_err::create_dir_all(&venv.site_packages)?;
        fs_err::create_dir_all(venv.bin())?;
        // The last two names differ only for a free-threaded Python.
        let versions =
            BTreeSet::from(["3".into(), installation.name.series.to_string(), installation.name.to_string()]);
        for version in versions {
            symlink("python", venv.bin().join(format!("python{version}")))?;
        }
        for name in ["pip", "pip3"] {
            write_file(&venv.bin().join(name), &mut PIP_SCRIPT.as_bytes(), true)?;
        }
        let activate = ACTIVATE.replace("FOLDER_OF_THE_ENVIRONMENT", &shell_word(final_folder.display()));
        fs_err::write(venv.bin().join("activate"), activate)?;
        fs_err::write(folder.join(".gitignore"), "*\n")?;
        venv.link_to(installation, final_folder)?;
        Ok(venv)
    }

    /// Gives the environment another build of the same Python. The installed packages stay.
    pub fn switch_to(&self, installation: &Installation) -> Result<()> {
        fs_err::remove_file(self.python())?;
        self.link_to(installation, &self.folder)
    }

    fn link_to(&self, installation: &Installation, final_folder: &Path) -> Result<()> {
        // A relative link stays right in a copy, such as the copy that `repair` makes.
        let interpreter = pathdiff::diff_paths(installation.interpreter(), final_folder.join("bin"));
        symlink(interpreter.context("Python's path is not absolute")?, self.python())?;

        let home = installation.folder.join("bin");
        let version = installation.version;
        let settings =
            format!("home = {}\ninclude-system-site-packages = false\nversion = {version}\n", home.display());
        fs_err::write(self.folder.join("pyvenv.cfg"), settings)?;

        // pip hides `sitecustomize` from the builds that it isolates, but Python still reads this file there.
        let start_up = format!("{}\nimport {CROSS_BUILD_MODULE}\n", installation.pip_folder().display());
        Ok(fs_err::write(self.site_packages.join("sysroot-forge.pth"), start_up)?)
    }

    /// Makes pip install only wheels that load on the target, though pip runs on a newer glibc (PEP 600).
    pub fn choose_wheels_for(&self, target: &Target) -> Result<()> {
        let (major, minor) = (target.glibc.major(), target.glibc.minor());
        let module = format!(
            "def manylinux_compatible(major: int, minor: int, arch: str) -> bool:\n    \
             return (major, minor) <= ({major}, {minor})\n"
        );
        fs_err::write(self.site_packages.join("_manylinux.py"), module)?;
        // Otherwise pip would compile a package's newest release, where only older releases have a wheel that fits.
        Ok(fs_err::write(self.folder.join("pip.conf"), "[global]\nprefer-binary = true\n")?)
    }

    pub fn bin(&self) -> PathBuf {
        self.folder.join("bin")
    }

    pub fn python(&self) -> PathBuf {
        self.bin().join("python")
    }
}
