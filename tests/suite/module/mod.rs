//! The Bazel module, which fetches toolchains by itself. Bazel gets it from the registry that a release writes.

mod building;
mod declaring;
mod fetching;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::support::bazel::Workspace;
use crate::support::{FORGE, Place, Run, downloads, project};

/// The release's files, with this build of the program in the module.
fn release() -> &'static Path {
    static RELEASE: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("module release");
        Place::new().command("bash").arg(project("scripts/release-module")).arg(FORGE).arg(&folder).ok();
        folder
    });
    &RELEASE
}

fn file_url(path: &Path) -> String {
    url::Url::from_file_path(path).unwrap().into()
}

/// A folder that holds the archives of the toolchains which these flags of `make` describe, and perhaps more.
fn mirror_of(toolchains: &[&str]) -> PathBuf {
    let mirror = downloads("module-mirror");
    for flags in toolchains {
        Place::with_toolchain(flags).forge("mirror toolchain --out").arg(&mirror).ok();
    }
    mirror
}

/// `examples/module`, with flags that stand for the network: the registry, and a cache of Bazel's that starts empty.
fn example(version: &str) -> Workspace {
    let mut workspace = Workspace::new("module", version);
    workspace.flags = vec![
        format!("--registry={}", file_url(&release().join("registry"))),
        format!("--repository_cache={}", workspace.output.path("repository-cache").display()),
    ];
    workspace
}

/// Lets Bazel take archives from this folder, and from nowhere else.
fn use_only_mirror(workspace: &mut Workspace, mirror: &Path) {
    workspace.flags.push(format!("--repo_env=SYSROOT_FORGE_MIRROR={}", mirror.display()));
    workspace.flags.push("--repo_env=SYSROOT_FORGE_OFFLINE=1".into());
}

/// Leaves the example with `//:hello`, and with one registered toolchain, `el7`, that has these attributes.
fn declare_only(workspace: &Workspace, attributes: &str) {
    let version = env!("CARGO_PKG_VERSION");
    let module = format!(
        "bazel_dep(name = 'sysroot_forge', version = '{version}')
forge = use_extension('@sysroot_forge//:extensions.bzl', 'forge')
forge.toolchain(name = 'el7', {attributes})
use_repo(forge, 'el7')
register_toolchains('@el7//:toolchain')
"
    );
    workspace.place.write("MODULE.bazel", module);
    workspace.place.write("BUILD", "cc_binary(name = 'hello', srcs = ['hello.cc'])\n");
}

/// The repositories of our toolchains that Bazel has fetched, such as `el7_files`.
fn fetched(workspace: &Workspace) -> Vec<String> {
    let listed = workspace.output.shell("ls -d */external/sysroot_forge*forge[+~]*/").ok().out;
    listed.lines().map(|path| path.trim_end_matches('/').rsplit(['+', '~']).next().unwrap().into()).collect()
}
