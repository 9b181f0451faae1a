use clap::Parser;

use super::*;
use crate::base::digest::Sha256;
use crate::base::error;
use crate::catalog::Gcc;
use crate::toolchain::host::toolkit::ToolkitFacts;
use crate::toolchain::lock::Lock;
use crate::toolchain::spec::Payload;

#[derive(Parser)]
struct Flags {
    target: String,
    #[command(flatten)]
    choices: Choices,
}

fn planned(catalog: &Catalog, flags: &str, found: &Surroundings) -> Result<Plan> {
    let Flags { target, choices } = Flags::parse_from(["make"].into_iter().chain(flags.split_whitespace()));
    plan(catalog, catalog.target(&target).unwrap(), &choices, found)
}

/// What these flags would make, with a made-up digest.
pub fn payload_for(flags: &str, found: &Surroundings) -> Payload {
    let plan = planned(&Catalog::load(&[]).unwrap(), flags, found).unwrap();
    Payload { resolved: crate::toolchain::resolve::with_rpms(plan, Vec::new()), digest: Sha256::of("payload") }
}

/// The summary and warnings of a plan, or its refusal and hints.
fn outcome(catalog: &Catalog, flags: &str) -> Result<String, String> {
    match planned(catalog, flags, &Surroundings::plain().unwrap()) {
        Ok(plan) => Ok(format!("{}. {}", plan.spec.summary(), plan.notes.warnings.join(". "))),
        Err(failure) => {
            assert!(!error::hints(&failure).is_empty(), "{flags} is refused with no next step");
            Err(format!("{}; {}", error::one_line(&failure), error::hints(&failure).join("; ")))
        }
    }
}

#[test]
fn each_version_comes_with_its_reason() {
    let catalog = Catalog::load(&[]).unwrap();
    for (flags, expected) in [
        ("el7", "GCC 12.3.0: the catalog's default"),
        ("el7 --gcc 9", "GCC 9.5.0: you asked for it"),
        ("el6 --cxx-abi old", "GCC 9.5.0: of those offered here, the nearest to 12, which is the catalog's default"),
        ("el7 --tensorflow 2.2", "GCC 7.5.0: that TensorFlow's preset"),
        ("el7 --tensorflow 2.2", "devtoolset-7: without --cxx-runtime, the old string ABI comes from one"),
        ("el7 --clang 18 --cuda 12.4", "GCC 12.3.0: the newest whose headers nvcc can read with Clang"),
        ("el7 --clang 18 --cuda 12.0", "GCC 12.3.0: the newest that this nvcc accepts"),
        ("el7 --tensorflow 2.18 --cuda 12", "CUDA 12.4.1: the newest pinned 12 that fits"),
        ("el7 --cuda 12.4 --gpu-arch 8.0", "GPUs sm_80: from --gpu-arch"),
    ] {
        let reasons = planned(&catalog, flags, &Surroundings::plain().unwrap()).unwrap().notes.reasons;
        assert!(reasons.iter().any(|reason| reason == expected), "{flags}: {reasons:?}");
    }
}

#[test]
fn components_bring_their_archives_in_the_tables_order() {
    for (flags, expected) in [
        ("el7", "sysroot binutils gold gcc libgcc libstdcxx fast-libstdcxx stand-in libgomp libsanitizer zlib"),
        (
            "el7 --fortran",
            "sysroot binutils gold gcc fortran libgfortran libquadmath libgcc libstdcxx fast-libstdcxx stand-in libgomp libsanitizer zlib",
        ),
        (
            "el7 --gcc 7 --package ZLIB-devel",
            "sysroot binutils gold gcc libgcc libstdcxx stand-in libgomp zlib zlib-devel",
        ),
        ("el7 --devtoolset 7 --package zlib-devel", "sysroot binutils gold gcc libgcc libatomic libgomp zlib"),
        (
            "el7 --clang 18 --cuda 12.4",
            "sysroot binutils gold libgcc libstdcxx fast-libstdcxx stand-in zlib clang libomp cuda",
        ),
        ("el6 --clang 18", "sysroot binutils gold libgcc libstdcxx fast-libstdcxx stand-in zlib clang old-libomp"),
    ] {
        let archives = payload_for(flags, &Surroundings::plain().unwrap()).resolved.archives;
        let mut roles: Vec<_> = archives.iter().map(|archive| archive.role.to_string()).collect();
        roles.dedup();
        assert_eq!(roles.join(" "), expected);
    }
}

#[test]
fn flags_choose_what_fits_and_warn_about_what_is_known_to_break() {
    let catalog = Catalog::load(&[]).unwrap();
    for (flags, expected) in [
        ("rhel-7", "CentOS 7 (glibc 2.17, x86_64), GCC 12.3.0. "),
        ("manylinux_2_12 --gcc 15", "CentOS 6 (glibc 2.12, x86_64), GCC 15"),
        ("el7 --cxx-abi OLD", "GCC 11.4.0, devtoolset-11"),
        ("el6 --cxx-abi old", "devtoolset-9"),
        ("el9 --cxx-abi old --cxx-runtime static --gcc 15", "GCC 15.3.0, old string ABI. "),
        (
            "el7 --tensorflow 2.2 --cxx-runtime shared",
            "GCC 7.5.0, shared C++ runtime, old string ABI, TensorFlow 2.2. ",
        ),
        ("el7 --cuda 12", "CUDA 12.9"),
        ("el7 --cuda 12.8", "cuBLAS and cuDNN (glibc 2.27)"),
        ("el6 --cuda 12.4", "libcudart.so.12 (glibc 2.17)"),
        ("el7 --clang 18 --cuda 12.0", "Clang 18.1.8, CUDA 12.0"),
        ("el6 --tensorflow 2.2.0", "GCC 7.5.0, devtoolset-7, TensorFlow 2.2"),
        ("el7 --tensorflow 2.8", "devtoolset-7"),
        ("el7 --tensorflow v2.9", "GCC 9.5.0, TensorFlow 2.9"),
        ("el7 --tensorflow 1.4", "no pinned compiler fits"),
        ("el7 --tensorflow 2.14 --gcc 13", "known to break with GCC 13"),
        ("el7 --tensorflow 2.17 --gcc 11", "it needs 12 or newer"),
        ("el7 --tensorflow 2.2 --cxx-abi new", "will not load into them"),
        ("el7 --cuda 12.0 --cuda-libraries all", "cuFFT is left out"),
        ("el9 --cuda 13.2 --cuda-libraries all", "NCCL is left out"),
        ("el7 --tensorflow 2.21", "need glibc 2.27"),
        ("el7 --tensorflow 2.22", "TensorFlow 2.22"),
        ("el7 --tensorflow 2.18 --cuda 12", "CUDA 12.4"),
        ("el7 --tensorflow 2.21 --cuda 12", "CUDA 12.6"),
        ("el7 --tensorflow 2.20 --cuda 12.4", "GCC 12.3.0, CUDA 12.4"),
        ("el7 --tensorflow 2.21 --cuda 12.4", "Clang 18.1.8, CUDA 12.4"),
        ("el7 --tensorflow 2.22 --cuda 12.6", "Clang 18.1.8, CUDA 12.6"),
        ("el8 --tensorflow 2.22 --cuda 12.8", "GCC 12.3.0, CUDA 12.8"),
        ("el8 --cuda 12.9 --gpu-arch sm_90a,compute_121f", "CUDA 12.9"),
    ] {
        let summary = outcome(&catalog, flags).unwrap();
        assert!(summary.contains(expected), "{flags}: {summary}");
    }
    assert!(outcome(&catalog, "el7 --tensorflow 2.18 --cuda 12.4 --clang 18").unwrap().ends_with("2.18. "));
}

#[test]
fn impossible_combinations_are_refused() {
    let catalog = Catalog::load(&[]).unwrap();
    for (flags, expected) in [
        ("el6 --devtoolset 10", "choose one of 7, 8, 9,"),
        ("el7 --devtoolset 7 --gcc 9", "needs GCC 7"),
        ("el7 --cxx-abi old --gcc 12", "no devtoolset-12"),
        ("el8 --cxx-abi old", "use --cxx-abi old --cxx-runtime static"),
        ("el7 --devtoolset 7 --cxx-runtime shared", "drop one of them"),
        ("el8 --package zlib,openssl-devel", "--package openssl-devel must be an RPM"),
        ("el7 --arch aarch64 --package openssl-devel", "name its folder with --prefix"),
        ("el6 --arch aarch64", "does not exist for aarch64"),
        ("el7 --arch aarch64 --cuda 12.4", "only for x86_64"),
        ("el7 --arch aarch64 --clang 18", "only for x86_64"),
        ("el7 --arch aarch64 --fortran", "Fortran is offered only for x86_64"),
        ("el7 --gcc 10 --fortran", "--fortran is not offered for CentOS 7 (glibc 2.17, x86_64), GCC 10"),
        ("el7 --clang 18 --fortran", "--fortran is not offered"),
        ("el7 --clang 3", "choose one of 18, 21"),
        ("el7 --cuda 9.0", "no pinned compiler fits"),
        ("el7 --cuda 11.8", "pass its folder"),
        ("el7 --cuda 12.0 --gcc 13", "accepts GCC up to 12"),
        ("el7 --cuda 12.4 --cuda-compiler clang", "add --clang"),
        ("el7 --cuda 13.0 --gpu-arch 6.0", "cannot compile for sm_60"),
        ("el7 --cuda 12.8 --tensorflow 2.20", "use a CUDA before 12.8"),
        ("el7 --cuda 12.6 --tensorflow 2.18", "cannot download CUDA 12.6.3"),
        ("el7 --cuda 12.5 --tensorflow 2.19", "choose one of 12.1, 12.4, 12.6, or install"),
        ("el7 --cuda 12.3 --tensorflow 2.16", "choose one of 12.0, 12.1, 12.2, 12.4, 12.6, or install"),
        ("el7 --cuda 12.4 --gpu-arch sm_63", "it knows sm_50, sm_52, sm_53, sm_60, sm_61, sm_62, sm_70"),
        ("el7 --cuda 12.4 --gpu-arch sm_80a", "cannot compile for sm_80a"),
        ("el7 --cuda 12.4 --cudnn /usr", "add to an installed CUDA toolkit"),
        (
            "el7 --cuda 12.8 --cuda-libraries cublas",
            "12.8.4 needs GLIBC_2.27; use CUDA 12.0, 12.1, 12.2, 12.4, 12.6, or",
        ),
        ("el7 --cuda 12.8 --cuda-libraries all", "no cuBLAS for CUDA 12.8 loads on el7"),
        ("el6 --cuda 12.4 --cuda-libraries curand", "needs GLIBC_2.14; choose a newer target"),
        ("el9 --cuda 13.0 --cuda-libraries nccl", "needs GLIBCXX_3.4.30, CXXABI_1.3.15; use CUDA 12.0"),
        ("el9 --cuda 13.0 --cuda-libraries cupti", "CUPTI cannot be downloaded for CUDA 13.0"),
        ("el7 --tensorflow 2.21 --cuda 12.4 --gcc 12", "with GCC; leave the compiler out and `make` picks Clang 18"),
        ("el7 --tensorflow 2.22 --cuda 12.4 --clang 21", "with Clang 21; use --clang 18"),
        ("el7 --tensorflow 1.16", "no preset"),
        ("el7 --tensorflow 0.7 --cuda 12.0", "--out third_party/gpus/crosstool"),
    ] {
        let refusal = outcome(&catalog, flags).unwrap_err();
        assert!(refusal.contains(expected), "{flags}: {refusal}");
    }
}

#[test]
fn each_cuda_library_is_the_newest_that_loads_and_brings_what_it_needs() {
    let plain = || Surroundings::plain().unwrap();
    let fork =
        |release: &str| Surroundings { in_tensorflow: true, tensorflow_release: release.parse().ok(), ..plain() };
    let with_cuda_11 = |found: Surroundings| {
        let (version, has) = (Version::new(11, 8), ["cublas", "nvrtc"].map(|name| name.parse().unwrap()).into());
        let (libraries, addons, unmet_needs) = Default::default();
        let toolkit = Some(ToolkitFacts { version, newest_gcc: None, libraries, has, addons, unmet_needs });
        Surroundings { toolkit, ..found }
    };
    for (flags, found, expected) in [
        ("el7 --cuda 12.4 --cuda-libraries cuSOLVER", plain(), "cublas 12, cusolver 11, cusparse 12, nvjitlink 12"),
        ("el7 --cuda 12.8 --cuda-libraries cufft", plain(), "cufft 11, nvjitlink 12"),
        ("el7 --cuda 12.4 --cuda-libraries cudnn", plain(), "cublas 12, cudnn 8, nvrtc 12"),
        ("el8 --cuda 12.4 --cuda-libraries cudnn", plain(), "cublas 12, cudnn 9, nvrtc 12"),
        ("el7 --cuda /usr --cuda-libraries cublas,cudnn", with_cuda_11(plain()), "cudnn 9"),
        ("el7 --cuda /usr --cuda-libraries cudnn --tensorflow auto", with_cuda_11(fork("2.14")), "cudnn 8"),
        ("el7 --cuda /usr --cuda-libraries all", with_cuda_11(plain()), "cudnn 9, nccl 2"),
        (
            "el8 --cuda 12.2 --tensorflow auto",
            fork("2.15"),
            "cublas 12, cudnn 8, cufft 11, cupti 12, curand 10, cusolver 11, cusparse 12, nvjitlink 12, nvrtc 12, nvtx 12",
        ),
        ("el7 --cuda 12.4 --tensorflow auto", fork("2.18"), ""),
        (
            "el7 --cuda 12.4 --tensorflow auto --cuda-libraries nccl",
            fork("2.18"),
            "cublas 12, cudnn 8, cufft 11, cupti 12, curand 10, cusolver 11, cusparse 12, nccl 2, nvdisasm 12, nvjitlink 12, nvrtc 12, nvtx 12",
        ),
        ("el7 --cuda 12.2 --tensorflow 2.15", plain(), ""),
    ] {
        let libraries = payload_for(flags, &found).resolved.spec.cuda.unwrap().libraries;
        let chosen = libraries.iter().map(|(name, version)| format!("{name} {}", version.major()));
        assert_eq!(crate::base::text::list(chosen), expected, "{flags}");
    }
}

#[test]
fn a_fork_is_told_at_once_what_its_own_cuda_rules_would_get_wrong() {
    let catalog = Catalog::load(&[]).unwrap();
    let in_fork = |flags: &str| {
        let found = Surroundings { in_tensorflow: true, ..Surroundings::plain().unwrap() };
        planned(&catalog, flags, &found).map(|plan| plan.notes.warnings.join("\n"))
    };
    let refusal = in_fork("el7 --tensorflow 2.21 --cuda 12.4 --clang 21 --cuda-compiler clang").unwrap_err();
    assert!(error::one_line(&refusal).contains("know Clang up to 20, not 21"));
    in_fork("el7 --tensorflow 2.22 --cuda 12.4 --clang 21 --cuda-compiler clang").unwrap();

    for (flags, nvshmem, nccl) in [
        ("el7 --tensorflow 2.19", false, false),
        ("el7 --tensorflow 2.20", true, false),
        ("el7 --tensorflow 2.22", true, true),
        ("el7 --tensorflow 2.22 --cuda-libraries all", true, false),
        ("el8 --tensorflow 2.22", false, false),
    ] {
        let warnings = in_fork(&format!("{flags} --cuda 12.4")).unwrap();
        let named = ["asks for NVSHMEM", "asks for NCCL"].map(|download| warnings.contains(download));
        assert_eq!(named, [nvshmem, nccl], "{flags}: {warnings}");
    }
}

#[test]
fn a_fork_that_could_download_cuda_gets_the_payloads_libraries_or_a_cudnn_that_loads() {
    let fork = Surroundings { in_tensorflow: true, ..Surroundings::plain().unwrap() };
    for (flags, is_handed_over, is_cudnn_chosen) in
        [("el7", false, true), ("el8", false, false), ("el7 --cuda-libraries all", true, false)]
    {
        let payload = payload_for(&format!("{flags} --tensorflow 2.22 --cuda 12.4"), &fork);
        let local_rc = crate::toolchain::render::local_rc(&payload, "/fork/el".as_ref()).unwrap().unwrap();
        for library in ["CUDA", "CUDNN", "NCCL"] {
            assert_eq!(local_rc.contains(&format!("LOCAL_{library}_PATH=/fork/el/local/cuda")), is_handed_over);
        }
        let files = crate::toolchain::render::files(&payload).unwrap();
        assert_eq!(files["toolchain.bazelrc"].contains("HERMETIC_CUDNN_VERSION=9.3.0"), is_cudnn_chosen);
    }
}

#[test]
fn every_cuda_build_is_pinned_and_of_a_known_library() {
    let catalog = Catalog::load(&[]).unwrap();
    for build in &catalog.cuda_builds {
        assert!(crate::catalog::cuda_libraries::named(&build.library).is_some(), "{}", build.library);
        build.archives.iter().for_each(|name| drop(catalog.archive(name, Role::named("cuda-library")).unwrap()));
    }
}

#[test]
fn a_sites_default_compiler_wins() {
    let built_in = Catalog::load(&[]).unwrap();
    let Gcc { libgcc, libstdcxx, .. } = &built_in.gccs[0];
    for version in ["14.1.0", "12.1.0"] {
        let row = format!("version = '{version}'\narch = 'x86_64'\ndefault = true\ncxx_headers = 'a'\ncompiler = []");
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("format = 1\n[[gcc]]\n{row}\nlibgcc = '{libgcc}'\nlibstdcxx = '{libstdcxx}'"))
            .unwrap();
        let summary = outcome(&Catalog::load(&[file.path().into()]).unwrap(), "el7").unwrap();
        assert!(summary.contains(&format!("GCC {version}")), "{summary}");
    }
}

#[test]
fn every_preset_plans_renders_and_survives_its_lock() {
    let catalog = Catalog::load(&[]).unwrap();
    let found =
        Surroundings { package: "//third_party/gpus/crosstool".parse().unwrap(), ..Surroundings::plain().unwrap() };
    for release in &catalog.tensorflow.as_ref().unwrap().releases {
        let payload = payload_for(&format!("el7 --tensorflow {} --cuda 12.4", release.from), &found);
        let files = crate::toolchain::render::files(&payload).unwrap();
        let lock = Lock::new(payload, &files).unwrap();
        let rc = &files["toolchain.bazelrc"];
        assert!(files.values().any(|text| text.contains(&format!("\"-std=c++{}\"", release.standard))));
        assert!(rc.contains("\nbuild:cuda --") && !rc.contains("build:cuda --config"));
        assert_eq!(rc.contains("HERMETIC_CUDA_VERSION=12.4.1"), release.from >= Version::new(2, 18));
        assert_eq!(files.contains_key("CROSSTOOL"), release.from < Version::new(1, 15));
        assert_eq!(lock.spec().compiler.devtoolset.is_some(), release.from <= Version::new(2, 8));
        assert_eq!(Lock::parse(&lock.to_toml().unwrap()).unwrap(), lock);
    }
}
