//! Adds `runtime/`, where the C and C++ runtime is decided. It is all files that the linker finds
//! by their usual names, so GCC, Clang, nvcc and rustc get it without flags of their own.

use std::collections::HashSet;

use anyhow::{Context, Result};

use crate::base::error::Hint;
use crate::catalog::Target;
use crate::elf::generate;
use crate::elf::relocatable::Object;
use crate::elf::source::FileSource;
use crate::elf::static_library::{self, Member};
use crate::toolchain::assemble::recipe::{Forward, Recipe};
use crate::toolchain::assemble::tree::Tree;
use crate::toolchain::spec::Resolved;

pub fn need_threads(tree: &mut Tree, target: &Target, recipe: &Recipe) -> Result<()> {
    let thread_symbols = if target.glibc < recipe.threads_in_libc_from { &recipe.thread_symbols[..] } else { &[] };
    tree.put("runtime/lib/needs-threads.o", &generate::object_needing(target.arch, thread_symbols), false)?;
    if !recipe.static_thread_symbols.is_empty() {
        let object = generate::object_needing(target.arch, &recipe.static_thread_symbols);
        tree.put("runtime/lib/needs-all-threads.o", &object, false)?;
    }
    for name in &recipe.process_wide_objects {
        tree.put(&format!("runtime/lib/for-libraries/{name}"), &generate::object_needing(target.arch, &[]), false)?;
    }
    Ok(())
}

pub fn write_files(tree: &mut Tree, resolved: &Resolved, recipe: &Recipe) -> Result<()> {
    let Resolved { spec, archives, .. } = resolved;
    let libc_dir = library_dir(tree, &spec.target, "libc.so").hint("a sysroot needs glibc's development files")?;
    let runtime = if spec.compiler.devtoolset.is_some() { "devtoolset" } else { "private-runtime" };
    let applies = |group: &str| {
        ["always", runtime].contains(&group)
            || (group == "shared-runtime" && spec.compiler.shared_runtime)
            || archives.iter().any(|one| one.role.to_string() == group)
    };
    // The groups are in order of name, and a later one's file replaces an earlier one's.
    for (path, text) in recipe.files.iter().filter(|(group, _)| applies(group)).flat_map(|(_, files)| files) {
        tree.put(path, text.replace("{libc_dir}", &libc_dir).as_bytes(), false)?;
    }
    recipe.links.iter().try_for_each(|(path, target)| tree.link(path, target))
}

pub fn library_dir(tree: &Tree, target: &Target, library: &str) -> Result<String> {
    let mut dirs = target.library_dirs.iter().map(|dir| format!("sysroot/{dir}"));
    dirs.find(|dir| tree.entry(&format!("{dir}/{library}")).is_some())
        .with_context(|| format!("the sysroot has no {library}"))
}

/// Gives each of the compiler's archives the functions that it expects and the target lacks.
pub fn fit_archives(tree: &mut Tree, target: &Target, recipe: &Recipe) -> Result<()> {
    let forwards: Vec<&Forward> = recipe.fit.iter().flat_map(|fit| &fit.forward).collect();
    let is_runtime =
        |path: &str| ["runtime/lib/", "gcc/lib/", "clang/lib/"].iter().any(|folder| path.starts_with(folder));
    for path in tree.paths().iter().filter(|path| !forwards.is_empty() && is_runtime(path) && path.ends_with(".a")) {
        let mut members = members_of(tree, path)?;
        let (mut needed, mut defined) = (HashSet::new(), HashSet::new());
        for member in &members {
            for symbol in Object::read(&mut member.bytes.as_slice())?.symbols() {
                let symbol = symbol?;
                let forward = forwards.iter().find(|forward| forward.from.as_bytes() == symbol.name);
                let name = forward.map(|forward| &forward.from);
                if symbol.defined {
                    defined.extend(name);
                } else {
                    needed.extend(name);
                }
            }
        }
        let before = members.len();
        for Forward { from, to, drop_first_argument } in &forwards {
            if needed.contains(from) && !defined.contains(from) {
                members.push(Member {
                    name: format!("{from}.o"),
                    bytes: generate::forwarder(target.arch, from, to, *drop_first_argument),
                });
            }
        }
        if members.len() > before {
            put_library(tree, path, &members, recipe)?;
        }
    }
    Ok(())
}

pub fn put_library(tree: &mut Tree, path: &str, members: &[Member], recipe: &Recipe) -> Result<()> {
    tree.put(path, &static_library::write(members, recipe.index_padding)?, false)
}

pub fn members_of(tree: &Tree, path: &str) -> Result<Vec<Member>> {
    static_library::members(&mut FileSource::open(&tree.on_disk(path)?)?).with_context(|| format!("cannot read {path}"))
}
