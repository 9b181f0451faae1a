//! Many machines: clones, packs, mirrors and remote execution.

use crate::support::bazel::Workspace;
use crate::support::server::Server;
use crate::support::{FORGE, Place, Run, el7_mirror, matrix, project, sha256, tool};

#[test]
fn a_mirror_serves_an_air_gapped_site_as_a_folder_or_over_http() {
    let place = Place::with_toolchain("el7");
    let whole = place.tree("toolchain");
    place.write("folder/other.txt", "mine");
    place.forge("mirror toolchain toolchain --out folder").ok().says(&["--mirror folder --offline"]);
    assert_eq!(place.read("folder/other.txt"), "mine");
    let server = Server::for_folder(place.path("folder"));
    for source in ["folder --offline", &server.url] {
        place.shell("rm -rf cache toolchain/payload").ok();
        place.forge_alone(&format!("sync toolchain --mirror {source}")).ok();
        assert!(place.tree("toolchain") == whole);
    }
}

#[test]
#[ignore = "takes half a minute, and needs tar with xz and zstd"]
fn a_pack_unpacks_to_the_same_toolchain_in_each_format() {
    let place = Place::with_toolchain("el7");
    place.write("toolchain/private.txt", "not for the farm");
    for name in matrix(["el7.tar.zst", "el7.tar.gz", "el7.tar.xz"]) {
        let packed = place.forge(&format!("pack toolchain --out {name}")).ok();
        assert!(packed.out.starts_with(&format!("{}  {name}\n", sha256(place.bytes(name)))));
        place.shell(&format!("rm -rf el7 && tar xf {name} && test ! -e el7/private.txt")).ok();
        place.forge("verify el7").ok();
    }
}

#[test]
fn pack_refuses_a_damaged_payload_and_an_unknown_format() {
    let place = Place::with_toolchain("el7");
    place.forge("pack toolchain --out el7.rar").refuses(&[".tar.zst"]);
    place.write("toolchain/payload/sysroot/usr/include/stdio.h", "damaged");
    place.forge("pack toolchain --out el7.tar.zst").refuses(&["stdio.h is changed", "sync toolchain"]);
    assert_eq!(place.names(""), ["toolchain"]);
}

#[test]
#[ignore = "needs root, git and Bazel"]
fn another_user_in_another_clone_gets_the_same_bytes_and_the_first_ones_cache() {
    let (first, second, shared) = (Workspace::new("hello", "7.7.1"), Workspace::new("hello", "7.7.1"), Place::new());
    first.make("el7", "toolchain");
    first.place.shell("git init -q && git add . && git -c user.name=t -c user.email=t@invalid commit -qm t").ok();
    let clone = "rm -rf ./* .bazelversion; git clone -q \"$0\" .; chown -R 4242:4242 .";
    second.place.shell(clone).arg(first.place.path("")).ok();
    shared.shell("cp -R \"$0\" mirror; cp \"$1\" forge; chmod -R a+rwX .").args([el7_mirror(), FORGE]).ok();

    let elsewhere = "umask 077; export TZ=Asia/Kathmandu LC_ALL=tr_TR.UTF-8 SYSROOT_FORGE_CACHE_DIR=$0/cache
        $0/forge sync toolchain --mirror $0/mirror --offline; $0/forge pack toolchain --out $0/second.tar.zst";
    let mut as_another = second.place.command("unshare -n setpriv --reuid 4242 --regid 4242 --clear-groups sh -euc");
    as_another.arg(elsewhere).arg(shared.path("")).ok();
    assert!(first.place.tree("toolchain") == second.place.tree("toolchain"));
    first.place.forge("pack toolchain --out").arg(shared.path("first.tar.zst")).ok();
    assert!(shared.bytes("first.tar.zst") == shared.bytes("second.tar.zst"));

    let build = "build --config=el7-debug //:hello //:libplugin.so";
    let with_cache = format!("{build} --disk_cache={}", shared.path("disk").display());
    first.bazel(&with_cache).ok().says(&["linux-sandbox"]);
    second.bazel(&with_cache).ok().says(&["disk cache hit"]).never_says("linux-sandbox");
    second.bazel("clean").ok();
    second.bazel(build).ok().says(&["linux-sandbox"]);
    for output in ["bazel-bin/hello", "bazel-bin/libplugin.so"] {
        assert!(first.place.bytes(output) == second.place.bytes(output), "{output}");
    }
}

#[test]
#[ignore = "needs Bazel and python3"]
fn a_pack_is_used_as_a_module_or_through_http_archive_with_the_printed_text() {
    let ways = [
        ("8.7.0", "MODULE.bazel", &["as a module", "To build everything"][..], ""),
        ("6.5.0", "WORKSPACE", &["In WORKSPACE"], "--config=el7"),
        ("8.7.0", "MODULE.bazel", &["Or in MODULE.bazel:"], "--config=el7"),
    ];
    for (version, file, headings, config) in matrix(ways) {
        let (workspace, site) =
            (Workspace::new("hello", version), Place::with_toolchain(&format!("el7 --bazel {version}")));
        let printed = site.forge("pack toolchain --out el7.tar.zst --url http://127.0.0.1:8000/el7.tar.zst").ok().out;
        let under = |heading: &str| {
            let mut sections = printed.split("\n# ").filter_map(|section| section.split_once('\n'));
            sections.find(|(first_line, _)| first_line.contains(heading)).unwrap().1
        };
        let place = &workspace.place;
        for heading in headings {
            place.write(file, place.read(file) + under(heading));
        }
        if !config.is_empty() {
            place.write(".bazelrc", under("In .bazelrc"));
        }
        place.edit("BUILD", "//toolchain:", "@el7//:");
        let serve = format!("python3 -m http.server -b 127.0.0.1 -d {} 8000", site.path("").display());
        let arguments = &format!("test {config} --repository_cache= //:greeting_test");
        workspace
            .beside_server(&serve, 8000, arguments)
            .ok()
            .says(&["compiler 12.3.0, glibc 2.17", "GET /el7.tar.zst"]);
    }
}

/// Runs every action on a real server, in a root that holds nothing but the action's inputs.
pub fn build_remotely(workspace: &Workspace, arguments: &str) {
    let (buildbox, worker) = (tool("buildbox"), project("tests/fixtures/farm"));
    let serve = format!(
        "env PATH={}:/usr/bin:/bin BUILDBOX_STAGER=copy-or-link {1}/buildbox-casd --bind=127.0.0.1:8980 --jobs=2 \
         --log-level=error --buildbox-run={1}/buildbox-run {2}",
        worker.display(),
        buildbox.display(),
        workspace.output.path("cas").display()
    );
    let remote = "--remote_executor=grpc://127.0.0.1:8980 --spawn_strategy=remote --noremote_local_fallback";
    let built =
        workspace.beside_server(&serve, 8980, &format!("build -s {remote} {arguments}")).ok().says(&[" remote."]);
    let built = built.never_says("not found");
    let is_command = |line: &&str| line.starts_with("  toolchain/bin/") || line.starts_with("  external/sysroot_forge");
    let commands: Vec<_> = built.err.lines().filter(is_command).collect();
    assert!(
        !commands.is_empty() && commands.iter().all(|line| !line.contains(" /") && !line.contains("=/")),
        "{built}"
    );
}

#[test]
#[ignore = "needs Bazel and buildbox"]
fn cxx_and_cuda_build_on_a_bare_remote_worker() {
    let workspace = Workspace::new("cuda", "8.7.0");
    workspace.make("el7 --cuda 12.4 --gpu-arch sm_90", "toolchain");
    build_remotely(&workspace, "--config=el7-debug //:sum_squares //:sum_squares.dwp //:driver_version //:squares");
    workspace.place.on_target("bazel-bin/sum_squares").ran().says(&["built for glibc 2.17, running on 2.17"]);
}

/// Each of these links needs something that only its response file says.
const DEMANDING_TARGETS: &str = "
cc_binary(name = 'openmp', srcs = ['parallel.cc'], copts = ['-fopenmp'], linkopts = ['-fopenmp', '-Xlinker', '-E'])
cc_binary(name = 'libfast.so', srcs = ['parallel.cc'], linkshared = True, linkopts = ['-ffast-math'])
cuda_library(name = 'twice', srcs = ['twice.cu.cc'], rdc = True)
cuda_library(name = 'kernel', srcs = ['kernel.cu.cc'], rdc = True, alwayslink = True, deps = [':twice'])
cc_binary(name = 'device_linked', srcs = ['parallel.cc'], deps = [':kernel'])
";

#[test]
#[ignore = "needs Bazel and buildbox"]
fn local_and_remote_builds_give_the_same_bytes() {
    let workspace = Workspace::new("cuda", "8.7.0");
    let place = &workspace.place;
    workspace.make("el7 --cuda 12.4 --gpu-arch sm_90", "toolchain");
    place.write("BUILD", place.read("BUILD") + DEMANDING_TARGETS);
    place.write("parallel.cc", "int main() {\n#pragma omp parallel\n  __builtin_puts(\"thread\");\n}\n");
    place.write("twice.cu.cc", "__device__ int Twice(int x) { return 2 * x; }\n");
    place.write("kernel.cu.cc", "__device__ int Twice(int);\n__global__ void Kernel(int* x) { *x = Twice(*x); }\n");
    let outputs = ["openmp", "libfast.so", "sum_squares", "device_linked"];
    let digests = || outputs.map(|name| (name, sha256(place.bytes(&format!("bazel-bin/{name}")))));
    let arguments = format!("--config=el7 //:{}", outputs.join(" //:"));

    build_remotely(&workspace, &arguments);
    let remote = digests();
    place.command("toolchain/bin/readelf -d bazel-bin/openmp").ok().says(&["toolchain/payload/runtime/shared"]);
    place.command("toolchain/bin/nm bazel-bin/libfast.so").ok().never_says("set_fast_math");
    place.command("toolchain/bin/cuobjdump -lelf bazel-bin/device_linked").ok().says(&["sm_90.cubin"]);

    workspace.bazel("clean").ok();
    workspace.bazel(&format!("build {arguments}")).ok().says(&["linux-sandbox"]).never_says(" remote");
    assert_eq!(digests(), remote);
}

#[test]
#[ignore = "needs Bazel and buildbox"]
fn each_compiler_declares_what_its_features_need() {
    for flags in matrix(["el6 --gcc 15", "el6 --clang 18"]) {
        let workspace = Workspace::new("hello", "8.7.0");
        workspace.make(flags, "toolchain");
        build_remotely(
            &workspace,
            "--config=el6 --features=lto --features=compiler_param_file //:hello //:hello.stripped //:greeting",
        );
        workspace.place.on_target("bazel-bin/hello.stripped").ok().says(&["glibc 2.12"]);
    }
}
