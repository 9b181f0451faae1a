//! The files of `templates/`, which are embedded in the program, and what we add to their language, Tera.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use include_dir::{Dir, include_dir};
use tera::{Kwargs, State, Tera};

use crate::catalog::components;

pub static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

pub struct Source {
    /// From `templates/`.
    pub path: &'static str,
    pub text: &'static str,
}

/// Every template, parsed on first use.
pub fn parsed() -> Result<&'static Tera> {
    static PARSED: LazyLock<Result<Tera, tera::Error>> = LazyLock::new(|| {
        let mut tera = Tera::default();
        tera.register_filter("quoted", quoted);
        tera.register_filter("quoted_list", quoted_list);
        tera.register_function("has_component", has_component);
        let templates = sources(&FOLDER).into_iter().map(|source| (source.path, without_tag_lines(source.text)));
        tera.add_raw_templates(templates)?;
        Ok(tera)
    });
    PARSED.as_ref().map_err(|error| anyhow!("the built-in templates are invalid: {error}"))
}

/// The filter `quoted` writes a JSON string, which Starlark and CROSSTOOL can both read.
fn quoted(text: &str, _: Kwargs, _: &State) -> String {
    serde_json::Value::from(text).to_string()
}

/// The filter `quoted_list` writes a list of strings on one line of Starlark.
fn quoted_list(texts: Vec<String>, _: Kwargs, _: &State) -> String {
    let items: Vec<String> = texts.into_iter().map(|text| serde_json::Value::from(text).to_string()).collect();
    format!("[{}]", items.join(", "))
}

/// `has_component(name="fortran")` tells whether the toolchain has that row of `sysroots/components.toml`.
fn has_component(arguments: Kwargs, state: &State) -> Result<bool, tera::Error> {
    let name: &str = arguments.must_get("name")?;
    if !components::exists(name) {
        return Err(tera::Error::message(format!("there is no component {name}")));
    }
    let present: Vec<String> = state.get("component_names")?.unwrap_or_default();
    Ok(present.iter().any(|component| component == name))
}

/// The text files in a folder and in all its subfolders.
pub fn sources(folder: &'static Dir) -> Vec<Source> {
    let mut found = Vec::new();
    for file in folder.files() {
        if let (Some(path), Some(text)) = (file.path().to_str(), file.contents_utf8()) {
            found.push(Source { path, text });
        }
    }
    for subfolder in folder.dirs() {
        found.extend(sources(subfolder));
    }
    found
}

/// Removes the line break after a line that starts and ends with a tag and prints no value, so that a line such as
/// `{% endif %}` leaves no empty line in the rendered file.
fn without_tag_lines(source: &str) -> String {
    let mut trimmed = String::new();
    for line in source.split_inclusive('\n') {
        let is_only_tags = line.starts_with("{%") && line.ends_with("%}\n") && !line.contains("{{");
        trimmed += if is_only_tags { line.trim_end() } else { line };
    }
    trimmed
}
