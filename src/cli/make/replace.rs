//! When `make` may replace an earlier toolchain.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::MakeArgs;
use super::next_steps::command_for;
use crate::base::error::{advise, refuse};
use crate::base::names::InnerPath;
use crate::base::staging;
use crate::base::{text, ui};
use crate::fetch::store::Cache;
use crate::toolchain::choices::Choices;
use crate::toolchain::lock::Lock;
use crate::toolchain::output::{self, payload, users_files};

/// Refuses an `--out` that `make` must not write, before anything is downloaded. `out` is that folder's real path.
pub fn check_allowed(args: &MakeArgs, out: &Path, cache: &Cache) -> Result<()> {
    if std::env::current_dir().is_ok_and(|here| here.starts_with(out)) {
        refuse!(
            "{} is replaced as a whole, and the working folder is inside it", out.display();
            "run this from its parent; for a new toolchain, name a new folder: --out ./toolchain"
        );
    }
    if out.to_string_lossy().contains(['\\', '\n']) {
        refuse!(
            "GCC cannot link from {}, because that path holds a backslash or a line break", ui::one_line(&out.to_string_lossy());
            "choose another --out"
        );
    }
    // This refuses a folder that is neither empty nor a toolchain.
    let previous = output::previous(out)?;
    // This refuses a folder that cannot be swapped for another by renaming.
    staging::check_replaceable(out)?;
    let Some(previous) = previous else {
        return output::check_cache_is_outside(cache, out);
    };
    // A cache among the user's own files is carried over with them, so it only has to lie outside the payload.
    output::check_cache_is_outside(cache, &out.join(payload::FOLDER))?;
    // The new toolchain's files are not known yet, so this call refuses only edits to the earlier toolchain's files.
    files_in_the_way(args, out, &previous, [])?;
    check_dropped_flags(args, &previous)
}

/// The flags with which the earlier toolchain was made, and which were not given again with any value.
fn dropped_flags(args: &MakeArgs, previous: &Lock) -> Vec<String> {
    let mut dropped = Vec::new();
    for flag in previous.spec().choices.flags() {
        if !args.choices.has_flag(flag.name) {
            dropped.push(flag.to_string());
        }
    }
    if args.catalog.is_empty() {
        for catalog in &previous.spec().catalogs {
            dropped.push(format!("--catalog {}", catalog.file_from(&args.out).display()));
        }
    }
    dropped
}

/// Warns of the flags that would be dropped. A `make` with no choices at all is refused instead, because its user
/// has probably forgotten the flags. Choices are the flags that shape a toolchain, such as `--gcc` and `--cuda`.
fn check_dropped_flags(args: &MakeArgs, previous: &Lock) -> Result<()> {
    let dropped = dropped_flags(args, previous).join(" ");
    if dropped.is_empty() {
        return Ok(());
    }
    let folder = text::shell_word(args.out.display());
    if args.choices == Choices::default() && !args.force {
        refuse!(
            "this would drop {dropped}, with which {folder} was made: it is {}", previous.spec().summary();
            "to keep that, run `{}`; to drop it, add --force", command_for(previous.spec(), args)
        );
    }
    ui::warn(format_args!("dropping {dropped}, with which {folder} was made"));
    Ok(())
}

/// The user's edits and own files that the new toolchain, whose files are `wanted`, would overwrite. Without
/// `--force`, any such file is refused.
pub fn files_in_the_way<'a>(
    args: &MakeArgs,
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

/// Adds a hint to the error for an unknown target, if the earlier toolchain in `out` had that target from a catalog.
pub fn recall_catalog(unknown: anyhow::Error, args: &MakeArgs, out: &Path) -> anyhow::Error {
    match Lock::read(out) {
        Ok(previous) if args.catalog.is_empty() && previous.spec().target.name.eq_ignore_ascii_case(&args.target) => {
            advise(unknown, format!("it was made from a catalog: run `{}`", command_for(previous.spec(), args)))
        }
        _ => unknown,
    }
}
