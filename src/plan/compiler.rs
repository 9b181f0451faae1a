//! Chooses the compiler and the C++ runtime.

use anyhow::Result;

use super::Request;
use super::cuda::ChosenCuda;
use super::tensorflow::Preset;
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::{Clang, Gcc};
use crate::lock::{Compiler, CudaCompiler, CxxAbi};

pub struct ChosenCompiler<'a> {
    pub gcc: &'a Gcc,
    pub clang: Option<&'a Clang>,
    pub locked: Compiler,
}

pub fn choose<'a>(
    request: &Request<'a>,
    preset: Option<&Preset>,
    cuda: Option<&ChosenCuda>,
) -> Result<ChosenCompiler<'a>> {
    let Request { catalog, choices, .. } = *request;
    let arch = choices.arch.unwrap_or_default();
    let clang = choose_clang(request, cuda)?;
    let from_rpms = wants_rpms(request, preset)?;
    let offered: Vec<&Gcc> = catalog
        .gccs_for(arch)
        .filter(|gcc| !from_rpms || request.target.devtoolsets.contains(&gcc.version.major()))
        .collect();
    let majors = text::list(offered.iter().map(|gcc| gcc.version.major()));
    let limit = cuda.map_or(u32::MAX, |cuda| cuda.newest_gcc);

    // A site's catalog comes after the built-in one, so its default wins.
    let default = catalog.gccs_for(arch).filter(|gcc| gcc.default).last().map(|gcc| gcc.version);
    let gcc = if let Some(major) = choices.devtoolset.or(choices.gcc) {
        match offered.iter().rfind(|gcc| gcc.version.major() == major) {
            Some(gcc) => gcc,
            None if from_rpms => refuse!(
                "{} has no devtoolset-{major}, and the old string ABI comes only from a devtoolset", request.target.name;
                "choose one of {majors}, or use GCC {major} with --cxx-abi new and without --devtoolset"
            ),
            None => refuse!("there is no GCC {major} for {arch}"; "choose one of {majors}"),
        }
    } else {
        let wish =
            preset.map(|preset| preset.release.gcc).or(clang.map(|clang| clang.gcc)).or(default.map(Version::major));
        let with_cuda = cuda.and(clang).map(|clang| clang.gcc_with_cuda);
        let wish = wish.into_iter().chain(with_cuda).fold(limit, u32::min);
        let old_enough = offered.iter().filter(|gcc| gcc.version.major() <= wish);
        let nearest = old_enough.max_by_key(|gcc| (gcc.version.major(), Some(gcc.version) == default, gcc.version));
        match nearest.or(offered.first()) {
            Some(gcc) => gcc,
            None => refuse!("the catalog has no compiler for this target"; "see `sysroot-forge list`"),
        }
    };
    let major = gcc.version.major();
    if let Some(cuda) = cuda.filter(|_| major > limit) {
        refuse!(
            "nvcc {} accepts GCC up to {limit}, not {major}", cuda.locked.version.series();
            "leave the compiler out and `make` picks one that fits, or use a newer CUDA"
        );
    }

    let has_package = |suffix: &str| choices.packages.iter().any(|package| package.ends_with(suffix));
    let sanitizer_glibc = clang.map_or(gcc.sanitizer_glibc, |clang| clang.sanitizer_glibc);
    let sanitizers_link = sanitizer_glibc.is_none_or(|oldest| oldest <= request.target.glibc);
    let locked = Compiler {
        gcc: gcc.version,
        clang: clang.map(|clang| clang.version),
        devtoolset: from_rpms.then_some(major),
        cxx_headers: gcc.cxx_headers.clone(),
        gold: false,
        sanitizers: sanitizers_link && (clang.is_some() || gcc.static_extras || has_package("san-devel")),
        openmp: clang.is_none() && (gcc.static_extras || has_package("libgomp")),
    };
    Ok(ChosenCompiler { gcc, clang, locked })
}

fn wants_rpms(request: &Request, preset: Option<&Preset>) -> Result<bool> {
    let Request { target, choices, .. } = *request;
    if let Some(number) = choices.devtoolset {
        if choices.cxx_abi == Some(CxxAbi::New) {
            refuse!(
                "--devtoolset has only the old string ABI: the target's libstdc++.so.6 predates the new one";
                "drop --cxx-abi new, or use --gcc {number} instead of --devtoolset"
            );
        }
        if let Some(gcc) = choices.gcc.filter(|gcc| *gcc != number) {
            refuse!("devtoolset-{number}'s C++ library needs GCC {number}, not {gcc}"; "drop --gcc");
        }
    }
    let abi = choices.cxx_abi.or(preset.map(|preset| preset.release.cxx_abi));
    let wanted = choices.devtoolset.is_some() || abi == Some(CxxAbi::Old);
    let arch = choices.arch.unwrap_or_default();
    if wanted && (target.devtoolsets.is_empty() || arch != Arch::X86_64) {
        refuse!(
            "{} on {arch} has no devtoolset, the only safe source of the old string ABI: a private runtime with that ABI corrupts memory", target.name;
            "build for el6 or el7 on x86_64, whose programs run on newer systems too, or use --cxx-abi new without --devtoolset"
        );
    }
    Ok(wanted)
}

fn choose_clang<'a>(request: &Request<'a>, cuda: Option<&ChosenCuda>) -> Result<Option<&'a Clang>> {
    let Request { catalog, choices, .. } = *request;
    let compiles_cuda = cuda.filter(|cuda| cuda.locked.compiler == CudaCompiler::Clang);
    let known = text::list(catalog.clangs.iter().map(|clang| clang.version.major()));
    let Some(major) = choices.clang else {
        if compiles_cuda.is_some() {
            refuse!("--cuda-compiler clang needs Clang"; "add --clang with one of {known}");
        }
        return Ok(None);
    };
    let Some(clang) = catalog.clangs.iter().rfind(|clang| clang.version.major() == major) else {
        refuse!("there is no Clang {major}"; "choose one of {known}");
    };
    if let Some(arch) = choices.arch.filter(|arch| *arch != Arch::X86_64) {
        refuse!("Clang is offered only for x86_64, not {arch}"; "drop --clang to use GCC");
    }
    if let Some(cuda) = cuda.filter(|cuda| cuda.locked.version.series() > clang.newest_cuda) {
        refuse!(
            "Clang {major} works with CUDA up to {}, not {}", clang.newest_cuda, cuda.locked.version.series();
            "use an older CUDA, or drop --clang to use GCC"
        );
    }
    Ok(Some(clang))
}
