//! Chooses the compiler and the C++ runtime.
//!
//! Every toolchain has a GCC, because Clang uses GCC's libraries. The C++ library is either that GCC's own or, with
//! a devtoolset, the target's, which comes from RPMs.

use anyhow::Result;

use super::cuda::ChosenCuda;
use super::tensorflow::Preset;
use super::{Notes, Question};
use crate::base::error::refuse;
use crate::base::names::Arch;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::{Clang, CxxAbi, Gcc, Offers, Tools};
use crate::toolchain::choices::{CudaCompiler, CxxRuntime};
use crate::toolchain::spec::Compiler;

pub struct ChosenCompiler {
    pub spec: Compiler,
    /// The archives that the chosen GCC and Clang have for components, by their role.
    pub offers: Offers,
}

struct ChosenGcc<'a> {
    gcc: &'a Gcc,
    reason: String,
}

/// The newest major version of GCC that something wants or accepts.
struct GccLimit {
    major: u32,
    reason: &'static str,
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
    let uses_devtoolset = wants_devtoolset(question, abi)?;
    let offered: Vec<&Gcc> = catalog
        .gccs_for(choices.arch.unwrap_or_default())
        .filter(|gcc| !uses_devtoolset || target.devtoolsets.contains(&gcc.version.major()))
        .collect();
    let ChosenGcc { gcc, reason } = match choices.devtoolset.or(choices.gcc) {
        Some(major) => {
            let gcc = named_gcc(question, &offered, major, uses_devtoolset)?;
            ChosenGcc { gcc, reason: "you asked for it".into() }
        }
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
    if uses_devtoolset && choices.devtoolset.is_none() {
        notes.reasons.push(format!("devtoolset-{major}: without --cxx-runtime, the old string ABI comes from one"));
    }

    let loads_on_target = |oldest_glibc: Option<Version>| oldest_glibc.is_none_or(|oldest| oldest <= target.glibc);
    let sanitizer_glibc = match clang {
        Some(clang) => clang.sanitizer_glibc,
        None => gcc.sanitizer_glibc,
    };
    // The sanitizers' RPMs have names such as `devtoolset-9-libasan-devel`.
    let has_sanitizer_rpm = choices.packages.iter().any(|package| package.ends_with("san-devel"));
    let gcc_holds_sanitizers = gcc.static_extras;
    let has_sanitizer_libraries = clang.is_some() || gcc_holds_sanitizers || has_sanitizer_rpm;
    let openmp_glibc = clang.and_then(|clang| clang.openmp_glibc);
    let spec = Compiler {
        gcc: gcc.version,
        clang: clang.map(|clang| clang.version),
        devtoolset: if uses_devtoolset { Some(major) } else { None },
        shared_runtime: choices.cxx_runtime == Some(CxxRuntime::Shared),
        // This setting is for GCC's own C++ library. A devtoolset's library has only the old string ABI anyway.
        old_strings: !uses_devtoolset && abi == Some(CxxAbi::Old),
        cxx_headers: gcc.cxx_headers.clone(),
        gold: tools.gold,
        sanitizers: has_sanitizer_libraries && loads_on_target(sanitizer_glibc),
        openmp: loads_on_target(openmp_glibc),
    };
    let mut offers = gcc.offers();
    if let Some(clang) = clang {
        offers.extend(clang.offers());
    }
    Ok(ChosenCompiler { spec, offers })
}

/// The offered GCC with the major version that `--gcc` or `--devtoolset` names. If several GCCs have that
/// major version, the last in the catalog wins.
fn named_gcc<'a>(question: &Question, offered: &[&'a Gcc], major: u32, uses_devtoolset: bool) -> Result<&'a Gcc> {
    let majors = text::list(offered.iter().map(|gcc| gcc.version.major()));
    match offered.iter().rfind(|gcc| gcc.version.major() == major) {
        Some(gcc) => Ok(gcc),
        None if uses_devtoolset => refuse!(
            "{} has no devtoolset-{major}", question.target.name;
            "choose one of {majors}, or get the old string ABI with --gcc {major} --cxx-abi old --cxx-runtime static"
        ),
        None => refuse!(
            "there is no GCC {major} for {}", question.choices.arch.unwrap_or_default();
            "choose one of {majors}"
        ),
    }
}

/// The newest offered GCC that is within every limit. If none is old enough, the first offered GCC.
fn fitting_gcc<'a>(
    question: &Question,
    offered: &[&'a Gcc],
    preset: Option<&Preset>,
    clang: Option<&Clang>,
    cuda: Option<&ChosenCuda>,
) -> Result<ChosenGcc<'a>> {
    // A site's catalog comes after the built-in catalog, so the site's default wins.
    let defaults = question.catalog.gccs_for(question.choices.arch.unwrap_or_default()).filter(|gcc| gcc.default);
    let default = defaults.last().map(|gcc| gcc.version);
    let limit = tightest_limit(default, preset, clang, cuda);

    let old_enough = offered.iter().filter(|gcc| limit.as_ref().is_none_or(|limit| gcc.version.major() <= limit.major));
    let newest = old_enough.max_by_key(|gcc| {
        // Among the releases of one major version, the default wins over a newer release.
        let is_default = Some(gcc.version) == default;
        (gcc.version.major(), is_default, gcc.version)
    });
    let Some(gcc) = newest.or(offered.first()) else {
        refuse!("the catalog has no compiler for this target"; "see `sysroot-forge list`");
    };
    let reason = match limit {
        None => "the newest".into(),
        Some(GccLimit { major, reason }) if major == gcc.version.major() => reason.into(),
        Some(GccLimit { major, reason }) => format!("of those offered here, the nearest to {major}, which is {reason}"),
    };
    Ok(ChosenGcc { gcc, reason })
}

/// The lowest limit on GCC's major version. One limit is the preferred GCC, which the preset, or else Clang, or else
/// the catalog names. With CUDA, nvcc adds further limits.
fn tightest_limit(
    default: Option<Version>,
    preset: Option<&Preset>,
    clang: Option<&Clang>,
    cuda: Option<&ChosenCuda>,
) -> Option<GccLimit> {
    let mut limits = Vec::new();
    if let Some(preset) = preset {
        limits.push(GccLimit { major: preset.release.gcc, reason: "that TensorFlow's preset" });
    } else if let Some(clang) = clang {
        limits.push(GccLimit { major: clang.gcc, reason: "the C++ library that goes with that Clang" });
    } else if let Some(default) = default {
        limits.push(GccLimit { major: default.major(), reason: "the catalog's default" });
    }
    if let Some(cuda) = cuda {
        limits.push(GccLimit { major: cuda.newest_gcc, reason: "the newest that this nvcc accepts" });
        if let Some(clang) = clang {
            let reason = "the newest whose headers nvcc can read with Clang";
            limits.push(GccLimit { major: clang.gcc_with_cuda, reason });
        }
    }
    limits.into_iter().min_by_key(|limit| limit.major)
}

/// Whether the toolchain uses a devtoolset, which `--devtoolset` asks for, and which the old string ABI implies
/// unless `--cxx-runtime` is given. Flags that contradict a devtoolset are refused.
fn wants_devtoolset(question: &Question, abi: Option<CxxAbi>) -> Result<bool> {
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

/// The Clang that `--clang` names, or that the TensorFlow preset needs with this CUDA. `None` means that GCC
/// compiles.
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
