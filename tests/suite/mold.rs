//! `--mold`. What it links also passes the checks of `runtime.rs`.

use crate::support::bazel::Workspace;
use crate::support::{Place, Run};

fn linked_by_mold(place: &Place, file: &str) -> bool {
    place.command("toolchain/bin/readelf -p .comment").arg(file).ok().out.contains("mold 2.")
}

#[test]
#[ignore = "needs user namespaces"]
fn it_links_by_default_and_keeps_the_toolchains_guards() {
    let place = Place::with_toolchain("el7 --mold");
    place.copy_in("examples/hello");
    for (flags, by_mold) in
        [("", true), ("-flto", true), ("-static", true), ("-fopenmp", true), ("-fuse-ld=bfd", false)]
    {
        place.command(&format!("toolchain/bin/c++ hello.cc greeting.cc motto.S -o hello {flags}")).env_clear().ok();
        assert_eq!(linked_by_mold(&place, "hello"), by_mold, "{flags}");
        place.on_target("./hello").ok().says(&["glibc 2.17"]);
    }

    place.write("new.c", "int gettid(void); int tid(void) { return gettid(); }");
    place.command("toolchain/bin/cc -shared -fPIC new.c").fails().says(&["gettid, which needs glibc 2.30"]);
    place.write("weak.c", "__attribute__((weak)) int gettid(void); int main(void) { return gettid != 0; }");
    place.command("toolchain/bin/cc -fPIC weak.c -o weak").ok();
    place.on_target("./weak").ok();

    let with_script = "toolchain/bin/cc weak.c -Wl,-T,large-gpu-code.ld";
    place.command(with_script).fails().says(&["mold cannot follow", "-fuse-ld=bfd"]);
    place.command(with_script).arg("-fuse-ld=bfd").ok();
}

#[test]
#[ignore = "needs Bazel and user namespaces"]
fn bazel_links_with_it_in_the_sandbox() {
    let workspace = Workspace::new("hello", "7.7.1");
    workspace.make("el7 --mold", "toolchain");
    workspace.passes("el7", "12.3.0", "2.17");
    assert!(linked_by_mold(&workspace.place, "bazel-bin/hello"));
    // This feature needs a linker script, so it takes GNU ld.
    workspace.bazel("build --config=el7 --features=large_gpu_code //:hello").ok();
    assert!(!linked_by_mold(&workspace.place, "bazel-bin/hello"));
}
