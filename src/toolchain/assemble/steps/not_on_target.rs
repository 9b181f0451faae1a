//! Makes a link fail if it needs a function that the target lacks, even a shared library's link.
//!
//! Each such function is a member of one static library, which comes after libc. A member is taken only
//! for a strong reference that nothing else has met, and then needs a symbol whose name is the message.

use anyhow::Result;

use super::runtime::put_library;
use super::stubs;
use crate::elf::generate;
use crate::elf::static_library::Member;
use crate::toolchain::assemble::recipe::Recipe;
use crate::toolchain::assemble::tree::Tree;
use crate::toolchain::spec::Resolved;

pub fn add(tree: &mut Tree, resolved: &Resolved, recipe: &Recipe) -> Result<()> {
    let target = &resolved.spec.target;
    let is_relative = recipe.relative_refusal_roles.iter().any(|role| resolved.has_role(role));
    let mut members = Vec::new();
    let mut refuse = |name: &str, needs: &str| {
        let message = format!("{name}, which needs {needs} and is not on {}", target.name);
        members.push(Member {
            name: format!("{name}.o"),
            bytes: generate::unlinkable(target.arch, name, &message, is_relative),
        });
    };
    for (release, names) in recipe.newer_glibc.iter().filter(|(release, _)| **release > target.glibc) {
        for name in names.split_whitespace() {
            refuse(name, &format!("glibc {release}"));
        }
    }
    // zlib's header is newer than the target's zlib, so the header declares functions that the target lacks.
    if tree.entry("sysroot/usr/include/zlib.h").is_some() {
        for symbol in stubs::stand_in(tree, "libz.so.1")?.symbols() {
            let symbol = symbol?;
            if let Some(version) = symbol.version
                && !symbol.is_import()
                && !target.provides(&version.name)
            {
                refuse(&String::from_utf8_lossy(symbol.name), &version.name);
            }
        }
    }
    put_library(tree, "runtime/lib/libnot-on-target.a", &members, recipe)
}
