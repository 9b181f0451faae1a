//! Names the settings of cibuildwheel that `wheel` does not follow, each with the way to get the same result.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Configuration;
use crate::base::{text, ui};

const HONOURED: [&str; 15] = [
    "build",
    "skip",
    "enable",
    "free-threaded-support",
    "environment",
    "config-settings",
    "before-build",
    "before-test",
    "test-command",
    "test-environment",
    "test-extras",
    "test-groups",
    "test-requires",
    "test-skip",
    "test-sources",
];
/// The names that arrange the settings, and the settings that cannot change a wheel for manylinux here.
/// `environment-pass` is among them because a build sees all of the user's variables.
const WITHOUT_EFFECT: [&str; 17] = [
    "linux",
    "overrides",
    "select",
    "inherit",
    "macos",
    "windows",
    "android",
    "ios",
    "pyodide",
    "pyodide-version",
    "xbuild-tools",
    "xbuild-files",
    "test-runtime",
    "container-engine",
    "environment-pass",
    "build-verbosity",
    "archs",
];
const PACKAGE_MANAGERS: [&str; 8] = ["yum", "dnf", "microdnf", "apt", "apt-get", "apk", "zypper", "rpm"];
const FOR_LIBRARIES: &str = "make a toolchain with `--package NAME` for the target's libraries, or with `--prefix DIR` for your own, and pass --toolchain";

/// Rust's installer would change the user's home folder and profile.
const RUST_INSTALLER: &str = "sh.rustup.rs";

/// The first thing in a shell command that is meant for a throwaway system, because it changes the machine.
pub fn system_installer_in(command: &str) -> Option<&str> {
    let mut words = command.split(|character: char| character.is_whitespace() || ";&|()'\"`".contains(character));
    words.find_map(|word| {
        let name = word.trim_end_matches('/').rsplit('/').next()?;
        (PACKAGE_MANAGERS.contains(&name) || name == RUST_INSTALLER).then_some(name)
    })
}

fn remedy_for_command(command: &str) -> &'static str {
    if command.contains(RUST_INSTALLER) {
        "this machine's own Rust is used, so put `cargo` on PATH"
    } else {
        FOR_LIBRARIES
    }
}

impl Configuration {
    pub fn warn_of_what_is_not_honoured(&self, identifiers: &[&str]) -> Result<()> {
        for (warning, remedy) in self.not_honoured(identifiers)? {
            ui::warn(warning);
            ui::hint(remedy);
        }
        let names = std::env::vars_os().map(|(name, _)| name.to_string_lossy().into_owned());
        let variables: Vec<_> = names.filter(|name| name.starts_with("CIBW_")).collect();
        if !variables.is_empty() {
            ui::warn(format_args!("cibuildwheel's variables are not read: {}", text::list(variables)));
            ui::hint("move these settings to [tool.cibuildwheel] in pyproject.toml");
        }
        Ok(())
    }

    /// Each warning for these builds once, with its remedy.
    pub(super) fn not_honoured(&self, identifiers: &[&str]) -> Result<BTreeMap<String, &'static str>> {
        let mut warnings = BTreeMap::new();
        for identifier in identifiers {
            let layers = self.layers_for(identifier)?;
            for key in ["before-build", "before-test"] {
                let command = layers.joined(key, " ");
                if let Some(program) = system_installer_in(&command) {
                    warnings.insert(
                        format!("`{key}` is not run, because it calls {program}"),
                        remedy_for_command(&command),
                    );
                }
            }
            for (key, _) in layers.0.iter().flat_map(|layer| layer.entries()) {
                let value = layers.assignments(key);
                if !value.trim().is_empty()
                    && let Some(remedy) = remedy_for(key, &value, identifier)
                {
                    warnings.insert(format!("cibuildwheel's `{}` is not honoured", ui::one_line(key)), remedy);
                }
            }
        }
        Ok(warnings)
    }
}

/// `None` for a setting that is honoured, or that does not concern this build.
fn remedy_for(key: &str, value: &str, identifier: &str) -> Option<&'static str> {
    if HONOURED.contains(&key) || WITHOUT_EFFECT.contains(&key) {
        return None;
    }
    // `manylinux-x86_64-image` concerns the builds that end in `manylinux_x86_64`.
    if let Some(platform) = key.strip_suffix("-image") {
        let concerns_this_build = identifier.ends_with(&platform.replace('-', "_"));
        return concerns_this_build.then_some("--target or --toolchain decides the oldest system");
    }
    Some(match key {
        // This command is written to change a throwaway system as root, so it is never run on the host.
        "before-all" => remedy_for_command(value),
        "repair-wheel-command" => "`sysroot-forge repair` is used; pass --allow for a library to leave out, or --strip",
        // Only arguments for the frontend could make a difference.
        "build-frontend" if !value.contains("args") => return None,
        "build-frontend" => {
            "the backend is called directly, in an environment of its own; --installer chooses pip or uv"
        }
        "dependency-versions" => "pin the build's tools with a file in PIP_CONSTRAINT",
        "audit-command" | "audit-requires" => "run that command on the wheels afterwards",
        _ => "check its spelling; docs/reference/wheel.md lists the settings that are read",
    })
}
