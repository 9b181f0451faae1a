//! A folder or a web address from which files are fetched. An address is always displayed without its secrets.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::Url;

use crate::fetch::PublicUrl;

/// The characters that are percent-encoded in a path. They include `+`, which is legal there, because the web servers
/// of CentOS's vault read `+` as a space.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~').remove(b'/');

#[derive(Clone)]
pub enum Location {
    Local(PathBuf),
    Web(Url),
}

impl Location {
    pub fn join(&self, path: &str) -> Self {
        match self {
            Self::Local(folder) => Self::Local(folder.join(path)),
            Self::Web(base) => {
                let mut url = base.clone();
                url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), utf8_percent_encode(path, ESCAPED)));
                Self::Web(url)
            }
        }
    }

    /// Makes a relative folder start at `folder`. A web address stays as it is.
    pub fn relative_to(self, folder: &Path) -> Self {
        match self {
            Self::Local(path) => Self::Local(folder.join(path)),
            web @ Self::Web(_) => web,
        }
    }

    /// The address without user, password, query or conda's `/t/TOKEN`.
    pub fn public_url(&self) -> Option<PublicUrl> {
        let Self::Web(url) = self else { return None };
        let mut public = Url::parse(&url.origin().ascii_serialization()).ok()?;
        // A channel's token may follow any prefix. CentOS's `Packages/t/tzdata.rpm` holds no token.
        let mut parts: Vec<_> = url.path().split('/').collect();
        while let Some(at) = parts.windows(2).position(|pair| pair[0] == "t" && !pair[1].ends_with(".rpm")) {
            parts.drain(at..at + 2);
        }
        public.set_path(&parts.join("/"));
        Some(PublicUrl(public))
    }
}

impl FromStr for Location {
    type Err = anyhow::Error;

    /// The text may hold a password, so no error repeats it.
    fn from_str(text: &str) -> Result<Self> {
        ensure!(!text.is_empty(), "a mirror's address is empty");
        if !text.contains("://") {
            return Ok(Self::Local(text.into()));
        }
        let url = Url::parse(text).context("a mirror's address is not a valid URL")?;
        match url.scheme() {
            "http" | "https" => Ok(Self::Web(url)),
            "file" => {
                url.to_file_path().map(Self::Local).map_err(|()| anyhow!("a file:// address must name a local folder"))
            }
            other => bail!("{other}:// is not supported; use https://, http:// or a folder"),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Web(_) => self.public_url().map_or(Ok(()), |url| url.fmt(f)),
        }
    }
}

#[test]
fn no_secret_is_shown_wherever_it_stands() {
    for (given, shown) in [
        ("http://me:secret@server/t/secret/channel?key=secret", "http://server/channel"),
        ("http://server/conda/t/secret/channel/", "http://server/conda/channel/"),
        ("http://server/conda/t/secret", "http://server/conda"),
        ("http://server/os/Packages/t/tzdata.rpm", "http://server/os/Packages/t/tzdata.rpm"),
    ] {
        assert_eq!(given.parse::<Location>().unwrap().to_string(), shown);
    }
}
