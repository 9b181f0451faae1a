//! The plans that `bundle` makes for a folder of small libraries. The folder `product` is the input.

use std::path::PathBuf;

use super::bundle::Bundler;
use super::inputs::Inputs;
use super::shipment::Shipment;
use super::sources::Sources;
use crate::base::names::Arch;
use crate::binary::audit::{self, Policy};
use crate::binary::loader::Loader;
use crate::catalog::Catalog;
use crate::elf::edit::{self, Linkage};

struct Host(tempfile::TempDir);

impl Host {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, path: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(path)
    }

    /// Writes a library whose SONAME is its file name. `HOST/` in the search path stands for the test's folder.
    fn library(&self, path: &str, needed: &[&str], search_path: &[&str]) {
        let file = self.path(path);
        let soname = file.file_name().unwrap().to_str().unwrap();
        fs_err::create_dir_all(file.parent().unwrap()).unwrap();
        fs_err::copy(small_library(), &file).unwrap();
        let linkage = Linkage {
            soname: Some(soname.into()),
            needed: needed.iter().map(ToString::to_string).collect(),
            search_path: search_path
                .iter()
                .map(|entry| entry.replace("HOST/", self.path("").to_str().unwrap()))
                .collect(),
            ..Linkage::default()
        };
        edit::apply(&file, &linkage).unwrap();
    }

    /// One line for each binary of the planned result: its path, its needed names and its search path.
    fn plan(&self, allowed: &[&str]) -> Vec<String> {
        let catalog = Catalog::load(&[]).unwrap();
        let allowed: Vec<_> = allowed.iter().map(ToString::to_string).collect();
        let policy = Policy::new(catalog.describe("el7", Arch::X86_64).unwrap(), &catalog, &allowed).unwrap();
        let sources = Sources {
            library_path: vec![self.path("given")],
            toolchain_library_dirs: vec![self.path("toolchain/lib")],
            toolchain_trees: vec![self.path("toolchain")],
            payload: self.path("toolchain"),
        };
        let staged = self.path("staged");
        let inputs = Inputs::stage(&[&self.path("product")], &[].into(), &|_| false, &staged).unwrap();
        let scan = audit::scan(std::slice::from_ref(&staged), &policy.history).unwrap();
        let files = scan.shipped(Arch::X86_64);
        let system = policy.system(&policy.target);
        let mut shipment = Shipment::all(scan, &inputs, &staged, Arch::X86_64).unwrap().remove(0);
        let bundler = Bundler { loader: &Loader::new(&files, &system, &[]), sources: &sources, policy: &policy };
        bundler.bundle(&mut shipment).unwrap();

        let mut lines = Vec::new();
        for binary in &shipment.binaries {
            let Linkage { needed, search_path, .. } = &binary.linkage;
            lines.push(format!("{} needs [{}] in [{}]", binary.member, needed.join(" "), search_path.join(":")));
        }
        // A bundled name holds a digest, so the lines name the copy's original instead.
        for copy in shipment.binaries.iter().filter(|binary| binary.is_bundled) {
            let original = copy.original.as_ref().unwrap().strip_prefix(self.path("")).unwrap();
            for line in &mut lines {
                *line = line.replace(copy.linkage.soname.as_ref().unwrap(), &format!("<{}>", original.display()));
            }
        }
        lines
    }
}

/// Any real library will do, because its needs and its name are replaced.
fn small_library() -> PathBuf {
    let maps = fs_err::read_to_string("/proc/self/maps").unwrap();
    let mut paths = maps.lines().filter_map(|line| line.split_whitespace().nth(5));
    paths.find(|path| path.contains("libgcc_s")).unwrap().into()
}

#[test]
fn a_library_is_bundled_once_and_its_own_needs_are_found_where_its_user_looks() {
    let host = Host::new();
    host.library("product/bin/a.so", &["libouter.so", "libc.so.6"], &["HOST/deps"]);
    host.library("product/b.so", &["libouter.so"], &["$ORIGIN/../deps"]);
    host.library("deps/libouter.so", &["libinner.so"], &[]);
    host.library("deps/libinner.so", &["libouter.so"], &[]);
    let expected = [
        "b.so needs [<deps/libouter.so>] in [$ORIGIN/../deps:$ORIGIN/lib]",
        "bin/a.so needs [<deps/libouter.so> libc.so.6] in [$ORIGIN/../lib]",
        "lib/<deps/libouter.so> needs [<deps/libinner.so>] in [$ORIGIN]",
        "lib/<deps/libinner.so> needs [<deps/libouter.so>] in [$ORIGIN]",
    ];
    assert_eq!(host.plan(&[]), expected);
}

#[test]
fn the_library_path_comes_before_the_files_own_folders_and_the_toolchain_comes_last() {
    let host = Host::new();
    host.library("product/a.so", &["lib1.so", "lib2.so", "lib3.so"], &["HOST/own"]);
    for path in ["given/lib1.so", "own/lib1.so", "own/lib2.so", "toolchain/lib/lib2.so", "toolchain/lib/lib3.so"] {
        host.library(path, &[], &[]);
    }
    assert_eq!(
        host.plan(&[])[0],
        "a.so needs [<given/lib1.so> <own/lib2.so> <toolchain/lib/lib3.so>] in [$ORIGIN/lib]"
    );
}

#[test]
fn a_shipped_library_gets_a_search_path_and_is_not_bundled_again() {
    let host = Host::new();
    host.library("product/bin/a.so", &["libown.so"], &[]);
    host.library("product/private/libown.so", &[], &[]);
    host.library("given/libown.so", &[], &[]);
    assert_eq!(
        host.plan(&[]),
        ["bin/a.so needs [libown.so] in [$ORIGIN/../private]", "private/libown.so needs [] in []"]
    );
}

#[test]
fn the_targets_libraries_cudas_stubs_and_what_is_nowhere_are_left_as_they_are() {
    let host = Host::new();
    host.library("product/a.so", &["libz.so.1", "libstub.so", "libnowhere.so"], &["HOST/cuda/stubs"]);
    host.library("given/libz.so.1", &[], &[]);
    host.library("cuda/stubs/libstub.so", &[], &[]);
    assert_eq!(host.plan(&[]), ["a.so needs [libz.so.1 libstub.so libnowhere.so] in []"]);
}

#[test]
fn only_the_user_of_an_allowed_library_keeps_an_absolute_folder_and_never_the_toolchains() {
    let host = Host::new();
    host.library("product/a.so", &["libsite.so"], &["/opt/site", "HOST/toolchain/lib", "relative"]);
    host.library("product/b.so", &[], &["/opt/site"]);
    host.library("given/libsite.so", &[], &[]);
    assert_eq!(host.plan(&["libsite.*"]), ["a.so needs [libsite.so] in [/opt/site]", "b.so needs [] in []"]);
}
