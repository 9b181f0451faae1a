//! `list`: what exists, and which choices go together. `listing` gathers the rows, which are the JSON as they are,
//! and `text` lays the rows out as tables.

mod listing;
mod text;

use std::path::PathBuf;

use anyhow::Result;

use super::{Format, Outcome};
use crate::base::ui;
use crate::catalog::Catalog;
use listing::Listing;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  sysroot-forge list\n  sysroot-forge list --format json")]
pub struct ListArgs {
    /// How to print it
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    format: Format,

    /// A file with more targets (repeatable)
    #[arg(long, value_name = "FILE")]
    catalog: Vec<PathBuf>,
}

pub fn run(args: &ListArgs) -> Result<Outcome> {
    let catalog = Catalog::load(&args.catalog)?;
    let listing = Listing::new(&catalog)?;
    ui::result(match args.format {
        Format::Text => text::tables(&listing),
        Format::Json => serde_json::to_string_pretty(&listing)?,
    })?;
    Ok(Outcome::Fine)
}
