//! One thing that is wrong with one file, and what to do about it.

use std::fmt::{self, Display};

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// In the order of the report.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Problem {
    WrongArchitecture,
    WrongLoader,
    VersionTooNew,
    UnknownVersion,
    MissingSymbol,
    MissingLibrary,
    LoaderFeature,
    KernelTooNew,
    WheelTagUntrue,
    WheelTagTooNew,
    UnlinkedRuntime,
    MisnamedLibrary,
    PrivateVersion,
    HostSearchPath,
    ExportedCxxRuntime,
    InstructionSet,
    StaticTls,
    ExecutableStack,
    TextRelocations,
}

pub struct Finding<'a> {
    pub kind: Problem,
    pub file: &'a str,
    /// As the file spells it.
    pub symbol: Option<&'a str>,
    pub needs: String,
    pub limit: String,
}

impl<'a> Finding<'a> {
    pub fn new(kind: Problem, file: &'a str, needs: impl Display, limit: impl Display) -> Self {
        Self { kind, file, symbol: None, needs: needs.to_string(), limit: limit.to_string() }
    }

    pub fn blaming(self, symbol: &'a str) -> Self {
        Self { symbol: Some(symbol), ..self }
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
            | Self::MissingLibrary
            | Self::LoaderFeature
            | Self::KernelTooNew
            | Self::WheelTagUntrue => Severity::Error,
            Self::WheelTagTooNew
            | Self::UnlinkedRuntime
            | Self::MisnamedLibrary
            | Self::PrivateVersion
            | Self::HostSearchPath
            | Self::ExportedCxxRuntime
            | Self::InstructionSet
            | Self::StaticTls
            | Self::ExecutableStack
            | Self::TextRelocations => Severity::Warning,
        }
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
                    "rebuild it with the toolchain from `sysroot-forge make {target}`, or use an older build of it"
                );
            }
            Self::WrongArchitecture => "leave it out, rebuild it, or audit with the right --arch",
            Self::MissingSymbol => "avoid the function, declare it weak and test it, or use syscall()",
            Self::MissingLibrary => {
                "ship the library and audit it too, link it statically, or pass --allow if the server has it; \
                 OpenMP and the shared C++ library are in the toolchain's payload/runtime/shared"
            }
            Self::WheelTagUntrue => "rebuild the file that is named, or give the wheel a tag that is true",
            Self::WheelTagTooNew => "if nothing else is reported, retag it with `wheel tags --platform-tag`",
            Self::UnlinkedRuntime => "build every object with the toolchain, and link with c++ and -Wl,-z,defs",
            Self::MisnamedLibrary => "ship a link or a copy under the needed name, unless the library is loaded first",
            Self::PrivateVersion => "use glibc's public functions, and do not ship parts of glibc",
            Self::HostSearchPath => "link with a path that starts with $ORIGIN, or set one with `patchelf --set-rpath`",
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
