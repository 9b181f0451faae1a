//! Archives come through Bazel's downloader.

use super::{declare_only, example, mirror_of, use_only_mirror};
use crate::support::rpms::Vault;
use crate::support::server::{Server, response};
use crate::support::{DEAD_SERVER, Run};

const FETCH: &str = "fetch --force --repo=@@sysroot_forge++forge+el7_files";
/// `me:p@ss` in Base64.
const AUTHORIZATION: &str = "Basic bWU6cEBzcw==";

#[test]
#[ignore = "needs Bazel and jq"]
fn bazels_credentials_rewriting_cache_and_vendoring_apply() {
    let mirror = mirror_of(&["el7"]);
    let mut workspace = example("8.7.0");
    declare_only(&workspace, "target = 'el7'");
    let server = workspace.serve(|| {
        Server::start(move |request, _| {
            let is_allowed =
                request.path.starts_with("/public/") || request.header("authorization") == Some(AUTHORIZATION);
            let archive = mirror.join(request.path.rsplit('/').next().unwrap());
            if is_allowed { request.answer(&std::fs::read(archive).unwrap()) } else { response(401, "", b"") }
        })
    });
    let address = server.url.strip_prefix("http://").unwrap();
    // Every address that Bazel can be given is on loopback.
    workspace.flags.push(format!("--repo_env=SYSROOT_FORGE_CONDA_CHANNEL={}/channel", server.url));
    let fetch_anew = |flags: &str| workspace.bazel(&format!("{FETCH} {flags}"));
    let count = |part: &str| server.requests().iter().filter(|request| request.path.contains(part)).count();

    let wrong_password = format!("--repo_env=SYSROOT_FORGE_MIRROR=http://me:hidden@{address}/wrong");
    fetch_anew(&wrong_password).fails().says(&["error: cannot get an intact", "hint: ", "401"]).never_says("hidden");
    fetch_anew(&format!("--repository_cache= --repo_env=SYSROOT_FORGE_MIRROR=http://me:p%40ss@{address}/mirror")).ok();
    let archives = count("/mirror/");
    assert!(archives > 10);

    workspace.place.write("netrc", "machine 127.0.0.1 login me password p@ss\n");
    workspace.place.write("rewrite", format!("rewrite {address}/channel/(.*) {address}/public/$1\n"));
    let netrc = format!("--repo_env=NETRC={}", workspace.place.path("netrc").display());
    fetch_anew(&format!("--repository_cache= {netrc}")).ok();
    fetch_anew("--downloader_config=rewrite").ok();
    assert_eq!(count("/public/"), archives);

    let before = server.requests().len();
    fetch_anew("").ok();
    workspace.bazel("vendor --vendor_dir=vendored //:hello").ok();
    workspace.bazel("clean --expunge").ok();
    workspace.bazel("run --vendor_dir=vendored --repository_cache= //:hello").ok().says(&["built for glibc 2.17"]);
    assert_eq!(server.requests().len(), before);
}

#[test]
#[ignore = "needs Bazel, jq, rpm, createrepo_c and gpg"]
fn nightly_rpms_and_their_lists_come_through_bazel_too() {
    let vault = Vault::new();
    vault.make("", "vault").ok();
    vault.0.shell("sysroot-forge mirror toolchain --bare --out flat; rm flat/*.rpm").ok();
    let mut workspace = example("8.7.0");
    workspace.place.command("cp -t .").args(["catalog.toml", "trusted.asc"].map(|file| vault.0.path(file))).ok();
    declare_only(&workspace, "target = 'el7', devtoolset = '11', catalog = ['//:catalog.toml']");
    let folder = vault.0.path("vault");
    let server = workspace.serve(|| Server::for_folder(folder));
    workspace.flags.push(format!("--repo_env=SYSROOT_FORGE_CONDA_CHANNEL={DEAD_SERVER}"));
    workspace.flags.push(format!("--repo_env=SYSROOT_FORGE_CENTOS_MIRROR={}", server.url));
    use_only_mirror(&mut workspace, &vault.0.path("flat"));

    workspace.bazel(FETCH).fails().says(&["repomd.xml: not tried", "unset SYSROOT_FORGE_OFFLINE"]);
    workspace.bazel("run --repo_env=SYSROOT_FORGE_OFFLINE=0 //:hello").ok().says(&["built for glibc 2.17"]);
    // Bazel would not get an index over plain HTTP, because its digest is not known.
    let mut requests = server.requests();
    requests.retain(|request| !request.path.contains("repomd.xml"));
    assert!(requests.iter().any(|request| request.path.ends_with(".rpm")));
    assert!(requests.iter().all(|request| request.header("user-agent").unwrap().to_lowercase().contains("bazel")));
}
