//! The parts of a toolchain. `sysroots/components.toml` has the rows, and explains each field.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::base::names::{Arch, InnerPath, Name};
use crate::base::version::Version;

/// What is true of a toolchain, such as `clang`. A component's `when` asks for these.
pub type Traits<'a> = BTreeSet<&'a str>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Component {
    pub name: String,
    pub title: String,
    when: Vec<String>,
    pub switch: Option<String>,
    pub packages: Vec<String>,
    pub needs: Needs,
    pub roles: Vec<String>,
    pub tools: Vec<Tool>,
    pub files: BTreeMap<InnerPath, String>,
    pub inputs: BTreeMap<String, Vec<String>>,
    pub include_dirs: Vec<String>,
    pub library_dirs: Vec<String>,
    pub linker: Option<String>,
    pub libraries: Vec<Library>,
    pub stand_ins: Vec<String>,
    pub environment: BTreeMap<String, String>,
    pub run_environment: BTreeMap<String, String>,
    pub cmake: BTreeMap<String, String>,
    pub meson: BTreeMap<String, String>,
    pub cmake_roots: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Needs {
    pub arch: Option<Arch>,
    pub glibc: Option<Version>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tool {
    pub names: Vec<Name>,
    pub run: String,
    #[serde(default)]
    pub compiles: bool,
}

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

pub fn all() -> &'static [Component] {
    static FILE: LazyLock<ComponentsFile> = LazyLock::new(|| {
        // The command line is built from it, so no test starts if it is wrong.
        toml::from_str(include_str!("../../sysroots/components.toml")).expect("the built-in components are valid")
    });
    &FILE.component
}

/// The components of a toolchain with these traits, in the table's order.
pub fn having(traits: &Traits) -> Vec<&'static Component> {
    let is_wanted = |component: &&Component| {
        let is_optional = component.switch.is_some() || !component.packages.is_empty();
        let is_asked_for = !is_optional || traits.contains(component.name.as_str());
        is_asked_for && component.when.iter().all(|wanted| traits.contains(wanted.as_str()))
    };
    all().iter().filter(is_wanted).collect()
}
