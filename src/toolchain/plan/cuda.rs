//! Chooses the CUDA toolkit and its GPU architectures.

use anyhow::{Context, Result};

use super::tensorflow::Preset;
use super::{Notes, Question, cuda_libraries};
use crate::base::error::refuse;
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::{CudaEra, CudaRelease, Offers};
use crate::fetch::Role;
use crate::toolchain::choices::{Addon, CudaChoice, CudaCompiler, GpuArch};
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
    let (version, path, mut offers) = match &choices.cuda {
        None => return Ok(None),
        Some(CudaChoice::Pinned(wanted)) => {
            let pinned = find_pinned(question, preset, *wanted)?;
            notes.reasons.push(format!("CUDA {}: the newest pinned {wanted} that fits", pinned.release));
            (pinned.release, None, pinned.offers())
        }
        Some(CudaChoice::Installed(path)) => {
            let version = found.toolkit.as_ref().context("the toolkit was not inspected")?.version;
            notes.reasons.push(format!("CUDA {version}: it is installed in {}", path.display()));
            (version, Some(path.clone()), Offers::new())
        }
    };
    let era = find_era(question, version)?;
    check_libraries_load(question, era, version, notes)?;
    let builds = cuda_libraries::choose(question, preset, version, notes)?;
    offers.insert(Role::named("cuda-library"), builds.iter().flat_map(|build| build.archives.clone()).collect());

    let compiler = choices.cuda_compiler.unwrap_or(CudaCompiler::Nvcc);
    let mut addons = found.toolkit.as_ref().map(|toolkit| toolkit.addons.clone()).unwrap_or_default();
    for addon in [Addon::Cudnn, Addon::Nccl] {
        let downloaded = builds.iter().find(|build| *build.library == *addon.to_string());
        addons.extend(downloaded.map(|build| (addon, AddonPlace { major: build.version.major(), path: None })));
    }
    let libraries = builds.iter().map(|build| (build.library.clone(), build.version)).collect();
    let mut spec = Cuda { version, path, compiler, gpu_archs: gpu_archs(question, era, version)?, addons, libraries };
    if let Some(preset) = preset {
        preset.fit_cuda(question, &mut spec, &mut notes.warnings)?;
    }
    let chosen_by = if choices.gpu_archs.is_empty() { "the usual ones for this CUDA" } else { "from --gpu-arch" };
    notes.reasons.push(format!("GPUs {}: {chosen_by}", text::list(&spec.gpu_archs)));
    let newest_gcc = found.toolkit.as_ref().and_then(|toolkit| toolkit.newest_gcc).unwrap_or(era.newest_gcc);
    Ok(Some(ChosenCuda { spec, newest_gcc, offers }))
}

fn check_libraries_load(question: &Question, era: &CudaEra, version: Version, notes: &mut Notes) -> Result<()> {
    let Question { catalog, target, choices, found } = *question;
    let cudart = (format!("libcudart.so.{}", version.major()), era.cudart_glibc);
    let libraries = match &found.toolkit {
        Some(toolkit) => toolkit.libraries.clone().into_iter().collect(),
        // Each of --cuda-libraries is checked for itself.
        None if choices.tensorflow.is_none() && !choices.cuda_libraries.is_empty() => vec![cudart],
        None => vec![cudart, ("NVIDIA's cuBLAS and cuDNN".to_owned(), era.library_glibc)],
    };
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

fn find_pinned<'a>(question: &Question<'a>, preset: Option<&Preset>, wanted: Version) -> Result<&'a CudaRelease> {
    find_era(question, wanted)?;
    let libraries_load = |cuda: &CudaRelease| {
        find_era(question, cuda.release).is_ok_and(|era| era.library_glibc <= question.target.glibc)
    };
    let is_known = |cuda: &CudaRelease| preset.is_none_or(|preset| preset.accepts_cuda(cuda.release));
    let works = |cuda: &&CudaRelease| is_known(cuda) && (preset.is_none() || libraries_load(cuda));

    let matching = question.catalog.cudas.iter().filter(|cuda| cuda.release.starts_with(wanted));
    let problem = match (matching.max_by_key(|cuda| (works(cuda), cuda.release)), preset) {
        (Some(cuda), Some(preset)) if !is_known(cuda) => {
            format!("TensorFlow {} cannot download CUDA {}, the release pinned here", preset.version, cuda.release)
        }
        (Some(cuda), _) => return Ok(cuda),
        (None, _) => format!("CUDA {wanted} cannot be downloaded"),
    };
    let working = text::list(question.catalog.cudas.iter().filter(works).map(|cuda| cuda.release.series()));
    let choose = if working.is_empty() { String::new() } else { format!("choose one of {working}, or ") };
    refuse!("{problem}"; "{choose}install it and pass its folder: --cuda /usr/local/cuda-{wanted}")
}

fn find_era<'a>(question: &Question<'a>, version: Version) -> Result<&'a CudaEra> {
    match question.catalog.cuda_eras.iter().rfind(|era| era.from <= version) {
        Some(era) => Ok(era),
        None => refuse!(
            "no pinned compiler fits CUDA {version}: its nvcc rejects GCC 7, the oldest here";
            "use CUDA 9.2 or later"
        ),
    }
}

fn gpu_archs(question: &Question, era: &CudaEra, version: Version) -> Result<Vec<GpuArch>> {
    let mut archs = question.choices.gpu_archs.clone();
    if archs.is_empty() {
        archs.clone_from(&era.gpu_archs);
        // PTX for the newest lets GPUs that came after this CUDA run the code.
        archs.extend(era.gpu_archs.last().map(|newest| GpuArch { ptx: true, ..*newest }));
    }
    let known = known_gpus(question, era, version);
    if let Some(arch) = archs.iter().find(|arch| !known.contains(&GpuArch { ptx: false, ..**arch })) {
        refuse!("CUDA {} cannot compile for {arch}", version.series(); "it knows {}", text::list(known));
    }
    archs.sort();
    archs.dedup();
    Ok(archs)
}

fn known_gpus(question: &Question, era: &CudaEra, version: Version) -> Vec<GpuArch> {
    let gpus = &question.catalog.gpus;
    let in_this_cuda =
        gpus.iter().filter(|gpu| gpu.cuda_from <= version && gpu.cuda_before.is_none_or(|end| version < end));
    let mut known: Vec<GpuArch> = in_this_cuda.flat_map(|gpu| gpu.archs.clone()).collect();
    // A site's catalog may describe a CUDA whose GPUs are newer than all that are listed.
    let (oldest, newest) = era.gpu_range;
    let newest_listed = gpus.iter().flat_map(|gpu| &gpu.archs).map(|arch| arch.number).max().unwrap_or(0);
    let is_newer = |arch: &&GpuArch| arch.number > newest_listed;
    let newer = question.choices.gpu_archs.iter().chain(&era.gpu_archs).filter(is_newer);
    known.extend(newer.map(|arch| GpuArch { ptx: false, ..*arch }));
    known.retain(|arch| (oldest..=newest).contains(&arch.number));
    known.sort();
    known.dedup();
    known
}
