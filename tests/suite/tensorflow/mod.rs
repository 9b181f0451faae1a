//! In a TensorFlow checkout: `--tensorflow auto`, `configure-tensorflow`, and TensorFlow's own CUDA rules.

mod presets;

use std::collections::BTreeMap;
use std::process::Command;

use crate::support::bazel::Workspace;
use crate::support::toolkit::{write_library, write_whole_toolkit};
use crate::support::{Place, Run, WRAPPER, project, tool};

/// A checkout whose `./configure` records what it was given.
fn checkout(release: &str) -> Place {
    let place = Place::new();
    place.write("WORKSPACE", "");
    place.write(".bazelrc", "build --define=a=b");
    place.write("tensorflow/tensorflow.bzl", format!("VERSION = \"{release}\"\n"));
    place.write_script("configure", "cat >asked; env >answers; echo 'build --config=cuda' >.tf_configure.bazelrc");
    place.write_script("shim/python", "");
    place
}

fn gpu_checkout(release: &str, cuda: u32, flags: &str) -> Place {
    let place = checkout(release);
    write_whole_toolkit(&place, cuda);
    write_library(&place, "kit", "cudnn", 8);
    place.make(&format!("el7 --tensorflow auto --cxx-abi new --cuda kit {flags}")).ok();
    place
}

fn configure(place: &Place) -> Command {
    let mut command = place.command("toolchain/configure-tensorflow");
    command.env("PYTHON_BIN_PATH", "/bin/sh").env("PATH", format!("{}:/usr/bin:/bin", place.path("shim").display()));
    command
}

fn answers(place: &Place) -> BTreeMap<String, String> {
    let folder = format!("{}/", place.path("").display());
    let pairs = place.read("answers").replace(&folder, "");
    pairs.lines().filter_map(|line| line.split_once('=')).map(|(name, value)| (name.into(), value.into())).collect()
}

#[test]
fn the_release_comes_from_the_checkout_and_make_prints_its_steps() {
    let place = checkout("2.15.1");
    let made = place.make("el7 --tensorflow AUTO").ok().never_says("warning").never_says("bazel test");
    made.says(&["TensorFlow 2.15", "toolchain/configure-tensorflow", "pip_package:build_pip_package"]);
    place.make("el7 --check").ok();
    place.make("el7 --tensorflow 2.18").ok().says(&["checkout is TensorFlow 2.15, not 2.18", "pip_package:wheel"]);
    place.write("tensorflow/tf_version.bzl", "TF_VERSION = \"2.22.0\"\n");
    let first_check = "--output_groups=default //tensorflow/core/kernels:fill_functor";
    place.make("el7 --tensorflow auto").ok().says(&["TensorFlow 2.22", "only with Clang", first_check]);
    Place::new().make("el7 --tensorflow auto").refuses(&["no TensorFlow checkout", "--tensorflow 2.15"]);
}

#[test]
fn configure_tensorflow_answers_everything_and_imports_once() {
    let place = gpu_checkout("2.6.3", 11020, "--gpu-arch sm_70,compute_80");
    for _ in 0..2 {
        let typed = std::fs::File::open(place.path(".bazelrc")).unwrap();
        configure(&place).current_dir(place.path("kit")).stdin(typed).ok().says(&["fill_functor_gpu"]);
    }
    assert_eq!(place.read("asked"), "");
    assert_eq!(place.read(".bazelrc"), "build --define=a=b\nimport %workspace%/toolchain/toolchain.bazelrc\n");
    assert!(place.read(".tf_configure.bazelrc").ends_with("\nimport %workspace%/toolchain/default.bazelrc\n"));
    let given = answers(&place);
    for (name, value) in [
        ("TF_NEED_CUDA", "1"),
        ("TF_CUDA_CLANG", "0"),
        ("TF_CUDA_VERSION", "11.2"),
        ("TF_CUDNN_VERSION", "8"),
        ("TF_CUDA_COMPUTE_CAPABILITIES", "sm_70,compute_80"),
        ("TF_CUDA_PATHS", "toolchain/local/cuda"),
        ("CUDA_TOOLKIT_PATH", "toolchain/local/cuda"),
        ("GCC_HOST_COMPILER_PATH", "toolchain/bin/gcc"),
        ("CC_OPT_FLAGS", "-Wno-sign-compare"),
    ] {
        assert_eq!(given[name], value);
    }
    assert!(!given.contains_key("TF_NCCL_VERSION"));
    place.forge("sync toolchain").ok().says(&["up to date"]).never_says("warning");

    configure(&place).envs([("CC_OPT_FLAGS", "-mavx -O3"), ("TF_CUDA_PATHS", "/a b,/c")]).ok();
    assert_eq!(answers(&place)["CC_OPT_FLAGS"], "-mavx -O3");
    assert!(place.read("toolchain/local/overrides.bazelrc").contains("build:cuda '--repo_env=TF_CUDA_PATHS=/a b,/c'"));
    configure(&place).env("TF_NEED_CUDA", "0").ok().says(&["fill_functor\n"]).never_says("fill_functor_gpu");
}

#[test]
fn a_configure_that_does_not_finish_fails_and_keeps_the_earlier_settings() {
    let place = checkout("2.15.1");
    place.make("el7 --tensorflow auto").ok();
    configure(&place).ok();
    let earlier = place.read(".tf_configure.bazelrc");
    configure(&place).env("TF_NEED_CUDA", "1").exits(1).says(&["this toolchain has no CUDA", "--cuda"]);
    for (script, code) in [(": >.tf_configure.bazelrc", 1), ("echo half >.tf_configure.bazelrc; exit 3", 3)] {
        place.write_script("configure", script);
        configure(&place).exits(code).says(&["did not finish"]).never_says("Every build");
        assert_eq!(place.read(".tf_configure.bazelrc"), earlier);
    }
}

#[test]
fn an_interrupted_or_killed_configure_loses_no_settings() {
    let place = checkout("2.15.1");
    place.make("el7 --tensorflow auto").ok();
    configure(&place).ok();
    let earlier = place.read(".tf_configure.bazelrc");
    for (signal, code) in [("INT", 130), ("TERM", 143), ("HUP", 129)] {
        place.write_script("configure", &format!("echo half >.tf_configure.bazelrc; kill -{signal} $PPID $$"));
        // A test that was started in the background inherits that interrupts are ignored.
        let mut interruptible = place.command("env --default-signal toolchain/configure-tensorflow");
        interruptible.env("PYTHON_BIN_PATH", "/bin/sh").exits(code).says(&["did not finish"]);
        assert_eq!(place.read(".tf_configure.bazelrc"), earlier);
    }
    place.write_script("configure", "kill -KILL $PPID");
    configure(&place).fails();
    place.write_script("configure", "exit 3");
    configure(&place).exits(3);
    assert_eq!(place.read(".tf_configure.bazelrc"), earlier);
}

#[test]
fn a_release_that_downloads_python_builds_for_the_named_one_or_refuses_it() {
    let place = checkout("2.21.0");
    place.make("el7 --tensorflow auto").ok();
    for minor in [9, 10, 11] {
        place.write(&format!("requirements_lock_3_{minor}.txt"), "");
    }
    let with_python = |version: &str| {
        place.write_script("shim/python3", &format!("echo {version}"));
        let mut command = configure(&place);
        command.env("PYTHON_BIN_PATH", place.path("shim/python3"));
        command
    };
    let overrides = || place.read("toolchain/local/overrides.bazelrc");

    with_python("3.8").exits(1).says(&["cannot build for Python 3.8, only for 3.9 3.10 3.11"]);
    with_python("3.9").env("TF_PYTHON_VERSION", "3.11").exits(1).says(&["is Python 3.9", "asks for 3.11"]);
    assert!(!place.path("answers").exists());
    with_python("3.10").ok();
    assert!(overrides().contains("build --repo_env=HERMETIC_PYTHON_VERSION=3.10 --repo_env=TF_PYTHON_VERSION=3.10"));
    with_python("3.8").env_remove("PYTHON_BIN_PATH").env("HERMETIC_PYTHON_VERSION", "3.11").ok();
    assert!(overrides().contains("HERMETIC_PYTHON_VERSION=3.11"));
}

#[test]
fn a_host_without_a_python_command_is_refused_where_bazel_needs_one() {
    let place = checkout("2.6.3");
    place.shell("mkdir bin; ln -s /usr/bin/* bin; rm -f bin/python").ok();
    place.make("el7 --tensorflow auto --cxx-abi new").ok();
    configure(&place).env("PATH", place.path("bin")).exits(1).says(&["'python', which is not on PATH"]);
    assert!(!place.path("answers").exists());
    place.make("el7 --tensorflow auto --cxx-abi new --bazel 5.0").ok();
    configure(&place).env("PATH", place.path("bin")).ok();
}

#[test]
fn only_gpu_arch_chooses_the_gpus() {
    for (release, cuda, spelled) in [("1.15.5", 10000, "7.0,7.5"), ("2.6.3", 11020, "sm_70,compute_75")] {
        let place = gpu_checkout(release, cuda, "--gpu-arch sm_70,compute_75");
        configure(&place).env("TF_CUDA_COMPUTE_CAPABILITIES", "7.5, 7.0").ok();
        assert_eq!(answers(&place)["TF_CUDA_COMPUTE_CAPABILITIES"], spelled);
        let compile = |flags: &str| place.command(&format!("{WRAPPER} -x cuda --cuda_log -c k.cc {flags}"));
        place.write_script("kit/bin/nvcc", "");
        let ours = "code=sm_70 -gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_75,code=compute_75 k.cc";
        compile("").env("TF_CUDA_COMPUTE_CAPABILITIES", spelled).ok().says(&[ours]);
        compile("--cuda-gpu-arch=sm_70 --cuda-include-ptx=sm_75 --cuda-gpu-arch=sm_75").ok().says(&[ours]);
        compile("--cuda-gpu-arch=sm_70").exits(1).says(&["names the GPUs sm_70,", "--gpu-arch"]);
        for other in ["7.0", "7.0,7.5,6.0", "compute_70,sm_75", "*"] {
            compile("").env("TF_CUDA_COMPUTE_CAPABILITIES", other).exits(1).says(&["./configure names the GPUs"]);
            configure(&place).env("TF_CUDA_COMPUTE_CAPABILITIES", other).exits(1).says(&["--gpu-arch"]);
        }
        place.write(".tf_configure.bazelrc", "build:cuda --repo_env HERMETIC_CUDA_COMPUTE_CAPABILITIES=\"3.5,7.0\"\n");
        place.forge("verify toolchain").exits(1).says(&["given the GPUs 3.5,7.0"]);
    }
}

#[test]
fn what_the_toolkit_lacks_is_named_and_cudnn_and_nccl_may_lie_apart() {
    let place = checkout("2.14.1");
    write_whole_toolkit(&place, 11080);
    write_library(&place, "dnn", "cudnn", 8);
    write_library(&place, "collective", "nccl", 2);
    let make = |flags: &str| place.make(&format!("el7 --tensorflow auto --cuda kit {flags}"));
    place.make("el7 --tensorflow auto --cuda 12.0").refuses(&["cuFFT cannot be downloaded for CUDA 12.0"]);
    make("--cudnn collective").refuses(&["cannot use cuDNN", "no cudnn.h"]);
    make("").env("TF_CUDA_PATHS", "nowhere,dnn").ok().says(&["Using cuDNN from"]);
    place.write("kit/include/cusolver_common.h", "#if 1\n  #define CUSOLVER_VER_MAJOR 11\n  int a;\n");
    make("").envs([("CUDNN_INSTALL_PATH", "dnn/lib"), ("NCCL_INSTALL_PATH", "collective")]).ok();
    let mended = place.read("toolchain/local/cuda/include/cusolver_common.h");
    assert_eq!(mended, "#if 1\n#define CUSOLVER_VER_MAJOR 11\n  int a;\n");
    configure(&place).ok();
    assert_eq!(answers(&place)["TF_NCCL_VERSION"], "2");
    for file in ["bin/nvprune", "extras/CUPTI/include/generated_cuda_meta.h", "lib/libcudnn.so", "include/nccl.h"] {
        assert!(place.path(&format!("toolchain/local/cuda/{file}")).is_file(), "{file}");
    }

    place.command("mv dnn moved").ok();
    place.forge("sync toolchain").refuses(&["needs cuDNN 8", "--cudnn PATH"]);
    write_library(&place, "newer", "cudnn", 9);
    place.forge("sync toolchain --cudnn newer").refuses(&["has cuDNN 9, but the lock is for 8"]);
    place.forge("sync toolchain --cudnn moved").ok();
    place.command("rm kit/bin/nvprune kit/lib64/libcublas.so.11 kit/extras/CUPTI/include/cupti.h").ok();
    let lacking = ["cuBLAS (", "CUPTI (", "nvprune ("];
    make("--cudnn moved").refuses(&lacking);
    place.forge("sync toolchain").ok().says(&lacking);
    place.forge("verify toolchain").exits(1).says(&lacking);
}

#[test]
fn a_release_that_downloads_cuda_gets_a_version_from_its_own_table() {
    let place = gpu_checkout("2.18.0", 12060, "--gpu-arch sm_80");
    configure(&place).ok().says(&["--config=cuda_wheel //tensorflow/tools/pip_package:wheel"]);
    let given = answers(&place);
    assert_eq!([&given["HERMETIC_CUDA_VERSION"], &given["LOCAL_CUDA_PATH"]], ["12.6.1", "toolchain/local/cuda"]);
    assert!(place.read("toolchain/default.bazelrc").contains("--define=xnn_enable_avxvnniint8=false"));
    write_whole_toolkit(&place, 12000);
    place.make("el7 --tensorflow auto --cuda kit").refuses(&["does not know CUDA 12.0", "11.8, 12.1"]);
}

/// TensorFlow's own configure, rc file and CUDA rules, in a workspace that downloads nothing.
fn real_checkout() -> Workspace {
    let mut workspace = Workspace::new("cuda", "6.5.0");
    workspace.hashes_gigabytes = true;
    let place = &workspace.place;
    place.shell("rm BUILD MODULE.bazel; cp -R \"$0\"/. .").arg(tool("tensorflow_source/checkout")).ok();
    place.copy_in("tests/fixtures/fork");
    place.command("ln -s").arg(tool("tensorflow_source/skylib")).arg("skylib").ok();
    place.write_script(
        "shim/bazel",
        &format!("exec '{}' 6.5.0 version --gnu_format", project("scripts/offline-bazel").display()),
    );
    workspace
}

#[test]
#[ignore = "needs Bazel, TensorFlow's sources and CUDA 11.8"]
fn tensorflows_own_configure_and_cuda_rules_accept_a_distributions_toolkit() {
    let workspace = real_checkout();
    let place = &workspace.place;
    let (toolkit, cudnn) = (tool("cuda_11/usr"), tool("cuda_11/nvidia/cudnn"));
    let flags = format!("--cuda {} --cudnn {} --gpu-arch sm_70,compute_80", toolkit.display(), cudnn.display());
    place.forge(&format!("make el7 --tensorflow auto {flags} --out third_party/el7")).ok().says(&["TensorFlow 2.14"]);
    place
        .shell("PATH=$PWD/shim:$PATH third_party/el7/configure-tensorflow")
        .env("OFFLINE_BAZEL_OUTPUT", workspace.output.path(""))
        .ok()
        .says(&["Found CUDA 11.8", "Found cuDNN 8", "third_party/el7/local/cuda/lib64"])
        .never_says("Please");

    workspace.bazel("build //kernel:sum_squares @local_config_cuda//cuda:cuda-bin").ok().never_says("more than once");
    let code = place.command("third_party/el7/local/cuda/bin/cuobjdump -lelf -lptx bazel-bin/kernel/libsquares.a").ok();
    let kinds: Vec<_> = code.out.lines().filter_map(|line| line.split_once(".sm_")).map(|(_, kind)| kind).collect();
    assert_eq!(
        kinds.iter().copied().collect::<std::collections::BTreeSet<_>>(),
        ["70.cubin", "80.cubin", "80.ptx"].into()
    );
    place.forge("audit --target el7 bazel-bin/kernel/sum_squares").ok();
    place.forge("run --toolchain third_party/el7 bazel-bin/kernel/sum_squares").ran().says(&["running on 2.17"]);

    place.write("dnn.c", "void cudnnCnnInferVersionCheck(void);\nint main(int count, char** words) { if (count > 1) cudnnCnnInferVersionCheck(); }");
    place.command("third_party/el7/bin/cc dnn.c -l:libcudnn_cnn_infer.so.8 -o dnn").ok();

    for spelling in ["--config=el7", "--config=cuda --config=el7"] {
        let built = workspace.bazel(&format!("build --subcommands {spelling} //kernel:sum_squares")).ok();
        built.never_says("SUBCOMMAND").never_says("more than once: [el7");
    }
    let other_gpu = "build --repo_env=TF_CUDA_COMPUTE_CAPABILITIES=sm_60 //kernel:squares";
    workspace.bazel(other_gpu).fails().says(&["names the GPUs sm_60"]);
    let other_toolchain = "build --crosstool_top=@bazel_tools//tools/cpp:toolchain //kernel:cupti_user";
    workspace.bazel(other_toolchain).fails().says(&["Bazel-did-not-select-a-sysroot-forge-toolchain"]);
}

#[test]
#[ignore = "needs Bazel and TensorFlow's sources, and downloads 2 GB"]
fn by_hand_tensorflows_own_configure_and_cuda_rules_accept_downloaded_libraries() {
    let with_cudnn = format!("--cuda {} --cuda-libraries cudnn", tool("cuda_11/usr").display());
    for (flags, found) in [("--cuda 12.2", "Found CUDA 12.2"), (&with_cudnn, "Found CUDA 11.8")] {
        let workspace = real_checkout();
        let place = &workspace.place;
        place.forge(&format!("make el7 --tensorflow auto {flags} --gpu-arch sm_80 --out third_party/el7")).ok();
        place
            .shell("PATH=$PWD/shim:$PATH third_party/el7/configure-tensorflow")
            .env("OFFLINE_BAZEL_OUTPUT", workspace.output.path(""))
            .ok()
            .says(&[found, "Found cuDNN 8"]);
        workspace.bazel("build //kernel:sum_squares @local_config_cuda//cuda:cuda-bin").ok();
        place.forge("run --toolchain third_party/el7 bazel-bin/kernel/sum_squares").ran().says(&["running on 2.17"]);
        place.forge("verify third_party/el7").ok();
    }
}
