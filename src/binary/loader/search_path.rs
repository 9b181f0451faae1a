//! The text of a search path (`RPATH` or `RUNPATH`), whose entries are folders with colons between them.
//!
//! In an entry, `$ORIGIN` stands for the folder of the file that has the search path. Only this module reads or
//! writes that word.

use std::path::{Path, PathBuf};

pub const ORIGIN: &str = "$ORIGIN";
const ORIGIN_IN_BRACES: &str = "${ORIGIN}";

/// Where an entry of a search path leads. A needed name with a slash in it is read in the same way.
#[derive(Debug, PartialEq)]
pub enum Entry<'a> {
    /// The way from the file's own folder.
    FromOrigin(&'a Path),
    Absolute(&'a Path),
    /// The entry depends on the working folder, or on some other thing that is not known before the program runs.
    Unpredictable,
}

impl<'a> Entry<'a> {
    pub fn parse(text: &'a str) -> Self {
        match after_origin(text) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => {
                Self::FromOrigin(Path::new(rest.trim_start_matches('/')))
            }
            _ if text.starts_with('/') => Self::Absolute(Path::new(text)),
            _ => Self::Unpredictable,
        }
    }

    /// The path that this entry names in the search path of `file`, if that can be known.
    pub fn resolve(&self, file: Option<&Path>) -> Option<PathBuf> {
        match self {
            Self::FromOrigin(way) => Some(file?.parent()?.join(way)),
            Self::Absolute(path) => Some(path.to_path_buf()),
            Self::Unpredictable => None,
        }
    }
}

/// Whether an entry moves along with its file, and so names no folder of one particular machine.
pub fn starts_at_origin(entry: &str) -> bool {
    after_origin(entry).is_some()
}

/// The entry that leads from `file` to the folder that holds `library`.
pub fn entry_leading_to(library: &Path, file: &Path) -> String {
    let way = pathdiff::diff_paths(library.with_file_name(""), file.with_file_name("")).unwrap_or_default();
    let entry = Path::new(ORIGIN).join(way);
    entry.to_string_lossy().trim_end_matches('/').to_owned()
}

/// Replaces `$LIB` as the loaders of 64-bit Red Hat systems do.
pub fn expand_lib(entry: &str) -> String {
    entry.replace("${LIB}", "lib64").replace("$LIB", "lib64")
}

fn after_origin(text: &str) -> Option<&str> {
    text.strip_prefix(ORIGIN).or(text.strip_prefix(ORIGIN_IN_BRACES))
}

#[test]
fn an_entry_that_is_written_for_a_library_leads_back_to_its_folder() {
    let (file, library) = (Path::new("/app/bin/main"), Path::new("/app/lib/liba.so"));
    assert_eq!(entry_leading_to(library, file), "$ORIGIN/../lib");
    assert_eq!(entry_leading_to(file, file), "$ORIGIN");
    assert_eq!(Entry::parse("${ORIGIN}/../lib").resolve(Some(file)), Some("/app/bin/../lib".into()));
    assert_eq!(Entry::parse("$ORIGIN").resolve(None), None);
    assert_eq!(Entry::parse("lib"), Entry::Unpredictable);
}
