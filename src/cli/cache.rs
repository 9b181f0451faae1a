//! `cache dir` and `cache clean`.

use anyhow::Result;

use super::{Global, Outcome};
use crate::base::ui;

#[derive(clap::Subcommand)]
pub enum CacheCommand {
    /// Print the cache's folder
    #[command(after_help = "Example:\n  du -sh \"$(sysroot-forge cache dir)\"")]
    Dir,
    /// Remove all downloads and the cached toolchains and Pythons; what `make` and `venv` wrote keeps working
    #[command(after_help = "Example:\n  sysroot-forge cache clean")]
    Clean,
}

pub fn run(args: &CacheCommand, global: &Global) -> Result<Outcome> {
    let cache = global.cache()?;
    match args {
        CacheCommand::Dir => ui::result(cache.root().display())?,
        CacheCommand::Clean => {
            let megabytes = cache.clean()? / 1_000_000;
            ui::result(format_args!("Freed {megabytes} MB in {}", cache.root().display()))?;
        }
    }
    Ok(Outcome::Fine)
}
