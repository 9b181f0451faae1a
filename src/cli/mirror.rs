//! `mirror`: every archive that some locks or targets need, in one flat folder.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Global, Outcome};
use crate::base::digest::Sha256;
use crate::base::error::{self, Hint, refuse};
use crate::base::names::Arch;
use crate::base::text::{self, shell_word};
use crate::base::{exclusive, modes, ui};
use crate::binary::repair;
use crate::catalog::{Catalog, PythonName, Pythons};
use crate::fetch::Archive;
use crate::fetch::store::Store;
use crate::toolchain::OpenedToolchain;
use crate::toolchain::assemble::minimal_install;
use crate::toolchain::lock::Lock;
use crate::toolchain::spec::Resolved;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  sysroot-forge mirror ./toolchain --out /mnt/archives\n  sysroot-forge mirror --target el7 --out /mnt/archives"
)]
pub struct MirrorArgs {
    /// The folders that hold a forge.lock, or lock files of any name
    #[arg(required_unless_present = "target", value_name = "DIR", value_hint = clap::ValueHint::AnyPath)]
    dirs: Vec<PathBuf>,

    /// Also what --target needs in other commands, for a system such as el7 (repeatable)
    #[arg(long, short)]
    target: Vec<String>,

    /// The architecture of --target [default: x86_64]
    #[arg(long, value_enum, ignore_case = true, requires = "target")]
    arch: Option<Arch>,

    /// The folder to fill; what it holds already is kept
    #[arg(long, short, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    out: PathBuf,

    /// Leave out what `run` and `repair --retrofit` fetch on first use
    #[arg(long)]
    bare: bool,

    /// Also copy these Pythons for `venv` and `wheel`, such as 3.10,3.14t
    #[arg(long, value_name = "VERSIONS", value_delimiter = ',')]
    python: Vec<PythonName>,
}

pub fn run(args: &MirrorArgs, global: &Global) -> Result<Outcome> {
    let mut toolchains = Vec::new();
    let mut site_folders = Vec::new();
    for path in &args.dirs {
        // A user of the Bazel module has only a lock, and no toolchain's folder.
        let (lock, folder) = if path.is_file() {
            (Lock::read_file(path)?, path.with_file_name(""))
        } else {
            (Lock::read(path)?, path.clone())
        };
        site_folders.extend(lock.spec().site_folders(&folder));
        toolchains.push(lock.payload.resolved);
    }
    let store = global.store(&site_folders)?;
    let catalog = Catalog::load(&[])?;
    let arch = args.arch.unwrap_or_default();
    for name in &args.target {
        let (target, _) = catalog.target_for(name, arch)?;
        toolchains.push(OpenedToolchain::resolve_default(&catalog, target, arch, &store)?);
    }
    // `run` and `repair --retrofit` fetch these archives when they are first used.
    let mut on_first_use = Vec::new();
    if !args.bare {
        for toolchain in &toolchains {
            on_first_use.extend(minimal_install::archives(toolchain)?);
            on_first_use.extend(repair::retrofit_archives(toolchain.spec.target.arch)?);
        }
    }
    let mut required = python_archives(&args.python, &toolchains, &catalog)?;
    required.extend(toolchains.into_iter().flat_map(|toolchain| toolchain.archives));
    let required = distinct_archives(required)?;
    modes::use_standard();
    fs_err::create_dir_all(&args.out).hint("choose another --out")?;
    copy_missing(&required, &store, &args.out)?;
    let archives = match copy_missing(&distinct_archives(on_first_use.clone())?, &store, &args.out) {
        Ok(()) => distinct_archives([required, on_first_use].concat())?,
        Err(failure) => {
            ui::warn(format_args!(
                "the mirror lacks what `run` and `repair --retrofit` fetch: {}",
                error::one_line(&failure)
            ));
            ui::hint("run this again with a network, or pass --bare");
            required
        }
    };
    let megabytes = archives.iter().map(|archive| archive.size).sum::<u64>() / 1_000_000;
    let (count, folder) = (text::count(archives.len(), "archive"), shell_word(args.out.display()));
    let command = match args.target.first() {
        Some(target) => format!("repair --retrofit --in-place DIR --target {}", shell_word(target)),
        None => "sync DIR".into(),
    };
    ui::result(format_args!(
        "{folder} has the {count} ({megabytes} MB). Use it with:\n    sysroot-forge {command} --mirror {folder} --offline"
    ))?;
    ui::status("For the Bazel module, name the folder in SYSROOT_FORGE_MIRROR.");
    Ok(Outcome::Fine)
}

/// A cross build needs each Python twice: for the target's architecture, and for the host's.
fn python_archives(names: &[PythonName], toolchains: &[Resolved], catalog: &Catalog) -> Result<Vec<Archive>> {
    let pythons = Pythons::load()?;
    let mut archives = Vec::new();
    for &name in names {
        for toolchain in toolchains {
            let target = &toolchain.spec.target;
            for arch in [target.arch, Arch::HOST] {
                archives.extend(pythons.set_for(target, arch)?.python(name, catalog)?.archives);
            }
        }
    }
    Ok(archives)
}

/// Copies each archive that the mirror lacks. A file that has an archive's name and other contents is renamed.
fn copy_missing(archives: &[Archive], store: &Store, out: &Path) -> Result<()> {
    let is_there =
        |archive: &Archive| Sha256::of_file(&out.join(&archive.name)).is_ok_and(|found| found == archive.sha256);
    let missing: Vec<_> = archives.iter().filter(|archive| !is_there(archive)).cloned().collect();
    for (archive, mut cached) in missing.iter().zip(store.archives(&missing)?) {
        let path = out.join(&archive.name);
        if let Ok(found) = Sha256::of_file(&path) {
            let kept = path.with_added_extension(format!("was-{found:.12}"));
            fs_err::rename(&path, &kept)?;
            ui::warn(format_args!("{} had other contents, which are now in {}", archive.name, kept.display()));
        }
        exclusive::write_whole(&path, |mut file| Ok(io::copy(&mut cached, &mut file).map(drop)?))
            .with_context(|| format!("cannot write {}", path.display()))
            .hint("choose another --out")?;
    }
    Ok(())
}

/// Each archive once, in order of name. A mirror is flat, so two archives cannot share a name.
fn distinct_archives(archives: impl IntoIterator<Item = Archive>) -> Result<Vec<Archive>> {
    let mut by_name = BTreeMap::new();
    for archive in archives {
        let known: &Archive = by_name.entry(archive.name.clone()).or_insert_with(|| archive.clone());
        if known.sha256 != archive.sha256 {
            refuse!("two locks give {} different contents", archive.name; "mirror them to separate folders, or rename one in its catalog");
        }
    }
    Ok(by_name.into_values().collect())
}
