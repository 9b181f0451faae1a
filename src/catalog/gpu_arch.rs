//! The name of a GPU architecture, as `--gpu-arch`, the catalog and the lock write it.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result};

use crate::base::serde_as_text;

/// `sm_80` is machine code for that GPU; `compute_80` is PTX, which newer GPUs can run too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GpuArch {
    /// 90 for `sm_90a`.
    pub number: u32,
    /// `a` for `sm_90a`. Such code uses features of one GPU (`a`) or of one family of GPUs (`f`).
    pub variant: Option<char>,
    pub ptx: bool,
}

serde_as_text!(GpuArch);

impl GpuArch {
    /// `90a` for `sm_90a`.
    pub fn model(&self) -> String {
        match self.variant {
            Some(variant) => format!("{}{variant}", self.number),
            None => self.number.to_string(),
        }
    }

    /// `9.0` for `sm_90a`: NVIDIA's "compute capability".
    pub fn dotted_number(&self) -> String {
        format!("{}.{}", self.number / 10, self.number % 10)
    }

    pub fn as_machine_code(self) -> Self {
        Self { ptx: false, ..self }
    }

    pub fn as_ptx(self) -> Self {
        Self { ptx: true, ..self }
    }
}

impl FromStr for GpuArch {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let lowercase = text.trim().to_lowercase();
        let ptx = lowercase.starts_with("compute_");
        let prefix = if ptx { "compute_" } else { "sm_" };
        let without_prefix = lowercase.strip_prefix(prefix).unwrap_or(&lowercase);
        let model = without_prefix.replacen('.', "", 1);

        let digits = model.strip_suffix(['a', 'f']).unwrap_or(&model);
        let variant = model[digits.len()..].chars().next();
        let problem = || format!("`{text}` is not a GPU architecture such as sm_80, 8.0 or compute_80");
        let number = digits.parse().ok().with_context(problem)?;
        Ok(Self { number, variant, ptx })
    }
}

impl fmt::Display for GpuArch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = if self.ptx { "compute" } else { "sm" };
        write!(f, "{kind}_{}", self.model())
    }
}
