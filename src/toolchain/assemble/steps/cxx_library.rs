//! Makes the compiler's C++ library private: hidden in each binary, or shared under a name of its own.
//!
//! A little of the library must exist only once in a process, and so still comes from the target's `libstdc++.so.6`:
//! the recipe's `shared_state_symbols`, and with the old string ABI the empty strings. Programs link against a stub of
//! the target's library that offers only those symbols.

use anyhow::Result;

use super::runtime::{library_dir, members_of, put_library};
use super::{shared_cxx_library, stubs};
use crate::elf::generate;
use crate::elf::relocatable::{hide_definitions, undefine};
use crate::elf::static_library::Member;
use crate::toolchain::assemble::recipe::Recipe;
use crate::toolchain::assemble::tree::Tree;
use crate::toolchain::spec::Spec;

/// The size of the old ABI's empty string: a length, a capacity, a count of references and one character.
const EMPTY_STRING_BYTES: u64 = 32;

pub fn add(tree: &mut Tree, spec: &Spec, recipe: &Recipe) -> Result<()> {
    if spec.compiler.devtoolset.is_some() {
        // The RPMs bring the whole C++ library, so it is only checked that the library's three files have come.
        library_dir(tree, &spec.target, "libstdc++.so.6")?;
        library_dir(tree, &spec.target, "libgcc_s.so.1")?;
        return tree.on_disk("runtime/lib/libstdc++_nonshared.a").map(drop);
    }
    // One shared library serves both ABIs, because its name does not tell them apart.
    let serves_old_abi = spec.compiler.old_strings || spec.compiler.shared_runtime;
    let empty_strings = if serves_old_abi { &recipe.empty_string_symbols[..] } else { &[] };
    let is_among = |names: &[String], name: &[u8]| names.iter().any(|listed| listed.as_bytes() == name);
    stubs::add_for_runtime(tree, &spec.target, "libgcc_s.so.1", &|symbol| symbol)?;
    stubs::add_for_runtime(tree, &spec.target, "libstdc++.so.6", &|mut symbol| {
        let is_empty_string = is_among(empty_strings, symbol.name);
        if is_empty_string {
            symbol.variable_bytes = Some(EMPTY_STRING_BYTES);
        }
        symbol.linkable &= is_empty_string || is_among(&recipe.shared_state_symbols, symbol.name);
        symbol
    })?;
    rewrite_archives(tree, spec, recipe, empty_strings)?;
    configure_headers(tree, spec, recipe)
}

/// Hides the symbols of each static C++ library. `libstdc++.a` itself is split in two: the process's shared state,
/// and all the rest.
fn rewrite_archives(tree: &mut Tree, spec: &Spec, recipe: &Recipe, empty_strings: &[String]) -> Result<()> {
    for path in tree.paths().iter().filter(|path| path.starts_with("runtime/lib/libstdc++") && path.ends_with(".a")) {
        let mut members = members_of(tree, path)?;
        for member in &mut members {
            undefine(&mut member.bytes, empty_strings)?;
        }
        if path.file_name() != "libstdc++.a" {
            put_hidden(tree, path, members, recipe)?;
            continue;
        }
        let (mut state, rest): (Vec<_>, Vec<_>) =
            members.into_iter().partition(|member| member.name == recipe.shared_state_member);
        if !empty_strings.is_empty() {
            let bytes = generate::zeroed_variables(spec.target.arch, empty_strings, EMPTY_STRING_BYTES);
            state.push(Member { name: "empty-strings.o".into(), bytes });
        }
        if spec.compiler.shared_runtime {
            shared_cxx_library::link(tree, spec, &rest)?;
        }
        tree.remove(path)?;
        put_hidden(tree, "runtime/lib/libstdc++-state.a", state, recipe)?;
        put_hidden(tree, "runtime/lib/libstdc++-private.a", rest, recipe)?;
    }
    Ok(())
}

/// Writes a static library whose symbols no binary will export.
fn put_hidden(tree: &mut Tree, path: &str, mut members: Vec<Member>, recipe: &Recipe) -> Result<()> {
    for member in &mut members {
        hide_definitions(&mut member.bytes)?;
    }
    put_library(tree, path, &members, recipe)
}

/// Edits `c++config.h`: turns off what the target's glibc lacks, and sets the string ABI.
fn configure_headers(tree: &mut Tree, spec: &Spec, recipe: &Recipe) -> Result<()> {
    let path = format!("gcc/{}/{}/bits/c++config.h", spec.compiler.cxx_headers, spec.target.triple());
    let mut config = String::from_utf8(tree.read(&path)?)?;
    for name in recipe.fit.iter().flat_map(|fit| &fit.undefine) {
        config = config.replace(&format!("#define {name} 1\n"), &format!("/* #undef {name} */\n"));
    }
    let config = if spec.compiler.old_strings {
        config.replace("define _GLIBCXX_USE_CXX11_ABI 1\n", "define _GLIBCXX_USE_CXX11_ABI 0\n")
    } else {
        config + &recipe.old_abi_guard
    };
    tree.put(&path, config.as_bytes(), false)
}
