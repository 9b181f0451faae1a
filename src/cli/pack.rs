//! `pack`: a toolchain as one archive, and the text that uses it.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Outcome;
use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::text::{self, shell_word};
use crate::base::{exclusive, ui};
use crate::toolchain::assemble::Change;
use crate::toolchain::lock::Lock;
use crate::toolchain::output::pack::{self, Compression};
use crate::toolchain::output::{checked_in, payload};
use crate::toolchain::render;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  sysroot-forge pack ./toolchain --out el7.tar.zst")]
pub struct PackArgs {
    /// The folder that holds forge.lock
    #[arg(value_hint = clap::ValueHint::DirPath)]
    dir: PathBuf,

    /// The archive to write: a .tar.gz, .tar.xz or .tar.zst
    #[arg(long, short, value_name = "FILE")]
    out: PathBuf,

    /// The address that the archive will have, for the printed text
    #[arg(long)]
    url: Option<String>,
}

pub fn run(args: &PackArgs) -> Result<Outcome> {
    let compression = Compression::of(&args.out)?;
    let lock = Lock::read(&args.dir)?;
    if let Some(toolkit) = lock.spec().installed_cuda() {
        refuse!(
            "this toolchain uses the CUDA toolkit at {}, which an archive cannot carry", toolkit.display();
            "make it with --cuda VERSION, or check it in and run `sync --cuda PATH` on each machine"
        );
    }
    if let Some(prefix) = lock.spec().choices.prefixes.first() {
        refuse!(
            "this toolchain uses the prefix {}, which an archive cannot carry", prefix.display();
            "make it without --prefix, or check it in and run `sync --prefix PATH` on each machine"
        );
    }
    let manifest = payload::manifest(&args.dir, &lock)?;
    if let Some(difference) = manifest.compare(&args.dir.join(payload::FOLDER))?.first() {
        refuse!(
            "payload/{} is {}", difference.path.display(), difference.change;
            "run: sysroot-forge sync {}", shell_word(args.dir.display())
        );
    }
    for difference in checked_in::compare(&args.dir, &lock) {
        if difference.change == Change::Changed {
            let path = difference.path.display();
            ui::warn(format_args!("{path} differs from what `make` wrote, and is packed as it is now"));
        }
    }

    ui::status(format_args!("Packing {} MB", manifest.size() / 1_000_000));
    exclusive::write_whole(&args.out, |file| pack::write(&args.dir, &lock, &manifest, compression, file))
        .with_context(|| format!("cannot write {}", args.out.display()))
        .hint("check that the toolchain is whole with `verify`, and that the folder of --out can be written")?;
    let name = args.out.file_name().unwrap_or_default().to_string_lossy();
    let url = args.url.clone().unwrap_or(format!("https://example.com/{name}"));
    let rc = text::read(&args.dir.join("toolchain.bazelrc"))?;
    let sha256 = Sha256::of_file(&args.out)?;
    let instructions = render::http_archive(&lock.payload, &rc, &ui::one_line(&name), &url, sha256)?;
    ui::result(instructions.trim_end())?;
    Ok(Outcome::Fine)
}
