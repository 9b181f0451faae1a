//! The embedded templates, and the two tests on versions that they use.

use anyhow::{Context as _, Result};
use tera::{Context, Tera, Value};

use crate::base::version::Version;

macro_rules! embed {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../../templates/", $name)))),*] };
}

pub struct Templates(Tera);

impl Templates {
    pub fn load() -> Result<Self> {
        let sources = embed![
            "README.md.tera",
            "env.sh",
            "gitattributes",
            "gitignore",
            "toolchain.cmake",
            "bazel/BUILD.tera",
            "bazel/CROSSTOOL",
            "bazel/WORKSPACE.tera",
            "bazel/cc_toolchain_config.bzl",
            "bazel/defs.bzl",
            "bazel/features.toml",
            "bazel/http_archive.txt",
            "bazel/inputs.toml",
            "bazel/local.bazelrc",
            "bazel/tensorflow.bazelrc",
            "bazel/toolchain.bazelrc",
            "bin/forge.sh",
            "bin/gcc.specs",
            "bin/tool.sh",
            "wrapper/arguments.sh",
            "wrapper/clang.sh",
            "wrapper/main.sh",
            "wrapper/nvcc.sh",
        ];
        let mut tera = Tera::default();
        tera.add_raw_templates(sources.map(|(name, source)| (name, without_tag_lines(source))))?;
        tera.register_tester("from", |value: Option<&Value>, limit: &[Value]| is_from(value, limit));
        tera.register_tester("before", |value: Option<&Value>, limit: &[Value]| Ok(!is_from(value, limit)?));
        Ok(Self(tera))
    }

    pub fn render(&self, name: &str, context: &Context) -> Result<String> {
        self.0.render(name, context).with_context(|| format!("cannot render {name}"))
    }
}

/// `version is from("2.13")`.
fn is_from(value: Option<&Value>, limit: &[Value]) -> tera::Result<bool> {
    let version = |value: Option<&Value>| {
        let version = value.and_then(Value::as_str).and_then(|text| text.parse::<Version>().ok());
        version.ok_or_else(|| tera::Error::msg("`from` and `before` compare versions"))
    };
    Ok(version(value)? >= version(limit.first())?)
}

/// A line that starts and ends with a tag, and prints nothing itself, leaves no empty line behind.
fn without_tag_lines(source: &str) -> String {
    let is_tags = |line: &str| line.starts_with("{%") && line.ends_with("%}\n") && !line.contains("{{");
    source.split_inclusive('\n').map(|line| if is_tags(line) { line.trim_end() } else { line }).collect()
}
