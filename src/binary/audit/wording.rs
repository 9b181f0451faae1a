//! The words of an audit's report: a sentence for each problem, a remedy, and readable C++ names.

use std::fmt::{self, Display};

use super::facts::Platform;
use super::finding::{Ceiling, DlopenObstacle, LoaderFeature, Problem, ProblemKind, Requirement, Severity};
use super::policy::Purpose;
use crate::binary::loader::SPARE_STATIC_TLS_BYTES;
use crate::binary::loader::search_path::ORIGIN;
use crate::elf::dynamic::GLIBC_PRIVATE;

const MAX_MANGLED_BYTES: usize = 1024;
/// A short mangled name can stand for gigabytes of text.
const MAX_DEMANGLED_BYTES: usize = 4096;

/// A problem in words. The three parts are the JSON's fields of the same names.
pub struct Wording {
    /// What the file asks for. Empty if the problem has no such part.
    pub needs: String,
    /// What stands against it. Empty if the problem has no such part.
    pub limit: String,
    pub message: String,
}

impl Wording {
    /// `system` is what the sentence calls the target.
    pub fn of(problem: &Problem, system: &str) -> Self {
        let (needs, limit) = needs_and_limit(problem);
        let message = sentence(problem, &needs, &limit, system);
        Self { needs, limit, message }
    }
}

fn needs_and_limit(problem: &Problem) -> (String, String) {
    fn pair(needs: impl Display, limit: impl Display) -> (String, String) {
        (needs.to_string(), limit.to_string())
    }
    match problem {
        Problem::WrongArchitecture { built_for, target } | Problem::OtherPlatform { built_for, target } => {
            pair(built_for, target)
        }
        Problem::WheelForOtherArchitecture { tag, target } => pair(tag, target),
        Problem::MisnamedModule { suffix, fitting } => pair(suffix, fitting),
        Problem::ModuleForOnePython { suffix } => pair(suffix, ""),
        Problem::WrongLoader { named, targets } => pair(named, targets),
        Problem::VersionTooNew { version, ceiling }
        | Problem::UnknownVersion { version, ceiling: Some(ceiling), .. } => pair(version, ceiling),
        Problem::UnknownVersion { version, library, ceiling: None }
        | Problem::MissingVersion { version, library }
        | Problem::UndefinedAtVersion { version, library } => pair(version, library),
        Problem::MissingGlibcSymbol { since, targets } => pair(Requirement::Glibc(*since), format!("glibc {targets}")),
        Problem::MissingCxxSymbol { version } => pair(version, "libstdc++"),
        Problem::UnlinkedMaths => pair("libm.so.6", ""),
        Problem::MissingLibrary { library }
        | Problem::MissingGlibcLibrary { library }
        | Problem::NeedsExcludedLibrary { library }
        | Problem::LoadOrder { library: Some(library) } => pair(library, ""),
        Problem::LoadOrder { library: None } => pair("a library that it does not name", ""),
        Problem::UnreachableLibrary { library, shipped_as } => pair(library, shipped_as),
        Problem::MisnamedLibrary { library, file_name } => pair(library, file_name),
        Problem::NotOpenable(obstacle) | Problem::LinkOnly(obstacle) => pair(obstacle, ""),
        Problem::MisalignedSegment { page_bytes } | Problem::SmallPages { page_bytes } => {
            pair("", format!("{} KiB", page_bytes / 1024))
        }
        Problem::LoaderFeature { feature, targets_glibc } => pair(feature, format!("glibc {targets_glibc}")),
        Problem::KernelTooNew { needed, targets } => pair(format!("Linux {needed}"), format!("Linux {targets}")),
        Problem::WheelTagUntrue { tag, unmet } => pair(unmet, tag),
        Problem::WheelTagTooNew { tag, target } => pair(tag, target),
        Problem::WheelTagLocal { tag } => pair(tag, "PyPI will not take it"),
        Problem::WheelTagForMusl { tag, target } => pair(tag, format!("pip will not install it on {target}")),
        Problem::PrivateVersion { targets_glibc } => pair("GLIBC_PRIVATE", format!("GLIBC_{targets_glibc}")),
        Problem::HostSearchPath { entry } if entry.is_empty() => {
            pair("the working folder (an empty RPATH entry)", ORIGIN)
        }
        Problem::HostSearchPath { entry } => pair(entry, ORIGIN),
        Problem::InstructionSet { level, targets_level } => pair(x86_64_level(*level), x86_64_level(*targets_level)),
        Problem::UndefinedSymbol
        | Problem::UnboundWeakImport
        | Problem::UnlinkedRuntime
        | Problem::LeftToOpener
        | Problem::ExportedCxxRuntime
        | Problem::StaticTls
        | Problem::ExecutableStack
        | Problem::TextRelocations => pair("", ""),
    }
}

/// The sentence has no subject, because the report lists below it the files of which it is true.
fn sentence(problem: &Problem, needs: &str, limit: &str, system: &str) -> String {
    match problem {
        Problem::WrongArchitecture { .. } => format!("built for {needs}; the target is {limit}"),
        Problem::WrongLoader { .. } => format!("starts through {needs}; {system} has {limit}"),
        Problem::VersionTooNew { .. } | Problem::KernelTooNew { .. } => {
            format!("needs {needs}; {system} has up to {limit}")
        }
        Problem::UnknownVersion { .. } => format!("needs the version {needs}, which {system} does not define"),
        Problem::MissingGlibcSymbol { .. } | Problem::MissingCxxSymbol { .. } => {
            format!("imports a symbol of {needs}, which {system}'s {limit} lacks")
        }
        Problem::MissingLibrary { .. } => {
            format!("needs {needs}, which neither {system} nor the audited files provide")
        }
        Problem::MissingGlibcLibrary { .. } => format!("needs {needs}, a part of glibc that {system} lacks"),
        Problem::NeedsExcludedLibrary { .. } => format!("loads {needs}, which is excluded and has errors"),
        Problem::WheelForOtherArchitecture { .. } => format!("is tagged {needs}; the target is {limit}"),
        Problem::MisnamedModule { .. } => format!("is named for {needs}, so {limit} will not import it"),
        Problem::ModuleForOnePython { .. } => format!("is named for {needs}, but the wheel's tag admits other Pythons"),
        Problem::UnboundWeakImport => {
            format!("has a weak import that nothing on {system} defines and that is never null, so a call crashes")
        }
        Problem::MissingVersion { .. } => {
            format!("needs the version {needs}, which the {limit} that it finds does not define")
        }
        Problem::UndefinedSymbol => "imports a symbol that nothing in its process defines".into(),
        Problem::UndefinedAtVersion { .. } => {
            format!("imports a symbol at {needs} that the {limit} that it finds lacks")
        }
        Problem::UnlinkedMaths => format!("uses {needs} without naming it, so the loader crashes before that is ready"),
        Problem::UnreachableLibrary { .. } => {
            format!("needs {needs}, but no search path leads by that name to {limit}")
        }
        Problem::NotOpenable(_) => format!("cannot be opened: {needs}"),
        Problem::LinkOnly(_) => format!("loads with a program, but not by dlopen: {needs}"),
        Problem::MisalignedSegment { .. } => {
            format!("has a segment that is not aligned to {system}'s pages of {limit}")
        }
        Problem::SmallPages { .. } => format!("does not load under the kernel of {system} that has pages of {limit}"),
        Problem::LeftToOpener => "imports a symbol that only the program that loads it could supply".into(),
        Problem::LoadOrder { .. } => format!("loads only if {needs} has been loaded before it"),
        Problem::OtherPlatform { .. } => format!("is meant for {needs}, and is not checked"),
        Problem::WheelTagLocal { .. } | Problem::WheelTagForMusl { .. } => format!("is tagged {needs}, so {limit}"),
        Problem::LoaderFeature { .. } => format!("uses {needs}; {system} has {limit}"),
        Problem::WheelTagUntrue { .. } => format!("is tagged {limit}, but needs {needs}"),
        Problem::WheelTagTooNew { .. } => format!("is tagged {needs}, so pip will not install it on {limit}"),
        Problem::UnlinkedRuntime => {
            format!("imports from the C++ library or libatomic with no version, so {system} may lack it")
        }
        Problem::MisnamedLibrary { .. } => format!("needs {needs}, but that library's file is named {limit}"),
        Problem::PrivateVersion { .. } => format!("uses {needs}, which changes between builds of glibc"),
        Problem::HostSearchPath { .. } => format!("searches for libraries in {needs}"),
        Problem::ExportedCxxRuntime => "exports its own C++ runtime, which can crash a process that has another".into(),
        Problem::InstructionSet { .. } => {
            format!("needs {needs} instructions; {system} also runs on {limit} processors")
        }
        Problem::StaticTls => "uses static thread-local storage, so dlopen can fail for lack of room".into(),
        Problem::ExecutableStack => "asks for an executable stack, which SELinux and new glibc refuse".into(),
        Problem::TextRelocations => "has text relocations, which SELinux refuses".into(),
    }
}

fn x86_64_level(level: u32) -> String {
    if level == 1 { "baseline x86-64".into() } else { format!("x86-64-v{level}") }
}

/// What to do about a problem. `target` is the target's name for `make`.
pub fn remedy(problem: &Problem, target: &str, purpose: Purpose) -> String {
    let remedy = match problem.kind() {
        ProblemKind::MissingLibrary if matches!(problem, Problem::MissingGlibcLibrary { .. }) => {
            return remedy_for_newer_system(target, purpose);
        }
        ProblemKind::UnboundWeakImport => return remedy_for_newer_system(target, purpose),
        ProblemKind::VersionTooNew
        | ProblemKind::UnknownVersion
        | ProblemKind::WrongLoader
        | ProblemKind::KernelTooNew
        | ProblemKind::LoaderFeature => return remedy_for_newer_system(target, purpose),
        ProblemKind::WrongArchitecture => "rebuild it, leave it out with --exclude, or pass the right --arch",
        ProblemKind::MissingSymbol => {
            "avoid the function, declare it weak and test it, or use syscall(); link C++ with the toolchain's c++"
        }
        ProblemKind::NeedsExcludedLibrary => "exclude it too, or do not exclude that library",
        ProblemKind::MisnamedModule => {
            "build it with the Python that it is for; in a cross build, sysconfig must describe the target's Python"
        }
        ProblemKind::ModuleForOnePython => "tag the wheel for that one Python, or build the module as NAME.abi3.so",
        ProblemKind::UnlinkedMaths => "link it with -lm",
        ProblemKind::MissingVersion => "ship the build of that library that the file was linked with",
        ProblemKind::UndefinedSymbol if is_private_to_glibc(problem) => {
            "use the target's own build of this program, or rebuild it without glibc's private symbols"
        }
        ProblemKind::UndefinedSymbol => {
            "link with the library that defines it, C++ with c++, and add -Wl,-z,defs to be told at once"
        }
        ProblemKind::UnreachableLibrary => {
            "link with -Wl,-rpath,'$ORIGIN/../lib' or the like, and ship the library under the needed name; \
             pass --library-path if LD_LIBRARY_PATH will lead to it, or --allow if your code loads it first"
        }
        ProblemKind::NotOpenable | ProblemKind::LinkOnly => {
            "build it without -ftls-model=initial-exec and -z nodlopen, or link the program with it"
        }
        ProblemKind::MisalignedSegment | ProblemKind::SmallPages => {
            "link with -Wl,-z,max-page-size=65536; if patchelf or strip changed the file, use a newer one"
        }
        ProblemKind::LeftToOpener => "link with the library that defines it, or name the program with --loaded-by",
        ProblemKind::LoadOrder => {
            "give it a search path and a need for that library, unless your code always loads that first"
        }
        ProblemKind::OtherPlatform => "nothing, if its package also has a build for the target",
        ProblemKind::WheelTagUnportable => "build it for glibc; `sysroot-forge repair` gives it its manylinux tag",
        ProblemKind::MissingLibrary if purpose != Purpose::Audit => {
            "name a folder that has the library with --library-path, or pass --allow if the server has it"
        }
        ProblemKind::MissingLibrary => {
            "ship the library and audit it too, link it statically, or pass --allow if the server has it; \
             OpenMP and the shared C++ library are in the toolchain's payload/runtime/shared"
        }
        ProblemKind::WheelTagUntrue => "rebuild the file that is named, or give the wheel a tag that is true",
        ProblemKind::WheelTagTooNew => "`sysroot-forge repair` gives it the oldest tag that is true",
        ProblemKind::UnlinkedRuntime => "build every object with the toolchain, and link with c++ and -Wl,-z,defs",
        ProblemKind::MisnamedLibrary => {
            "ship a link or a copy under the needed name, unless the library is loaded first"
        }
        ProblemKind::PrivateVersion => "use glibc's public functions, and do not ship parts of glibc",
        ProblemKind::HostSearchPath => {
            "link with a path that starts with $ORIGIN, or let `sysroot-forge repair` set one"
        }
        ProblemKind::ExportedCxxRuntime => {
            "link with -Wl,--exclude-libs,ALL, or rebuild it with a sysroot-forge toolchain and no sanitizer"
        }
        ProblemKind::InstructionSet => "build without -march, unless every server has those instructions",
        ProblemKind::StaticTls => "build with -fPIC and without -ftls-model=initial-exec, or load it first",
        ProblemKind::ExecutableStack => "link with -Wl,-z,noexecstack",
        ProblemKind::TextRelocations => "build every object with -fPIC",
    };
    remedy.into()
}

fn is_private_to_glibc(problem: &Problem) -> bool {
    matches!(problem, Problem::UndefinedAtVersion { version, .. } if version == GLIBC_PRIVATE)
}

fn remedy_for_newer_system(target: &str, purpose: Purpose) -> String {
    let rebuild = format!("rebuild it with the toolchain from `sysroot-forge make {target}`");
    match purpose {
        Purpose::Audit => format!("{rebuild}, use an older build of it, or try `sysroot-forge repair --retrofit`"),
        Purpose::Repair => format!("{rebuild}, use an older build of it, or add --retrofit"),
        Purpose::Retrofit => format!("{rebuild}, or use an older build of it"),
    }
}

/// The C++ name of a symbol, or the symbol itself if it has no C++ name of a sensible length.
pub fn demangle(symbol: &str) -> String {
    try_demangle(symbol).unwrap_or_else(|| symbol.to_owned())
}

fn try_demangle(symbol: &str) -> Option<String> {
    if !symbol.starts_with("_Z") || symbol.len() > MAX_MANGLED_BYTES {
        return None;
    }
    let parsed = cpp_demangle::Symbol::new(symbol).ok()?;
    let mut name = BoundedText(String::new());
    parsed.structured_demangle(&mut name, &cpp_demangle::DemangleOptions::new()).ok()?;
    Some(name.0)
}

/// Text that fails once it is longer than `MAX_DEMANGLED_BYTES`.
struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > MAX_DEMANGLED_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

impl Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
        })
    }
}

impl Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Linux(arch) => write!(f, "{arch}"),
            Self::Musl(arch) => write!(f, "musl on {arch}"),
            Self::OtherSystem(arch) => write!(f, "another operating system on {arch}"),
            Self::OtherMachine { number, bits } => {
                let name = match number {
                    3 => "x86",
                    21 => "POWER",
                    22 => "s390",
                    40 | 183 => "ARM",
                    62 => "x86-64",
                    243 => "RISC-V",
                    _ => &format!("ELF machine {number}"),
                };
                write!(f, "{bits}-bit {name}")
            }
        }
    }
}

impl Display for Ceiling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.family, self.number)
    }
}

impl Display for DlopenObstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Forbidden => f.pad("it was linked with -z nodlopen"),
            Self::StaticTls { bytes } => {
                write!(
                    f,
                    "{bytes} bytes of static thread-local storage do not fit in the spare {SPARE_STATIC_TLS_BYTES}"
                )
            }
        }
    }
}

impl Display for LoaderFeature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PackedRelocations => "packed relocations (DT_RELR), from glibc 2.36",
            Self::MarkedPlt => "a marked PLT (-z mark-plt), from glibc 2.36",
            Self::AndroidRelocations => "Android's packed relocations",
        })
    }
}

impl Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Linux(arch) => write!(f, "Linux on {arch}"),
            Self::SymbolVersion(version) => f.pad(version),
            Self::Glibc(Some(release)) => write!(f, "glibc {release}"),
            Self::Glibc(None) => f.pad("another glibc"),
        }
    }
}
