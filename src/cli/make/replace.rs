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

/// Everything that can be refused before a download.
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
    let previous = output::previous(out)?;
    staging::check_replaceable(out)?;
    // A cache among the user's own files is carried over with them.
    output::check_cache_is_outside(
        cache,
        &if previous.is_some() { out.join(payload::FOLDER) } else { out.to_owned() },
    )?;
    let Some(previous) = &previous else { return Ok(()) };
    files_in_the_way(args, out, previous, [])?;

    let given = args.choices.flags();
    let name = |flag: &str| flag.split(' ').next().map(str::to_owned);
    let mut dropped = previous.spec().choices.flags();
    dropped.retain(|earlier| given.iter().all(|flag| name(flag) != name(earlier)));
    if args.catalog.is_empty() {
        dropped.extend(
            previous
                .spec()
                .catalogs
                .iter()
                .map(|catalog| format!("--catalog {}", catalog.file_from(&args.out).display())),
        );
    }
    let (dropped, folder) = (dropped.join(" "), text::shell_word(args.out.display()));
    if !dropped.is_empty() && args.choices == Choices::default() && !args.force {
        refuse!(
            "this would drop {dropped}, with which {folder} was made: it is {}", previous.spec().summary();
            "to keep that, run `{}`; to drop it, add --force", command_for(previous.spec(), args)
        );
    }
    if !dropped.is_empty() {
        ui::warn(format_args!("dropping {dropped}, with which {folder} was made"));
    }
    Ok(())
}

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

/// An unknown target may be the one that the earlier toolchain had from a catalog.
pub fn recall_catalog(unknown: anyhow::Error, args: &MakeArgs, out: &Path) -> anyhow::Error {
    match Lock::read(out) {
        Ok(previous) if args.catalog.is_empty() && previous.spec().target.name.eq_ignore_ascii_case(&args.target) => {
            advise(unknown, format!("it was made from a catalog: run `{}`", command_for(previous.spec(), args)))
        }
        _ => unknown,
    }
}
