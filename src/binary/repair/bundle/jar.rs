//! The native libraries inside jars, which `--retrofit` edits too.
//!
//! Java cannot load a library from a jar. The jar's own code copies the library into a temporary folder and loads that
//! copy, from where `$ORIGIN` leads nowhere. So a jar's library finds the bundled libraries by an absolute path.

use std::collections::BTreeMap;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use object::elf::ELFMAG;
use tempfile::NamedTempFile;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::base::error::refuse;
use crate::binary::loader::Place;
use crate::binary::repair::binary::Binary;

const ENDINGS: [&str; 3] = [".jar", ".war", ".ear"];
/// Jars that lie deeper in each other than this are not searched, because a zip can be made to hold itself.
const MAX_NESTING: usize = 8;

/// Where a library lies in a jar.
#[derive(Clone)]
pub struct JarMember {
    /// The real path of the outermost jar, in the folder that is being repaired.
    pub jar: PathBuf,
    /// The names of the jars that lie in each other there, and last the name of the library.
    pub names: Vec<String>,
}

/// A jar with libraries to edit.
pub struct Jar<'a> {
    path: &'a Path,
    edits: Vec<Edit<'a>>,
}

/// A library to edit, with the names that lead to it from the jar at hand.
type Edit<'a> = (&'a [String], &'a Binary);

fn is_jar(name: &str) -> bool {
    let lowercase = name.to_lowercase();
    ENDINGS.iter().any(|ending| lowercase.ends_with(ending))
}

/// Whether a jar, or a jar within it, holds an ELF file that passes a test.
pub fn holds_library(jar: &Path, passes: &dyn Fn(&Path) -> bool) -> Result<bool> {
    holds_library_within(jar, passes, MAX_NESTING)
}

fn holds_library_within(jar: &Path, passes: &dyn Fn(&Path) -> bool, levels: usize) -> Result<bool> {
    let mut archive = ZipArchive::new(BufReader::new(fs_err::File::open(jar)?))?;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?;
        let is_inner_jar = levels > 1 && is_jar(&String::from_utf8_lossy(member.name_raw()));
        let mut start = Vec::new();
        member.by_ref().take(ELFMAG.len() as u64).read_to_end(&mut start)?;
        if !is_inner_jar && start != ELFMAG {
            continue;
        }
        let mut copy = NamedTempFile::new()?;
        io::copy(&mut start.as_slice().chain(member), &mut copy)?;
        let is_found =
            if is_inner_jar { holds_library_within(copy.path(), passes, levels - 1)? } else { passes(copy.path()) };
        if is_found {
            return Ok(true);
        }
    }
    Ok(false)
}

impl JarMember {
    /// `None` unless the file at this place lies in nothing but jars.
    pub fn at(place: &Place) -> Option<Self> {
        let package = place.package.as_ref().filter(|package| is_jar(&package.name))?;
        let mut names = Vec::new();
        let mut start = 0;
        for (mark, _) in package.name.match_indices('!') {
            if is_jar(&package.name[..mark]) {
                names.push(package.name[start..mark].to_owned());
                start = mark + 1;
            }
        }
        names.push(package.name[start..].to_owned());
        names.push(place.path.strip_prefix("/").ok()?.to_str()?.to_owned());
        let jar = Path::new(&names.remove(0)).canonicalize().ok()?;
        Some(Self { jar, names })
    }
}

impl<'a> Jar<'a> {
    /// The jars in which one of these binaries needs editing.
    pub fn all_to_edit(binaries: &'a [Binary]) -> Vec<Self> {
        let mut by_path: BTreeMap<&Path, Vec<Edit>> = BTreeMap::new();
        for binary in binaries {
            if let Some(member) = &binary.in_jar
                && binary.needs_editing()
            {
                by_path.entry(&member.jar).or_default().push((&member.names, binary));
            }
        }
        by_path.into_iter().map(|(path, edits)| Self { path, edits }).collect()
    }

    /// The jar's path in the folder.
    pub fn member(&self, folder: &Path) -> String {
        self.path.strip_prefix(folder).unwrap_or(self.path).display().to_string()
    }

    /// Replaces the jar with a jar whose libraries are edited. The old file is not written to.
    pub fn rewrite(&self) -> Result<()> {
        let rewritten = rewrite(self.path, &self.edits, &self.path.with_file_name(""))?;
        rewritten.persist(self.path)?;
        Ok(())
    }
}

/// Returns a temporary file with the edited jar, ready to be read.
fn rewrite(path: &Path, edits: &[Edit], work_folder: &Path) -> Result<NamedTempFile> {
    let mut old = ZipArchive::new(BufReader::new(fs_err::File::open(path)?))?;
    let mut output = NamedTempFile::new_in(work_folder)?;
    let launcher_bytes = check_members(&mut old)?;
    io::copy(&mut fs_err::File::open(path)?.take(launcher_bytes), &mut output)?;

    let mut new = ZipWriter::new(BufWriter::new(&mut output));
    new.set_raw_comment(old.comment().into())?;
    let mut edited_count = 0;
    for index in 0..old.len() {
        let name = String::from_utf8_lossy(old.by_index_raw(index)?.name_raw()).into_owned();
        let inner_edits = edits_within(&name, edits);
        if inner_edits.is_empty() {
            new.raw_copy_file(old.by_index_raw(index)?)?;
            continue;
        }
        edited_count += inner_edits.len();
        let mut member = old.by_index(index)?;
        // Spring Boot reads a nested jar where it lies, so a member that is not compressed must stay so.
        let is_stored = member.compression() == CompressionMethod::Stored;
        let method = if is_stored { CompressionMethod::Stored } else { CompressionMethod::Deflated };
        let options = member.options().compression_method(method);
        let mut edited = edit_member(&mut member, &inner_edits, work_folder).with_context(|| format!("in {name}"))?;
        new.start_file(name, options)?;
        io::copy(&mut edited, &mut new)?;
    }
    ensure!(edited_count == edits.len(), "a library lies in an archive that is no jar: unpack that archive");
    new.finish()?.flush()?;
    output.rewind()?;
    Ok(output)
}

/// Refuses a signed jar. Returns how many bytes lie before the first member, such as a script that starts Java.
fn check_members(jar: &mut ZipArchive<impl Read + Seek>) -> Result<u64> {
    let mut first_offset = u64::MAX;
    for index in 0..jar.len() {
        let member = jar.by_index_raw(index)?;
        first_offset = first_offset.min(member.header_start());
        let name = String::from_utf8_lossy(member.name_raw()).to_uppercase();
        if name.strip_prefix("META-INF/").is_some_and(|file| file.ends_with(".SF") && !file.contains('/')) {
            refuse!(
                "the jar is signed, and Java would reject a changed library";
                "remove the signature with `zip -d JAR 'META-INF/*.SF'` and sign the result again, or --exclude the jar"
            );
        }
    }
    Ok(first_offset)
}

/// The edits that concern one member, with that member's name taken off their names.
fn edits_within<'a>(member: &str, edits: &[Edit<'a>]) -> Vec<Edit<'a>> {
    let mut within = Vec::new();
    for &(names, binary) in edits {
        if let Some((first, rest)) = names.split_first()
            && first == member
        {
            within.push((rest, binary));
        }
    }
    within
}

/// Returns a temporary file with the edited library or nested jar, ready to be read.
fn edit_member(member: &mut impl Read, edits: &[Edit], work_folder: &Path) -> Result<NamedTempFile> {
    let mut copy = NamedTempFile::new_in(work_folder)?;
    io::copy(member, &mut copy)?;
    let [([], binary), ..] = edits else { return rewrite(copy.path(), edits, work_folder) };
    binary.apply(copy.path())?;
    let path = copy.into_temp_path();
    Ok(NamedTempFile::from_parts(fs_err::File::open(&path)?.into_file(), path))
}
