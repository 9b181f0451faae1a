//! The lock as TOML. `LockFile` has the file's flat shape, and `Lock` nests the same values as the stages made them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Lock;
use crate::base::digest::Sha256;
use crate::base::names::InnerPath;
use crate::base::text;
use crate::catalog::Target;
use crate::fetch::Archive;
use crate::toolchain::choices::Choices;
use crate::toolchain::spec::{Bazel, CatalogPath, Compiler, Cuda, Payload, Resolved, Spec, TensorFlow};

/// Format 2 only adds keys, so one type reads both.
const FORMAT: u32 = 2;
const HEADING: &str =
    "# Written by `sysroot-forge make`. Check it in: `sysroot-forge sync` restores payload/ from it.\n";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockFile {
    format: u32,
    recipe: u32,
    payload_sha256: Sha256,
    #[serde(default, rename = "catalog", skip_serializing_if = "Vec::is_empty")]
    catalogs: Vec<CatalogPath>,
    choices: Choices,
    target: Target,
    compiler: Compiler,
    cuda: Option<Cuda>,
    tensorflow: Option<TensorFlow>,
    bazel: Bazel,
    #[serde(rename = "archive")]
    archives: Vec<Archive>,
    files: BTreeMap<InnerPath, Sha256>,
}

impl Lock {
    pub fn parse(lock: &str) -> Result<Self> {
        let file: LockFile = text::parse_versioned(lock, FORMAT)?;
        let LockFile { catalogs, choices, target, compiler, cuda, tensorflow, bazel, .. } = file;
        let spec = Spec { catalogs, choices, target, compiler, cuda, tensorflow, bazel };
        let resolved = Resolved { spec, recipe: file.recipe, archives: file.archives };
        Ok(Self { payload: Payload { resolved, digest: file.payload_sha256 }, files: file.files })
    }

    pub fn to_toml(&self) -> Result<String> {
        let Self { payload, files } = self.clone();
        let Resolved { spec, recipe, archives } = payload.resolved;
        let Spec { catalogs, choices, target, compiler, cuda, tensorflow, bazel } = spec;
        let file = LockFile {
            format: FORMAT,
            recipe,
            payload_sha256: payload.digest,
            catalogs,
            choices,
            target,
            compiler,
            cuda,
            tensorflow,
            bazel,
            archives,
            files,
        };
        Ok(format!("{HEADING}{}", toml::to_string(&file)?))
    }
}
