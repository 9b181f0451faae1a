//! From a lock to the text files that a project checks in. The text itself is in `templates/`.

mod bazel;
mod templates;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context as _, Result};
use serde_json::json;
use tera::Context;

pub use bazel::{import_line, needs_local_rc};

use crate::assemble::STAMP_PREFIX;
use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::base::names::{InnerPath, Name};
use crate::base::text::shell_word;
use crate::lock::{BazelPackage, GpuArch, Lock, Role};
use templates::Templates;

const NOTICE: &str = "Written by `sysroot-forge make`, which refuses to overwrite edits made here.";
const WRAPPER: &str = "crosstool_wrapper_driver_is_not_gcc";
const TOOLS: [&str; 19] = [
    "cc",
    "c++",
    "gcc",
    "g++",
    "cpp",
    "gcov",
    "addr2line",
    "ar",
    "as",
    "c++filt",
    "ld",
    "nm",
    "objcopy",
    "objdump",
    "ranlib",
    "readelf",
    "size",
    "strings",
    "strip",
];

pub type Files = BTreeMap<InnerPath, String>;

/// Every checked-in file but the lock.
pub fn files(lock: &Lock) -> Result<Files> {
    let mut renderer = Renderer::new(lock)?;
    let Lock { compiler, bazel, .. } = lock;
    let has_starlark_config = bazel.version >= bazel::FIRST_WITH_STARLARK_CONFIG;
    let wrapper = format!("bin/{WRAPPER}");
    let outputs = [
        (".gitattributes", "gitattributes", true),
        (".gitignore", "gitignore", true),
        ("README.md", "README.md.tera", true),
        ("env.sh", "env.sh", true),
        ("toolchain.cmake", "toolchain.cmake", true),
        ("toolchain.bazelrc", "bazel/toolchain.bazelrc", true),
        ("BUILD", "bazel/BUILD.tera", true),
        ("WORKSPACE", "bazel/WORKSPACE.tera", bazel.package.path.is_none()),
        ("defs.bzl", "bazel/defs.bzl", bazel.version >= bazel::FIRST_WITH_STARLARK_RULES),
        ("cc_toolchain_config.bzl", "bazel/cc_toolchain_config.bzl", has_starlark_config),
        ("CROSSTOOL", "bazel/CROSSTOOL", !has_starlark_config),
        ("bin/forge.sh", "bin/forge.sh", true),
        ("bin/gcc.specs", "bin/gcc.specs", compiler.clang.is_none()),
        (&wrapper, "wrapper/main.sh", true),
    ];
    let mut files = Files::new();
    for (path, template, _) in outputs.into_iter().filter(|(.., wanted)| *wanted) {
        files.insert(path.parse()?, renderer.render(template)?);
    }

    let has_clang = compiler.clang.is_some();
    let optional =
        [("clang", has_clang), ("clang++", has_clang), ("dwp", compiler.gold), ("nvcc", lock.cuda.is_some())];
    for tool in TOOLS.into_iter().chain(optional.into_iter().filter_map(|(tool, wanted)| wanted.then_some(tool))) {
        renderer.context.insert("tool", tool);
        files.insert(format!("bin/{tool}").parse()?, renderer.render("bin/tool.sh")?);
    }
    Ok(files)
}

pub fn is_script(text: &str) -> bool {
    text.starts_with("#!")
}

/// `local.bazelrc`, for a toolchain that lives in `folder`.
pub fn local_rc(lock: &Lock, folder: &Path, toolkit: Option<&Path>) -> Result<String> {
    let mut renderer = Renderer::new(lock)?;
    renderer.context.insert("folder", &rc_word(folder)?);
    renderer.context.insert("toolkit", &toolkit.map(rc_word).transpose()?);
    renderer.render("bazel/local.bazelrc")
}

fn rc_word(path: &Path) -> Result<String> {
    match path.to_str().filter(|text| !text.contains(|c: char| c.is_control() || c == '\\')) {
        Some(text) => Ok(shell_word(text)),
        None => refuse!(
            "the path {} cannot be written in a Bazel rc file", path.display();
            "use a folder whose name is UTF-8, with no backslash or control character"
        ),
    }
}

/// What to paste into a workspace that uses a packed toolchain.
pub fn http_archive(lock: &Lock, file: &str, url: &str, sha256: Sha256) -> Result<String> {
    let repository: Name = lock.config_name().replace(|c: char| !c.is_ascii_alphanumeric(), "_").parse()?;
    let mut external = lock.clone();
    external.bazel.package = BazelPackage { repository: Some(repository.clone()), path: None };
    let mut renderer = Renderer::new(&external)?;
    let rc = renderer.render("bazel/toolchain.bazelrc")?;
    let rc: Vec<_> = rc.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let values = json!({ "file": file, "url": url, "sha256": sha256, "repository": repository, "rc": rc.join("\n") });
    renderer.context.extend(Context::from_value(values)?);
    renderer.render("bazel/http_archive.txt")
}

struct Renderer {
    templates: Templates,
    context: Context,
}

impl Renderer {
    fn new(lock: &Lock) -> Result<Self> {
        let gpu_archs = lock.cuda.as_ref().map_or(&[][..], |cuda| &cuda.gpu_archs);
        let numbers =
            |ptx| gpu_archs.iter().filter(|arch| arch.ptx == ptx).map(GpuArch::model).collect::<Vec<_>>().join(" ");
        let mut context = Context::from_serialize(lock)?;
        context.extend(Context::from_value(json!({
            "notice": NOTICE,
            "summary": lock.summary(),
            "command": lock.make_command(),
            "config": lock.config_name(),
            "triple": lock.target.triple(),
            "stamp": format!("{STAMP_PREFIX}{}", lock.payload_sha256.context("the payload's digest is not known yet")?),
            "compiler_name": if lock.compiler.clang.is_some() { "clang" } else { "gcc" },
            "clang_major": lock.compiler.clang.map(|clang| clang.major()),
            "has_pkg_config_files": !lock.choices.packages.is_empty() || lock.archives.iter().any(|archive| archive.role == Role::SiteSysroot),
            "host_python": lock.uses_host_python(),
            "cuda_dir": if lock.installed_cuda().is_some() { "local/cuda" } else { "payload/cuda" },
            "gpu_archs": gpu_archs.iter().map(|arch| json!({ "number": arch.model(), "ptx": arch.ptx })).collect::<Vec<_>>(),
            "gpu_machine_code": numbers(false),
            "gpu_ptx": numbers(true),
        }))?);
        let templates = Templates::load()?;
        bazel::add_values(&mut context, lock, &templates)?;
        Ok(Self { templates, context })
    }

    fn render(&self, template: &str) -> Result<String> {
        self.templates.render(template, &self.context)
    }
}
