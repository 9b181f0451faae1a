//! What is wrong with a file by itself, whatever it is loaded with.

use std::collections::HashSet;

use object::elf::{self, DynamicTag};

use super::facts::{Facts, FileKind};
use super::finding::{Finding, Problem};
use super::scan::Scan;
use super::wheel_tags;
use crate::base::names::Arch;
use crate::base::version::Version;
use crate::binary::loader::{Files, NameHash, Tables};
use crate::catalog::{Target, Vendor};
use crate::elf::LE;

const CXX_RUNTIMES: [&str; 4] = ["libstdc++", "libgcc_s", "libc++", "libunwind"];
const CXX_RUNTIME_MARKS: [&str; 4] =
    ["__cxa_throw", "__gxx_personality_v0", "_ZNSt8ios_base4InitC1Ev", "_Unwind_RaiseException"];
const NEVER: Version = Version::new(u32::MAX, 0);
/// Dynamic tags that an older loader ignores or misreads, with the first glibc that handles them.
const LOADER_FEATURES: [(DynamicTag, &str, Version); 4] = [
    (elf::DT_RELR, "packed relocations (DT_RELR), from glibc 2.36", Version::new(2, 36)),
    (DynamicTag(0x7000_0000), "a marked PLT (-z mark-plt), from glibc 2.36", Version::new(2, 36)),
    (DynamicTag(0x6000_0011), "Android's packed relocations", NEVER),
    (DynamicTag(0x6fff_e000), "Android's packed relocations", NEVER),
];
/// It requires x86-64-v2, and on aarch64 its usual kernel has small pages.
const EL9: Version = Version::new(2, 34);
const STATED_ALIGNMENT_IGNORED_FROM: Version = Version::new(2, 35);
const SMALL_PAGE: u64 = 4 << 10;
const LARGE_PAGE: u64 = 64 << 10;

pub fn findings(scan: &Scan, shipped: &Files, target: &Target, tables: &Tables) -> Vec<Finding> {
    let replaced: HashSet<_> = scan.files.iter().flat_map(|file| &file.glibc_replacements).collect();
    let mut findings = Vec::new();
    for file in &scan.files {
        if file.arch != Ok(target.arch) {
            findings.push(other_architecture(file, target));
            continue;
        }
        for name in file.glibc_imports.iter().filter(|name| !replaced.contains(name)) {
            let hash = NameHash::of(name.as_bytes());
            let since = tables.linkable_since(hash).filter(|since| *since > target.glibc && !shipped.any_exports(hash));
            findings.extend(since.map(|since| Finding::newer_glibc(&file.path, name, Some(since), target)));
        }
        findings.extend(loader_problems(file, target));
        findings.extend(misalignment(file, target));
        findings.extend(hazards(file, target));
    }
    findings
}

fn other_architecture(file: &Facts, target: &Target) -> Finding {
    let arch = file.arch.as_ref().map_or_else(Clone::clone, ToString::to_string);
    let (kind, path) = match &file.place.package {
        // Java picks one of a jar's libraries for the machine that it runs on.
        Some(package) if package.name.to_lowercase().ends_with(".jar") => (Problem::OtherPlatform, &*file.path),
        Some(package) if wheel_tags::is_for_another_architecture(package, target.arch) => {
            (Problem::WrongArchitecture, &*package.name)
        }
        _ => (Problem::WrongArchitecture, &*file.path),
    };
    Finding::new(kind, path, arch, target.arch)
}

fn loader_problems(file: &Facts, target: &Target) -> Vec<Finding> {
    let (path, loadable) = (&file.path, &file.loadable);
    let mut findings = Vec::new();
    if let Some(loader) =
        loadable.interpreter.as_ref().filter(|loader| file.kind == FileKind::Program && *loader != target.loader())
    {
        findings.push(Finding::new(Problem::WrongLoader, path, loader, target.loader()));
    }
    for (_, feature, _) in
        LOADER_FEATURES.iter().filter(|(tag, _, since)| loadable.tags.contains_key(tag) && *since > target.glibc)
    {
        // A static program brings its own start-up code.
        if file.kind == FileKind::Library || loadable.interpreter.is_some() {
            findings.push(Finding::new(Problem::LoaderFeature, path, feature, format!("glibc {}", target.glibc)));
        }
    }
    if let Some((needed, kernel)) = loadable.oldest_kernel.zip(target.kernel).filter(|(needed, kernel)| needed > kernel)
    {
        findings.push(Finding::new(Problem::KernelTooNew, path, format!("Linux {needed}"), format!("Linux {kernel}")));
    }
    findings
}

fn misalignment(file: &Facts, target: &Target) -> Option<Finding> {
    // The kernel maps a program, and pays no heed to the alignment that it states.
    let heeds_stated = file.kind == FileKind::Library && target.glibc < STATED_ALIGNMENT_IGNORED_FROM;
    let fits = |page: u64| {
        file.loadable.segments_of(elf::PT_LOAD).all(|segment| {
            let (shift, stated) =
                (segment.p_vaddr.get(LE).wrapping_sub(segment.p_offset.get(LE)), segment.p_align.get(LE));
            shift % page == 0 && (!heeds_stated || stated % page == 0 && shift & stated.wrapping_sub(1) == 0)
        })
    };
    let (kind, page) = match target.arch {
        Arch::Aarch64 if target.vendor == Vendor::RedHat && target.glibc < EL9 => {
            (Problem::MisalignedSegment, LARGE_PAGE)
        }
        Arch::Aarch64 if fits(SMALL_PAGE) => (Problem::SmallPages, LARGE_PAGE),
        _ => (Problem::MisalignedSegment, SMALL_PAGE),
    };
    (!fits(page)).then(|| Finding::new(kind, &file.path, "", format!("{} KiB", page >> 10)))
}

/// What loads, but may break on some servers or in some processes.
fn hazards(file: &Facts, target: &Target) -> Vec<Finding> {
    let (path, loadable) = (&file.path, &file.loadable);
    let mut findings = Vec::new();
    for entry in loadable.rpath.iter().chain(&loadable.runpath).flat_map(|paths| paths.split(':')) {
        if !entry.starts_with("$ORIGIN") && !entry.starts_with("${ORIGIN}") {
            let place = if entry.is_empty() { "the working folder (an empty RPATH entry)" } else { entry };
            findings.push(Finding::new(Problem::HostSearchPath, path, place, "$ORIGIN"));
        }
    }
    let is_runtime =
        CXX_RUNTIMES.iter().any(|name| loadable.soname.as_ref().is_some_and(|soname| soname.starts_with(name)));
    if let Some(symbol) = CXX_RUNTIME_MARKS.iter().find(|name| !is_runtime && file.image.exports_name(name)) {
        findings.push(Finding::new(Problem::ExportedCxxRuntime, path, "", "").blaming(symbol));
    }
    let level = u32::BITS - loadable.isa_levels.leading_zeros();
    let requires_v2 = target.vendor == Vendor::RedHat && target.glibc >= EL9;
    let (baseline, baseline_name) = if requires_v2 { (2, "x86-64-v2") } else { (1, "baseline x86-64") };
    if level > baseline {
        findings.push(Finding::new(Problem::InstructionSet, path, format!("x86-64-v{level}"), baseline_name));
    }
    let plain = [
        (Problem::StaticTls, file.kind == FileKind::Library && loadable.has_flag(elf::DF_STATIC_TLS)),
        (Problem::ExecutableStack, loadable.executable_stack),
        (Problem::TextRelocations, loadable.has_flag(elf::DF_TEXTREL) || loadable.tags.contains_key(&elf::DT_TEXTREL)),
    ];
    findings.extend(plain.into_iter().filter(|(_, found)| *found).map(|(kind, _)| Finding::new(kind, path, "", "")));
    findings
}
