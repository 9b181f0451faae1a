//! The parts of a toolchain. `sysroots/components.toml` has a row for each component, and explains each field.
//!
//! A toolchain gets a component if every condition in the row's `when` holds. An optional component, which is a
//! row with a `switch` or with `packages`, must also have been asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::base::names::{Arch, InnerPath, Name};
use crate::base::version::Version;

/// A fact about a toolchain that a component's `when` can ask for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trait {
    Gcc,
    Clang,
    /// The binutils come with the gold linker.
    Gold,
    Devtoolset,
    /// The C++ library is the compiler's own, and not the target's.
    PrivateRuntime,
    SharedRuntime,
    #[serde(rename = "from-glibc-2.17")]
    FromGlibc2_17,
    #[serde(rename = "before-glibc-2.17")]
    BeforeGlibc2_17,
    /// The sysroot holds more than glibc and the C++ library.
    MoreLibraries,
    Prefix,
    Cuda,
    Nvcc,
    CudaLibraries,
    InstalledCuda,
    HostPython,
}

/// All that decides which components a toolchain gets.
pub struct Traits<'a> {
    pub built_in: BTreeSet<Trait>,
    /// The names of the optional components that a switch or `--package` asked for.
    pub asked_for: BTreeSet<&'a str>,
}

/// An item of a component's `when`. Any name that is not a trait is read as a switch, which `parse` then checks.
#[derive(Deserialize)]
#[serde(untagged)]
enum Condition {
    Trait(Trait),
    Switch(String),
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Component {
    pub name: String,
    pub title: String,
    when: Vec<Condition>,
    pub switch: Option<String>,
    pub packages: Vec<String>,
    pub needs: Needs,
    pub roles: Vec<String>,
    pub tools: Vec<Tool>,
    pub files: BTreeMap<InnerPath, String>,
    pub inputs: BTreeMap<String, Vec<String>>,
    pub include_dirs: Vec<String>,
    pub library_dirs: Vec<String>,
    pub program_dirs: Vec<String>,
    pub libraries: Vec<Library>,
    pub stand_ins: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub run_environment: BTreeMap<String, String>,
    pub cmake: BTreeMap<String, String>,
    pub meson: BTreeMap<String, String>,
    pub cmake_roots: Vec<String>,
}

/// What a component needs of the target: this architecture, and at least this glibc.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    pub arch: Option<Arch>,
    pub glibc: Option<Version>,
}

/// A script in the toolchain's `bin/`, which is written once under each of its names.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub names: Vec<Name>,
    pub run: String,
    #[serde(default)]
    pub compiles: bool,
}

/// A `cc_library` in the toolchain's BUILD file.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Library {
    label: String,
    why: Option<String>,
    linkopts: Vec<String>,
    deps: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ComponentsFile {
    component: Vec<Component>,
}

/// Every component, in the order of the file's rows.
pub fn all() -> &'static [Component] {
    static COMPONENTS: LazyLock<Vec<Component>> = LazyLock::new(|| {
        // The command line is built from this file, so a mistake in the file fails every test.
        parse(include_str!("../../sysroots/components.toml")).expect("the built-in components are valid")
    });
    &COMPONENTS
}

/// Reads the rows, and refuses a `when` that names neither a trait nor a switch.
fn parse(text: &str) -> Result<Vec<Component>> {
    let components = toml::from_str::<ComponentsFile>(text)?.component;
    for component in &components {
        for condition in &component.when {
            let Condition::Switch(name) = condition else { continue };
            let is_switch = components.iter().any(|other| other.name == *name && other.switch.is_some());
            ensure!(is_switch, "the `when` of {} names `{name}`, which is no trait and no switch", component.name);
        }
    }
    Ok(components)
}

pub fn exists(name: &str) -> bool {
    all().iter().any(|component| component.name == name)
}

/// The components of a toolchain with these traits, in the order of the file's rows.
pub fn having(traits: &Traits) -> Vec<&'static Component> {
    all().iter().filter(|component| component.belongs_to(traits)).collect()
}

impl Component {
    fn belongs_to(&self, traits: &Traits) -> bool {
        let is_optional = self.switch.is_some() || !self.packages.is_empty();
        if is_optional && !traits.asked_for.contains(self.name.as_str()) {
            return false;
        }
        self.when.iter().all(|condition| match condition {
            Condition::Trait(wanted) => traits.built_in.contains(wanted),
            Condition::Switch(name) => traits.asked_for.contains(name.as_str()),
        })
    }
}

#[test]
fn a_misspelt_condition_is_refused() {
    let with_condition = |name: &str| {
        parse(&format!("[[component]]\nname = 'a'\nswitch = 'help'\n[[component]]\nname = 'b'\nwhen = ['{name}']"))
    };
    for known in ["clang", "from-glibc-2.17", "a"] {
        assert!(with_condition(known).is_ok(), "{known}");
    }
    for unknown in ["clnag", "from-glibc-2.18", "b"] {
        let refusal = with_condition(unknown).err().unwrap();
        assert!(refusal.to_string().contains(&format!("names `{unknown}`")), "{refusal}");
    }
}
