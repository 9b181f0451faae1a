//! Changes to the sysroot's text, and the files that it lacks, as the recipe lists them.

use anyhow::Result;

use crate::base::names::InnerPath;
use crate::toolchain::assemble::manifest::Entry;
use crate::toolchain::assemble::recipe::{Recipe, globs};
use crate::toolchain::assemble::tree::Tree;

pub fn patch_headers(tree: &mut Tree, recipe: &Recipe) -> Result<()> {
    for patch in &recipe.patch {
        for path in matching(tree, &patch.files)? {
            let apply = |text: String, old: &String| text.replace(old, &patch.new.replace("{old}", old));
            edit(tree, &path, |text| patch.old.iter().fold(text, apply))?;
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

/// pkg-config's own sysroot setting would also be put before the paths of a prefix.
pub fn relocate_pkg_config(tree: &mut Tree) -> Result<()> {
    for path in matching(tree, &["sysroot/**/*.pc".into()])? {
        let sysroot = format!("${{pcfiledir}}{}", "/..".repeat(path.folder().matches('/').count()));
        edit(tree, &path, |text| with_paths_below(&text, &sysroot))?;
    }
    Ok(())
}

fn with_paths_below(pc_file: &str, sysroot: &str) -> String {
    let relocate = |word: &str| {
        let (flag, path) = word.split_at(if word.starts_with("-I") || word.starts_with("-L") { 2 } else { 0 });
        let is_systems = path.starts_with("/usr") || path.starts_with("/lib");
        format!("{flag}{}{path}", if is_systems { sysroot } else { "" })
    };
    pc_file.split_inclusive(|c: char| c.is_whitespace() || c == '=').map(relocate).collect()
}

pub fn is_wanted(tree: &Tree, needs: &str, unless: &str) -> Result<bool> {
    Ok(!matching(tree, &[needs.into()])?.is_empty() && matching(tree, &[unless.into()])?.is_empty())
}

pub fn matching(tree: &Tree, patterns: &[String]) -> Result<Vec<InnerPath>> {
    let set = globs(patterns)?;
    Ok(tree.paths_where(|path| set.is_match(path)))
}

/// A link is left to its file, and a file that is not UTF-8 is left alone.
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
