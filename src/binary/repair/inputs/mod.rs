//! Takes in what the user named. Wheels are only listed, because they are rewritten from where they lie.
//! `stager` copies everything else into the staged result, where it can be edited. `grants` gives the copies their
//! originals' attributes last, and until then only this user can reach them.

mod grants;
mod stager;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::attempt::FaultOf;
use super::attributes;
use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::paths::real_path;

const JAR_ENDINGS: [&str; 3] = ["jar", "war", "ear"];
const GROUP_AND_OTHERS: u32 = 0o077;

/// A device and an inode number. A bind mount gives a folder a second real path, but no second inode.
type Inode = (u64, u64);

#[derive(Default)]
pub struct Inputs {
    pub wheels: Vec<InputWheel>,
    /// For each copy in the staged result, the real path of its original.
    pub originals: HashMap<PathBuf, PathBuf>,
    /// For each file and link, by its path below the staged result, what the user calls its original.
    names: HashMap<String, String>,
    /// The staged files that are hard links to their originals, and so must not be written.
    linked_to_original: HashSet<PathBuf>,
    /// The folder and the name of every input file.
    directory_entries: HashSet<(Inode, OsString)>,
    /// All that was staged, each folder before its entries.
    copies: Vec<Copied>,
    /// The staged result, with the permissions that a new folder gets there.
    top: Option<(PathBuf, Permissions)>,
    has_left_out_some: bool,
}

#[derive(Clone)]
pub struct InputWheel {
    pub path: PathBuf,
    /// The folder of the staged result that the repaired wheel goes into.
    pub staged_folder: PathBuf,
}

struct Copied {
    /// By the path that the user's input leads to it.
    original: PathBuf,
    /// For a wheel, this path ends with the wheel's old name.
    staged: PathBuf,
    /// The index of the folder that holds it. `None` for what the user named.
    folder: Option<usize>,
}

/// Refuses, before anything is written, an input that cannot be repaired or that `out` lies in.
pub fn check(paths: &[&PathBuf], out: &Path) -> Result<()> {
    if out.exists() && !out.is_dir() {
        refuse!("{} is not a folder", out.display(); "give --out a folder, which need not exist");
    }
    let folders_around_out = inodes_around(&real_path(out)?);
    for path in paths {
        let found = fs_err::metadata(path).hint("check the path").context(FaultOf::new("take", path))?;
        if folders_around_out.contains(&(found.dev(), found.ino())) {
            refuse!(
                "--out would write into {}, which is an input", path.display();
                "choose a folder outside it, or pass --in-place instead"
            );
        }
        check_kind(path).context(FaultOf::new("take", path))?;
    }
    Ok(())
}

fn check_kind(path: &Path) -> Result<()> {
    if !path.is_dir() && !is_wheel(path) && !may_be_edited(path)? {
        refuse!(
            "it is not a wheel, a program, a shared library, a jar or a folder";
            "unpack an archive first; other files go along if you name their folder"
        );
    }
    Ok(())
}

pub fn is_wheel(path: &Path) -> bool {
    has_ending(path, "whl") && path.is_file()
}

/// Whether a file is ELF or a jar.
pub fn may_be_edited(path: &Path) -> Result<bool> {
    Ok(is_elf(path)? || (JAR_ENDINGS.iter().any(|ending| has_ending(path, ending)) && path.is_file()))
}

pub fn is_elf(path: &Path) -> Result<bool> {
    const ELF_START: &[u8] = b"\x7fELF";
    if !path.is_file() {
        return Ok(false);
    }
    let mut start = [0; ELF_START.len()];
    match fs_err::File::open(path)?.read_exact(&mut start) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        read => Ok(read.map(|()| start == ELF_START)?),
    }
}

fn has_ending(path: &Path, ending: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

/// Creates a folder that only this user may enter. Returns the permissions that it would have had otherwise.
pub fn create_private_folder(folder: &Path) -> io::Result<Permissions> {
    fs_err::create_dir(folder)?;
    let usual = fs_err::metadata(folder)?.permissions();
    fs_err::set_permissions(folder, Permissions::from_mode(usual.mode() & !GROUP_AND_OTHERS))?;
    Ok(usual)
}

impl Inputs {
    /// Notes a file that `in_place` has staged at `staged`. The user calls it `name`.
    pub fn note_shadow(&mut self, member: &Path, name: &Path, staged: &Path, real: &Path, is_hard_link: bool) {
        self.note_name(member, name);
        self.originals.insert(staged.to_owned(), real.to_owned());
        if is_hard_link {
            self.linked_to_original.insert(staged.to_owned());
        }
    }

    pub fn note_name(&mut self, member: &Path, name: &Path) {
        self.names.insert(member.to_string_lossy().into_owned(), name.to_string_lossy().into_owned());
    }

    /// Whether `--keep-going` has left out some of what the user named.
    pub fn is_incomplete(&self) -> bool {
        self.has_left_out_some
    }

    /// What the user calls the original of a path below the staged result. The path may go on through a link, or into
    /// an archive.
    pub fn name_of(&self, member: &str) -> Option<String> {
        let ends = member.match_indices(['/', '!']).map(|(position, _)| position).chain([member.len()]);
        ends.map(|end| member.split_at(end)).find_map(|(start, rest)| Some(format!("{}{rest}", self.names.get(start)?)))
    }

    /// Must be called before a staged file is written to.
    pub fn make_editable(&self, staged: &Path) -> Result<()> {
        if self.linked_to_original.contains(staged) {
            let folder = tempfile::tempdir_in(staged.with_file_name(""))?;
            let copy = folder.path().join("copy");
            attributes::copy_contents(staged, &copy)?;
            fs_err::rename(copy, staged)?;
        }
        Ok(())
    }

    /// Whether a staged file is to replace a file that is present in `--out`. An input is never replaced.
    pub fn should_replace(&self, present: &Path, staged: &Path) -> Result<bool> {
        if !self.directory_entries.contains(&directory_entry(present)?) {
            return Ok(true);
        }
        if Sha256::of_file(present)? != Sha256::of_file(staged)? {
            refuse!("the result would replace the input {}", present.display(); "choose another --out");
        }
        Ok(false)
    }
}

/// Some file systems have no hard links.
fn link_or_copy(file: &Path, other_name: &Path) -> io::Result<()> {
    std::fs::hard_link(file, other_name).or_else(|_| attributes::copy_contents(file, other_name))
}

fn inode(path: &Path) -> io::Result<Inode> {
    let found = fs_err::metadata(path)?;
    Ok((found.dev(), found.ino()))
}

/// The inodes of those folders at and above a real path that exist.
fn inodes_around(path: &Path) -> HashSet<Inode> {
    path.ancestors().filter_map(|folder| inode(folder).ok()).collect()
}

fn directory_entry(real_path: &Path) -> io::Result<(Inode, OsString)> {
    Ok((inode(&real_path.with_file_name(""))?, real_path.file_name().unwrap_or_default().to_owned()))
}

/// The relative text for a link that leads to `target`.
pub fn direct_way(link: &Path, target: &Path) -> PathBuf {
    let way = pathdiff::diff_paths(target, link.with_file_name("")).unwrap_or_default();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}
