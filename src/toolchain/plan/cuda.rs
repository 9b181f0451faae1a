//! Chooses the CUDA toolkit and its GPU architectures.
//!
//! The toolkit is either pinned, which means that `make` downloads it, or installed on the host. In both cases the
//! catalog's era for its version says which GCC, glibc and GPUs it works with.

use anyhow::{Context, Result};

use super::tensorflow::Preset;
use super::{Notes, Question, cuda_libraries};
use crate::base::error::refuse;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::{CudaEra, CudaRelease, GpuArch, Offers};
use crate::fetch::Role;
use crate::toolchain::choices::{Addon, CudaChoice, CudaCompiler};
use crate::toolchain::spec::{AddonPlace, Cuda};

pub struct ChosenCuda {
    pub spec: Cuda,
    pub newest_gcc: u32,
    pub offers: Offers,
}

pub fn choose(question: &Question, preset: Option<&Preset>, notes: &mut Notes) -> Result<Option<ChosenCuda>> {
    let Question { choices, found, .. } = *question;
    if !choices.addons.is_empty() && found.toolkit.is_none() {
        refuse!("--cudnn and --nccl add to an installed CUDA toolkit"; "name its folder too, as in --cuda /usr/local/cuda, or download them with --cuda-libraries");
    }
    let mut offers = Offers::new();
    let mut path = None;
    let version = match &choices.cuda {
        None => return Ok(None),
        Some(CudaChoice::Pinned(wanted)) => {
            let pinned = find_pinned(question, preset, *wanted)?;
            notes.reasons.push(format!("CUDA {}: the newest pinned {wanted} that fits", pinned.release));
            offers = pinned.offers();
            pinned.release
        }
        Some(CudaChoice::Installed(folder)) => {
            let version = found.toolkit.as_ref().context("the toolkit was not inspected")?.version;
            notes.reasons.push(format!("CUDA {version}: it is installed in {}", folder.display()));
            path = Some(folder.clone());
            version
        }
    };
    let era = find_era(question, version)?;
    check_libraries_load(question, era, version, notes)?;
    let builds = cuda_libraries::choose(question, preset, version, notes)?;
    let library_archives = builds.iter().flat_map(|build| build.archives.clone()).collect();
    offers.insert(Role::named("cuda-library"), library_archives);

    let compiler = choices.cuda_compiler.unwrap_or(CudaCompiler::Nvcc);
    let mut addons = found.toolkit.as_ref().map(|toolkit| toolkit.addons.clone()).unwrap_or_default();
    for addon in [Addon::Cudnn, Addon::Nccl] {
        if let Some(downloaded) = builds.iter().find(|build| &*build.library == addon.name()) {
            addons.insert(addon, AddonPlace { major: downloaded.version.major(), path: None });
        }
    }
    let libraries = builds.iter().map(|build| (build.library.clone(), build.version)).collect();
    let gpu_archs = choose_gpus(question, era, version)?;
    let mut spec = Cuda { version, path, compiler, gpu_archs, addons, libraries };
    if let Some(preset) = preset {
        preset.fit_cuda(question, &mut spec, &mut notes.warnings)?;
    }
    let chosen_by = if choices.gpu_archs.is_empty() { "the usual ones for this CUDA" } else { "from --gpu-arch" };
    notes.reasons.push(format!("GPUs {}: {chosen_by}", text::list(&spec.gpu_archs)));
    let newest_gcc = found.toolkit.as_ref().and_then(|toolkit| toolkit.newest_gcc).unwrap_or(era.newest_gcc);
    Ok(Some(ChosenCuda { spec, newest_gcc, offers }))
}

/// The toolkit's shared libraries by name, each with the glibc that it needs.
fn glibc_needs(question: &Question, era: &CudaEra, version: Version) -> Vec<(String, Version)> {
    let Question { choices, found, .. } = *question;
    if let Some(toolkit) = &found.toolkit {
        return Vec::from_iter(toolkit.libraries.clone());
    }
    let mut needs = vec![(format!("libcudart.so.{}", version.major()), era.cudart_glibc)];
    // The libraries that `--cuda-libraries` names are checked one by one when their builds are chosen.
    if choices.tensorflow.is_some() || choices.cuda_libraries.is_empty() {
        needs.push(("NVIDIA's cuBLAS and cuDNN".to_owned(), era.library_glibc));
    }
    needs
}

/// Warns of the shared libraries that cannot load on the target. TensorFlow needs them, so a preset is refused.
fn check_libraries_load(question: &Question, era: &CudaEra, version: Version, notes: &mut Notes) -> Result<()> {
    let Question { catalog, target, choices, .. } = *question;
    let libraries = glibc_needs(question, era, version);
    let too_new = libraries.iter().filter(|(_, glibc)| *glibc > target.glibc);
    let too_new = text::list(too_new.map(|(name, glibc)| format!("{name} (glibc {glibc})")));
    if too_new.is_empty() {
        return Ok(());
    }
    let (series, name, glibc) = (version.series(), &target.name, target.glibc);
    let problem = format!("these libraries of CUDA {series} cannot load on {name}, which has glibc {glibc}: {too_new}");
    if choices.tensorflow.is_some() {
        let first_unfit = catalog.cuda_eras.iter().find(|era| era.library_glibc > glibc);
        let older = match first_unfit.filter(|era| era.from <= version) {
            Some(era) => format!("a CUDA before {}", era.from),
            None => "older builds of them".into(),
        };
        refuse!("{problem}"; "TensorFlow needs them: use {older}, or a newer target");
    }
    notes.warnings.push(format!("{problem}. Programs that use only the static cudart are not affected"));
    Ok(())
}

/// The newest downloadable release that starts with `wanted`. With a TensorFlow preset, a release that TensorFlow
/// accepts and whose libraries load on the target wins over a newer release.
fn find_pinned<'a>(question: &Question<'a>, preset: Option<&Preset>, wanted: Version) -> Result<&'a CudaRelease> {
    // A CUDA that is too old for every compiler is refused for that reason, since installing it would not help.
    find_era(question, wanted)?;
    let libraries_load = |cuda: &CudaRelease| {
        find_era(question, cuda.release).is_ok_and(|era| era.library_glibc <= question.target.glibc)
    };
    let preset_accepts = |cuda: &CudaRelease| preset.is_none_or(|preset| preset.accepts_cuda(cuda.release));
    let works = |cuda: &&CudaRelease| preset_accepts(cuda) && (preset.is_none() || libraries_load(cuda));

    let matching = question.catalog.cudas.iter().filter(|cuda| cuda.release.starts_with(wanted));
    let best = matching.max_by_key(|cuda| (works(cuda), cuda.release));
    let problem = match (best, preset) {
        (Some(cuda), Some(preset)) if !preset_accepts(cuda) => {
            format!("TensorFlow {} cannot download CUDA {}, the release pinned here", preset.version, cuda.release)
        }
        (Some(cuda), _) => return Ok(cuda),
        (None, _) => format!("CUDA {wanted} cannot be downloaded"),
    };
    let working = question.catalog.cudas.iter().filter(works);
    let working = text::list(working.map(|cuda| cuda.release.series()));
    let choose = if working.is_empty() { String::new() } else { format!("choose one of {working}, or ") };
    refuse!("{problem}"; "{choose}install it and pass its folder: --cuda /usr/local/cuda-{wanted}")
}

fn find_era<'a>(question: &Question<'a>, version: Version) -> Result<&'a CudaEra> {
    match question.catalog.cuda_era(version) {
        Some(era) => Ok(era),
        None => refuse!(
            "no pinned compiler fits CUDA {version}: its nvcc rejects GCC 7, the oldest here";
            "use CUDA 9.2 or later"
        ),
    }
}

/// The GPUs of `--gpu-arch`, or else the era's usual GPUs. A GPU that this CUDA does not know is refused.
fn choose_gpus(question: &Question, era: &CudaEra, version: Version) -> Result<Vec<GpuArch>> {
    let mut archs = question.choices.gpu_archs.clone();
    if archs.is_empty() {
        archs.clone_from(&era.gpu_archs);
        // PTX for the newest GPU lets GPUs that came after this CUDA run the code.
        if let Some(newest) = era.gpu_archs.last() {
            archs.push(newest.as_ptx());
        }
    }
    let known = known_gpus(question, era, version);
    if let Some(arch) = archs.iter().find(|arch| !known.contains(&arch.as_machine_code())) {
        refuse!("CUDA {} cannot compile for {arch}", version.series(); "it knows {}", text::list(known));
    }
    archs.sort();
    archs.dedup();
    Ok(archs)
}

/// The GPUs for which this version of CUDA can make machine code.
fn known_gpus(question: &Question, era: &CudaEra, version: Version) -> Vec<GpuArch> {
    let gpus = &question.catalog.gpus;
    let mut known = Vec::new();
    for gpu in gpus {
        if gpu.cuda_from <= version && gpu.cuda_before.is_none_or(|end| version < end) {
            known.extend_from_slice(&gpu.archs);
        }
    }

    // A site's catalog may describe a CUDA whose GPUs are newer than every listed GPU.
    let listed = gpus.iter().flat_map(|gpu| &gpu.archs);
    let newest_listed = listed.map(|arch| arch.number).max().unwrap_or(0);
    for arch in question.choices.gpu_archs.iter().chain(&era.gpu_archs) {
        if arch.number > newest_listed {
            known.push(arch.as_machine_code());
        }
    }

    let (oldest, newest) = era.gpu_range;
    known.retain(|arch| (oldest..=newest).contains(&arch.number));
    known.sort();
    known.dedup();
    known
}
