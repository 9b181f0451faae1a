//! Judges each file by itself, whatever it is loaded with: its headers, and what a relocatable
//! object imports from glibc.

use std::collections::HashSet;

use object::elf::{self, DynamicTag};

use super::facts::{Facts, FileKind};
use super::finding::{Finding, LoaderFeature, Problem};
use super::scan::Scan;
use crate::base::names::Arch;
use crate::base::version::Version;
use crate::binary::loader::{Files, NameHash, SymbolHistory, search_path};
use crate::catalog::{Target, Vendor};
use crate::elf::LE;
use crate::elf::memory::Segment;

/// How the SONAMEs of the C++ runtimes begin.
const CXX_RUNTIMES: [&str; 4] = ["libstdc++", "libgcc_s", "libc++", "libunwind"];
/// A file that exports one of these symbols has a C++ runtime linked into it.
const CXX_RUNTIME_MARKS: [&str; 4] =
    ["__cxa_throw", "__gxx_personality_v0", "_ZNSt8ios_base4InitC1Ev", "_Unwind_RaiseException"];
const NEVER: Version = Version::new(u32::MAX, 0);
/// The dynamic tag that shows each feature, and the first glibc whose loader handles the feature.
const LOADER_FEATURES: [(DynamicTag, LoaderFeature, Version); 4] = [
    (elf::DT_RELR, LoaderFeature::PackedRelocations, Version::new(2, 36)),
    (DynamicTag(0x7000_0000), LoaderFeature::MarkedPlt, Version::new(2, 36)),
    (DynamicTag(0x6000_0011), LoaderFeature::AndroidRelocations, NEVER),
    (DynamicTag(0x6fff_e000), LoaderFeature::AndroidRelocations, NEVER),
];
const EL9_GLIBC: Version = Version::new(2, 34);
/// From this glibc on, the loader no longer checks the alignment that a segment states.
const STATED_ALIGNMENT_IGNORED_FROM: Version = Version::new(2, 35);
const SMALL_PAGE_BYTES: u64 = 4 << 10;
const LARGE_PAGE_BYTES: u64 = 64 << 10;

pub fn findings(scan: &Scan, shipped: &Files, target: &Target, history: &SymbolHistory) -> Vec<Finding> {
    let replaced_names: HashSet<_> = scan.files.iter().flat_map(|file| &file.glibc_replacements).collect();
    let mut findings = Vec::new();
    for file in scan.files.iter().filter(|file| file.is_for(target.arch)) {
        for name in &file.glibc_imports {
            let hash = NameHash::of(name.as_bytes());
            let since = history.linkable_since(hash);
            let is_too_new = since.is_some_and(|since| since > target.glibc);
            // Another of the audited files may bring its own definition to the link.
            if is_too_new && !replaced_names.contains(name) && !shipped.any_exports(hash) {
                let problem = Problem::MissingGlibcSymbol { since, targets: target.glibc };
                findings.push(Finding::new(&file.path, problem).blaming(name));
            }
        }
        let mut problems = obstacles_to_loading(file, target);
        problems.extend(misalignment(file, target));
        problems.extend(hazards(file, target));
        findings.extend(problems.into_iter().map(|problem| Finding::new(&file.path, problem)));
        findings.extend(exported_cxx_runtime(file));
    }
    findings
}

/// What a file's headers ask of the loader or the kernel that the target cannot give.
fn obstacles_to_loading(file: &Facts, target: &Target) -> Vec<Problem> {
    let loadable = &file.loadable;
    let mut problems = Vec::new();
    if file.kind == FileKind::Program
        && let Some(named) = &loadable.interpreter
        && named != target.loader()
    {
        problems.push(Problem::WrongLoader { named: named.clone(), targets: target.loader() });
    }
    for (tag, feature, since) in LOADER_FEATURES {
        if loadable.tags.contains_key(&tag) && since > target.glibc && !file.is_static_program() {
            problems.push(Problem::LoaderFeature { feature, targets_glibc: target.glibc });
        }
    }
    if let (Some(needed), Some(targets)) = (loadable.oldest_kernel, target.kernel)
        && needed > targets
    {
        problems.push(Problem::KernelTooNew { needed, targets });
    }
    problems
}

fn misalignment(file: &Facts, target: &Target) -> Option<Problem> {
    // The kernel maps a program, and pays no heed to the alignment that the program's segments state.
    let heeds_stated_alignment = file.kind == FileKind::Library && target.glibc < STATED_ALIGNMENT_IGNORED_FROM;
    let fits = |page_bytes| {
        let mut segments = file.loadable.segments_of(elf::PT_LOAD);
        segments.all(|segment| fits_pages(segment, page_bytes, heeds_stated_alignment))
    };
    // On aarch64, Red Hat's kernels before el9 have large pages. Other systems offer kernels with either size.
    let is_aarch64 = target.arch == Arch::Aarch64;
    let has_only_large_pages = is_aarch64 && target.vendor == Vendor::RedHat && target.glibc < EL9_GLIBC;
    let usual_page_bytes = if has_only_large_pages { LARGE_PAGE_BYTES } else { SMALL_PAGE_BYTES };
    if !fits(usual_page_bytes) {
        Some(Problem::MisalignedSegment { page_bytes: usual_page_bytes })
    } else if is_aarch64 && !fits(LARGE_PAGE_BYTES) {
        Some(Problem::SmallPages { page_bytes: LARGE_PAGE_BYTES })
    } else {
        None
    }
}

/// A segment can be mapped only if its address and its offset in the file differ by whole pages.
fn fits_pages(segment: &Segment, page_bytes: u64, heeds_stated_alignment: bool) -> bool {
    let shift = segment.p_vaddr.get(LE).wrapping_sub(segment.p_offset.get(LE));
    let stated = segment.p_align.get(LE);
    let keeps_stated_alignment = stated.is_multiple_of(page_bytes) && shift & stated.wrapping_sub(1) == 0;
    shift.is_multiple_of(page_bytes) && (keeps_stated_alignment || !heeds_stated_alignment)
}

/// What loads, but may break on some servers or in some processes.
fn hazards(file: &Facts, target: &Target) -> Vec<Problem> {
    let loadable = &file.loadable;
    let mut problems = Vec::new();
    for entries in [&loadable.rpath, &loadable.runpath].into_iter().flatten() {
        for entry in entries.split(':') {
            if !search_path::starts_at_origin(entry) {
                problems.push(Problem::HostSearchPath { entry: entry.into() });
            }
        }
    }
    // The highest bit that is set gives the level.
    let level = u32::BITS - loadable.isa_levels.leading_zeros();
    let requires_v2 = target.vendor == Vendor::RedHat && target.glibc >= EL9_GLIBC;
    let targets_level = if requires_v2 { 2 } else { 1 };
    if level > targets_level {
        problems.push(Problem::InstructionSet { level, targets_level });
    }
    if file.kind == FileKind::Library && loadable.has_flag(elf::DF_STATIC_TLS) {
        problems.push(Problem::StaticTls);
    }
    if loadable.executable_stack {
        problems.push(Problem::ExecutableStack);
    }
    if loadable.has_flag(elf::DF_TEXTREL) || loadable.tags.contains_key(&elf::DT_TEXTREL) {
        problems.push(Problem::TextRelocations);
    }
    problems
}

fn exported_cxx_runtime(file: &Facts) -> Option<Finding> {
    let soname = file.loadable.soname.as_deref().unwrap_or_default();
    let is_the_runtime_itself = CXX_RUNTIMES.iter().any(|runtime| soname.starts_with(runtime));
    if is_the_runtime_itself {
        return None;
    }
    let symbol = CXX_RUNTIME_MARKS.iter().find(|name| file.image.exports_name(name))?;
    Some(Finding::new(&file.path, Problem::ExportedCxxRuntime).blaming(symbol))
}
