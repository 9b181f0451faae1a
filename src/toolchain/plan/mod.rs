//! From flags and catalog to a plan. This is pure: every impossible combination is refused here,
//! before anything is downloaded.

mod compiler;
mod components;
mod cuda;
mod cuda_libraries;
mod surroundings;
mod tensorflow;
#[cfg(test)]
pub mod tests;

use anyhow::{Context, Result};

pub use surroundings::{Surroundings, ToolkitFacts};

use crate::base::error::refuse;
use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::catalog::{Catalog, TargetEntry};
use crate::fetch::{Archive, Role};
use crate::toolchain::choices::Choices;
use crate::toolchain::spec::{Bazel, Spec};
use tensorflow::Preset;

const NEWEST_BAZEL: Version = Version::new(9, 0);

pub struct Plan {
    pub spec: Spec,
    /// The archives that the catalog pins.
    pub archives: Vec<Archive>,
    /// The RPMs that make a devtoolset's sysroot, by package name.
    pub base_rpms: Vec<Name>,
    pub bazel_chosen_by: String,
    pub notes: Notes,
}

#[derive(Default)]
pub struct Notes {
    /// Why each version was chosen.
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
}

/// What each part of the planner answers a piece of.
struct Question<'a> {
    catalog: &'a Catalog,
    target: &'a TargetEntry,
    choices: &'a Choices,
    found: &'a Surroundings,
}

pub fn plan(catalog: &Catalog, target: &TargetEntry, choices: &Choices, found: &Surroundings) -> Result<Plan> {
    let question = Question { catalog, target, choices, found };
    let arch = choices.arch.unwrap_or_default();
    let sysroot = target.sysroot(arch)?;
    let tools = catalog.tools.get(&arch).with_context(|| format!("the catalog has no binutils for {arch}"))?;
    components::check_needs(&question)?;

    let mut notes = Notes::default();
    let preset = Preset::choose(&question, &mut notes)?;
    let cuda = cuda::choose(&question, preset.as_ref(), &mut notes)?;
    let compiler = compiler::choose(&question, tools, preset.as_ref(), cuda.as_ref(), &mut notes)?;
    let (bazel_version, bazel_chosen_by) = choose_bazel(&question, preset.as_ref());
    let base_rpms = compiler.spec.devtoolset.map_or(Ok(Vec::new()), base_rpms)?;

    // With RPMs, only the kernel's headers are still the catalog's.
    let pinned_sysroot = sysroot.sysroot.iter().filter(|_| base_rpms.is_empty()).chain(&sysroot.kernel_headers);
    let mut offers = tools.offers();
    offers.insert(Role::SYSROOT, pinned_sysroot.cloned().collect());
    offers.extend(compiler.offers);
    offers.extend(cuda.iter().flat_map(|cuda| cuda.offers.clone()));

    let spec = Spec {
        catalogs: found.catalogs.clone(),
        choices: choices.clone(),
        target: target.describe(arch, catalog)?,
        compiler: compiler.spec,
        tensorflow: preset.as_ref().map(|preset| preset.spec(cuda.as_ref().map(|cuda| &cuda.spec))),
        cuda: cuda.map(|cuda| cuda.spec),
        bazel: Bazel {
            version: bazel_version,
            package: choices.bazel_package.clone().unwrap_or(found.package.clone()),
        },
    };
    if let Some(preset) = preset {
        preset.review(&spec, catalog, &mut notes.warnings)?;
    }
    check_packages(&spec, target)?;
    Ok(Plan { archives: components::archives(&spec, &offers, catalog)?, spec, base_rpms, bazel_chosen_by, notes })
}

fn choose_bazel(question: &Question, preset: Option<&Preset>) -> (Version, String) {
    match (question.choices.bazel, question.found.bazel_version, preset) {
        (Some(version), ..) => (version, "from --bazel".into()),
        (None, Some((version, file)), _) => (version, format!("from {file}")),
        (None, None, Some(preset)) => (preset.release.bazel, "as that TensorFlow uses".into()),
        (None, None, None) => (NEWEST_BAZEL, "the newest; set --bazel or .bazelversion for another".into()),
    }
}

fn base_rpms(devtoolset: u32) -> Result<Vec<Name>> {
    let toolset = format!("devtoolset-{devtoolset}-libstdc++-devel");
    ["glibc", "glibc-devel", "glibc-headers", "libgcc", "libstdc++", &toolset].map(str::parse).into_iter().collect()
}

fn check_packages(spec: &Spec, target: &TargetEntry) -> Result<()> {
    let has_rpms = !target.repositories.is_empty() && spec.target.arch == Arch::X86_64;
    if let Some(package) = spec.rpm_packages().first().filter(|_| !has_rpms) {
        refuse!(
            "--package {package} must be an RPM, and no repository is known for {} on {}", target.name, spec.target.arch;
            "build the library or install it from conda-forge, and name its folder with --prefix. Only zlib needs no RPM"
        );
    }
    Ok(())
}
