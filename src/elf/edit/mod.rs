//! Changes what a program or library asks of the loader. A `Linkage` says what that is to be.
//!
//! No code moves, so a file of gigabytes costs only its tables. `in_place` overwrites the records that keep their size.
//! `tables`, `strings` and `relocations` build the tables that change their size. `layout` decides where those go:
//! into `room` among the old tables, or into an added `segment`. `ending` writes that plan, and keeps `appended` data
//! at the file's end. All of them work through one `Editor`. The `object` crate encodes the records.

mod appended;
mod appended_zip;
mod editor;
mod ending;
mod headers;
mod in_place;
mod layout;
mod linkage;
mod relocations;
mod room;
mod segment;
mod stale_dynamic;
mod strings;
mod tables;
#[cfg(test)]
mod tests;

use std::path::Path;

use anyhow::Result;

pub use linkage::{Linkage, PrivateExports, Symbol};

use super::source::Source;
use editor::Editor;
use ending::{Described, Ending};
use headers::Headers;
use layout::Layout;
use strings::Strings;
use tables::Tables;

/// What the user should know of an edit.
pub struct Edited {
    /// Whether the program's code names the place from which its dynamic section has moved.
    pub names_old_dynamic_section: bool,
}

pub fn apply(path: &Path, linkage: &Linkage) -> Result<Edited> {
    let mut editor = Editor::open(path)?;
    let ending = Ending::read(&editor.headers, &mut editor.source)?;
    let mut strings = Strings::still_used(&mut editor, linkage)?;
    in_place::rewrite_symbols(&mut editor, linkage, &mut strings)?;
    if let Some(kernel) = linkage.oldest_kernel
        && editor.old.oldest_kernel != Some(kernel)
    {
        in_place::rewrite_kernel_note(&mut editor, kernel)?;
    }

    let tables = Tables::build(&mut editor, linkage, strings)?;
    let mut layout = Layout::plan(&mut editor, &tables, ending.free_from)?;
    if !ending.makes_way_for(&layout) {
        // The appended data stays where it is, and the file ends with a copy of it.
        let file_size = editor.source.size();
        layout = Layout::plan(&mut editor, &tables, file_size)?;
    }
    let new_headers = ending.write(&mut editor, layout)?;
    in_place::follow_moved_sections(&mut editor, &new_headers)?;
    Ok(Edited { names_old_dynamic_section: stale_dynamic::is_named_by_code(&mut editor, &new_headers)? })
}

/// Whether a program or library ends with data that was added after it was linked. `strip` would lose that data.
pub fn has_appended_data(source: &mut dyn Source) -> Result<bool> {
    let headers = Headers::read(source)?;
    Ok(Described::read(&headers, source)?.appended_start < source.size())
}
