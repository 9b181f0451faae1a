//! Chooses a build of each of NVIDIA's libraries: the newest for this CUDA that loads on the target.

use std::collections::BTreeMap;

use anyhow::Result;

use super::tensorflow::Preset;
use super::{Notes, Question};
use crate::base::error::refuse;
use crate::base::names::{Arch, Name};
use crate::base::text;
use crate::base::version::Version;
use crate::catalog::cuda_libraries::{self, CudaLibrary};
use crate::catalog::{CudaBuild, Target};
use crate::toolchain::choices::LibraryChoice;

struct Chooser<'a> {
    question: &'a Question<'a>,
    preset: Option<&'a Preset<'a>>,
    cuda: Version,
    target: Target,
}

/// The builds to download: each wanted library and each library that it loads, less what an installed toolkit has.
pub fn choose<'a>(
    question: &'a Question<'a>,
    preset: Option<&'a Preset<'a>>,
    cuda: Version,
    notes: &mut Notes,
) -> Result<Vec<&'a CudaBuild>> {
    // CUDA is offered only for x86_64.
    let target = question.target.describe(Arch::X86_64, question.catalog)?;
    let chooser = Chooser { question, preset, cuda, target };
    let mut builds = BTreeMap::new();
    for wanted in chooser.wanted(notes) {
        if chooser.is_installed(wanted) {
            notes.reasons.push(format!("{}: the installed toolkit has it", wanted.title));
            continue;
        }
        for library in chooser.with_needs(wanted) {
            if chooser.is_installed(library) {
                continue;
            }
            let build = chooser.build_of(library)?;
            let is_new = builds.insert(&library.name, build).is_none();
            if is_new {
                let (title, version, target) = (&library.title, build.version, &chooser.target.name);
                notes.reasons.push(format!("{title} {version}: the newest for this CUDA that fits {target}"));
            }
        }
    }
    Ok(builds.into_values().collect())
}

/// The symbol versions that a build needs and the target lacks.
fn unmet<'a>(build: &'a CudaBuild, target: &Target) -> Vec<&'a Name> {
    build.needs.iter().filter(|version| !target.provides(version)).collect()
}

impl<'a> Chooser<'a> {
    /// The libraries that `--cuda-libraries` names or that TensorFlow needs. `all` leaves out, with a warning, a
    /// library that has no usable build.
    fn wanted(&self, notes: &mut Notes) -> Vec<&'static CudaLibrary> {
        let Question { choices, found, .. } = self.question;
        // TensorFlow's libraries are added only if the toolkit is downloaded and the build must be given all of them.
        let preset = self.preset.filter(|preset| found.toolkit.is_none() && preset.needs_whole_toolkit(choices));
        let mut wanted = Vec::new();
        for library in cuda_libraries::all() {
            let is_named = choices.cuda_libraries.contains(&LibraryChoice::One(library.name.clone()));
            if is_named || preset.is_some_and(|preset| self.is_for_tensorflow(library, preset)) {
                wanted.push(library);
            } else if choices.cuda_libraries.contains(&LibraryChoice::All) && library.exists_in(self.cuda) {
                if self.with_needs(library).into_iter().all(|part| self.can_be_had(part)) {
                    wanted.push(library);
                } else if !self.is_installed(library) {
                    let (title, series) = (&library.title, self.cuda.series());
                    notes.warnings.push(format!("{title} is left out: no usable build is pinned for CUDA {series}"));
                }
            }
        }
        wanted
    }

    /// Whether TensorFlow's build must be given this library. A release that can download CUDA looks for a few more
    /// libraries, and gets each of them that loads on the target.
    fn is_for_tensorflow(&self, library: &CudaLibrary, preset: &Preset) -> bool {
        let release_can_download_cuda = preset.release.hermetic_cuda;
        let is_looked_for = release_can_download_cuda && library.hermetic_tensorflow;
        let is_always_needed = library.tensorflow;
        is_always_needed || (is_looked_for && self.loads_on_target(library))
    }

    fn loads_on_target(&self, library: &CudaLibrary) -> bool {
        self.has_loading_build(library, self.cuda, &self.target)
    }

    /// The library and the libraries that it needs, less each optional need that cannot be had.
    fn with_needs(&self, library: &'static CudaLibrary) -> Vec<&'static CudaLibrary> {
        let is_kept =
            |part: &&CudaLibrary| part.name == library.name || !part.is_optional_need || self.can_be_had(part);
        library.with_needs(self.cuda).into_iter().filter(is_kept).collect()
    }

    fn is_installed(&self, library: &CudaLibrary) -> bool {
        self.question.found.toolkit.as_ref().is_some_and(|toolkit| toolkit.has.contains(&library.name))
    }

    /// Whether the library is installed, or has a build that loads on any target in the catalog. If only another
    /// target can load the library, `build_of` later refuses it and suggests a newer target.
    fn can_be_had(&self, library: &CudaLibrary) -> bool {
        self.is_installed(library) || self.loads_on_some_target(library)
    }

    fn loads_on_some_target(&self, library: &CudaLibrary) -> bool {
        let catalog = self.question.catalog;
        let mut targets = catalog.targets.iter().filter_map(|target| target.describe(Arch::X86_64, catalog).ok());
        targets.any(|target| self.has_loading_build(library, self.cuda, &target))
    }

    fn has_loading_build(&self, library: &CudaLibrary, cuda: Version, target: &Target) -> bool {
        self.builds(library, cuda).iter().any(|build| unmet(build, target).is_empty())
    }

    /// The catalog's builds of this library for that version of CUDA.
    fn builds(&self, library: &CudaLibrary, cuda: Version) -> Vec<&'a CudaBuild> {
        let all = self.question.catalog.cuda_builds.iter();
        all.filter(|build| build.library == library.name && build.is_for(cuda)).collect()
    }

    /// The newest build that loads on the target, where a build that suits TensorFlow wins over a newer build. The
    /// refusal names the versions of CUDA that would work.
    fn build_of(&self, library: &CudaLibrary) -> Result<&'a CudaBuild> {
        let builds = self.builds(library, self.cuda);
        let suits_tensorflow = |build: &CudaBuild| self.preset.is_none_or(|preset| preset.suits(build));
        let loading = builds.iter().filter(|build| unmet(build, &self.target).is_empty());
        if let Some(build) = loading.max_by_key(|build| (suits_tensorflow(build), build.version)) {
            return Ok(build);
        }
        let (title, series, name) = (&library.title, self.cuda.series(), &self.target.name);
        let other_cuda = match self.working_cudas(library).as_slice() {
            [] => String::new(),
            working => format!("use CUDA {}, or ", text::list(working)),
        };
        let otherwise = if self.loads_on_some_target(library) {
            "choose a newer target"
        } else {
            "install a toolkit that has it and pass its folder: --cuda PATH"
        };
        match builds.iter().min_by_key(|build| build.version) {
            Some(oldest) => refuse!(
                "no {title} for CUDA {series} loads on {name}: {} needs {}",
                oldest.version, text::list(unmet(oldest, &self.target));
                "{other_cuda}{otherwise}"
            ),
            None => refuse!("{title} cannot be downloaded for CUDA {series}"; "{other_cuda}{otherwise}"),
        }
    }

    /// The pinned toolkits for which this library loads on the target.
    fn working_cudas(&self, library: &CudaLibrary) -> Vec<Version> {
        let works = |cuda: &Version| self.has_loading_build(library, *cuda, &self.target);
        self.question.catalog.cudas.iter().map(|cuda| cuda.release.series()).filter(works).collect()
    }
}
