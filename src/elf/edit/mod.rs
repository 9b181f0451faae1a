//! Changes what a program or library asks of the loader. A `Linkage` says what that is to be.
//!
//! No code moves, so a file of gigabytes costs only its tables. `in_place` overwrites the records that keep their size.
//! `tables` and `packed` build the tables that grow, and `append` puts those into a new segment at the file's end.
//! All of them work through one `Editor`. The `object` crate encodes the records.

mod append;
mod editor;
mod headers;
mod in_place;
mod linkage;
mod packed;
mod tables;

use std::path::Path;

use anyhow::Result;

pub use linkage::{Linkage, PrivateExports, Symbol};

use editor::Editor;
use tables::Strings;

pub fn apply(path: &Path, linkage: &Linkage) -> Result<()> {
    let mut editor = Editor::open(path)?;
    let mut strings = Strings::after(editor.old.strings());
    in_place::rewrite_symbols(&mut editor, linkage, &mut strings)?;
    if let Some(kernel) = linkage.oldest_kernel
        && editor.old.oldest_kernel != Some(kernel)
    {
        in_place::rewrite_kernel_note(&mut editor, kernel)?;
    }

    let mut new_tables = vec![tables::version_needs(&editor, linkage, &mut strings)];
    if linkage.private_exports.is_some() {
        new_tables.push(tables::version_definitions(&editor, linkage, &mut strings));
    }
    let mut entries = tables::dynamic_entries(&editor, linkage, &mut strings);
    if linkage.unpack_relocations {
        new_tables.push(packed::unpack_relocations(&mut editor, &mut entries)?);
    }
    new_tables.push(strings.finish()?);
    append::append(&mut editor, &new_tables, entries)
}

#[test]
fn mutated_files_never_panic_the_editor() {
    use super::dynamic::Loadable;
    use super::source::FileSource;

    let sample = fs_err::read("/bin/true").unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut linkage = Linkage { needed: vec!["libnew.so".into()], unpack_relocations: true, ..Linkage::default() };
    linkage.oldest_kernel = Some(crate::base::version::Version::new(2, 6));
    let version = linkage.define_version("NEW").unwrap();
    linkage.private_exports = Some(PrivateExports { version, stay_unique: Vec::new() });
    let edit = |bytes: &[u8]| {
        fs_err::write(&file, bytes).unwrap();
        apply(file.path(), &linkage).and_then(|()| Loadable::read(&mut FileSource::open(file.path())?))
    };
    let edited = edit(&sample).unwrap();
    assert!(edited.needed == linkage.needed && edited.versions == linkage.versions);
    crate::base::mutation::of_bytes(&[sample], |bytes| drop(edit(bytes)));
}
