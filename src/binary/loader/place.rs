//! Where a file lies once it is installed: on the host's disk, or in the tree of a package.

use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Stands for the `site-packages` of whichever Python a wheel is installed for.
const SITE_PACKAGES: &str = "/lib/python3/site-packages";

/// Packages of one kind are installed into one tree, so they can serve each other's needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum PackageKind {
    Wheel,
    Conda,
    /// An RPM or a Debian package, whose paths are the server's own.
    System,
    /// What a program of PyInstaller's unpacks. The program then names the top folder in `LD_LIBRARY_PATH`.
    Frozen,
    /// An archive that is unpacked on its own, and so serves no other package.
    Apart,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Package {
    /// The package's path as the report shows it, with `!` after each archive that lies around it.
    pub name: Arc<str>,
    pub kind: PackageKind,
}

/// A path on the host, or an absolute path in the tree of a package.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub package: Option<Package>,
    pub path: PathBuf,
}

impl Package {
    pub fn file_name(&self) -> &str {
        self.name.rsplit(['/', '!']).next().unwrap_or_default()
    }

    /// Whether the package lies in another package.
    pub fn is_nested(&self) -> bool {
        self.name.contains('!') && !Path::new(&*self.name).exists()
    }

    /// Whether two packages are builds of one project. Such packages are never installed together.
    pub(super) fn is_same_project(&self, other: &Self) -> bool {
        self.project() == other.project()
    }

    /// The words of the file name that come before the version number.
    fn project(&self) -> Vec<String> {
        let separator = if self.name.ends_with(".deb") { '_' } else { '-' };
        let mut words = Vec::new();
        for word in self.file_name().split(separator) {
            let is_version = !words.is_empty() && word.starts_with(char::is_numeric);
            if is_version {
                break;
            }
            words.push(word.to_lowercase());
        }
        words
    }

    /// Where a member lies once the package is installed.
    pub fn place(&self, member: &str) -> Place {
        let path = match self.kind {
            PackageKind::Wheel => path_after_pip_install(member),
            _ => format!("/{member}"),
        };
        Place { package: Some(self.clone()), path: path.into() }
    }
}

/// pip spreads the folders of a wheel's `NAME.data` over the environment, and puts all else into `site-packages`.
fn path_after_pip_install(member: &str) -> String {
    if let Some((top, below_top)) = member.split_once('/')
        && top.ends_with(".data")
    {
        match below_top.split_once('/') {
            Some(("data", rest)) => return format!("/{rest}"),
            Some(("scripts", rest)) => return format!("/bin/{rest}"),
            Some(("purelib" | "platlib", rest)) => return format!("{SITE_PACKAGES}/{rest}"),
            _ => {}
        }
    }
    format!("{SITE_PACKAGES}/{member}")
}

impl Place {
    pub fn on_disk(path: impl Into<PathBuf>) -> Self {
        Self { package: None, path: path.into() }
    }

    /// Another path in the same package, or on the same disk.
    pub fn with_path(&self, path: PathBuf) -> Self {
        Self { package: self.package.clone(), path }
    }

    pub fn package_kind(&self) -> Option<PackageKind> {
        self.package.as_ref().map(|package| package.kind)
    }

    /// The same file by a path with no links. A place in a package, or one that does not exist, stays as it is.
    pub fn real(&self) -> Self {
        if self.package.is_none()
            && let Ok(real) = self.path.canonicalize()
        {
            return Self::on_disk(real);
        }
        self.clone()
    }
}
