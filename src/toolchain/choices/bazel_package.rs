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
        let (before_slashes, path) = text.split_once("//").unwrap_or((text, ""));
        let repository = match before_slashes.strip_prefix('@') {
            Some(name) => Some(name.parse()?),
            None => {
                let is_folder_of_workspace = before_slashes.is_empty() && !path.is_empty();
                ensure!(is_folder_of_workspace, "write a package as //some/folder or @repository//");
                None
            }
        };
        let path = if path.is_empty() { None } else { Some(path.parse()?) };
        Ok(Self { repository, path })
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
