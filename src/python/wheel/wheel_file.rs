//! A finished wheel, and the Pythons that the tags in its name promise to serve.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::base::error::Hint;
use crate::base::{exclusive, paths};
use crate::catalog::PythonName;

#[derive(Clone, PartialEq)]
pub struct WheelFile {
    pub path: PathBuf,
    pub name: String,
}

impl WheelFile {
    /// The wheel in a folder that was made for just that wheel.
    pub fn only_one_in(folder: &Path) -> Result<Self> {
        let found = paths::entries(folder).into_iter().find(|(name, _)| name.ends_with(".whl"));
        let (name, path) = found.context("no wheel was written")?;
        Ok(Self { path, name })
    }

    /// The Python tag and the ABI tag of `NAME-VERSION-PYTHON-ABI-PLATFORM.whl`.
    fn tags(&self) -> (&str, &str) {
        let mut from_the_end = self.name.rsplit('-').skip(1);
        let abi = from_the_end.next().unwrap_or_default();
        let python = from_the_end.next().unwrap_or_default();
        (python, abi)
    }

    pub fn may_serve_other_pythons(&self) -> bool {
        matches!(self.tags(), (_, "abi3" | "none"))
    }

    /// Whether this wheel, which was built for another Python, serves this Python too.
    pub fn serves(&self, python: PythonName) -> bool {
        match self.tags() {
            // Free-threaded Pythons do not have the stable ABI.
            (oldest, "abi3") => {
                !python.is_free_threaded && oldest.parse::<PythonName>().is_ok_and(|oldest| oldest <= python)
            }
            (pythons, "none") => pythons.split('.').any(|tag| tag == "py3"),
            _ => false,
        }
    }

    pub fn copy_into(&self, folder: &Path) -> Result<()> {
        let mut wheel = fs_err::File::open(&self.path)?;
        exclusive::write_whole(&folder.join(&self.name), |mut copy| Ok(io::copy(&mut wheel, &mut copy).map(drop)?))
            .with_context(|| format!("cannot write {} to {}", self.name, folder.display()))
            .hint("choose another --out")
    }
}

#[test]
fn only_a_stable_or_absent_abi_serves_other_pythons() {
    let serves = |tags: &str, python: &str| {
        let wheel = WheelFile { path: PathBuf::new(), name: format!("x-1-{tags}-manylinux2014_x86_64.whl") };
        wheel.serves(python.parse().unwrap())
    };
    assert!(serves("cp39-abi3", "3.10") && serves("7-cp310-abi3", "3.10") && serves("py2.py3-none", "3.14t"));
    assert!(!serves("cp310-abi3", "3.9") && !serves("cp39-abi3", "3.14t"));
    assert!(!serves("cp313-cp313", "3.13t") && !serves("cp312-none", "3.13"));
}
