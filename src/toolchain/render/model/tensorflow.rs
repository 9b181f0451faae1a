//! What templates may ask about TensorFlow: the preset, and how its release is told which GPUs to build for.

use anyhow::Result;
use serde::Serialize;

use crate::catalog::{Capabilities, GpuArch};
use crate::toolchain::spec::TensorFlow;

#[derive(Serialize)]
pub struct TensorFlowModel<'a> {
    #[serde(flatten)]
    chosen: &'a TensorFlow,
    /// The variable from which this release reads the GPUs.
    gpu_variable: &'static str,
    /// The toolchain's GPUs, as this release spells them.
    gpus: String,
}

impl<'a> TensorFlowModel<'a> {
    pub fn new(chosen: &'a TensorFlow, gpus: &[GpuArch], capabilities: &Capabilities) -> Result<Self> {
        let has_gpu_flags = capabilities.tensorflow.holds("has_gpu_flags", chosen.version)?;
        let mut spellings = Vec::new();
        for gpu in gpus {
            // To TensorFlow, compute_80 means both the PTX and the machine code, and so implies sm_80.
            let is_implied = !gpu.ptx && gpus.contains(&gpu.as_ptx());
            if !has_gpu_flags {
                spellings.push(gpu.dotted_number());
            } else if !is_implied {
                spellings.push(gpu.to_string());
            }
        }
        spellings.dedup();
        let gpu_variable =
            if chosen.hermetic_cuda { "HERMETIC_CUDA_COMPUTE_CAPABILITIES" } else { "TF_CUDA_COMPUTE_CAPABILITIES" };
        Ok(Self { chosen, gpu_variable, gpus: spellings.join(",") })
    }
}
