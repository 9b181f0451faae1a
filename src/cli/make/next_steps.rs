//! What `make` tells its user to type.

use std::path::Path;

use anyhow::Result;

use super::MakeArgs;
use crate::base::text::shell_word;
use crate::toolchain::render;
use crate::toolchain::spec::{Payload, Spec};

/// How to use the new toolchain: with TensorFlow's build if it is in a checkout, and otherwise with and without
/// Bazel.
pub fn after_make(payload: &Payload, out: &Path, in_workspace: bool) -> Result<String> {
    let spec = &payload.resolved.spec;
    let path = |file: &str| shell_word(out.join(file).display());
    if let Some(steps) = render::tensorflow_build_steps(payload)? {
        return Ok(format!(
            "\nConfigure the checkout:\n    {}\n\n{}",
            path(render::CONFIGURE_TENSORFLOW),
            steps.trim_end()
        ));
    }
    let add_to_rc = match render::import_line(payload)? {
        Some(line) => format!("echo '{line}' >> .bazelrc"),
        None => format!("cat {} >> .bazelrc", path("toolchain.bazelrc")),
    };
    let place = if in_workspace || spec.choices.bazel_package.is_some() {
        "With Bazel, in the workspace's root:".into()
    } else {
        format!("With Bazel, in a workspace that has this folder as {}:", spec.bazel.package)
    };
    let with_bazel = format!("{place}\n    {add_to_rc}\n    bazel test --config={} //...", spec.config_name());
    let without_bazel = format!("Without Bazel:\n    {} main.cc -o main", path("bin/c++"));
    let with_other_tools = format!("With pip, Cargo, configure or make, in this shell:\n    . {}", path("env.sh"));
    Ok(format!("\n{with_bazel}\n\n{without_bazel}\n\n{with_other_tools}"))
}

/// The `make` command with the choices of `spec`, and with the target and the folder that the user typed.
pub fn command_for(spec: &Spec, args: &MakeArgs) -> String {
    let catalogs = args.catalog_files(spec, &args.out);
    let command = spec.make_command(&shell_word(&args.target), catalogs.iter().map(|file| shell_word(file.display())));
    format!("{command} --out {}", shell_word(args.out.display()))
}
