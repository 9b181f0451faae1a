//! Judges one file's facts against one target.

use std::collections::{HashMap, HashSet};

use object::elf::{self, DynamicTag};

use super::Policy;
use super::facts::{Facts, FileKind, Import, is_runtime_name, name_hash};
use super::finding::{Finding, Problem};
use super::scan::Scan;
use crate::base::version::Version;
use crate::elf::dynamic::VersionEntry;
use crate::spec::{SymbolVersion, Target};

/// Besides glibc, the smallest installation of every target has these.
const SYSTEM_LIBRARIES: [&str; 4] = ["libstdc++.so.6", "libgcc_s.so.1", "libz.so.1", "libcrypt.so.1"];
/// Part of glibc before this release, but not of the pinned sysroots that the tables come from.
const LIBNSL: (&str, Version) = ("libnsl.so.1", Version::new(2, 28));
const NVIDIA_DRIVER: [&str; 4] = ["libcuda.so", "libnvidia-", "libnvcuvid.so", "libnvoptix.so"];
const CXX_RUNTIMES: [&str; 4] = ["libstdc++", "libgcc_s", "libc++", "libunwind"];
const NEVER: Version = Version::new(u32::MAX, 0);
/// Dynamic tags that an older loader ignores or misreads, with the first glibc that handles them.
const LOADER_FEATURES: [(DynamicTag, &str, Version); 4] = [
    (elf::DT_RELR, "packed relocations (DT_RELR), from glibc 2.36", Version::new(2, 36)),
    (DynamicTag(0x7000_0000), "a marked PLT (-z mark-plt), from glibc 2.36", Version::new(2, 36)),
    (DynamicTag(0x6000_0011), "Android's packed relocations", NEVER),
    (DynamicTag(0x6fff_e000), "Android's packed relocations", NEVER),
];
const X86_64_V2_REQUIRED_FROM: Version = Version::new(2, 34);

/// Knows what the audited files provide to each other.
pub struct Judge<'a> {
    policy: &'a Policy,
    libraries: HashMap<&'a str, &'a Facts>,
    file_names: &'a HashSet<String>,
    /// Names of glibc that the objects define, and those that the shared libraries export.
    linked_names: HashSet<&'a str>,
    loaded_names: HashSet<&'a str>,
    runtime_exports: HashSet<u32>,
}

impl<'a> Judge<'a> {
    pub fn new(scan: &'a Scan, policy: &'a Policy) -> Self {
        let Scan { files, file_names, .. } = scan;
        let mut judge = Self {
            policy,
            file_names,
            libraries: HashMap::new(),
            linked_names: HashSet::new(),
            loaded_names: HashSet::new(),
            runtime_exports: files.iter().flat_map(|file| &file.runtime_exports).copied().collect(),
        };
        // A copy of glibc among the files does not replace the target's.
        let is_glibc =
            |file: &Facts| file.loadable.soname.as_ref().is_some_and(|name| policy.glibc.library_since(name).is_some());
        for file in files.iter().filter(|file| file.arch == Ok(policy.target.arch) && !is_glibc(file)) {
            let names = file.replacements.iter().map(String::as_str);
            match file.kind {
                FileKind::Object => judge.linked_names.extend(names),
                FileKind::Program => judge.loaded_names.extend(names),
                FileKind::Library => {
                    judge.loaded_names.extend(names);
                    judge.libraries.extend(
                        file.loadable.soname.as_deref().into_iter().chain([file.file_name()]).map(|name| (name, file)),
                    );
                }
            }
        }
        judge
    }

    pub fn findings(&self, file: &'a Facts, target: &Target) -> Vec<Finding<'a>> {
        if file.arch != Ok(target.arch) {
            let arch = file.arch.as_ref().map_or_else(Clone::clone, ToString::to_string);
            return vec![Finding::new(Problem::WrongArchitecture, &file.path, arch, target.arch)];
        }
        let mut findings = self.too_new(file, target);
        let missing = file.loadable.needed.iter().filter(|library| !self.is_provided(library, target));
        findings.extend(missing.map(|library| Finding::new(Problem::MissingLibrary, &file.path, library, "")));
        findings.extend(file.loadable.needed.iter().filter_map(|needed| self.misnamed(file, needed, target)));
        findings.extend(self.unlinked_runtime(file));
        findings.extend(loader_problems(file, target));
        findings.extend(hazards(file, target));
        findings
    }

    /// Symbol versions and symbols that the target lacks.
    pub fn too_new(&self, file: &'a Facts, target: &Target) -> Vec<Finding<'a>> {
        let mut findings = Vec::new();
        let mut lacking = HashMap::new();
        // The loader goes by the list of versions, whether or not a symbol uses them.
        for version in
            file.loadable.versions.values().filter(|version| !version.weak && !self.is_bundled(file, version))
        {
            if let Some((kind, limit)) = version_problem(version, target) {
                lacking.insert(version.index, (kind, version, limit, false));
            }
        }
        for import in &file.imports {
            match import.version.and_then(|index| lacking.get_mut(&index)) {
                Some((kind, version, limit, blamed)) => {
                    *blamed = true;
                    findings.push(Finding::new(*kind, &file.path, &version.name, limit).blaming(&import.name));
                }
                None => findings.extend(self.missing_symbol(file, import, target)),
            }
        }
        let unblamed = lacking.into_values().filter(|(.., blamed)| !blamed);
        findings.extend(unblamed.map(|(kind, version, limit, _)| Finding::new(kind, &file.path, &version.name, limit)));
        findings
    }

    fn missing_symbol(&self, file: &'a Facts, import: &'a Import, target: &Target) -> Option<Finding<'a>> {
        let (glibc, name) = (&self.policy.glibc, import.name.as_str());
        let is_object = file.kind == FileKind::Object;
        let since = match import.version.and_then(|index| file.loadable.versions.get(&index)) {
            _ if import.weak => return None,
            Some(version) => {
                glibc.library_since(version.needed_from.as_ref()?)?;
                let number =
                    SymbolVersion::parse(&version.name)?.number.filter(|number| *number <= super::glibc::NEWEST)?;
                glibc.versioned_since(name, number).unwrap_or(NEVER)
            }
            None if self.loaded_names.contains(name) || is_object && self.linked_names.contains(name) => return None,
            None => glibc.name_since(name, is_object)?,
        };
        let needs = if since == NEVER { "another glibc".into() } else { format!("glibc {since}") };
        (since > target.glibc).then(|| {
            Finding::new(Problem::MissingSymbol, &file.path, needs, format!("glibc {}", target.glibc)).blaming(name)
        })
    }

    /// A needed library that the audited files provide by its SONAME alone.
    fn misnamed(&self, file: &'a Facts, needed: &str, target: &Target) -> Option<Finding<'a>> {
        let name = self.libraries.get(needed)?.file_name();
        let is_found = name == needed || self.file_names.contains(needed) || self.is_on_server(needed, target);
        (!is_found).then(|| Finding::new(Problem::MisnamedLibrary, &file.path, needed, name))
    }

    fn unlinked_runtime(&self, file: &'a Facts) -> Option<Finding<'a>> {
        // An allowed library may export these, as TensorFlow's does.
        if file.loadable.needed.iter().any(|library| self.policy.allowed.is_match(library)) {
            return None;
        }
        let is_missing = |name: &[u8]| is_runtime_name(name) && !self.runtime_exports.contains(&name_hash(name));
        let import =
            file.imports.iter().find(|import| import.version.is_none() && is_missing(import.name.as_bytes()))?;
        Some(Finding::new(Problem::UnlinkedRuntime, &file.path, "", "").blaming(&import.name))
    }

    /// Whether the file looks beside itself for libraries, and one of the audited ones has this version.
    fn is_bundled(&self, file: &Facts, version: &VersionEntry) -> bool {
        let library = version.needed_from.as_ref().and_then(|name| self.libraries.get(name.as_str()));
        let defines = |library: &&Facts| {
            library.loadable.versions.values().any(|own| own.needed_from.is_none() && own.name == version.name)
        };
        library.is_some_and(defines) && file.loadable.search_paths.iter().any(|path| path.contains("ORIGIN"))
    }

    fn is_provided(&self, library: &str, target: &Target) -> bool {
        let name = library.strip_prefix("$ORIGIN/").map_or(library, |path| path.rsplit('/').next().unwrap_or(path));
        self.is_on_server(library, target) || self.libraries.contains_key(name)
    }

    fn is_on_server(&self, library: &str, target: &Target) -> bool {
        self.policy.glibc.library_since(library).is_some_and(|since| since <= target.glibc)
            || SYSTEM_LIBRARIES.contains(&library)
            || library == LIBNSL.0 && target.glibc < LIBNSL.1
            || NVIDIA_DRIVER.iter().any(|start| library.starts_with(start))
            || self.policy.allowed.is_match(library)
            || target.name == self.policy.target.name && self.policy.libraries.contains(library)
    }
}

fn version_problem(version: &VersionEntry, target: &Target) -> Option<(Problem, String)> {
    version.needed_from.as_ref().filter(|_| !target.provides(&version.name))?;
    let SymbolVersion { family, number } = SymbolVersion::parse(&version.name)?;
    let limit = target.ceiling(family).map(|limit| format!("{family}_{limit}"))?;
    Some(match number {
        Some(_) => (Problem::VersionTooNew, limit),
        None if version.name == "GLIBC_PRIVATE" => (Problem::PrivateVersion, limit),
        None => (Problem::UnknownVersion, limit),
    })
}

fn loader_problems<'a>(file: &'a Facts, target: &Target) -> Vec<Finding<'a>> {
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

/// What loads, but may break on some servers or in some processes.
fn hazards<'a>(file: &'a Facts, target: &Target) -> Vec<Finding<'a>> {
    let (path, loadable) = (&file.path, &file.loadable);
    let mut findings = Vec::new();
    for entry in loadable.search_paths.iter().flat_map(|paths| paths.split(':')) {
        if !entry.starts_with("$ORIGIN") && !entry.starts_with("${ORIGIN}") {
            let place = if entry.is_empty() { "the working folder (an empty RPATH entry)" } else { entry };
            findings.push(Finding::new(Problem::HostSearchPath, path, place, "$ORIGIN"));
        }
    }
    let is_runtime =
        CXX_RUNTIMES.iter().any(|name| loadable.soname.as_ref().is_some_and(|soname| soname.starts_with(name)));
    if let Some(symbol) = file.exported_cxx_runtime.as_ref().filter(|_| !is_runtime) {
        findings.push(Finding::new(Problem::ExportedCxxRuntime, path, "", "").blaming(symbol));
    }
    let level = u32::BITS - loadable.isa_levels.leading_zeros();
    let (baseline, baseline_name) =
        if target.glibc >= X86_64_V2_REQUIRED_FROM { (2, "x86-64-v2") } else { (1, "baseline x86-64") };
    if level > baseline {
        findings.push(Finding::new(Problem::InstructionSet, path, format!("x86-64-v{level}"), baseline_name));
    }
    let has_flag = |flag: elf::DynamicFlags| loadable.tags.get(&elf::DT_FLAGS).is_some_and(|flags| flags & flag.0 != 0);
    let plain = [
        (Problem::StaticTls, file.kind == FileKind::Library && has_flag(elf::DF_STATIC_TLS)),
        (Problem::ExecutableStack, loadable.executable_stack),
        (Problem::TextRelocations, has_flag(elf::DF_TEXTREL) || loadable.tags.contains_key(&elf::DT_TEXTREL)),
    ];
    findings.extend(plain.into_iter().filter(|(_, found)| *found).map(|(kind, _)| Finding::new(kind, path, "", "")));
    findings
}
