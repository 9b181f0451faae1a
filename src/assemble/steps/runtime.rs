//! Adds `runtime/`, where the C and C++ runtime is decided. It is all files that the linker finds
//! by their usual names, so GCC, Clang, nvcc and rustc get it without flags of their own.

use std::collections::HashSet;

use anyhow::{Context, Result};

use crate::assemble::recipe::{Forward, Recipe};
use crate::assemble::tree::Tree;
use crate::base::error::Hint;
use crate::elf::dynamic::Loadable;
use crate::elf::generate::{self, StubSymbol};
use crate::elf::relocatable::{Object, hide_definitions};
use crate::elf::source::FileSource;
use crate::elf::static_library::{self, Member};
use crate::spec::{Resolved, Spec, Target};

pub fn need_threads(tree: &mut Tree, target: &Target, recipe: &Recipe) -> Result<()> {
    let thread_symbols = if target.glibc < recipe.threads_in_libc_from { &recipe.thread_symbols[..] } else { &[] };
    tree.put("runtime/lib/needs-threads.o", &generate::object_needing(target.arch, thread_symbols), false)
}

pub fn add_cxx_runtime(tree: &mut Tree, spec: &Spec, recipe: &Recipe) -> Result<()> {
    if spec.compiler.devtoolset.is_none() {
        return add_private_runtime(tree, spec, recipe);
    }
    // The RPMs have brought all of it.
    library_dir(tree, &spec.target, "libstdc++.so.6")?;
    library_dir(tree, &spec.target, "libgcc_s.so.1")?;
    tree.on_disk("runtime/lib/libstdc++_nonshared.a").map(drop)
}

pub fn write_files(tree: &mut Tree, resolved: &Resolved, recipe: &Recipe) -> Result<()> {
    let Resolved { spec, archives, .. } = resolved;
    let libc_dir = library_dir(tree, &spec.target, "libc.so").hint("a sysroot needs glibc's development files")?;
    let runtime = if spec.compiler.devtoolset.is_some() { "devtoolset" } else { "private-runtime" };
    let applies =
        |group: &str| ["always", runtime].contains(&group) || archives.iter().any(|one| one.role.to_string() == group);
    for (path, text) in recipe.files.iter().filter(|(group, _)| applies(group)).flat_map(|(_, files)| files) {
        tree.put(path, text.replace("{libc_dir}", &libc_dir).as_bytes(), false)?;
    }
    recipe.links.iter().try_for_each(|(path, target)| tree.link(path, target))
}

fn library_dir(tree: &Tree, target: &Target, library: &str) -> Result<String> {
    let mut dirs = target.library_dirs.iter().map(|dir| format!("sysroot/{dir}"));
    dirs.find(|dir| tree.entry(&format!("{dir}/{library}")).is_some())
        .with_context(|| format!("the sysroot has no {library}"))
}

fn add_private_runtime(tree: &mut Tree, spec: &Spec, recipe: &Recipe) -> Result<()> {
    for path in tree.paths().iter().filter(|path| path.starts_with("runtime/lib/libstdc++") && path.ends_with(".a")) {
        let mut members = members_of(tree, path)?;
        members.iter_mut().try_for_each(|member| hide_definitions(&mut member.bytes))?;
        if path.file_name() == "libstdc++.a" {
            let (state, rest): (Vec<_>, Vec<_>) =
                members.into_iter().partition(|member| member.name == recipe.shared_state_member);
            tree.remove(path)?;
            put_library(tree, "runtime/lib/libstdc++-state.a", &state, recipe)?;
            put_library(tree, "runtime/lib/libstdc++-private.a", &rest, recipe)?;
        } else {
            put_library(tree, path, &members, recipe)?;
        }
    }

    let target = &spec.target;
    let is_shared_state = |name: &[u8]| recipe.shared_state_symbols.iter().any(|state| state.as_bytes() == name);
    add_link_stub(tree, target, "libstdc++.so.6", &is_shared_state)?;
    add_link_stub(tree, target, "libgcc_s.so.1", &|_| true)?;

    let path = format!("gcc/{}/{}/bits/c++config.h", spec.compiler.cxx_headers, target.triple());
    let mut config = String::from_utf8(tree.read(&path)?)?;
    for name in recipe.fit.iter().flat_map(|fit| &fit.undefine) {
        config = config.replace(&format!("#define {name} 1\n"), &format!("/* #undef {name} */\n"));
    }
    tree.put(&path, (config + &recipe.old_abi_guard).as_bytes(), false)
}

/// The stand-in's symbols, cut down to the versions that the target has.
fn add_link_stub(tree: &mut Tree, target: &Target, soname: &str, is_linkable: &dyn Fn(&[u8]) -> bool) -> Result<()> {
    let stand_in = Loadable::read(&mut FileSource::open(&tree.on_disk(&format!("stand-ins/{soname}"))?)?)?;
    let mut symbols = Vec::new();
    for symbol in stand_in.symbols() {
        let symbol = symbol?;
        let Some(version) = symbol.version.filter(|version| target.provides(&version.name)) else { continue };
        if !symbol.is_import() && symbol.name != version.name.as_bytes() {
            let linkable = !symbol.compatibility_only && is_linkable(symbol.name);
            symbols.push(StubSymbol { name: symbol.name, version: &version.name, info: symbol.info, linkable });
        }
    }
    tree.put(&format!("runtime/lib/{soname}"), &generate::link_stub(target.arch, soname, &symbols), false)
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

fn put_library(tree: &mut Tree, path: &str, members: &[Member], recipe: &Recipe) -> Result<()> {
    tree.put(path, &static_library::write(members, recipe.index_padding)?, false)
}

fn members_of(tree: &Tree, path: &str) -> Result<Vec<Member>> {
    static_library::members(&mut FileSource::open(&tree.on_disk(path)?)?).with_context(|| format!("cannot read {path}"))
}
