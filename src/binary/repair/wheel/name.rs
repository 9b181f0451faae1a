//! A wheel's file name, `project-version[-build]-pythons-abis-platforms.whl`, and the `WHEEL` file that repeats the
//! name's tags. Each of the last three parts may hold several tags, with dots between them.

use anyhow::Result;

use crate::base::error::refuse;

#[derive(Clone)]
pub struct WheelName {
    /// The project, its version, and perhaps a build number.
    head: String,
    pythons: String,
    abis: String,
    /// Sorted.
    pub platforms: Vec<String>,
}

impl WheelName {
    pub fn parse(file_name: &str) -> Result<Self> {
        let stem = file_name.rsplit_once('.').map_or(file_name, |(stem, _)| stem);
        // A browser saves a second download as `name (1).whl`.
        let stem = stem.split([' ', '(']).next().unwrap_or_default();
        let parts: Vec<_> = stem.split('-').collect();
        match parts.as_slice() {
            [head @ .., pythons, abis, platforms] if matches!(head.len(), 2 | 3) && !parts.contains(&"") => {
                let mut platforms: Vec<_> = platforms.split('.').map(str::to_lowercase).collect();
                platforms.sort();
                Ok(Self { head: head.join("-"), pythons: pythons.to_lowercase(), abis: abis.to_lowercase(), platforms })
            }
            _ => refuse!(
                "its name is not a wheel's";
                "give it the name that it was built with, such as name-1.0-cp311-cp311-linux_x86_64.whl"
            ),
        }
    }

    /// The file name's start, which tells a wheel from the same project's wheels for other Pythons.
    pub fn without_platforms(&self) -> String {
        format!("{}-{}-{}", self.head, self.pythons, self.abis)
    }

    pub fn file_name(&self) -> String {
        format!("{}-{}.whl", self.without_platforms(), self.platforms.join("."))
    }

    /// The text of a `WHEEL` file, changed to state this name's tags and that the wheel is not pure Python.
    pub fn with_tags_in_metadata(&self, old_metadata: &str) -> String {
        let without_byte_order_mark = old_metadata.trim_start_matches('\u{feff}');
        let mut lines = Vec::new();
        // As in an email, the fields end at the first empty line.
        for line in without_byte_order_mark.lines().take_while(|line| !line.is_empty()) {
            let lowercase = line.to_lowercase();
            if !lowercase.starts_with("tag:") && !lowercase.starts_with("root-is-purelib:") {
                lines.push(line.to_owned());
            }
        }
        lines.push("Root-Is-Purelib: false".into());
        for python in self.pythons.split('.') {
            for abi in self.abis.split('.') {
                for platform in &self.platforms {
                    lines.push(format!("Tag: {python}-{abi}-{platform}"));
                }
            }
        }
        lines.join("\n") + "\n\n"
    }
}

#[test]
fn the_name_and_the_metadata_get_every_tag_however_they_were_saved() {
    let mut name = WheelName::parse("a-1.0-2-py2.py3-none-linux_x86_64 (1).WHL").unwrap();
    name.platforms = vec!["x".into(), "y".into()];
    assert_eq!(name.file_name(), "a-1.0-2-py2.py3-none-x.y.whl");
    let metadata = name
        .with_tags_in_metadata("\u{feff}Wheel-Version: 1.0\r\nroot-is-purelib: true\r\nTag: old\r\nBuild: 2\r\n\r\n");
    let tags = "Tag: py2-none-x\nTag: py2-none-y\nTag: py3-none-x\nTag: py3-none-y\n";
    assert_eq!(metadata, format!("Wheel-Version: 1.0\nBuild: 2\nRoot-Is-Purelib: false\n{tags}\n"));
    assert!(WheelName::parse("a-1.0.whl").is_err() && WheelName::parse("a-py3-none-any.whl").is_err());
}
