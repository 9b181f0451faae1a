//! The flags by which a command gets its toolchain: a folder that `make` wrote, or only the name of a target.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Global;
use crate::base::error::Hint;
use crate::base::names::Arch;
use crate::base::ui;
use crate::catalog::{Catalog, Server};
use crate::fetch::store::Store;
use crate::toolchain::OpenedToolchain;

#[derive(clap::Args, Debug)]
#[command(group(clap::ArgGroup::new("toolchain_or_target").required(true).args(["toolchain", "target"])))]
pub struct ToolchainFlags {
    /// The folder that holds forge.lock
    #[arg(long, value_name = "DIR", value_hint = clap::ValueHint::DirPath)]
    toolchain: Option<PathBuf>,

    /// Instead of --toolchain: a system such as el7, whose default toolchain the cache then keeps
    #[arg(long, short)]
    target: Option<String>,

    /// The architecture of --target [default: x86_64]
    #[arg(long, value_enum, ignore_case = true, conflicts_with = "toolchain")]
    arch: Option<Arch>,

    /// A file with more targets for --target (repeatable)
    #[arg(long, value_name = "FILE", conflicts_with = "toolchain")]
    catalog: Vec<PathBuf>,
}

impl ToolchainFlags {
    pub fn open(&self, global: &Global) -> Result<OpenedToolchain> {
        self.open_with(|more_mirrors| global.store(more_mirrors))
    }

    /// Like `open`, for a command that sets up its own store. `open_store` gets the folders of `--catalog`, and is
    /// called only with `--target`.
    pub fn open_with(&self, open_store: impl FnOnce(&[PathBuf]) -> Result<Store>) -> Result<OpenedToolchain> {
        if let Some(folder) = &self.toolchain {
            return OpenedToolchain::open(folder);
        }
        let name = self
            .target
            .as_deref()
            .context("no target is named")
            .hint("pass --target, such as --target el7, or --toolchain DIR")?;
        let arch = self.arch.unwrap_or_default();
        let catalog = Catalog::load(&self.catalog)?;
        let (target, server) = catalog.target_for(name, arch)?;
        if let Some(Server { title, glibc, .. }) = server {
            ui::status(format_args!(
                "{title} has glibc {glibc}, so the target is {}, the newest that is not newer",
                target.name
            ));
        }
        let store = open_store(&catalog.site_folders())?;
        ui::timed("opening the toolchain", || OpenedToolchain::cached(&catalog, target, arch, &store))
    }
}
