//! Chooses the compiler and the C++ runtime.

use anyhow::Result;

use super::cuda::ChosenCuda;
use super::tensorflow::Preset;
use super::{Notes, Question};
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::text;
use crate::catalog::{Clang, Gcc, Offers, Tools};
use crate::toolchain::choices::{CudaCompiler, CxxAbi, CxxRuntime};
use crate::toolchain::spec::Compiler;

pub struct ChosenCompiler {
    pub spec: Compiler,
    pub offers: Offers,
}

pub fn choose(
    question: &Question,
    tools: &Tools,
    preset: Option<&Preset>,
    cuda: Option<&ChosenCuda>,
    notes: &mut Notes,
) -> Result<ChosenCompiler> {
    let Question { catalog, target, choices, .. } = *question;
    let clang = choose_clang(question, preset, cuda, notes)?;
    let abi = choices.cxx_abi.or(preset.map(|preset| preset.release.cxx_abi));
    let from_rpms = wants_rpms(question, abi)?;
    let offered: Vec<&Gcc> = catalog
        .gccs_for(choices.arch.unwrap_or_default())
        .filter(|gcc| !from_rpms || target.devtoolsets.contains(&gcc.version.major()))
        .collect();
    let (gcc, reason) = match choices.devtoolset.or(choices.gcc) {
        Some(major) => (named_gcc(question, &offered, major, from_rpms)?, "you asked for it".into()),
        None => fitting_gcc(question, &offered, preset, clang, cuda)?,
    };
    let major = gcc.version.major();
    if let Some(cuda) = cuda.filter(|cuda| major > cuda.newest_gcc) {
        refuse!(
            "nvcc {} accepts GCC up to {}, not {major}", cuda.spec.version.series(), cuda.newest_gcc;
            "leave the compiler out and `make` picks one that fits, or use a newer CUDA"
        );
    }
    notes.reasons.push(format!("GCC {}: {reason}", gcc.version));
    if from_rpms && choices.devtoolset.is_none() {
        notes.reasons.push(format!("devtoolset-{major}: without --cxx-runtime, the old string ABI comes from one"));
    }

    let has_package = |suffix: &str| choices.packages.iter().any(|package| package.ends_with(suffix));
    let sanitizer_glibc = clang.map_or(gcc.sanitizer_glibc, |clang| clang.sanitizer_glibc);
    let sanitizers_link = sanitizer_glibc.is_none_or(|oldest| oldest <= target.glibc);
    let spec = Compiler {
        gcc: gcc.version,
        clang: clang.map(|clang| clang.version),
        devtoolset: from_rpms.then_some(major),
        shared_runtime: choices.cxx_runtime == Some(CxxRuntime::Shared),
        old_strings: !from_rpms && abi == Some(CxxAbi::Old),
        cxx_headers: gcc.cxx_headers.clone(),
        gold: tools.gold,
        sanitizers: sanitizers_link && (clang.is_some() || gcc.static_extras || has_package("san-devel")),
        openmp: clang.and_then(|clang| clang.openmp_glibc).is_none_or(|oldest| oldest <= target.glibc),
    };
    let offers = gcc.offers().into_iter().chain(clang.into_iter().flat_map(Clang::offers)).collect();
    Ok(ChosenCompiler { spec, offers })
}

fn named_gcc<'a>(question: &Question, offered: &[&'a Gcc], major: u32, from_rpms: bool) -> Result<&'a Gcc> {
    let majors = text::list(offered.iter().map(|gcc| gcc.version.major()));
    match offered.iter().rfind(|gcc| gcc.version.major() == major) {
        Some(gcc) => Ok(gcc),
        None if from_rpms => refuse!(
            "{} has no devtoolset-{major}", question.target.name;
            "choose one of {majors}, or get the old string ABI with --gcc {major} --cxx-abi old --cxx-runtime static"
        ),
        None => refuse!(
            "there is no GCC {major} for {}", question.choices.arch.unwrap_or_default();
            "choose one of {majors}"
        ),
    }
}

/// The newest GCC that is within every limit, and the reason for it.
fn fitting_gcc<'a>(
    question: &Question,
    offered: &[&'a Gcc],
    preset: Option<&Preset>,
    clang: Option<&Clang>,
    cuda: Option<&ChosenCuda>,
) -> Result<(&'a Gcc, String)> {
    // A site's catalog comes after the built-in one, so its default wins.
    let defaults = question.catalog.gccs_for(question.choices.arch.unwrap_or_default()).filter(|gcc| gcc.default);
    let default = defaults.last().map(|gcc| gcc.version);
    let wish = preset
        .map(|preset| (preset.release.gcc, "that TensorFlow's preset"))
        .or(clang.map(|clang| (clang.gcc, "the C++ library that goes with that Clang")))
        .or(default.map(|version| (version.major(), "the catalog's default")));
    let limits = [
        wish,
        cuda.map(|cuda| (cuda.newest_gcc, "the newest that this nvcc accepts")),
        cuda.and(clang).map(|clang| (clang.gcc_with_cuda, "the newest whose headers nvcc can read with Clang")),
    ];
    let (limit, reason) =
        limits.into_iter().flatten().min_by_key(|(major, _)| *major).unwrap_or((u32::MAX, "the newest"));

    let old_enough = offered.iter().filter(|gcc| gcc.version.major() <= limit);
    let nearest = old_enough.max_by_key(|gcc| (gcc.version.major(), Some(gcc.version) == default, gcc.version));
    match nearest.or(offered.first()) {
        Some(gcc) if gcc.version.major() == limit || limit == u32::MAX => Ok((gcc, reason.into())),
        Some(gcc) => Ok((gcc, format!("of those offered here, the nearest to {limit}, which is {reason}"))),
        None => refuse!("the catalog has no compiler for this target"; "see `sysroot-forge list`"),
    }
}

fn wants_rpms(question: &Question, abi: Option<CxxAbi>) -> Result<bool> {
    let Question { target, choices, .. } = *question;
    if let Some(number) = choices.devtoolset {
        if choices.cxx_abi == Some(CxxAbi::New) {
            refuse!(
                "--devtoolset has only the old string ABI: the target's libstdc++.so.6 predates the new one";
                "drop --cxx-abi new, or use --gcc {number} instead of --devtoolset"
            );
        }
        if let Some(runtime) = choices.cxx_runtime {
            refuse!(
                "--devtoolset uses the target's own C++ library, and --cxx-runtime {runtime} a private one";
                "drop one of them; --gcc {number} --cxx-abi old --cxx-runtime {runtime} has the same ABI"
            );
        }
        if let Some(gcc) = choices.gcc.filter(|gcc| *gcc != number) {
            refuse!("devtoolset-{number}'s C++ library needs GCC {number}, not {gcc}"; "drop --gcc");
        }
    }
    let wanted = choices.devtoolset.is_some() || (abi == Some(CxxAbi::Old) && choices.cxx_runtime.is_none());
    let arch = choices.arch.unwrap_or_default();
    if wanted && (target.devtoolsets.is_empty() || arch != Arch::X86_64) {
        refuse!(
            "{} on {arch} has no devtoolset", target.name;
            "for the old string ABI, use --cxx-abi old --cxx-runtime static, without --devtoolset"
        );
    }
    Ok(wanted)
}

fn choose_clang<'a>(
    question: &Question<'a>,
    preset: Option<&Preset>,
    cuda: Option<&ChosenCuda>,
    notes: &mut Notes,
) -> Result<Option<&'a Clang>> {
    let Question { catalog, choices, .. } = *question;
    let names_gcc = choices.gcc.is_some() || choices.devtoolset.is_some();
    let presets_clang = match (preset, cuda) {
        (Some(preset), Some(cuda)) if !names_gcc => preset.clang_in_place_of_gcc(&cuda.spec),
        _ => None,
    };
    let known = text::list(catalog.clangs.iter().map(|clang| clang.version.major()));
    let (major, reason) = match (choices.clang, presets_clang) {
        (Some(major), _) => (major, "you asked for it"),
        (None, Some(major)) => (major, "this nvcc cannot compile that TensorFlow's headers with GCC"),
        (None, None) if choices.cuda_compiler == Some(CudaCompiler::Clang) && cuda.is_some() => {
            refuse!("--cuda-compiler clang needs Clang"; "add --clang with one of {known}")
        }
        (None, None) => return Ok(None),
    };
    let Some(clang) = catalog.clangs.iter().rfind(|clang| clang.version.major() == major) else {
        refuse!("there is no Clang {major}"; "choose one of {known}");
    };
    if let Some(cuda) = cuda.filter(|cuda| cuda.spec.version.series() > clang.newest_cuda) {
        refuse!(
            "Clang {major} works with CUDA up to {}, not {}", clang.newest_cuda, cuda.spec.version.series();
            "use an older CUDA, or drop --clang to use GCC"
        );
    }
    notes.reasons.push(format!("Clang {}: {reason}", clang.version));
    Ok(Some(clang))
}
