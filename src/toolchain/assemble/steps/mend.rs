//! Changes to the sysroot's text, and the files that it lacks, as the recipe lists them.

use anyhow::Result;

use crate::base::names::InnerPath;
use crate::base::paths::globs;
use crate::toolchain::assemble::manifest::Entry;
use crate::toolchain::assemble::recipe::Recipe;
use crate::toolchain::assemble::tree::Tree;

pub fn patch_headers(tree: &mut Tree, recipe: &Recipe) -> Result<()> {
    for patch in &recipe.patch {
        for path in matching(tree, &patch.files)? {
            edit(tree, &path, |mut text| {
                for old in &patch.old {
                    text = text.replace(old, &patch.new.replace("{old}", old));
                }
                text
            })?;
        }
    }
    Ok(())
}

pub fn supply_files(tree: &mut Tree, recipe: &Recipe) -> Result<()> {
    for supply in &recipe.supply {
        if !is_wanted(tree, &supply.needs, &supply.unless)? {
            continue;
        }
        for path in &supply.paths {
            let folder_name = path.folder().rsplit('/').next().unwrap_or_default();
            tree.put(path, supply.text.replace("{folder_name}", folder_name).as_bytes(), false)?;
        }
    }
    Ok(())
}

/// Makes the paths in the sysroot's `.pc` files relative to those files. pkg-config's own setting for a sysroot is of
/// no use, because pkg-config would put that sysroot before the paths of a prefix too.
pub fn relocate_pkg_config(tree: &mut Tree) -> Result<()> {
    for path in matching(tree, &["sysroot/**/*.pc".into()])? {
        let levels_below_sysroot = path.folder().matches('/').count();
        let sysroot = format!("${{pcfiledir}}{}", "/..".repeat(levels_below_sysroot));
        edit(tree, &path, |text| with_paths_below(&text, &sysroot))?;
    }
    Ok(())
}

/// Puts `sysroot` before each path in `/usr` or `/lib`, also where the path follows `-I` or `-L`.
fn with_paths_below(pc_file: &str, sysroot: &str) -> String {
    let mut relocated = String::new();
    for word in pc_file.split_inclusive(|c: char| c.is_whitespace() || c == '=') {
        let flag_length = if word.starts_with("-I") || word.starts_with("-L") { 2 } else { 0 };
        let (flag, path) = word.split_at(flag_length);
        relocated += flag;
        if path.starts_with("/usr") || path.starts_with("/lib") {
            relocated += sysroot;
        }
        relocated += path;
    }
    relocated
}

/// Whether the tree has a path that matches the glob `needs`, and no path that matches the glob `unless`.
pub fn is_wanted(tree: &Tree, needs: &str, unless: &str) -> Result<bool> {
    let has_needed = !matching(tree, &[needs.into()])?.is_empty();
    let has_excluding = !matching(tree, &[unless.into()])?.is_empty();
    Ok(has_needed && !has_excluding)
}

pub fn matching(tree: &Tree, patterns: &[String]) -> Result<Vec<InnerPath>> {
    let set = globs(patterns)?;
    Ok(tree.paths_where(|path| set.is_match(path)))
}

/// Replaces a file's text. A link is skipped, since its file is edited under its own path, and so is a file that is
/// not UTF-8.
pub fn edit(tree: &mut Tree, path: &str, change: impl Fn(String) -> String) -> Result<()> {
    match (tree.entry(path), String::from_utf8(tree.read(path)?)) {
        (Some(Entry::File { executable, .. }), Ok(text)) => tree.put(path, change(text).as_bytes(), executable),
        _ => Ok(()),
    }
}

#[test]
fn only_the_systems_paths_move_into_the_sysroot() {
    let before = "prefix=/usr\nlibdir = /lib64\nURL: http://x/usr\nLibs: -L${prefix}/lib -L/usr/lib64 -I/usr/a -lz\n";
    let after =
        "prefix=R/usr\nlibdir = R/lib64\nURL: http://x/usr\nLibs: -L${prefix}/lib -LR/usr/lib64 -IR/usr/a -lz\n";
    assert_eq!(with_paths_below(before, "R"), after);
}
