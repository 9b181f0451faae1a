//! Paths and folders: where a path really leads, and what a folder holds.
//!
//! `follow_links` is the one place that follows symbolic links step by step. Its caller says what is a link,
//! so it serves the disk, a copy of a server's files and the members of a package alike.

use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use globset::{GlobBuilder, GlobSet};

/// Linux gives up on a path after this many links.
const MAX_LINKS: usize = 40;

/// The absolute path of a folder that may not exist yet, with links resolved.
pub fn real_path(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let (mut real, missing_part) =
        split_at_existing(&path).with_context(|| format!("cannot resolve {}", path.display()))?;
    for name in missing_part {
        if name == ".." {
            real.pop();
        } else {
            real.push(name);
        }
    }
    Ok(real)
}

/// The real path of the longest start of `path` that exists, and the rest of `path`.
fn split_at_existing(path: &Path) -> Option<(PathBuf, &Path)> {
    for start in path.ancestors() {
        if let Ok(real_start) = start.canonicalize() {
            return Some((real_start, path.strip_prefix(start).ok()?));
        }
    }
    None
}

/// The name and path of each entry of a folder, in order of name. A folder that cannot be read has no entries.
pub fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let Ok(listing) = fs_err::read_dir(folder) else { return Vec::new() };
    let mut entries = Vec::new();
    for entry in listing.flatten() {
        if let Ok(name) = entry.file_name().into_string() {
            entries.push((name, entry.path()));
        }
    }
    entries.sort();
    entries
}

/// Where an absolute path lies in a tree whose folder `top` stands for `/`.
pub fn below(top: impl AsRef<Path>, path: &Path) -> PathBuf {
    top.as_ref().join(path.strip_prefix("/").unwrap_or(path))
}

/// The way that a path takes through a tree of folders and links.
#[derive(Default)]
pub struct Route {
    /// Where the path leads. No part of this path is a link.
    pub end: PathBuf,
    /// Each link on the way, with the link's text.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Each folder that the way left again by `..`.
    pub folders_left: Vec<PathBuf>,
}

/// Follows an absolute path as the kernel does. `link_text` gives the text of the link at a path, or `None`
/// if something else is there.
pub fn follow_links(path: &Path, link_text: impl Fn(&Path) -> io::Result<Option<PathBuf>>) -> Result<Route> {
    let mut route = Route { end: PathBuf::from("/"), ..Route::default() };
    let mut ahead = path.to_owned();
    loop {
        let mut parts = ahead.components();
        let Some(part) = parts.next() else { return Ok(route) };
        let mut rest = parts.as_path().to_owned();
        match part {
            Component::CurDir => {}
            Component::ParentDir => {
                route.folders_left.push(route.end.clone());
                route.end.pop();
            }
            // Joining the root replaces the whole path, so a link with an absolute text starts again from `/`.
            Component::RootDir | Component::Prefix(_) | Component::Normal(_) => {
                let next = route.end.join(part);
                if let Some(text) = link_text(&next)? {
                    ensure!(route.links.len() < MAX_LINKS, "its links form a loop");
                    rest = text.join(rest);
                    route.links.push((next, text));
                } else {
                    route.end = next;
                }
            }
        }
        ahead = rest;
    }
}

/// Where a path leads in a tree that is only a part of some machine, such as a package.
/// `None` if the links loop, or if the path climbs out of the tree.
pub fn follow_links_in_tree(path: &Path, link_text: impl Fn(&Path) -> Option<PathBuf>) -> Option<PathBuf> {
    let route = follow_links(path, |path| Ok(link_text(path))).ok()?;
    let climbs_out = route.folders_left.iter().any(|folder| folder == Path::new("/"));
    if climbs_out { None } else { Some(route.end) }
}

/// Compiles patterns in which `*` does not match a slash.
pub fn globs(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        set.add(GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build()?);
    }
    set.build()
}

#[test]
fn links_are_followed_before_dots_and_a_loop_or_an_escape_leads_nowhere() {
    let links = [("/lib", "usr/lib"), ("/usr/lib/a", "/opt/a"), ("/loop", "loop")];
    let link_text = |path: &Path| links.iter().find(|(link, _)| path == Path::new(link)).map(|(_, text)| text.into());
    let follow = |path: &str| follow_links_in_tree(Path::new(path), link_text);
    assert_eq!(follow("/lib/a/b"), Some("/opt/a/b".into()));
    assert_eq!(follow("/lib/../bin"), Some("/usr/bin".into()));
    assert_eq!(follow("/loop"), None);
    assert_eq!(follow("/usr/../../etc"), None);
}
