//! `bazel-repository`: a hidden command, with which the Bazel module in `module/` fills a toolchain's repositories.
//!
//! The command downloads no archive. It prints the `answer`, which lists the files that it lacks. The module has Bazel
//! download those files and runs the command again, until the list is empty. The module and this program are released
//! in one archive, so the flags and the answer may change in any release.

mod answer;
mod declared;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Global, Outcome};
use crate::base::names::Name;
use crate::base::version::Version;
use crate::base::{modes, ui};
use crate::fetch::store::{Cache, Store};
use crate::toolchain::assemble::{self, minimal_install};
use crate::toolchain::choices::Choices;
use crate::toolchain::lock::Lock;
use crate::toolchain::output::local::LocalFiles;
use crate::toolchain::output::{checked_in, payload, script_dates};
use crate::toolchain::render::{self, ModuleModel};
use crate::toolchain::spec::Payload;
use answer::Answer;
use declared::Declared;

/// The repository's own cache, into which Bazel downloads. The user's cache is never read, so that the repository
/// depends on nothing that Bazel does not know.
const CACHE_FOLDER: &str = "cache";

#[derive(clap::Args)]
pub struct RepositoryArgs {
    part: Part,

    /// The repository's folder, as an absolute path
    #[arg(long)]
    out: PathBuf,

    #[arg(long)]
    target: Option<String>,

    #[arg(long)]
    lock: Option<PathBuf>,

    #[command(flatten)]
    choices: Choices,

    #[arg(long)]
    catalog: Vec<PathBuf>,

    /// The name of the toolchain's first repository
    #[arg(long)]
    repository: Name,

    /// The version of the Bazel that asks
    #[arg(long, value_parser = Version::parse_loosely)]
    running_bazel: Version,

    /// Another toolchain of the same extension (repeatable)
    #[arg(long = "sibling")]
    siblings: Vec<Name>,
}

/// `module/private/repositories.bzl` explains the three repositories.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Part {
    Labels,
    Files,
    Install,
}

pub fn run(args: &RepositoryArgs, global: &Global) -> Result<Outcome> {
    let declared = Declared::new(args)?;
    let is_reproducible = declared.is_reproducible();
    let users_store = global.store(&declared.site_folders)?;
    let is_offline = users_store.is_offline();
    let cache = Cache::locate(Some(&args.out.join(CACHE_FOLDER)), Cache::DEFAULT_KEPT_PAYLOADS)?;
    let store = users_store.leaving_downloads_to_caller(cache);
    let module = ModuleModel::new(&args.repository, &args.siblings);

    modes::use_standard();
    let written = match args.part {
        Part::Labels => write_labels(&declared, &module, &args.out),
        Part::Files => write_files(declared, &module, &store, &args.out),
        Part::Install => write_install(&declared, &store, &args.out),
    };
    // Errands are the files that Bazel must download before it asks again. While any remain, a failure is expected.
    let errands = store.into_errands();
    if errands.is_empty() {
        written?;
    }
    ui::result(serde_json::to_string(&Answer::new(errands, is_offline, is_reproducible)?)?)?;
    Ok(Outcome::Fine)
}

/// Writes the small repository that users name, such as `@el7`. Its labels lead to the other parts, and do not depend
/// on which RPMs are chosen, so nothing is downloaded for it.
fn write_labels(declared: &Declared, module: &ModuleModel, out: &Path) -> Result<()> {
    for (path, text) in render::label_files(&declared.without_rpms(), module)? {
        fs_err::write(out.join(path), text)?;
    }
    Ok(())
}

/// Bazel discards a repository whose rule has failed, so nothing is staged.
fn write_files(declared: Declared, module: &ModuleModel, store: &Store, out: &Path) -> Result<()> {
    declared.warnings().iter().for_each(ui::warn);
    let (toolkit, prefixes) = declared.installed_parts(out)?;
    let (resolved, expected) = declared.resolve(store)?;
    let manifest = assemble::unpack(&resolved, expected, store, &out.join(payload::FOLDER))?;
    let payload = Payload { resolved, digest: manifest.digest() };
    let files = render::repository_files(&payload, module)?;
    let lock = Lock::new(payload, &files)?;
    checked_in::write(out, &files, &lock)?;
    script_dates::apply(out, &lock, &prefixes);
    LocalFiles::new(&lock, out, out, toolkit.as_ref(), &prefixes)?.write(out)?;
    Ok(fs_err::remove_dir_all(store.cache.root())?)
}

/// Leaves a cache whose only entry is the minimal install, which `run` unpacks for each test.
fn write_install(declared: &Declared, store: &Store, out: &Path) -> Result<()> {
    let resolved = declared.without_rpms();
    let unpacked = out.join("unpacked");
    // Assembling fills the cache's entry, and the unpacked copy is not needed.
    minimal_install::assemble(&resolved, store, &unpacked)?;
    fs_err::remove_dir_all(unpacked)?;
    for archive in minimal_install::archives(&resolved)? {
        let downloaded = store.cache.archive(archive.sha256);
        if downloaded.exists() {
            fs_err::remove_file(downloaded)?;
        }
    }
    let entry = minimal_install::cache_entry(&resolved, &store.cache)?;
    Ok(fs_err::write(out.join("BUILD"), render::install_build_file(entry.strip_prefix(out)?)?)?)
}
