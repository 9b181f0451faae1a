//! Checks the rule of `docs/maintainers/architecture.md` that a top-level folder uses only the folders below it.

use std::path::Path;

use walkdir::WalkDir;

/// From the bottom to the top. Two folders of one layer may not use each other.
const LAYERS: [&[&str]; 8] =
    [&["base"], &["elf", "fetch"], &["catalog"], &["toolchain"], &["binary"], &["run"], &["python"], &["cli"]];

fn layer_of(folder: &str) -> usize {
    let layer = LAYERS.iter().position(|folders| folders.contains(&folder));
    layer.unwrap_or_else(|| panic!("`{folder}` is in no layer: add it to LAYERS, or write `crate::FOLDER` in full"))
}

/// The lines of a source file, without its comments and without the top-level items that only tests compile.
fn product_lines(source: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut is_in_test_item = false;
    for line in source.lines() {
        if matches!(line, "#[test]" | "#[cfg(test)]") {
            is_in_test_item = true;
        } else if is_in_test_item {
            let ends_the_item = !line.starts_with(' ') && line.ends_with(['}', ';']);
            is_in_test_item = !ends_the_item;
        } else if !line.trim_start().starts_with("//") {
            lines.push(line);
        }
    }
    lines
}

/// The folders that a source file in `folder` names after `crate::`, and that it may not use.
fn forbidden_uses<'a>(folder: &str, source: &'a str) -> Vec<&'a str> {
    let mut forbidden = Vec::new();
    for line in product_lines(source) {
        for path in line.split("crate::").skip(1) {
            let used = path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            if used != folder && layer_of(used) >= layer_of(folder) {
                forbidden.push(used);
            }
        }
    }
    forbidden
}

#[test]
fn no_folder_uses_a_folder_above_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    for entry in WalkDir::new(&src).min_depth(2) {
        let entry = entry.unwrap();
        let path = entry.path().strip_prefix(&src).unwrap().to_str().unwrap();
        if !path.ends_with(".rs") || path.ends_with("tests.rs") {
            continue;
        }
        let (folder, _) = path.split_once('/').unwrap();
        let source = std::fs::read_to_string(entry.path()).unwrap();
        let forbidden = forbidden_uses(folder, &source);
        assert!(forbidden.is_empty(), "src/{path} may not use {forbidden:?}");
    }
}

#[test]
fn an_upward_use_is_found_in_the_product_and_not_in_a_test() {
    let source = "use crate::base::ui;\n#[test]\nfn a() {\n    crate::cli::main();\n}\nuse crate::catalog::Target;\n";
    assert_eq!(forbidden_uses("fetch", source), ["catalog"]);
}
