//! Chooses the CUDA toolkit and its GPU architectures.

use anyhow::{Context, Result};

use super::Request;
use super::tensorflow::Preset;
use crate::base::error::refuse;
use crate::base::names::{Arch, Name};
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::{CudaEra, CudaRelease};
use crate::lock::{Cuda, CudaChoice, CudaCompiler, GpuArch};

pub struct ChosenCuda<'a> {
    pub locked: Cuda,
    pub newest_gcc: u32,
    pub archives: &'a [Name],
}

pub fn choose<'a>(
    request: &Request<'a>,
    preset: Option<&Preset>,
    warnings: &mut Vec<String>,
) -> Result<Option<ChosenCuda<'a>>> {
    let Request { catalog, target, choices, found } = *request;
    if !choices.addons.is_empty() && found.toolkit.is_none() {
        refuse!("--cudnn and --nccl add to an installed CUDA toolkit"; "name its folder too: --cuda /usr/local/cuda");
    }
    let Some(choice) = &choices.cuda else { return Ok(None) };
    if let Some(arch) = choices.arch.filter(|arch| *arch != Arch::X86_64) {
        refuse!("CUDA is offered only for x86_64, not {arch}"; "drop --cuda or --arch");
    }
    let (version, path, archives) = match choice {
        CudaChoice::Pinned(wanted) => {
            let pinned = find_pinned(request, preset, *wanted)?;
            (pinned.release, None, pinned.archives.as_slice())
        }
        CudaChoice::Installed(path) => (
            found.toolkit.as_ref().context("the toolkit was not inspected")?.version,
            Some(path.clone()),
            [].as_slice(),
        ),
    };
    let era = find_era(request, version)?;

    let too_new: Vec<String> = match &found.toolkit {
        Some(toolkit) => toolkit.libraries.iter().map(|(name, glibc)| (name.clone(), *glibc)).collect(),
        None => vec![
            (format!("libcudart.so.{}", version.major()), era.cudart_glibc),
            ("NVIDIA's cuBLAS and cuDNN".to_owned(), era.library_glibc),
        ],
    }
    .into_iter()
    .filter(|(_, glibc)| *glibc > target.glibc)
    .map(|(name, glibc)| format!("{name} (glibc {glibc})"))
    .collect();
    if !too_new.is_empty() {
        let problem = format!(
            "these libraries of CUDA {} cannot load on {}, which has glibc {}: {}",
            version.series(),
            target.name,
            target.glibc,
            text::list(too_new)
        );
        if choices.tensorflow.is_some() {
            let first_unfit = catalog.cuda_eras.iter().find(|era| era.library_glibc > target.glibc);
            let older = match first_unfit.filter(|era| era.from <= version) {
                Some(era) => format!("a CUDA before {}", era.from),
                None => "older builds of them".into(),
            };
            refuse!("{problem}"; "TensorFlow needs them: use {older}, or a newer target");
        }
        warnings.push(format!("{problem}. Programs that use only the static cudart are not affected"));
    }

    let compiler = choices.cuda_compiler.unwrap_or(CudaCompiler::Nvcc);
    let addons = found.toolkit.as_ref().map(|toolkit| toolkit.addons.clone()).unwrap_or_default();
    let mut locked = Cuda { version, path, compiler, gpu_archs: gpu_archs(request, era, version)?, addons };
    if let Some(preset) = preset {
        preset.fit_cuda(request, &mut locked, warnings)?;
    }
    let newest_gcc = found.toolkit.as_ref().and_then(|toolkit| toolkit.newest_gcc).unwrap_or(era.newest_gcc);
    Ok(Some(ChosenCuda { locked, newest_gcc, archives }))
}

fn find_pinned<'a>(request: &Request<'a>, preset: Option<&Preset>, wanted: Version) -> Result<&'a CudaRelease> {
    find_era(request, wanted)?;
    let libraries_load =
        |cuda: &CudaRelease| find_era(request, cuda.release).is_ok_and(|era| era.library_glibc <= request.target.glibc);
    let is_known = |cuda: &CudaRelease| preset.is_none_or(|preset| preset.accepts_cuda(cuda.release));
    let works = |cuda: &&CudaRelease| is_known(cuda) && (preset.is_none() || libraries_load(cuda));

    let matching = request.catalog.cudas.iter().filter(|cuda| cuda.release.starts_with(wanted));
    let problem = match (matching.max_by_key(|cuda| (works(cuda), cuda.release)), preset) {
        (Some(cuda), Some(preset)) if !is_known(cuda) => {
            format!("TensorFlow {} cannot download CUDA {}, the release pinned here", preset.version, cuda.release)
        }
        (Some(cuda), _) => return Ok(cuda),
        (None, _) => format!("CUDA {wanted} cannot be downloaded"),
    };
    let working = text::list(request.catalog.cudas.iter().filter(works).map(|cuda| cuda.release.series()));
    let choose = if working.is_empty() { String::new() } else { format!("choose one of {working}, or ") };
    refuse!("{problem}"; "{choose}install it and pass its folder: --cuda /usr/local/cuda-{wanted}")
}

fn find_era<'a>(request: &Request<'a>, version: Version) -> Result<&'a CudaEra> {
    match request.catalog.cuda_eras.iter().rfind(|era| era.from <= version) {
        Some(era) => Ok(era),
        None => refuse!(
            "no pinned compiler fits CUDA {version}: its nvcc rejects GCC 7, the oldest here";
            "use CUDA 9.2 or later"
        ),
    }
}

fn gpu_archs(request: &Request, era: &CudaEra, version: Version) -> Result<Vec<GpuArch>> {
    let mut archs = request.choices.gpu_archs.clone();
    if archs.is_empty() {
        archs.clone_from(&era.gpu_archs);
        // PTX for the newest lets GPUs that came after this CUDA run the code.
        archs.extend(era.gpu_archs.last().map(|newest| GpuArch { ptx: true, ..*newest }));
    }
    let known = known_gpus(request, era, version);
    if let Some(arch) = archs.iter().find(|arch| !known.contains(&GpuArch { ptx: false, ..**arch })) {
        refuse!("CUDA {} cannot compile for {arch}", version.series(); "it knows {}", text::list(known));
    }
    archs.sort();
    archs.dedup();
    Ok(archs)
}

fn known_gpus(request: &Request, era: &CudaEra, version: Version) -> Vec<GpuArch> {
    let gpus = &request.catalog.gpus;
    let in_this_cuda =
        gpus.iter().filter(|gpu| gpu.cuda_from <= version && gpu.cuda_before.is_none_or(|end| version < end));
    let mut known: Vec<GpuArch> = in_this_cuda.flat_map(|gpu| gpu.archs.clone()).collect();
    // A site's catalog may describe a CUDA whose GPUs are newer than all that are listed.
    let (oldest, newest) = era.gpu_range;
    let newest_listed = gpus.iter().flat_map(|gpu| &gpu.archs).map(|arch| arch.number).max().unwrap_or(0);
    let is_newer = |arch: &&GpuArch| arch.number > newest_listed;
    let newer = request.choices.gpu_archs.iter().chain(&era.gpu_archs).filter(is_newer);
    known.extend(newer.map(|arch| GpuArch { ptx: false, ..*arch }));
    known.retain(|arch| (oldest..=newest).contains(&arch.number));
    known.sort();
    known.dedup();
    known
}
