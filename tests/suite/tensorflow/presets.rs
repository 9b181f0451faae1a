//! Each preset builds a custom op that the release's official wheel loads and runs on glibc 2.17.

use std::path::{Path, PathBuf};

use crate::support::{Place, Run, WRAPPER, downloads, project, tool};

/// A row of `tests/fixtures/presets/releases.txt`.
struct Release {
    package: String,
    version: String,
    python: String,
    cuda: Option<String>,
    held_back: Vec<String>,
}

fn releases() -> Vec<Release> {
    let table = std::fs::read_to_string(project("tests/fixtures/presets/releases.txt")).unwrap();
    let mut releases = Vec::new();
    for row in table.lines().filter(|row| !row.starts_with('#')) {
        let mut words = row.split(' ').map(String::from);
        let [package, version, python, cuda] = std::array::from_fn(|_| words.next().unwrap());
        let cuda = Some(cuda).filter(|cuda| cuda != "none");
        releases.push(Release { package, version, python, cuda, held_back: words.collect() });
    }
    releases
}

impl Release {
    /// The release's row of `sysroot-forge list`.
    fn preset(&self, place: &Place) -> serde_json::Value {
        let (series, _patch) = self.version.rsplit_once('.').unwrap();
        let listing = place.forge("list --format json").ok().json();
        let presets = listing["tensorflow"].as_array().unwrap();
        presets.iter().find(|preset| preset["version"] == series).unwrap().clone()
    }

    /// From 2.21 the official wheels need glibc 2.27.
    fn needs_retrofit(&self) -> bool {
        let numbers: Vec<u32> = self.version.split('.').map(|number| number.parse().unwrap()).collect();
        numbers >= vec![2, 21]
    }

    fn make_toolchain(&self, place: &Place) {
        let mut make = place.make(&format!("el7 --tensorflow {}", self.version));
        if let Some(cuda) = &self.cuda {
            let toolkit = match cuda.as_str() {
                "11.2" => cuda_11_2(place),
                "11.8" => tool("cuda_11/usr"),
                downloaded => downloaded.into(),
            };
            make.args(["--gpu-arch", "sm_80", "--cuda"]).arg(toolkit);
        }
        // The old string ABI comes from CentOS's RPMs where there is a copy of them.
        if self.preset(place)["cxx_abi"] == "old" {
            match std::env::var_os("CENTOS_VAULT_COPY") {
                Some(vault) => make.arg("--centos-mirror").arg(vault),
                None => make.args(["--cxx-runtime", "static"]),
            };
        }
        make.ok();
    }

    /// Builds `scale_op.so` with the flags that TensorFlow's guide to custom ops gives.
    fn build_op(&self, place: &Place, tensorflow: &Path) {
        let include = tensorflow.join("include");
        let standard = self.preset(place)["standard"].clone();
        let compiler = |flags: &str| {
            let mut command = place.command(&format!("{WRAPPER} -std=c++{standard} -w -fPIC -DNDEBUG {flags}"));
            command.arg("-isystem").arg(&include);
            command
        };
        let major = &self.version[..1];
        let mut link = compiler(&format!("-shared scale_op.cc -l:libtensorflow_framework.so.{major} -o scale_op.so"));
        if self.cuda.is_some() {
            // TensorFlow's headers look for the headers of CUDA and cuDNN in this folder.
            let link_headers = "mkdir -p third_party/gpus/cuda; cd third_party/gpus
                ln -s \"$OLDPWD\"/toolchain/*/cuda/include cuda; ln -s \"$0\" cudnn";
            place.shell(link_headers).arg(tool("cuda_11/nvidia/cudnn/include")).ok();
            let mut kernel = compiler("-x cuda -DGOOGLE_CUDA=1 -nvcc_options=relaxed-constexpr -c kernel.cu.cc");
            // The GPU headers of this release include LLVM's, which its wheels lack.
            if self.version.starts_with("2.19.") {
                let include = debian_packages(place, "llvm", "bookworm", &["llvm-14-dev"]).join("usr/include");
                kernel.arg("-isystem").arg(include.join("llvm-14")).arg("-isystem").arg(include.join("llvm-c-14"));
            }
            kernel.args(["-o", "kernel.o"]).ok();
            place.command("toolchain/bin/cuobjdump -lelf kernel.o").ok().says(&["sm_80"]);
            link.args(["-DWITH_GPU_KERNEL", "kernel.o", "-lcudart_static"]);
        }
        link.arg("-L").arg(tensorflow).ok();
    }

    /// `packages` holds the installed wheel and all that it needs.
    fn check(&self, place: &Place, python: &Path, packages: &Path) {
        place.copy_in("tests/fixtures/presets");
        self.make_toolchain(place);
        let folder = if packages.join("tensorflow_core").exists() { "tensorflow_core" } else { "tensorflow" };
        self.build_op(place, &packages.join(folder));

        let mut packages = packages.to_owned();
        if self.needs_retrofit() {
            place.forge("repair --toolchain toolchain --retrofit --out retrofitted").arg(&packages).ok();
            packages = place.path("retrofitted");
        }
        let mut run = place.on_target("--bind");
        run.arg(python).arg("--bind").arg(&packages).arg(python.join("bin/python")).arg("try_op.py");
        let results = "[[2.5, 5.0, -7.5], [1.0, 2.0, -3.0]]";
        let on_el7 = format!("{} glibc 2.17", self.version);
        run.env("PYTHONPATH", &packages).ok().says(&[&on_el7, results, "not a number: many"]);
    }

    fn install_and_check(&self) {
        let place = Place::new();
        let python = python_for_el7(&place, &self.python);
        let mut install = place.command("env");
        install.arg(python.join("bin/python")).args(["-m", "pip", "--quiet"]);
        if !self.needs_retrofit() {
            // This module, of PEP 600, makes pip choose the wheels that it would choose on el7.
            place.write("el7/_manylinux.py", "def manylinux_compatible(major, minor, arch): return minor <= 17\n");
            install.env("PYTHONPATH", place.path("el7"));
        }
        install.args(["install", "--no-compile", "--no-cache-dir", "--prefer-binary", "--target", "packages"]);
        install.arg(format!("{}=={}", self.package, self.version)).args(&self.held_back).ok();
        self.check(&place, &python, &place.path("packages"));
    }
}

fn python_for_el7(place: &Place, version: &str) -> PathBuf {
    let folder = downloads(&format!("presets/python-{version}"));
    if !folder.join("bin/python").exists() {
        let packages = format!("python={version} pip libgcc=14.2.0 libstdcxx=14.2.0");
        let mut create = place.command(&format!("micromamba create -qy --override-channels -c conda-forge {packages}"));
        create.arg("--prefix").arg(&folder).env("CONDA_OVERRIDE_GLIBC", "2.17").ok();
    }
    folder
}

/// A folder with these packages of a Debian release, which are downloaded on first use.
fn debian_packages(place: &Place, name: &str, suite: &str, packages: &[&str]) -> PathBuf {
    let folder = downloads(&format!("presets/{name}"));
    if !folder.join("usr").exists() {
        let mut unpack = place.command("env");
        unpack.arg(project("scripts/debian-files")).args(["unpack", suite]).arg(&folder).args(packages).ok();
    }
    folder
}

fn cuda_11_2(place: &Place) -> PathBuf {
    let packages = ["libcudart11.0", "libnvvm4", "nvidia-cuda-dev", "nvidia-cuda-toolkit"];
    debian_packages(place, "cuda-11.2", "bullseye", &packages).join("usr")
}

#[test]
fn list_claims_just_the_runs_that_these_tests_make() {
    let place = Place::new();
    let listing = place.forge("list --format json").ok().json();
    let presets = listing["tensorflow"].as_array().unwrap();
    let listed: Vec<_> =
        presets.iter().filter_map(|preset| Some((preset["version"].as_str()?, preset["run"].as_str()?))).collect();

    let releases = releases();
    let mut tested = Vec::new();
    for release in &releases {
        let (series, _patch) = release.version.rsplit_once('.').unwrap();
        tested.push((series, if release.cuda.is_some() { "gpu-op" } else { "cpu-op" }));
    }
    assert_eq!(listed, tested);
}

#[test]
#[ignore = "needs TensorFlow and user namespaces"]
fn the_newest_preset_builds_an_op_with_a_gpu_kernel_that_runs_on_el7() {
    let newest = releases().pop().unwrap();
    newest.check(&Place::new(), &tool("builders"), &tool("newest_tensorflow/site"));
}

/// `TENSORFLOW_RELEASES="2.6.5 2.7.4"` limits it to some releases.
#[test]
#[ignore = "needs user namespaces, and downloads 7 GB"]
fn by_hand_every_preset_builds_an_op_that_runs_on_el7() {
    let wanted = std::env::var("TENSORFLOW_RELEASES").ok();
    let mut failed = Vec::new();
    for release in releases() {
        if wanted.as_ref().is_some_and(|wanted| wanted.split(' ').all(|version| version != release.version)) {
            continue;
        }
        let passed = std::panic::catch_unwind(|| release.install_and_check()).is_ok();
        println!("{} {}", if passed { "ok    " } else { "FAILED" }, release.version);
        if !passed {
            failed.push(release.version);
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
}
