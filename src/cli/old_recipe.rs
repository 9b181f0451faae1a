//! A released lock keeps its payload, faults included. `sync` and `verify` say how to get the fix.

use std::path::Path;

use crate::base::text::shell_word;
use crate::base::ui;
use crate::toolchain::spec::Resolved;

pub fn warn_of_corrupt_debug_info(resolved: &Resolved, toolchain: &Path) {
    let Resolved { spec, recipe, .. } = resolved;
    let catalog_files = spec.catalogs.iter().map(|catalog| shell_word(catalog.file_from(toolchain).display()));
    let make = spec.make_command(&spec.target.name, catalog_files);
    let folder = shell_word(toolchain.display());
    ui::warn(format_args!(
        "this toolchain was made with recipe {recipe}, whose libraries corrupt the debug info of programs built with -g"
    ));
    ui::hint(format_args!("to get the fix, run `{make} --out {folder}`, and commit the result"));
}
