//! `--exclude`: the files that the user wants left as they are, and not judged.
//!
//! A pattern is matched against whole parts of a file's name in the report, where `!` separates parts as `/` does.
//! So `libqsql*.so` names files in any folder, `plugins/sqldrivers` names all below such a folder, and a name that
//! is copied from a report names that file.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use globset::{GlobBuilder, GlobSet};

use crate::base::error::{Hint, refuse};
use crate::base::{text, ui};

#[derive(Default)]
pub struct Exclusions {
    /// Each pattern as the user wrote it, and whether it has matched a file.
    patterns: Vec<(String, AtomicBool)>,
    globs: GlobSet,
}

impl Exclusions {
    pub fn new(patterns: &[String]) -> Result<Self> {
        const EXAMPLE: &str = "write it like 'libqsql*.so' or 'plugins/sqldrivers'";
        let mut globs = GlobSet::builder();
        for pattern in patterns {
            // In `[!a]` the mark negates, and separates nothing.
            let pieces: Vec<_> = pattern.split("[!").map(|piece| piece.replace('!', "/")).collect();
            let with_slashes = pieces.join("[!");
            let parts: Vec<_> = parts_of(&with_slashes).collect();
            if parts.is_empty() {
                refuse!("--exclude '{pattern}' names no file"; "{EXAMPLE}");
            }
            let at_any_depth = format!("**/{}", parts.join("/"));
            let glob = GlobBuilder::new(&at_any_depth).literal_separator(true).build();
            let glob = glob.map_err(|failure| anyhow::anyhow!("{}", failure.kind()));
            globs.add(glob.with_context(|| format!("--exclude '{pattern}' is a bad pattern")).hint(EXAMPLE)?);
        }
        let patterns = patterns.iter().map(|pattern| (pattern.clone(), AtomicBool::new(false))).collect();
        Ok(Self { patterns, globs: globs.build()? })
    }

    /// Whether a pattern names this file, or a folder or package that holds the file. `inputs` are the paths that the
    /// user gave. The folders above an input do not count, so `--exclude tests` spares `/home/tests/app`.
    pub fn cover(&self, name: &str, inputs: &[impl AsRef<Path>]) -> bool {
        if self.patterns.is_empty() {
            return false;
        }
        let with_slashes = name.replace('!', "/");
        let parts: Vec<_> = parts_of(&with_slashes).collect();
        let holding_inputs = inputs.iter().filter(|input| Path::new(&with_slashes).starts_with(input));
        let input_lengths = holding_inputs.map(|input| parts_of(&input.as_ref().to_string_lossy()).count());
        let shortest_length = input_lengths.min().unwrap_or(0).max(1);
        let mut is_covered = false;
        for length in shortest_length..=parts.len() {
            for index in self.globs.matches(parts[..length].join("/")) {
                self.patterns[index].1.store(true, Ordering::Relaxed);
                is_covered = true;
            }
        }
        is_covered
    }

    /// The flag, ready for a shell, that excludes the file with this name in the report.
    pub fn flag_for(name: &str) -> String {
        let pattern = globset::escape(name).replace('\\', "\\\\");
        let separator = if pattern.starts_with('-') { '=' } else { ' ' };
        format!("--exclude{separator}{}", text::shell_word(pattern))
    }

    /// Call this once, after every file has been asked about.
    pub fn warn_of_unused(&self) {
        for (pattern, has_matched) in &self.patterns {
            if !has_matched.load(Ordering::Relaxed) {
                ui::warn(format_args!("--exclude '{}' matches no binary", ui::one_line(pattern)));
            }
        }
    }
}

fn parts_of(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !part.is_empty() && *part != ".")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_names_whole_parts_at_or_below_an_input() {
        let name = "/home/tests/app/a.whl!qt/plugins/libqsql.so";
        let covers = |pattern: &str| Exclusions::new(&[pattern.into()]).unwrap().cover(name, &["/home/tests/app"]);
        for pattern in ["libq*.so", "plugins", "./qt/plugins/", "*.whl", "a.whl!qt/**", "app/**/lib[!x]sql.so", name] {
            assert!(covers(pattern), "{pattern}");
        }
        for pattern in ["tests", "qsql.so", "qt/*.so", "plugin", "lib[!q]sql.so"] {
            assert!(!covers(pattern), "{pattern}");
        }
        for pattern in ["", "./", "lib[.so"] {
            assert!(Exclusions::new(&[pattern.into()]).is_err(), "{pattern}");
        }
    }
}
