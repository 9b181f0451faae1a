//! Takes in what the user named. Wheels are only listed, because they are rewritten from where they lie.
//! Everything else is copied into the staged result, where it can be edited. The copies get their originals' attributes
//! last, and until then only this user can reach them.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::Permissions;
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::attempt::FaultOf;
use super::attributes::{self, ALL_BITS};
use super::report::Output;
use crate::base::digest::Sha256;
use crate::base::error::{Hint, refuse};
use crate::base::paths::real_path;
use crate::base::staging;

const NAME_TAKEN_HINT: &str = "two inputs have this name: repair them apart";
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

/// Fills `Inputs`.
struct Stager<'a> {
    inputs: Inputs,
    is_excluded: &'a dyn Fn(&str) -> bool,
    left_out: &'a BTreeSet<PathBuf>,
    result: &'a Path,
    /// The staged result and each folder above it, which `--out` is among once it exists.
    folders_around_result: HashSet<Inode>,
    /// The first copy of each file that has several names and is never edited.
    first_copies: HashMap<Inode, PathBuf>,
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
    /// Creates the folder `result`. A named file goes to its top, and so do the contents of a named folder.
    pub fn stage(
        paths: &[&PathBuf],
        left_out: &BTreeSet<PathBuf>,
        is_excluded: &dyn Fn(&str) -> bool,
        result: &Path,
    ) -> Result<Self> {
        let top = Some((result.to_owned(), create_private_folder(result)?));
        let mut stager = Stager {
            inputs: Self { top, has_left_out_some: !left_out.is_empty(), ..Self::default() },
            is_excluded,
            left_out,
            result,
            folders_around_result: inodes_around(result),
            first_copies: HashMap::new(),
        };
        let mut seen = HashSet::new();
        for path in paths {
            if !seen.insert(path) {
                continue;
            }
            let added = match path.file_name() {
                Some(name) if !path.is_dir() => stager.add_file(path, &result.join(name), None),
                _ => stager.add_folder(path, result, None, &[]),
            };
            added.with_context(|| FaultOf::new("take", path))?;
        }
        Ok(stager.inputs)
    }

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

    /// Gives each copy its original's owner, mode and dates, and makes hard links of copies whose originals were.
    pub fn give_attributes(&self, outputs: &[Output], real_out: &Path) -> Result<()> {
        let Some((top, usual_permissions)) = &self.top else { return Ok(()) };
        let with_new_search_path: BTreeSet<_> =
            outputs.iter().flat_map(Output::files_that_search_beside_themselves).collect();
        let grants = self.grants(top, real_out)?;
        self.link_equal_copies()?;

        let mut is_top_given = false;
        // A folder's date changes with its entries, so the entries come first.
        for (copied, grant) in self.copies.iter().zip(grants).rev() {
            let Some(mut allowed) = grant else { continue };
            let member = copied.staged.strip_prefix(top)?.to_string_lossy();
            if with_new_search_path.contains(&*member) {
                allowed = attributes::without_privileges(allowed);
            }
            let is_its_output =
                |output: &&Output| output.input.as_deref().is_some_and(|input| copied.original == *input);
            let staged = match outputs.iter().find(is_its_output) {
                Some(wheel) => copied.staged.with_file_name(Path::new(&wheel.path).file_name().unwrap_or_default()),
                None => copied.staged.clone(),
            };
            attributes::give(&copied.original, &staged, allowed)?;
            is_top_given |= staged == *top;
        }
        if !is_top_given && !real_out.exists() {
            fs_err::set_permissions(top, usual_permissions.clone())?;
        }
        Ok(())
    }

    /// The bits of a mode that each copy may have. `None` for a folder that cannot get its original's attributes,
    /// because `--out` or another input has that folder too. Its entries then keep out whom the original kept out.
    fn grants(&self, top: &Path, real_out: &Path) -> Result<Vec<Option<u32>>> {
        let mut folder_counts: HashMap<&Path, usize> = HashMap::new();
        for copied in &self.copies {
            let staged_folder = if copied.folder.is_none() { top } else { &copied.staged };
            *folder_counts.entry(staged_folder).or_default() += 1;
        }
        let mut grants: Vec<Option<u32>> = Vec::new();
        let present = |copied: &Copied| real_out.join(copied.staged.strip_prefix(top).ok()?).metadata().ok();
        for copied in &self.copies {
            let is_folder = copied.staged.is_dir() && !copied.staged.is_symlink();
            if is_folder && (folder_counts[copied.staged.as_path()] > 1 || present(copied).is_some()) {
                grants.push(None);
                continue;
            }
            let mut allowed = ALL_BITS;
            let mut above = copied.folder;
            while let Some(index) = above.filter(|index| grants[*index].is_none()) {
                let folder = &self.copies[index];
                let entry = copied.original.metadata().or_else(|_| copied.original.symlink_metadata())?;
                allowed &= attributes::allowed_in_other_folder(&entry, &folder.original, present(folder).as_ref())?;
                above = folder.folder;
            }
            grants.push(Some(allowed));
        }
        Ok(grants)
    }

    /// Each name of a binary was copied apart, because each may need a search path of its own.
    fn link_equal_copies(&self) -> Result<()> {
        let mut copies_of: HashMap<Inode, Vec<&PathBuf>> = HashMap::new();
        for (staged, original) in &self.originals {
            let found = fs_err::metadata(original)?;
            if found.nlink() > 1 && fs_err::metadata(staged)?.nlink() == 1 {
                copies_of.entry((found.dev(), found.ino())).or_default().push(staged);
            }
        }
        for copies in copies_of.into_values().filter(|copies| copies.len() > 1) {
            let mut first_with = HashMap::new();
            for copy in copies {
                let first = *first_with.entry(Sha256::of_file(copy)?.bytes()).or_insert(copy);
                if first != copy {
                    fs_err::remove_file(copy)?;
                    link_or_copy(first, copy)?;
                }
            }
        }
        Ok(())
    }
}

impl Stager<'_> {
    /// Copies a folder's contents to `copy`. A link that leads out of the folder is replaced by a copy of what it
    /// leads to, which will not be there on the target. `outer_folders` are the real folders whose links led here.
    fn add_folder(
        &mut self,
        folder: &Path,
        copy: &Path,
        above: Option<usize>,
        outer_folders: &[PathBuf],
    ) -> Result<()> {
        let real_folder = fs_err::canonicalize(folder)?;
        if outer_folders.contains(&real_folder) || copy.starts_with(&real_folder) {
            refuse!(
                "the link {} leads to a folder that holds it, or --out", folder.display();
                "remove the link, or name what you ship"
            );
        }
        let mut folders_so_far = outer_folders.to_vec();
        folders_so_far.push(real_folder.clone());
        // For each depth of the walk, the index of the folder that holds the entries at that depth.
        let mut holders = vec![above];
        let walk = WalkDir::new(folder).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !staging::is_private(entry.path())) {
            let entry = entry.hint("check the permissions")?;
            let path = entry.path();
            let inner_path = path.strip_prefix(folder)?;
            let to: PathBuf = copy.join(inner_path).components().collect();
            holders.truncate(entry.depth() + 1);
            let holder = holders[entry.depth()];
            if entry.depth() == 0 || entry.file_type().is_dir() {
                if self.folders_around_result.contains(&inode(path)?) {
                    refuse!("--out would write into {}, which is an input", path.display(); "choose a folder outside it");
                }
                fs_err::create_dir_all(&to).hint(NAME_TAKEN_HINT)?;
                holders.push(Some(self.inputs.copies.len()));
                self.inputs.copies.push(Copied { original: path.to_owned(), staged: to, folder: holder });
            } else if entry.path_is_symlink()
                && let Some(text) = text_of_kept_link(&real_folder, inner_path)?
            {
                fs_err::os::unix::fs::symlink(text, &to).hint(NAME_TAKEN_HINT)?;
                self.note_copy(path, &to, holder)?;
            } else if path.is_dir() {
                self.add_folder(path, &to, holder, &folders_so_far)?;
            } else {
                self.add_file(path, &to, holder)?;
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, copy: &Path, holder: Option<usize>) -> Result<()> {
        let real = fs_err::canonicalize(path)?;
        let is_new = self.inputs.directory_entries.insert(directory_entry(&real)?);
        // An excluded wheel is copied like any other file.
        if is_wheel(path) && !(self.is_excluded)(&path.to_string_lossy()) {
            if is_new && !self.left_out.contains(path) {
                self.inputs.wheels.push(InputWheel { path: path.into(), staged_folder: copy.with_file_name("") });
                self.inputs.copies.push(Copied { original: path.into(), staged: copy.into(), folder: holder });
            }
            return Ok(());
        }
        if !real.is_file() {
            refuse!("{} is not a file, a folder or a link", path.display(); "move it away, or name what you ship");
        }
        if copy.symlink_metadata().is_ok() {
            refuse!(
                "another input also has a file named {}", path.display();
                "repair them apart, or name a folder that holds both"
            );
        }
        self.copy_file(&real, copy)
            .with_context(|| format!("cannot copy {}", path.display()))
            .hint("check the permissions")?;
        self.inputs.originals.insert(copy.into(), real);
        self.note_copy(path, copy, holder)
    }

    fn copy_file(&mut self, real: &Path, copy: &Path) -> Result<()> {
        if fs_err::metadata(real)?.nlink() > 1 && !may_be_edited(real)? {
            let first_copy = self.first_copies.entry(inode(real)?).or_insert_with(|| copy.to_owned());
            if first_copy != copy {
                return Ok(link_or_copy(first_copy, copy)?);
            }
        }
        Ok(attributes::copy_contents(real, copy)?)
    }

    fn note_copy(&mut self, original: &Path, staged: &Path, holder: Option<usize>) -> Result<()> {
        self.inputs.note_name(staged.strip_prefix(self.result)?, original);
        self.inputs.copies.push(Copied { original: original.into(), staged: staged.into(), folder: holder });
        Ok(())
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

/// The text for the copy of the link at `inner_path` of a folder. `None` if the copy cannot be a link.
fn text_of_kept_link(real_folder: &Path, inner_path: &Path) -> Result<Option<PathBuf>> {
    let link = real_folder.join(inner_path);
    let text = fs_err::read_link(&link)?;
    // A link that leads nowhere is kept as it is.
    let Ok(real) = link.canonicalize() else { return Ok(Some(text)) };
    // A wheel may get another name, so a link to it would lead nowhere.
    if !real.starts_with(real_folder) || is_wheel(&real) {
        return Ok(None);
    }
    let steps_up = text.iter().filter(|part| *part == "..").count();
    let never_leaves_folder = text.is_relative() && steps_up < inner_path.iter().count();
    Ok(Some(if never_leaves_folder { text } else { direct_way(&link, &real) }))
}

/// The relative text for a link that leads to `target`.
pub fn direct_way(link: &Path, target: &Path) -> PathBuf {
    let way = pathdiff::diff_paths(target, link.with_file_name("")).unwrap_or_default();
    if way.as_os_str().is_empty() { ".".into() } else { way }
}
