//! Tells which files are meant for other platforms, and which have been built for the wrong one by mistake.
//!
//! A package of npm or a jar often holds one build for each platform, and its code picks the right build. Such a
//! file is passed over. But a lone aarch64 library among x86-64 files is what a cross build leaves when it goes wrong.

use std::collections::HashSet;

use object::elf;

use super::facts::{Facts, Platform};
use super::finding::{Finding, Problem};
use super::scan::Scan;
use super::wheel_name;
use crate::base::names::Arch;
use crate::catalog::Target;
use crate::elf::dynamic::Loadable;

const MUSL_WORDS: [&str; 5] = ["musl", "musllinux", "linuxmusl", "musleabihf", "alpine"];
const OTHER_SYSTEM_WORDS: [&str; 10] =
    ["android", "freebsd", "openbsd", "netbsd", "dragonfly", "sunos", "solaris", "illumos", "ohos", "openharmony"];
const AARCH64_WORDS: [&str; 4] = ["aarch64", "arm64", "armv8", "arm8"];
const X86_64_WORDS: [&str; 2] = ["amd64", "x64"];
const X86_WORDS: [&str; 11] = ["x86", "ia32", "i386", "i486", "i586", "i686", "386", "32", "lib32", "x32", "linux32"];

/// The platform of a program or library whose ELF header says Linux. Many other systems leave that field as it is,
/// so the C library tells more. `name` is the file's name below the path that the user gave.
pub(super) fn by_c_library(file: &Loadable, arch: Arch, name: &str) -> Platform {
    let interpreter = file.interpreter.as_deref().unwrap_or_default();
    let uses_glibc = file.needed.iter().any(|library| library == "libc.so.6")
        || file.versions.values().any(|version| version.name.starts_with("GLIBC_"));
    // A static program runs on any Linux, whichever C library is in it.
    if uses_glibc || (file.needed.is_empty() && !interpreter.contains("musl")) {
        return Platform::Linux(arch);
    }
    let needs = |start: &str| file.needed.iter().any(|library| library.starts_with(start));
    if interpreter.contains("/ld-musl-") || needs("libc.musl-") {
        Platform::Musl(arch)
    } else if needs("libc.so.") || interpreter.starts_with("/system/") || has_word(name, &OTHER_SYSTEM_WORDS) {
        Platform::OtherSystem(arch)
    } else if needs("libc.so") {
        // Android calls its C library `libc.so` too, and nearly all its libraries need one of these two.
        if needs("liblog.so") || needs("libdl.so") { Platform::OtherSystem(arch) } else { Platform::Musl(arch) }
    } else {
        Platform::Linux(arch)
    }
}

/// Whether a file's name says which platform the file is for, or the platform is too remote to be a mistake.
pub(super) fn is_declared(platform: Platform, name: &str) -> bool {
    match platform {
        Platform::Linux(Arch::X86_64) => has_word(name, &X86_64_WORDS),
        Platform::Linux(Arch::Aarch64) => has_word(name, &AARCH64_WORDS),
        Platform::Musl(arch) => {
            has_word(name, &MUSL_WORDS) || (arch == Arch::Aarch64 && has_word(name, &AARCH64_WORDS))
        }
        Platform::OtherMachine { number, .. } if number == elf::EM_386.0 => has_word(name, &X86_WORDS),
        Platform::OtherSystem(_) | Platform::OtherMachine { .. } => true,
    }
}

fn has_word(name: &str, words: &[&str]) -> bool {
    // Otherwise `x86_64` would hold the word `x86`.
    let name = name.to_lowercase().replace("x86_64", "amd64").replace("x86-64", "amd64");
    name.split(|letter: char| !letter.is_ascii_alphanumeric()).any(|word| words.contains(&word))
}

/// A warning for each file that is passed over, and an error for each other file or wheel that is not for the target.
pub(super) fn findings(scan: &Scan, target: &Target) -> Vec<Finding> {
    let (own, foreign): (Vec<_>, Vec<_>) = scan.files.iter().partition(|file| file.is_for(target.arch));
    let inputs_for_target: HashSet<_> = own.iter().map(|file| file.input).collect();
    let own_names: HashSet<_> = own.iter().map(|file| (file.input, file.file_name())).collect();
    let mut findings = Vec::new();
    for file in foreign.into_iter().filter(|file| !file.is_excluded) {
        let package = file.place.package.as_ref();
        // Java picks one of a jar's libraries for the machine that it runs on.
        let is_in_jar = package.is_some_and(|package| package.name.to_lowercase().ends_with(".jar"));
        let has_twin = own_names.contains(&(file.input, file.file_name()));
        let is_deliberate = file.declares_platform || is_in_jar || has_twin;
        let built_for = file.platform;
        let finding = match package {
            // The whole wheel is the wrong one, so the report names the wheel and not each member.
            Some(wheel) if !wheel.is_nested() && wheel_name::is_for_another_architecture(wheel, target.arch) => {
                Finding::new(&wheel.name, Problem::WrongArchitecture { built_for, target: target.arch })
            }
            _ if is_deliberate
                && inputs_for_target.contains(&file.input)
                && !is_in_wheel_of_its_own(file, scan, target) =>
            {
                Finding::new(&file.path, Problem::OtherPlatform { built_for, target: target.arch })
            }
            _ => Finding::new(&file.path, mistake(file, target)),
        };
        findings.push(finding);
    }
    findings.extend(foreign_wheels_without_code(scan, target.arch));
    findings
}

/// A wheel is installed by itself, so the other files of its folder cannot make up for its lack of the target's code.
fn is_in_wheel_of_its_own(file: &Facts, scan: &Scan, target: &Target) -> bool {
    let Some(wheel) = &file.place.package else { return false };
    let is_for_target = |other: &Facts| other.place.package == file.place.package && other.is_for(target.arch);
    !wheel.is_nested() && wheel_name::names_linux(wheel) && !scan.files.iter().any(is_for_target)
}

fn mistake(file: &Facts, target: &Target) -> Problem {
    match &file.loadable.interpreter {
        Some(named) if file.platform == Platform::Musl(target.arch) => {
            Problem::WrongLoader { named: named.clone(), targets: target.loader() }
        }
        _ => Problem::WrongArchitecture { built_for: file.platform, target: target.arch },
    }
}

/// Such a wheel may hold code in a form that the audit does not know, so its tag is all that there is to go by.
fn foreign_wheels_without_code(scan: &Scan, arch: Arch) -> Vec<Finding> {
    let with_code: HashSet<_> = scan.files.iter().filter_map(|file| file.place.package.as_ref()).collect();
    let mut findings = Vec::new();
    for wheel in &scan.wheels {
        if !wheel.is_nested() && !with_code.contains(wheel) && wheel_name::is_for_another_architecture(wheel, arch) {
            let tag = wheel_name::tags(wheel).join(".");
            findings.push(Finding::new(&wheel.name, Problem::WheelForOtherArchitecture { tag, target: arch }));
        }
    }
    findings
}
