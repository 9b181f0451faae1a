//! Stages a tree's shadow: its binaries and the links to them, at their own paths, and no other file.
//!
//! A binary's shadow is a hard link, which `Inputs::make_editable` replaces with a copy if the binary is to change.

use std::collections::{HashMap, HashSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Tree;
use super::replacements::Stamp;
use super::survey::Survey;
use crate::base::text::count;
use crate::base::ui;
use crate::binary::audit::{Facts, FileKind};
use crate::binary::repair::attempt::FaultOf;
use crate::binary::repair::inputs::{self, Inputs};
use crate::binary::repair::{Request, attributes, library};

#[derive(Default)]
pub struct Shadow {
    pub folder: PathBuf,
    pub inputs: Inputs,
    /// The binaries, by their paths in the tree.
    pub binaries: HashMap<PathBuf, Shadowed>,
    /// The device and inode number of each file that the shadow has a hard link to.
    linked: HashSet<(u64, u64)>,
}

/// How a binary and its shadow looked before the repair.
pub struct Shadowed {
    pub in_tree: Stamp,
    pub in_shadow: Stamp,
}

impl Shadow {
    pub fn stage(tree: &Tree, survey: &Survey, request: &Request, folder: &Path) -> Result<Self> {
        let mut shadow = Self { folder: folder.to_owned(), ..Self::default() };
        inputs::create_private_folder(folder)?;
        for path in &survey.binaries {
            shadow.add_binary(tree, path, &tree.real.join(path))?;
        }
        for (link, real) in &survey.links_to_outer_binaries {
            shadow.add_outer_file(tree, link, real, request)?;
        }
        // A link to a file may bring about the folder that another link leads to.
        let mut inner_links: Vec<_> = survey.inner_links.iter().collect();
        inner_links.sort_by_cached_key(|(_, target)| tree.real.join(target).is_dir());
        for (link, target) in inner_links {
            shadow.add_link(tree, link, target)?;
        }
        let mut outer_folders: Vec<_> = survey.links_to_outer_folders.iter().map(|link| tree.name.join(link)).collect();
        outer_folders.retain(|link| !request.excludes(&link.to_string_lossy()));
        warn_of_outer_folders(&outer_folders);
        Ok(shadow)
    }

    /// `real` is the file that `path` is, or that the link at `path` leads to.
    fn add_binary(&mut self, tree: &Tree, path: &Path, real: &Path) -> Result<()> {
        let shadow = self.folder.join(path);
        let name = tree.name.join(path);
        let in_tree = Stamp::of(&tree.real.join(path))?;
        fs_err::create_dir_all(shadow.with_file_name(""))?;
        let found = fs_err::metadata(real)?;
        // Each name of a file may need its own search path, and the audit knows files by their inodes.
        let is_first_name = self.linked.insert((found.dev(), found.ino()));
        let is_linked = is_first_name && std::fs::hard_link(real, &shadow).is_ok();
        if !is_linked {
            attributes::copy_contents(real, &shadow).with_context(|| FaultOf::new("read", &name))?;
            // With the original's date, an edit shows even if it comes within the same tick of the clock.
            fs_err::File::open(&shadow)?.file().set_modified(found.modified()?)?;
        }
        self.inputs.note_shadow(path, &name, &shadow, real, is_linked);
        self.binaries.insert(path.to_owned(), Shadowed { in_tree, in_shadow: Stamp::of(&shadow)? });
        Ok(())
    }

    /// A library looks for other libraries beside the link that it is opened by, so a repaired copy can replace the
    /// link. A program looks beside its own file, and must stay where it is.
    fn add_outer_file(&mut self, tree: &Tree, link: &Path, real: &Path, request: &Request) -> Result<()> {
        match library::read_facts(real, &request.policy.history) {
            Ok(Some(facts)) if facts.kind == FileKind::Program => {
                warn_if_too_new(&facts, &tree.name.join(link), request);
                Ok(())
            }
            _ => self.add_binary(tree, link, real),
        }
    }

    /// Adds a link only if the shadow has the link's target.
    fn add_link(&mut self, tree: &Tree, link: &Path, target: &Path) -> Result<()> {
        let (shadow, shadow_of_target) = (self.folder.join(link), self.folder.join(target));
        if shadow_of_target.exists() {
            fs_err::create_dir_all(shadow.with_file_name(""))?;
            fs_err::os::unix::fs::symlink(inputs::direct_way(&shadow, &shadow_of_target), &shadow)?;
            self.inputs.note_name(link, &tree.name.join(link));
        }
        Ok(())
    }
}

/// A virtual environment's Python is such a program.
fn warn_if_too_new(program: &Facts, link: &Path, request: &Request) {
    let target = &request.policy.target;
    let mut needed = program.image.versions.values().filter(|version| version.is_needed_from("libc.so.6"));
    let is_too_new = needed.any(|version| !target.provides(&version.name));
    if is_too_new && !request.excludes(&link.to_string_lossy()) {
        ui::warn(format_args!(
            "{} leads out of the folder to {}, which is not repaired and will not start on {}",
            link.display(),
            program.path,
            target.name
        ));
        ui::hint("repair that program's own folder too, or use a build for the target, such as uv's Python");
    }
}

fn warn_of_outer_folders(links: &[PathBuf]) {
    let Some((first, more)) = links.split_first() else { return };
    let also =
        if more.is_empty() { String::new() } else { format!(", nor behind {}", count(more.len(), "more such link")) };
    ui::warn(format_args!("{} leads out of the folder, so nothing behind it is checked{also}", first.display()));
    ui::hint("if there are binaries, name the folder that the link leads to as well");
}
