//! What templates may ask about CUDA: the Bazel targets of NVIDIA's libraries, and the GPUs in other tools' spellings.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::base::version::Version;
use crate::catalog::GpuArch;
use crate::catalog::cuda_libraries::{self, CudaLibrary};
use crate::toolchain::choices::Addon;
use crate::toolchain::spec::{AddonPlace, Cuda};

#[derive(Serialize)]
pub struct CudaModel<'a> {
    #[serde(flatten)]
    chosen: &'a Cuda,
    series: Version,
    /// `chosen` leaves this table out when it is empty, and templates need it always.
    addons: &'a BTreeMap<Addon, AddonPlace>,
    labels: Vec<CudaLabel>,
    /// The labels that are usable without a shared library.
    header_only: Vec<&'static str>,
    cmake_gpus: String,
    torch_gpus: String,
}

/// One of NVIDIA's libraries as a Bazel target.
#[derive(Serialize)]
struct CudaLabel {
    name: &'static str,
    /// Globs of the library's own shared files, then of the shared files that the library loads.
    shared: Vec<&'static str>,
}

impl<'a> CudaModel<'a> {
    pub fn new(chosen: &'a Cuda) -> Self {
        let mut labels = Vec::new();
        let mut header_only = Vec::new();
        for library in cuda_libraries::all() {
            if library.shared.is_empty() || !library.exists_in(chosen.version) {
                continue;
            }
            labels.push(CudaLabel::new(library, chosen.version));
            if library.is_header_only {
                header_only.push(&*library.name);
            }
        }
        let cmake_gpus: Vec<String> = chosen.gpu_archs.iter().map(cmake_spelling).collect();
        let torch_gpus: Vec<String> = chosen.gpu_archs.iter().map(torch_spelling).collect();
        Self {
            chosen,
            series: chosen.version.series(),
            addons: &chosen.addons,
            labels,
            header_only,
            cmake_gpus: cmake_gpus.join(";"),
            torch_gpus: torch_gpus.join(";"),
        }
    }
}

impl CudaLabel {
    fn new(library: &'static CudaLibrary, cuda: Version) -> Self {
        let mut shared = Vec::new();
        for loaded in library.with_needs(cuda) {
            shared.extend(loaded.shared.iter().map(String::as_str));
        }
        Self { name: &library.name, shared }
    }
}

/// `80-real` for `sm_80`, and `80-virtual` for `compute_80`.
fn cmake_spelling(gpu: &GpuArch) -> String {
    let kind = if gpu.ptx { "virtual" } else { "real" };
    format!("{}-{kind}", gpu.model())
}

/// PyTorch writes `9.0a` for `sm_90a`, and `8.0+PTX` for `compute_80`.
fn torch_spelling(gpu: &GpuArch) -> String {
    let mut spelling = gpu.dotted_number();
    if let Some(variant) = gpu.variant {
        spelling.push(variant);
    }
    if gpu.ptx {
        spelling += "+PTX";
    }
    spelling
}
