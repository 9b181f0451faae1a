//! Warns of a library that names files of the host, as conda's fontconfig names its `fonts.conf`. The bundled copy
//! loads on the server, and then misses those files.

use std::collections::BTreeSet;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use object::elf;

use crate::base::text::list;
use crate::base::ui;
use crate::binary::audit::Facts;
use crate::binary::repair::library::Library;
use crate::binary::repair::licences::prefix_of;
use crate::elf::LE;
use crate::elf::source::{FileSource, Part, Stream};

const MAX_TEXT_BYTES: u64 = 4096;
const PATHS_SHOWN: usize = 3;
/// Assertions name their source files, which nothing opens.
const SOURCE_ENDINGS: [&str; 9] = ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "rs", "f90"];

pub fn warn_of(library: &Library) -> Result<()> {
    let Some(start) = start_of_host_paths(&library.path) else { return Ok(()) };
    let paths = paths_in(&library.path, &library.facts, &start)?;
    if paths.is_empty() {
        return Ok(());
    }
    let shown = ui::one_line(&list(paths.iter().take(PATHS_SHOWN)));
    let more = if paths.len() > PATHS_SHOWN { " and more" } else { "" };
    ui::warn(format_args!("{} is bundled, and names paths of this machine: {shown}{more}", library.taken_from));
    ui::hint("ship those files too and point the library at them, or leave it to the server with --allow");
    Ok(())
}

/// How the paths begin that lie in a library's own installation, and that the server will not have.
fn start_of_host_paths(library: &Path) -> Option<String> {
    let prefix = prefix_of(library)?;
    if prefix != Path::new("/usr") && prefix != Path::new("/") {
        return Some(format!("{}/", prefix.to_str()?));
    }
    // The server has a /usr/share and an /etc too, but not Debian's folder for each architecture.
    let folder = library.ancestors().find(|folder| folder.to_string_lossy().ends_with("-linux-gnu"))?;
    Some(format!("/usr/lib/{}/", folder.file_name()?.to_str()?))
}

/// The paths with this start in the parts of a file that are loaded, and so not in its debug info.
fn paths_in(file: &Path, facts: &Facts, start: &str) -> Result<BTreeSet<String>> {
    let mut source = FileSource::open(file)?;
    let mut paths = BTreeSet::new();
    for segment in facts.loadable.segments_of(elf::PT_LOAD) {
        let mut part = Part { whole: &mut source, start: segment.p_offset.get(LE), size: segment.p_filesz.get(LE) };
        paths.extend(texts_with_start(BufReader::with_capacity(256 << 10, Stream::of(&mut part)), start)?);
    }
    // The repair itself replaces the search path and the needed names.
    let loadable = &facts.loadable;
    let replaced: Vec<_> = loadable.rpath.iter().chain(&loadable.runpath).chain(&loadable.needed).collect();
    paths.retain(|path| !replaced.iter().any(|text| text.ends_with(path)) && !is_source_file(path));
    Ok(paths)
}

/// The C strings that begin with a path, from that path's first slash to their end.
fn texts_with_start(mut bytes: impl BufRead, start: &str) -> io::Result<Vec<String>> {
    let mut texts = Vec::new();
    let mut text = Vec::new();
    while bytes.skip_until(b'/')? > 0 {
        text.clear();
        text.push(b'/');
        (&mut bytes).take(MAX_TEXT_BYTES).read_until(0, &mut text)?;
        if text.starts_with(start.as_bytes()) {
            texts.push(String::from_utf8_lossy(&text).trim_end_matches(['\0', '"']).to_owned());
        }
    }
    Ok(texts)
}

fn is_source_file(path: &str) -> bool {
    let ending = Path::new(path).extension().unwrap_or_default();
    SOURCE_ENDINGS.iter().any(|source_ending| ending.eq_ignore_ascii_case(source_ending))
}
