//! NVIDIA's libraries. `sysroots/cuda-libraries.toml` has the rows, and explains each field.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::base::names::Name;
use crate::base::version::Version;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CudaLibrary {
    pub name: Name,
    pub title: String,
    pub files: Vec<String>,
    #[serde(default)]
    pub shared: Vec<String>,
    #[serde(default)]
    pub is_header_only: bool,
    #[serde(default)]
    pub is_optional_need: bool,
    #[serde(default)]
    needs: Vec<Name>,
    cuda_from: Option<Version>,
    #[serde(default)]
    pub tensorflow: bool,
    #[serde(default)]
    pub hermetic_tensorflow: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LibrariesFile {
    library: Vec<CudaLibrary>,
}

pub fn all() -> &'static [CudaLibrary] {
    static FILE: LazyLock<LibrariesFile> = LazyLock::new(|| {
        // Every test of CUDA reads this file, so a mistake in the file cannot be released.
        toml::from_str(include_str!("../../sysroots/cuda-libraries.toml"))
            .expect("the built-in CUDA libraries are valid")
    });
    &FILE.library
}

pub fn named(name: &str) -> Option<&'static CudaLibrary> {
    all().iter().find(|library| library.name.eq_ignore_ascii_case(name))
}

impl CudaLibrary {
    /// Whether NVIDIA had introduced this library by that version of CUDA.
    pub fn exists_in(&self, cuda: Version) -> bool {
        self.cuda_from.is_none_or(|from| cuda >= from)
    }

    /// This library, then every library that it loads in that version of CUDA, directly or not.
    pub fn with_needs(&'static self, cuda: Version) -> Vec<&'static Self> {
        let mut libraries = vec![self];
        for name in &self.needs {
            if let Some(needed) = named(name)
                && needed.exists_in(cuda)
            {
                libraries.extend(needed.with_needs(cuda));
            }
        }
        libraries
    }
}
