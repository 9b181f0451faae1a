//! An archive as a lock records it: its name, size and digest, its role in the payload, and where it comes from.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::base::digest::Sha256;
use crate::base::names::{InnerPath, Name, NamePath};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    pub name: Name,
    pub role: Role,
    pub size: u64,
    pub sha256: Sha256,
    /// The folder inside the archive that stands for `/`.
    pub root: Option<NamePath>,
    /// The fingerprint of the key that signed an RPM.
    pub signer: Option<Name>,
    #[serde(flatten)]
    pub origin: Origin,
}

/// Which of the recipe's rules apply to an archive. Only the sysroot's roles mean something to the code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Role(Cow<'static, str>);

impl Role {
    pub const SYSROOT: Self = Self::named("sysroot");
    pub const SITE_SYSROOT: Self = Self::named("site-sysroot");
    pub const RPM: Self = Self::named("rpm");

    pub const fn named(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "source", rename_all = "kebab-case")]
pub enum Origin {
    Conda {
        channel: Name,
        subdir: Name,
    },
    CentosVault {
        path: InnerPath,
    },
    /// With no `url`, only a mirror or the cache can supply it.
    Site {
        url: Option<PublicUrl>,
    },
}

impl Archive {
    /// `glibc-devel` for `glibc-devel-2.17-317.el7.x86_64.rpm`; conda's names have the same shape.
    pub fn package(&self) -> &str {
        if self.role == Role::SITE_SYSROOT {
            return &self.name;
        }
        self.name.rsplitn(3, '-').last().unwrap_or(&self.name)
    }
}

/// A web address with no password or token in it, so it can be checked in.
#[derive(Clone, Debug, PartialEq)]
pub struct PublicUrl(pub Url);

crate::base::serde_as_text!(PublicUrl);

impl FromStr for PublicUrl {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let url = Url::parse(text).context("not a web address")?;
        ensure!(matches!(url.scheme(), "http" | "https"), "a `url` must start with http:// or https://");
        ensure!(
            url.username().is_empty() && url.password().is_none() && url.query().is_none(),
            "a `url` goes into the lock, so it cannot hold a user, password or query: put credentials in ~/.netrc"
        );
        Ok(Self(url))
    }
}

impl fmt::Display for PublicUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
