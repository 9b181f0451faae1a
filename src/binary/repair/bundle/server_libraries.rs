//! The libraries that are left to the server, as `sysroots/server-libraries.toml` lists them: those that manylinux
//! expects of every system, and those that only the optional parts of well-known packages need.

use std::sync::LazyLock;

use globset::GlobSet;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::base::paths;
use crate::binary::audit::{Finding, Problem};

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let text = include_str!("../../../../sysroots/server-libraries.toml");
    toml::from_str(text).expect("the built-in server libraries are valid")
});

#[derive(Deserialize)]
struct Table {
    #[serde(rename = "group")]
    groups: Vec<Group>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Group {
    #[serde(default, deserialize_with = "patterns")]
    libraries: GlobSet,
    #[serde(default)]
    symbols: Vec<String>,
    /// Empty if the group applies to every file.
    #[serde(default, deserialize_with = "patterns")]
    files: GlobSet,
    pub bundled: Bundling,
    pub reason: String,
}

/// When a copy that is found on the host is bundled, although the server is expected to have the library.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bundling {
    Never,
    UnderRetrofit,
    /// If there is a sign that the copy's users need a newer release than the server has.
    IfNewer,
    IfFound,
}

/// The group of a library that a file needs. `file` is the file's name in the report.
pub fn group_of(library: &str, file: &str) -> Option<&'static Group> {
    TABLE.groups.iter().find(|group| group.libraries.is_match(library) && group.applies_to(file))
}

/// If a finding is only about something that is left to the server, the name of that library or symbol and its group.
pub fn excuse_for(finding: &Finding) -> Option<(&str, &'static Group)> {
    match (&finding.problem, &finding.symbol) {
        (Problem::MissingLibrary { library }, _) => Some((library, group_of(library, &finding.file)?)),
        (Problem::UndefinedAtVersion { .. }, Some(symbol)) => {
            let lists_it = |group: &&Group| group.symbols.contains(symbol) && group.applies_to(&finding.file);
            Some((symbol, TABLE.groups.iter().find(lists_it)?))
        }
        _ => None,
    }
}

impl Group {
    fn applies_to(&self, file: &str) -> bool {
        self.files.is_empty() || self.files.is_match(file.replace('!', "/"))
    }
}

fn patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<GlobSet, D::Error> {
    let patterns = Vec::<String>::deserialize(deserializer)?;
    paths::globs(&patterns).map_err(D::Error::custom)
}

#[test]
fn a_packages_libraries_are_left_only_for_that_packages_files() {
    let tbb_pool = "numba/np/ufunc/tbbpool.cpython-311-x86_64-linux-gnu.so";
    for (library, file, is_left) in [
        ("libGL.so.1", "app", true),
        ("libGLU.so.1", "app", false),
        ("libtbb.so.12", &format!("dist/numba-1-py3-none-any.whl!{tbb_pool}"), true),
        ("libtbb.so.12", &format!("/venv/lib/python3.11/site-packages/{tbb_pool}"), true),
        ("libtbb.so.12", "a.whl!numba/np/ufunc/_internal.so", false),
        ("libpq.so.5", "a.whl!PySide6/Qt/plugins/sqldrivers/libqsqlpsql.so", true),
        ("libQt6Core.so.6", "a.whl!PySide6/QtCore.abi3.so", false),
        ("libzstd.so.1", "a.whl!PySide6/Qt/lib/libQt6Core.so.6", false),
        ("libxkbcommon.so.0", "a.whl!PySide6/Qt/lib/libQt6Gui.so.6", false),
        ("libxkbcommon-x11.so.0", "a.whl!PySide6/Qt/lib/libQt6XcbQpa.so.6", true),
        ("libcudart.so.13", "a.whl!torch/_nccl_ep.cpython-311-x86_64-linux-gnu.so", false),
        ("libexpat.so.1", "a.whl!a.so", true),
        ("libexpat.so.1", "out/bin/git", false),
    ] {
        assert_eq!(group_of(library, file).is_some(), is_left, "{library} for {file}");
    }
}
