//! Changes what a program or library asks of the loader. A `Linkage` says what that is to be.
//!
//! No code moves, so a file of gigabytes costs only its tables. `in_place` overwrites the records that keep their size.
//! `tables`, `strings`, `symbols` and `relocations` build the tables that grow. `layout` decides where those go:
//! into `room` among the old tables, or into an added `segment`. `ending` writes that plan, and keeps `appended` data
//! at the file's end. If the dynamic section moves, `old_dynamic` keeps its old copy true.
//! All of them work through one `Editor`. The `object` crate encodes the records.

mod appended;
mod appended_zip;
mod editor;
mod ending;
mod headers;
mod in_place;
mod layout;
mod linkage;
mod old_dynamic;
mod relocations;
mod room;
mod segment;
mod strings;
mod symbols;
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

pub fn apply(path: &Path, linkage: &Linkage) -> Result<()> {
    let mut editor = Editor::open(path)?;
    let ending = Ending::read(&editor.headers, &mut editor.source)?;
    let mut strings = Strings::still_used(&mut editor, linkage)?;
    in_place::rewrite_symbols(&mut editor, linkage, &mut strings)?;
    if let Some(kernel) = linkage.oldest_kernel
        && editor.old.oldest_kernel != Some(kernel)
    {
        in_place::rewrite_kernel_note(&mut editor, kernel)?;
    }

    let old_dynamic = old_dynamic::left_by_earlier_edit(&mut editor)?;
    let tables = Tables::build(&mut editor, linkage, strings.clone(), old_dynamic)?;
    let mut layout = plan(&mut editor, &tables, &ending)?;
    // Only a plan shows whether the dynamic section moves, and its old copy then needs larger tables.
    if old_dynamic.is_none()
        && let Some(vacated) = layout.vacated_by_dynamic_section
        && old_dynamic::can_be_relocated(&editor, vacated)
    {
        let tables = Tables::build(&mut editor, linkage, strings, Some(vacated))?;
        layout = plan(&mut editor, &tables, &ending)?;
    }
    let new_headers = ending.write(&mut editor, layout)?;
    in_place::follow_moved_sections(&mut editor, &new_headers)
}

fn plan(editor: &mut Editor, tables: &Tables, ending: &Ending) -> Result<Layout> {
    let layout = Layout::plan(editor, tables, ending.free_from)?;
    if ending.makes_way_for(&layout) {
        return Ok(layout);
    }
    // The appended data stays where it is, and the file ends with a copy of it.
    let file_size = editor.source.size();
    Layout::plan(editor, tables, file_size)
}

/// Whether a program or library ends with data that was added after it was linked. `strip` would lose that data.
pub fn has_appended_data(source: &mut dyn Source) -> Result<bool> {
    let headers = Headers::read(source)?;
    Ok(Described::read(&headers, source)?.appended_start < source.size())
}
