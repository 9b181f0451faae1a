//! Libraries with no code, to link against in place of those that only the target has.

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
                generate::link_stub(target.arch, soname, &on_target(&stand_in(tree, soname)?, target, Some(soname))?)
            }
        };
        tree.put(path, &stub, false)?;
    }
    Ok(())
}

pub fn stand_in(tree: &Tree, soname: &str) -> Result<Loadable> {
    Loadable::read(&mut FileSource::open(&tree.on_disk(&format!("stand-ins/{soname}"))?)?)
}

/// The stand-in's symbols, cut down to the versions that the target has. Those with no version are
/// kept only if there is a `base_version` to give them.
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
        if let Some(version) = version.filter(|version| !symbol.is_import() && symbol.name != version.as_bytes()) {
            let linkable = !symbol.compatibility_only;
            symbols.push(StubSymbol { name: symbol.name, version, info: symbol.info, linkable, variable_bytes: None });
        }
    }
    Ok(symbols)
}

fn glibc_function(name: &str, arch: Arch) -> StubSymbol<'_> {
    let version = match arch {
        Arch::X86_64 => "GLIBC_2.2.5",
        Arch::Aarch64 => "GLIBC_2.17",
    };
    let info = SymbolInfo::new(STB_GLOBAL, STT_FUNC);
    StubSymbol { name: name.as_bytes(), version, info, linkable: true, variable_bytes: None }
}
