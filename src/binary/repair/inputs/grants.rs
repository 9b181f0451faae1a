//! Decides which attributes each staged copy gets from its original, just before the result is published.

use std::collections::{BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Copied, Inode, Inputs, link_or_copy};
use crate::base::digest::Sha256;
use crate::binary::repair::attributes::{self, ALL_BITS};
use crate::binary::repair::report::Output;

impl Inputs {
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
