//! From the choices, the catalog and facts about the host to a `Plan`. The planner reads no file and no network, and
//! refuses every impossible combination before anything is downloaded.
//!
//! Each decision narrows the next: `tensorflow` finds the preset, `cuda` the toolkit, `compiler` a compiler that
//! suits both, and `components` the archives of all that was chosen.

mod compiler;
mod components;
mod cuda;
mod cuda_libraries;
mod surroundings;
mod tensorflow;
#[cfg(test)]
pub mod tests;

use anyhow::{Context, Result};

pub use surroundings::Surroundings;

use crate::base::error::refuse;
use crate::base::names::{Arch, Name};
use crate::base::version::Version;
use crate::catalog::{Catalog, TargetEntry};
use crate::fetch::{Archive, Role};
use crate::toolchain::choices::Choices;
use crate::toolchain::spec::{Bazel, Spec};
use tensorflow::Preset;

const NEWEST_BAZEL: Version = Version::new(9, 0);

#[derive(Clone)]
pub struct Plan {
    pub spec: Spec,
    /// The archives that the catalog pins.
    pub archives: Vec<Archive>,
    /// The RPMs that make a devtoolset's sysroot, by package name.
    pub base_rpms: Vec<Name>,
    pub bazel_chosen_by: String,
    pub notes: Notes,
}

/// What the planner has to tell the user.
#[derive(Clone, Default)]
pub struct Notes {
    /// Why each version was chosen.
    pub reasons: Vec<String>,
    pub warnings: Vec<String>,
}

/// The planner's input, which each of its parts is given.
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
    let bazel = choose_bazel(&question, preset.as_ref());

    // A devtoolset's sysroot is made of RPMs, and takes only the kernel's headers from the catalog.
    let mut base_rpms = Vec::new();
    let mut pinned_sysroot = Vec::new();
    match compiler.spec.devtoolset {
        Some(number) => base_rpms = devtoolset_rpms(number)?,
        None => pinned_sysroot.clone_from(&sysroot.sysroot),
    }
    pinned_sysroot.extend(sysroot.kernel_headers.clone());

    let mut offers = tools.offers();
    offers.insert(Role::SYSROOT, pinned_sysroot);
    offers.extend(compiler.offers);
    if let Some(cuda) = &cuda {
        offers.extend(cuda.offers.clone());
    }
    let cuda = cuda.map(|chosen| chosen.spec);

    let spec = Spec {
        catalogs: found.catalogs.clone(),
        choices: choices.clone(),
        target: target.describe(arch, catalog)?,
        compiler: compiler.spec,
        tensorflow: preset.as_ref().map(|preset| preset.spec(cuda.as_ref())),
        cuda,
        bazel: Bazel {
            version: bazel.version,
            package: choices.bazel_package.clone().unwrap_or(found.package.clone()),
        },
    };
    if let Some(preset) = preset {
        preset.review(&spec, catalog, &mut notes.warnings)?;
    }
    check_packages(&spec, target)?;
    let archives = components::archives(&spec, &offers, catalog)?;
    Ok(Plan { spec, archives, base_rpms, bazel_chosen_by: bazel.reason, notes })
}

struct ChosenBazel {
    version: Version,
    reason: String,
}

fn choose_bazel(question: &Question, preset: Option<&Preset>) -> ChosenBazel {
    if let Some(version) = question.choices.bazel {
        return ChosenBazel { version, reason: "from --bazel".into() };
    }
    if let Some(pinned) = &question.found.bazel_version {
        return ChosenBazel { version: pinned.version, reason: format!("from {}", pinned.file) };
    }
    if let Some(preset) = preset {
        return ChosenBazel { version: preset.release.bazel, reason: "as that TensorFlow uses".into() };
    }
    ChosenBazel { version: NEWEST_BAZEL, reason: "the newest; set --bazel or .bazelversion for another".into() }
}

fn devtoolset_rpms(devtoolset: u32) -> Result<Vec<Name>> {
    let cxx_library = format!("devtoolset-{devtoolset}-libstdc++-devel");
    let names = ["glibc", "glibc-devel", "glibc-headers", "libgcc", "libstdc++", &cxx_library];
    names.into_iter().map(str::parse).collect()
}

/// Refuses a `--package` that would have to be an RPM, if the target has no RPM repository.
fn check_packages(spec: &Spec, target: &TargetEntry) -> Result<()> {
    let has_rpms = !target.repositories.is_empty() && spec.target.arch == Arch::X86_64;
    if !has_rpms && let Some(package) = spec.rpm_packages().first() {
        refuse!(
            "--package {package} must be an RPM, and no repository is known for {} on {}", target.name, spec.target.arch;
            "build the library or install it from conda-forge, and name its folder with --prefix. Only zlib needs no RPM"
        );
    }
    Ok(())
}
