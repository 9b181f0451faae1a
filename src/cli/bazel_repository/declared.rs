//! The toolchain that a declaration in `MODULE.bazel` or `WORKSPACE` stands for.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::RepositoryArgs;
use crate::base::digest::Sha256;
use crate::base::error::refuse;
use crate::catalog::{Catalog, TargetEntry};
use crate::cli::make::installed_toolkit;
use crate::fetch::store::Store;
use crate::toolchain::assemble;
use crate::toolchain::choices::{AddonFolders, BazelPackage, Choices};
use crate::toolchain::host::bazel_version::PinnedBazel;
use crate::toolchain::host::toolkit::Toolkit;
use crate::toolchain::lock::Lock;
use crate::toolchain::output::{prefixes, toolkit};
use crate::toolchain::plan::{self, Plan, Surroundings};
use crate::toolchain::resolve;
use crate::toolchain::spec::{Bazel, Payload, Resolved, Spec};

pub struct Declared {
    source: Source,
    /// The folders of the catalogs, where a site's own archives may lie.
    pub site_folders: Vec<PathBuf>,
}

enum Source {
    Choices { plan: Box<Plan>, target: Box<TargetEntry> },
    Lock(Box<Payload>),
}

impl Declared {
    pub fn new(args: &RepositoryArgs) -> Result<Self> {
        let package = BazelPackage { repository: Some(args.repository.clone()), path: None };
        let bazel = Bazel { version: args.running_bazel, package };
        let has_choices = args.choices != Choices::default() || !args.catalog.is_empty();
        match (&args.target, &args.lock) {
            (Some(target), None) => Self::planned(args, target, bazel),
            (None, Some(lock)) if !has_choices => Self::locked(args, lock, bazel),
            (_, Some(_)) => refuse!(
                "a lock holds every choice, so the toolchain can have no other attribute than its name";
                "remove the other attributes, or remove `lock`"
            ),
            (None, None) => {
                refuse!("the toolchain has no target"; "add target = \"el7\" or the like, or name a `lock`")
            }
        }
    }

    fn planned(args: &RepositoryArgs, target: &str, bazel: Bazel) -> Result<Self> {
        let catalog = Catalog::load(&args.catalog)?;
        let choices = Choices { name: Some(args.repository.clone()), ..args.choices.clone() };
        let (target, _) = catalog.target_for(target, choices.arch.unwrap_or_default())?;
        let found = Surroundings {
            package: bazel.package,
            bazel_version: Some(PinnedBazel { version: bazel.version, file: "the module" }),
            toolkit: installed_toolkit(&choices)?.as_ref().map(Toolkit::facts),
            ..Surroundings::plain()?
        };
        let plan = plan::plan(&catalog, target, &choices, &found)?;
        let source = Source::Choices { plan: Box::new(plan), target: Box::new(target.clone()) };
        Ok(Self { source, site_folders: catalog.site_folders() })
    }

    /// The lock decides the payload. The text files are rendered again, for the Bazel that asks.
    fn locked(args: &RepositoryArgs, lock: &Path, bazel: Bazel) -> Result<Self> {
        let mut payload = Lock::read_file(lock)?.payload;
        assemble::check_recipe(&payload.resolved)?;
        let spec = &mut payload.resolved.spec;
        spec.bazel = bazel;
        spec.choices.name = Some(args.repository.clone());
        let site_folders = spec.site_folders(lock.parent().unwrap_or(lock));
        Ok(Self { source: Source::Lock(Box::new(payload)), site_folders })
    }

    fn spec(&self) -> &Spec {
        match &self.source {
            Source::Choices { plan, .. } => &plan.spec,
            Source::Lock(payload) => &payload.resolved.spec,
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = match &self.source {
            Source::Choices { plan, .. } => plan.notes.warnings.clone(),
            Source::Lock(_) => Vec::new(),
        };
        warnings.extend(self.spec().licence_warning().map(String::from));
        warnings
    }

    /// Whether every machine would write the same repository, today and later.
    pub fn is_reproducible(&self) -> bool {
        let spec = self.spec();
        let uses_host = spec.installed_cuda().is_some() || !spec.choices.prefixes.is_empty() || spec.uses_host_python();
        let takes_newest_rpms = match &self.source {
            Source::Choices { plan, .. } => !plan.base_rpms.is_empty() || !spec.rpm_packages().is_empty(),
            Source::Lock(_) => false,
        };
        !uses_host && !takes_newest_rpms
    }

    /// All that is known without a download. A lock's RPMs are known, and are included.
    pub fn without_rpms(&self) -> Resolved {
        match &self.source {
            Source::Choices { plan, .. } => resolve::with_rpms(Plan::clone(plan), Vec::new()),
            Source::Lock(payload) => payload.resolved.clone(),
        }
    }

    /// The CUDA toolkit and the prefixes of this machine that the toolchain in `out` will link to.
    pub fn installed_parts(&self, out: &Path) -> Result<(Option<Toolkit>, Vec<PathBuf>)> {
        let spec = self.spec();
        let toolkit = match self.source {
            Source::Choices { .. } => installed_toolkit(&spec.choices)?,
            Source::Lock(_) => toolkit::find(out, spec, None, &AddonFolders::default())?,
        };
        Ok((toolkit, prefixes::find(out, spec, &[])?))
    }

    /// Every archive, and the digest that a lock expects of the payload.
    pub fn resolve(self, store: &Store) -> Result<(Resolved, Option<Sha256>)> {
        Ok(match self.source {
            Source::Choices { plan, target } => (resolve::resolve(*plan, &target, store)?, None),
            Source::Lock(payload) => (payload.resolved, Some(payload.digest)),
        })
    }
}
