//! Compiles `sysroots/retrofit/*.c` with the toolchain, into one small library.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};

use super::{Retrofit, made_once};
use crate::base::digest::Sha256;
use crate::base::error::Hint;
use crate::binary::repair::licences::Licence;
use crate::binary::repair::sources::{self, Library, name_with};

/// Under names of their own, they never take the place of a newer glibc's functions.
pub const PREFIX: &str = "retrofit_";
const NAME: &str = "libretrofit.so";
const FLAGS: &str = "-std=gnu11 -O2 -fPIC -fexceptions -fvisibility=hidden -shared -s -Wl,-z,defs,-z,nodelete";
static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/sysroots/retrofit/stand-ins");

impl Retrofit<'_> {
    pub(super) fn stand_ins(&self) -> Result<&Library> {
        made_once(&self.stand_ins, || {
            let folder = self.staging.work_folder()?;
            SOURCES.extract(&folder)?;
            let mut files: Vec<_> = SOURCES.files().map(|file| file.path().as_os_str()).collect();
            files.retain(|file| file.as_encoded_bytes().ends_with(b".c"));
            files.sort();
            let arguments = FLAGS.split(' ').chain(["-o", NAME]).map(OsStr::new).chain(files);
            self.run_tool("cc", arguments, &folder)?;
            let path = folder.join(NAME);
            let facts = sources::read(&path, self.system.tables)?.context("the compiler wrote no library")?;
            let licence = Licence { name: "LICENSE".into(), text: include_bytes!("../../../../LICENSE").into() };
            let name = name_with(NAME, Sha256::of_file(&path)?);
            Ok(Library { path, facts, name, origin: "sysroot-forge".into(), licences: vec![licence] })
        })
    }

    pub(super) fn run_tool<'a>(
        &self,
        tool: &str,
        arguments: impl Iterator<Item = &'a OsStr>,
        folder: &Path,
    ) -> Result<()> {
        let mut command = Command::new("/bin/sh");
        command.arg(self.request.toolchain.folder.join("bin").join(tool)).args(arguments).current_dir(folder);
        let ran = command.env_clear().env("TMPDIR", folder).output().map_err(anyhow::Error::from).and_then(|ran| {
            ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr).trim_end());
            Ok(())
        });
        ran.with_context(|| format!("the toolchain's {tool} failed"))
            .hint("check the toolchain with `sysroot-forge verify`")
    }
}
