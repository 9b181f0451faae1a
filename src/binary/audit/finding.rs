//! One thing that is wrong with one file, as data. `wording` has the sentence and the remedy for each problem.
//!
//! A `Problem` carries the details. Its `ProblemKind` is its name in the JSON, and decides its severity and its
//! place in the report.

use serde::Serialize;

use super::facts::Platform;
use crate::base::names::{Arch, Name};
use crate::base::version::Version;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Finding {
    /// The file's name in the report.
    pub file: String,
    pub problem: Problem,
    /// The symbol that causes the problem, as the file spells it.
    pub symbol: Option<String>,
}

/// Fields named `library` hold a needed name, and fields named `version` a symbol version such as `GLIBC_2.14`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Problem {
    WrongArchitecture {
        built_for: Platform,
        target: Arch,
    },
    /// A wheel with no ELF file has only the tags of another architecture.
    WheelForOtherArchitecture {
        tag: String,
        target: Arch,
    },
    /// The program names another loader than the target's.
    WrongLoader {
        named: String,
        targets: &'static str,
    },
    VersionTooNew {
        version: String,
        ceiling: Ceiling,
    },
    /// One of the server's libraries lacks a version, and not because the version's number is too high.
    UnknownVersion {
        version: String,
        library: String,
        ceiling: Option<Ceiling>,
    },
    /// A library that is not the server's lacks a version.
    MissingVersion {
        version: String,
        library: String,
    },
    /// The target's glibc lacks a symbol. `since` is the first release that has it, if any has it in that form.
    MissingGlibcSymbol {
        since: Option<Version>,
        targets: Version,
    },
    /// The target's C++ library lacks a symbol that a newer one has at this version.
    MissingCxxSymbol {
        version: &'static str,
    },
    /// Nothing in the process defines an import with no version.
    UndefinedSymbol,
    /// The library that is found defines the version, but not the symbol.
    UndefinedAtVersion {
        version: String,
        library: String,
    },
    /// Nothing defines a weak import whose address is fixed in the program, so the program's test for it succeeds.
    UnboundWeakImport,
    /// The file uses libm without needing it, in a way that crashes the loader.
    UnlinkedMaths,
    MissingLibrary {
        library: String,
    },
    /// The library is a part of newer releases of glibc, so no copy of it works on the target.
    MissingGlibcLibrary {
        library: String,
    },
    /// The file loads a library that `--exclude` names and that has errors. `library` is its name in the report.
    NeedsExcludedLibrary {
        library: String,
    },
    /// The middle part of a Python module's name hides the module from the Python that `fitting` describes.
    MisnamedModule {
        suffix: String,
        fitting: String,
    },
    /// The wheel's tags admit more Pythons than the one that the module's name is for.
    ModuleForOnePython {
        suffix: String,
    },
    /// The library is shipped, but no search path leads to it.
    UnreachableLibrary {
        library: String,
        shipped_as: String,
    },
    /// `dlopen` fails for a library that is known to be loaded in that way.
    NotOpenable(DlopenObstacle),
    MisalignedSegment {
        page_bytes: u64,
    },
    LoaderFeature {
        feature: LoaderFeature,
        targets_glibc: Version,
    },
    KernelTooNew {
        needed: Version,
        targets: Version,
    },
    /// A wheel's tag promises a system that does not meet a requirement of one of the wheel's files.
    WheelTagUntrue {
        tag: String,
        unmet: Requirement,
    },
    WheelTagTooNew {
        tag: String,
        target: Name,
    },
    /// A tag such as `linux_x86_64`, which promises nothing.
    WheelTagLocal {
        tag: String,
    },
    WheelTagForMusl {
        tag: String,
        target: Name,
    },
    /// An import from the C++ library or libatomic has no version, so the file was not linked with that library.
    UnlinkedRuntime,
    /// Only the unknown program that opens the library could define an import.
    LeftToOpener,
    /// A shipped library must have been loaded before this file. `None` if the file does not name that library.
    LoadOrder {
        library: Option<String>,
    },
    /// Only its SONAME gives a shipped library the needed name.
    MisnamedLibrary {
        library: String,
        file_name: String,
    },
    /// `dlopen` would fail, but a program may be linked with the library instead.
    LinkOnly(DlopenObstacle),
    /// One of several builds, which is meant for another platform.
    OtherPlatform {
        built_for: Platform,
        target: Arch,
    },
    /// The file loads only if the kernel's pages are smaller than this.
    SmallPages {
        page_bytes: u64,
    },
    /// The file imports from `GLIBC_PRIVATE`.
    PrivateVersion {
        targets_glibc: Version,
    },
    /// An entry of the search path does not move along with the file.
    HostSearchPath {
        entry: String,
    },
    ExportedCxxRuntime,
    /// Both numbers are x86-64 levels, such as 3 for x86-64-v3.
    InstructionSet {
        level: u32,
        targets_level: u32,
    },
    StaticTls,
    ExecutableStack,
    TextRelocations,
}

/// The newest version of one family that the target has, such as 3.4.19 of `GLIBCXX`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Ceiling {
    pub family: String,
    pub number: Version,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DlopenObstacle {
    /// The library was linked with `-z nodlopen`.
    Forbidden,
    StaticTls {
        bytes: u64,
    },
}

/// Something in a file's dynamic section that an older loader ignores or misreads.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum LoaderFeature {
    PackedRelocations,
    MarkedPlt,
    AndroidRelocations,
}

/// Something that a file asks of the system.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Requirement {
    Linux(Arch),
    SymbolVersion(String),
    /// A release of glibc. `None` if it is not known which release would do.
    Glibc(Option<Version>),
}

/// In the order of the report, with the errors first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProblemKind {
    WrongArchitecture,
    WrongLoader,
    VersionTooNew,
    UnknownVersion,
    MissingVersion,
    MissingSymbol,
    UndefinedSymbol,
    UnboundWeakImport,
    UnlinkedMaths,
    MissingLibrary,
    UnreachableLibrary,
    NotOpenable,
    MisalignedSegment,
    LoaderFeature,
    KernelTooNew,
    NeedsExcludedLibrary,
    MisnamedModule,
    WheelTagUntrue,
    WheelTagTooNew,
    WheelTagUnportable,
    ModuleForOnePython,
    UnlinkedRuntime,
    #[serde(rename = "left-to-host")]
    LeftToOpener,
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

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl Finding {
    pub fn new(file: &str, problem: Problem) -> Self {
        Self { file: file.into(), problem, symbol: None }
    }

    pub fn blaming(self, symbol: &str) -> Self {
        Self { symbol: Some(symbol.into()), ..self }
    }

    pub fn kind(&self) -> ProblemKind {
        self.problem.kind()
    }

    pub fn is_error(&self) -> bool {
        self.kind().severity() == Severity::Error
    }
}

impl Problem {
    pub fn kind(&self) -> ProblemKind {
        match self {
            Self::WrongArchitecture { .. } | Self::WheelForOtherArchitecture { .. } => ProblemKind::WrongArchitecture,
            Self::WrongLoader { .. } => ProblemKind::WrongLoader,
            Self::VersionTooNew { .. } => ProblemKind::VersionTooNew,
            Self::UnknownVersion { .. } => ProblemKind::UnknownVersion,
            Self::MissingVersion { .. } => ProblemKind::MissingVersion,
            Self::MissingGlibcSymbol { .. } | Self::MissingCxxSymbol { .. } => ProblemKind::MissingSymbol,
            Self::UndefinedSymbol | Self::UndefinedAtVersion { .. } => ProblemKind::UndefinedSymbol,
            Self::UnlinkedMaths => ProblemKind::UnlinkedMaths,
            Self::UnboundWeakImport => ProblemKind::UnboundWeakImport,
            Self::MissingLibrary { .. } | Self::MissingGlibcLibrary { .. } => ProblemKind::MissingLibrary,
            Self::NeedsExcludedLibrary { .. } => ProblemKind::NeedsExcludedLibrary,
            Self::MisnamedModule { .. } => ProblemKind::MisnamedModule,
            Self::ModuleForOnePython { .. } => ProblemKind::ModuleForOnePython,
            Self::UnreachableLibrary { .. } => ProblemKind::UnreachableLibrary,
            Self::NotOpenable(_) => ProblemKind::NotOpenable,
            Self::MisalignedSegment { .. } => ProblemKind::MisalignedSegment,
            Self::LoaderFeature { .. } => ProblemKind::LoaderFeature,
            Self::KernelTooNew { .. } => ProblemKind::KernelTooNew,
            Self::WheelTagUntrue { .. } => ProblemKind::WheelTagUntrue,
            Self::WheelTagTooNew { .. } => ProblemKind::WheelTagTooNew,
            Self::WheelTagLocal { .. } | Self::WheelTagForMusl { .. } => ProblemKind::WheelTagUnportable,
            Self::UnlinkedRuntime => ProblemKind::UnlinkedRuntime,
            Self::LeftToOpener => ProblemKind::LeftToOpener,
            Self::LoadOrder { .. } => ProblemKind::LoadOrder,
            Self::MisnamedLibrary { .. } => ProblemKind::MisnamedLibrary,
            Self::LinkOnly(_) => ProblemKind::LinkOnly,
            Self::OtherPlatform { .. } => ProblemKind::OtherPlatform,
            Self::SmallPages { .. } => ProblemKind::SmallPages,
            Self::PrivateVersion { .. } => ProblemKind::PrivateVersion,
            Self::HostSearchPath { .. } => ProblemKind::HostSearchPath,
            Self::ExportedCxxRuntime => ProblemKind::ExportedCxxRuntime,
            Self::InstructionSet { .. } => ProblemKind::InstructionSet,
            Self::StaticTls => ProblemKind::StaticTls,
            Self::ExecutableStack => ProblemKind::ExecutableStack,
            Self::TextRelocations => ProblemKind::TextRelocations,
        }
    }

    /// What the file asks of the target's own libraries in vain, if that is the problem.
    pub fn unmet_requirement(&self) -> Option<Requirement> {
        match self {
            Self::VersionTooNew { version, .. } | Self::UnknownVersion { version, .. } => {
                Some(Requirement::SymbolVersion(version.clone()))
            }
            Self::MissingCxxSymbol { version } => Some(Requirement::SymbolVersion((*version).to_owned())),
            Self::MissingGlibcSymbol { since, .. } => Some(Requirement::Glibc(*since)),
            _ => None,
        }
    }
}

impl ProblemKind {
    pub fn severity(self) -> Severity {
        match self {
            Self::WrongArchitecture
            | Self::WrongLoader
            | Self::VersionTooNew
            | Self::UnknownVersion
            | Self::MissingSymbol
            | Self::MissingVersion
            | Self::UndefinedSymbol
            | Self::UnboundWeakImport
            | Self::NeedsExcludedLibrary
            | Self::MisnamedModule
            | Self::UnlinkedMaths
            | Self::MissingLibrary
            | Self::UnreachableLibrary
            | Self::NotOpenable
            | Self::MisalignedSegment
            | Self::LoaderFeature
            | Self::KernelTooNew
            | Self::WheelTagUntrue => Severity::Error,
            Self::WheelTagTooNew
            | Self::ModuleForOnePython
            | Self::UnlinkedRuntime
            | Self::WheelTagUnportable
            | Self::LeftToOpener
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

    /// Whether a library with this problem loads in some programs and not in others.
    pub fn depends_on_opener(self) -> bool {
        matches!(
            self,
            Self::UnlinkedRuntime | Self::LeftToOpener | Self::LoadOrder | Self::MisnamedLibrary | Self::LinkOnly
        )
    }
}
