//! Real nvcc and real TensorFlow. No GPU is needed.

use crate::support::bazel::Workspace;
use crate::support::{Place, Run, WRAPPER, check_each, matrix, tool};

fn compile(place: &Place, flags: &str) -> std::process::Command {
    place.command(&format!("{WRAPPER} -x cuda -c {flags}"))
}

#[test]
#[ignore = "needs Bazel and user namespaces"]
fn the_example_builds_in_the_sandbox_with_each_compiler_and_dialect() {
    for (flags, bazel) in matrix([
        ("--cuda 12.0", "0.24.1"),
        ("--cuda 13.2", "7.7.1"),
        ("--cuda 12.4 --clang 18", "6.5.0"),
        ("--cuda 12.4 --clang 18 --cuda-compiler clang", "8.7.0"),
    ]) {
        let workspace = Workspace::new("cuda", bazel);
        let place = &workspace.place;
        workspace.make(&format!("el7 --gpu-arch sm_80 {flags}"), "toolchain");
        workspace.bazel("build --config=el7 //:all").ok().says(&["linux-sandbox"]);
        place.on_target("bazel-bin/sum_squares").ran().says(&["built for glibc 2.17, running on 2.17"]);
        place.command("toolchain/bin/readelf -S bazel-bin/sum_squares").ok().says(&[".nv_fatbin"]);
        place.command("toolchain/bin/readelf -d bazel-bin/driver_version").ok().says(&["libcuda.so.1"]);
        place.forge("audit --target el7 bazel-bin/sum_squares bazel-bin/driver_version").ok().never_says("warning");
    }
}

#[test]
#[ignore = "needs Bazel"]
fn a_real_installed_toolkit_behind_a_link_builds_in_the_sandbox() {
    let (source, workspace) = (Place::with_toolchain("el7 --cuda 12.4"), Workspace::new("cuda", "7.7.1"));
    source.shell("mv toolchain/payload/cuda real && ln -s real link && echo '#error leak' >real/include/stdio.h").ok();
    workspace.make(&format!("el7 --gpu-arch sm_80 --cuda {}", source.path("link").display()), "toolchain");
    // This toolkit lies under /tmp, which the sandbox would hide.
    workspace.bazel("build --config=el7 --noincompatible_sandbox_hermetic_tmp //:all").ok().says(&["linux-sandbox"]);
    workspace.place.forge("verify toolchain").ok();
}

#[test]
#[ignore = "downloads CUDA"]
fn real_nvcc_links_device_code_and_never_shows_a_flag_to_its_shell() {
    let place = Place::with_toolchain("el7 --cuda 12.4 --gpu-arch sm_80");
    place.write("twice.cu", "__device__ int Twice(int x) { return 2 * x; }\n");
    place.write(
        "main.cu",
        "#include <cstdio>\n__device__ int Twice(int);\n__global__ void Kernel(int* x) { *x = Twice(*x); }\n\
         int main() { std::printf(\"%s 2.%d\", TEXT, __GLIBC_MINOR__); }\n",
    );
    let text = "a $(touch ran) `touch ran` 1,2 ~ 'é'";
    let objects = || {
        for name in ["twice", "main"] {
            compile(&place, &format!("-fcuda-rdc -g {name}.cu -o {name}.o")).arg(format!("-DTEXT=\"{text}\"")).ok();
        }
        place.bytes("main.o")
    };
    assert!(objects() == objects(), "two runs gave different objects");
    place.command(&format!("toolchain/bin/nvcc -ccbin {WRAPPER} -arch=sm_80 twice.o main.o -o main")).ok();
    assert_eq!(place.command("./main").ok().out, format!("{text} 2.17"));
    assert!(!place.path("ran").exists());
    place.forge("audit --target el7 main").ok();

    // rules_cuda starts nvcc itself.
    place.command(&format!("toolchain/payload/cuda/bin/nvcc -ccbin {WRAPPER} -DTEXT=\"\" -dc main.cu")).ok();
    place.write("broken.cu", "not CUDA");
    compile(&place, "broken.cu").fails().says(&["broken.cu", "error"]);
}

#[test]
#[ignore = "needs Bazel and 7 GB of disk"]
fn more_than_2_gib_of_gpu_code_links_and_loads_only_with_the_debug_config() {
    let workspace = Workspace::new("hello", "7.7.1");
    let place = &workspace.place;
    workspace.make("el7", "toolchain");
    place.write("gpu.S", ".section .nv_fatbin,\"a\"\n.zero 2300000000\n.section .note.GNU-stack,\"\",%progbits\n");
    place.write("BUILD", place.read("BUILD").replace("[\"plugin.cc\"]", "[\"plugin.cc\", \"gpu.o\"]"));
    place.command("toolchain/bin/cc -c gpu.S").ok();
    workspace.bazel("build --config=el7 //:libplugin.so").fails().says(&["relocation truncated to fit"]);
    workspace.bazel("test --config=el7-run --config=el7-debug //:greeting_test").ok().says(&["running on glibc 2.17"]);
    assert!(place.path("bazel-bin/libplugin.so").metadata().unwrap().len() > 2 << 30);
}

#[test]
#[ignore = "takes a quarter of an hour and downloads every compiler and CUDA"]
fn by_hand_every_cuda_and_compiler_that_list_offers() {
    let listing = Place::new().forge("list --format json").ok().json();
    let mut all = Vec::new();
    for cuda in listing["cuda"].as_array().unwrap() {
        for (compiler, extra) in [("gcc", ""), ("clang", ""), ("clang", "--cuda-compiler clang")] {
            let (version, majors) = (cuda["version"].as_str().unwrap(), cuda[compiler].as_array().unwrap());
            all.extend(
                majors
                    .iter()
                    .map(|major| format!("el7 --cuda {version} --gpu-arch sm_80 --{compiler} {major} {extra}")),
            );
        }
    }
    check_each(&all, |place| drop(place.forge("verify toolchain").ok()));
}

fn custom_op() -> Workspace {
    let workspace = Workspace::new("custom_op", "6.5.0");
    std::os::unix::fs::symlink(tool("tensorflow/site/tensorflow"), workspace.place.path("wheel")).unwrap();
    workspace.place.make("el7 --tensorflow 2.15 --cuda 12.4 --gpu-arch sm_80").ok();
    workspace
}

#[test]
#[ignore = "needs Bazel, TensorFlow and user namespaces"]
fn real_tensorflow_loads_the_custom_op_on_el7() {
    let workspace = custom_op();
    let place = &workspace.place;
    workspace.bazel("test --config=cuda //:loads_on_target").ok().says(&["PASS"]);
    place.command("toolchain/bin/readelf -S bazel-bin/scale_op.so").ok().says(&[".nv_fatbin"]);
    let python = tool("tensorflow").display().to_string();
    place
        .on_target(&format!("--bind {python} --bind bazel-bin {python}/bin/python try_op.py bazel-bin/scale_op.so"))
        .env("PYTHONPATH", tool("tensorflow/site"))
        .ok()
        .says(&["Scale is right in TensorFlow 2.15.1 on glibc 2.17"]);
}

#[test]
#[ignore = "needs Bazel and TensorFlow"]
fn tensorflows_rc_file_cannot_win_back_the_toolchain() {
    let workspace = custom_op();
    let place = &workspace.place;
    place.write("probe/BUILD", "cc_library(name = \"probe\", srcs = [\"probe.cc\"])\n");
    place
        .write("probe/probe.cc", "#include <cstdio>\nstatic_assert(__GLIBC_MINOR__ == 17 && __cplusplus == 201703);\n");
    let rc = place.read(".bazelrc");
    for (in_rc, typed) in [
        ("", "--config=cuda"),
        ("", "--config=el7 --config=cuda"),
        ("", "--config=cuda --config=el7"),
        ("build --config=el7\n", "--config=cuda"),
        ("build --config=cuda\n", "--config=el7"),
    ] {
        place.write(".bazelrc", format!("{in_rc}{rc}"));
        workspace.bazel(&format!("build {typed} //probe")).ok().never_says("more than once");
    }
}
