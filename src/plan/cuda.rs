//! Chooses the CUDA toolkit and its GPU architectures.

use anyhow::{Context, Result};

use super::Request;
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

pub fn choose<'a>(request: &Request<'a>, warnings: &mut Vec<String>) -> Result<Option<ChosenCuda<'a>>> {
    let Request { catalog, target, choices, found } = *request;
    let Some(choice) = &choices.cuda else { return Ok(None) };
    if let Some(arch) = choices.arch.filter(|arch| *arch != Arch::X86_64) {
        refuse!("CUDA is offered only for x86_64, not {arch}"; "drop --cuda or --arch");
    }
    let (version, path, archives) = match choice {
        CudaChoice::Pinned(wanted) => {
            let pinned = find_pinned(request, *wanted)?;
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
            let older = first_unfit.map_or("an older CUDA".into(), |era| format!("a CUDA before {}", era.from));
            refuse!("{problem}"; "TensorFlow needs them: use {older}, or a newer target");
        }
        warnings.push(format!("{problem}. Programs that use only the static cudart are not affected"));
    }

    let compiler = choices.cuda_compiler.unwrap_or(CudaCompiler::Nvcc);
    let locked = Cuda { version, path, compiler, gpu_archs: gpu_archs(request, era, version)? };
    let newest_gcc = found.toolkit.as_ref().and_then(|toolkit| toolkit.newest_gcc).unwrap_or(era.newest_gcc);
    Ok(Some(ChosenCuda { locked, newest_gcc, archives }))
}

fn find_pinned<'a>(request: &Request<'a>, wanted: Version) -> Result<&'a CudaRelease> {
    find_era(request, wanted)?;
    let cudas = &request.catalog.cudas;
    match cudas.iter().filter(|cuda| cuda.release.starts_with(wanted)).max_by_key(|cuda| cuda.release) {
        Some(cuda) => Ok(cuda),
        None => refuse!(
            "CUDA {wanted} cannot be downloaded";
            "choose one of {}, or install it and pass its folder: --cuda /usr/local/cuda-{wanted}",
            text::list(cudas.iter().map(|cuda| cuda.release.series()))
        ),
    }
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
    let (oldest, newest) = era.gpu_range;
    if let Some(arch) = archs.iter().find(|arch| !(oldest..=newest).contains(&arch.number)) {
        refuse!("CUDA {} cannot compile for {arch}", version.series(); "it knows sm_{oldest} to sm_{newest}");
    }
    archs.sort();
    archs.dedup();
    Ok(archs)
}
