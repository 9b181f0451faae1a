//! The versioned recipes of `sysroots/recipes/`, filled in for one toolchain.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet};
use serde::Deserialize;

use crate::base::error::refuse;
use crate::base::names::InnerPath;
use crate::base::version::Version;
use crate::catalog::Target;
use crate::elf::debug_info::Stripping;
use crate::elf::static_library::IndexPadding;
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
    /// The names that each release added, apart by blanks.
    #[serde(default)]
    pub newer_glibc: BTreeMap<Version, String>,
    pub files: BTreeMap<String, BTreeMap<InnerPath, String>>,
    pub links: BTreeMap<InnerPath, InnerPath>,
    pub common: Vec<Rule>,
    pub rules: BTreeMap<Role, Vec<Rule>>,
}

/// What follows unpacking. The code of each is in `steps/`.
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fit {
    glibc_from: Option<Version>,
    glibc_below: Option<Version>,
    #[serde(default)]
    pub undefine: Vec<String>,
    pub forward: Vec<Forward>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forward {
    pub from: String,
    pub to: String,
    #[serde(default)]
    pub drop_first_argument: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Patch {
    glibc_below: Option<Version>,
    with_role: Option<Role>,
    pub files: Vec<String>,
    pub old: Vec<String>,
    pub new: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Supply {
    pub paths: Vec<InnerPath>,
    pub needs: String,
    pub unless: String,
    pub text: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stub {
    pub path: InnerPath,
    pub soname: String,
    pub needs: String,
    pub unless: String,
    pub glibc_functions: Option<String>,
}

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
    rules: Vec<(&'a Rule, GlobSet, GlobSet)>,
}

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

/// An installed toolkit is given the same layout as a downloaded one, and so the same profile.
pub fn nvcc_profile(resolved: &Resolved, has_cccl: bool) -> Result<String> {
    let files = Recipe::filled_in(resolved)?.files.remove("cuda");
    let profile = files.and_then(|mut files| files.remove("cuda/bin/nvcc.profile"));
    Ok(profile_for(&profile.context("the recipe has no nvcc.profile")?, has_cccl))
}

/// `include/cccl` came with CUDA 13, and CMake refuses a profile that names a missing folder.
pub fn profile_for(profile: &str, has_cccl: bool) -> String {
    profile.split_inclusive('\n').filter(|line| has_cccl || !line.contains("/include/cccl")).collect()
}

impl Recipe {
    pub fn filled_in(resolved: &Resolved) -> Result<Self> {
        let spec @ Spec { target, compiler, .. } = &resolved.spec;
        let library_dirs: Vec<&str> = target.library_dirs.iter().map(|dir| &**dir).collect();
        // Each value is a checked name or a number, so none can end a TOML string.
        let values = [
            ("{triple}", target.triple()),
            ("{arch}", target.arch.to_string()),
            ("{shared_runtime}", spec.shared_runtime_name()),
            ("{zlib_revision}", zlib_revision(target).to_string()),
            ("{config}", spec.config_name()),
            ("{library_dirs}", format!("{{{}}}", library_dirs.join(","))),
            ("{gcc}", compiler.gcc.to_string()),
            ("{gcc_major}", compiler.gcc.major().to_string()),
            ("{clang_major}", compiler.clang.map_or(0, Version::major).to_string()),
            ("{cxx_headers}", compiler.cxx_headers.to_string()),
        ];
        let filled =
            values.iter().fold(text(resolved.recipe)?.to_owned(), |text, (name, value)| text.replace(name, value));
        let mut recipe: Self = toml::from_str(&filled).context("the built-in recipe is invalid")?;
        recipe.fit.retain(|fit| {
            fit.glibc_from.is_none_or(|from| target.glibc >= from)
                && fit.glibc_below.is_none_or(|below| target.glibc < below)
        });
        recipe.patch.retain(|patch| {
            patch.glibc_below.is_none_or(|below| target.glibc < below)
                && patch.with_role.as_ref().is_none_or(|role| resolved.archives.iter().any(|one| one.role == *role))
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
        let rules = own.iter().chain(&self.common).map(|rule| Ok((rule, globs(&rule.keep)?, globs(&rule.drop)?)));
        let rules = rules.collect::<Result<_>>()?;
        Ok(Rules { package: archive.package(), stripping: self.debug_stripping, rules })
    }
}

/// The N of the target's zlib 1.2.N, which its newest symbol version tells.
fn zlib_revision(target: &Target) -> u32 {
    let releases = [("ZLIB_1.2.9", 11), ("ZLIB_1.2.5.2", 7)];
    releases.into_iter().find(|(version, _)| target.provides(version)).map_or(3, |(_, revision)| revision)
}

impl Rules<'_> {
    /// Where a file goes and what is cut from it, or `None` if it is left out.
    pub fn place(&self, path: &InnerPath) -> Option<(InnerPath, Cut)> {
        if !is_usable(path) {
            return None;
        }
        self.rules.iter().find_map(|(rule, keep, drop)| {
            let rest = path.strip_prefix(&rule.under).filter(|rest| keep.is_match(rest) && !drop.is_match(rest))?;
            let cut = match rule {
                Rule { trim: true, .. } => Cut::AllButSegments,
                Rule { strip_debug: true, .. } if self.stripping.applies_to(rest) => Cut::DebugInfo,
                _ => Cut::Nothing,
            };
            Some((format!("{}{rest}", rule.to.replace("{package}", self.package)).parse().ok()?, cut))
        })
    }
}

/// Other names would be fatal in a Bazel glob, or would hide their folder from it.
pub fn is_usable(path: &InnerPath) -> bool {
    !path.contains(|c: char| c.is_control() || c == ':' || c == '\\')
        && !matches!(path.file_name(), "BUILD" | "BUILD.bazel")
}

pub fn globs(patterns: &[String]) -> Result<GlobSet> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        set.add(GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build()?);
    }
    Ok(set.build()?)
}
