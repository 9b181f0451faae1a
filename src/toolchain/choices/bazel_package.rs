//! What Bazel calls a toolchain's folder.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, ensure};

use crate::base::names::{Name, NamePath};
use crate::base::serde_as_text;

/// `//third_party/el7`, or `@repository//`.
#[derive(Clone, Debug, PartialEq)]
pub struct BazelPackage {
    pub repository: Option<Name>,
    pub path: Option<NamePath>,
}

serde_as_text!(BazelPackage);

impl FromStr for BazelPackage {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (repository, path) = text.split_once("//").unwrap_or((text, ""));
        ensure!(
            text.starts_with('@') || repository.is_empty() && !path.is_empty(),
            "write a package as //some/folder or @repository//"
        );
        Ok(Self {
            repository: repository.strip_prefix('@').map(str::parse).transpose()?,
            path: (!path.is_empty()).then(|| path.parse()).transpose()?,
        })
    }
}

impl fmt::Display for BazelPackage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(repository) = &self.repository {
            write!(f, "@{repository}")?;
        }
        write!(f, "//{}", self.path.as_deref().unwrap_or_default())
    }
}
