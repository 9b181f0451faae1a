//! A wheel's file name, and the `WHEEL` file that repeats its tags.

use anyhow::Result;

use crate::base::error::refuse;

#[derive(Clone)]
pub struct Name {
    /// The project, its version, and perhaps a build number.
    head: String,
    pythons: String,
    abis: String,
    /// In order.
    pub platforms: Vec<String>,
}

impl Name {
    /// A browser saves a second download as `name (1).whl`.
    pub fn parse(file_name: &str) -> Result<Self> {
        let stem = file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem);
        let parts: Vec<_> = stem.split([' ', '(']).next().unwrap_or_default().split('-').collect();
        let [head @ .., pythons, abis, platforms] = &parts[..] else { return misnamed() };
        if !(2..=3).contains(&head.len()) || parts.contains(&"") {
            return misnamed();
        }
        let mut platforms: Vec<_> = platforms.split('.').map(str::to_lowercase).collect();
        platforms.sort();
        Ok(Self { head: head.join("-"), pythons: pythons.to_lowercase(), abis: abis.to_lowercase(), platforms })
    }

    pub fn file_name(&self) -> String {
        format!("{}-{}-{}-{}.whl", self.head, self.pythons, self.abis, self.platforms.join("."))
    }

    pub fn in_metadata(&self, old: &str) -> String {
        let is_replaced =
            |line: &str| ["tag:", "root-is-purelib:"].iter().any(|key| line.to_lowercase().starts_with(key));
        let lines = old.trim_start_matches('\u{feff}').lines().take_while(|line| !line.is_empty());
        let mut lines: Vec<_> = lines.filter(|line| !is_replaced(line)).map(String::from).collect();
        lines.push("Root-Is-Purelib: false".into());
        for python in self.pythons.split('.') {
            for abi in self.abis.split('.') {
                lines.extend(self.platforms.iter().map(|platform| format!("Tag: {python}-{abi}-{platform}")));
            }
        }
        lines.join("\n") + "\n\n"
    }
}

fn misnamed<T>() -> Result<T> {
    refuse!("its name is not a wheel's"; "give it the name that it was built with, such as name-1.0-cp311-cp311-linux_x86_64.whl")
}

#[test]
fn the_name_and_the_metadata_get_every_tag_however_they_were_saved() {
    let mut name = Name::parse("a-1.0-2-py2.py3-none-linux_x86_64 (1).WHL").unwrap();
    name.platforms = vec!["x".into(), "y".into()];
    assert_eq!(name.file_name(), "a-1.0-2-py2.py3-none-x.y.whl");
    let metadata =
        name.in_metadata("\u{feff}Wheel-Version: 1.0\r\nroot-is-purelib: true\r\nTag: old\r\nBuild: 2\r\n\r\n");
    let tags = "Tag: py2-none-x\nTag: py2-none-y\nTag: py3-none-x\nTag: py3-none-y\n";
    assert_eq!(metadata, format!("Wheel-Version: 1.0\nBuild: 2\nRoot-Is-Purelib: false\n{tags}\n"));
    assert!(Name::parse("a-1.0.whl").is_err() && Name::parse("a-py3-none-any.whl").is_err());
}
