//! What an audit judges against: the target, and what the user has said of the place where the files will run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use globset::{Glob, GlobSet};

use super::exclusions::Exclusions;
use crate::base::error::Hint;
use crate::base::names::Arch;
use crate::binary::loader::{Image, Place, ServerRoot, SymbolHistory, System};
use crate::catalog::{Catalog, Target};

pub struct Policy {
    pub target: Target,
    /// Every target of the same architecture, oldest first. `target` is among them.
    pub(super) known_targets: Vec<Target>,
    pub history: SymbolHistory,
    /// `--allow`: the libraries that will be there at run time.
    allowed: GlobSet,
    /// The target's own libraries, if a copy is at hand.
    pub root: Option<ServerRoot>,
    /// `--loaded-by`.
    pub opener: Option<Opener>,
    /// The folders that `LD_LIBRARY_PATH` will name.
    pub library_path: Vec<PathBuf>,
    /// Whether a warning fails the audit.
    pub strict: bool,
    /// `--exclude`.
    pub excluded: Exclusions,
    pub purpose: Purpose,
}

/// The command that asks for the audit. A remedy must not name a flag that the user has already passed.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Audit,
    Repair,
    Retrofit,
}

/// A program that opens libraries with `dlopen`.
pub struct Opener {
    pub(super) image: Arc<Image>,
    /// Where the program lies on the host, if it is a real file.
    pub(super) place: Option<Place>,
}

impl Policy {
    pub fn new(target: Target, catalog: &Catalog, allowed_patterns: &[String]) -> Result<Self> {
        let others = catalog.targets.iter().filter(|other| other.name != target.name);
        // A target that does not exist for this architecture cannot be described.
        let mut known_targets: Vec<_> = others.filter_map(|other| other.describe(target.arch, catalog).ok()).collect();
        known_targets.push(target.clone());
        known_targets.sort_by_key(|known| known.glibc);

        let mut allowed = GlobSet::builder();
        for pattern in allowed_patterns {
            let glob =
                Glob::new(pattern).context("--allow has a bad pattern").hint("write it like 'libcudart.so.*'")?;
            allowed.add(glob);
        }
        Ok(Self {
            history: SymbolHistory::load(target.arch)?,
            target,
            known_targets,
            allowed: allowed.build()?,
            root: None,
            opener: None,
            library_path: Vec::new(),
            strict: false,
            excluded: Exclusions::default(),
            purpose: Purpose::Audit,
        })
    }

    pub fn allows(&self, library: &str) -> bool {
        self.allowed.is_match(library)
    }

    /// The loader's view of a target. The copy of the server tells nothing of other targets than the policy's own.
    pub fn system(&self, target: &Target) -> System<'_> {
        let root = if *target == self.target { self.root.as_ref() } else { None };
        System::new(target.clone(), &self.history, root, &self.allowed)
    }
}

impl Opener {
    pub fn read(program: &Path, arch: Arch) -> Result<Self> {
        let image = Image::open(program, arch)
            .with_context(|| format!("cannot use {} as the program that loads them", program.display()))
            .hint("give --loaded-by the program's own file, not a script that starts it")?;
        Ok(Self { image: image.into(), place: Some(Place::on_disk(program).real()) })
    }

    /// A program that is not at hand, but of which this much is known.
    pub(super) fn assumed(image: Image) -> Self {
        Self { image: image.into(), place: None }
    }
}
