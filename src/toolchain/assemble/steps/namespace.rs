//! The paths of some archives, as if they were installed in a root of their own.

use std::collections::{BTreeMap, BTreeSet};

const MAX_HOPS: usize = 40;
const MERGED_FOLDERS: [&str; 2] = ["lib", "lib64"];
const ALTERNATIVES: &str = "etc/alternatives/";

#[derive(Default)]
pub struct Namespace {
    pub files: BTreeSet<String>,
    /// Each link, with its text.
    pub links: BTreeMap<String, String>,
}

impl Namespace {
    /// Follows links as the kernel would in that root, where `..` cannot leave. `None` for a loop.
    pub fn resolve(&self, path: &str) -> Option<String> {
        // `ahead` is a stack of the parts that are still to be walked, with the next part on top.
        let mut reached: Vec<&str> = Vec::new();
        let mut ahead: Vec<&str> = path.rsplit('/').collect();
        let mut hops = 0;
        while let Some(part) = ahead.pop() {
            match part {
                "" | "." => continue,
                ".." => drop(reached.pop()),
                name => reached.push(name),
            }
            if let Some(target) = self.links.get(reached.join("/").as_str()) {
                hops += 1;
                if hops > MAX_HOPS {
                    return None;
                }
                if target.starts_with('/') {
                    reached.clear();
                } else {
                    reached.pop();
                }
                ahead.extend(target.rsplit('/'));
            }
        }
        Some(reached.join("/"))
    }

    pub fn files_below<'a>(&'a self, folder: &str) -> impl Iterator<Item = &'a String> + use<'a> {
        let prefix = format!("{folder}/");
        self.files.range(prefix.clone()..).take_while(move |path| path.starts_with(&prefix))
    }

    /// Mends the links that lead through a link which a real system has and a hand-made archive of that system lacks:
    /// `/lib` where `/usr` is merged, and a link in `/etc/alternatives` where only one file can be meant.
    pub fn complete(&mut self) {
        let paths: Vec<String> = self.links.keys().cloned().collect();
        for path in paths {
            let Some(end) = self.resolve(&path) else { continue };
            if self.holds(&end) {
                continue;
            }
            let meant =
                if end.starts_with(ALTERNATIVES) { self.only_alternative(&path) } else { self.moved_to_usr(&end) };
            if let Some(file) = meant {
                self.links.insert(path, format!("/{file}"));
            }
        }
    }

    /// `usr/lib/x` for `lib/x`, if the path below `usr` leads to something.
    fn moved_to_usr(&self, path: &str) -> Option<String> {
        let top_folder = path.split('/').next()?;
        if !MERGED_FOLDERS.contains(&top_folder) {
            return None;
        }
        let moved = format!("usr/{path}");
        let end = self.resolve(&moved)?;
        if self.holds(&end) { Some(moved) } else { None }
    }

    /// Whether the path is a file, or a folder with a file in it.
    fn holds(&self, path: &str) -> bool {
        self.files.contains(path) || self.files_below(path).next().is_some()
    }

    /// The file that a link into `/etc/alternatives` must mean, if there is only one candidate. Debian keeps each
    /// alternative for `FOLDER/NAME` as `FOLDER/PROVIDER/NAME`.
    fn only_alternative(&self, link: &str) -> Option<String> {
        let (folder, name) = link.rsplit_once('/')?;
        let is_candidate = |path: &&String| {
            let below = path.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/'));
            below.and_then(|rest| rest.split_once('/')).is_some_and(|(_, file)| file == name)
        };
        let all_paths = self.files.iter().chain(self.links.keys());
        let candidates: Vec<&String> = all_paths.filter(is_candidate).collect();
        match candidates[..] {
            [only] => Some(only.clone()),
            _ => None,
        }
    }
}

#[test]
fn links_that_a_hand_made_archive_lacks_are_supplied_only_where_there_is_no_doubt() {
    let mut root = Namespace::default();
    root.files
        .extend(["usr/lib/z.so.1.2", "usr/lib/a/blas.so", "usr/lib/a/mpi.so", "usr/lib/b/mpi.so"].map(String::from));
    let links = [
        ("usr/lib/z.so", "/lib/z.so.1"),
        ("usr/lib/z.so.1", "z.so.1.2"),
        ("usr/lib/blas.so", "/etc/alternatives/blas.so-x"),
        ("usr/lib/mpi.so", "/etc/alternatives/mpi.so-x"),
        ("usr/lib/loop.so", "loop.so"),
    ];
    root.links.extend(links.map(|(path, target)| (path.into(), target.into())));
    root.complete();
    assert_eq!(root.resolve("usr/lib/z.so").unwrap(), "usr/lib/z.so.1.2");
    assert_eq!(root.resolve("usr/lib/blas.so").unwrap(), "usr/lib/a/blas.so");
    assert_eq!(root.resolve("usr/lib/mpi.so").unwrap(), "etc/alternatives/mpi.so-x");
    assert_eq!(root.resolve("usr/lib/loop.so"), None);
}
