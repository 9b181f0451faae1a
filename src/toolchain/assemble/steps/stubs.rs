//! Stubs: libraries with no code, to link against in place of the libraries that only the target has.
//!
//! A stub's symbols come from a stand-in, which is a newer build of the library, less the versions that the target
//! lacks. The recipe may instead list the functions of a stub itself.

use anyhow::Result;
use object::elf::{STB_GLOBAL, STT_FUNC, SymbolInfo};

use super::mend::is_wanted;
use crate::base::names::Arch;
use crate::catalog::Target;
use crate::elf::dynamic::Loadable;
use crate::elf::generate::{self, StubSymbol};
use crate::elf::source::FileSource;
use crate::toolchain::assemble::recipe::{Recipe, Stub};
use crate::toolchain::assemble::tree::Tree;

/// Writes a stub in `runtime/lib`. `adjust` may change each symbol before the symbol is written.
pub fn add_for_runtime(
    tree: &mut Tree,
    target: &Target,
    soname: &str,
    adjust: &dyn Fn(StubSymbol) -> StubSymbol,
) -> Result<()> {
    let stand_in = stand_in(tree, soname)?;
    let symbols: Vec<_> = on_target(&stand_in, target, None)?.into_iter().map(adjust).collect();
    tree.put(&format!("runtime/lib/{soname}"), &generate::link_stub(target.arch, soname, &symbols), false)
}

/// Writes each stub that the recipe lists and that this payload needs.
pub fn add_listed(tree: &mut Tree, target: &Target, recipe: &Recipe) -> Result<()> {
    for Stub { path, soname, needs, unless, glibc_functions } in &recipe.stub {
        if !is_wanted(tree, needs, unless)? {
            continue;
        }
        let stub = match glibc_functions {
            Some(names) => {
                let symbols = names.split_whitespace().map(|name| glibc_function(name, target.arch));
                generate::link_stub(target.arch, soname, &symbols.collect::<Vec<_>>())
            }
            None => {
                let stand_in = stand_in(tree, soname)?;
                let symbols = on_target(&stand_in, target, Some(soname))?;
                generate::link_stub(target.arch, soname, &symbols)
            }
        };
        tree.put(path, &stub, false)?;
    }
    Ok(())
}

pub fn stand_in(tree: &Tree, soname: &str) -> Result<Loadable> {
    let path = tree.on_disk(&format!("stand-ins/{soname}"))?;
    Loadable::read(&mut FileSource::open(&path)?)
}

/// The stand-in's definitions whose versions the target has. A definition with no version is kept only if there is a
/// `base_version` to give it.
fn on_target<'a>(
    stand_in: &'a Loadable,
    target: &Target,
    base_version: Option<&'a str>,
) -> Result<Vec<StubSymbol<'a>>> {
    let mut symbols = Vec::new();
    for symbol in stand_in.symbols() {
        let symbol = symbol?;
        let version = match symbol.version {
            Some(version) => Some(version.name.as_str()).filter(|name| target.provides(name)),
            None => base_version,
        };
        let Some(version) = version else { continue };
        // A library has a symbol for the name of each of its versions, which is no function and no variable.
        let names_the_version = symbol.name == version.as_bytes();
        if !symbol.is_import() && !names_the_version {
            let linkable = !symbol.compatibility_only;
            symbols.push(StubSymbol { name: symbol.name, version, info: symbol.info, linkable, variable_bytes: None });
        }
    }
    Ok(symbols)
}

/// A function with the oldest version that glibc has on this architecture.
fn glibc_function(name: &str, arch: Arch) -> StubSymbol<'_> {
    let version = match arch {
        Arch::X86_64 => "GLIBC_2.2.5",
        Arch::Aarch64 => "GLIBC_2.17",
    };
    let info = SymbolInfo::new(STB_GLOBAL, STT_FUNC);
    StubSymbol { name: name.as_bytes(), version, info, linkable: true, variable_bytes: None }
}
