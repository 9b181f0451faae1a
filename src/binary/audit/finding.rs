//! One thing that is wrong with one file, and what to do about it.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::base::version::Version;
use crate::catalog::Target;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// In the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Problem {
    WrongArchitecture,
    WrongLoader,
    VersionTooNew,
    UnknownVersion,
    MissingVersion,
    MissingSymbol,
    UndefinedSymbol,
    UnlinkedMaths,
    MissingLibrary,
    UnreachableLibrary,
    NotOpenable,
    MisalignedSegment,
    LoaderFeature,
    KernelTooNew,
    WheelTagUntrue,
    WheelTagTooNew,
    WheelTagUnportable,
    UnlinkedRuntime,
    LeftToHost,
    LoadOrder,
    MisnamedLibrary,
    LinkOnly,
    OtherPlatform,
    SmallPages,
    PrivateVersion,
    HostSearchPath,
    ExportedCxxRuntime,
    InstructionSet,
    StaticTls,
    ExecutableStack,
    TextRelocations,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Finding {
    pub kind: Problem,
    pub file: String,
    /// As the file spells it.
    pub symbol: Option<String>,
    pub needs: String,
    pub limit: String,
}

impl Finding {
    pub fn new(kind: Problem, file: &str, needs: impl Display, limit: impl Display) -> Self {
        Self { kind, file: file.into(), symbol: None, needs: needs.to_string(), limit: limit.to_string() }
    }

    /// A symbol that glibc has `since` a later release, or has never had in that form.
    pub fn newer_glibc(file: &str, symbol: &str, since: Option<Version>, target: &Target) -> Self {
        let needs = since.map_or("another glibc".into(), |since| format!("glibc {since}"));
        Self::new(Problem::MissingSymbol, file, needs, format!("glibc {}", target.glibc)).blaming(symbol)
    }

    pub fn blaming(self, symbol: &str) -> Self {
        Self { symbol: Some(symbol.into()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.kind.severity() == Severity::Error
    }
}

impl Problem {
    pub fn severity(self) -> Severity {
        match self {
            Self::WrongArchitecture
            | Self::WrongLoader
            | Self::VersionTooNew
            | Self::UnknownVersion
            | Self::MissingSymbol
            | Self::MissingVersion
            | Self::UndefinedSymbol
            | Self::UnlinkedMaths
            | Self::MissingLibrary
            | Self::UnreachableLibrary
            | Self::NotOpenable
            | Self::MisalignedSegment
            | Self::LoaderFeature
            | Self::KernelTooNew
            | Self::WheelTagUntrue => Severity::Error,
            Self::WheelTagTooNew
            | Self::UnlinkedRuntime
            | Self::WheelTagUnportable
            | Self::LeftToHost
            | Self::LoadOrder
            | Self::MisnamedLibrary
            | Self::LinkOnly
            | Self::OtherPlatform
            | Self::SmallPages
            | Self::PrivateVersion
            | Self::HostSearchPath
            | Self::ExportedCxxRuntime
            | Self::InstructionSet
            | Self::StaticTls
            | Self::ExecutableStack
            | Self::TextRelocations => Severity::Warning,
        }
    }

    /// Whether the file loads only if the process that it comes into is of a certain kind.
    pub fn depends_on_host(self) -> bool {
        matches!(
            self,
            Self::UnlinkedRuntime | Self::LeftToHost | Self::LoadOrder | Self::MisnamedLibrary | Self::LinkOnly
        )
    }

    /// A sentence about `needs` and `limit`.
    pub fn describe(self, needs: &str, limit: &str, target: &str) -> String {
        match self {
            Self::WrongArchitecture => format!("built for {needs}; the target is {limit}"),
            Self::WrongLoader => format!("starts through {needs}; {target} has {limit}"),
            Self::VersionTooNew | Self::KernelTooNew => format!("needs {needs}; {target} has up to {limit}"),
            Self::UnknownVersion => format!("needs the version {needs}, which {target} does not define"),
            Self::MissingSymbol => format!("imports a symbol of {needs}, which {target}'s {limit} lacks"),
            Self::MissingLibrary => format!("needs {needs}, which neither {target} nor the audited files provide"),
            Self::MissingVersion => {
                format!("needs the version {needs}, which the {limit} that it finds does not define")
            }
            Self::UndefinedSymbol if needs.is_empty() => "imports a symbol that nothing in its process defines".into(),
            Self::UndefinedSymbol => format!("imports a symbol at {needs} that the {limit} that it finds lacks"),
            Self::UnlinkedMaths => {
                format!("uses {needs} without naming it, so the loader crashes before that is ready")
            }
            Self::UnreachableLibrary => format!("needs {needs}, but no search path leads by that name to {limit}"),
            Self::NotOpenable => format!("cannot be opened: {needs}"),
            Self::LinkOnly => format!("loads with a program, but not by dlopen: {needs}"),
            Self::MisalignedSegment => format!("has a segment that is not aligned to {target}'s pages of {limit}"),
            Self::SmallPages => format!("does not load under the kernel of {target} that has pages of {limit}"),
            Self::LeftToHost => "imports a symbol that only the program that loads it could supply".into(),
            Self::LoadOrder => format!("loads only if {needs} has been loaded before it"),
            Self::OtherPlatform => format!("is a jar's library for {needs}, and is not checked"),
            Self::WheelTagUnportable => format!("is tagged {needs}, so {limit}"),
            Self::LoaderFeature => format!("uses {needs}; {target} has {limit}"),
            Self::WheelTagUntrue => format!("is tagged {limit}, but needs {needs}"),
            Self::WheelTagTooNew => format!("is tagged {needs}, so pip will not install it on {limit}"),
            Self::UnlinkedRuntime => {
                format!("imports from the C++ library or libatomic with no version, so {target} may lack it")
            }
            Self::MisnamedLibrary => format!("needs {needs}, but that library's file is named {limit}"),
            Self::PrivateVersion => format!("uses {needs}, which changes between builds of glibc"),
            Self::HostSearchPath => format!("searches for libraries in {needs}"),
            Self::ExportedCxxRuntime => {
                "exports its own C++ runtime, which can crash a process that has another".into()
            }
            Self::InstructionSet => format!("needs {needs} instructions; {target} also runs on {limit} processors"),
            Self::StaticTls => "uses static thread-local storage, so dlopen can fail for lack of room".into(),
            Self::ExecutableStack => "asks for an executable stack, which SELinux and new glibc refuse".into(),
            Self::TextRelocations => "has text relocations, which SELinux refuses".into(),
        }
    }

    pub fn remedy(self, target: &str) -> String {
        match self {
            Self::VersionTooNew
            | Self::UnknownVersion
            | Self::WrongLoader
            | Self::KernelTooNew
            | Self::LoaderFeature => {
                return format!(
                    "rebuild it with the toolchain from `sysroot-forge make {target}`, use an older build of it, or try `sysroot-forge repair --retrofit`"
                );
            }
            Self::WrongArchitecture => "leave it out, rebuild it, or audit with the right --arch",
            Self::MissingSymbol => {
                "avoid the function, declare it weak and test it, or use syscall(); link C++ with the toolchain's c++"
            }
            Self::UnlinkedMaths => "link it with -lm",
            Self::MissingVersion => "ship the build of that library that the file was linked with",
            Self::UndefinedSymbol => {
                "link with the library that defines it, C++ with c++, and add -Wl,-z,defs to be told at once"
            }
            Self::UnreachableLibrary => {
                "link with -Wl,-rpath,'$ORIGIN/../lib' or the like, and ship the library under the needed name; \
                 pass --library-path if LD_LIBRARY_PATH will lead to it, or --allow if your code loads it first"
            }
            Self::NotOpenable | Self::LinkOnly => {
                "build it without -ftls-model=initial-exec and -z nodlopen, or link the program with it"
            }
            Self::MisalignedSegment | Self::SmallPages => {
                "link with -Wl,-z,max-page-size=65536; if patchelf or strip changed the file, use a newer one"
            }
            Self::LeftToHost => "link with the library that defines it, or name the program with --loaded-by",
            Self::LoadOrder => {
                "give it a search path and a need for that library, unless your code always loads that first"
            }
            Self::OtherPlatform => "nothing, if the jar also has one for the target",
            Self::WheelTagUnportable => "build it for glibc; `sysroot-forge repair` gives it its manylinux tag",
            Self::MissingLibrary => {
                "ship the library and audit it too, link it statically, or pass --allow if the server has it; \
                 OpenMP and the shared C++ library are in the toolchain's payload/runtime/shared"
            }
            Self::WheelTagUntrue => "rebuild the file that is named, or give the wheel a tag that is true",
            Self::WheelTagTooNew => "`sysroot-forge repair` gives it the oldest tag that is true",
            Self::UnlinkedRuntime => "build every object with the toolchain, and link with c++ and -Wl,-z,defs",
            Self::MisnamedLibrary => "ship a link or a copy under the needed name, unless the library is loaded first",
            Self::PrivateVersion => "use glibc's public functions, and do not ship parts of glibc",
            Self::HostSearchPath => "link with a path that starts with $ORIGIN, or let `sysroot-forge repair` set one",
            Self::ExportedCxxRuntime => {
                "link with -Wl,--exclude-libs,ALL, or rebuild it with a sysroot-forge toolchain and no sanitizer"
            }
            Self::InstructionSet => "build without -march, unless every server has those instructions",
            Self::StaticTls => "build with -fPIC and without -ftls-model=initial-exec, or load it first",
            Self::ExecutableStack => "link with -Wl,-z,noexecstack",
            Self::TextRelocations => "build every object with -fPIC",
        }
        .into()
    }
}

impl Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Error { "error" } else { "warning" })
    }
}

/// The C++ name, or the symbol itself if it has none of a sensible length.
pub fn demangle(symbol: &str) -> String {
    /// A short mangled name can stand for gigabytes of text.
    struct Bounded(String);
    impl fmt::Write for Bounded {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.push_str(text);
            if self.0.len() > 4096 { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let mut name = Bounded(String::new());
    let parsed =
        (symbol.starts_with("_Z") && symbol.len() <= 1024).then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let demangled = parsed
        .is_some_and(|parsed| parsed.structured_demangle(&mut name, &cpp_demangle::DemangleOptions::new()).is_ok());
    if demangled { name.0 } else { symbol.to_owned() }
}
