//! When `make` may replace an earlier toolchain.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Args;
use crate::base::error::refuse;
use crate::base::names::InnerPath;
use crate::base::{text, ui};
use crate::lock::{Choices, Lock};
use crate::output::{staging, users_files};

/// Everything that can be refused before a download.
pub fn check_allowed(args: &Args, out: &Path, previous: Option<&Lock>) -> Result<()> {
    if std::env::current_dir().is_ok_and(|here| here.starts_with(out)) {
        refuse!(
            "{} is replaced as a whole, and the working folder is inside it", out.display();
            "run this from its parent; for a new toolchain, name a new folder: --out ./toolchain"
        );
    }
    if staging::is_mount_point(out) {
        refuse!("{} is a mount point, so it cannot be replaced as a whole", out.display(); "use a folder inside it");
    }
    let Some(previous) = previous else { return Ok(()) };
    files_in_the_way(args, out, previous, [])?;

    let given = args.choices.flags();
    let name = |flag: &str| flag.split(' ').next().map(str::to_owned);
    let mut dropped = previous.choices.flags();
    dropped.retain(|earlier| given.iter().all(|flag| name(flag) != name(earlier)));
    let (dropped, folder) = (dropped.join(" "), text::shell_word(args.out.display()));
    if !dropped.is_empty() && args.choices == Choices::default() && !args.force {
        refuse!(
            "this would drop {dropped}, with which {folder} was made: it is {}", previous.summary();
            "to keep that, run `{} --out {folder}`; to drop it, add --force", previous.make_command()
        );
    }
    if !dropped.is_empty() {
        ui::warn(format_args!("dropping {dropped}, with which {folder} was made"));
    }
    Ok(())
}

pub fn files_in_the_way<'a>(
    args: &Args,
    out: &Path,
    previous: &Lock,
    wanted: impl IntoIterator<Item = &'a InnerPath>,
) -> Result<Vec<PathBuf>> {
    let paths = users_files::in_the_way(out, previous, wanted);
    if !paths.is_empty() && !args.force {
        refuse!(
            "this would overwrite what was written by hand in {}: {}", args.out.display(), text::list(paths.iter().map(|path| path.display()));
            "undo the edits, or add --force to keep copies in set-aside/. `sysroot-forge sync` restores only the payload"
        );
    }
    Ok(paths)
}
