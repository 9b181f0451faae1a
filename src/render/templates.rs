//! The embedded templates.

use anyhow::{Context as _, Result};
use tera::{Context, Tera};

macro_rules! embed {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../templates/", $name)))),*] };
}

const SOURCES: &[(&str, &str)] = &embed![
    "README.md.tera",
    "bazel/BUILD.tera",
    "bazel/CROSSTOOL",
    "bazel/WORKSPACE.tera",
    "bazel/cc_toolchain_config.bzl",
    "bazel/defs.bzl",
    "bazel/features.toml",
    "bazel/guard.bazelrc",
    "bazel/http_archive.txt",
    "bazel/inputs.toml",
    "bazel/local.bazelrc",
    "bazel/settings.toml",
    "bazel/toolchain.bazelrc",
    "bin/forge.sh",
    "bin/gcc.specs",
    "bin/tool.sh",
    "env.sh",
    "gitattributes",
    "gitignore",
    "tensorflow/build-steps.txt",
    "tensorflow/configure.sh",
    "tensorflow/default.bazelrc",
    "tensorflow/gpus.sh",
    "tensorflow/variables.toml",
    "toolchain.cmake",
    "wrapper/arguments.sh",
    "wrapper/callback.sh",
    "wrapper/clang.sh",
    "wrapper/gpus.sh",
    "wrapper/items.sh",
    "wrapper/lists.sh",
    "wrapper/main.sh",
    "wrapper/nvcc.sh",
];

pub struct Templates(Tera);

impl Templates {
    pub fn load() -> Result<Self> {
        let mut tera = Tera::default();
        tera.add_raw_templates(SOURCES.iter().map(|(name, source)| (*name, without_tag_lines(source))))?;
        Ok(Self(tera))
    }

    pub fn render(&self, name: &str, context: &Context) -> Result<String> {
        self.0.render(name, context).with_context(|| format!("cannot render {name}"))
    }
}

/// A line that starts and ends with a tag, and prints nothing itself, leaves no empty line behind.
fn without_tag_lines(source: &str) -> String {
    let is_tags = |line: &str| line.starts_with("{%") && line.ends_with("%}\n") && !line.contains("{{");
    source.split_inclusive('\n').map(|line| if is_tags(line) { line.trim_end() } else { line }).collect()
}

/// Tera takes a name that it does not know for false.
#[test]
fn templates_ask_only_for_capabilities_that_exist() {
    let table = include_str!("../../sysroots/capabilities.toml");
    let words = SOURCES.iter().flat_map(|(_, text)| text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.'));
    let asked: Vec<_> = words.filter_map(|word| word.split_once('.')).map(|(_, name)| name).collect();
    let asked: Vec<_> =
        asked.into_iter().filter(|name| name.starts_with("has_") || name.starts_with("needs_")).collect();
    assert!(asked.len() > 30);
    for name in asked {
        assert!(table.contains(&format!("\n{name} = ")), "{name}");
    }
}
