//! The versioned recipes of `sysroots/recipes/`, filled in for one toolchain. Those files explain each field.
//!
//! A recipe has `Rule`s, which say where each file of an archive goes, and `Step`s, which follow the unpacking.
//! Its other fields are the settings of those steps. A lock names its recipe by number, and a released recipe never changes.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use globset::GlobSet;
use serde::Deserialize;

use crate::base::error::refuse;
use crate::base::names::InnerPath;
use crate::base::paths::globs;
use crate::base::version::Version;
use crate::catalog::Target;
use crate::elf::debug_info::Stripping;
use crate::elf::static_library::IndexPadding;
use crate::fetch::archive::SparseFiles;
use crate::fetch::{Archive, Role};
use crate::toolchain::spec::{Resolved, Spec};

const RECIPES: [&str; 3] = [
    include_str!("../../../sysroots/recipes/1.toml"),
    concat!(
        include_str!("../../../sysroots/recipes/2.toml"),
        include_str!("../../../sysroots/recipes/2-sysroot.toml"),
        include_str!("../../../sysroots/recipes/2-newer-glibc.toml"),
    ),
    concat!(
        include_str!("../../../sysroots/recipes/3.toml"),
        include_str!("../../../sysroots/recipes/2-sysroot.toml"),
        include_str!("../../../sysroots/recipes/2-newer-glibc.toml"),
    ),
];
pub const NEWEST_RECIPE: u32 = RECIPES.len() as u32;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Recipe {
    pub steps: Vec<Step>,
    pub link_order: Vec<Role>,
    pub follow_site_links: bool,
    pub index_padding: IndexPadding,
    #[serde(default)]
    pub debug_stripping: Stripping,
    #[serde(default)]
    pub sparse_files: SparseFiles,
    pub old_abi_guard: String,
    pub thread_symbols: Vec<String>,
    pub threads_in_libc_from: Version,
    pub shared_state_symbols: Vec<String>,
    pub shared_state_member: String,
    #[serde(default)]
    pub static_thread_symbols: Vec<String>,
    #[serde(default)]
    pub process_wide_objects: Vec<String>,
    #[serde(default)]
    pub empty_string_symbols: Vec<String>,
    #[serde(default)]
    pub cupti_files: Vec<String>,
    pub fit: Vec<Fit>,
    #[serde(default)]
    pub patch: Vec<Patch>,
    #[serde(default)]
    pub supply: Vec<Supply>,
    #[serde(default)]
    pub stub: Vec<Stub>,
    /// The names of the functions that each release of glibc added, with blanks between the names.
    #[serde(default)]
    pub newer_glibc: BTreeMap<Version, String>,
    /// The roles of the linkers that fail on a missing function only if the reference to it is relative.
    #[serde(default = "relative_refusal_roles_of_recipe_2")]
    pub relative_refusal_roles: Vec<Role>,
    pub files: BTreeMap<String, BTreeMap<InnerPath, String>>,
    pub links: BTreeMap<InnerPath, InnerPath>,
    pub common: Vec<Rule>,
    pub rules: BTreeMap<Role, Vec<Rule>>,
}

/// Recipe 2 was released without this setting, and its text is part of the name of each cached payload.
fn relative_refusal_roles_of_recipe_2() -> Vec<Role> {
    vec![Role::named("mold")]
}

/// What follows unpacking. The code of each step is in `steps/`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    BareLinkerScripts,
    RecreateLinks,
    CheckGlibc,
    NeedThreads,
    CxxRuntime,
    FitArchives,
    RelocatePkgConfig,
    PatchHeaders,
    SupplyFiles,
    StubLibraries,
    RefuseNewerFunctions,
    WriteFiles,
    LayOutCuda,
}

/// How to fit the compiler's libraries to a range of glibc versions: the macros of `c++config.h` to undefine, and the
/// functions to supply.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fit {
    glibc_from: Option<Version>,
    glibc_below: Option<Version>,
    #[serde(default)]
    pub undefine: Vec<String>,
    pub forward: Vec<Forward>,
}

/// A function `from` that the target lacks, and that is supplied as a call of the target's function `to`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forward {
    pub from: String,
    pub to: String,
    #[serde(default)]
    pub drop_first_argument: bool,
}

/// Replaces each `old` text in the matching headers by `new`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    glibc_below: Option<Version>,
    with_role: Option<Role>,
    pub files: Vec<String>,
    pub old: Vec<String>,
    pub new: String,
}

/// A file to write if the payload has a file that matches `needs`, and no file that matches `unless`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Supply {
    pub paths: Vec<InnerPath>,
    pub needs: String,
    pub unless: String,
    pub text: String,
}

/// A library with no code, to write on the same conditions as a `Supply`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stub {
    pub path: InnerPath,
    pub soname: String,
    pub needs: String,
    pub unless: String,
    pub glibc_functions: Option<String>,
}

/// Moves the files below `under` that match `keep` and do not match `drop` to the payload's folder `to`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    under: String,
    to: String,
    keep: Vec<String>,
    #[serde(default)]
    drop: Vec<String>,
    #[serde(default)]
    trim: bool,
    #[serde(default)]
    strip_debug: bool,
}

/// What is cut from a file as it is unpacked.
#[derive(Clone, Copy)]
pub enum Cut {
    Nothing,
    AllButSegments,
    DebugInfo,
}

/// The rules for one archive, ready to match.
pub struct Rules<'a> {
    package: &'a str,
    stripping: Stripping,
    rules: Vec<CompiledRule<'a>>,
}

struct CompiledRule<'a> {
    rule: &'a Rule,
    keep: GlobSet,
    drop: GlobSet,
}

/// Where a kept file goes in the payload, and what is cut from the file.
pub struct Placement {
    pub path: InnerPath,
    pub cut: Cut,
}

/// The text of the recipe with this number, with its placeholders still in it.
pub fn text(number: u32) -> Result<&'static str> {
    match (number as usize).checked_sub(1).and_then(|index| RECIPES.get(index)) {
        Some(text) => Ok(text),
        None => refuse!(
            "the lock needs recipe {number}, and this release has recipes 1 to {NEWEST_RECIPE}";
            "install a newer sysroot-forge"
        ),
    }
}

/// Refuses a lock from a release that has newer recipes.
pub fn check_recipe(resolved: &Resolved) -> Result<()> {
    text(resolved.recipe).map(drop)
}

/// The `nvcc.profile` for an installed toolkit, which is given the layout of a downloaded toolkit and so the same
/// profile.
pub fn nvcc_profile(resolved: &Resolved, has_cccl: bool) -> Result<String> {
    let files = Recipe::filled_in(resolved)?.files.remove("cuda");
    let profile = files.and_then(|mut files| files.remove("cuda/bin/nvcc.profile"));
    Ok(profile_for(&profile.context("the recipe has no nvcc.profile")?, has_cccl))
}

/// The profile without its line for `include/cccl`, unless the toolkit has that folder. The folder came with CUDA 13,
/// and CMake refuses a profile that names a missing folder.
pub fn profile_for(profile: &str, has_cccl: bool) -> String {
    profile.split_inclusive('\n').filter(|line| has_cccl || !line.contains("/include/cccl")).collect()
}

impl Recipe {
    /// The toolchain's recipe, with its placeholders replaced, and with only the fits and patches that apply.
    pub fn filled_in(resolved: &Resolved) -> Result<Self> {
        let spec @ Spec { target, compiler, .. } = &resolved.spec;
        let library_dirs: Vec<&str> = target.library_dirs.iter().map(|dir| &**dir).collect();
        // Each value is a checked name or a number, so none can end a TOML string.
        let values = [
            ("{triple}", target.triple()),
            ("{arch}", target.arch.to_string()),
            ("{shared_runtime}", spec.shared_runtime_name()),
            ("{zlib_revision}", zlib_revision(target).to_string()),
            ("{config}", spec.target_and_arch()),
            ("{library_dirs}", format!("{{{}}}", library_dirs.join(","))),
            ("{gcc}", compiler.gcc.to_string()),
            ("{gcc_major}", compiler.gcc.major().to_string()),
            ("{clang_major}", compiler.clang.map_or(0, Version::major).to_string()),
            ("{cxx_headers}", compiler.cxx_headers.to_string()),
        ];
        let mut filled = text(resolved.recipe)?.to_owned();
        for (placeholder, value) in values {
            filled = filled.replace(placeholder, &value);
        }
        let mut recipe: Self = toml::from_str(&filled).context("the built-in recipe is invalid")?;
        recipe.fit.retain(|fit| {
            fit.glibc_from.is_none_or(|from| target.glibc >= from)
                && fit.glibc_below.is_none_or(|below| target.glibc < below)
        });
        recipe.patch.retain(|patch| {
            patch.glibc_below.is_none_or(|below| target.glibc < below)
                && patch.with_role.as_ref().is_none_or(|role| resolved.has_role(role))
        });
        Ok(recipe)
    }

    pub fn rules_for<'a>(&'a self, archive: &'a Archive) -> Result<Rules<'a>> {
        let Some(own) = self.rules.get(&archive.role) else {
            refuse!(
                "the recipe has no rules for {}, whose role is `{}`", archive.name, archive.role;
                "if the lock was edited, restore it from version control; otherwise install a newer sysroot-forge"
            );
        };
        let mut rules = Vec::new();
        for rule in own.iter().chain(&self.common) {
            rules.push(CompiledRule { rule, keep: globs(&rule.keep)?, drop: globs(&rule.drop)? });
        }
        Ok(Rules { package: archive.package(), stripping: self.debug_stripping, rules })
    }
}

/// The N of the target's zlib 1.2.N, which the target's newest symbol version of zlib tells.
fn zlib_revision(target: &Target) -> u32 {
    if target.provides("ZLIB_1.2.9") {
        11
    } else if target.provides("ZLIB_1.2.5.2") {
        7
    } else {
        3
    }
}

impl Rules<'_> {
    /// What the first matching rule does with a file of the archive. `None` if the file is left out.
    pub fn place(&self, path: &InnerPath) -> Option<Placement> {
        if !is_usable(path) {
            return None;
        }
        for CompiledRule { rule, keep, drop } in &self.rules {
            let Some(rest) = path.strip_prefix(&rule.under) else { continue };
            if !keep.is_match(rest) || drop.is_match(rest) {
                continue;
            }
            let cut = if rule.trim {
                Cut::AllButSegments
            } else if rule.strip_debug && self.stripping.applies_to(rest) {
                Cut::DebugInfo
            } else {
                Cut::Nothing
            };
            let folder = rule.to.replace("{package}", self.package);
            if let Ok(path) = format!("{folder}{rest}").parse() {
                return Some(Placement { path, cut });
            }
        }
        None
    }
}

/// Whether a payload may hold this path. Some characters are fatal in a Bazel glob, and a BUILD file would hide its
/// folder from the glob.
pub fn is_usable(path: &InnerPath) -> bool {
    !path.contains(|c: char| c.is_control() || c == ':' || c == '\\')
        && !matches!(path.file_name(), "BUILD" | "BUILD.bazel")
}
