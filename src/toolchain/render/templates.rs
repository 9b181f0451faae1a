//! The embedded templates.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use include_dir::{Dir, include_dir};
use tera::{Kwargs, State, Tera};

static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

pub fn parsed() -> Result<&'static Tera> {
    static PARSED: LazyLock<Result<Tera, tera::Error>> = LazyLock::new(|| {
        let mut tera = Tera::default();
        // Starlark and CROSSTOOL read JSON's strings.
        tera.register_filter("quoted", |text: &str, _: Kwargs, _: &State| serde_json::Value::from(text).to_string());
        tera.add_raw_templates(sources(&FOLDER).into_iter().map(|(name, source)| (name, without_tag_lines(source))))?;
        Ok(tera)
    });
    PARSED.as_ref().map_err(|error| anyhow!("the built-in templates are invalid: {error}"))
}

/// Each file's path and text.
fn sources(folder: &'static Dir) -> Vec<(&'static str, &'static str)> {
    let here = folder.files().filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)));
    here.chain(folder.dirs().flat_map(sources)).collect()
}

/// A line that starts and ends with a tag, and prints nothing itself, leaves no empty line behind.
fn without_tag_lines(source: &str) -> String {
    let is_tags = |line: &str| line.starts_with("{%") && line.ends_with("%}\n") && !line.contains("{{");
    source.split_inclusive('\n').map(|line| if is_tags(line) { line.trim_end() } else { line }).collect()
}

/// Tera takes a name that it does not know for false.
#[test]
fn templates_ask_only_for_capabilities_that_exist() {
    let table = include_str!("../../../sysroots/capabilities.toml");
    let words = sources(&FOLDER)
        .into_iter()
        .flat_map(|(_, text)| text.split(|c: char| !c.is_alphanumeric() && !"_.?".contains(c)));
    let asked: Vec<_> = words.filter_map(|word| word.split_once('.')).map(|(_, name)| name).collect();
    let asked: Vec<_> =
        asked.into_iter().filter(|name| name.starts_with("has_") || name.starts_with("needs_")).collect();
    assert!(asked.len() > 30);
    for name in asked {
        assert!(table.contains(&format!("\n{name} = ")), "{name}");
    }
}
