//! The README and `docs/`: their commands work, and their links lead somewhere.

use std::path::{Path, PathBuf};

use crate::support::bazel::Workspace;
use crate::support::{Place, Run, project, tool};

fn pages() -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(project("docs")).into_iter().map(Result::unwrap);
    let docs = entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path);
    docs.chain([project("README.md")]).collect()
}

fn blocks(page: &Path, language: &str) -> Vec<String> {
    let (text, opening) = (std::fs::read_to_string(page).unwrap(), format!("{language}\n"));
    text.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(&opening)).map(String::from).collect()
}

#[test]
#[ignore = "needs Bazel, TensorFlow and user namespaces"]
fn every_sh_block_runs_in_its_pages_example_and_prints_what_is_shown() {
    let scripts = pages().into_iter().map(|page| (blocks(&page, "sh").concat(), page));
    let scripts: Vec<_> = scripts.filter(|(script, _)| !script.is_empty()).collect();
    assert!(scripts.len() >= 8);
    for (script, page) in scripts {
        let text = std::fs::read_to_string(&page).unwrap();
        let example = text.split("In `examples/").nth(1).and_then(|rest| rest.split('`').next()).unwrap_or("hello");
        let version = std::fs::read_to_string(project(&format!("examples/{example}/.bazelversion"))).unwrap();
        let Workspace { place, output, .. } = &Workspace::new(example, version.trim());
        let prologue = format!(
            "set -x
            bazel() {{ OFFLINE_BAZEL_PATH=${{PATH%%:*}} '{}' {} \"$@\"; }}
            python() {{ PYTHONPATH='{python}/site' '{python}/bin/python' \"$@\"; }}",
            project("scripts/offline-bazel").display(),
            version.trim(),
            python = tool("tensorflow").display(),
        );
        let ran = place.shell(&format!("{prologue}\n{script}")).env("OFFLINE_BAZEL_OUTPUT", output.path("")).ok();
        let shown = blocks(&page, "console").concat();
        ran.says(&shown.split(['\n', '…']).collect::<Vec<_>>());
    }
}

/// Runs a command in an empty folder, with an empty cache and no network, and says whether its flags were accepted.
/// With nothing to work on, a command that is well formed ends in an error of the product's own, or does no harm.
fn is_well_formed(command: &str) -> Result<(), String> {
    let place = Place::new();
    let mut shell = place.shell(&format!("set +u -f; {command}"));
    shell.env("HOME", place.path("home")).env("SYSROOT_FORGE_CACHE_DIR", place.path("cache"));
    let ran = shell.env("SYSROOT_FORGE_OFFLINE", "1").ran();
    // clap ends each of its errors with this line, and the shell starts its own with its name.
    let is_refused = ran.err.contains("For more information, try '--help'") || ran.err.starts_with("bash:");
    if is_refused { Err(ran.to_string()) } else { Ok(()) }
}

#[test]
fn every_command_in_a_bash_block_is_well_formed() {
    let text: String = pages().iter().flat_map(|page| blocks(page, "bash")).collect();
    let text = text.replace("\\\n", "");
    let commands: Vec<_> = text.lines().map(str::trim).filter(|line| line.starts_with("sysroot-forge ")).collect();
    assert!(commands.len() >= 5);
    for command in commands {
        is_well_formed(command).unwrap_or_else(|refusal| panic!("{refusal}"));
    }
    for wrong in ["el7 --out a --no-such-flag", "el7", "el7 --out a --gcc 12 --clang 18", "el7 --out a --gpu-arch 8.0"]
    {
        is_well_formed(&format!("sysroot-forge make {wrong}")).unwrap_err();
    }
}

#[test]
#[ignore = "needs user namespaces and the host's compiler"]
fn the_readme_opens_with_the_error_that_the_hosts_compiler_leads_to() {
    let place = Place::new();
    place.command("cc -o cube_root").arg(project("examples/hello/cube_root.c")).arg("-lm").ok();
    let shown = &blocks(&project("README.md"), "text")[0];
    place.forge("run --target el7 ./cube_root").fails().says(&[shown.trim()]);
}

#[test]
fn the_index_lists_every_page() {
    let index = std::fs::read_to_string(project("docs/README.md")).unwrap();
    for page in pages().iter().filter(|page| !page.ends_with("README.md")) {
        let link = format!("]({})", page.strip_prefix(project("docs")).unwrap().display());
        assert!(index.contains(&link), "{link}");
    }
}

#[test]
fn the_catalog_pages_files_load() {
    let place = Place::new();
    let catalogs = blocks(&project("docs/reference/catalog.md"), "toml");
    place.write("RPM-GPG-KEY-site", include_str!("../../sysroots/keys/RPM-GPG-KEY-CentOS-7"));
    for (index, name) in ["plant", "site7"].into_iter().enumerate() {
        place.write("catalog.toml", catalogs[index].replace('…', &"0".repeat(64)));
        place.forge("list --catalog catalog.toml").ok().says(&[name]);
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for page in pages() {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                std::fs::read_to_string(if file.is_empty() { page.clone() } else { page.with_file_name(file) });
            let target =
                target.unwrap_or_else(|_| panic!("{}: {link}", page.display())).to_lowercase().replace('\'', "");
            let heading = format!("# {}\n", anchor.replace('-', " "));
            assert!(anchor.is_empty() || target.contains(&heading), "{}: {link}", page.display());
        }
    }
}

#[test]
#[ignore = "needs actionlint"]
fn the_recipe_for_ci_is_a_valid_workflow() {
    let place = Place::new();
    place.write("build.yml", &blocks(&project("docs/guides/install.md"), "yaml")[0]);
    place.shell("\"$0\" build.yml").arg(tool("checkers/bin/actionlint")).ok();
}
