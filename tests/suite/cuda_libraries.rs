//! `--cuda-libraries` and device linking, with NVIDIA's real libraries. No GPU is needed.

use crate::support::bazel::Workspace;
use crate::support::{Place, Run, WRAPPER, tool};

const LOADS: &str = "cuBLAS 12 and cuSPARSE 12 on glibc 2.17";

fn example(bazel: &str) -> Workspace {
    let mut workspace = Workspace::new("cuda_libraries", bazel);
    workspace.hashes_gigabytes = true;
    workspace
}

/// The GPU code in a file, such as `80.cubin 80.ptx`.
fn gpu_code(place: &Place, file: &str) -> String {
    let listing = place.command(&format!("toolchain/bin/cuobjdump -lelf -lptx {file}")).ok().out;
    let mut kinds: Vec<_> = listing.lines().filter_map(|line| Some(line.split_once(".sm_")?.1)).collect();
    kinds.sort();
    kinds.dedup();
    kinds.join(" ")
}

#[test]
#[ignore = "needs Bazel, CMake and user namespaces"]
fn bazel_and_cmake_build_with_cublas_cusparse_and_a_device_link() {
    let workspace = example("7.7.1");
    let place = &workspace.place;
    workspace.make("el7 --cuda 12.4 --cuda-libraries cublas,cusparse,nvtx --gpu-arch sm_70,sm_80", "toolchain");
    workspace.bazel("build --config=el7 //:sums").ok().says(&["linux-sandbox"]);
    let cmake = tool("newest_cmake/cmake/data/bin/cmake");
    place.shell(". toolchain/env.sh; $0 -B build; $0 --build build").arg(cmake).ok();
    for program in ["bazel-bin/sums", "build/sums"] {
        place.command(program).ok();
        place.on_target(program).ok().says(&[LOADS]);
        place.forge(&format!("audit --target el7 {program} toolchain/payload/cuda/lib64")).ok();
        assert_eq!(gpu_code(place, program), "70.cubin 80.cubin");
    }

    place.write(
        "more/BUILD",
        "load('//toolchain:defs.bzl', 'cuda_library')\n\
         cc_binary(name = 'blas', srcs = ['empty.cc'], deps = ['//toolchain:cublas'])\n\
         cc_binary(name = 'fft', srcs = ['empty.cc'], deps = ['//toolchain:cufft'])\n\
         cuda_library(name = 'other', srcs = ['k.cu'], rdc = True, copts = ['--cuda-gpu-arch=sm_90'])\n\
         cc_binary(name = 'agrees', srcs = ['empty.cc'], deps = [':other'])\n\
         cc_binary(name = 'disagrees', srcs = ['empty.cc'], deps = [':other', '//:fill'])\n",
    );
    place.write("more/empty.cc", "int main() {}");
    place.write("more/k.cu", "__global__ void Kernel() {}");
    let actions = workspace.bazel("aquery --config=el7 //more:blas").ok().says(&["libcublasLt.so.12"]);
    actions.never_says("libcusparse").never_says("libnvJitLink").never_says("libcublas.so.12.4");
    workspace.bazel("build --config=el7 //more:fft").fails().says(&["adding --cuda-libraries cufft"]);
    workspace.bazel("build --config=el7 //more:agrees").ok();
    assert_eq!(gpu_code(place, "bazel-bin/more/agrees"), "90.cubin");
    workspace.bazel("build --config=el7 //more:disagrees").fails().says(&["compiled for other GPUs"]);
}

#[test]
#[ignore = "needs Bazel and user namespaces"]
fn nightly_an_installed_toolkit_gets_only_what_it_lacks_and_clang_links_device_code() {
    let (source, workspace) = (Place::with_toolchain("el7 --cuda 12.4 --cuda-libraries cublas"), example("6.5.0"));
    let place = &workspace.place;
    let toolkit = source.path("toolchain/payload/cuda");
    let flags = "--cuda-libraries cublas,cusparse --gpu-arch sm_80 --clang 18 --cuda-compiler clang";
    workspace.make(&format!("el7 --cuda {} {flags}", toolkit.display()), "toolchain");
    assert!(!place.names("toolchain/payload/cuda/lib64").concat().contains("cublas"));
    place.command("rm -r toolchain/local").ok();
    place.forge("sync toolchain").ok();
    workspace.bazel("build --config=el7 //:sums").ok().says(&["linux-sandbox"]);
    place.command("cp bazel-bin/sums alone").ok();
    place.on_target("./alone").ok().says(&[LOADS]);
    assert_eq!(gpu_code(place, "alone"), "80.cubin");
}

#[test]
#[ignore = "downloads CUDA"]
fn nvcc_defaults_to_the_toolchains_gpus_and_compiler() {
    let place = Place::with_toolchain("el7 --cuda 12.4 --gpu-arch sm_70,compute_80");
    place.write("k.cu", "#include <cstdio>\nstatic_assert(__GLIBC_MINOR__ == 17);\n__global__ void Kernel() {}\n");
    place.write("options", "-arch=sm_75\r\n");
    for (flags, expected) in [
        ("", "70.cubin 80.ptx"),
        ("-arch sm_86", "86.cubin 86.ptx"),
        ("--generate-code=arch=compute_90,code=sm_90", "90.cubin"),
        ("--options-file options", "75.cubin 75.ptx"),
        ("-optf=options", "75.cubin 75.ptx"),
    ] {
        place.command(&format!("toolchain/bin/nvcc {flags} -c k.cu")).ok();
        assert_eq!(gpu_code(&place, "k.o"), expected, "{flags}");
    }
    place.command("toolchain/bin/nvcc -ptx k.cu -o /dev/stdout").ok().says(&[".target sm_70"]);
    place
        .shell(". toolchain/env.sh; $CUDA_HOME/bin/nvcc -c k.cu; echo $TORCH_CUDA_ARCH_LIST")
        .ok()
        .says(&["7.0;8.0+PTX"]);
}

#[test]
#[ignore = "downloads CUDA"]
fn a_device_link_is_the_same_each_time_and_leaves_nothing_behind() {
    let place = Place::with_toolchain("el7 --cuda 12.4 --gpu-arch sm_80");
    place.copy_in("examples/cuda_libraries");
    for name in ["fill", "square"] {
        place.command(&format!("{WRAPPER} -x cuda -fcuda-rdc -c {name}.cu -o {name}.o")).ok();
    }
    place.command("toolchain/bin/ar rc").args(["it's $odd.lo", "square.o"]).ok();
    place
        .write("link", "-shared -o libfill.so -DFORGE_DEVICE_LINK fill.o it\\'s\\ $odd.lo -lcudart_static -Wl,-z,defs");
    let linked = || {
        place.command(&format!("{WRAPPER} @link")).ok();
        place.bytes("libfill.so")
    };
    assert!(linked() == linked(), "two links gave different libraries");
    let without_square = format!("{WRAPPER} -shared -o libfill.so -DFORGE_DEVICE_LINK fill.o");
    place.command(&without_square).fails().says(&["Undefined reference to '_Z6Squaref'"]);
    let other_gpu = format!("{WRAPPER} -shared -o libfill.so fill.o square.o -DFORGE_DEVICE_LINK=sm_");
    place.command(&format!("{other_gpu}86")).ok();
    place.command(&format!("{other_gpu}90")).fails().says(&["fill.o was compiled for other GPUs than sm_90"]);
    assert!(!place.names("").concat().contains("device-link"));
}
