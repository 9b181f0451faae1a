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

/// Writes objects that have no code and only import the thread functions, so that a link which includes such an
/// object keeps the thread library. It also writes empty objects in `for-libraries/`, which a shared library gets in
/// place of the start files that change the arithmetic of the whole process.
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

/// Writes the recipe's own text files, such as linker scripts, and its links.
pub fn write_files(tree: &mut Tree, resolved: &Resolved, recipe: &Recipe) -> Result<()> {
    let Resolved { spec, archives, .. } = resolved;
    let libc_dir = library_dir(tree, &spec.target, "libc.so").hint("a sysroot needs glibc's development files")?;
    let runtime = if spec.compiler.devtoolset.is_some() { "devtoolset" } else { "private-runtime" };
    let applies = |group: &str| {
        ["always", runtime].contains(&group)
            || (group == "shared-runtime" && spec.compiler.shared_runtime)
            || archives.iter().any(|archive| archive.role.to_string() == group)
    };
    // The groups are in order of name, and a later group's file replaces an earlier group's file.
    for (group, files) in &recipe.files {
        if !applies(group) {
            continue;
        }
        for (path, text) in files {
            tree.put(path, text.replace("{libc_dir}", &libc_dir).as_bytes(), false)?;
        }
    }
    for (path, target) in &recipe.links {
        tree.link(path, target)?;
    }
    Ok(())
}

/// The payload's path of the first library folder of the sysroot that has this file.
pub fn library_dir(tree: &Tree, target: &Target, library: &str) -> Result<String> {
    let mut dirs = target.library_dirs.iter().map(|dir| format!("sysroot/{dir}"));
    dirs.find(|dir| tree.entry(&format!("{dir}/{library}")).is_some())
        .with_context(|| format!("the sysroot has no {library}"))
}

/// Gives each of the compiler's static libraries the functions that the library calls and the target lacks.
pub fn fit_archives(tree: &mut Tree, target: &Target, recipe: &Recipe) -> Result<()> {
    let forwards: Vec<&Forward> = recipe.fit.iter().flat_map(|fit| &fit.forward).collect();
    if forwards.is_empty() {
        return Ok(());
    }
    let is_the_compilers =
        |path: &str| ["runtime/lib/", "gcc/lib/", "clang/lib/"].iter().any(|folder| path.starts_with(folder));
    for path in tree.paths_where(|path| is_the_compilers(path) && path.ends_with(".a")) {
        let mut members = members_of(tree, &path)?;
        let missing = missing_forwards(&members, &forwards)?;
        if missing.is_empty() {
            continue;
        }
        for Forward { from, to, drop_first_argument } in missing {
            let bytes = generate::forwarder(target.arch, from, to, *drop_first_argument);
            members.push(Member { name: format!("{from}.o"), bytes });
        }
        put_library(tree, &path, &members, recipe)?;
    }
    Ok(())
}

/// The forwards whose function some member imports and no member defines, in the recipe's order.
fn missing_forwards<'a>(members: &[Member], forwards: &[&'a Forward]) -> Result<Vec<&'a Forward>> {
    let mut imported = HashSet::new();
    let mut defined = HashSet::new();
    for member in members {
        for symbol in Object::read(&mut member.bytes.as_slice())?.symbols() {
            let symbol = symbol?;
            let Some(forward) = forwards.iter().find(|forward| forward.from.as_bytes() == symbol.name) else {
                continue;
            };
            if symbol.defined {
                defined.insert(&forward.from);
            } else {
                imported.insert(&forward.from);
            }
        }
    }
    let is_missing = |forward: &&Forward| imported.contains(&forward.from) && !defined.contains(&forward.from);
    Ok(forwards.iter().copied().filter(is_missing).collect())
}

pub fn put_library(tree: &mut Tree, path: &str, members: &[Member], recipe: &Recipe) -> Result<()> {
    tree.put(path, &static_library::write(members, recipe.index_padding)?, false)
}

/// The objects in the tree's static library at `path`.
pub fn members_of(tree: &Tree, path: &str) -> Result<Vec<Member>> {
    let mut library = FileSource::open(&tree.on_disk(path)?)?;
    static_library::members(&mut library).with_context(|| format!("cannot read {path}"))
}
